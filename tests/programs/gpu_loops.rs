//! Kernels for the parts of the GPU's templates that the benchmarks and the corpus leave out.

use autotune::autotune;

#[autotune(case(n = 4000000))]
pub fn dot(n: usize, x: &[f32], y: &[f32], out: &mut [f32]) {
    let mut sum = 0.0;
    for i in 0..n {
        sum += x[i] * y[i];
    }
    out[0] = sum;
}

#[autotune(case(rows = 4096, cols = 512))]
pub fn column_folds(rows: usize, cols: usize, a: &[i32], b: &[f64], bits: &mut [i32], least: &mut [f64]) {
    for j in 0..cols {
        let (mut mixed, mut low) = (j as i32, least[j]);
        for i in 0..rows {
            mixed ^= a[i * cols + j];
            if b[i * cols + j] < low {
                low = b[i * cols + j];
            }
        }
        (bits[j], least[j]) = (mixed, low);
    }
}

#[autotune(case(rows = 64, cols = 8192))]
pub fn argmax(rows: usize, cols: usize, x: &[f32], y: &[i8], at: &mut [u32], top: &mut [f32], low_at: &mut [i32]) {
    for i in 0..rows {
        let (mut best, mut place, mut least, mut low_place) = (f32::NEG_INFINITY, 7, 0, -1);
        for j in 0..cols {
            if x[i * cols + j].floor() > best {
                best = x[i * cols + j].floor();
                place = j as u32;
            }
            if y[i * cols + j] < least {
                least = y[i * cols + j];
                low_place = j as i32;
            }
        }
        (at[i], top[i], low_at[i]) = (place, best, low_place);
    }
}

#[autotune(case(m = 512, n = 512, k = 512, alpha = 0.3), exact)]
pub fn exact_update(m: usize, n: usize, k: usize, alpha: f32, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..m {
        for p in 0..k {
            for j in 0..n {
                c[i * n + j] += alpha * a[p * m + i] * b[p * n + j];
            }
        }
    }
}

/// With `ld < n` its rows overlap, and the last write must win.
#[autotune(case(m = 512, n = 512, ld = 520))]
pub fn strided_turn(m: usize, n: usize, ld: usize, a: &[u8], b: &[f64], out: &mut [f64]) {
    for i in 0..m {
        for j in 0..n {
            out[i * ld + j] = a[j * m + i] as f64 - b[j * m + i] + b[i * n + j];
        }
    }
}

#[autotune(case(n = 100000, size = 300, low = -0.5, high = 0.75))]
pub fn look_up(n: usize, size: usize, low: f32, high: f32, keys: &[u8], at: &[u32], table: &[f32], out: &mut [f32]) {
    if size == 0 {
        return;
    }
    let scales = [0.5, -2.0, f32::INFINITY, 3.0];
    for i in 0..n {
        out[i] = table[(at[i] as usize).min(size - 1)].clamp(low, high) * scales[(keys[i] & 3) as usize];
    }
}

#[autotune(case(rows = 300, cols = 300))]
pub fn leaves_early(rows: usize, cols: usize, x: &[i16], sums: &mut [i32]) {
    for i in 0..rows {
        let mut sum = 0;
        for j in 0..cols {
            sum += x[i * cols + j] as i32;
        }
        if sum > 90000 {
            return;
        }
        for j in 0..cols {
            if x[i * cols + j] > 30000 {
                break;
            }
            sums[i * cols + j] = sum;
        }
    }
}

#[autotune(case(n = 4096))]
pub fn integers(n: usize, a: &[i8], b: &[u16], c: &[i32], d: &[u64], e: &[i64], out: &mut [u64]) {
    for i in 0..n {
        let (a0, a1, b0, b1, c0, c1) = (a[i], a[n - 1 - i], b[i], b[n - 1 - i], c[i], c[n - 1 - i]);
        let (d0, d1, e0, e1, by) = (d[i], d[n - 1 - i], e[i], e[n - 1 - i], b[i] as u32);
        let values = [
            a0.saturating_add(a1) as u64 ^ b0.saturating_add(b1) as u64 ^ d0.saturating_add(d1),
            a0.saturating_sub(a1) as u64 ^ b0.saturating_sub(b1) as u64 ^ e0.saturating_sub(e1) as u64,
            a0.saturating_mul(a1) as u64 ^ b0.saturating_mul(b1) as u64 ^ c0.saturating_mul(c1) as u64,
            d0.saturating_mul(d1) ^ e0.saturating_mul(e1) as u64 ^ (c0 as u32).saturating_mul(c1 as u32) as u64,
            a0.saturating_abs() as u64 ^ (a1.saturating_neg() as u64) << 8 ^ a0.wrapping_abs() as u64,
            a0.midpoint(a1) as u64 ^ b0.midpoint(b1) as u64 ^ d0.midpoint(d1) ^ c0.signum() as u64,
            c0.div_euclid(-7) as u64 ^ e0.rem_euclid(9) as u64 ^ b0.div_ceil(5) as u64 ^ (a0 / 3 + a1 % 5) as u64,
            a0.rotate_left(by) as u64 ^ b0.rotate_right(by) as u64 ^ e0.rotate_left(by) as u64,
            a0.wrapping_shl(by) as u64 ^ c0.wrapping_shr(by) as u64 ^ d0.wrapping_shr(by),
            b0.swap_bytes() as u64 ^ c0.reverse_bits() as u64 ^ e0.swap_bytes() as u64 ^ !a0 as u64,
            (a0.count_ones() + 64 * b0.leading_zeros() + 4096 * a1.trailing_zeros() + (c0.leading_ones() << 18)) as u64,
            (e0.count_zeros() + 128 * d0.trailing_ones()) as u64 ^ c0.wrapping_pow(by & 15) as u64,
            b0.wrapping_mul(b1) as u64 ^ c0.abs_diff(c1) as u64 ^ e0.wrapping_mul(i64::MIN + 1) as u64,
        ];
        for at in 0..13 {
            out[at * n + i] = values[at];
        }
    }
}

#[autotune(case(n = 4096), exact)]
pub fn exact_floats(n: usize, x: &[f32], y: &[f64], casts: &mut [i64], out: &mut [f64]) {
    for i in 0..n {
        let (a, b, c) = (x[i] * 300.0, x[n - 1 - i], y[i] * 1e19);
        casts[i] = a as i8 as i64 + a as u8 as i64 + (a * 1e7) as i32 as i64 + (a * 2e7) as u32 as i64;
        casts[n + i] = c as i64 ^ (c * 2.0) as u64 as i64 ^ (b.abs().min(9.0).to_bits() as i64) ^ a.is_nan() as i64;
        let values = [
            a.round() + a.fract() * b.signum() + (a * 0.5).trunc().round_ties_even() + a.ceil(),
            a.rem_euclid(b) + a % b + a.div_euclid(b),
            a.to_degrees() + b.to_radians() + a.midpoint(b) + 2f32.copysign(b.max(-3.0)),
            a.mul_add(b, 0.1) + a * b + b.abs().sqrt() / a + b.powi(3),
        ];
        for at in 0..4 {
            out[at * n + i] = values[at] as f64 + (c / 1e19).to_degrees() + i as f64;
        }
    }
}

#[autotune(case(n = 4096, power = -3), tolerance = 1e-5)]
pub fn functions(n: usize, power: i32, x: &[f32], out: &mut [f32]) {
    for i in 0..n {
        let a = x[i] * 0.5;
        out[i] = a.exp2() + a.exp_m1() + a.ln() + a.ln_1p() + a.log2() + a.log10() + a.cbrt() + a.log(3.0);
        out[n + i] = a.sin() + a.cos() + a.tan() + a.asin() + a.acos() + a.atan() + a.atan2(0.3) + a.hypot(2.0);
        out[2 * n + i] = a.sinh() + a.cosh() + a.tanh() + a.asinh() + (a + 1.0).acosh() + a.atanh() + a.powf(1.5);
        out[3 * n + i] = a.powi(power);
    }
}
