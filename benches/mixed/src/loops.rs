//! The loop kernels.

use autotune::autotune;

#[autotune(case(m = 96, n = 200, k = 160).weight(10))]
pub fn dense(m: usize, n: usize, k: usize, x: &[f32], w: &[f32], y: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for p in 0..k {
                sum += x[i * k + p] * w[j * k + p];
            }
            y[i * n + j] = sum.max(0.0);
        }
    }
}

#[autotune(case(n = 16384, taps = 63).weight(10))]
pub fn fir(n: usize, taps: usize, signal: &[f32], weights: &[f32], out: &mut [f32]) {
    for t in 0..n {
        let mut sum = 0.0;
        for tap in 0..taps {
            sum += signal[t + tap] * weights[tap];
        }
        out[t] = sum;
    }
}

#[autotune(case(n = 200))]
pub fn min_plus(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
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

#[autotune(case(rows = 200, columns = 256))]
pub fn transpose(rows: usize, columns: usize, source: &[f32], target: &mut [f32]) {
    for i in 0..rows {
        for j in 0..columns {
            target[j * rows + i] = source[i * columns + j];
        }
    }
}
