//! The loops as anyone would write them. `original` and `schedule` are here only for the comparison.

use autotune::autotune;

#[autotune(
    case(m = 1024, n = 1024, k = 1024),
    case(m = 257, n = 509, k = 383),
    case(m = 48, n = 48, k = 48),
    original = matmul_plain,
    schedule = matmul_schedule,
)]
pub fn matmul(m: usize, n: usize, k: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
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
    case(m = 1024, n = 1024, k = 1024),
    parallel,
    schedule = matmul_parallel_schedule,
)]
pub fn matmul_parallel(m: usize, n: usize, k: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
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

/// A dense layer: transposed weights, a bias and a ReLU.
#[autotune(
    case(m = 128, n = 3072, k = 768),
    original = dense_nt_plain,
    schedule = dense_nt_schedule,
)]
pub fn dense_nt(m: usize, n: usize, k: usize, x: &[f32], w: &[f32], bias: &[f32], y: &mut [f32]) {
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

#[autotune(
    case(batch = 12, m = 128, n = 128, k = 64),
    original = batch_matmul_plain,
    schedule = batch_matmul_schedule,
)]
pub fn batch_matmul(batch: usize, m: usize, n: usize, k: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for t in 0..batch {
        for i in 0..m {
            for j in 0..n {
                c[(t * m + i) * n + j] = 0.0;
                for p in 0..k {
                    c[(t * m + i) * n + j] += a[(t * m + i) * k + p] * b[(t * k + p) * n + j];
                }
            }
        }
    }
}

/// NHWC image, already padded; HWIO filter.
#[autotune(
    case(h = 56, w = 56, cin = 64, cout = 64),
    original = conv2d_plain,
    schedule = conv2d_schedule,
)]
pub fn conv2d(h: usize, w: usize, cin: usize, cout: usize, image: &[f32], filter: &[f32], out: &mut [f32]) {
    let padded = w + 2;
    for y in 0..h {
        for x in 0..w {
            for o in 0..cout {
                let mut sum = 0.0;
                for dy in 0..3 {
                    for dx in 0..3 {
                        for i in 0..cin {
                            let pixel = image[((y + dy) * padded + x + dx) * cin + i];
                            sum += pixel * filter[((dy * 3 + dx) * cin + i) * cout + o];
                        }
                    }
                }
                out[(y * w + x) * cout + o] = sum;
            }
        }
    }
}
