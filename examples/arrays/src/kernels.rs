//! Nothing in these bodies was written for the tuner.

use autotune::autotune;
use ndarray::{Array2, ArrayView2};
use num_complex::Complex32;

/// The squared distance between each row of `points` and each row of `centres`.
#[autotune(
    case(points = Array2::<f32>::ones((1000, 64)).view(), centres = Array2::<f32>::ones((128, 64)).view()),
    original = distances_plain,
    schedule = distances_schedule
)]
pub fn distances(points: ArrayView2<f32>, centres: ArrayView2<f32>) -> Result<Array2<f32>, String> {
    if points.ncols() != centres.ncols() {
        return Err(format!("the points have {} coordinates, and the centres {}", points.ncols(), centres.ncols()));
    }
    let mut squares = Array2::zeros((points.nrows(), centres.nrows()));
    for point in 0..points.nrows() {
        for centre in 0..centres.nrows() {
            let gaps = (0..points.ncols()).map(|axis| points[[point, axis]] - centres[[centre, axis]]);
            squares[[point, centre]] = gaps.map(|gap| gap * gap).sum();
        }
    }
    Ok(squares)
}

/// How strongly `signal` matches `pulse` at each delay.
#[autotune(
    case(signal = vec![Complex32::I; 8447], pulse = vec![Complex32::I; 256]),
    original = matched_filter_plain,
    schedule = matched_filter_schedule
)]
pub fn matched_filter(signal: &[Complex32], pulse: &[Complex32]) -> Vec<f32> {
    let response = |window: &[Complex32]| window.iter().zip(pulse).map(|(s, p)| s * p.conj()).sum::<Complex32>();
    signal.windows(pulse.len()).map(|window| response(window).norm_sqr()).collect()
}
