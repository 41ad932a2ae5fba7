//! What a strategy has handed out, and what came of it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::point::{Id, Point, id_of};
use crate::{Config, Space};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TrialState {
    Pending,
    Failed,
    Cost(f64),
}

impl TrialState {
    pub fn of(cost: Option<f64>) -> Self {
        cost.filter(|cost| cost.is_finite()).map_or(Self::Failed, Self::Cost)
    }

    pub fn cost(self) -> Option<f64> {
        if let Self::Cost(cost) = self { Some(cost) } else { None }
    }
}

#[derive(Clone)]
pub(super) struct Entry {
    pub point: Rc<Point>,
    pub state: TrialState,
}

#[derive(Default)]
pub(super) struct History {
    /// The oldest first.
    pub entries: Vec<Entry>,
    numbers: BTreeMap<Id, usize>,
    ranking: BTreeSet<(i64, usize)>,
    /// How many are no longer pending.
    pub told: usize,
}

/// Integers that sort as the floats do.
fn sortable(cost: f64) -> i64 {
    let bits = cost.to_bits() as i64;
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

impl History {
    pub fn get(&self, id: Id) -> Option<&Entry> {
        self.numbers.get(&id).map(|&number| &self.entries[number])
    }

    pub fn has(&self, point: &Point) -> bool {
        self.numbers.contains_key(&point.id)
    }

    /// Notes a new point as pending.
    pub fn hand_out(&mut self, point: Rc<Point>) -> Config {
        let config = point.config.clone();
        self.numbers.insert(point.id, self.entries.len());
        self.entries.push(Entry { point, state: TrialState::Pending });
        config
    }

    pub fn tell(&mut self, space: &dyn Space, config: &Config, cost: Option<f64>) {
        let number = self.numbers.get(&id_of(config)).copied().unwrap_or_else(|| {
            self.hand_out(Point::new(space.knobs(), config.clone()));
            self.entries.len() - 1
        });
        let state = TrialState::of(cost);
        match std::mem::replace(&mut self.entries[number].state, state) {
            TrialState::Pending => self.told += 1,
            TrialState::Cost(earlier) => drop(self.ranking.remove(&(sortable(earlier), number))),
            TrialState::Failed => {}
        }
        self.ranking.extend(state.cost().map(|cost| (sortable(cost), number)));
    }

    /// The numbers of the entries that have a cost, the cheapest first.
    pub fn ranked(&self) -> impl Iterator<Item = usize> {
        self.ranking.iter().map(|&(_, number)| number)
    }

    pub fn best(&self, count: usize) -> Vec<Rc<Point>> {
        self.ranked().take(count).map(|number| self.entries[number].point.clone()).collect()
    }
}
