//! An encoder's weights, loaded one tensor at a time.

use anyhow::Result;
use model_files::{Source, Tensor, Tensors, read_safetensors};

use crate::config::Config;
use crate::linear::{Linear, Precision};

pub struct Model {
    pub(crate) config: Config,
    /// A token needs only one row, so these stay in the file.
    pub(crate) words: Tensor,
    /// Each position's embedding, plus that of the first type of token, which is the only one in use.
    pub(crate) positions: Vec<f32>,
    pub(crate) embedding_norm: Norm,
    pub(crate) layers: Vec<Layer>,
}

pub(crate) struct Norm {
    pub gain: Vec<f32>,
    pub bias: Vec<f32>,
}

pub(crate) struct Layer {
    pub query: Linear,
    pub key: Linear,
    pub value: Linear,
    pub attention_output: Linear,
    pub attention_norm: Norm,
    pub up: Linear,
    pub down: Linear,
    pub output_norm: Norm,
}

impl Model {
    pub fn load(source: &Source, precision: Precision) -> Result<Self> {
        let (config, tensors) = (Config::read(source)?, read_safetensors(source)?);
        let prefix = if tensors.contains("bert.embeddings.word_embeddings.weight") { "bert." } else { "" };
        let loader = Loader { config, tensors, prefix, precision };
        let table = |name, rows| loader.tensor(&format!("embeddings.{name}_embeddings.weight"), &[rows, config.width]);
        let words = table("word", config.vocabulary)?;
        let mut positions = table("position", config.positions)?.read_floats()?;
        let first_type = table("token_type", config.token_types)?.read_row_of_floats(0)?;
        for (position, ty) in positions.iter_mut().zip(first_type.iter().cycle()) {
            *position += ty;
        }
        Ok(Self {
            config,
            words,
            positions,
            embedding_norm: loader.norm("embeddings")?,
            layers: (0..config.layers).map(|layer| loader.layer(layer)).collect::<Result<_>>()?,
        })
    }

    /// The length to which sentences must be cut.
    pub fn max_tokens(&self) -> usize {
        self.config.max_tokens
    }
}

struct Loader {
    config: Config,
    tensors: Tensors,
    /// A model that was saved with a head for some task has its encoder under `bert.`.
    prefix: &'static str,
    precision: Precision,
}

impl Loader {
    fn tensor(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        self.tensors.get(&format!("{}{name}", self.prefix), shape)
    }

    fn norm(&self, owner: &str) -> Result<Norm> {
        let has_old_names = self.tensors.contains(&format!("{}{owner}.LayerNorm.gamma", self.prefix));
        let [gain, bias] = if has_old_names { ["gamma", "beta"] } else { ["weight", "bias"] };
        let read = |part| self.tensor(&format!("{owner}.LayerNorm.{part}"), &[self.config.width])?.read_floats();
        Ok(Norm { gain: read(gain)?, bias: read(bias)? })
    }

    fn layer(&self, number: usize) -> Result<Layer> {
        let Config { width, inner_width, .. } = self.config;
        let norm = |name| self.norm(&format!("encoder.layer.{number}.{name}"));
        let linear = |name, n, k| {
            let weights = self.tensor(&format!("encoder.layer.{number}.{name}.weight"), &[n, k])?.read_floats()?;
            let bias = self.tensor(&format!("encoder.layer.{number}.{name}.bias"), &[n])?.read_floats()?;
            anyhow::Ok(Linear::new(n, k, &weights, bias, self.precision))
        };
        Ok(Layer {
            query: linear("attention.self.query", width, width)?,
            key: linear("attention.self.key", width, width)?,
            value: linear("attention.self.value", width, width)?,
            attention_output: linear("attention.output.dense", width, width)?,
            attention_norm: norm("attention.output")?,
            up: linear("intermediate.dense", inner_width, width)?,
            down: linear("output.dense", width, inner_width)?,
            output_norm: norm("output")?,
        })
    }
}
