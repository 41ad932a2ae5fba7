//! Converts weights while they are loaded.

use std::str::FromStr;

use anyhow::Result;
use half::{bf16, f16};
use llama_kernels::blocks::{Block, Q4, Q4K, Q4Min, Q5, Q5Min, Q6K, Q8};
use llama_kernels::elementwise::quantise;
use model_files::{Format, Tensor, Values};

/// The formats that weights can be given while they are loaded.
#[derive(Clone, Copy)]
pub enum Quantisation {
    Q8,
    Q4,
}

impl FromStr for Quantisation {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.to_lowercase().as_str() {
            "q8_0" => Ok(Self::Q8),
            "q4_0" => Ok(Self::Q4),
            _ => Err("the formats are q8_0 and q4_0"),
        }
    }
}

/// Reads a matrix, and quantises it if that is asked for and possible. Going row by row, it never holds the original.
pub fn read(tensor: &Tensor, quantisation: Option<Quantisation>) -> Result<Values> {
    let (n, k) = (tensor.rows, tensor.columns);
    let format = match quantisation {
        _ if tensor.format.is_quantised() || !k.is_multiple_of(Q8::LEN) => return tensor.read(),
        None => return tensor.read(),
        Some(Quantisation::Q8) => Format::Q8_0,
        Some(Quantisation::Q4) => Format::Q4_0,
    };
    let (mut row, mut floats, mut matrix) =
        (Values::zeros(tensor.format, k), vec![0.0; k], Values::zeros(format, n * k));
    let blocks = k / Q8::LEN;
    for j in 0..n {
        tensor.read_rows(j, &mut row)?;
        expand(&row, &mut floats);
        if format == Format::Q8_0 {
            quantise(blocks, &floats, &mut matrix.blocks_mut()[j * blocks..]);
        } else {
            for (block, floats) in matrix.blocks_mut()[j * blocks..].iter_mut().zip(floats.as_chunks().0) {
                *block = Q4::quantise(floats);
            }
        }
    }
    Ok(matrix)
}

pub fn expand(values: &Values, floats: &mut [f32]) {
    fn expand_blocks<B: Block>(blocks: &[B], floats: &mut [f32]) {
        for (block, floats) in blocks.iter().zip(floats.chunks_exact_mut(B::LEN)) {
            floats.iter_mut().enumerate().for_each(|(i, float)| *float = block.weight(i));
        }
    }
    match values.format() {
        Format::F32 => expand_blocks::<f32>(values.blocks(), floats),
        Format::F16 => expand_blocks::<f16>(values.blocks(), floats),
        Format::BF16 => expand_blocks::<bf16>(values.blocks(), floats),
        Format::Q8_0 => expand_blocks::<Q8>(values.blocks(), floats),
        Format::Q4_0 => expand_blocks::<Q4>(values.blocks(), floats),
        Format::Q4_1 => expand_blocks::<Q4Min>(values.blocks(), floats),
        Format::Q5_0 => expand_blocks::<Q5>(values.blocks(), floats),
        Format::Q5_1 => expand_blocks::<Q5Min>(values.blocks(), floats),
        Format::Q4K => expand_blocks::<Q4K>(values.blocks(), floats),
        Format::Q6K => expand_blocks::<Q6K>(values.blocks(), floats),
    }
}

/// Interleaves the two halves of the rows of each head, of which there are `heads`.
///
/// Safetensors pair an element of a query or key with the one half a head later, and GGUF with its neighbour.
pub fn interleave_halves(matrix: &mut Values, heads: usize, head_dim: usize) {
    let bytes = matrix.blocks_mut::<u8>();
    let row_bytes = bytes.len() / (heads * head_dim);
    for head in bytes.chunks_exact_mut(head_dim * row_bytes) {
        let original = head.to_vec();
        for (i, row) in head.chunks_exact_mut(row_bytes).enumerate() {
            row.copy_from_slice(&original[(i % 2 * head_dim / 2 + i / 2) * row_bytes..][..row_bytes]);
        }
    }
}
