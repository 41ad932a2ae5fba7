//! Finds a model's files, and reads its settings and tensors. Nothing in a file is trusted before it is checked.

#![forbid(unsafe_code)]

mod gguf;
#[cfg(feature = "hub")]
mod hub;
mod safetensors;
mod settings;
mod source;
mod tensor;

use std::fmt::Display;
use std::path::Path;

pub use self::gguf::read_gguf;
pub use self::safetensors::read_safetensors;
pub use self::settings::Settings;
pub use self::source::Source;
pub use self::tensor::{Format, Tensor, Tensors, Values};

#[cfg(target_endian = "big")]
compile_error!("tensors are read as they lie in the file, which needs a little-endian target");

/// The error for a file that breaks the rules of its format, or that contradicts itself.
pub fn damaged(path: &Path, cause: impl Display) -> anyhow::Error {
    anyhow::anyhow!("{} is damaged: {cause}; delete it, and download or convert it again", path.display())
}

/// The error for a sound file that needs something which these programs lack.
pub fn unsupported(path: &Path, cause: impl Display, remedy: &str) -> anyhow::Error {
    anyhow::anyhow!("{} is not supported: {cause}; {remedy}", path.display())
}
