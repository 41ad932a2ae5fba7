//! Kernels beyond one rectangular nest. Each stands for a kind of code, not for itself.

use autotune::autotune;

/// Several passes over a row, a transcendental function.
#[autotune(case(rows = 512, cols = 1024), original = softmax_plain, schedule = softmax_schedule)]
pub fn softmax(rows: usize, cols: usize, x: &[f32], y: &mut [f32]) {
    for i in 0..rows {
        let mut top = f32::NEG_INFINITY;
        for j in 0..cols {
            top = top.max(x[i * cols + j]);
        }
        let mut total = 0.0;
        for j in 0..cols {
            y[i * cols + j] = (x[i * cols + j] - top).exp();
            total += y[i * cols + j];
        }
        for j in 0..cols {
            y[i * cols + j] /= total;
        }
    }
}

/// Products chained through a temporary.
#[autotune(case(len = 512, dim = 64), original = attention_plain, schedule = attention_schedule)]
pub fn attention(len: usize, dim: usize, q: &[f32], k: &[f32], v: &[f32], out: &mut [f32]) {
    let scale = 1.0 / (dim as f32).sqrt();
    let mut scores = vec![0.0f32; len];
    for i in 0..len {
        let mut top = f32::NEG_INFINITY;
        for j in 0..len {
            let mut dot = 0.0;
            for d in 0..dim {
                dot += q[i * dim + d] * k[j * dim + d];
            }
            scores[j] = dot * scale;
            top = top.max(scores[j]);
        }
        let mut total = 0.0;
        for j in 0..len {
            scores[j] = (scores[j] - top).exp();
            total += scores[j];
        }
        for d in 0..dim {
            let mut sum = 0.0;
            for j in 0..len {
                sum += scores[j] * v[j * dim + d];
            }
            out[i * dim + d] = sum / total;
        }
    }
}

/// Widening integer arithmetic.
#[autotune(case(m = 256, n = 1024, k = 1024), original = matmul_i8_plain, schedule = matmul_i8_schedule)]
pub fn matmul_i8(m: usize, n: usize, k: usize, a: &[i8], b: &[i8], c: &mut [i32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0;
            for p in 0..k {
                sum += a[i * k + p] as i32 * i32::from(b[j * k + p]);
            }
            c[i * n + j] = sum;
        }
    }
}

/// Bytes, a clamped border, a producer to fuse into its consumer.
#[autotune(case(h = 1080, w = 1920), original = box_blur_plain, schedule = box_blur_schedule)]
pub fn box_blur(h: usize, w: usize, src: &[u8], dst: &mut [u8]) {
    let mut across = vec![0u16; h * w];
    for y in 0..h {
        for x in 0..w {
            let (left, right) = (x.saturating_sub(1), (x + 1).min(w - 1));
            across[y * w + x] = src[y * w + left] as u16 + src[y * w + x] as u16 + src[y * w + right] as u16;
        }
    }
    for y in 0..h {
        for x in 0..w {
            let (up, down) = (y.saturating_sub(1), (y + 1).min(h - 1));
            dst[y * w + x] = ((across[up * w + x] + across[y * w + x] + across[down * w + x]) / 9) as u8;
        }
    }
}

/// Padding by a guard, signed indices, a stride given at run time.
#[autotune(
    case(len = 16000, cin = 32, cout = 64, taps = 9, stride = 2),
    original = conv1d_padded_plain,
    schedule = conv1d_padded_schedule,
)]
pub fn conv1d_padded(
    len: usize,
    cin: usize,
    cout: usize,
    taps: usize,
    stride: usize,
    x: &[f32],
    w: &[f32],
    y: &mut [f32],
) {
    let steps = len / stride;
    for o in 0..cout {
        for t in 0..steps {
            let mut sum = 0.0;
            for i in 0..cin {
                for tap in 0..taps {
                    let at = (t * stride + tap) as isize - (taps / 2) as isize;
                    if at < 0 || at >= len as isize {
                        continue;
                    }
                    sum += x[i * len + at as usize] * w[(o * cin + i) * taps + tap];
                }
            }
            y[o * steps + t] = sum;
        }
    }
}

/// A triangle, a leading dimension, an update in place.
#[autotune(case(n = 768, k = 512, ld = 776, alpha = 1.5), original = syrk_plain, schedule = syrk_schedule)]
pub fn syrk(n: usize, k: usize, ld: usize, alpha: f64, a: &[f64], c: &mut [f64]) {
    for i in 0..n {
        for j in 0..=i {
            for p in 0..k {
                c[i * ld + j] += alpha * a[i * k + p] * a[j * k + p];
            }
        }
    }
}

fn softened(squared: f32) -> f32 {
    1.0 / (squared + 1e-3).sqrt()
}

/// Sizes from `len()`, arrays as elements, several accumulators, a helper function.
#[autotune(case(position = autotune::random::<[f32; 3]>(4096)), original = nbody_plain, schedule = nbody_schedule)]
pub fn nbody(position: &[[f32; 3]], mass: &[f32], pull: &mut [[f32; 3]]) {
    let n = position.len();
    assert_eq!(mass.len(), n);
    for i in 0..n {
        let (mut ax, mut ay, mut az) = (0.0, 0.0, 0.0);
        for j in 0..n {
            let dx = position[j][0] - position[i][0];
            let dy = position[j][1] - position[i][1];
            let dz = position[j][2] - position[i][2];
            let weight = mass[j] * softened(dx * dx + dy * dy + dz * dz).powi(3);
            ax += dx * weight;
            ay += dy * weight;
            az += dz * weight;
        }
        pull[i] = [ax, ay, az];
    }
}

/// A reduction that carries its position; the first of equals wins.
#[autotune(
    case(points = 20000, centres = 64, dim = 32),
    original = nearest_centre_plain,
    schedule = nearest_centre_schedule,
)]
pub fn nearest_centre(points: usize, centres: usize, dim: usize, x: &[f32], c: &[f32], label: &mut [u32]) {
    for i in 0..points {
        let mut best = f32::INFINITY;
        let mut winner = 0;
        for j in 0..centres {
            let mut distance = 0.0;
            for d in 0..dim {
                distance += (x[i * dim + d] - c[j * dim + d]).powi(2);
            }
            if distance < best {
                best = distance;
                winner = j as u32;
            }
        }
        label[i] = winner;
    }
}

/// Iterators, as clippy asks for them.
#[autotune(
    case(cols = 768, matrix = autotune::random::<f32>(768 * 768), x = autotune::random::<f32>(768), y = vec![0.0; 768]),
    original = gemv_iter_plain,
    schedule = gemv_iter_schedule,
)]
pub fn gemv_iter(cols: usize, matrix: &[f32], x: &[f32], y: &mut [f32]) {
    for (row, out) in matrix.chunks_exact(cols).zip(y.iter_mut()) {
        *out = row.iter().zip(x).map(|(a, b)| a * b).sum();
    }
}

/// A row taken as a slice, a value returned.
#[autotune(case(rows = 1024, cols = 1024), original = largest_row_norm_plain, schedule = largest_row_norm_schedule)]
pub fn largest_row_norm(rows: usize, cols: usize, a: &[f32]) -> f32 {
    let mut largest = 0.0f32;
    for i in 0..rows {
        let row = &a[i * cols..(i + 1) * cols];
        let mut sum = 0.0;
        for &value in row {
            sum += value * value;
        }
        largest = largest.max(sum);
    }
    largest.sqrt()
}

/// Sizes known at compile time, nested arrays, a new array returned.
#[autotune(case(N = 8), case(N = 24), original = small_product_plain, schedule = small_product_schedule)]
pub fn small_product<const N: usize>(a: &[[f64; N]; N], b: &[[f64; N]; N]) -> [[f64; N]; N] {
    let mut c = [[0.0; N]; N];
    for i in 0..N {
        for j in 0..N {
            for p in 0..N {
                c[i][j] += a[i][p] * b[p][j];
            }
        }
    }
    c
}

/// An index read from data: the dense loop is tuned, the indirect access stays checked.
#[autotune(
    case(
        rows = 4096,
        width = 64,
        starts = (0..=4096).map(|row| row * 32).collect(),
        columns = (0..4096 * 32).map(|at| at * 7919 % 4096).collect(),
        values = autotune::random::<f32>(4096 * 32),
        dense = autotune::random::<f32>(4096 * 64),
    ),
    original = sparse_times_dense_plain,
    schedule = sparse_times_dense_schedule,
)]
pub fn sparse_times_dense(
    rows: usize,
    width: usize,
    starts: &[usize],
    columns: &[usize],
    values: &[f32],
    dense: &[f32],
    out: &mut [f32],
) {
    for i in 0..rows {
        for at in starts[i]..starts[i + 1] {
            for j in 0..width {
                out[i * width + j] += values[at] * dense[columns[at] * width + j];
            }
        }
    }
}

/// Iterations that depend on each other: most reorderings are illegal.
#[autotune(case(n = 1024), original = forward_substitute_plain, schedule = forward_substitute_schedule)]
pub fn forward_substitute(n: usize, lower: &[f64], x: &mut [f64]) {
    for i in 0..n {
        for j in 0..i {
            x[i] -= lower[i * n + j] * x[j] / n as f64;
        }
    }
}

type Sample = f32;

#[derive(Clone)]
pub struct Block {
    pub scale: f32,
    pub quants: [i8; 32],
}

#[derive(Clone)]
pub struct Layer {
    pub blocks_per_row: usize,
    pub weights: Vec<Block>,
}

impl Layer {
    pub fn patterned(rows: usize, blocks_per_row: usize) -> Self {
        let block = |at: usize| Block { scale: 0.01, quants: std::array::from_fn(|q| (at * 31 + q * 7) as i8) };
        Self { blocks_per_row, weights: (0..rows * blocks_per_row).map(block).collect() }
    }

    /// A method, fields as arrays, structs as elements, an alias, an early return.
    #[autotune(
        case(self = Layer::patterned(2048, 64), x = autotune::random::<f32>(2048), y = vec![0.0; 2048]),
        original = apply_plain,
        schedule = apply_schedule,
    )]
    pub fn apply(&self, x: &[Sample], y: &mut [Sample]) {
        if x.is_empty() {
            return;
        }
        for (row, out) in y.iter_mut().enumerate() {
            *out = 0.0;
            for b in 0..self.blocks_per_row {
                let block = &self.weights[row * self.blocks_per_row + b];
                let dot = (0..32).fold(0.0, |sum, q| sum + block.quants[q] as f32 * x[b * 32 + q]);
                *out += block.scale * dot;
            }
        }
    }
}
