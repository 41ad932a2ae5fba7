//! Rust source for a kernel. It does no I/O, and its text depends on its arguments alone.
//!
//! All of it lives in one module, which names the runtime `rt` and none of the user's items. Indices are `isize`.

mod blocks;
pub mod call;
pub mod code;
mod context;
mod cpu;
mod dispatch;
mod dots;
mod entry;
mod harness;
mod inspection;
mod linkage;
mod memory;
mod observer;
mod operands;
mod operations;
mod pack;
mod panels;
mod plain;
mod shapes;
mod stage_code;
mod stages;
mod steps;
mod sweep;
mod tile;
mod trial;
mod values;
mod variant;

use tune_core::{Config, Purpose};

pub use self::call::refusing;
pub use self::dispatch::{baked, region_words};
pub use self::linkage::{Linkage, by_std};
use crate::sizes::Sizes;
use crate::{AS_WRITTEN, LoopKernel};

impl LoopKernel {
    /// The items that make inputs, check and time, and export `serve`. See `tune_runtime::trial`.
    pub fn harness(&self) -> String {
        harness::harness(self)
    }

    /// The source of a library that exports `variant0`, `variant1` and so on. Those of a trial serve `case` alone.
    pub fn variants_source(
        &self,
        configs: &[Config],
        case: Option<&Sizes>,
        purpose: Purpose,
    ) -> Result<String, String> {
        let variants = configs.iter().map(|config| self.variant(config)?.ok_or_else(|| AS_WRITTEN.to_owned()));
        trial::variants(self, &variants.collect::<Result<Vec<_>, _>>()?, case, purpose)
    }
}
