//! Runs each tuned kernel beside its plain loops, and checks that they agree.

mod kernels;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use autotune::random;
use kernels::*;
use ndarray::Array2;
use num_complex::Complex32;

/// Relative to the largest result. Sums in another order differ by less.
const TOLERANCE: f32 = 1e-4;

/// Prints the fastest call of each, and returns whether the results agree.
fn compare(title: &str, schedule: &str, plain: &dyn Fn() -> Vec<f32>, tuned: &dyn Fn() -> Vec<f32>) -> bool {
    let (mut seconds, start) = ([f64::INFINITY; 2], Instant::now());
    while start.elapsed() < Duration::from_millis(500) {
        for (kernel, least) in [plain, tuned].iter().zip(&mut seconds) {
            let call = Instant::now();
            std::hint::black_box(kernel());
            *least = least.min(call.elapsed().as_secs_f64());
        }
    }
    let (expected, found) = (plain(), tuned());
    let bound = TOLERANCE * expected.iter().fold(0.0f32, |largest, value| largest.max(value.abs()));
    let agree = expected.len() == found.len() && expected.iter().zip(&found).all(|(a, b)| (a - b).abs() <= bound);
    let [plain, tuned] = seconds.map(|seconds| seconds * 1e3);
    println!("{title}: {plain:.3} ms plain, {tuned:.3} ms tuned, {:.1}× faster", plain / tuned);
    println!("  schedule: {schedule}\n  results {}", if agree { "agree" } else { "DIFFER" });
    agree
}

fn main() -> ExitCode {
    let table = |rows| Array2::from_shape_vec((rows, 64), random(rows * 64)).expect("the shape fits");
    let (points, centres) = (table(1000), table(128));
    let (points, centres) = (points.view(), centres.view());
    let numbers = |squares: Result<Array2<f32>, _>| squares.expect("the shapes fit").into_raw_vec_and_offset().0;
    let distances_agree = compare(
        "distances",
        distances_schedule(points, centres),
        &|| numbers(distances_plain(points, centres)),
        &|| numbers(distances(points, centres)),
    );

    let samples = |count| Vec::from_iter(random::<[f32; 2]>(count).into_iter().map(|[re, im]| Complex32::new(re, im)));
    let (signal, pulse) = (samples(8447), samples(256));
    let filters_agree = compare(
        "matched_filter",
        matched_filter_schedule(&signal, &pulse),
        &|| matched_filter_plain(&signal, &pulse),
        &|| matched_filter(&signal, &pulse),
    );
    if distances_agree && filters_agree { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
