//! The passes over activations that lie between the products.

use autotune::autotune;
use half::f16;

use crate::blocks::Q8;

/// Rounds each run of 32 activations to 8 bits, with a scale that makes the largest magnitude 127.
#[autotune(parallel, case(blocks = 18).weight(20000), case(blocks = 2304).weight(170))]
pub fn quantise(blocks: usize, x: &[f32], y: &mut [Q8]) {
    for b in 0..blocks {
        let mut top = 0.0f32;
        for p in 0..32 {
            top = top.max(x[b * 32 + p].abs());
        }
        let inverse = if top > 0.0 { 127.0 / top } else { 0.0 };
        y[b].scale = f16::from_f32(top / 127.0);
        for p in 0..32 {
            y[b].values[p] = (x[b * 32 + p] * inverse).round() as i8;
        }
    }
}

/// Divides each of `m` rows by its root mean square, and scales it by `gain`.
#[autotune(
    parallel,
    case(m = 1, n = 576, epsilon = 1e-5).weight(7680),
    case(m = 128, n = 576, epsilon = 1e-5).weight(60)
)]
pub fn rms_norm(m: usize, n: usize, epsilon: f32, x: &[f32], gain: &[f32], y: &mut [f32]) {
    for i in 0..m {
        let mut squares = 0.0;
        for j in 0..n {
            squares += x[i * n + j] * x[i * n + j];
        }
        let scale = 1.0 / (squares / n as f32 + epsilon).sqrt();
        for j in 0..n {
            y[i * n + j] = x[i * n + j] * scale * gain[j];
        }
    }
}

/// Multiplies `x` by the SiLU of `gate`.
#[autotune(parallel, case(n = 1536).weight(3840), case(n = 196608).weight(30))]
pub fn swiglu(n: usize, gate: &[f32], x: &mut [f32]) {
    for i in 0..n {
        x[i] *= gate[i] / (1.0 + (-gate[i]).exp());
    }
}

#[autotune(parallel, case(n = 73728).weight(120))]
pub fn add(n: usize, x: &[f32], sum: &mut [f32]) {
    for i in 0..n {
        sum[i] += x[i];
    }
}

/// The index of the first of the largest values.
#[autotune(case(n = 49152).weight(128))]
pub fn argmax(n: usize, x: &[f32]) -> usize {
    let (mut best, mut top) = (0, f32::NEG_INFINITY);
    for i in 0..n {
        if x[i] > top {
            (best, top) = (i, x[i]);
        }
    }
    best
}
