//! Seeded products of weights in block formats that nobody has named, against their bodies, on every level.

use fastrand::Rng;
use tune_loops::Isa;

use crate::generate::Source;
use crate::platform::Platform;
use crate::sample::{Effort, sample};
use crate::{LEAN, seeds};

struct Generator {
    rng: Rng,
    bits: usize,
    length: usize,
}

impl Generator {
    fn pick(&mut self, choices: &[&str]) -> String {
        choices[self.rng.usize(..choices.len())].to_owned()
    }

    /// The fields of a block, and Rust for the bits of its value `t` as a `u8`.
    fn packing(&mut self) -> (String, String) {
        let Self { bits, length, .. } = *self;
        let plane = |name: &str, bits: usize, is_interleaved: bool| {
            let (each, bytes, mask) = (8 / bits, length * bits / 8, (1 << bits) - 1);
            let (at, part) = if is_interleaved {
                (format!("t / {each}"), format!("t % {each}"))
            } else {
                (format!("t % {bytes}"), format!("t / {bytes}"))
            };
            (format!("{name}: [u8; {bytes}],"), format!("(q.{name}[{at}] >> ({bits} * ({part})) & {mask})"))
        };
        match (bits, self.rng.u8(..4)) {
            (2 | 4, 0) => {
                let (each, mask) = (32 / bits, (1 << bits) - 1);
                (
                    format!("words: [u32; {}],", length / each),
                    format!("((q.words[t / {each}] >> ({bits} * (t % {each})) & {mask}) as u8)"),
                )
            }
            (1 | 2 | 4 | 8, _) => plane("low", bits, self.rng.bool()),
            // Values lie across the bytes.
            (_, 0) => {
                let pair = format!("(q.stream[t * {bits} / 8] as u16 | (q.stream[t * {bits} / 8 + 1] as u16) << 8)");
                (
                    format!("stream: [u8; {}],", length * bits / 8 + 1),
                    format!("(({pair} >> (t * {bits} % 8)) as u8 & {})", (1 << bits) - 1),
                )
            }
            _ => {
                let low = if bits == 3 { 2 } else { 4 };
                let [(first, low_bits), (second, high_bits)] =
                    [plane("low", low, self.rng.bool()), plane("high", bits - low, self.rng.bool())];
                (first + &second, format!("({low_bits} | {high_bits} << {low})"))
            }
        }
    }

    /// Rust for the integer that the bits `code` stand for.
    fn decoded(&mut self, code: &str) -> String {
        let (bits, half) = (self.bits, 1 << (self.bits - 1));
        match self.rng.u8(..8) {
            0 => format!("({code} as i32)"),
            1 => format!("((({code} << {0}) as i8 >> {0}) as i32)", 8 - bits),
            2 => format!("({code} as i32 - q.zero as i32)"),
            3 => format!("({} - 2 * {code} as i32)", 2 * half - 1),
            4 if bits <= 4 => format!("(LEVELS[{code} as usize] as i32)"),
            5 if bits <= 4 => {
                format!("(if {code} & {half} == 0 {{ {code} as i32 }} else {{ -(({code} & {}) as i32) }})", half - 1)
            }
            6 => format!("({code}.wrapping_sub({half}) as i8 as i32)"),
            _ => format!("({code} as i32 - {half})"),
        }
    }

    /// The items, the slices, and the statements that add block `b` of row `j` to `sum`.
    fn of_blocks(&mut self, input: &str) -> (String, String, String) {
        let (length, (fields, code)) = (self.length, self.packing());
        let (weight, value) =
            (self.decoded(&code), self.pick(&["a.values[t] as i32", "a.values[t] as i32", "(a.values[t] as i32 - 3)"]));
        let step = match self.rng.u8(..6) {
            0 => format!(
                "let mut total = 0; for g in 0..2 {{ let mut dot = 0;
                for t in g * {0}..(g + 1) * {0} {{ dot += {weight} * {value}; }} total += dot * q.steps[g] as i32; }}
                sum += total as f32 * q.scale * a.scale;",
                length / 2
            ),
            1 => format!(
                "let (mut dot, mut all) = (0, 0); for t in 0..{length} {{ dot += {weight} * {value}; all += {value}; }}
                sum += a.scale * (dot as f32 * q.scale - all as f32 * q.zero as f32);"
            ),
            2 => format!(
                "let v: [i32; {length}] = std::array::from_fn(|t| {weight});
                sum += (0..{length}).map(|t| v[t] * {value}).sum::<i32>() as f32 * q.scale;"
            ),
            3 if length <= 32 => {
                format!("for t in 0..{length} {{ sum += {weight} as f32 * q.scale * a.values[t] as f32; }}")
            }
            _ => format!(
                "let mut dot = 0; for t in 0..{length} {{ dot += {weight} * {value}; }} sum += dot as f32 * q.scale * a.scale;"
            ),
        };
        let items = format!(
            "const LEVELS: [i8; 16] = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 127];
            #[derive(Clone)] pub struct Weights {{ scale: f32, zero: u8, steps: [i8; 2], {fields} }}
            #[derive(Clone)] pub struct Inputs {{ scale: f32, values: [{input}; {length}] }}"
        );
        let body =
            format!("let mut sum = 0.0; for b in 0..k {{ let (a, q) = (&x[i * k + b], &w[j * k + b]); {step} }}");
        (items, "x: &[Inputs], w: &[Weights]".into(), body)
    }

    /// The same for plain slices of numbers.
    fn of_slices(&mut self, input: &str, has_panels: bool) -> (String, String, String) {
        let weight = self.pick(&["i8", "i8", "u8"]);
        let (slices, body) = match self.rng.u8(..if has_panels { 6 } else { 4 }) {
            0 => (
                format!("x: &[{input}], w: &[u8]"),
                "let mut sum = 0; for p in 0..32 * k { sum += ((w[j * 16 * k + p / 2] >> (4 * (p % 2)) & 15) as i32 - 8) * x[i * 32 * k + p] as i32; }",
            ),
            1 => (
                format!("x: &[{input}], w: &[{weight}]"),
                "let mut sum = 0u32; for p in 0..4 * k { let d = x[i * 4 * k + p] as i32 - w[j * 4 * k + p] as i32; sum += (d * d) as u32; }",
            ),
            4 => (
                "x: &[f32], w: &[f32]".into(),
                "let mut sum = 0.0; for p in 0..k { sum += x[i * k + p] * w[p * n + j]; }",
            ),
            5 => (
                "x: &[f32], w: &[(i16, f32)]".into(),
                "let mut sum = 0.0; for p in 0..k { sum += x[i * k + p] * w[j * k + p].0 as f32 + w[j * k + p].1; }",
            ),
            _ => (
                format!("x: &[{input}], w: &[{weight}]"),
                "let mut sum = 7; for p in 0..k { sum += (x[i * k + p] as i32 - zero as i32) * w[j * k + p] as i32; }",
            ),
        };
        (String::new(), slices + ", zero: i16", body.to_owned())
    }
}

fn kernel(seed: u64) -> Source {
    let mut rng = Rng::with_seed(seed);
    let (bits, length) = ([1, 2, 3, 4, 4, 5, 6, 8][rng.usize(..8)], [16, 32, 32, 64][rng.usize(..4)]);
    let mut generator = Generator { rng, bits, length };
    let (input, is_flat, is_prepared) = (generator.pick(&["i8", "i8", "u8"]), seed % 4 == 3, !seed.is_multiple_of(3));
    let (items, slices, body) =
        if is_flat { generator.of_slices(&input, is_prepared) } else { generator.of_blocks(&input) };
    let (i, j) = match generator.rng.u8(..6) {
        0 if !is_prepared => ("let i = 0;", "let j = 0;"),
        1 => ("let i = 0;", "for j in 0..n"),
        _ => ("for i in 0..m", "for j in 0..n"),
    };
    let case = if is_flat { "case(m = 5, n = 37, k = 32, zero = 9)" } else { "case(m = 5, n = 37, k = 3)" };
    let options = generator.pick(&["", ", exact", ", exact", ", parallel, exact"]);
    Source {
        items,
        attribute: format!("{case}{options}{}", if is_prepared { ", prepare(Layer = [n, k, w])" } else { "" }),
        function: format!(
            "fn kernel(m: usize, n: usize, k: usize, {slices}, y: &mut [f32]) {{\n{i} {{ {j} {{\n{body}\ny[i * n + j] = sum as f32; }} }}\n}}"
        ),
    }
}

/// Checks the kernels of `seeds`, nearly all of which must get quads or panels.
pub fn check(platform: &Platform, default_seeds: std::ops::Range<u64>) {
    let (seeds, folder) = (seeds(default_seeds), tempfile::tempdir().unwrap());
    let effort = Effort { siblings: 0, schedules: 2, points: 2e5, words: &["quads", "panels"], ..LEAN };
    let made = |seed: u64| sample(&kernel(seed), seed, platform.isa, effort).ok_or(seed);
    let (samples, others): (Vec<_>, Vec<_>) = seeds.clone().map(made).partition(Result::is_ok);
    let (samples, others) =
        (Vec::from_iter(samples.into_iter().flatten()), Vec::from_iter(others.into_iter().flat_map(Result::err)));
    platform.prepare(folder.path());
    let checked: usize =
        samples.chunks(crate::KERNELS_PER_PROGRAM).map(|some| platform.check(some, folder.path())).sum();
    assert!(
        checked >= samples.len() && others.len() <= seeds.count() / 8,
        "{checked} variants ran, and these seeds have none: {others:?}"
    );
}

#[cfg(target_arch = "x86_64")]
#[test]
fn with_pmaddubsw_they_agree_with_their_bodies() {
    check(&Platform { is_optimised: false, ..Platform::native(Isa::Avx2) }, 0..12);
}

/// Arrays stand in where the CPU lacks VNNI.
#[test]
fn with_vnni_they_agree_with_their_bodies() {
    for (isa, seeds) in [(Isa::Avx512Vnni, 100..108), (Isa::Avx2Vnni, 200..202)] {
        let native = Platform { is_optimised: false, ..Platform::native(isa) };
        check(&if native.launcher.is_some() { native } else { Platform::arrays(isa) }, seeds);
    }
}

#[test]
fn on_arm_they_agree_with_their_bodies() {
    for (isa, seeds) in [(Isa::Neon, 300..301), (Isa::NeonDotprod, 302..306), (Isa::NeonI8mm, 306..308)] {
        check(&Platform { isa, is_optimised: false, ..Platform::neon() }, seeds);
    }
}

#[test]
fn on_webassembly_they_agree_with_their_bodies() {
    check(&Platform { is_optimised: false, ..Platform::wasm() }, 400..403);
}
