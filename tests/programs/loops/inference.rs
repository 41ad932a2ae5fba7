use autotune::autotune;

#[autotune(case(rows = 256, width = 768))]
pub fn layer_norm(rows: usize, width: usize, x: &[f32], gain: &[f32], bias: &[f32], y: &mut [f32]) {
    for i in 0..rows {
        let row = &x[i * width..(i + 1) * width];
        let mean = row.iter().sum::<f32>() / width as f32;
        let variance = row.iter().map(|value| (value - mean) * (value - mean)).sum::<f32>() / width as f32;
        let scale = (variance + 1e-5).sqrt().recip();
        for j in 0..width {
            y[i * width + j] = (row[j] - mean) * scale * gain[j] + bias[j];
        }
    }
}

const EPSILON: f32 = 1e-6;

#[autotune(case(x = autotune::random::<f32>(256 * 512), gain = autotune::random::<f32>(512)))]
pub fn rms_norm(x: &mut [f32], gain: &[f32]) {
    for row in x.chunks_exact_mut(gain.len()) {
        let squares = row.iter().fold(0.0, |sum, &value| sum + value * value);
        let scale = 1.0 / (squares / gain.len() as f32 + EPSILON).sqrt();
        for (value, weight) in row.iter_mut().zip(gain) {
            *value *= scale * weight;
        }
    }
}

fn gelu(x: f32) -> f32 {
    let inner = 0.797_884_6 * (x + 0.044_715 * x.powi(3));
    0.5 * x * (1.0 + inner.tanh())
}

#[autotune(case(tokens = 32, width = 128, hidden = 512))]
pub fn feed_forward(tokens: usize, width: usize, hidden: usize, up: &[f32], bias: &[f32], down: &[f32], x: &mut [f32]) {
    let mut inner = vec![0.0f32; tokens * hidden];
    for t in 0..tokens {
        for h in 0..hidden {
            let mut sum = bias[h];
            for d in 0..width {
                sum += x[t * width + d] * up[h * width + d];
            }
            inner[t * hidden + h] = gelu(sum);
        }
        for d in 0..width {
            for h in 0..hidden {
                x[t * width + d] += inner[t * hidden + h] * down[d * hidden + h];
            }
        }
    }
}

#[inline]
fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

#[autotune(case(
    gate = autotune::random::<f32>(1 << 16),
    up = autotune::random::<f32>(1 << 16),
    out = vec![0.0; 1 << 16],
))]
pub fn swiglu(gate: &[f32], up: &[f32], out: &mut [f32]) {
    for ((out, &gate), &up) in out.iter_mut().zip(gate).zip(up) {
        *out = gate * sigmoid(gate) * up;
    }
}

/// Heads lie side by side in each row, and a token sees only those up to itself.
#[autotune(case(len = 128, heads = 4, dim = 32))]
pub fn causal_attention(len: usize, heads: usize, dim: usize, q: &[f32], k: &[f32], v: &[f32], out: &mut [f32]) {
    let width = heads * dim;
    for head in 0..heads {
        for i in 0..len {
            let query = &q[i * width + head * dim..][..dim];
            let mut weights = vec![0.0f32; len];
            for j in 0..=i {
                let key = &k[j * width + head * dim..][..dim];
                weights[j] = query.iter().zip(key).map(|(a, b)| a * b).sum::<f32>() / (dim as f32).sqrt();
            }
            let top = weights[..=i].iter().copied().fold(f32::NEG_INFINITY, f32::max);
            let mut total = 0.0;
            for weight in &mut weights[..=i] {
                *weight = (*weight - top).exp();
                total += *weight;
            }
            let result = &mut out[i * width + head * dim..][..dim];
            result.fill(0.0);
            for j in 0..=i {
                for d in 0..dim {
                    result[d] += weights[j] / total * v[j * width + head * dim + d];
                }
            }
        }
    }
}

#[autotune(case(len = 256, dim = 128))]
pub fn rotate_positions(len: usize, dim: usize, x: &mut [f32]) {
    for position in 0..len {
        for pair in 0..dim / 2 {
            let frequency = (-(2.0 * pair as f32 / dim as f32) * 10_000f32.ln()).exp();
            let angle = position as f32 * frequency;
            let (sin, cos) = (angle.sin(), angle.cos());
            let at = position * dim + 2 * pair;
            let (even, odd) = (x[at], x[at + 1]);
            x[at] = even * cos - odd * sin;
            x[at + 1] = even * sin + odd * cos;
        }
    }
}

#[autotune(case(
    width = 256,
    tokens = (0..1024).map(|at| at * 7919 % 2000).collect(),
    table = autotune::random::<f32>(2000 * 256),
))]
pub fn embed(width: usize, tokens: &[u32], table: &[f32], out: &mut [f32]) {
    for (position, &token) in tokens.iter().enumerate() {
        let start = token as usize * width;
        out[position * width..(position + 1) * width].copy_from_slice(&table[start..start + width]);
    }
}

#[autotune(case(
    classes = 1000,
    labels = (0..128).map(|at| at * 37 % 1000).collect(),
    logits = autotune::random::<f32>(128_000),
))]
pub fn cross_entropy(classes: usize, labels: &[usize], logits: &[f32]) -> f32 {
    let mut loss = 0.0;
    for (row, &label) in logits.chunks_exact(classes).zip(labels) {
        let top = row.iter().fold(f32::MIN, |top, &logit| top.max(logit));
        let total: f32 = row.iter().map(|logit| (logit - top).exp()).sum();
        loss += total.ln() + top - row[label];
    }
    loss / labels.len() as f32
}

/// Each row gets the scale that takes its largest value to 127.
#[autotune(case(rows = 256, width = 1024))]
pub fn quantise_rows(rows: usize, width: usize, x: &[f32], scales: &mut [f32], quants: &mut [i8]) {
    for i in 0..rows {
        let mut largest = 0.0f32;
        for j in 0..width {
            largest = largest.max(x[i * width + j].abs());
        }
        scales[i] = largest / 127.0;
        let inverse = if largest == 0.0 { 0.0 } else { 127.0 / largest };
        for j in 0..width {
            quants[i * width + j] = (x[i * width + j] * inverse).round() as i8;
        }
    }
}

/// Unsigned activations with a zero point, signed weights, and a fixed-point rescaling.
#[autotune(case(m = 64, n = 256, k = 512, zero = 128, multiplier = 1_500_000, shift = 32))]
pub fn dense_quantised(
    m: usize,
    n: usize,
    k: usize,
    zero: u8,
    multiplier: i32,
    shift: u32,
    x: &[u8],
    w: &[i8],
    bias: &[i16],
    y: &mut [u8],
) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = bias[j] as i32;
            for p in 0..k {
                sum += (x[i * k + p] as i32 - zero as i32) * w[p * n + j] as i32;
            }
            let scaled = (sum as i64 * multiplier as i64) >> shift;
            y[i * n + j] = (scaled + zero as i64).clamp(0, 255) as u8;
        }
    }
}

/// Thirty-two weights of four bits: the first sixteen in the low halves of the bytes.
#[derive(Clone, Copy)]
pub struct Nibbles {
    pub scale: f32,
    pub packed: [u8; 16],
}

pub fn random_nibbles(count: usize) -> Vec<Nibbles> {
    autotune::random::<[u8; 16]>(count).into_iter().map(|packed| Nibbles { scale: 0.125, packed }).collect()
}

#[autotune(case(rows = 1024, blocks = 32, weights = random_nibbles(1024 * 32)))]
pub fn gemv_4bit(rows: usize, blocks: usize, weights: &[Nibbles], x: &[[i8; 32]], y: &mut [f32]) {
    for row in 0..rows {
        let mut sum = 0.0;
        for b in 0..blocks {
            let block = weights[row * blocks + b];
            let mut dot = 0;
            for q in 0..16 {
                let (low, high) = ((block.packed[q] & 0x0f) as i32 - 8, (block.packed[q] >> 4) as i32 - 8);
                dot += low * x[b][q] as i32 + high * x[b][q + 16] as i32;
            }
            sum += block.scale * dot as f32;
        }
        y[row] = sum;
    }
}

#[derive(Clone)]
pub struct Convolution {
    pub inputs: usize,
    pub outputs: usize,
    pub filters: Vec<[[f32; 3]; 3]>,
    pub bias: Vec<f32>,
}

impl Convolution {
    pub fn random(inputs: usize, outputs: usize) -> Self {
        Self { inputs, outputs, filters: autotune::random(inputs * outputs), bias: autotune::random(outputs) }
    }

    /// Planar channels, a border of zeros, and a leaky rectifier.
    #[autotune(case(self = Convolution::random(16, 24), h = 28, w = 28))]
    pub fn forward(&self, h: usize, w: usize, x: &[f32], y: &mut [f32]) {
        for o in 0..self.outputs {
            for row in 0..h {
                for column in 0..w {
                    let mut sum = self.bias[o];
                    for i in 0..self.inputs {
                        let filter = &self.filters[o * self.inputs + i];
                        for dy in 0..3 {
                            if row + dy < 1 || row + dy > h {
                                continue;
                            }
                            for dx in 0..3 {
                                if column + dx < 1 || column + dx > w {
                                    continue;
                                }
                                sum += filter[dy][dx] * x[(i * h + row + dy - 1) * w + column + dx - 1];
                            }
                        }
                    }
                    y[(o * h + row) * w + column] = if sum > 0.0 { sum } else { 0.1 * sum };
                }
            }
        }
    }
}

/// Keeps where in its window each maximum was, for the backward pass.
#[autotune(case(SIDE = 2, h = 56, w = 56, channels = 32), case(SIDE = 3, h = 36, w = 36, channels = 32))]
pub fn max_pool<const SIDE: usize>(h: usize, w: usize, channels: usize, x: &[f32], y: &mut [f32], chosen: &mut [u8]) {
    let (rows, columns) = (h / SIDE, w / SIDE);
    for row in 0..rows {
        for column in 0..columns {
            for c in 0..channels {
                let (mut top, mut place) = (f32::NEG_INFINITY, 0);
                for at in 0..SIDE * SIDE {
                    let value = x[((row * SIDE + at / SIDE) * w + column * SIDE + at % SIDE) * channels + c];
                    if value > top {
                        top = value;
                        place = at as u8;
                    }
                }
                y[(row * columns + column) * channels + c] = top;
                chosen[(row * columns + column) * channels + c] = place;
            }
        }
    }
}

/// A recurrent layer: each step needs the whole state of the one before.
#[autotune(case(WIDTH = 96, steps = 64))]
pub fn recurrent<const WIDTH: usize>(
    steps: usize,
    weights: &[[f32; WIDTH]; WIDTH],
    inputs: &[[f32; WIDTH]],
) -> [f32; WIDTH] {
    let mut state = [0.0f32; WIDTH];
    for input in &inputs[..steps] {
        let mut next = [0.0; WIDTH];
        for i in 0..WIDTH {
            let mut sum = 0.0;
            for j in 0..WIDTH {
                sum += weights[i][j] * state[j];
            }
            next[i] = (input[i] + sum / WIDTH as f32).tanh();
        }
        state.copy_from_slice(&next);
    }
    state
}
