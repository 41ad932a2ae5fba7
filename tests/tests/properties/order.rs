//! Folds under the schedules that take their terms out of order, which random schedules and data seldom tell apart.

use autotune_tests::lifting::lift;
use tune_core::Config;

use crate::LEAN;
use crate::generate::Source;
use crate::platform::Platform;
use crate::sample::{Effort, sample_under};

/// Lanes along the window, and single rows of tiles, whose turns take taps that lie a vector apart.
fn schedules() -> Vec<Config> {
    let row = |unroll| format!(r#"{{"isa": "avx512", "vector": "t", "tile-columns": 2, "unroll": {unroll}}}"#);
    let all = [2, 3, 4, 8].map(row).into_iter().chain([r#"{"isa": "avx512", "vector": "tap"}"#.into()]);
    all.map(|text| serde_json::from_str(&text).unwrap()).collect()
}

/// Folds `step` over `v` and `w[tap]`, in a window that slides forwards and in one that slides backwards.
fn check(start: &str, step: &str, output: &str) {
    let (folder, platform) = (tempfile::tempdir().unwrap(), Platform::wide_arrays());
    platform.prepare(folder.path());
    let effort = Effort { siblings: 0, awkward_sizes: 100, points: 1e5, ..LEAN };
    let samples = ["t + tap", "t + taps - 1 - tap"].map(|at| {
        let function = format!(
            "fn kernel(n: usize, taps: usize, x: &[f32], w: &[f32], y: &mut [{output}]) {{
                for t in 0..n {{ {start} for tap in 0..taps {{ let v = x[{at}]; {step} }} y[t] = result; }}
            }}"
        );
        let attribute = "case(n = 70, taps = 250)".to_owned();
        let kernel = lift(&format!("#[autotune({attribute})] {function}")).instances.all.remove(0);
        let legal = schedules().into_iter().filter(|config| kernel.check(config, platform.isa).is_ok()).collect();
        sample_under(Some(legal), &Source { items: String::new(), attribute, function }, 0, platform.isa, effort)
            .unwrap()
    });
    assert!(platform.check(&samples, folder.path()) >= samples.len() * (schedules().len() - 1));
}

#[test]
fn a_sum_takes_each_tap_once() {
    check("let mut result = 0.0;", "result += v * w[tap];", "f32");
}

#[test]
fn a_tie_goes_to_the_tap_that_the_body_picks() {
    for comparison in ["<", "<="] {
        let step = format!(
            "let cost = (v - w[tap]).abs().min(0.25).max(0.2);
            if cost {comparison} least {{ least = cost; result = tap as u32; }}"
        );
        check("let (mut least, mut result) = (f32::INFINITY, 0);", &step, "u32");
    }
}

#[test]
fn true_is_greater_than_false() {
    check("let mut result = false;", "result = result.max(v > w[tap] + 1.0);", "bool");
}

/// The first replaces a NaN, and the second keeps it.
#[test]
fn min_does_not_mix_with_a_comparison() {
    let step = "if v > 0.5 { result = result.min(v); } if w[tap] < result { result = w[tap]; }";
    check("let mut result = f32::NAN;", step, "f32");
}
