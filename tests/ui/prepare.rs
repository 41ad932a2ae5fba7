#![allow(dead_code)]

use autotune::autotune;

#[autotune(prepare(n, x))]
fn nameless(n: usize, x: &[f32]) -> f32 {
    x[..n].iter().sum()
}

#[autotune(prepare(Sum = [n, weight]))]
fn mistyped(n: usize, weights: &[f32]) -> f32 {
    weights[..n].iter().sum()
}

#[autotune(prepare(Sum = [n, n]))]
fn repeated(n: usize, x: &[f32]) -> f32 {
    x[..n].iter().sum()
}

#[autotune(prepare(Fill = [y]))]
fn written(y: &mut [f32]) {
    y.fill(1.0);
}

struct Layer(Vec<f32>);

impl Layer {
    #[autotune(prepare(Sum = [n]))]
    fn method(&self, n: usize) -> f32 {
        self.0[..n].iter().sum()
    }
}

#[autotune(prepare(Kept = [x]), unknown)]
fn beside_an_error(x: &[f32], at: usize) -> f32 {
    x[at]
}

fn main() {
    Kept::new(&[1.0]).run(0);
}
