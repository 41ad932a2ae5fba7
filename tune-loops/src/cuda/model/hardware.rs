//! What the model assumes of a GPU.

pub const CLOCK: f64 = 1.6e9;
pub const LAUNCH_SECONDS: f64 = 2.5e-6;
/// These are for one multiprocessor, and in cycles or for one cycle.
pub const ISSUES: f64 = 4.0;
pub const L2_BYTES: f64 = 24.0;
pub const MEMORY_BYTES: f64 = 12.0;
pub const MEMORY_LATENCY: f64 = 600.0;
pub const CACHE_LATENCY: f64 = 60.0;
pub const BARRIER: f64 = 40.0;
pub const BLOCK_START: f64 = 50.0;
pub const MAX_THREADS: f64 = 2048.0;
pub const MAX_BLOCKS: f64 = 32.0;
/// The instructions with which a thread finds its place.
pub const THREAD_START: f64 = 30.0;
pub const LINE: f64 = 128.0;
pub const SECTOR: f64 = 32.0;
/// The bytes in a row of the memory chips.
pub const ROW: f64 = 1024.0;

/// What a space needs to know of a GPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gpu {
    /// Ten times the major version, plus the minor one.
    pub capability: u32,
    pub multiprocessors: u32,
    pub shared_per_block: u32,
    pub shared_per_multiprocessor: u32,
    pub l2_bytes: u32,
}

impl Gpu {
    /// The GPU for choices that are not measured. What fits it fits any GPU.
    pub const TYPICAL: Self = Self {
        capability: 80,
        multiprocessors: 108,
        shared_per_block: 48 << 10,
        shared_per_multiprocessor: 100 << 10,
        l2_bytes: 32 << 20,
    };
}
