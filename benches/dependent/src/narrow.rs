//! The data and the peers of the group `narrow`.

use std::cell::RefCell;

use autotune::random;
use dependent_kernels::more::bases;
use dependent_kernels::narrow::*;
use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x4;
use fast_image_resize::{Filter, FilterType, ResizeAlg, ResizeOptions, Resizer};
use simsimd::SpatialSimilarity;

use crate::benchmark::{Benchmark, Measurement, Run};
use crate::compare::Tolerance;
use crate::intrinsics;
use crate::race::{in_rust, opaque};

pub const ALL: &[Benchmark] = &[
    Benchmark::new("mismatches", |run| {
        let n = run.length(1000);
        let (read, reference) = (bases(n), bases(n));
        in_rust!(mismatches(&read, &reference), _ = ())
            .with("triple_accel", |_| opaque!(triple_accel::hamming, &read, &reference))
            .run(run)
    }),
    Benchmark::new("shrink", measure_shrink),
    Benchmark { has_hundredth: false, ..Benchmark::new("closeness 32", |run| measure_closeness(32, run)) },
    Benchmark { has_hundredth: false, ..Benchmark::new("closeness 128", |run| measure_closeness(128, run)) },
    Benchmark { has_hundredth: false, ..Benchmark::new("closeness 384", |run| measure_closeness(384, run)) },
    Benchmark::new("closeness 768", |run| measure_closeness(run.length(768), run)),
    Benchmark::new("absolute_differences", |run| {
        let n = run.length(16384);
        let (a, b) = (&random::<u8>(n), &random::<u8>(n));
        let mut race = in_rust!(absolute_differences(a, b), _ = ());
        for (name, function) in intrinsics::available() {
            // SAFETY: this CPU has the function's features.
            race = race.with(name, move |_| unsafe { std::hint::black_box(function)(a, b) });
        }
        race.run(run)
    }),
];

fn measure_closeness(n: usize, run: Run) -> Measurement {
    let (query, stored) = (random::<f32>(n), random::<f32>(n));
    let peer = |query: &[f32], stored: &[f32]| -f32::l2sq(query, stored).expect("equal lengths") as f32;
    in_rust!(closeness(&query, &stored), _ = ()).with("simsimd", |_| opaque!(peer, &query, &stored)).run(run)
}

/// Shrinking by this, a filter of this radius gives each window the 24 weights of the case.
const SCALE: usize = 4;
const RADIUS: usize = 3;
const TAPS: usize = 2 * RADIUS * SCALE;

/// It is cheap to compute, since the peer does so in every call.
fn triangle(distance: f64) -> f64 {
    (RADIUS as f64 - distance.abs()).max(0.0)
}

fn triangle_plan(width: usize) -> Plan {
    let heights = Vec::from_iter((0..TAPS).map(|tap| triangle((tap as f64 + 0.5) / SCALE as f64 - RADIUS as f64)));
    let (shift, total) = (14, heights.iter().sum::<f64>());
    let weights = Vec::from_iter(heights.iter().map(|height| (height / total * f64::from(1 << shift)).round() as i16));
    let window = |x| Window { first: (SCALE * x) as u32, weights: weights.clone() };
    Plan { shift, windows: (0..width).map(window).collect() }
}

fn measure_shrink(run: Run) -> Measurement {
    let (rows, width) = if run.is_hundredth { (8, 20) } else { (64, 250) };
    let source_width = SCALE * width + TAPS;
    let from = Canvas { width: source_width, pixels: random(rows * source_width).into_iter().map(Rgba).collect() };
    let (blank, plan) = (Canvas { width, pixels: vec![Rgba([0; 4]); rows * width] }, triangle_plan(width));

    let filter = FilterType::Custom(Filter::new("triangle", triangle, RADIUS as f64).expect("a valid radius"));
    let (options, resizer) = (
        ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter)).use_alpha(false),
        RefCell::new(Resizer::new()),
    );
    let peer = |rows: usize, to: &mut Canvas| {
        // SAFETY: both kinds of pixel are four bytes.
        let (input, output) = unsafe { (from.pixels.align_to::<U8x4>().1, to.pixels.align_to_mut::<U8x4>().1) };
        let (input, output) = (&input[..rows * source_width], &mut output[..rows * width]);
        let input = TypedImageRef::new(source_width as u32, rows as u32, input).expect("enough pixels");
        let mut output = TypedImage::from_pixels_slice(width as u32, rows as u32, output).expect("enough pixels");
        // The margins keep every window whole, as in the plan.
        let options = options.crop(((TAPS - SCALE) / 2) as f64, 0.0, (SCALE * width) as f64, rows as f64);
        resizer.borrow_mut().resize_typed(&input, &mut output, &options).expect("a valid crop");
    };
    // The peer's weights have more bits. Its call for one row stands for the time that it takes to compute them.
    in_rust!(shrink(&from, to, &plan), to = blank)
        .with("fast_image_resize", |to| peer(rows, to))
        .peer_setup(|to| peer(1, to))
        .peer_tolerance(Tolerance { integer: 1, ..Tolerance::ROUNDING })
        .run(run)
}
