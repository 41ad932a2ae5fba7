//! A matrix of weights in either precision, and the activations that it multiplies.

use bert_kernels::elementwise::quantise;
use bert_kernels::products::{F32Layer, I8Layer};

#[derive(Clone, Copy)]
pub enum Precision {
    F32,
    /// Weights and activations have 8 bits, with a scale for each row.
    I8,
}

/// The input of one or more products. It is quantised once, for the first that needs it.
#[derive(Default)]
pub struct Activations {
    floats: Vec<f32>,
    bytes: Vec<i8>,
    scales: Vec<f32>,
    is_quantised: bool,
}

impl Activations {
    pub fn floats(&self) -> &[f32] {
        &self.floats
    }

    /// The first `len` activations, to change. The buffer grows as needed.
    pub fn write(&mut self, len: usize) -> &mut [f32] {
        self.is_quantised = false;
        grown(&mut self.floats, len)
    }

    fn quantised(&mut self, m: usize, k: usize) -> (&[i8], &[f32]) {
        if !self.is_quantised {
            quantise(m, k, &self.floats, grown(&mut self.bytes, m * k), grown(&mut self.scales, m));
            self.is_quantised = true;
        }
        (&self.bytes, &self.scales)
    }
}

/// The first `len` elements of a buffer that never shrinks.
pub fn grown<T: Copy + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    buffer.resize(buffer.len().max(len), T::default());
    &mut buffer[..len]
}

pub enum Linear {
    F32(F32Layer),
    /// With the number of its inputs.
    I8(I8Layer, usize),
}

impl Linear {
    /// A layer with `n` outputs and `k` inputs.
    pub fn new(n: usize, k: usize, w: &[f32], bias: Vec<f32>, precision: Precision) -> Self {
        match precision {
            Precision::F32 => Self::F32(F32Layer::new(n, k, w, &bias)),
            Precision::I8 => {
                let (mut bytes, mut scales) = (vec![0; n * k], vec![0.0; n]);
                quantise(n, k, w, &mut bytes, &mut scales);
                Self::I8(I8Layer::new(n, k, &bytes, &scales, &bias), k)
            }
        }
    }

    /// Writes a row of `y` for each of the `m` rows of `x`.
    pub fn run(&self, m: usize, x: &mut Activations, y: &mut [f32]) {
        match self {
            Self::F32(layer) => layer.run(m, &x.floats, y),
            Self::I8(layer, k) => {
                let (bytes, scales) = x.quantised(m, *k);
                layer.run(m, bytes, scales, y);
            }
        }
    }
}
