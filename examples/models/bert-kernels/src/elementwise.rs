//! The passes over activations that lie between the products.

use std::f32::consts::FRAC_1_SQRT_2;

use autotune::autotune;

/// Rounds each of `m` rows to 8 bits, with a scale that makes its largest magnitude 127.
#[autotune(parallel, case(m = 16, n = 384).weight(336), case(m = 128, n = 1536).weight(10))]
pub fn quantise(m: usize, n: usize, x: &[f32], y: &mut [i8], scales: &mut [f32]) {
    for i in 0..m {
        let mut top = 0.0f32;
        for j in 0..n {
            top = top.max(x[i * n + j].abs());
        }
        let inverse = if top > 0.0 { 127.0 / top } else { 0.0 };
        scales[i] = top / 127.0;
        for j in 0..n {
            y[i * n + j] = (x[i * n + j] * inverse).round() as i8;
        }
    }
}

/// Adds `update` to the `m` rows of `x`, gives each a mean of 0 and a variance of 1, and applies `gain` and `bias`.
#[autotune(
    parallel,
    case(m = 16, n = 384, epsilon = 1e-12).weight(104),
    case(m = 128, n = 384, epsilon = 1e-12).weight(13)
)]
pub fn add_and_norm(m: usize, n: usize, epsilon: f32, update: &[f32], gain: &[f32], bias: &[f32], x: &mut [f32]) {
    for i in 0..m {
        let mut sum = 0.0;
        for j in 0..n {
            x[i * n + j] += update[i * n + j];
            sum += x[i * n + j];
        }
        let mean = sum / n as f32;
        let mut squares = 0.0;
        for j in 0..n {
            squares += (x[i * n + j] - mean) * (x[i * n + j] - mean);
        }
        let scale = 1.0 / (squares / n as f32 + epsilon).sqrt();
        for j in 0..n {
            x[i * n + j] = (x[i * n + j] - mean) * scale * gain[j] + bias[j];
        }
    }
}

#[autotune(parallel, case(n = 24576).weight(48), case(n = 196608).weight(6))]
pub fn gelu(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] *= 0.5 * (1.0 + libm::erff(x[i] * FRAC_1_SQRT_2));
    }
}
