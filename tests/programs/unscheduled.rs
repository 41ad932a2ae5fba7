//! Bodies that are hard to schedule, for `cargo tune explain`.

#![allow(dead_code)]

use autotune::autotune;

fn halve(value: f32, times: u32) -> f32 {
    if times == 0 { value } else { halve(value * 0.5, times - 1) }
}

fn classify(value: f32) -> f32 {
    match value as i32 {
        0 => 1.0,
        _ => value,
    }
}

#[autotune(case(n = 64))]
fn unbounded(n: usize, x: &mut [f32]) {
    while x[n] > 1.0 {
        x[n] *= 0.5;
    }
}

#[autotune(case(n = 64))]
fn recursive(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] = halve(x[i], n as u32);
    }
}

#[autotune(case(n = 64))]
fn fault_in_a_helper(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] = classify(x[i]);
    }
}

#[autotune(case(n = 64))]
fn unknown_method(n: usize, x: &mut [f32]) {
    x[..n].sort_by(f32::total_cmp);
    for i in 0..n {
        x[i] *= 2.0;
    }
}

#[autotune(case(n = 64))]
fn grows(n: usize, x: &mut [f32]) {
    let mut kept = vec![0.0; 1];
    for i in 0..n {
        kept.push(x[i]);
    }
}

#[autotune(case(n = 64))]
fn endless(n: usize, x: &mut [f32]) {
    for i in n.. {
        x[i] = 0.0;
    }
}

#[autotune(case(n = 64))]
fn two_faults(n: usize, x: &mut [f32]) {
    for i in 0..n {
        println!("{i}");
        if let Some(value) = x.get_mut(i) {
            *value = 0.0;
        }
    }
}

#[autotune(case(n = 64))]
fn configured(n: usize, x: &mut [f32]) {
    for i in 0..n {
        #[cfg(test)]
        let _ = 1;
        x[i] = 0.0;
    }
}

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

fn main() {}
