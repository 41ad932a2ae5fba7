//! Opens a model in either kind of file, and hides how the two differ.

use std::path::Path;

use anyhow::Result;
use model_files::{Source, Tensor, Tensors, read_gguf, read_safetensors, unsupported};

use crate::config::Config;
use crate::text::Text;

/// A model whose weights are still in their files.
pub struct Checkpoint {
    pub(crate) config: Config,
    pub(crate) is_gguf: bool,
    tensors: Tensors,
}

/// Opens a GGUF file or a folder, by its path or by its name on the hub.
pub fn open(name: &str) -> Result<(Checkpoint, Text)> {
    let is_gguf = Path::new(name).is_file() || name.ends_with(".gguf") && !Path::new(name).is_dir();
    let (config, tensors, text) = if is_gguf {
        let (settings, tensors) = read_gguf(&Source::single_file(name)?)?;
        (Config::from_gguf(&settings, !tensors.contains("output.weight"))?, tensors, Text::from_gguf(&settings)?)
    } else {
        let source = Source::open(name)?;
        let settings = source.settings("config.json")?;
        (Config::from_json(&settings)?, read_safetensors(&source)?, Text::from_folder(&source, &settings)?)
    };
    if let Some(bias) = tensors.names().filter(|name| name.ends_with(".bias")).min() {
        return Err(unsupported(Path::new(name), format!("it has the bias `{bias}`"), "choose a model without biases"));
    }
    Ok((Checkpoint { config, is_gguf, tensors }, text))
}

impl Checkpoint {
    /// The weights that have the first of `names` in GGUF, and the second in safetensors.
    pub(crate) fn tensor(&self, names: [&str; 2], shape: &[usize]) -> Result<Tensor> {
        self.tensors.get(&format!("{}.weight", if self.is_gguf { names[0] } else { names[1] }), shape)
    }

    pub(crate) fn layer_tensor(&self, layer: usize, names: [&str; 2], shape: &[usize]) -> Result<Tensor> {
        self.tensor([&format!("blk.{layer}.{}", names[0]), &format!("model.layers.{layer}.{}", names[1])], shape)
    }

    /// The angle by which each pair of a head turns from one position to the next.
    pub(crate) fn rope_frequencies(&self) -> Result<Vec<f32>> {
        let pairs = self.config.head_dim / 2;
        // Llama 3 slows some pairs down, to reach a longer context.
        let divisors = if self.tensors.contains("rope_freqs.weight") {
            self.tensors.get("rope_freqs.weight", &[pairs])?.read_floats()?
        } else {
            vec![1.0; pairs]
        };
        Ok((0..pairs).map(|p| self.config.rope_base.powf(-(p as f32) / pairs as f32) / divisors[p]).collect())
    }
}
