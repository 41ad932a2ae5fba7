//! Under every schedule, a sum of subtotals is about as accurate as it is written.

use tune_loops::Isa;

use crate::LEAN;
use crate::generate::Source;
use crate::platform::Platform;
use crate::sample::{Effort, sample, sample_under};

/// Each sum starts so high that a single term is lost in it, and only subtotals count.
#[test]
fn terms_are_not_lost_in_a_large_total() {
    let (folder, platform) = (tempfile::tempdir().unwrap(), Platform::native(Isa::Portable));
    let platform = Platform { is_optimised: false, ..platform };
    platform.prepare(folder.path());
    let mut samples = Vec::new();
    for (outer, inner) in [("40", "64 * n"), ("400 * n", "8"), ("40 * n", "64")] {
        let function = format!(
            "fn kernel(n: usize, x: &[f32], y: &mut [f32]) {{
                for j in 0..11 {{
                    let mut total = 16777216.0;
                    for p in 0..{outer} {{
                        let mut subtotal = 0.0;
                        for q in 0..{inner} {{ subtotal += x[(p + q) % 3 + j].abs().min(0.0) + 0.75; }}
                        total += subtotal;
                    }}
                    y[j] = total;
                }}
            }}"
        );
        let source = Source { items: String::new(), attribute: "case(n = 2), tolerance = 5e-5".into(), function };
        let effort = Effort { schedules: 4, siblings: 0, points: 3e5, ..LEAN };
        samples.extend((0..3).map(|seed| sample(&source, seed, platform.isa, effort).unwrap()));
    }
    assert!(platform.check(&samples, folder.path()) >= 27);
}

#[test]
fn blocks_do_not_cut_a_subtotal() {
    let (folder, platform) =
        (tempfile::tempdir().unwrap(), Platform { is_optimised: false, ..Platform::native(Isa::Portable) });
    platform.prepare(folder.path());
    let function = "fn kernel(m: usize, n: usize, x: &[f32]) -> f32 {
        let mut total = 16777216.0;
        for p in 0..m {
            let mut subtotal = 0.0;
            for q in 0..n { subtotal += x[p + q].abs().min(0.0) + 0.05; }
            total += subtotal;
        }
        total
    }";
    let source = Source {
        items: String::new(),
        attribute: "case(m = 40, n = 3000), tolerance = 5e-6".into(),
        function: function.into(),
    };
    let config = serde_json::from_str(r#"{"isa": "portable", "vector": "q", "block-depth": 16}"#).unwrap();
    let sample =
        sample_under(Some(vec![config]), &source, 0, platform.isa, Effort { siblings: 0, awkward_sizes: 0, ..LEAN })
            .unwrap();
    assert_eq!(platform.check(&[sample], folder.path()), 1);
}
