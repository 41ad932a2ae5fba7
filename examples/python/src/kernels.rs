//! The loops, as one would write them for Numba.

use autotune::{autotune, random};
use numpy::ndarray::{Array2, ArrayView2, ArrayViewMut2};

/// The squared distance from each row of `x` to each row of `y`.
#[autotune(case(x = matrix(512, 128).view(), y = matrix(512, 128).view(), out = matrix(512, 512).view_mut()))]
pub fn distances(x: ArrayView2<f32>, y: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) {
    for i in 0..x.nrows() {
        for j in 0..y.nrows() {
            let mut sum = 0.0;
            for d in 0..x.ncols() {
                let gap = x[[i, d]] - y[[j, d]];
                sum += gap * gap;
            }
            out[[i, j]] = sum;
        }
    }
}

#[autotune(case(columns = 1024, x = random(256 * 1024), out = vec![0.0; 256 * 1024]))]
pub fn softmax(columns: usize, x: &[f32], out: &mut [f32]) {
    for (row, out) in x.chunks_exact(columns).zip(out.chunks_exact_mut(columns)) {
        let greatest = row.iter().fold(f32::NEG_INFINITY, |most, &value| most.max(value));
        let mut total = 0.0;
        for (out, value) in out.iter_mut().zip(row) {
            *out = (value - greatest).exp();
            total += *out;
        }
        for out in out {
            *out /= total;
        }
    }
}

/// Counts into several tables in turn, so that equal neighbours do not wait for each other.
#[autotune(knobs(TABLES = [1, 2, 4, 8]), case(bytes = random(1 << 18).iter().map(|byte: &u8| byte % 4).collect()))]
pub fn histogram(bytes: &[u8]) -> Vec<u64> {
    let mut tables = [[0; 256]; TABLES];
    for some in bytes.chunks(TABLES) {
        for (table, &byte) in tables.iter_mut().zip(some) {
            table[usize::from(byte)] += 1;
        }
    }
    (0..256).map(|value| tables.iter().map(|table| table[value]).sum()).collect()
}

#[allow(dead_code, reason = "only cases call it")]
fn matrix(rows: usize, columns: usize) -> Array2<f32> {
    Array2::from_shape_vec((rows, columns), random(rows * columns)).expect("it has that many")
}
