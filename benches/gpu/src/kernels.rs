//! The kernels that are compared with cuBLAS, Triton and a plain copy. Those bound by memory are far larger than L2.

#![allow(clippy::needless_range_loop)]

use autotune::autotune;

#[autotune(gpu = matmul_gpu, case(m = 4096, n = 4096, k = 4096))]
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

#[autotune(gpu = transpose_gpu, case(rows = 8192, cols = 8192))]
pub fn transpose(rows: usize, cols: usize, src: &[f32], dst: &mut [f32]) {
    for i in 0..rows {
        for j in 0..cols {
            dst[j * rows + i] = src[i * cols + j];
        }
    }
}

#[autotune(gpu = stencil5_gpu, case(n = 8192))]
pub fn stencil5(n: usize, src: &[f32], dst: &mut [f32]) {
    for i in 1..n - 1 {
        for j in 1..n - 1 {
            let at = i * n + j;
            dst[at] = 0.2 * (src[at] + src[at - 1] + src[at + 1] + src[at - n] + src[at + n]);
        }
    }
}

#[autotune(gpu = gemv_gpu, case(rows = 16384, cols = 8192))]
pub fn gemv(rows: usize, cols: usize, a: &[f32], x: &[f32], y: &mut [f32]) {
    for i in 0..rows {
        let mut sum = 0.0;
        for j in 0..cols {
            sum += a[i * cols + j] * x[j];
        }
        y[i] = sum;
    }
}

#[autotune(gpu = minplus_gpu, case(n = 4096))]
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

#[autotune(gpu = pairwise_l2_gpu, case(m = 4096, n = 4096, dim = 512))]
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
