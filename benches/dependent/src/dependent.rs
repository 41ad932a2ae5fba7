//! The data of the group `dependent`. Where outputs are not restored, repeated calls keep them finite and normal.

use autotune::{random, random_in};
use dependent_kernels::dependent::*;
use dependent_kernels::more::smooth_image;

use crate::benchmark::Benchmark;
use crate::compare::Tolerance;
use crate::race::with_c;

pub const ALL: &[Benchmark] = &[
    Benchmark::new("pull_forward", |run| {
        let n = run.length(32000);
        let inflow = random::<f32>(n);
        with_c!(pull_forward(n, level, &inflow), level = random::<f32>(n)).run(run)
    }),
    Benchmark::new("leapfrog", |run| {
        let n = run.length(32000);
        let force = random::<f32>(n);
        with_c!(leapfrog(n, place, speed, &force), [place, speed] = [random::<f32>(n), random(n)]).run(run)
    }),
    Benchmark::new("spill", |run| {
        let n = run.length(32000);
        let limit = random::<f32>(n);
        with_c!(spill(n, tank, &limit, lost), [tank, lost] = [random::<f32>(n), vec![0.0; n]]).restoring().run(run)
    }),
    Benchmark::new("mix_by_three", |run| {
        let n = run.length(30000);
        let from = random::<f32>(n);
        with_c!(mix_by_three(n, 0.5f32, &from, to), to = random::<f32>(n)).run(run)
    }),
    Benchmark::new("fade", |run| {
        let n = run.length(32000);
        let from = random::<f32>(n);
        with_c!(fade(n, &from, left, right), [left, right] = [vec![0f32; n], vec![0.0; n]])
            .float_tolerance(1e-3)
            .run(run)
    }),
    Benchmark::new("keep_positive", |run| {
        let n = run.length(32000);
        let all = random::<f32>(n);
        with_c!(keep_positive(n, &all, kept), kept = vec![0f32; n]).run(run)
    }),
    Benchmark::new("integral_image", |run| {
        let (rows, cols) = (run.side(1080), run.side(1920));
        let pixels = random::<u8>(rows * cols);
        with_c!(integral_image(rows, cols, &pixels, sums), sums = vec![0u32; rows * cols]).run(run)
    }),
    Benchmark::new("cheapest_path", |run| {
        let n = run.side(1000);
        let toll = random_in(n * n, 0f32..1.0);
        with_c!(cheapest_path(n, n, &toll, cost), cost = random_in(n * n, 0f32..1.0)).run(run)
    }),
    Benchmark::new("diffuse", |run| {
        let n = run.side(4096);
        let grid = random::<f32>(n * n);
        with_c!(diffuse(n, 16usize, now, next), [now, next] = [grid.clone(), grid]).run(run)
    }),
    Benchmark::new("halvings", |run| {
        let n = run.length(16384);
        let x = random::<u16>(n);
        // C fuses the product in the test, which may move the last turn.
        with_c!(halvings[n](&x, turns), turns = vec![0u32; n])
            .peer_tolerance(Tolerance { outliers: n / 100, ..Tolerance::ROUNDING })
            .run(run)
    }),
    Benchmark::new("last_clipped", |run| {
        let n = run.length(32000);
        let x = random::<f32>(n);
        with_c!(last_clipped[n](&x), _ = ()).run(run)
    }),
    Benchmark::new("valid", |run| {
        let n = run.length(16384);
        let ids = random_in(n, 0u32..100);
        with_c!(valid[n](&ids, 100u32), _ = ()).run(run)
    }),
    Benchmark::new("remap", |run| {
        let n = run.length(65536);
        // A permutation keeps the bytes varied from call to call.
        let table: [u8; 256] = std::array::from_fn(|byte| (byte * 167 + 13) as u8);
        with_c!(remap[n](&table, bytes), bytes = random::<u8>(n)).run(run)
    }),
    Benchmark::new("whole", |run| {
        let n = run.length(8192);
        // One in fifty saturates.
        let xs = random_in(n, -2.19..2.19f64);
        with_c!(whole(n, &xs, out), out = vec![0i32; n]).run(run)
    }),
    Benchmark::new("mul_mod", |run| {
        let n = run.length(16384);
        let factor = random_in(n, 1u16..7919);
        with_c!(mul_mod(n, 7919u32, &factor, acc), acc = random_in(n, 1u16..7919)).run(run)
    }),
    Benchmark::new("count", |run| {
        let n = run.length(1048576);
        let flags = random::<bool>(n);
        with_c!(count(n, 5i64, &flags), _ = ()).run(run)
    }),
    Benchmark::new("undo", |run| {
        let n = 4 * run.length(4096);
        let above = random::<u8>(n);
        with_c!(undo[n](&above, row), row = random::<u8>(n)).run(run)
    }),
    Benchmark::new("grow", |run| {
        let (rows, cols) = (run.side(256), run.side(1024));
        let src = Vec::from_iter(smooth_image(rows, cols).into_iter().map(f32::from));
        with_c!(grow(rows, cols, &src, dst), dst = vec![0f32; rows * cols]).run(run)
    }),
];
