//! Records and calls that a GPU cannot take. `ui/gpu.rs` has the kernels.

use autotune_tests::analysis::analyse;
use tune_core::{Config, Value as Setting};
use tune_loops::cuda::GpuKernel;
use tune_runtime::gpu::{Action, Plan, Value};

fn gemv(options: &str) -> GpuKernel {
    GpuKernel::new(&analyse(&format!("#[autotune({options})] {GEMV}")).unwrap().all[0]).unwrap()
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

#[test]
fn lengths_are_checked_before_the_launch_and_any_grid_is_legal() {
    let plan = Plan::parse(&gemv("").program(&Config::new()).unwrap().plan).unwrap();
    let call = |m: i64, n: i64, lengths: [usize; 3]| {
        let slices = lengths.map(|length| Value::Slice { address: 256, length });
        let (arguments, mut grids) = ([&[Value::Integer(m), Value::Integer(n)], &slices[..]].concat(), Vec::new());
        let result = plan.unfold(&arguments, &mut |action| {
            grids.extend(if let Action::Launch(launch) = action { Some(launch.shape.grid) } else { None });
            Ok(())
        });
        assert!(result.is_ok() || grids.is_empty());
        result.map(|()| grids).map_err(|error| error.to_string())
    };
    assert_eq!(call(300, 5, [1500, 5, 300]), Ok(vec![[3, 1, 1]]));
    assert_eq!(call(300, 5, [1499, 5, 300]).unwrap_err(), "`a` is too short; the loops need `m * n` elements");
    assert_eq!(call(300, 5, [1500, 5, 299]).unwrap_err(), "`y` is too short; the loops need `m` elements");
    assert_eq!(call(-1, 5, [0; 3]).unwrap_err(), "`m` is negative or too large for a size");
    assert!(call(1 << 40, 1 << 40, [1 << 40; 3]).unwrap_err().contains("overflow"));
    assert!(call(0, 5, [0; 3]).is_ok());
    assert!(call(1 << 40, 1, [1 << 40; 3]).unwrap()[0][0] <= i32::MAX.into());
}
