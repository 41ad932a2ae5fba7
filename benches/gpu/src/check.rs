//! Calls the baked functions as a program does, and compares them with the CPU at sizes that leave remainders.

use autotune::cuda::{ErrorKind, context};
use autotune::random;
use tune_core::{Error, Result};

use crate::kernels::*;

const SIZES: [[usize; 3]; 7] =
    [[1, 1, 1], [3, 2, 0], [2, 0, 5], [31, 65, 17], [128, 128, 128], [257, 131, 263], [4, 1021, 700]];
const TOLERANCE: f32 = 1e-4;

fn compare(call: &str, expected: &[f32], found: &[f32]) -> Result<()> {
    let is_close = |(&a, &b): (&f32, &f32)| a == b || (a - b).abs() <= TOLERANCE * a.abs().max(1.0);
    match expected.iter().zip(found).position(|pair| !is_close(pair)) {
        Some(at) => Err(Error::new(format!("{call}: element {at} is {}, not {}", found[at], expected[at]))),
        None => Ok(()),
    }
}

pub fn all() -> Result<()> {
    let stream = context(0).and_then(|context| Ok(context.new_stream()?)).map_err(Error::new)?;
    let upload = |values: &[f32]| {
        // Not every driver allocates nothing.
        stream.clone_htod(if values.is_empty() { &[0.0][..] } else { values }).map_err(Error::new)
    };
    macro_rules! check {
        ($cpu:ident, $gpu:ident($($size:expr),*; $($input:expr),*; $output:expr)) => {{
            let (inputs, mut expected) = ([$(random::<f32>($input)),*], random::<f32>($output));
            let (copies, mut found) = (inputs.iter().map(|it| upload(it)).collect::<Result<Vec<_>>>()?, upload(&expected)?);
            let (mut inputs, mut copies) = (inputs.iter(), copies.iter());
            $cpu($($size,)* $({ let _ = $input; inputs.next().expect("one for each") },)* &mut expected);
            $gpu(&stream, $($size,)* $({ let _ = $input; copies.next().expect("one for each") },)* &mut found).map_err(Error::new)?;
            let call = format!("{}{:?}", stringify!($gpu), [$($size),*]);
            compare(&call, &expected, &stream.clone_dtoh(&found).map_err(|cause| Error::new(cause).at(&call))?)?;
        }};
    }
    for [m, n, k] in SIZES {
        check!(matmul, matmul_gpu(m, n, k; m * k, k * n; m * n));
        check!(pairwise_l2, pairwise_l2_gpu(m, n, k; m * k, n * k; m * n));
        check!(transpose, transpose_gpu(m, n; m * n; m * n));
        check!(gemv, gemv_gpu(m, n; m * n, n; m));
        check!(stencil5, stencil5_gpu(m; m * m; m * m));
        check!(minplus, minplus_gpu(m; m * m, m * m; m * m));
    }
    match transpose_gpu(&stream, 3, 3, &upload(&[0.0; 9])?, &mut upload(&[0.0; 8])?) {
        Err(error) if error.kind() == ErrorKind::Arguments => {}
        other => return Err(Error::new(format!("a slice that is too short gave {other:?}"))),
    }
    println!("each kernel agrees with the CPU at {} sizes, and a short slice is refused", SIZES.len());
    Ok(())
}
