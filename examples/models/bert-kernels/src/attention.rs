//! Attention from every token of a sentence to every other.

use autotune::autotune;

/// Each of the `m` tokens has `heads` heads of `dim` elements.
#[autotune(
    parallel,
    case(m = 16, heads = 12, dim = 32).weight(48),
    case(m = 64, heads = 12, dim = 32).weight(12),
    case(m = 256, heads = 12, dim = 32).weight(3)
)]
pub fn attention(m: usize, heads: usize, dim: usize, queries: &[f32], keys: &[f32], values: &[f32], out: &mut [f32]) {
    let scale = 1.0 / (dim as f32).sqrt();
    let mut scores = vec![0.0f32; m];
    for h in 0..heads {
        for i in 0..m {
            let row = (i * heads + h) * dim;
            let mut top = f32::NEG_INFINITY;
            for j in 0..m {
                let mut dot = 0.0;
                for d in 0..dim {
                    dot += queries[row + d] * keys[(j * heads + h) * dim + d];
                }
                scores[j] = dot * scale;
                top = top.max(scores[j]);
            }
            let mut total = 0.0;
            for j in 0..m {
                scores[j] = (scores[j] - top).exp();
                total += scores[j];
            }
            for d in 0..dim {
                let mut sum = 0.0;
                for j in 0..m {
                    sum += scores[j] * values[(j * heads + h) * dim + d];
                }
                out[row + d] = sum / total;
            }
        }
    }
}
