//! What to try before anything is known: the winners of related searches, the space's suggestions, then random draws.

use std::cell::LazyCell;
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use super::history::{History, TrialState};
use super::point::Point;
use super::random::Random;
use crate::{Config, Knob, Space};

/// Of each related search, this many of the best are tried at once, and this many are kept as candidates.
const TRIED_OF_RELATED: usize = 2;
const KEPT_OF_RELATED: usize = 16;

pub(super) struct Opening {
    /// For each related search, its best as they are spelt in this space.
    recalled: Vec<Vec<Config>>,
    queue: Option<VecDeque<Config>>,
    random: Random,
}

impl Opening {
    pub fn new(seed: u64) -> Self {
        Self { recalled: Vec::new(), queue: None, random: Random::new(seed) }
    }

    pub fn recall(&mut self, space: &dyn Space, results: &[(Config, Option<f64>)]) {
        let mut ranked: Vec<_> = results.iter().filter_map(|it| Some((&it.0, TrialState::of(it.1).cost()?))).collect();
        ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
        let (mut seen, usual) =
            (BTreeSet::new(), LazyCell::new(|| space.suggestions().into_iter().next().unwrap_or_default()));
        let adapt = |&(config, _): &(&Config, f64)| space.canonical(config).or_else(|| adapted(space, config, &usual));
        let adapted = ranked.iter().take(4 * KEPT_OF_RELATED).filter_map(adapt);
        self.recalled.push(adapted.filter(|config| seen.insert(config.clone())).take(KEPT_OF_RELATED).collect());
        self.queue = None;
    }

    /// How many of the related searches' best are to be tried at once.
    pub fn recalled_count(&self) -> usize {
        self.recalled.iter().map(|best| best.len().min(TRIED_OF_RELATED)).sum()
    }

    fn queue(&mut self, space: &dyn Space) -> &mut VecDeque<Config> {
        self.queue.get_or_insert_with(|| {
            let (mut suggestions, mut queue) = (space.suggestions().into_iter(), VecDeque::new());
            for rank in 0..TRIED_OF_RELATED {
                queue.extend(self.recalled.iter().filter_map(|best| best.get(rank).cloned()));
                queue.extend(suggestions.next());
            }
            queue.extend(suggestions);
            queue.extend(self.recalled.iter().flat_map(|best| best.iter().skip(TRIED_OF_RELATED).cloned()));
            queue
        })
    }

    /// The next point that is not in `history`. `None` means that the space is used up.
    pub fn next(&mut self, space: &dyn Space, history: &History) -> Option<Rc<Point>> {
        let mut queued = std::iter::from_fn(|| self.queue(space).pop_front());
        let new = |config| Some(Point::new(space.knobs(), config)).filter(|point| !history.has(point));
        queued.find_map(new).or_else(|| self.random.next(space, &|id| history.get(id).is_some()).and_then(new))
    }

    /// All that is still queued.
    pub fn rest(&mut self, space: &dyn Space) -> Vec<Rc<Point>> {
        self.queue(space).drain(..).map(|config| Point::new(space.knobs(), config)).collect()
    }
}

/// `foreign` with each knob at the nearest value that it has here. Knobs that it lacks are as in `usual`.
fn adapted(space: &dyn Space, foreign: &Config, usual: &Config) -> Option<Config> {
    let setting = |knob: &Knob| {
        let nearest = foreign.get(&knob.name).and_then(|value| knob.nearest(value));
        (knob.name.clone(), nearest.map_or(knob.value_in(usual), |position| &knob.values[position]).clone())
    };
    space.canonical(&usual.clone().into_iter().chain(space.knobs().iter().map(setting)).collect())
}
