//! An encoder's sizes, and how it makes one vector of a sentence's many.

use anyhow::Result;
use model_files::{Source, damaged};

#[derive(Clone, Copy)]
pub struct Config {
    pub layers: usize,
    pub width: usize,
    pub inner_width: usize,
    pub heads: usize,
    pub vocabulary: usize,
    pub token_types: usize,
    pub positions: usize,
    /// The length of the sentences that the model was trained on, which may be less than `positions`.
    pub max_tokens: usize,
    pub epsilon: f32,
    pub pooling: Pooling,
}

#[derive(Clone, Copy)]
pub enum Pooling {
    Mean,
    FirstToken,
}

impl Config {
    pub fn read(source: &Source) -> Result<Self> {
        let settings = source.settings("config.json")?;
        settings.allow_only("model_type", "bert")?;
        settings.allow_only("hidden_act", "gelu")?;
        settings.allow_only("position_embedding_type", "absolute")?;
        let (width, heads) = (settings.size("hidden_size")?, settings.size("num_attention_heads")?);
        if !width.is_multiple_of(heads) {
            return Err(damaged(&settings.path, format!("{heads} heads cannot share {width} elements evenly")));
        }
        let positions = settings.size("max_position_embeddings")?;
        let max_tokens = match source.optional_settings("sentence_bert_config.json")? {
            Some(settings) => settings.size_or("max_seq_length", positions)?.min(positions),
            None => positions,
        };
        Ok(Self {
            layers: settings.size("num_hidden_layers")?,
            width,
            inner_width: settings.size("intermediate_size")?,
            heads,
            vocabulary: settings.size("vocab_size")?,
            token_types: settings.size("type_vocab_size")?,
            positions,
            max_tokens,
            epsilon: settings.get("layer_norm_eps")?,
            pooling: Pooling::read(source)?,
        })
    }
}

impl Pooling {
    fn read(source: &Source) -> Result<Self> {
        let Some(settings) = source.optional_settings("1_Pooling/config.json")? else { return Ok(Self::Mean) };
        if settings.optional("pooling_mode_cls_token")? == Some(true)
            || settings.optional("pooling_mode")? == Some("cls")
        {
            return Ok(Self::FirstToken);
        }
        settings.allow_only("pooling_mode_mean_tokens", true)?;
        settings.allow_only("pooling_mode", "mean")?;
        Ok(Self::Mean)
    }
}
