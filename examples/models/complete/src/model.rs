//! A model's weights, loaded one tensor at a time.

use anyhow::Result;
use model_files::Tensor;

use crate::checkpoint::Checkpoint;
use crate::config::Config;
use crate::linear::Linear;
use crate::weights::{self, Quantisation};

pub struct Model {
    pub(crate) config: Config,
    /// A token needs only one row, so these stay in the file.
    pub(crate) embeddings: Tensor,
    pub(crate) layers: Vec<Layer>,
    pub(crate) output_gain: Vec<f32>,
    pub(crate) output: Linear,
    pub(crate) rope_frequencies: Vec<f32>,
}

pub(crate) struct Layer {
    pub attention_gain: Vec<f32>,
    pub query: Linear,
    pub key: Linear,
    pub value: Linear,
    pub attention_output: Linear,
    pub feed_forward_gain: Vec<f32>,
    pub gate: Linear,
    pub up: Linear,
    pub down: Linear,
}

impl Model {
    /// Matrices that the file holds as floats get the format of `quantisation`.
    pub fn load(checkpoint: &Checkpoint, quantisation: Option<Quantisation>) -> Result<Self> {
        let config = checkpoint.config;
        let (embedding_names, shape) = (["token_embd", "model.embed_tokens"], [config.vocabulary, config.width]);
        // A matrix exists twice while it is handed over, so the largest goes first.
        let output = checkpoint.tensor(if config.is_tied { embedding_names } else { ["output", "lm_head"] }, &shape)?;
        // Four bits would cost this layer more accuracy than any other.
        let output = Linear::new(
            output.rows,
            output.columns,
            &weights::read(&output, quantisation.and(Some(Quantisation::Q8)))?,
        );
        Ok(Self {
            config,
            embeddings: checkpoint.tensor(embedding_names, &shape)?,
            layers: (0..config.layers)
                .map(|layer| Layer::load(checkpoint, layer, quantisation))
                .collect::<Result<_>>()?,
            output_gain: checkpoint.tensor(["output_norm", "model.norm"], &[config.width])?.read_floats()?,
            output,
            rope_frequencies: checkpoint.rope_frequencies()?,
        })
    }

    /// The most tokens that the model can attend to.
    pub fn context(&self) -> usize {
        self.config.context
    }
}

impl Layer {
    fn load(checkpoint: &Checkpoint, layer: usize, quantisation: Option<Quantisation>) -> Result<Self> {
        let config = &checkpoint.config;
        let Config { width, inner_width, head_dim, .. } = *config;
        let gain = |names| checkpoint.layer_tensor(layer, names, &[width])?.read_floats();
        let matrix = |names, n, k| weights::read(&checkpoint.layer_tensor(layer, names, &[n, k])?, quantisation);
        let linear = |names, n, k| anyhow::Ok(Linear::new(n, k, &matrix(names, n, k)?));
        let rotated = |names, heads| {
            let mut matrix = matrix(names, heads * head_dim, width)?;
            if !checkpoint.is_gguf {
                weights::interleave_halves(&mut matrix, heads, head_dim);
            }
            anyhow::Ok(Linear::new(heads * head_dim, width, &matrix))
        };
        Ok(Self {
            attention_gain: gain(["attn_norm", "input_layernorm"])?,
            query: rotated(["attn_q", "self_attn.q_proj"], config.heads)?,
            key: rotated(["attn_k", "self_attn.k_proj"], config.kv_heads)?,
            value: linear(["attn_v", "self_attn.v_proj"], config.kv_width(), width)?,
            attention_output: linear(["attn_output", "self_attn.o_proj"], width, config.query_width())?,
            feed_forward_gain: gain(["ffn_norm", "post_attention_layernorm"])?,
            gate: linear(["ffn_gate", "mlp.gate_proj"], inner_width, width)?,
            up: linear(["ffn_up", "mlp.up_proj"], inner_width, width)?,
            down: linear(["ffn_down", "mlp.down_proj"], width, inner_width)?,
        })
    }
}
