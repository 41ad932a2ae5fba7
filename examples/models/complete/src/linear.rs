//! A matrix of weights in any format, and the activations that it multiplies.

use bytemuck::Zeroable;
use half::{bf16, f16};
use llama_kernels::blocks::{Block, Q4, Q4K, Q4Min, Q5, Q5Min, Q6K, Q8};
use llama_kernels::elementwise::quantise;
use llama_kernels::other_products::{product_q4_min, product_q4k, product_q5, product_q5_min, product_q6k};
use llama_kernels::products::{product_bf16, product_f16, product_f32, product_q4, product_q8};
use model_files::{Format, Values};

/// The input of one or more products. It is quantised once, for the first that needs it.
pub struct Activations {
    floats: Vec<f32>,
    blocks: Vec<Q8>,
    len: usize,
    is_quantised: bool,
}

impl Activations {
    pub fn with_capacity(capacity: usize) -> Self {
        let blocks = vec![Q8::zeroed(); capacity / Q8::LEN];
        Self { floats: vec![0.0; capacity], blocks, len: 0, is_quantised: false }
    }

    /// Room for `len` new activations.
    pub fn write(&mut self, len: usize) -> &mut [f32] {
        (self.len, self.is_quantised) = (len, false);
        &mut self.floats[..len]
    }

    fn blocks(&mut self) -> &[Q8] {
        if !self.is_quantised {
            quantise(self.len / Q8::LEN, &self.floats, &mut self.blocks);
            self.is_quantised = true;
        }
        &self.blocks
    }
}

/// A layer with `n` outputs and `k` inputs.
pub struct Linear {
    n: usize,
    k: usize,
    weights: Weights,
}

enum Weights {
    F32(Vec<f32>),
    F16(Vec<f16>),
    BF16(Vec<bf16>),
    Q8(Vec<Q8>),
    Q4(Vec<Q4>),
    Q4Min(Vec<Q4Min>),
    Q5(Vec<Q5>),
    Q5Min(Vec<Q5Min>),
    Q4K(Vec<Q4K>),
    Q6K(Vec<Q6K>),
}

impl Linear {
    pub fn new(n: usize, k: usize, w: &Values) -> Self {
        let weights = match w.format() {
            Format::F32 => Weights::F32(w.blocks().to_vec()),
            Format::F16 => Weights::F16(w.blocks().to_vec()),
            Format::BF16 => Weights::BF16(w.blocks().to_vec()),
            Format::Q8_0 => Weights::Q8(w.blocks().to_vec()),
            Format::Q4_0 => Weights::Q4(w.blocks().to_vec()),
            Format::Q4_1 => Weights::Q4Min(w.blocks().to_vec()),
            Format::Q5_0 => Weights::Q5(w.blocks().to_vec()),
            Format::Q5_1 => Weights::Q5Min(w.blocks().to_vec()),
            Format::Q4K => Weights::Q4K(w.blocks().to_vec()),
            Format::Q6K => Weights::Q6K(w.blocks().to_vec()),
        };
        Self { n, k, weights }
    }

    /// Writes a row of `y` for each of the `m` rows of `x`.
    pub fn run(&self, m: usize, x: &mut Activations, y: &mut [f32]) {
        let Self { n, k, .. } = *self;
        match &self.weights {
            Weights::F32(w) => product_f32(m, n, k, &x.floats, w, y),
            Weights::F16(w) => product_f16(m, n, k, &x.floats, w, y),
            Weights::BF16(w) => product_bf16(m, n, k, &x.floats, w, y),
            Weights::Q8(w) => product_q8(m, n, k, x.blocks(), w, y),
            Weights::Q4(w) => product_q4(m, n, k, x.blocks(), w, y),
            Weights::Q4Min(w) => product_q4_min(m, n, k, x.blocks(), w, y),
            Weights::Q5(w) => product_q5(m, n, k, x.blocks(), w, y),
            Weights::Q5Min(w) => product_q5_min(m, n, k, x.blocks(), w, y),
            Weights::Q4K(w) => product_q4k(m, n, k, x.blocks(), w, y),
            Weights::Q6K(w) => product_q6k(m, n, k, x.blocks(), w, y),
        }
    }
}
