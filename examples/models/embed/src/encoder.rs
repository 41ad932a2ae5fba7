//! Runs a sentence through a model, and pools its tokens into one vector.

use anyhow::{Result, bail, ensure};
use bert_kernels::attention::attention;
use bert_kernels::elementwise::{add_and_norm, gelu};

use crate::config::{Config, Pooling};
use crate::linear::{Activations, grown};
use crate::model::{Model, Norm};

/// The buffers that sentences share.
#[derive(Default)]
pub struct Encoder {
    hidden: Activations,
    inner: Activations,
    queries: Vec<f32>,
    keys: Vec<f32>,
    values: Vec<f32>,
    update: Vec<f32>,
}

impl Encoder {
    /// The embedding has a length of 1, so the dot product of two is their cosine.
    pub fn embed(&mut self, model: &Model, tokens: &[u32]) -> Result<Vec<f32>> {
        let Config { width, vocabulary, max_tokens, pooling, .. } = model.config;
        let m = tokens.len();
        ensure!((1..=max_tokens).contains(&m), "a sentence has {m} tokens; the model takes 1 to {max_tokens}");
        if let Some(token) = tokens.iter().find(|&&token| token as usize >= vocabulary) {
            bail!("token {token} is beyond the model's {vocabulary}; use the tokenizer that came with the weights");
        }
        for (row, &token) in self.hidden.write(m * width).chunks_exact_mut(width).zip(tokens) {
            row.copy_from_slice(&model.words.read_row_of_floats(token as usize)?);
        }
        self.run_layers(model, m);

        let pooled_rows = match pooling {
            Pooling::Mean => m,
            Pooling::FirstToken => 1,
        };
        let mut embedding = vec![0.0; width];
        for row in self.hidden.floats().chunks_exact(width).take(pooled_rows) {
            embedding.iter_mut().zip(row).for_each(|(sum, x)| *sum += x);
        }
        let length = embedding.iter().map(|x| x * x).sum::<f32>().sqrt();
        ensure!(
            length.is_normal(),
            "the model gives 0, NaN or infinity, so its weights are damaged; download them again"
        );
        embedding.iter_mut().for_each(|x| *x /= length);
        Ok(embedding)
    }

    /// Takes the embeddings of `m` words, which are in `hidden`, through the layers.
    fn run_layers(&mut self, model: &Model, m: usize) {
        let Config { width, inner_width, heads, epsilon, .. } = model.config;
        let Self { hidden, inner, queries, keys, values, update } = self;
        let [queries, keys, values, update] = [queries, keys, values, update].map(|buffer| grown(buffer, m * width));
        let add_to = |hidden: &mut Activations, update: &[f32], norm: &Norm| {
            add_and_norm(m, width, epsilon, update, &norm.gain, &norm.bias, hidden.write(m * width));
        };

        add_to(hidden, &model.positions, &model.embedding_norm);
        for layer in &model.layers {
            layer.query.run(m, hidden, queries);
            layer.key.run(m, hidden, keys);
            layer.value.run(m, hidden, values);
            attention(m, heads, width / heads, queries, keys, values, inner.write(m * width));
            layer.attention_output.run(m, inner, update);
            add_to(hidden, update, &layer.attention_norm);

            let up = inner.write(m * inner_width);
            layer.up.run(m, hidden, up);
            gelu(m * inner_width, up);
            layer.down.run(m, inner, update);
            add_to(hidden, update, &layer.output_norm);
        }
    }
}
