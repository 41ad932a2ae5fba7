//! Vectors that a filter fills, whose length only the loops know.

use autotune_tests::Package;

/// The product gives it a schedule, whatever becomes of the filters.
const PROGRAM: &str = r#"
#[autotune::autotune(case(n = 64), schedule = schedule)]
fn split(n: usize, x: &[f32], y: &mut [f32]) -> (Vec<f32>, Vec<[u32; 2]>) {
    for i in 0..n { for j in 0..n { y[i * n + j] = x[i] * x[j]; } }
    let (mut positive, mut others) = (Vec::new(), vec![[7, 7]]);
    positive.extend(x[..n].iter().copied().filter(|&v| v > 0.0));
    for i in 0..n { if x[i] <= 0.0 { others.push([i as u32, 1]); } }
    (positive, others)
}

fn main() {
    for kept in [0, 1, 20, 63, 64] {
        let (x, mut y) = (Vec::from_iter((0..64).map(|i| (kept - i) as f32)), [0.0; 4096]);
        let (mut positive, mut others) = split(64, &x, &mut y);
        assert_eq!(positive, x[..kept as usize]);
        assert_eq!(others, Vec::from_iter([[7, 7]].into_iter().chain((kept as u32..64).map(|i| [i, 1]))));
        assert!(positive.capacity() <= 2 * positive.len() + 4 && others.capacity() <= 2 * others.len() + 4);
        positive.extend([1.0; 200]);
        others.extend([[0; 2]; 200]);
    }
    print!("{}", schedule(64, &[0.0; 64], &mut [0.0; 4096]));
}
"#;

#[test]
fn a_filtered_vector_is_right_and_not_mostly_empty() {
    let package = Package::new("filters", PROGRAM);
    let unmeasured = package.succeeds("AUTOTUNE=cached run --release").stdout;
    assert!(unmeasured.contains("vectors") && !unmeasured.contains("the loops at line"), "{unmeasured}");
    let errors = package.succeeds("run --release").stderr;
    assert!(!errors.contains("warning") && package.tuned() == ["split"], "{errors}");
    let trials = package.logged("trials");
    assert!(trials.iter().all(|trial| !trial.to_string().contains("wrong-answer")), "{trials:?}");
}
