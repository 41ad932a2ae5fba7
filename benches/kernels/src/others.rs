//! Nests of other layouts, types, strides and semirings, which show whether the speed is general.

use autotune::autotune;

/// Double precision, the left operand transposed, an update in place.
#[autotune(case(m = 512, n = 512, k = 512), schedule = gemm_tn_schedule)]
pub fn gemm_tn(m: usize, n: usize, k: usize, a: &[f64], b: &[f64], c: &mut [f64]) {
    for j in 0..n {
        for i in 0..m {
            let mut sum = 0.0;
            for p in 0..k {
                sum += a[p * m + i] * b[p * n + j];
            }
            c[i * n + j] = 1.5 * sum + 0.5 * c[i * n + j];
        }
    }
}

/// Column-major, with a leading dimension, a scale inside the sum, and the clearing in a loop of its own.
#[autotune(case(n = 600, ld = 640), schedule = column_major_schedule)]
pub fn column_major(n: usize, ld: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for j in 0..n {
        for i in 0..n {
            c[j * n + i] = 0.0;
        }
        for p in 0..n {
            let scaled = 0.5 * b[j * ld + p];
            for i in 0..n {
                c[j * n + i] += scaled * a[p * ld + i];
            }
        }
    }
}

#[autotune(case(m = 8192, n = 24, k = 128).name("tall"), case(m = 12, n = 1024, k = 256).name("flat"), case(m = 32, n = 32, k = 16384).name("deep"), schedule = skinny_schedule)]
pub fn skinny(m: usize, n: usize, k: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for p in 0..k {
                sum += a[i * k + p] * b[j * k + p];
            }
            c[i * n + j] = sum;
        }
    }
}

#[autotune(case(size = 56, cin = 32, cout = 48), schedule = conv_nchw_schedule)]
pub fn conv_nchw(size: usize, cin: usize, cout: usize, image: &[f32], filter: &[f32], out: &mut [f32]) {
    for o in 0..cout {
        for y in 0..size {
            for x in 0..size {
                let mut sum = 0.0;
                for i in 0..cin {
                    for dy in 0..3 {
                        for dx in 0..3 {
                            sum += image[(i * (size + 2) + y + dy) * (size + 2) + x + dx]
                                * filter[((o * cin + i) * 3 + dy) * 3 + dx];
                        }
                    }
                }
                out[(o * size + y) * size + x] = sum;
            }
        }
    }
}

/// NHWC image and OHWI filter, with the stride and the filter's size given at run time.
#[autotune(case(size = 28, taps = 5, stride = 2, cin = 24, cout = 64), schedule = conv_strided_schedule)]
pub fn conv_strided(
    size: usize,
    taps: usize,
    stride: usize,
    cin: usize,
    cout: usize,
    image: &[f32],
    filter: &[f32],
    out: &mut [f32],
) {
    let width = (size - 1) * stride + taps;
    for y in 0..size {
        for x in 0..size {
            for o in 0..cout {
                let mut sum = 0.0;
                for dy in 0..taps {
                    for dx in 0..taps {
                        for i in 0..cin {
                            let pixel = image[((y * stride + dy) * width + x * stride + dx) * cin + i];
                            sum += pixel * filter[((o * taps + dy) * taps + dx) * cin + i];
                        }
                    }
                }
                out[(y * size + x) * cout + o] = sum;
            }
        }
    }
}

#[autotune(case(n = 65536, taps = 63), schedule = fir_schedule)]
pub fn fir(n: usize, taps: usize, signal: &[f32], weights: &[f32], out: &mut [f32]) {
    for t in 0..n {
        let mut sum = 0.0;
        for tap in 0..taps {
            sum += signal[t + taps - 1 - tap] * weights[tap];
        }
        out[t] = sum;
    }
}

#[autotune(case(n = 512), schedule = filter5x5_schedule)]
pub fn filter5x5(n: usize, image: &[f32], weights: &[f32], out: &mut [f32]) {
    for y in 0..n {
        for x in 0..n {
            let mut sum = 0.0;
            for dy in 0..5 {
                for dx in 0..5 {
                    sum += image[(y + dy) * (n + 4) + x + dx] * weights[dy * 5 + dx];
                }
            }
            out[y * n + x] = sum;
        }
    }
}

/// `out[a, b, c, d] = Σ x[a, e, c, f] · y[d, f, b, e]`.
#[autotune(case(n = 24), schedule = contraction_schedule)]
pub fn contraction(n: usize, x: &[f32], y: &[f32], out: &mut [f32]) {
    for a in 0..n {
        for b in 0..n {
            for c in 0..n {
                for d in 0..n {
                    let mut sum = 0.0;
                    for e in 0..n {
                        for f in 0..n {
                            sum += x[((a * n + e) * n + c) * n + f] * y[((d * n + f) * n + b) * n + e];
                        }
                    }
                    out[((a * n + b) * n + c) * n + d] = sum;
                }
            }
        }
    }
}

/// Another semiring, in place, so that the running maximum may start as NaN.
#[autotune(case(n = 384), schedule = max_times_schedule)]
pub fn max_times(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for p in 0..n {
        for i in 0..n {
            for j in 0..n {
                c[i * n + j] = c[i * n + j].max(a[i * n + p] * b[j * n + p]);
            }
        }
    }
}
