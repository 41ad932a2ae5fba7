#![allow(dead_code)]

use autotune::autotune;

const GAIN: f32 = 2.0;

fn double(value: f32) -> f32 {
    2.0 * value
}

#[autotune(case(n = 64))]
fn unbounded(n: usize, x: &mut [f32]) {
    while x[n] > 1.0 {
        x[n] *= 0.5;
    }
}

#[autotune(case(n = 64))]
fn iterator(n: usize, x: &mut [f32]) {
    for value in x.iter_mut().take(n) {
        *value = 0.0;
    }
}

#[autotune(case(n = 64))]
fn calls(n: usize, x: &mut [f32]) {
    for i in 0..n {
        let doubled = double(x[i]);
        x[i] = doubled + doubled;
    }
}

#[autotune(case(n = 64))]
fn outside(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i] *= GAIN;
    }
}

#[autotune(case(n = 64))]
fn counts(n: usize, x: &mut [f32]) {
    let mut at = 0;
    for _ in 0..n {
        x[at] = 0.0;
        at += 2;
    }
}

#[autotune(case(n = 64))]
fn divides(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i / 2] += 1.0;
    }
}

#[autotune(case(n = 64))]
fn squares(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i * i] += 1.0;
    }
}

#[autotune(case(n = 64))]
fn indirect(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[x[i] as usize] = 0.0;
    }
}

#[autotune(case(n = 64))]
fn guarded(n: usize, x: &mut [f32]) {
    for i in 0..n {
        if i > 0 {
            x[i] = 0.0;
        }
    }
}

#[autotune(case(n = 64))]
fn leaves(n: usize, x: &mut [f32]) {
    for i in 0..n {
        if x[i] < 0.0 {
            break;
        }
    }
}

#[autotune(case(n = 64))]
fn two_faults(n: usize, x: &mut [f32]) {
    for i in 0..n {
        println!("{i}");
        x[i] %= 2.0;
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
fn huge(n: usize, x: &mut [f32]) {
    for i in 0..n {
        x[i * 5_000_000_000] = 0.0;
    }
}

fn main() {
    unbounded(0, &mut [0.0]);
}
