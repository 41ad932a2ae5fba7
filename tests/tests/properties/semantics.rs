//! Bodies whose meaning hangs on a fine point of Rust: when a value is read, who owns a vector, which `impl` is meant.

use crate::LEAN;
use crate::generate::Source;
use crate::platform::Platform;
use crate::sample::{Effort, sample};

pub fn source(items: &str, body: &str) -> Source {
    let function = format!("fn kernel(n: usize, x: &[i32], y: &mut [i32]) {{ {body} }}");
    Source { items: items.into(), attribute: "case(n = 62)".into(), function }
}

/// Each kernel must have a schedule, under which it gives the body's results.
pub fn agree(sources: &[Source]) {
    let (folder, platform) = (tempfile::tempdir().unwrap(), Platform::wide_arrays());
    platform.prepare(folder.path());
    let effort = Effort { schedules: 1, siblings: 0, ..LEAN };
    let samples: Vec<_> = sources.iter().map(|it| sample(it, 0, platform.isa, effort).expect(&it.function)).collect();
    assert_eq!(platform.check(&samples, folder.path()), samples.len());
}

#[test]
fn tuned_code_agrees_with_the_body() {
    let sources = [
        source(
            "fn cap(v: i32) -> i32 { if v & 2 == 0 { return 7; } v + 1 }",
            "for i in 0..n { y[i] = if y[i] & 1 == 0 { cap(y[i]) } else { 0 }; }",
        ),
        source("", "for i in 0..n { y[i] = x[i] ^ ({ 3_000_000_000 } as u64 / 7) as i32; }"),
        source("", "let by = x[0] | 2; for i in 0..n { y[i] /= by; }"),
        source("", "for i in 0..n { for v in &[y[i], y[i] + 1] { y[i] += v * x[i]; } }"),
        source(
            "struct Old(i32); impl Old { fn put(&self, to: &mut i32) { *to = 1; *to += self.0; } }",
            "for i in 0..n { Old(y[i]).put(&mut y[i]); }",
        ),
        source(
            "",
            "let mut a = (vec![0; n], 1); let old = a.clone(); a.0.copy_from_slice(&x[..n]);
            for i in 0..n { y[i] = old.0[i] + a.0[i]; }",
        ),
        source(
            "",
            "let mut a = vec![1; n]; let mut b = x[..n].to_vec(); (a, b) = (b, a); for i in 0..n { y[i] = a[i] - b[i]; }",
        ),
        source(
            "trait Sample { fn from_i16(v: i16) -> Self; }
            impl Sample for i32 { fn from_i16(v: i16) -> i32 { (v as i32) << 8 } }",
            "for i in 0..n { y[i] = i32::from_i16(x[i] as i16); }",
        ),
        source(
            "trait Size { fn abs(self) -> Self; } impl Size for i32 { fn abs(self) -> i32 { i32::abs(self) } }
            fn size<T: Size>(v: T) -> T { v.abs() }",
            "for i in 0..n { y[i] = size(x[i]); }",
        ),
    ];
    agree(&sources);
}

/// Most kernels must get a schedule, and those must give the body's results.
pub fn mostly_agree(sources: &[Source]) {
    let (folder, platform) = (tempfile::tempdir().unwrap(), Platform::wide_arrays());
    platform.prepare(folder.path());
    let effort = Effort { schedules: 1, siblings: 0, ..LEAN };
    let samples: Vec<_> = sources.iter().filter_map(|source| sample(source, 0, platform.isa, effort)).collect();
    let checked = platform.check(&samples, folder.path());
    assert!(2 * checked >= sources.len(), "{checked} of {}", sources.len());
}

#[test]
fn effects_moves_and_impls_are_as_rustc_has_them() {
    let next = "fn next(state: &mut i32) -> i32 { *state += 3; *state }";
    let counted = |chain: &str| {
        format!("let mut s = 0; for (i, v) in (0..n).map(|_| next(&mut s)).{chain}.enumerate() {{ y[i] = v; }}")
    };
    let all = [
        (next, &*counted("skip(1)")),
        (next, &counted("take(5).rev()")),
        (next, &counted("zip(x).map(|(a, b)| a + b)")),
        ("", "let mut a = vec![1; n]; let old = a; a = x.to_vec(); for i in 0..n { y[i] = a[i] - old[i]; }"),
        ("", "let mut c = 0; for i in 0..n { debug_assert!({ c += 1; true }); y[i] = c; }"),
        ("const K: u128 = 1 << 40;", "for i in 0..n { y[i] = (K / 1000) as i32; }"),
        (
            "struct P(i32); impl From<i32> for P { fn from(v: i32) -> P { P(v) } }
            impl From<u8> for P { fn from(v: u8) -> P { P(v as i32 * 257) } }",
            "for i in 0..n { y[i] = P::from(x[i] as u8).0; }",
        ),
        (
            "const N: usize = 3; fn ones<const N: usize>() -> [i32; N] { [1; N] }",
            "for i in 0..n { let all: [i32; 5] = ones(); y[i] = all.len() as i32; }",
        ),
        (
            "struct W<const N: usize>([i32; N]); impl<const N: usize> W<N> { fn len(&self) -> i32 { N as i32 } }",
            "for i in 0..n { y[i] = W([0; 4]).len(); }",
        ),
        (
            "trait Size { fn abs(self) -> Self; } impl Size for i32 { fn abs(self) -> i32 { self & 255 } }
            fn size<T: Size>(v: T) -> T { v.abs() }",
            "for i in 0..n { y[i] = size(x[i]); }",
        ),
    ];
    mostly_agree(&all.map(|(items, body)| source(items, body)));
}

#[test]
fn powers_and_128_bit_numbers_agree_with_the_body() {
    let values = [
        "x[i].wrapping_pow(y[i] as u32 & 7) ^ x[i].wrapping_pow(y[i] as u32)",
        "a.midpoint(b) as i32 ^ (a.midpoint(b) >> 32) as i32",
        "((a as u128 * b as u128) >> 64) as i32 ^ ((a as u128 * b as u128) >> 97) as i32",
        "((a as i64 as i128 * b as i64 as i128) >> 71) as i32 ^ ((a as i64 as i128 * 3) >> 45) as i32",
        "(((a as u128).wrapping_sub(b as u128) << 3 ^ (b as u128) << 67) >> 61) as i32",
    ];
    let spread = "let [a, b] = [x[i], y[i]].map(|v| (v as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));";
    agree(&values.map(|value| source("", &format!("for i in 0..n {{ {spread} y[i] = {value}; }}"))));
}

#[test]
fn a_generic_kernel_has_its_traits_methods_and_a_named_type_its_own() {
    agree(&[Source {
        items: "trait Size: Copy { fn abs(self) -> Self; } impl Size for i32 { fn abs(self) -> i32 { self & 255 } }".into(),
        attribute: "case(T = i32, n = 62)".into(),
        function: "fn kernel<T: Size>(n: usize, x: &mut [T], y: &mut [i32]) { for i in 0..n { x[i] = x[i].abs(); y[i] = y[i].abs(); } }".into(),
    }]);
}

#[test]
fn a_large_factor_does_not_magnify_the_error_of_an_exponential_in_an_angle() {
    let source = |(before, frequency): (&str, &str)| Source {
        items: String::new(),
        attribute: "case(m = 9, n = 64)".into(),
        function: format!(
            "fn kernel(m: usize, n: usize, table: &mut [f32], out: &mut [f32]) {{
                {before}
                for i in 0..m {{ for j in 0..n {{ out[i * n + j] = ((i + 50_000) as f32 * {frequency}).sin(); }} }}
            }}"
        ),
    };
    agree(
        &[
            ("", "1e4f32.powf(-(j as f32) / 64.0)"),
            ("", "(-0.14 * j as f32).exp()"),
            ("for j in 0..n { table[j] = (-0.2 * j as f32).exp2(); }", "table[j]"),
        ]
        .map(source),
    );
}
