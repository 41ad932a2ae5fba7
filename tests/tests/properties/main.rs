//! Compiles generated kernels under random schedules, and compares them with the body as written.
//!
//! Each program holds the tuner's own harness, which runs variants on awkward sizes, beside pages that fault, with NaN
//! and infinity among the inputs. `PROPERTY_SEEDS=1000..2000` runs other seeds.

mod borrows;
mod branches;
mod disguises;
mod generate;
mod gpu;
#[cfg(target_arch = "x86_64")]
mod halves;
mod idle;
mod interpreted;
mod libm;
mod odometers;
mod order;
mod ordered;
mod platform;
mod quantised;
mod sample;
mod semantics;
mod siblings;
mod steered;
mod subtotals;
mod typing;
mod vectors;
mod wider;

use std::env;
use std::io::Write;
use std::ops::Range;

use tune_loops::Isa;

use self::platform::Platform;
use self::sample::{Baked, Effort, Sample, sample};

const FULL: Effort =
    Effort { schedules: 3, siblings: 0, awkward_sizes: 16, points: 1e6, is_lean: false, baked: None, words: &[] };
const LEAN: Effort =
    Effort { schedules: 3, siblings: 3, awkward_sizes: 5, points: 2e4, is_lean: true, baked: None, words: &[] };
const KERNELS_PER_PROGRAM: usize = 6;

fn seeds(default: Range<u64>) -> Range<u64> {
    autotune_tests::seeds("PROPERTY_SEEDS", default)
}

/// From this seed on, all kernels come from [`ordered`].
const ORDERED_SEEDS: u64 = 2_000_000;

/// One seed in three gives a nest of floats, which tries the template hardest, and the others any construct.
fn source(seed: u64, may_fuse: bool) -> generate::Source {
    let source = match seed {
        ORDERED_SEEDS.. => return ordered::kernel(seed),
        _ if seed.is_multiple_of(3) => generate::kernel(seed, may_fuse),
        _ if seed % 29 == 7 => odometers::kernel(seed),
        _ if seed % 7 == 5 => ordered::kernel(seed),
        _ => wider::kernel(seed),
    };
    if seed % 5 == 2 { disguises::disguised(source, seed) } else { source }
}

fn kernel(platform: &Platform, seed: u64, effort: Effort) -> Option<Sample> {
    let source = source(seed, !platform.is_emulated);
    let baked = [None, Some(Baked::Whole), None, Some(Baked::Regions)][seed as usize % 4];
    sample(&source, seed, platform.isa, Effort { baked: baked.filter(|_| !platform.is_emulated), ..effort })
}

fn samples(platform: &Platform, seeds: Range<u64>) -> Vec<Sample> {
    seeds.filter_map(|seed| kernel(platform, seed, if platform.is_optimised { FULL } else { LEAN })).collect()
}

fn check(platform: &Platform, default_seeds: Range<u64>) {
    let seeds = seeds(default_seeds);
    check_samples(platform, &samples(platform, seeds.clone()), seeds);
}

fn check_samples(platform: &Platform, samples: &[Sample], seeds: Range<u64>) {
    let folder = tempfile::tempdir().unwrap();
    platform.prepare(folder.path());
    let checked: usize = samples.chunks(KERNELS_PER_PROGRAM).map(|some| platform.check(some, folder.path())).sum();
    assert!(checked >= seeds.clone().count(), "only {checked} variants were checked");
    let divided = samples.iter().filter(|sample| sample.module.contains("__autotune_offer")).count();
    assert!(platform.is_emulated || divided >= seeds.count() / 12, "only {divided} kernels had regions");
}

#[test]
fn portable_code_agrees_with_the_body() {
    // Optimising large tiles of arrays takes minutes. The packages of `builds` run portable code optimised.
    check(&Platform { is_optimised: false, ..Platform::native(Isa::Portable) }, 0..24);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn avx2_code_agrees_with_the_body() {
    let platform = Platform::native(Isa::Avx2);
    assert!(platform.launcher.is_some(), "this test needs a CPU with AVX2");
    // Seed 101 alone compiles for over a minute, so it is left to scripts/fuzz.
    check(&platform, 102..110);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn small_avx2_variants_agree_with_the_body_also_with_threads_and_streamed_stores() {
    let platform = Platform { is_optimised: false, ..Platform::native(Isa::Avx2) };
    assert!(platform.launcher.is_some(), "this test needs a CPU with AVX2");
    let seeds = seeds(1000..1048);
    let samples = samples(&platform, seeds.clone());
    for forced in [sample::FORCED_THREADS, sample::FORCED_STREAMING] {
        let count = samples.iter().filter(|sample| sample.module.contains(forced)).count();
        assert!(count >= seeds.clone().count() / 12, "only {count} kernels have `{forced}`");
    }
    check_samples(&platform, &samples, seeds);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn avx512_code_compiles_and_where_it_can_run_agrees_with_the_body() {
    let platform = Platform::native(Isa::Avx512);
    if platform.launcher.is_none() {
        // Past the harness's capture, so that it shows in a run that passes.
        writeln!(std::io::stderr(), "note: this CPU has no AVX-512, so that code is compiled but not run").unwrap();
    }
    check(&platform, 200..206);
}

#[test]
fn avx512_schedules_agree_with_the_body_on_arrays() {
    check(&Platform::wide_arrays(), 300..324);
}

#[test]
fn neon_code_agrees_with_the_body() {
    check(&Platform::neon(), 400..404);
}

#[test]
fn simd128_code_agrees_with_the_body() {
    check(&Platform { is_optimised: false, ..Platform::wasm() }, 500..512);
}

#[test]
fn loops_that_keep_their_order_agree_with_the_body() {
    let platform = Platform { is_optimised: false, ..Platform::native(tune_driver::MachineName::of_host().isa) };
    let seeds = seeds(ORDERED_SEEDS..ORDERED_SEEDS + 64);
    let samples = samples(&platform, seeds.clone());
    for word in ["swept", "skewed", "time-tiled", "private", "chunked", "shuffle-loads"] {
        assert!(samples.iter().any(|sample| sample.description.contains(word)), "no schedule has `{word}`");
    }
    check_samples(&platform, &samples, seeds);
}

/// The slice may end before the last element that a guard skips.
#[test]
fn a_store_that_a_guard_skips_touches_nothing() {
    let (folder, platform) = (tempfile::tempdir().unwrap(), Platform::wide_arrays());
    platform.prepare(folder.path());
    for body in [
        "for j in (0..=i).rev() { if i == j { continue; } out[i * n + j] = x[j] >> (x[i % 3] & 7); }",
        "for j in 0..n { for p in 0..8 { if j == 0 || j + 1 == n { continue; } out[i * n + j] ^= x[j * 8 + p]; } }",
    ] {
        let function = format!("fn kernel(n: usize, x: &[u8], out: &mut [u8]) {{ for i in 0..n {{ {body} }} }}");
        let source = generate::Source { items: String::new(), attribute: "case(n = 62)".into(), function };
        let samples: Vec<_> = (0..4).filter_map(|seed| sample(&source, seed, platform.isa, LEAN)).collect();
        assert!(platform.check(&samples, folder.path()) >= 4);
    }
}

/// It goes on past a fault, so that one run lists them all.
#[test]
#[ignore = "it takes most of an hour; run scripts/fuzz"]
fn a_long_run_finds_no_mismatch() {
    let folder = tempfile::tempdir().unwrap();
    let mut platform = match env::var("PROPERTY_ISA").as_deref() {
        Ok("portable") => Platform::native(Isa::Portable),
        Ok("avx2") => Platform::native(Isa::Avx2),
        Ok("neon") => Platform::neon(),
        Ok("simd128") => Platform::wasm(),
        _ => Platform::native(tune_driver::MachineName::of_host().isa),
    };
    platform.is_optimised = env::var_os("PROPERTY_OPTIMISED").is_some();
    let effort =
        if env::var_os("PROPERTY_LARGE").is_some() { FULL } else { Effort { schedules: 6, siblings: 12, ..LEAN } };
    platform.prepare(folder.path());
    let (mut pairs, mut compiled, mut kernels, mut faults) = (0, 0, 0, 0);
    for some in Vec::from_iter(seeds(10_000..14_000)).chunks(KERNELS_PER_PROGRAM) {
        let attempt = |work: &dyn Fn() -> Option<Sample>| std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        let made = some
            .iter()
            .filter_map(|&seed| attempt(&|| kernel(&platform, seed, effort)).inspect_err(|_| faults += 1).ok()?);
        let samples: Vec<_> = made.collect();
        let mut one_by_one = |sample: &Sample| {
            let result = platform.try_together(std::slice::from_ref(sample), folder.path());
            result
                .inspect_err(|fault| eprintln!("FAULT {}\n{fault}", sample.description))
                .inspect_err(|_| faults += 1)
                .unwrap_or(0)
        };
        pairs += platform
            .try_together(&samples, folder.path())
            .unwrap_or_else(|_| samples.iter().map(&mut one_by_one).sum());
        kernels += samples.len();
        compiled += samples.iter().map(|sample| sample.variants).sum::<usize>();
        eprintln!(
            "up to seed {}: {kernels} kernels, {compiled} variants compiled, {pairs} pairs of kernel and schedule agree, {faults} faults",
            some[some.len() - 1]
        );
    }
    assert_eq!(faults, 0);
}
