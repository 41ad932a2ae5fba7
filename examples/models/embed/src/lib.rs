//! A BERT encoder that embeds sentences, read from a folder with safetensors.

#![forbid(unsafe_code)]

mod config;
mod encoder;
mod linear;
mod model;

pub use encoder::Encoder;
pub use linear::Precision;
pub use model::Model;
