//! A seeded Llama model, and its logits in `f64` straight from the definition.

use model_files::Format;

use crate::formats::Packed;

pub const LAYERS: usize = 2;
pub const WIDTH: usize = 64;
/// As in real models, only the rows of this length take blocks of 256.
pub const INNER_WIDTH: usize = 256;
pub const HEADS: usize = 4;
pub const KV_HEADS: usize = 2;
/// The heads together are wider than the model, so that a mix-up of the two shows.
pub const HEAD_DIM: usize = 24;
pub const VOCABULARY: usize = 40;
pub const CONTEXT: usize = 200;
pub const EPSILON: f64 = 1e-3;
pub const ROPE_BASE: f64 = 500.0;

pub struct Weights {
    pub gguf_name: String,
    pub safetensors_name: String,
    pub shape: Vec<usize>,
    pub packed: Packed,
}

pub struct Tiny {
    pub tensors: Vec<Weights>,
}

/// Which elements of a head turn together.
#[derive(Clone, Copy)]
pub enum Pairs {
    Neighbours,
    Halves,
}

impl Tiny {
    /// The matrices take `formats` in turn. Where a row does not fill a format's blocks, they take Q8_0.
    pub fn new(formats: &[Format], is_tied: bool) -> Self {
        let (mut tensors, mut formats) = (Vec::new(), formats.iter().cycle());
        let mut add = |gguf: &str, safetensors: &str, shape: &[usize]| {
            let packed = match (shape, *formats.next().unwrap()) {
                (&[n, k], format) => Packed::new(if k % format.block().0 == 0 { format } else { Format::Q8_0 }, n * k),
                _ => Packed::gains(shape[0]),
            };
            let (gguf_name, safetensors_name) = (format!("{gguf}.weight"), format!("{safetensors}.weight"));
            tensors.push(Weights { gguf_name, safetensors_name, shape: shape.into(), packed });
        };
        add("token_embd", "model.embed_tokens", &[VOCABULARY, WIDTH]);
        add("output_norm", "model.norm", &[WIDTH]);
        if !is_tied {
            add("output", "lm_head", &[VOCABULARY, WIDTH]);
        }
        let parts: [(&str, &str, &[usize]); 9] = [
            ("attn_norm", "input_layernorm", &[WIDTH]),
            ("attn_q", "self_attn.q_proj", &[HEADS * HEAD_DIM, WIDTH]),
            ("attn_k", "self_attn.k_proj", &[KV_HEADS * HEAD_DIM, WIDTH]),
            ("attn_v", "self_attn.v_proj", &[KV_HEADS * HEAD_DIM, WIDTH]),
            ("attn_output", "self_attn.o_proj", &[WIDTH, HEADS * HEAD_DIM]),
            ("ffn_norm", "post_attention_layernorm", &[WIDTH]),
            ("ffn_gate", "mlp.gate_proj", &[INNER_WIDTH, WIDTH]),
            ("ffn_up", "mlp.up_proj", &[INNER_WIDTH, WIDTH]),
            ("ffn_down", "mlp.down_proj", &[WIDTH, INNER_WIDTH]),
        ];
        for layer in 0..LAYERS {
            for (gguf, safetensors, shape) in parts {
                add(&format!("blk.{layer}.{gguf}"), &format!("model.layers.{layer}.{safetensors}"), shape);
            }
        }
        Self { tensors }
    }

    pub fn find(&self, name: &str) -> Option<&[f64]> {
        let found = self.tensors.iter().find(|tensor| tensor.gguf_name.strip_suffix(".weight") == Some(name));
        found.map(|tensor| &tensor.packed.numbers[..])
    }

    /// The logits after each of `tokens`.
    pub fn logits(&self, tokens: &[u32], pairs: Pairs) -> Vec<Vec<f64>> {
        let embeddings = self.find("token_embd").unwrap();
        let mut rows =
            Vec::from_iter(tokens.iter().map(|&token| embeddings[token as usize * WIDTH..][..WIDTH].to_vec()));
        for layer in 0..LAYERS {
            let weights = |name| self.find(&format!("blk.{layer}.{name}")).unwrap();
            let (mut keys, mut values) = (Vec::new(), Vec::new());
            for (position, row) in rows.iter_mut().enumerate() {
                let x = norm(row, weights("attn_norm"));
                let query = self.rotated(&times(weights("attn_q"), &x), position, pairs);
                keys.push(self.rotated(&times(weights("attn_k"), &x), position, pairs));
                values.push(times(weights("attn_v"), &x));
                add(row, &times(weights("attn_output"), &attend(&query, &keys, &values)));
                let x = norm(row, weights("ffn_norm"));
                let gated = times(weights("ffn_gate"), &x).into_iter().zip(times(weights("ffn_up"), &x));
                add(row, &times(weights("ffn_down"), &Vec::from_iter(gated.map(|(g, u)| u * g / (1.0 + (-g).exp())))));
            }
        }
        let output = self.find("output").unwrap_or(embeddings);
        rows.iter().map(|row| times(output, &norm(row, self.find("output_norm").unwrap()))).collect()
    }

    fn rotated(&self, x: &[f64], position: usize, pairs: Pairs) -> Vec<f64> {
        let mut y = x.to_vec();
        for head in y.chunks_mut(HEAD_DIM) {
            for p in 0..HEAD_DIM / 2 {
                let (a, b) = match pairs {
                    Pairs::Neighbours => (2 * p, 2 * p + 1),
                    Pairs::Halves => (p, p + HEAD_DIM / 2),
                };
                let period =
                    ROPE_BASE.powf(2.0 * p as f64 / HEAD_DIM as f64) * self.find("rope_freqs").map_or(1.0, |by| by[p]);
                let (sin, cos) = (position as f64 / period).sin_cos();
                (head[a], head[b]) = (head[a] * cos - head[b] * sin, head[a] * sin + head[b] * cos);
            }
        }
        y
    }
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

fn times(matrix: &[f64], x: &[f64]) -> Vec<f64> {
    matrix.chunks(x.len()).map(|row| dot(row, x)).collect()
}

fn add(sum: &mut [f64], x: &[f64]) {
    sum.iter_mut().zip(x).for_each(|(sum, x)| *sum += x);
}

fn norm(x: &[f64], gain: &[f64]) -> Vec<f64> {
    let root = (dot(x, x) / x.len() as f64 + EPSILON).sqrt();
    x.iter().zip(gain).map(|(x, gain)| x / root * gain).collect()
}

fn attend(query: &[f64], keys: &[Vec<f64>], values: &[Vec<f64>]) -> Vec<f64> {
    let mut out = Vec::new();
    for (head, query) in query.chunks(HEAD_DIM).enumerate() {
        let start = head * KV_HEADS / HEADS * HEAD_DIM;
        let shares =
            Vec::from_iter(keys.iter().map(|key| (dot(query, &key[start..]) / (HEAD_DIM as f64).sqrt()).exp()));
        let total: f64 = shares.iter().sum();
        let mix =
            |d: usize| shares.iter().zip(values).map(|(share, value)| share * value[start + d]).sum::<f64>() / total;
        out.extend((0..HEAD_DIM).map(mix));
    }
    out
}
