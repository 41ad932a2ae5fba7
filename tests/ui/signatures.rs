#![allow(dead_code)]

use autotune::autotune;

#[autotune(case(n = 64))]
fn ragged(n: usize, x: &mut [Vec<f32>]) {
    for i in 0..n {
        x[i][0] *= 2.0;
    }
}

#[autotune(case(n = 64))]
fn generic<const N: usize>(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] *= 2.0;
    }
}

#[autotune(case(n = 64))]
const fn constant(n: usize, x: &mut [f32]) {
    let _ = (n, x);
}

#[autotune(case(n = 64))]
fn returns(n: usize, x: &mut [f32]) -> &[f32] {
    for i in 0..n {
        x[i] *= 2.0;
    }
    x
}

#[autotune(case(n = 64))]
fn loopless(n: usize, x: &mut [f32]) {
    x[n] = 0.0;
}

fn main() {
    returns(0, &mut []);
}
