//! Products of `m` rows of activations with `n` rows of weights, each `k` long, plus a bias.

use autotune::autotune;

#[autotune(
    parallel,
    prepare(F32Layer = [n, k, w, bias]),
    case(m = 16, n = 384, k = 384).weight(192),
    case(m = 16, n = 1536, k = 384).weight(48),
    case(m = 16, n = 384, k = 1536).weight(48),
    case(m = 128, n = 384, k = 384).weight(24),
    case(m = 128, n = 1536, k = 384).weight(6),
    case(m = 128, n = 384, k = 1536).weight(6)
)]
pub fn product_f32(m: usize, n: usize, k: usize, x: &[f32], w: &[f32], bias: &[f32], y: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for p in 0..k {
                sum += x[i * k + p] * w[j * k + p];
            }
            y[i * n + j] = sum + bias[j];
        }
    }
}

/// Each row of `x` and of `w` has a scale.
#[autotune(
    parallel,
    prepare(I8Layer = [n, k, w, w_scales, bias]),
    case(m = 16, n = 384, k = 384).weight(192),
    case(m = 16, n = 1536, k = 384).weight(48),
    case(m = 16, n = 384, k = 1536).weight(48),
    case(m = 128, n = 384, k = 384).weight(24),
    case(m = 128, n = 1536, k = 384).weight(6),
    case(m = 128, n = 384, k = 1536).weight(6)
)]
pub fn product_i8(
    m: usize,
    n: usize,
    k: usize,
    x: &[i8],
    x_scales: &[f32],
    w: &[i8],
    w_scales: &[f32],
    bias: &[f32],
    y: &mut [f32],
) {
    for i in 0..m {
        for j in 0..n {
            let mut dot = 0;
            for p in 0..k {
                dot += i32::from(x[i * k + p]) * i32::from(w[j * k + p]);
            }
            y[i * n + j] = dot as f32 * x_scales[i] * w_scales[j] + bias[j];
        }
    }
}
