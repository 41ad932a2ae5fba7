//! Records and calls that a GPU cannot take.

use autotune_tests::twins::twin;
use tune_core::{Config, Value as Setting};
use tune_loops::cuda::GpuKernel;
use tune_runtime::gpu::{Action, Plan, Value};

fn gemv(options: &str) -> GpuKernel {
    twin(&format!("#[autotune({options})] {GEMV}")).unwrap().gpu
}

const GEMV: &str = "fn f(m: usize, n: usize, a: &[f32], x: &[f32], y: &mut [f32]) {
    for i in 0..m { for j in 0..n { y[i] += a[i * n + j] * x[j]; } }
}";

#[test]
fn an_illegal_record_makes_no_code() {
    let (loose, exact) = (gemv(""), gemv("exact"));
    let config = |knob: &str, value: Setting| Config::from([("form".into(), "fused".into()), (knob.into(), value)]);
    assert_eq!(loose.check(&config("fused.team", 32.into())), Ok(()));
    for (kernel, knob, value, reason) in [
        (&exact, "fused.team", 32.into(), "threads cannot share"),
        (&exact, "fused.parts", 2.into(), "blocks cannot share"),
        (&loose, "fused.team", 48.into(), "cannot be `48`"),
        (&loose, "fused.columns", "j".into(), "cannot be `j`"),
        (&loose, "fused.columns", "i".into(), "from 32 to 1024 threads"),
        (&loose, "isa", "avx2".into(), "no knob `isa`"),
        (&loose, "form", "other".into(), "no form `other`"),
    ] {
        let error = kernel.program(&config(knob, value)).unwrap_err();
        assert!(error.contains(reason), "{knob}: {error}");
    }
}

#[test]
fn teams_that_wait_at_barriers_never_share_a_block() {
    for (team, threads) in [(32, 128), (64, 64), (256, 256)] {
        let config = Config::from([("form".into(), "fused".into()), ("fused.team".into(), team.into())]);
        let plan = gemv("").program(&config).unwrap().plan;
        assert!(plan.contains(&format!(" block {threads} 1 1 shared {}", 8 * threads)), "{plan}");
    }
}

/// The grids and the bytes of scratch memory of a call with these integers, and then slices of these lengths.
fn unfold(
    kernel: &GpuKernel,
    config: &Config,
    integers: &[i64],
    lengths: &[usize],
) -> Result<(Vec<i64>, usize), String> {
    let plan = Plan::parse(&kernel.program(config).unwrap().plan).unwrap();
    let slices = lengths.iter().map(|&length| Value::Slice { address: 256, length });
    let arguments: Vec<_> = integers.iter().copied().map(Value::Integer).chain(slices).collect();
    let (mut grids, mut scratch) = (Vec::new(), 0);
    let result = plan.unfold(&arguments, &mut |action| {
        match action {
            Action::Launch(launch) => grids.push(launch.shape.grid.iter().product()),
            Action::Scratch { bytes } => scratch += bytes,
        }
        Ok(())
    });
    assert!(result.is_ok() || grids.is_empty());
    result.map(|()| (grids, scratch)).map_err(|error| error.to_string())
}

#[test]
fn lengths_are_checked_before_the_launch_and_any_grid_is_legal() {
    let kernel = gemv("");
    let call = |m, n, lengths: [usize; 3]| unfold(&kernel, &Config::new(), &[m, n], &lengths).map(|(grids, _)| grids);
    assert_eq!(call(300, 5, [1500, 5, 300]), Ok(vec![3]));
    assert_eq!(call(300, 5, [1499, 5, 300]).unwrap_err(), "`a` is too short; the loops need `m * n` elements");
    assert_eq!(call(300, 5, [1500, 5, 299]).unwrap_err(), "`y` is too short; the loops need `m` elements");
    assert!(call(-1, 5, [0; 3]).unwrap_err().starts_with("`m` is 2^63 or more"));
    assert!(call(1 << 40, 1 << 40, [1 << 40; 3]).unwrap_err().contains("overflow"));
    assert!(call(0, 5, [0; 3]).is_ok());
    assert!(call(1 << 40, 1, [1 << 40; 3]).unwrap()[0] <= i32::MAX.into());
}

#[test]
fn parts_that_would_need_too_much_memory_give_way_to_the_baseline() {
    let kernel = gemv("");
    let config = Config::from([("form".into(), "fused".into()), ("fused.parts".into(), 1024.into())]);
    let call = |config, m: i64| unfold(&kernel, config, &[m, 1], &[m as usize; 3]).unwrap();
    assert_eq!(call(&config, 1 << 18).1, 1 << 30);
    let baseline = Config::new();
    for m in [(1 << 18) + 1, 1 << 34] {
        assert_eq!(call(&config, m), call(&baseline, m));
    }
}

fn kernel(options: &str, body: &str) -> Result<GpuKernel, String> {
    let signature = "fn f(n: usize, d: i32, by: f32, x: &[f32], y: &mut [i32])";
    let file = format!("#[autotune(case(n = 5, d = 1, by = 1.0), {options})] {signature} {{ {body} }}");
    twin(&file).map(|twin| twin.gpu)
}

#[test]
fn a_block_that_returns_early_is_vetted_like_the_rest() {
    let early = |options, block| kernel(options, &format!("if n == 0 {{ {block} return; }} y[..n].fill(1);"));
    for (options, block, reason) in [
        ("", "println!();", "cannot see"),
        ("exact", "y[0] = by.exp() as i32;", "cannot be `exact`"),
        ("", "y[0] = by.exp() as i32;", "floats decide an integer"),
    ] {
        let error = early(options, block).err().expect(block);
        assert!(error.contains(reason), "{error}");
    }
    let source = early("", "y[0] = (by * by + x[0]) as i32;").unwrap().program(&Config::new()).unwrap().source;
    assert!(source.contains("rs::mul(scalar2, scalar2)") && !source.contains("scalar2 * scalar2"), "{source}");

    let on_a_float = kernel("", "if by < 0.0 { assert!(by > -9.0); return; } y[..n].fill(1);").unwrap();
    assert_eq!(on_a_float.assumptions().len(), 1);
}

#[test]
fn what_a_gpu_cannot_run_is_refused_with_a_remedy() {
    for (options, body, reason) in [
        ("relaxed", "for i in 0..n { y[i] = x[x[i] as usize] as i32; }", "only its data could show"),
        ("relaxed", "for i in 0..n { y[i] = 7 / x[i] as i32; }", "only its data could show"),
        ("", "for i in 0..n { y[y[i] as usize] = 1; }", "clamp the index"),
        ("exact", "for i in 0..n { y[i] = x[i].exp() as i32; }", "cannot be `exact`"),
        ("", "for i in 0..n { y[i] = x[i].sin() as i32; }", "floats decide an integer here; add `relaxed`"),
        ("", "for i in 0..n { if d == 3 { println!(); } y[i] = 1; }", "call that outside the loops"),
    ] {
        let error = kernel(options, body).err().expect(body);
        assert!(error.contains(reason), "{body}: {error}");
    }
    let nested = twin("#[autotune] fn f(n: usize, x: &mut [[f32; 3]]) { for i in 0..n { x[i][0] = 0.0; } }");
    assert!(nested.err().unwrap().contains("`x` is no number and no slice of numbers"));
}

#[test]
fn a_refusal_says_what_the_call_lacks() {
    let divides = "if d == 0 { return; } for v in &mut y[..n] { *v /= d; }";
    let gathers = "if d == 0 { y[0] = x[x[0] as usize] as i32; return; } y[..n].fill(1);";
    let chunks = "for chunk in y[..10].chunks_mut(n) { chunk.fill(1); }";
    for (body, n, d, expected) in [
        (divides, 11, 0, "served"),
        (divides, 11, 1, "`y` is too short"),
        (divides, 10, -2, "served"),
        (divides, 10, -1, "a divisor is 0 or -1"),
        ("assert!(n < 5); if d == 0 { return; } y[..n].fill(1);", 5, 0, "`4 >= n`"),
        ("if d < 0 { return; } for i in 0..d { y[i as usize] = i; }", 0, -1, "served"),
        ("for i in 0..d { y[i as usize] = i; }", 0, -1, "`d` is negative"),
        (chunks, 5, 0, "served"),
        (chunks, 4, 0, "so that no last chunk is short"),
        (gathers, 1, 0, "may refuse an empty loop or an early `return`"),
    ] {
        let result = unfold(&kernel("relaxed", body).unwrap(), &Config::new(), &[n, d, 0], &[10, 10]);
        let outcome = result.err().unwrap_or("served".into());
        assert!(outcome.contains(expected), "{body}: {outcome}");
    }
}
