//! What the template and the model know of a processor.

pub use tune_space::Isa;

/// A processor, for the model. Cache sizes are in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub isa: Isa,
    pub caches: [i64; 3],
    pub threads: usize,
}

impl Machine {
    /// A modest processor of this level. What is baked without measuring assumes it, and so is the same on any host.
    pub fn typical(isa: Isa) -> Self {
        let second = if isa.base() == Isa::Avx512 { 1 << 20 } else { 512 << 10 };
        Self { isa, caches: [32 << 10, second, 16 << 20], threads: 4 }
    }
}
