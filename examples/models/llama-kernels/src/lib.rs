//! The loops of a Llama model. The cases have the shapes of SmolLM2-135M, when it decodes and on a prompt.
//!
//! A case's weight is the number of its calls in a reply of 128 tokens to a prompt of 128.

#![forbid(unsafe_code)]
#![expect(clippy::needless_range_loop, clippy::too_many_arguments, reason = "kernels are loops over sizes and indices")]

pub mod attention;
pub mod blocks;
pub mod elementwise;
pub mod other_products;
pub mod products;
