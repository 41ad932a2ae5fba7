//! The other nine of the twelve workloads.

use autotune::autotune;

#[autotune(case(m = 128, n = 3072, k = 768), schedule = dense_nt_schedule)]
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

#[autotune(case(batch = 12, m = 128, n = 128, k = 64), schedule = batch_matmul_schedule)]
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
#[autotune(case(h = 56, w = 56, cin = 64, cout = 64), schedule = conv2d_schedule)]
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

#[autotune(case(h = 112, w = 112, channels = 32), schedule = depthwise_schedule)]
pub fn depthwise(h: usize, w: usize, channels: usize, image: &[f32], filter: &[f32], out: &mut [f32]) {
    for y in 0..h {
        for x in 0..w {
            for c in 0..channels {
                let mut sum = 0.0;
                for dy in 0..3 {
                    for dx in 0..3 {
                        sum +=
                            image[((y + dy) * (w + 2) + x + dx) * channels + c] * filter[(dy * 3 + dx) * channels + c];
                    }
                }
                out[(y * w + x) * channels + c] = sum;
            }
        }
    }
}

#[autotune(case(rows = 4096, cols = 1024), schedule = gemv_schedule)]
pub fn gemv(rows: usize, cols: usize, a: &[f32], x: &[f32], y: &mut [f32]) {
    for i in 0..rows {
        let mut sum = 0.0;
        for j in 0..cols {
            sum += a[i * cols + j] * x[j];
        }
        y[i] = sum;
    }
}

#[autotune(case(n = 2048), schedule = stencil5_schedule)]
pub fn stencil5(n: usize, src: &[f32], dst: &mut [f32]) {
    for i in 1..n - 1 {
        for j in 1..n - 1 {
            let at = i * n + j;
            dst[at] = 0.2 * (src[at] + src[at - 1] + src[at + 1] + src[at - n] + src[at + n]);
        }
    }
}

#[autotune(case(rows = 2048, cols = 2048), schedule = transpose_schedule)]
pub fn transpose(rows: usize, cols: usize, src: &[f32], dst: &mut [f32]) {
    for i in 0..rows {
        for j in 0..cols {
            dst[j * rows + i] = src[i * cols + j];
        }
    }
}

#[autotune(case(m = 512, n = 512, dim = 128), schedule = pairwise_l2_schedule)]
pub fn pairwise_l2(m: usize, n: usize, dim: usize, x: &[f32], y: &[f32], out: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for d in 0..dim {
                let gap = x[i * dim + d] - y[j * dim + d];
                sum += gap * gap;
            }
            out[i * n + j] = sum;
        }
    }
}

#[autotune(case(n = 512), schedule = minplus_schedule)]
pub fn minplus(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..n {
        for j in 0..n {
            let mut best = f32::INFINITY;
            for p in 0..n {
                best = best.min(a[i * n + p] + b[p * n + j]);
            }
            c[i * n + j] = best;
        }
    }
}
