#![forbid(unsafe_code)]
#![deny(warnings, unused, rust_2018_idioms, unused_qualifications, unreachable_pub, trivial_numeric_casts)]

use autotune::autotune;

/// Generated code has items of these names too.
pub(crate) struct Context;
#[allow(non_upper_case_globals)]
pub(crate) const size0: Context = Context;

#[autotune(case(m = 200, n = 300, k = 400, ld = 300), case(m = 1, n = 64, k = 16, ld = 64).weight(9), original = plain, schedule = gemm_schedule)]
pub(crate) fn gemm(m: usize, n: usize, k: usize, ld: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for p in 0..k {
                sum += a[i * k + p] * b[j * k + p];
            }
            c[i * ld + j] = 2.0 * sum + c[i * ld + j];
        }
    }
}

#[autotune(case(m = 64, n = 64, k = 300, ld = 64), exact, cold, schedule = exact_schedule)]
pub(crate) fn exact(m: usize, n: usize, k: usize, ld: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for p in 0..k {
                sum += a[i * k + p] * b[j * k + p];
            }
            c[i * ld + j] = 2.0 * sum + c[i * ld + j];
        }
    }
}

#[autotune(case(m = 300, n = 300, k = 300, ld = 300), parallel, schedule = threaded_schedule)]
pub(crate) fn threaded(m: usize, n: usize, k: usize, ld: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for p in 0..k {
                sum += a[i * k + p] * b[j * k + p];
            }
            c[i * ld + j] = 2.0 * sum + c[i * ld + j];
        }
    }
}

#[autotune(case(m = 300, n = 300, k = 300, ld = 300), no_alloc, schedule = frugal_schedule)]
pub(crate) fn frugal(m: usize, n: usize, k: usize, ld: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for p in 0..k {
                sum += a[i * k + p] * b[j * k + p];
            }
            c[i * ld + j] = 2.0 * sum + c[i * ld + j];
        }
    }
}

#[autotune(case(n = 16), original = relax_plain, schedule = relax_schedule)]
pub(crate) fn relax(n: usize, a: &[f64], c: &mut [f64]) {
    for i in 0..n {
        for p in 0..n {
            for j in 0..n {
                c[i * n + j] = c[i * n + j].min(a[i * n + p] + a[p * n + j]);
            }
        }
    }
}

#[autotune(case(n = 300), original = smooth_plain, schedule = smooth_schedule)]
pub(crate) fn smooth(n: usize, src: &[f32], dst: &mut [f32]) {
    for i in 1..n - 1 {
        for j in 1..n - 1 {
            dst[i * n + j] = src[i * n + j - 1] + src[(i + 1) * n + j];
        }
    }
}

/// Rust makes `step` an `f64`, since a cast does not steer inference.
#[autotune(case(n = 999), exact, original = ramp_plain, schedule = ramp_schedule)]
pub(crate) fn ramp(n: usize, x: &mut [f32]) {
    let step = 0.1;
    #[allow(clippy::cast_possible_truncation)]
    for i in 0..n {
        x[i] += (step * 3.0) as f32 + 0.1;
    }
}
