//! Breeds from the best so far: tournaments choose the parents, whose knobs are crossed and mutated.

use std::rc::Rc;

use fastrand::Rng;

use super::history::History;
use super::opening::Opening;
use super::point::{Breeder, Point};
use crate::{Config, Space, Strategy};

const POPULATION: usize = 12;
const TOURNAMENT: usize = 3;
/// Tries at a valid and new child, with ever more mutations, before a stranger is taken in.
const MAX_TRIES: usize = 48;
const TRIES_PER_MUTATION: usize = 16;

pub(super) struct Genetic {
    rng: Rng,
    history: History,
    opening: Opening,
    breeder: Breeder,
}

impl Genetic {
    pub fn new(seed: u64) -> Self {
        let (history, breeder) = Default::default();
        Self { rng: Rng::with_seed(!seed), history, opening: Opening::new(seed), breeder }
    }

    fn breed(&mut self, space: &dyn Space) -> Option<Rc<Point>> {
        let population = self.history.best(POPULATION);
        if population.is_empty() || self.history.entries.len() < POPULATION {
            return None;
        }
        (0..MAX_TRIES).find_map(|tries| {
            let mut winner = || (0..TOURNAMENT).map(|_| self.rng.usize(..population.len())).min().unwrap_or(0);
            let parents = [winner(), winner()].map(|rank| &*population[rank]);
            let mutations = self.rng.usize(..2) + tries / TRIES_PER_MUTATION;
            self.breeder.child(space, parents, mutations, &mut self.rng).filter(|child| !self.history.has(child))
        })
    }
}

impl Strategy for Genetic {
    fn ask(&mut self, space: &dyn Space, count: usize) -> Vec<Config> {
        let next = |_| {
            let point = self.breed(space).or_else(|| self.opening.next(space, &self.history))?;
            Some(self.history.hand_out(point))
        };
        (0..count).map_while(next).collect()
    }

    fn tell(&mut self, space: &dyn Space, config: &Config, cost: Option<f64>) {
        self.history.tell(space, config, cost);
    }

    fn recall(&mut self, space: &dyn Space, results: &[(Config, Option<f64>)]) {
        self.opening.recall(space, results);
    }
}
