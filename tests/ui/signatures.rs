#![allow(dead_code)]

use autotune::autotune;

#[autotune(case(n = 64))]
fn integers(n: usize, x: &mut [u8]) {
    for i in 0..n {
        x[i] *= 2;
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
fn returns(n: usize, x: &mut [f32]) -> usize {
    for i in 0..n {
        x[i] *= 2.0;
    }
    n
}

#[autotune(case(n = 64))]
fn loopless(n: usize, x: &mut [f32]) {
    x[n] = 0.0;
}

struct Filter;

impl Filter {
    #[autotune]
    fn apply(&self) {}
}

fn main() {
    Filter.apply();
}
