//! Kernels with a loop that cannot be counted, and that does not end on all values.

use autotune_tests::Package;

const PROGRAM: &str = r#"
use autotune::autotune;

/// It ends only on powers of two.
#[autotune(case(n = 512, x = (0..512).map(|i| (1 << (i % 9)) as f32).collect()))]
fn on_its_values(n: usize, x: &[f32], y: &mut [f32], z: &mut [f32]) {
    for i in 0..n { let mut v = x[i]; y[i] = 0.0; while v != 1.0 { v *= 0.5; y[i] += 1.0; } }
    for i in 0..n { z[i] = x[i] + 1.0; }
}

#[autotune(case(n = 512))]
fn on_its_size(n: usize, y: &mut [u32], z: &mut [f32]) {
    for i in 0..n { let mut v = n as u32; while v != 1 { v = v.rotate_right(1); y[i] = y[i].wrapping_add(v); } }
    for i in 0..n { z[i] += 1.0; }
}

#[autotune(case(n = 512))]
fn on_nothing_made_up(n: usize, x: &[f32], y: &mut [f32], z: &mut [f32]) {
    for i in 0..n { let mut v = x[i]; y[i] = 0.0; while v != 1.0 { v *= 0.5; y[i] += 1.0; } }
    for i in 0..n { z[i] = x[i] + 2.0; }
}

fn main() {
    let (mut y, mut z) = ([0.0; 2], [0.0; 2]);
    on_its_values(2, &[4.0, 1.0], &mut y, &mut z);
    assert_eq!((y, z), ([2.0, 0.0], [5.0, 2.0]));
    on_nothing_made_up(2, &[2.0, 8.0], &mut y, &mut z);
    assert_eq!((y, z), ([1.0, 3.0], [4.0, 10.0]));
    let mut sums = [0; 2];
    on_its_size(2, &mut sums, &mut z);
    assert_eq!(sums, [1, 1]);
}
"#;

#[test]
fn tuning_neither_hangs_nor_fails_where_made_up_values_would_never_end() {
    let package = Package::new("endless", PROGRAM);
    let errors = package.succeeds("AUTOTUNE_RUN_TIMEOUT=5s run --release").stderr;
    let warnings = Vec::from_iter(errors.lines().filter(|line| line.starts_with("warning: endless@")));
    let is_expected = |line: &str| line.contains("on_nothing_made_up") && line.contains("did not end");
    assert!(matches!(warnings[..], [only] if is_expected(only)), "{errors}");
    let mut tuned = package.tuned();
    tuned.sort();
    assert_eq!(tuned, ["on_its_size", "on_its_values"], "{errors}");
}
