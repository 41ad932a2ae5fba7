//! Kernels, records and calls that a GPU cannot take.

use autotune_tests::analysis::analyse;
use tune_core::{Config, Value as Setting};
use tune_loops::cuda::GpuKernel;
use tune_runtime::gpu::{Action, Plan, Value};

fn kernel(options: &str, function: &str) -> Result<GpuKernel, String> {
    let kernel = analyse(&format!("#[autotune({options})] {function}")).unwrap().all.remove(0);
    GpuKernel::new(&kernel).map_err(|error| error.to_string())
}

#[test]
fn a_kernel_that_a_gpu_cannot_take_says_what_to_write() {
    let over = |arguments: &str, body: &str| format!("fn f(n: usize, {arguments}) {{ for i in 0..n {{ {body} }} }}");
    for (options, function, remedy) in [
        ("", "fn f(x: &[u8]) -> u8 { let mut s = 0; for v in x { s ^= v; } s }".into(), "to a `&mut` slice"),
        ("case(N = 4)", "fn f<const N: usize>(x: &mut [u8]) { for i in 0..N { x[i] = 0; } }".into(), "each instance"),
        ("", over("x: &mut [[f32; 3]]", "x[i][0] = 0.0;"), "flatten arrays"),
        ("", over("at: &[u32], x: &[u8], y: &mut [u8]", "y[i] = x[at[i] as usize];"), "clamp indices"),
        ("", over("x: &[u8], y: &mut [u8]", "y[i] /= x[i];"), "and divisors"),
        ("", over("y: &mut [u8]", "y[y[i] as usize] = 1;"), "with `cuda = \"file\"`"),
        ("exact", over("y: &mut [f32]", "y[i] = y[i].exp();"), "rounds `exp` otherwise"),
        ("", over("x: &[f32], y: &mut [u8]", "y[i] = x[i].sin() as u8;"), "add `relaxed`"),
        ("", over("by: f32, y: &mut [f32]", "if by == 0.0 { return; } y[i] *= by;"), "put `if` around the rest"),
    ] {
        let error = kernel(options, &function).err().unwrap_or_else(|| panic!("{function} is accepted"));
        assert!(error.contains(remedy), "{function}\n{error}");
    }
}

const GEMV: &str = "fn f(m: usize, n: usize, a: &[f32], x: &[f32], y: &mut [f32]) {
    for i in 0..m { for j in 0..n { y[i] += a[i * n + j] * x[j]; } }
}";

#[test]
fn an_illegal_record_makes_no_code() {
    let (loose, exact) = (kernel("", GEMV).unwrap(), kernel("exact", GEMV).unwrap());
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
fn lengths_are_checked_before_the_launch_and_any_grid_is_legal() {
    let plan = Plan::parse(&kernel("", GEMV).unwrap().program(&Config::new()).unwrap().plan).unwrap();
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
