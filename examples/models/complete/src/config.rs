//! A model's sizes, from the settings of either kind of file.

use anyhow::Result;
use model_files::{Settings, damaged, unsupported};
use serde_json::Value;

#[derive(Clone, Copy)]
pub struct Config {
    pub layers: usize,
    pub width: usize,
    pub inner_width: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_dim: usize,
    pub vocabulary: usize,
    pub context: usize,
    pub epsilon: f32,
    pub rope_base: f32,
    /// Whether the output layer uses the token embeddings as its weights.
    pub is_tied: bool,
}

impl Config {
    pub fn from_gguf(settings: &Settings, is_tied: bool) -> Result<Self> {
        settings.allow_only("general.architecture", "llama")?;
        settings.allow_only("llama.rope.scaling.type", "none")?;
        settings.allow_only("llama.expert_count", 0)?;
        let (width, heads) = (settings.size("llama.embedding_length")?, settings.size("llama.attention.head_count")?);
        let head_dim = settings.size_or("llama.attention.key_length", width / heads)?;
        settings.allow_only("llama.rope.dimension_count", head_dim)?;
        let config = Self {
            layers: settings.size("llama.block_count")?,
            width,
            inner_width: settings.size("llama.feed_forward_length")?,
            heads,
            kv_heads: settings.size_or("llama.attention.head_count_kv", heads)?,
            head_dim,
            vocabulary: settings.get::<Vec<&str>>("tokenizer.ggml.tokens")?.len(),
            context: settings.size("llama.context_length")?,
            epsilon: settings.get("llama.attention.layer_norm_rms_epsilon")?,
            rope_base: settings.optional("llama.rope.freq_base")?.unwrap_or(10_000.0),
            is_tied,
        };
        config.checked(settings)
    }

    pub fn from_json(settings: &Settings) -> Result<Self> {
        settings.allow_only("model_type", "llama")?;
        settings.allow_only("hidden_act", "silu")?;
        // Version 5 of Transformers moved the base and the scaling into one object.
        let rope = settings.optional::<Value>("rope_parameters")?.unwrap_or_default();
        if settings.optional::<Value>("rope_scaling")?.is_some()
            || rope.get("rope_type").is_some_and(|ty| ty != "default")
        {
            return Err(unsupported(&settings.path, "it scales its rotary embedding", "use the model's GGUF file"));
        }
        let (width, heads) = (settings.size("hidden_size")?, settings.size("num_attention_heads")?);
        let config = Self {
            layers: settings.size("num_hidden_layers")?,
            width,
            inner_width: settings.size("intermediate_size")?,
            heads,
            kv_heads: settings.size_or("num_key_value_heads", heads)?,
            head_dim: settings.size_or("head_dim", width / heads)?,
            vocabulary: settings.size("vocab_size")?,
            context: settings.size("max_position_embeddings")?,
            epsilon: settings.get("rms_norm_eps")?,
            rope_base: settings.optional("rope_theta")?.or(rope["rope_theta"].as_f64()).unwrap_or(10_000.0) as f32,
            is_tied: settings.optional("tie_word_embeddings")?.unwrap_or(false),
        };
        config.checked(settings)
    }

    fn checked(self, settings: &Settings) -> Result<Self> {
        let Self { heads, kv_heads, head_dim, .. } = self;
        if !heads.is_multiple_of(kv_heads) {
            return Err(damaged(&settings.path, format!("{heads} heads cannot share {kv_heads} heads of keys evenly")));
        }
        if head_dim == 0 || !head_dim.is_multiple_of(2) {
            return Err(damaged(&settings.path, format!("heads of {head_dim} elements cannot be rotated in pairs")));
        }
        if self.vocabulary == 0 {
            return Err(damaged(&settings.path, "its vocabulary is empty"));
        }
        Ok(self)
    }

    pub fn query_width(&self) -> usize {
        self.heads * self.head_dim
    }

    pub fn kv_width(&self) -> usize {
        self.kv_heads * self.head_dim
    }
}
