//! Causal attention, and the rotary embedding that tells it the positions.

use autotune::autotune;

/// Attends from `m` tokens to themselves and to the `past` tokens before them.
///
/// Each of the `kv_heads` heads of keys and values serves `group` heads of queries. A head has `dim` elements.
#[autotune(
    parallel,
    case(m = 1, past = 191, kv_heads = 3, group = 3, dim = 64).weight(3840),
    case(m = 128, past = 0, kv_heads = 3, group = 3, dim = 64).weight(30)
)]
pub fn attention(
    m: usize,
    past: usize,
    kv_heads: usize,
    group: usize,
    dim: usize,
    queries: &[f32],
    keys: &[f32],
    values: &[f32],
    out: &mut [f32],
) {
    let scale = 1.0 / (dim as f32).sqrt();
    let mut scores = vec![0.0f32; past + m];
    for h in 0..kv_heads {
        for g in 0..group {
            for i in 0..m {
                let (row, seen) = (((i * kv_heads + h) * group + g) * dim, past + i + 1);
                let mut top = f32::NEG_INFINITY;
                for j in 0..seen {
                    let mut dot = 0.0;
                    for d in 0..dim {
                        dot += queries[row + d] * keys[(j * kv_heads + h) * dim + d];
                    }
                    scores[j] = dot * scale;
                    top = top.max(scores[j]);
                }
                let mut total = 0.0;
                for j in 0..seen {
                    scores[j] = (scores[j] - top).exp();
                    total += scores[j];
                }
                for d in 0..dim {
                    let mut sum = 0.0;
                    for j in 0..seen {
                        sum += scores[j] * values[(j * kv_heads + h) * dim + d];
                    }
                    out[row + d] = sum / total;
                }
            }
        }
    }
}

/// Turns each of the `pairs` of neighbours in each head. `turns` has a sine and a cosine for each token and pair.
#[autotune(
    parallel,
    case(m = 1, heads = 9, pairs = 32).weight(5120),
    case(m = 128, heads = 9, pairs = 32).weight(40)
)]
pub fn rotate(m: usize, heads: usize, pairs: usize, turns: &[(f32, f32)], x: &mut [f32]) {
    for i in 0..m {
        for h in 0..heads {
            for p in 0..pairs {
                let (sin, cos) = turns[i * pairs + p];
                let at = 2 * ((i * heads + h) * pairs + p);
                let (first, second) = (x[at], x[at + 1]);
                x[at] = first * cos - second * sin;
                x[at + 1] = first * sin + second * cos;
            }
        }
    }
}
