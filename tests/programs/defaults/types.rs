//! The analysis takes `Real` for `f32` here. Generated code must not act on that, though `u32` has the same size.

use autotune::autotune;

use self::aliases::*;

mod aliases {
    pub type Real = f64;
    pub type Bits = u32;
}

fn preview() -> f32 {
    type Real = f32;
    type Bits = f32;
    1.0 as Real as Bits
}

#[autotune]
fn widen(n: usize, x: &[u8]) -> Vec<Real> {
    x[..n].iter().map(|&value| value as Real).collect()
}

#[autotune]
fn last(n: usize, x: &[f32]) -> Bits {
    x[..n].iter().sum::<f32>() as Bits
}

pub fn check() {
    assert_eq!((widen(300, &[7; 300]), last(300, &[1.0; 300]), preview()), (vec![7.0; 300], 300, 1.0));
}
