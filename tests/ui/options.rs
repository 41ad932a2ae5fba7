#![allow(dead_code)]

use autotune::autotune;

#[autotune(case(n = 64), paralel, original = plain)]
fn mistyped(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] *= 2.0;
    }
}

#[autotune(case(n = 64), quickly)]
fn unheard_of(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] *= 2.0;
    }
}

#[autotune(exact, exact)]
fn repeated(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] *= 2.0;
    }
}

#[autotune(exact, tolerance = 1e-3)]
fn contradictory(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] *= 2.0;
    }
}

#[autotune(exact = true)]
fn valued(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] *= 2.0;
    }
}

#[autotune(case(n = 64) exact)]
fn no_comma(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] *= 2.0;
    }
}

#[autotune(original = "plain")]
fn quoted(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] *= 2.0;
    }
}

#[autotune(tolerance = -1)]
fn negative(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] *= 2.0;
    }
}

#[autotune]
struct NotAFunction;

fn main() {
    // Both functions still exist.
    mistyped(0, &mut []);
    plain(0, &mut []);
}
