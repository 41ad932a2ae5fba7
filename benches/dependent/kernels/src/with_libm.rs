//! Kernels that need a crate, and so cannot be lifted from their file alone.

use autotune::autotune;

#[autotune(
    case(x = autotune::random_in(4096, -3.0..3.0), y = vec![0.0; 4096]),
    original = erf_each_plain,
    schedule = erf_each_schedule
)]
pub fn erf_each(x: &[f64], y: &mut [f64]) {
    for (y, &x) in y.iter_mut().zip(x) {
        *y = libm::erf(x);
    }
}
