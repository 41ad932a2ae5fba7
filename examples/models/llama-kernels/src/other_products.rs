//! The same products for the other formats that GGUF files mix in. Each has one light case, to keep tuning short.

use autotune::autotune;

use crate::blocks::{Q4K, Q4Min, Q5, Q5Min, Q6K, Q8, five_bits, nibbles};

#[autotune(
    parallel,
    prepare(Q4MinLayer = [n, k, w]),
    case(m = 1, n = 1536, k = 576).weight(1000)
)]
pub fn product_q4_min(m: usize, n: usize, k: usize, x: &[Q8], w: &[Q4Min], y: &mut [f32]) {
    let blocks = k / 32;
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for b in 0..blocks {
                let (x, w) = (&x[i * blocks + b], &w[j * blocks + b]);
                let (mut dot, mut total) = (0, 0);
                for p in 0..16 {
                    let [low, high] = nibbles(w.packed[p]);
                    dot += low * i32::from(x.values[p]) + high * i32::from(x.values[p + 16]);
                    total += i32::from(x.values[p]) + i32::from(x.values[p + 16]);
                }
                sum += x.scale.to_f32() * (w.scale.to_f32() * dot as f32 + w.min.to_f32() * total as f32);
            }
            y[i * n + j] = sum;
        }
    }
}

#[autotune(
    parallel,
    prepare(Q5Layer = [n, k, w]),
    case(m = 1, n = 1536, k = 576).weight(1000)
)]
pub fn product_q5(m: usize, n: usize, k: usize, x: &[Q8], w: &[Q5], y: &mut [f32]) {
    let blocks = k / 32;
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for b in 0..blocks {
                let (x, w) = (&x[i * blocks + b], &w[j * blocks + b]);
                let mut dot = 0;
                for p in 0..16 {
                    let [low, high] = five_bits(&w.packed, w.fifth_bits, p);
                    dot += (low - 16) * i32::from(x.values[p]) + (high - 16) * i32::from(x.values[p + 16]);
                }
                sum += x.scale.to_f32() * w.scale.to_f32() * dot as f32;
            }
            y[i * n + j] = sum;
        }
    }
}

#[autotune(
    parallel,
    prepare(Q5MinLayer = [n, k, w]),
    case(m = 1, n = 1536, k = 576).weight(1000)
)]
pub fn product_q5_min(m: usize, n: usize, k: usize, x: &[Q8], w: &[Q5Min], y: &mut [f32]) {
    let blocks = k / 32;
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for b in 0..blocks {
                let (x, w) = (&x[i * blocks + b], &w[j * blocks + b]);
                let (mut dot, mut total) = (0, 0);
                for p in 0..16 {
                    let [low, high] = five_bits(&w.packed, w.fifth_bits, p);
                    dot += low * i32::from(x.values[p]) + high * i32::from(x.values[p + 16]);
                    total += i32::from(x.values[p]) + i32::from(x.values[p + 16]);
                }
                sum += x.scale.to_f32() * (w.scale.to_f32() * dot as f32 + w.min.to_f32() * total as f32);
            }
            y[i * n + j] = sum;
        }
    }
}

#[autotune(
    parallel,
    prepare(Q4KLayer = [n, k, w]),
    case(m = 1, n = 576, k = 1536).weight(1000)
)]
pub fn product_q4k(m: usize, n: usize, k: usize, x: &[Q8], w: &[Q4K], y: &mut [f32]) {
    let blocks = k / 256;
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for b in 0..blocks {
                let w = &w[j * blocks + b];
                for group in 0..8 {
                    let x = &x[(i * blocks + b) * 8 + group];
                    let (mut dot, mut total) = (0, 0);
                    for p in 0..32 {
                        dot += w.value(group, p) * i32::from(x.values[p]);
                        total += i32::from(x.values[p]);
                    }
                    let (scale, offset) = w.scale_and_offset(group);
                    sum += x.scale.to_f32() * (scale * dot as f32 - offset * total as f32);
                }
            }
            y[i * n + j] = sum;
        }
    }
}

#[autotune(
    parallel,
    prepare(Q6KLayer = [n, k, w]),
    case(m = 1, n = 576, k = 1536).weight(1000)
)]
pub fn product_q6k(m: usize, n: usize, k: usize, x: &[Q8], w: &[Q6K], y: &mut [f32]) {
    let blocks = k / 256;
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for b in 0..blocks {
                let w = &w[j * blocks + b];
                for group in 0..8 {
                    let x = &x[(i * blocks + b) * 8 + group];
                    let (mut first, mut second) = (0, 0);
                    for p in 0..16 {
                        first += w.value(group, p) * i32::from(x.values[p]);
                        second += w.value(group, p + 16) * i32::from(x.values[p + 16]);
                    }
                    let dot = first * i32::from(w.scales[2 * group]) + second * i32::from(w.scales[2 * group + 1]);
                    sum += x.scale.to_f32() * w.scale.to_f32() * dot as f32;
                }
            }
            y[i * n + j] = sum;
        }
    }
}
