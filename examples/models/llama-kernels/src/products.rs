//! Products of `m` rows of activations with `n` rows of weights, each `k` long, for the usual formats of weights.

use autotune::autotune;
use half::{bf16, f16};

use crate::blocks::{Q4, Q8, nibbles};

#[autotune(
    parallel,
    prepare(Q4Layer = [n, k, w]),
    case(m = 1, n = 576, k = 576).weight(10000),
    case(m = 1, n = 1536, k = 576).weight(7680),
    case(m = 1, n = 576, k = 1536).weight(3840),
    case(m = 128, n = 1536, k = 576).weight(120),
    case(m = 128, n = 576, k = 1536).weight(30)
)]
pub fn product_q4(m: usize, n: usize, k: usize, x: &[Q8], w: &[Q4], y: &mut [f32]) {
    let blocks = k / 32;
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for b in 0..blocks {
                let (x, w) = (&x[i * blocks + b], &w[j * blocks + b]);
                let mut dot = 0;
                for p in 0..16 {
                    let [low, high] = nibbles(w.packed[p]);
                    dot += (low - 8) * i32::from(x.values[p]) + (high - 8) * i32::from(x.values[p + 16]);
                }
                sum += x.scale.to_f32() * w.scale.to_f32() * dot as f32;
            }
            y[i * n + j] = sum;
        }
    }
}

#[autotune(
    parallel,
    prepare(Q8Layer = [n, k, w]),
    case(m = 1, n = 576, k = 576).weight(10000),
    case(m = 1, n = 1536, k = 576).weight(7680),
    case(m = 1, n = 576, k = 1536).weight(3840),
    case(m = 1, n = 49152, k = 576).weight(128),
    case(m = 128, n = 1536, k = 576).weight(120),
    case(m = 128, n = 576, k = 1536).weight(30)
)]
pub fn product_q8(m: usize, n: usize, k: usize, x: &[Q8], w: &[Q8], y: &mut [f32]) {
    let blocks = k / 32;
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for b in 0..blocks {
                let (x, w) = (&x[i * blocks + b], &w[j * blocks + b]);
                let mut dot = 0;
                for p in 0..32 {
                    dot += i32::from(w.values[p]) * i32::from(x.values[p]);
                }
                sum += x.scale.to_f32() * w.scale.to_f32() * dot as f32;
            }
            y[i * n + j] = sum;
        }
    }
}

#[autotune(
    parallel,
    prepare(F16Layer = [n, k, w]),
    case(m = 1, n = 1536, k = 576).weight(11000),
    case(m = 1, n = 576, k = 1536).weight(3840),
    case(m = 128, n = 1536, k = 576).weight(120)
)]
pub fn product_f16(m: usize, n: usize, k: usize, x: &[f32], w: &[f16], y: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for p in 0..k {
                sum += x[i * k + p] * w[j * k + p].to_f32();
            }
            y[i * n + j] = sum;
        }
    }
}

#[autotune(
    parallel,
    prepare(BF16Layer = [n, k, w]),
    case(m = 1, n = 1536, k = 576).weight(11000),
    case(m = 1, n = 576, k = 1536).weight(3840),
    case(m = 128, n = 1536, k = 576).weight(120)
)]
pub fn product_bf16(m: usize, n: usize, k: usize, x: &[f32], w: &[bf16], y: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for p in 0..k {
                sum += x[i * k + p] * w[j * k + p].to_f32();
            }
            y[i * n + j] = sum;
        }
    }
}

#[autotune(
    parallel,
    prepare(F32Layer = [n, k, w]),
    case(m = 1, n = 1536, k = 576).weight(100),
    case(m = 128, n = 1536, k = 576)
)]
pub fn product_f32(m: usize, n: usize, k: usize, x: &[f32], w: &[f32], y: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for p in 0..k {
                sum += x[i * k + p] * w[j * k + p];
            }
            y[i * n + j] = sum;
        }
    }
}
