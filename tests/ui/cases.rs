#![allow(dead_code)]

use autotune::autotune;

#[autotune(case(n = 64))]
fn lacks(n: usize, step: usize, alpha: f32, x: &mut [f32]) {
    for i in 0..n {
        x[i * step] *= alpha;
    }
}

#[autotune(case(size = 64))]
fn unknown(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] *= 2.0;
    }
}

#[autotune(case(n = 1, n = 2))]
fn twice(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] *= 2.0;
    }
}

#[autotune(case(64))]
fn positional(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] *= 2.0;
    }
}

#[autotune(case)]
fn bare(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] *= 2.0;
    }
}

#[autotune(case(n = 64).weight(0))]
fn weightless(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] *= 2.0;
    }
}

#[autotune(case(n = 64).wieght(2))]
fn mistyped(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] *= 2.0;
    }
}

#[autotune(case(n = 64).name(small))]
fn unquoted(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] *= 2.0;
    }
}

#[autotune(case(n = 1.5))]
fn wrong_type(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] *= 2.0;
    }
}

fn main() {
    lacks(0, 1, 1.0, &mut []);
}
