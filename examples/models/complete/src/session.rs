//! Runs tokens through a model, and keeps their keys and values for the tokens that follow.

use anyhow::{Context, Result, bail, ensure};
use llama_kernels::attention::{attention, rotate};
use llama_kernels::elementwise::{add, argmax, rms_norm, swiglu};
use model_files::Values;

use crate::config::Config;
use crate::linear::Activations;
use crate::model::Model;
use crate::weights::expand;

/// A longer prompt is cut into batches, which bounds the buffers.
const MAX_BATCH: usize = 128;

/// One text, and every buffer that it needs, so that `feed` allocates nothing.
pub struct Session<'a> {
    model: &'a Model,
    capacity: usize,
    len: usize,
    caches: Vec<Cache>,
    embedding: Values,
    turns: Vec<(f32, f32)>,
    hidden: Vec<f32>,
    input: Activations,
    inner: Activations,
    queries: Vec<f32>,
    gate: Vec<f32>,
    update: Vec<f32>,
    logits: Vec<f32>,
}

/// A layer's row of keys and row of values for each token so far.
struct Cache {
    keys: Vec<f32>,
    values: Vec<f32>,
}

impl<'a> Session<'a> {
    /// Makes room for `capacity` tokens.
    pub fn new(model: &'a Model, capacity: usize) -> Result<Self> {
        let config = &model.config;
        let reserved = || {
            let mut rows = Vec::new();
            let reserved = rows.try_reserve_exact(capacity.saturating_mul(config.kv_width()));
            reserved.with_context(|| format!("there is no memory for {capacity} tokens; ask for fewer")).map(|()| rows)
        };
        let caches = model.layers.iter().map(|_| Ok(Cache { keys: reserved()?, values: reserved()? }));
        let batch = capacity.min(MAX_BATCH);
        Ok(Self {
            model,
            capacity,
            len: 0,
            caches: caches.collect::<Result<_>>()?,
            embedding: Values::zeros(model.embeddings.format, config.width),
            turns: vec![(0.0, 0.0); batch * config.head_dim / 2],
            hidden: vec![0.0; batch * config.width],
            input: Activations::with_capacity(batch * config.width.max(config.query_width())),
            inner: Activations::with_capacity(batch * config.inner_width),
            queries: vec![0.0; batch * config.query_width()],
            gate: vec![0.0; batch * config.inner_width],
            update: vec![0.0; batch * config.width],
            logits: vec![0.0; config.vocabulary],
        })
    }

    /// Forgets the text.
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Appends `tokens` to the text, and returns the likeliest token to follow.
    pub fn feed(&mut self, tokens: &[u32]) -> Result<u32> {
        let Config { width, vocabulary, epsilon, .. } = self.model.config;
        ensure!(!tokens.is_empty(), "the prompt is empty; give some text to continue");
        ensure!(
            tokens.len() <= self.capacity - self.len,
            "the text is longer than {} tokens; shorten it",
            self.capacity
        );
        if let Some(token) = tokens.iter().find(|&&token| token as usize >= vocabulary) {
            bail!("token {token} is beyond the model's {vocabulary}; use the tokenizer that came with the weights");
        }
        for batch in tokens.chunks(MAX_BATCH) {
            self.embed(batch)?;
            self.run_layers(batch.len());
        }
        rms_norm(1, width, epsilon, &self.hidden, &self.model.output_gain, self.input.write(width));
        self.model.output.run(1, &mut self.input, &mut self.logits);
        let best = argmax(vocabulary, &self.logits);
        ensure!(
            self.logits[best].is_finite(),
            "the model gives NaN or infinity, so its weights are damaged; download them again"
        );
        Ok(best as u32)
    }

    /// The score of each token as the next one.
    pub fn logits(&self) -> &[f32] {
        &self.logits
    }

    fn embed(&mut self, tokens: &[u32]) -> Result<()> {
        let Model { config, embeddings, rope_frequencies, .. } = self.model;
        for (i, &token) in tokens.iter().enumerate() {
            embeddings.read_rows(token as usize, &mut self.embedding)?;
            expand(&self.embedding, &mut self.hidden[i * config.width..]);
            for (turn, frequency) in self.turns[i * rope_frequencies.len()..].iter_mut().zip(rope_frequencies) {
                *turn = ((self.len + i) as f32 * frequency).sin_cos();
            }
        }
        Ok(())
    }

    /// Takes `m` rows of `hidden` through the layers, and leaves the last one's result as its first row.
    fn run_layers(&mut self, mut m: usize) {
        let Self { model, hidden, input, inner, queries, gate, update, turns, .. } = self;
        let Config { width, inner_width, heads, kv_heads, head_dim, epsilon, .. } = model.config;
        let (query_width, kv_width, pairs) = (model.config.query_width(), model.config.kv_width(), head_dim / 2);
        let (start, end) = (self.len, self.len + m);
        for (number, (layer, Cache { keys, values })) in model.layers.iter().zip(&mut self.caches).enumerate() {
            rms_norm(m, width, epsilon, hidden, &layer.attention_gain, input.write(m * width));
            keys.resize(end * kv_width, 0.0);
            values.resize(end * kv_width, 0.0);
            layer.query.run(m, input, queries);
            layer.key.run(m, input, &mut keys[start * kv_width..]);
            layer.value.run(m, input, &mut values[start * kv_width..]);
            rotate(m, heads, pairs, turns, queries);
            rotate(m, kv_heads, pairs, turns, &mut keys[start * kv_width..]);

            // Of the last layer, the earlier tokens need only their keys and values.
            if number + 1 == model.layers.len() {
                hidden.copy_within((m - 1) * width..m * width, 0);
                queries.copy_within((m - 1) * query_width..m * query_width, 0);
                m = 1;
            }
            attention(
                m,
                end - m,
                kv_heads,
                heads / kv_heads,
                head_dim,
                queries,
                keys,
                values,
                input.write(m * query_width),
            );
            layer.attention_output.run(m, input, update);
            add(m * width, update, hidden);

            rms_norm(m, width, epsilon, hidden, &layer.feed_forward_gain, input.write(m * width));
            let up = inner.write(m * inner_width);
            layer.gate.run(m, input, gate);
            layer.up.run(m, input, up);
            swiglu(m * inner_width, gate, up);
            layer.down.run(m, inner, update);
            add(m * width, update, hidden);
        }
        self.len = end;
    }
}
