//! The loops of a BERT encoder. The cases have the shapes of all-MiniLM-L6-v2, on 16 and on 128 tokens.
//!
//! A case's weight is the number of its calls for 128 tokens, as one sentence or as eight.

#![forbid(unsafe_code)]
#![expect(clippy::needless_range_loop, clippy::too_many_arguments, reason = "kernels are loops over sizes and indices")]

pub mod attention;
pub mod elementwise;
pub mod products;
