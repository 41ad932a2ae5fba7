//! A matrix of weights in any format, and the activations that it multiplies.

use bytemuck::Zeroable;
use llama_kernels::blocks::{Block, Q8};
use llama_kernels::elementwise::quantise;
use llama_kernels::other_products::{Q4KLayer, Q4MinLayer, Q5Layer, Q5MinLayer, Q6KLayer};
use llama_kernels::products::{BF16Layer, F16Layer, F32Layer, Q4Layer, Q8Layer};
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

pub enum Linear {
    F32(F32Layer),
    F16(F16Layer),
    BF16(BF16Layer),
    Q8(Q8Layer),
    Q4(Q4Layer),
    Q4Min(Q4MinLayer),
    Q5(Q5Layer),
    Q5Min(Q5MinLayer),
    Q4K(Q4KLayer),
    Q6K(Q6KLayer),
}

impl Linear {
    /// A layer with `n` outputs and `k` inputs.
    pub fn new(n: usize, k: usize, w: &Values) -> Self {
        match w.format() {
            Format::F32 => Self::F32(F32Layer::new(n, k, w.blocks())),
            Format::F16 => Self::F16(F16Layer::new(n, k, w.blocks())),
            Format::BF16 => Self::BF16(BF16Layer::new(n, k, w.blocks())),
            Format::Q8_0 => Self::Q8(Q8Layer::new(n, k, w.blocks())),
            Format::Q4_0 => Self::Q4(Q4Layer::new(n, k, w.blocks())),
            Format::Q4_1 => Self::Q4Min(Q4MinLayer::new(n, k, w.blocks())),
            Format::Q5_0 => Self::Q5(Q5Layer::new(n, k, w.blocks())),
            Format::Q5_1 => Self::Q5Min(Q5MinLayer::new(n, k, w.blocks())),
            Format::Q4K => Self::Q4K(Q4KLayer::new(n, k, w.blocks())),
            Format::Q6K => Self::Q6K(Q6KLayer::new(n, k, w.blocks())),
        }
    }

    /// Writes a row of `y` for each of the `m` rows of `x`.
    pub fn run(&self, m: usize, x: &mut Activations, y: &mut [f32]) {
        match self {
            Self::F32(layer) => layer.run(m, &x.floats, y),
            Self::F16(layer) => layer.run(m, &x.floats, y),
            Self::BF16(layer) => layer.run(m, &x.floats, y),
            Self::Q8(layer) => layer.run(m, x.blocks(), y),
            Self::Q4(layer) => layer.run(m, x.blocks(), y),
            Self::Q4Min(layer) => layer.run(m, x.blocks(), y),
            Self::Q5(layer) => layer.run(m, x.blocks(), y),
            Self::Q5Min(layer) => layer.run(m, x.blocks(), y),
            Self::Q4K(layer) => layer.run(m, x.blocks(), y),
            Self::Q6K(layer) => layer.run(m, x.blocks(), y),
        }
    }
}
