//! The data of the group `more`. Repeated calls keep all outputs finite and normal.

use autotune::{random, random_in};
use dependent_kernels::more::*;
use dependent_kernels::with_libm::*;

use crate::benchmark::Benchmark;
use crate::compare::Tolerance;
use crate::race::with_c;

pub const ALL: &[Benchmark] = &[
    Benchmark::new("edit_distance", |run| {
        let n = run.side(1000);
        let (a, b) = (bases(n), bases(n));
        with_c!(edit_distance[n, n](&a, &b, row), row = vec![0u32; n + 1]).run(run)
    }),
    Benchmark::new("levenshtein", |run| {
        let n = run.side(1000);
        let (a, b) = (bases(n), bases(n));
        with_c!(levenshtein[n, n](&a, &b), _ = ()).run(run)
    }),
    Benchmark::new("smith_waterman", |run| {
        let n = run.side(1000);
        let (a, mut b) = (bases(n), bases(n));
        // Two shared stretches with a gap between them give the best alignment something to find.
        b[n / 8..][..n / 4].copy_from_slice(&a[n / 4..][..n / 4]);
        b[n / 8 + n / 4 + 3..][..n / 4].copy_from_slice(&a[2 * (n / 4)..][..n / 4]);
        with_c!(smith_waterman[n, n](&a, &b, 5i32, 1i32), _ = ()).run(run)
    }),
    Benchmark::new("time_warp", |run| {
        let n = run.side(500);
        let (a, b, mut borders) = (random::<f32>(n), random::<f32>(n), vec![f32::INFINITY; (n + 1) * (n + 1)]);
        borders[0] = 0.0;
        with_c!(time_warp(n, n, &a, &b, cost), cost = borders).run(run)
    }),
    Benchmark::new("gauss_seidel", |run| {
        let n = run.side(500);
        with_c!(gauss_seidel(n, 4usize, grid), grid = random_in(n * n, 0f64..1.0)).float_tolerance(1e-12).run(run)
    }),
    Benchmark::new("mandelbrot", |run| {
        let (rows, cols) = (run.side(120), run.side(160));
        // C fuses products, which changes the turns near the set's edge.
        with_c!(mandelbrot(rows, cols, 200u32, turns), turns = vec![0u32; rows * cols])
            .peer_tolerance(Tolerance { outliers: rows * cols / 50, ..Tolerance::ROUNDING })
            .run(run)
    }),
    Benchmark::new("position", |run| {
        let n = run.length(32000);
        let text = long_line(n);
        with_c!(position[n](&text, b'\n'), _ = ()).run(run)
    }),
    Benchmark::new("prefix_sum", |run| {
        let n = run.length(32000);
        with_c!(prefix_sum(n, x), x = random_in(n, -1000i32..1000)).run(run)
    }),
    Benchmark::new("stereo_deltas", |run| {
        let n = run.length(32000);
        let deltas = random_in(n, -200i16..=200);
        with_c!(stereo_deltas[n](&deltas, samples), samples = vec![0i16; n]).run(run)
    }),
    Benchmark::new("polynomial_hash", |run| {
        let n = run.length(32000);
        let bytes = random::<u8>(n);
        with_c!(polynomial_hash[n](&bytes), _ = ()).run(run)
    }),
    Benchmark::new("moving_average", |run| {
        let n = run.length(32000);
        let x = random::<f32>(n);
        with_c!(moving_average(n, 0.1f32, &x, y), y = vec![0f32; n]).run(run)
    }),
    Benchmark::new("maximum_or_nan", |run| {
        let n = run.length(32000);
        let x = random::<f32>(n);
        with_c!(maximum_or_nan[n](&x), _ = ()).float_tolerance(0.0).run(run)
    }),
    Benchmark::new("histogram", |run| {
        let pixels = smooth_image(run.side(480), run.side(640));
        with_c!(histogram[pixels.len()](&pixels, counts), counts = [0u32; 256]).run(run)
    }),
    Benchmark::new("mul_mod_u64", |run| {
        let (n, modulus) = (run.length(8192), 998244353u64);
        let (a, b) = (random_in(n, 0..modulus), random_in(n, 0..modulus));
        with_c!(mul_mod_u64(n, modulus, &a, &b, out), out = vec![0u64; n]).run(run)
    }),
    Benchmark::new("grey", |run| {
        let n = run.length(32000);
        let rgba = random::<u8>(4 * n);
        with_c!(grey[n](&rgba, luma), luma = vec![0u8; n]).run(run)
    }),
    Benchmark::new("average", |run| {
        let n = run.length(32000);
        let (a, b) = (random::<u8>(n), random::<u8>(n));
        with_c!(average(n, &a, &b, out), out = vec![0u8; n]).run(run)
    }),
    Benchmark::new("powf_each", |run| {
        let n = run.length(4096);
        let x = random_in(n, 0.001f32..1.0);
        with_c!(powf_each(n, 2.2f32, &x, y), y = vec![0f32; n]).run(run)
    }),
    Benchmark::new("log2_each", |run| {
        let n = run.length(4096);
        let x = random_in(n, 0.001f32..1000.0);
        with_c!(log2_each(n, &x, y), y = vec![0f32; n]).run(run)
    }),
    Benchmark::new("exp2_each", |run| {
        let n = run.length(4096);
        let x = random_in(n, -20f32..20.0);
        with_c!(exp2_each(n, &x, y), y = vec![0f32; n]).run(run)
    }),
    Benchmark::new("atan2_each", |run| {
        let n = run.length(4096);
        let (y, x) = (random::<f32>(n), random::<f32>(n));
        with_c!(atan2_each(n, &y, &x, angle), angle = vec![0f32; n]).run(run)
    }),
    Benchmark::new("erf_each", |run| {
        let n = run.length(4096);
        let x = random_in(n, -3f64..3.0);
        with_c!(erf_each[n](&x, y), y = vec![0f64; n]).float_tolerance(1e-14).run(run)
    }),
    Benchmark::new("sin_of_large", |run| {
        let n = run.length(4096);
        let x = random_in(n, -1e9f32..1e9);
        with_c!(sin_of_large(n, &x, y), y = vec![0f32; n]).run(run)
    }),
    Benchmark::new("parallel_dot", |run| {
        let n = run.length(1 << 22);
        let (a, b) = (random::<f32>(n), random::<f32>(n));
        with_c!(parallel_dot(n, &a, &b), _ = ()).float_tolerance(1e-2).run(run)
    }),
];
