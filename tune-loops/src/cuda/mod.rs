//! CUDA from the same loops: source for NVRTC, and a plan by which `tune_runtime::gpu` launches it.
//!
//! `form` cuts a lifted body into launches, `pattern` reads how each goes through memory, `schedule` says how one may be
//! run, `model` and `space` rank the choices, and `emit` writes the code.

mod accept;
mod complaint;
mod describe;
mod emit;
mod entry;
mod exits;
mod form;
mod kernel;
mod model;
mod pattern;
mod schedule;
mod space;
mod text;
mod variant;

use tune_core::Config;

pub use self::kernel::{GpuKernel, Program};
pub use self::model::Gpu;
pub use self::space::GpuSpace;
use self::variant::Variant;

impl GpuKernel {
    /// The empty configuration is the baseline: a thread for each point.
    pub fn program(&self, config: &Config) -> Result<Program, String> {
        Ok(emit::program(self, &Variant::read(config, &self.forms)?))
    }
}
