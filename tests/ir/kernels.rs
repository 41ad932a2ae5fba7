//! Kernels whose loop IR is in `kernels.txt`.

use std::ops::Index;

use autotune::autotune;

#[autotune]
fn gemv(m: usize, n: usize, a: &[f32], x: &[f32], y: &mut [f32]) {
    for i in 0..m {
        let mut sum = 0.0;
        for j in 0..n {
            sum += a[i * n + j] * x[j];
        }
        y[i] = sum;
    }
}

struct Grid {
    width: usize,
    cells: Vec<f64>,
}

impl Index<(usize, usize)> for Grid {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.cells[row * self.width + column]
    }
}

#[autotune]
fn trace(grid: &Grid) -> f64 {
    (0..grid.width).map(|i| grid[(i, i)]).sum()
}

#[autotune]
fn differences(a: &[i32], b: &[i32]) -> Vec<i32> {
    a.iter().zip(b).map(|(x, y)| x - y).collect()
}

#[autotune]
fn gather(indices: &[u32], table: &[f32], out: &mut [f32]) {
    for (i, &index) in indices.iter().enumerate() {
        out[i] = table[index as usize];
    }
}

#[autotune]
fn add_row(rows: &mut [Vec<i32>], to: usize, from: usize) {
    for j in 0..rows[to].len() {
        rows[to][j] += rows[from][j];
    }
}

#[autotune]
fn logged(x: &mut [f32], by: f32) {
    println!("scaling by {by}");
    for value in x.iter_mut() {
        *value *= by;
    }
}

#[autotune]
fn window(width: usize, x: &[i32], y: &mut [i32]) {
    for i in 0..y.len() {
        y[i] = (0..9).map(|at| x[at / 3 * width + i + at % 3]).sum();
    }
}

#[autotune]
fn all_below(ids: &[u32], limit: u32) -> bool {
    ids.iter().all(|&id| id < limit)
}

#[autotune]
fn divisors(n: usize, a: &[u32], b: &mut [u32]) {
    for i in 0..n {
        let (mut x, mut y) = (a[i], b[i]);
        if x > 1 {
            while y != 0 {
                (x, y) = (y, x % y);
            }
        }
        b[i] = x;
    }
}

#[autotune]
fn remap(table: &[u8; 256], bytes: &mut [u8]) {
    for byte in bytes {
        *byte = table[usize::from(*byte)];
    }
}

#[autotune]
fn keep_positive(n: usize, all: &[f32], kept: &mut [f32]) -> usize {
    let mut count = 0;
    for i in 0..n {
        if all[i] > 0.0 {
            kept[count] = all[i];
            count += 1;
        }
    }
    count
}
