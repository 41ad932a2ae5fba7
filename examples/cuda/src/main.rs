//! Multiplies and transposes on the first GPU, and compares with the CPU. Run it with `--release`.

use std::process::ExitCode;
use std::sync::Arc;

use autotune::cuda::{CudaSlice, CudaStream, Result};
use autotune::{autotune, random};

/// # Safety
/// Both slices have `height * width` elements.
#[autotune(
    cuda = "src/transpose.cu",
    knobs(TILE: u32 = [32, 16, 64], ROWS: u32 = [8, 2, 4, 16, 32], PADDING = [1, 0]),
    require(ROWS <= TILE),
    block(TILE, ROWS),
    grid(width.div_ceil(TILE), height.div_ceil(TILE)),
    case(height = 4000, width = 4100, from = random(4000 * 4100), to = vec![0.0; 4000 * 4100]),
    schedule = transpose_schedule
)]
unsafe fn transpose(
    stream: &Arc<CudaStream>,
    height: u32,
    width: u32,
    from: &CudaSlice<f32>,
    to: &mut CudaSlice<f32>,
) -> Result<()>;

#[autotune(gpu = matmul_gpu, case(m = 1024, n = 1024, k = 1024))]
fn matmul(m: usize, n: usize, k: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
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

/// It is NaN if any is, where `f32::max` would pass over that.
fn largest(differences: impl Iterator<Item = f32>) -> f32 {
    differences.map(f32::abs).max_by(f32::total_cmp).unwrap_or(0.0)
}

/// The largest difference between the CPU's product and the GPU's.
fn compare(m: usize, n: usize, k: usize) -> Result<f32> {
    let (a, b, mut expected) = (random(m * k), random(k * n), vec![0.0; m * n]);
    matmul(m, n, k, &a, &b, &mut expected);

    let stream = autotune::cuda::context(0)?.default_stream();
    let (a, b) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);
    let (mut product, mut turned) = (stream.alloc_zeros(m * n)?, stream.alloc_zeros(m * n)?);
    matmul_gpu(&stream, m, n, k, &a, &b, &mut product)?;
    // SAFETY: both slices have `m * n` elements.
    unsafe {
        transpose(&stream, m as u32, n as u32, &product, &mut turned)?;
        println!("transpose ran {}", transpose_schedule(&stream, m as u32, n as u32, &product, &mut turned));
    }
    let found = stream.clone_dtoh(&turned)?;
    Ok(largest((0..m * n).map(|at| found[at % n * m + at / n] - expected[at])))
}

fn main() -> ExitCode {
    match compare(130, 70, 50) {
        Ok(gap) => {
            println!("the CPU and the GPU differ by at most {gap:e}");
            // Each sums 50 products of numbers below 1, in its own order.
            if gap <= 1e-4 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

#[test]
fn a_nan_is_the_largest_difference() {
    assert!(largest([1.0, -f32::NAN, -2.0].into_iter()).is_nan());
    assert_eq!(largest([1.0, -2.0].into_iter()), 2.0);
}
