//! Draws each knob's value at random, until the draw is valid and new.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::{Config, Space, Strategy};

/// After this many useless draws in a row, the space counts as used up.
const MOST_MISSES: usize = 5_000;

pub(super) struct Random {
    rng: Rng,
    seen: BTreeSet<Config>,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), seen: BTreeSet::new() }
    }

    fn next(&mut self, space: &dyn Space) -> Option<Config> {
        (0..MOST_MISSES).find_map(|_| {
            let config = space.draw(&mut |count| self.rng.usize(..count))?;
            self.seen.insert(config.clone()).then_some(config)
        })
    }
}

impl Strategy for Random {
    fn ask(&mut self, space: &dyn Space, count: usize) -> Vec<Config> {
        (0..count).map_while(|_| self.next(space)).collect()
    }

    fn tell(&mut self, _: &dyn Space, config: &Config, _: Option<f64>) {
        self.seen.insert(config.clone());
    }
}
