//! The same product, on threads.

use autotune::autotune;

#[autotune(
    case(m = 1024, n = 1024, k = 1024).name("parallel_1024"),
    case(m = 257, n = 509, k = 383).name("parallel_odd"),
    case(m = 48, n = 48, k = 48).name("parallel_small"), parallel, schedule = matmul_parallel_schedule)]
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
