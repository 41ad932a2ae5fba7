//! Float, quantised and clamped kernels, each with four cases far apart. `benches/trials.py` tunes the first of each.

use autotune::autotune;

#[autotune(
    case(m = 128, n = 384, k = 1536),
    case(m = 1, n = 1536, k = 384),
    case(m = 17, n = 1531, k = 383),
    case(m = 1024, n = 1024, k = 1024),
)]
pub fn product(m: usize, n: usize, k: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for p in 0..k {
                sum += a[i * k + p] * b[p * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

#[autotune(
    case(m = 16, n = 1536, k = 384),
    case(m = 1, n = 1536, k = 384),
    case(m = 127, n = 383, k = 1531),
    case(m = 512, n = 1024, k = 1024),
)]
pub fn dense_layer(m: usize, n: usize, k: usize, x: &[f32], w: &[f32], bias: &[f32], y: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = bias[j];
            for p in 0..k {
                sum += x[i * k + p] * w[j * k + p];
            }
            y[i * n + j] = sum.max(0.0);
        }
    }
}

#[derive(Clone)]
pub struct Block {
    pub scale: f32,
    pub quants: [i8; 32],
}

#[autotune(
    case(m = 16, n = 1536, blocks = 12),
    case(m = 1, n = 1536, blocks = 12),
    case(m = 128, n = 384, blocks = 48),
    case(m = 512, n = 1024, blocks = 32),
)]
pub fn block_product(m: usize, n: usize, blocks: usize, x: &[Block], w: &[Block], y: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for b in 0..blocks {
                let (left, right) = (&x[i * blocks + b], &w[j * blocks + b]);
                let mut dot = 0;
                for q in 0..32 {
                    dot += left.quants[q] as i32 * right.quants[q] as i32;
                }
                sum += left.scale * right.scale * dot as f32;
            }
            y[i * n + j] = sum;
        }
    }
}

#[autotune(
    case(m = 16, n = 1536, k = 384),
    case(m = 1, n = 1536, k = 384),
    case(m = 128, n = 384, k = 1536),
    case(m = 512, n = 1024, k = 1024),
)]
pub fn nibble_product(m: usize, n: usize, k: usize, x: &[f32], w: &[u8], scales: &[f32], y: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for b in 0..k / 32 {
                let scale = scales[j * (k / 32) + b];
                for q in 0..16 {
                    let byte = w[j * (k / 2) + b * 16 + q];
                    sum += x[i * k + b * 32 + q] * ((byte & 15) as f32 - 8.0) * scale;
                    sum += x[i * k + b * 32 + 16 + q] * ((byte >> 4) as f32 - 8.0) * scale;
                }
            }
            y[i * n + j] = sum;
        }
    }
}

#[autotune(
    case(m = 16, n = 1536, k = 384),
    case(m = 1, n = 1536, k = 384),
    case(m = 127, n = 383, k = 1531),
    case(m = 512, n = 1024, k = 1024),
)]
pub fn requantised_product(m: usize, n: usize, k: usize, x: &[u8], w: &[i8], scales: &[f32], y: &mut [u8]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0;
            for p in 0..k {
                sum += (x[i * k + p] as i32 - 128) * w[j * k + p] as i32;
            }
            y[i * n + j] = (sum as f32 * scales[j] + 128.0).round().clamp(0.0, 255.0) as u8;
        }
    }
}

const TAPS: [f32; 7] = [0.015625, 0.09375, 0.234375, 0.3125, 0.234375, 0.09375, 0.015625];

fn within(at: usize, radius: usize, len: usize) -> usize {
    at.saturating_sub(radius).min(len - 1)
}

#[autotune(case(h = 360, w = 640), case(h = 32, w = 32), case(h = 101, w = 1999), case(h = 2160, w = 3840))]
pub fn clamped_blur(h: usize, w: usize, src: &[f32], dst: &mut [f32]) {
    let mut across = vec![0.0f32; h * w];
    for y in 0..h {
        for x in 0..w {
            for tap in 0..7 {
                across[y * w + x] += TAPS[tap] * src[y * w + within(x + tap, 3, w)];
            }
        }
    }
    for y in 0..h {
        for x in 0..w {
            let mut sum = 0.0;
            for tap in 0..7 {
                sum += TAPS[tap] * across[within(y + tap, 3, h) * w + x];
            }
            dst[y * w + x] = sum;
        }
    }
}

#[autotune(case(h = 360, w = 640), case(h = 32, w = 32), case(h = 101, w = 1999), case(h = 2160, w = 3840))]
pub fn clamped_bilateral(h: usize, w: usize, src: &[f32], dst: &mut [f32]) {
    for y in 0..h {
        for x in 0..w {
            let (mut sum, mut weights) = (0.0, 0.0);
            for dy in 0..5 {
                for dx in 0..5 {
                    let value = src[within(y + dy, 2, h) * w + within(x + dx, 2, w)];
                    let weight = TAPS[dy + 1] * TAPS[dx + 1] * (-8.0 * (value - src[y * w + x]).abs()).exp();
                    sum += weight * value;
                    weights += weight;
                }
            }
            dst[y * w + x] = sum / weights;
        }
    }
}
