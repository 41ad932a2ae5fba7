//! Strategies choose what to try next. They build and run nothing.

mod descent;
mod grid;
mod random;

use crate::{Config, Space};

/// Hands out configurations and is told their costs.
pub trait Strategy {
    /// Up to `count` canonical configurations that it neither gave nor was told before. None means that it is done.
    fn ask(&mut self, space: &dyn Space, count: usize) -> Vec<Config>;

    /// The cost of `config`, or `None` if it failed. A later word on the same configuration replaces an earlier one.
    fn tell(&mut self, space: &dyn Space, config: &Config, cost: Option<f64>);
}

/// The strategies that the `strategy` setting names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StrategyKind {
    /// Starts from the space's suggestions, and descends from the best.
    #[default]
    Auto,
    /// Every configuration in order.
    Grid,
    /// Seeded, uniform draws.
    Random,
}

impl StrategyKind {
    pub const NAMED: [(&str, Self); 3] = [("auto", Self::Auto), ("grid", Self::Grid), ("random", Self::Random)];

    pub fn start(self, seed: u64) -> Box<dyn Strategy> {
        match self {
            Self::Auto => Box::new(descent::Descent::new(seed)),
            Self::Grid => Box::new(grid::Grid::default()),
            Self::Random => Box::new(random::Random::new(seed)),
        }
    }
}
