//! Draws at random until a draw is valid and new, and walks the space once draws no longer find any.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::grid::Walk;
use super::point::{Id, id_of};
use crate::{Config, Space, Strategy};

/// Drawing has failed after this many useless draws in a row, or this many that were valid but known.
const MAX_MISSES: usize = 5_000;
const MAX_REPEATS: usize = 100;
/// A walk may be endless, so it is given up after this many steps without a new configuration.
const MAX_STEPS: usize = 100_000;

pub(super) struct Random {
    rng: Rng,
    seen: BTreeSet<Id>,
    walk: Walk,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), seen: BTreeSet::new(), walk: Walk::default() }
    }

    /// One that it never gave, and that is not known elsewhere.
    pub fn next(&mut self, space: &dyn Space, is_known: &dyn Fn(Id) -> bool) -> Option<Config> {
        let mut is_new = |config: &Config| {
            let id = id_of(config);
            !is_known(id) && self.seen.insert(id)
        };
        let draws = (0..MAX_MISSES).filter_map(|_| space.draw(&mut |count| self.rng.usize(..count)));
        let drawn = draws.take(MAX_REPEATS).find(&mut is_new);
        drawn.or_else(|| (0..MAX_STEPS).map_while(|_| self.walk.step(space)).flatten().find(is_new))
    }
}

impl Strategy for Random {
    fn ask(&mut self, space: &dyn Space, count: usize) -> Vec<Config> {
        (0..count).map_while(|_| self.next(space, &|_| false)).collect()
    }

    fn tell(&mut self, _: &dyn Space, config: &Config, _: Option<f64>) {
        self.seen.insert(id_of(config));
    }
}
