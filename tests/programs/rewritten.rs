//! Kernels beside other macros and attributes.

use std::sync::atomic::{AtomicUsize, Ordering};

use autotune::autotune;

static CALLS: AtomicUsize = AtomicUsize::new(0);
const KEY: u32 = others::secret!();

#[others::counted]
#[autotune(case(n = 4096), schedule = above_schedule)]
fn above(n: usize, x: &[i32]) -> i32 {
    x[..n].iter().sum()
}

#[autotune(case(n = 4096), schedule = below_schedule)]
#[others::counted]
fn below(n: usize, x: &[i32]) -> i32 {
    x[..n].iter().map(|value| value * 2).sum()
}

#[inline(never)]
#[autotune(case(n = 4096), schedule = apart_schedule)]
fn apart(n: usize, x: &[i32]) -> i32 {
    x[..n].iter().map(|value| value * 3).sum()
}

#[autotune]
fn scramble(x: &mut [u32]) {
    x.iter_mut().for_each(|value| *value ^= KEY);
}

fn main() {
    let (x, mut y) = ([1; 4096], [0; 4096]);
    assert_eq!([above(4096, &x), below(4096, &x), apart(4096, &x)], [4096, 8192, 12288]);
    assert_eq!(CALLS.load(Ordering::Relaxed), 2);
    scramble(&mut y);
    assert_eq!(y, [KEY; 4096]);
    println!("above: {}", above_schedule(4096, &x));
    println!("below: {}", below_schedule(4096, &x));
    println!("apart: {}", apart_schedule(4096, &x));
}
