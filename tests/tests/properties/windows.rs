//! Sliding windows. A single row of tiles takes taps that lie a vector apart, so their order and number matter.

use crate::LEAN;
use crate::generate::Source;
use crate::platform::Platform;
use crate::sample::{Effort, sample_under};

/// `body` makes `y[t]` from `x[at]` and `w[tap]`, in a window that slides forwards and in one that slides backwards.
fn check(output: &str, body: impl Fn(&str) -> String) {
    let (folder, platform) = (tempfile::tempdir().unwrap(), Platform::wide_arrays());
    platform.prepare(folder.path());
    let config = |unroll| format!(r#"{{"isa": "avx512", "vector": "t", "tile-columns": 2, "unroll": {unroll}}}"#);
    let configs = [2, 3, 4, 8].map(|unroll| serde_json::from_str(&config(unroll)).unwrap());
    let effort = Effort { siblings: 0, awkward_sizes: 100, points: 1e5, ..LEAN };
    let samples = ["t + tap", "t + taps - 1 - tap"].map(|at| {
        let parameters = format!("n: usize, taps: usize, x: &[f32], w: &[f32], y: &mut [{output}]");
        let function = format!("fn kernel({parameters}) {{ for t in 0..n {{ {} }} }}", body(at));
        let source = Source { items: String::new(), attribute: "case(n = 70, taps = 250)".into(), function };
        sample_under(Some(configs.to_vec()), &source, 0, platform.isa, effort).unwrap()
    });
    assert_eq!(platform.check(&samples, folder.path()), samples.len() * configs.len());
}

#[test]
fn a_sum_takes_each_tap_once() {
    check("f32", |at| format!("for tap in 0..taps {{ y[t] += x[{at}] * w[tap]; }}"));
}

#[test]
fn a_tie_goes_to_the_tap_that_the_body_picks() {
    for comparison in ["<", "<="] {
        check("u32", |at| {
            format!(
                "let (mut least, mut place) = (f32::INFINITY, 0);
                for tap in 0..taps {{
                    let cost = (x[{at}] - w[tap]).abs().min(0.25).max(0.2);
                    if cost {comparison} least {{ least = cost; place = tap as u32; }}
                }}
                y[t] = place;"
            )
        });
    }
}
