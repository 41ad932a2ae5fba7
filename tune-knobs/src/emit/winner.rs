//! What the baked code runs, for each group of CPUs and each case.

use std::collections::BTreeMap;

use tune_space::{Config, Isa};

pub type Sizes = BTreeMap<String, i64>;

/// What one group of CPUs runs: a level, perhaps one model of it, and a configuration for the sizes of each case.
#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    pub isa: Isa,
    /// The vendor, family and model.
    pub model: Option<[u8; 3]>,
    /// Of cases with the same sizes, the first counts.
    pub cases: Vec<Winner>,
}

/// What runs for calls near one case.
#[derive(Clone, Debug, PartialEq)]
pub struct Winner {
    pub sizes: Sizes,
    pub config: Config,
    /// As in a record, but empty where they limit nothing, so that like branches compare equal.
    pub(super) checked_sizes: Sizes,
}

impl Winner {
    /// A winner that was checked on nothing larger than `sizes`.
    pub fn new(sizes: Sizes, config: Config) -> Self {
        Self { sizes, config, checked_sizes: Sizes::new() }
    }

    pub(super) fn volume(&self) -> f64 {
        self.sizes.values().map(|&size| (size as f64).ln_1p()).sum()
    }
}
