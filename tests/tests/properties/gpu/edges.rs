//! Calls that return early or do nothing, and numbers that wrap.

use autotune_tests::twins::twin;
use tune_core::Config;
use tune_runtime::cuda::nvrtc::Output;

use super::sample::{Effort, Sample};
use super::{LEAN, check, compile};

fn sample(body: &str) -> Sample {
    let file = format!("#[autotune(case(n = 60))] fn f(n: usize, x: &[u32], y: &mut [u32]) {{ {body} }}");
    Sample::new(file.clone(), twin(&file).unwrap(), 0)
}

#[test]
fn a_call_that_ends_early_need_not_suit_the_rest_of_the_body() {
    let samples = [
        "if n == 0 { return; } for i in 0..n { y[i] = x[i] ^ x[(x[i] as usize).min(n - 1)]; } y[0] ^= x[n - 1];",
        "y[0] = 7; if n < 1 { y[0] += 2; return; } for i in 0..n { y[0] ^= x[i]; } y[0] /= n as u32;",
        "if n == 1 { return; } if n == 0 { return; } assert!(n > 1); for i in 0..n { y[i] = x[i] ^ x[1]; }",
        "for i in 0..n { y[i] = x[i] ^ x[(x[i] as usize).min(n - 1)]; }",
        "let mut t = vec![1; n]; for i in 0..n { t[i] += x[i]; } for i in 0..n { y[i] = t[n - 1 - i]; } y[0] += 1;",
    ]
    .map(sample);
    for (sample, outcome) in samples.iter().zip(check(&samples, Effort { schedules: 0, ..LEAN })) {
        assert_eq!(outcome.empty_calls, [1, 0], "{}", sample.description);
    }
}

#[test]
fn the_compiler_cannot_assume_that_a_size_never_wraps() {
    let sample = sample("for v in &mut y[..10] { *v = (n.wrapping_mul(n) >> 63) as u32; }");
    let ptx = String::from_utf8(compile(&sample, &[Config::new()], Output::Ptx(90))).unwrap();
    assert!(ptx.contains(", 63;"), "{ptx}");
}
