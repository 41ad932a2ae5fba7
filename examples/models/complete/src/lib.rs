//! A Llama model that completes text, read from a GGUF file or from a folder with safetensors.

#![forbid(unsafe_code)]

mod checkpoint;
mod config;
mod linear;
mod model;
mod session;
mod spellings;
mod text;
mod vocabulary;
mod weights;

pub use checkpoint::{Checkpoint, open};
pub use model::Model;
pub use session::Session;
pub use spellings::Spellings;
pub use text::Text;
pub use weights::Quantisation;
