//! Floats round as they are written, but for a product that goes only into a running sum.

use autotune::{autotune, random};

#[autotune(case(n = 4096), schedule = third_side_schedule)]
fn third_side(n: usize, long: &[f32], short: &[f32], other: &mut [f32]) {
    for i in 0..n {
        other[i] = (long[i] * long[i] - short[i] * short[i]).sqrt();
    }
}

/// The dot product as the sum of the rounded products, and the sum of what rounding took from each.
#[autotune(case(rows = 64, n = 256), original = split_dot_plain, schedule = split_dot_schedule)]
fn split_dot(rows: usize, n: usize, a: &[f32], b: &[f32], high: &mut [f32], low: &mut [f32]) {
    for row in 0..rows {
        for i in 0..n {
            let rounded = a[i * rows + row] * b[i];
            high[row] += rounded;
            low[row] += a[i * rows + row].mul_add(b[i], -rounded);
        }
    }
}

#[autotune(case(rows = 512, columns = 512), schedule = mean_schedule)]
fn mean(rows: usize, columns: usize, x: &[f32]) -> f32 {
    let mut total = 0.0;
    for row in 0..rows {
        let mut subtotal = 0.0;
        for column in 0..columns {
            subtotal += x[column];
        }
        total += subtotal;
    }
    total / (rows * columns) as f32
}

pub fn check() -> Vec<&'static str> {
    let (x, mut y) = (random::<f32>(4096), vec![1.0; 4096]);
    third_side(4096, &x, &x, &mut y);
    assert_eq!(y, [0.0; 4096]);

    // Lanes may take one row's terms out of order, so each row has only one beside its start.
    let [mut expected, mut found] = [(); 2].map(|()| [vec![0.3; 64], vec![0.0; 64]]);
    let ([high, low], [plain_high, plain_low]) = (&mut found, &mut expected);
    split_dot(64, 1, &x, &[0.7], high, low);
    split_dot_plain(64, 1, &x, &[0.7], plain_high, plain_low);
    assert_eq!(found, expected);

    let row = [0.7; 12_000];
    assert!((mean(12_000, 12_000, &row) - 0.7).abs() < 1e-3, "{}", mean(12_000, 12_000, &row));
    vec![
        third_side_schedule(4096, &x, &x, &mut y),
        split_dot_schedule(64, 1, &x, &[0.7], &mut [0.0; 64], &mut [0.0; 64]),
        mean_schedule(12_000, 12_000, &row),
    ]
}
