use autotune::autotune;

// The thirty algorithms of PolyBench. Matrices are row-major.

/// Symmetric with a dominant diagonal, so positive definite, and safe to factorise without pivots.
pub fn dominant(n: usize) -> Vec<f64> {
    let entry = |i: usize, j: usize| if i == j { n as f64 } else { 1.0 / (1 + i.abs_diff(j)) as f64 };
    (0..n * n).map(|at| entry(at / n, at % n)).collect()
}

#[autotune(case(samples = 200, features = 160))]
pub fn correlation(samples: usize, features: usize, data: &mut [f64], corr: &mut [f64]) {
    let count = samples as f64;
    let mut mean = vec![0.0; features];
    let mut deviation = vec![0.0f64; features];
    for j in 0..features {
        for i in 0..samples {
            mean[j] += data[i * features + j];
        }
        mean[j] /= count;
    }
    for j in 0..features {
        for i in 0..samples {
            deviation[j] += (data[i * features + j] - mean[j]).powi(2);
        }
        deviation[j] = (deviation[j] / count).sqrt();
        if deviation[j] <= 0.1 {
            deviation[j] = 1.0;
        }
    }
    for i in 0..samples {
        for j in 0..features {
            data[i * features + j] -= mean[j];
            data[i * features + j] /= count.sqrt() * deviation[j];
        }
    }
    for i in 0..features {
        corr[i * features + i] = 1.0;
        for j in i + 1..features {
            corr[i * features + j] = 0.0;
            for k in 0..samples {
                corr[i * features + j] += data[k * features + i] * data[k * features + j];
            }
            corr[j * features + i] = corr[i * features + j];
        }
    }
}

#[autotune(case(samples = 200, features = 160))]
pub fn covariance(samples: usize, features: usize, data: &mut [f64], mean: &mut [f64], cov: &mut [f64]) {
    mean[..features].fill(0.0);
    for i in 0..samples {
        for j in 0..features {
            mean[j] += data[i * features + j] / samples as f64;
        }
    }
    for i in 0..samples {
        for j in 0..features {
            data[i * features + j] -= mean[j];
        }
    }
    for i in 0..features {
        for j in i..features {
            let mut sum = 0.0;
            for k in 0..samples {
                sum += data[k * features + i] * data[k * features + j];
            }
            sum /= samples as f64 - 1.0;
            cov[i * features + j] = sum;
            cov[j * features + i] = sum;
        }
    }
}

#[autotune(case(m = 200, n = 220, k = 240, alpha = 1.5, beta = 1.25))]
pub fn gemm(m: usize, n: usize, k: usize, alpha: f64, beta: f64, a: &[f64], b: &[f64], c: &mut [f64]) {
    for i in 0..m {
        for j in 0..n {
            c[i * n + j] *= beta;
        }
        for p in 0..k {
            for j in 0..n {
                c[i * n + j] += alpha * a[i * k + p] * b[p * n + j];
            }
        }
    }
}

#[autotune(case(n = 400, alpha = 1.5, beta = 1.25))]
pub fn gemver(
    n: usize,
    alpha: f64,
    beta: f64,
    a: &mut [f64],
    u1: &[f64],
    v1: &[f64],
    u2: &[f64],
    v2: &[f64],
    w: &mut [f64],
    x: &mut [f64],
    y: &[f64],
    z: &[f64],
) {
    for i in 0..n {
        for j in 0..n {
            a[i * n + j] += u1[i] * v1[j] + u2[i] * v2[j];
        }
    }
    for i in 0..n {
        for j in 0..n {
            x[i] += beta * a[j * n + i] * y[j];
        }
    }
    for i in 0..n {
        x[i] += z[i];
    }
    for i in 0..n {
        for j in 0..n {
            w[i] += alpha * a[i * n + j] * x[j];
        }
    }
}

#[autotune(case(n = 500, alpha = 1.5, beta = 1.25))]
pub fn gesummv(n: usize, alpha: f64, beta: f64, a: &[f64], b: &[f64], x: &[f64], y: &mut [f64]) {
    for i in 0..n {
        let (mut with_a, mut with_b) = (0.0, 0.0);
        for j in 0..n {
            with_a += a[i * n + j] * x[j];
            with_b += b[i * n + j] * x[j];
        }
        y[i] = alpha * with_a + beta * with_b;
    }
}

/// Only the lower triangle of the symmetric `a` is read.
#[autotune(case(m = 160, n = 200, alpha = 1.5, beta = 1.25))]
pub fn symm(m: usize, n: usize, alpha: f64, beta: f64, a: &[f64], b: &[f64], c: &mut [f64]) {
    for i in 0..m {
        for j in 0..n {
            let mut below = 0.0;
            for k in 0..i {
                c[k * n + j] += alpha * b[i * n + j] * a[i * m + k];
                below += b[k * n + j] * a[i * m + k];
            }
            c[i * n + j] = beta * c[i * n + j] + alpha * (b[i * n + j] * a[i * m + i] + below);
        }
    }
}

#[autotune(case(n = 200, m = 160, alpha = 1.5, beta = 1.25))]
pub fn syr2k(n: usize, m: usize, alpha: f64, beta: f64, a: &[f64], b: &[f64], c: &mut [f64]) {
    for i in 0..n {
        for j in 0..=i {
            c[i * n + j] *= beta;
        }
        for k in 0..m {
            for j in 0..=i {
                c[i * n + j] += alpha * a[j * m + k] * b[i * m + k] + alpha * b[j * m + k] * a[i * m + k];
            }
        }
    }
}

#[autotune(case(N = 160, M = 120, alpha = 1.5, beta = 1.25))]
pub fn syrk<const N: usize, const M: usize>(alpha: f64, beta: f64, a: &[[f64; M]; N], c: &mut [[f64; N]; N]) {
    for i in 0..N {
        for j in 0..i + 1 {
            c[i][j] *= beta;
        }
        for k in 0..M {
            for j in 0..i + 1 {
                c[i][j] += alpha * a[i][k] * a[j][k];
            }
        }
    }
}

/// `b = alpha aᵀ b`, for a lower triangular `a` with ones on its diagonal.
#[autotune(case(m = 200, n = 240, alpha = 1.5))]
pub fn trmm(m: usize, n: usize, alpha: f64, a: &[f64], b: &mut [f64]) {
    for i in 0..m {
        for j in 0..n {
            for k in i + 1..m {
                b[i * n + j] += a[k * m + i] * b[k * n + j];
            }
            b[i * n + j] *= alpha;
        }
    }
}

#[autotune(case(ni = 120, nj = 130, nk = 150, nl = 160, alpha = 1.5, beta = 1.25))]
pub fn two_mm(
    ni: usize,
    nj: usize,
    nk: usize,
    nl: usize,
    alpha: f64,
    beta: f64,
    a: &[f64],
    b: &[f64],
    c: &[f64],
    d: &mut [f64],
) {
    let mut ab = vec![0.0; ni * nj];
    for i in 0..ni {
        for j in 0..nj {
            for k in 0..nk {
                ab[i * nj + j] += alpha * a[i * nk + k] * b[k * nj + j];
            }
        }
    }
    for i in 0..ni {
        for l in 0..nl {
            d[i * nl + l] *= beta;
            for j in 0..nj {
                d[i * nl + l] += ab[i * nj + j] * c[j * nl + l];
            }
        }
    }
}

#[autotune(case(ni = 100, nj = 110, nk = 120, nl = 130, nm = 140))]
pub fn three_mm(
    ni: usize,
    nj: usize,
    nk: usize,
    nl: usize,
    nm: usize,
    a: &[f32],
    b: &[f32],
    c: &[f32],
    d: &[f32],
    ab: &mut [f32],
    cd: &mut [f32],
    out: &mut [f32],
) {
    for i in 0..ni {
        for j in 0..nj {
            ab[i * nj + j] = 0.0;
            for k in 0..nk {
                ab[i * nj + j] += a[i * nk + k] * b[k * nj + j];
            }
        }
    }
    for j in 0..nj {
        for l in 0..nl {
            cd[j * nl + l] = 0.0;
            for m in 0..nm {
                cd[j * nl + l] += c[j * nm + m] * d[m * nl + l];
            }
        }
    }
    for i in 0..ni {
        for l in 0..nl {
            out[i * nl + l] = (0..nj).map(|j| ab[i * nj + j] * cd[j * nl + l]).sum();
        }
    }
}

#[autotune(case(m = 390, n = 410))]
pub fn atax(m: usize, n: usize, a: &[f64], x: &[f64], y: &mut [f64]) {
    y[..n].fill(0.0);
    for i in 0..m {
        let mut dot = 0.0;
        for j in 0..n {
            dot += a[i * n + j] * x[j];
        }
        for j in 0..n {
            y[j] += a[i * n + j] * dot;
        }
    }
}

#[autotune(case(m = 390, n = 410))]
pub fn bicg(m: usize, n: usize, a: &[f64], p: &[f64], r: &[f64], s: &mut [f64], q: &mut [f64]) {
    for j in 0..m {
        s[j] = 0.0;
    }
    for i in 0..n {
        q[i] = 0.0;
        for j in 0..m {
            s[j] += r[i] * a[i * m + j];
            q[i] += a[i * m + j] * p[j];
        }
    }
}

#[autotune(case(nr = 30, nq = 40, np = 60))]
pub fn doitgen(nr: usize, nq: usize, np: usize, a: &mut [f64], c4: &[f64]) {
    let mut sum = vec![0.0; np];
    for r in 0..nr {
        for q in 0..nq {
            let start = (r * nq + q) * np;
            for p in 0..np {
                sum[p] = 0.0;
                for s in 0..np {
                    sum[p] += a[start + s] * c4[s * np + p];
                }
            }
            a[start..start + np].copy_from_slice(&sum);
        }
    }
}

pub const MVT_SIZE: usize = 256;

#[autotune(case())]
pub fn mvt(
    a: &[[f32; MVT_SIZE]; MVT_SIZE],
    y1: &[f32; MVT_SIZE],
    y2: &[f32; MVT_SIZE],
    x1: &mut [f32; MVT_SIZE],
    x2: &mut [f32; MVT_SIZE],
) {
    for i in 0..MVT_SIZE {
        for j in 0..MVT_SIZE {
            x1[i] += a[i][j] * y1[j];
        }
    }
    for i in 0..MVT_SIZE {
        for j in 0..MVT_SIZE {
            x2[i] += a[j][i] * y2[j];
        }
    }
}

#[autotune(case(n = 300, a = dominant(300)))]
pub fn cholesky(n: usize, a: &mut [f64]) {
    for i in 0..n {
        for j in 0..i {
            for k in 0..j {
                a[i * n + j] -= a[i * n + k] * a[j * n + k];
            }
            a[i * n + j] /= a[j * n + j];
        }
        for k in 0..i {
            a[i * n + i] -= a[i * n + k] * a[i * n + k];
        }
        a[i * n + i] = a[i * n + i].sqrt();
    }
}

/// Solves the Yule–Walker equations for the autocorrelations `r`.
#[autotune(case(n = 800, r = (0..800).map(|lag| 0.5 / (lag + 2) as f64).collect()))]
pub fn durbin(n: usize, r: &[f64], y: &mut [f64]) {
    if n == 0 {
        return;
    }
    let mut next = vec![0.0; n];
    let mut reflection = -r[0];
    let mut error = 1.0;
    y[0] = reflection;
    for k in 1..n {
        error *= 1.0 - reflection * reflection;
        let mut sum = 0.0;
        for i in 0..k {
            sum += r[k - i - 1] * y[i];
        }
        reflection = -(r[k] + sum) / error;
        for i in 0..k {
            next[i] = y[i] + reflection * y[k - i - 1];
        }
        y[..k].copy_from_slice(&next[..k]);
        y[k] = reflection;
    }
}

#[autotune(case(m = 200, n = 120))]
pub fn gramschmidt(m: usize, n: usize, a: &mut [f64], q: &mut [f64], r: &mut [f64]) {
    for k in 0..n {
        let mut squares = 0.0f64;
        for i in 0..m {
            squares += a[i * n + k] * a[i * n + k];
        }
        r[k * n + k] = squares.sqrt();
        for i in 0..m {
            q[i * n + k] = a[i * n + k] / r[k * n + k];
        }
        for j in k + 1..n {
            r[k * n + j] = 0.0;
            for i in 0..m {
                r[k * n + j] += q[i * n + k] * a[i * n + j];
            }
            for i in 0..m {
                a[i * n + j] -= q[i * n + k] * r[k * n + j];
            }
        }
    }
}

#[autotune(case(n = 240, a = dominant(240)))]
pub fn lu(n: usize, a: &mut [f64]) {
    for k in 0..n {
        for i in k + 1..n {
            a[i * n + k] /= a[k * n + k];
        }
        for i in k + 1..n {
            for j in k + 1..n {
                a[i * n + j] -= a[i * n + k] * a[k * n + j];
            }
        }
    }
}

/// Doolittle's factorisation, then both substitutions.
#[autotune(case(n = 240, a = dominant(240)))]
pub fn ludcmp(n: usize, a: &mut [f64], b: &[f64], x: &mut [f64]) {
    for i in 0..n {
        for j in 0..i {
            let mut rest = a[i * n + j];
            for k in 0..j {
                rest -= a[i * n + k] * a[k * n + j];
            }
            a[i * n + j] = rest / a[j * n + j];
        }
        for j in i..n {
            let mut rest = a[i * n + j];
            for k in 0..i {
                rest -= a[i * n + k] * a[k * n + j];
            }
            a[i * n + j] = rest;
        }
    }
    let mut y = vec![0.0; n];
    for i in 0..n {
        let mut rest = b[i];
        for j in 0..i {
            rest -= a[i * n + j] * y[j];
        }
        y[i] = rest;
    }
    for i in (0..n).rev() {
        let mut rest = y[i];
        for j in i + 1..n {
            rest -= a[i * n + j] * x[j];
        }
        x[i] = rest / a[i * n + i];
    }
}

#[autotune(case(n = 600, lower = dominant(600)))]
pub fn trisolv(n: usize, lower: &[f64], b: &[f64], x: &mut [f64]) {
    for i in 0..n {
        x[i] = b[i];
        for j in 0..i {
            x[i] -= lower[i * n + j] * x[j];
        }
        x[i] /= lower[i * n + i];
    }
}

/// Deriche's recursive smoothing: there and back along the rows, then along the columns.
#[autotune(case(h = 360, w = 480, alpha = 0.25))]
pub fn deriche(h: usize, w: usize, alpha: f32, src: &[f32], dst: &mut [f32]) {
    let decay = (-alpha).exp();
    let gain = (1.0 - decay).powi(2) / (1.0 + 2.0 * alpha * decay - decay * decay);
    let (a1, a2) = (gain, gain * decay * (alpha - 1.0));
    let (a3, a4) = (gain * decay * (alpha + 1.0), -gain * decay * decay);
    let (b1, b2) = (2.0 * decay, -decay * decay);
    let mut forward = vec![0.0; h * w];
    let mut backward = vec![0.0; h * w];
    for y in 0..h {
        let (mut in1, mut out1, mut out2) = (0.0, 0.0, 0.0);
        for x in 0..w {
            forward[y * w + x] = a1 * src[y * w + x] + a2 * in1 + b1 * out1 + b2 * out2;
            in1 = src[y * w + x];
            out2 = out1;
            out1 = forward[y * w + x];
        }
        let (mut in1, mut in2, mut out1, mut out2) = (0.0, 0.0, 0.0, 0.0);
        for x in (0..w).rev() {
            backward[y * w + x] = a3 * in1 + a4 * in2 + b1 * out1 + b2 * out2;
            in2 = in1;
            in1 = src[y * w + x];
            out2 = out1;
            out1 = backward[y * w + x];
        }
    }
    for at in 0..h * w {
        dst[at] = forward[at] + backward[at];
    }
    for x in 0..w {
        let (mut in1, mut out1, mut out2) = (0.0, 0.0, 0.0);
        for y in 0..h {
            forward[y * w + x] = a1 * dst[y * w + x] + a2 * in1 + b1 * out1 + b2 * out2;
            (in1, out2, out1) = (dst[y * w + x], out1, forward[y * w + x]);
        }
        let (mut in1, mut in2, mut out1, mut out2) = (0.0, 0.0, 0.0, 0.0);
        for y in (0..h).rev() {
            backward[y * w + x] = a3 * in1 + a4 * in2 + b1 * out1 + b2 * out2;
            (in2, in1, out2, out1) = (in1, dst[y * w + x], out1, backward[y * w + x]);
        }
    }
    for at in 0..h * w {
        dst[at] = forward[at] + backward[at];
    }
}

#[autotune(case(n = 180, path = (0..180 * 180).map(|at| 1 + at * 7919 % 997).collect()))]
pub fn floyd_warshall(n: usize, path: &mut [i32]) {
    for k in 0..n {
        for i in 0..n {
            for j in 0..n {
                path[i * n + j] = path[i * n + j].min(path[i * n + k] + path[k * n + j]);
            }
        }
    }
}

fn pairs_up(first: u8, second: u8) -> i32 {
    if first + second == 3 { 1 } else { 0 }
}

/// The most base pairs that each stretch of an RNA sequence can form.
#[autotune(case(n = 240, bases = (0..240u32).map(|at| (at * at / 7 % 4) as u8).collect(), table = vec![0; 240 * 240]))]
pub fn nussinov(n: usize, bases: &[u8], table: &mut [i32]) {
    for i in (0..n).rev() {
        for j in i + 1..n {
            let mut best = table[i * n + j].max(table[i * n + j - 1]).max(table[(i + 1) * n + j]);
            let bond = if i + 1 < j { pairs_up(bases[i], bases[j]) } else { 0 };
            best = best.max(table[(i + 1) * n + j - 1] + bond);
            for k in i + 1..j {
                best = best.max(table[i * n + k] + table[(k + 1) * n + j]);
            }
            table[i * n + j] = best;
        }
    }
}

/// Heat flow by alternating directions: each half step solves a tridiagonal system for every line.
#[autotune(case(steps = 10, n = 120))]
pub fn adi(steps: usize, n: usize, u: &mut [f64], v: &mut [f64], p: &mut [f64], q: &mut [f64]) {
    assert!(n >= 3);
    let rate = (n * n) as f64 / steps as f64;
    let (a, b, d, e) = (-rate, 1.0 + 2.0 * rate, -rate / 2.0, 1.0 + rate);
    for _ in 0..steps {
        for i in 1..n - 1 {
            v[i] = 1.0;
            p[i * n] = 0.0;
            q[i * n] = 1.0;
            for j in 1..n - 1 {
                let pivot = a * p[i * n + j - 1] + b;
                let explicit = (1.0 + 2.0 * d) * u[j * n + i] - d * (u[j * n + i - 1] + u[j * n + i + 1]);
                p[i * n + j] = -a / pivot;
                q[i * n + j] = (explicit - a * q[i * n + j - 1]) / pivot;
            }
            v[(n - 1) * n + i] = 1.0;
            for j in (1..n - 1).rev() {
                v[j * n + i] = p[i * n + j] * v[(j + 1) * n + i] + q[i * n + j];
            }
        }
        for i in 1..n - 1 {
            u[i * n] = 1.0;
            p[i * n] = 0.0;
            q[i * n] = 1.0;
            for j in 1..n - 1 {
                let pivot = d * p[i * n + j - 1] + e;
                let explicit = (1.0 + 2.0 * a) * v[i * n + j] - a * (v[(i - 1) * n + j] + v[(i + 1) * n + j]);
                p[i * n + j] = -d / pivot;
                q[i * n + j] = (explicit - d * q[i * n + j - 1]) / pivot;
            }
            u[i * n + n - 1] = 1.0;
            for j in (1..n - 1).rev() {
                u[i * n + j] = p[i * n + j] * u[i * n + j + 1] + q[i * n + j];
            }
        }
    }
}

#[autotune(case(steps = 20, nx = 200, ny = 240))]
pub fn fdtd_2d(steps: usize, nx: usize, ny: usize, source: &[f64], ex: &mut [f64], ey: &mut [f64], hz: &mut [f64]) {
    for t in 0..steps {
        ey[..ny].fill(source[t]);
        for i in 1..nx {
            for j in 0..ny {
                ey[i * ny + j] -= 0.5 * (hz[i * ny + j] - hz[(i - 1) * ny + j]);
            }
        }
        for i in 0..nx {
            for j in 1..ny {
                ex[i * ny + j] -= 0.5 * (hz[i * ny + j] - hz[i * ny + j - 1]);
            }
        }
        for i in 0..nx - 1 {
            for j in 0..ny - 1 {
                hz[i * ny + j] -= 0.7 * (ex[i * ny + j + 1] - ex[i * ny + j] + ey[(i + 1) * ny + j] - ey[i * ny + j]);
            }
        }
    }
}

fn curvature(before: f32, here: f32, after: f32) -> f32 {
    0.125 * (after - 2.0 * here + before)
}

#[autotune(case(N = 32, steps = 20))]
pub fn heat_3d<const N: usize>(steps: usize, a: &mut [[[f32; N]; N]; N], b: &mut [[[f32; N]; N]; N]) {
    for _ in 0..steps {
        for i in 1..N - 1 {
            for j in 1..N - 1 {
                for k in 1..N - 1 {
                    b[i][j][k] = a[i][j][k]
                        + curvature(a[i - 1][j][k], a[i][j][k], a[i + 1][j][k])
                        + curvature(a[i][j - 1][k], a[i][j][k], a[i][j + 1][k])
                        + curvature(a[i][j][k - 1], a[i][j][k], a[i][j][k + 1]);
                }
            }
        }
        for i in 1..N - 1 {
            for j in 1..N - 1 {
                for k in 1..N - 1 {
                    a[i][j][k] = b[i][j][k]
                        + curvature(b[i - 1][j][k], b[i][j][k], b[i + 1][j][k])
                        + curvature(b[i][j - 1][k], b[i][j][k], b[i][j + 1][k])
                        + curvature(b[i][j][k - 1], b[i][j][k], b[i][j][k + 1]);
                }
            }
        }
    }
}

#[autotune(case(steps = 200, n = 2000))]
pub fn jacobi_1d(steps: usize, n: usize, a: &mut [f64], b: &mut [f64]) {
    for _ in 0..steps {
        for i in 1..n - 1 {
            b[i] = (a[i - 1] + a[i] + a[i + 1]) / 3.0;
        }
        for i in 1..n - 1 {
            a[i] = (b[i - 1] + b[i] + b[i + 1]) / 3.0;
        }
    }
}

#[autotune(case(steps = 20, n = 250))]
pub fn jacobi_2d(steps: usize, n: usize, a: &mut [f64], b: &mut [f64]) {
    for _ in 0..steps {
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                let at = i * n + j;
                b[at] = 0.2 * (a[at] + a[at - 1] + a[at + 1] + a[at + n] + a[at - n]);
            }
        }
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                let at = i * n + j;
                a[at] = 0.2 * (b[at] + b[at - 1] + b[at + 1] + b[at + n] + b[at - n]);
            }
        }
    }
}

#[autotune(case(steps = 10, n = 200))]
pub fn seidel_2d(steps: usize, n: usize, a: &mut [f64]) {
    for _ in 0..steps {
        for i in 1..=n - 2 {
            for j in 1..=n - 2 {
                let above = a[(i - 1) * n + j - 1] + a[(i - 1) * n + j] + a[(i - 1) * n + j + 1];
                let level = a[i * n + j - 1] + a[i * n + j] + a[i * n + j + 1];
                let below = a[(i + 1) * n + j - 1] + a[(i + 1) * n + j] + a[(i + 1) * n + j + 1];
                a[i * n + j] = (above + level + below) / 9.0;
            }
        }
    }
}
