//! Tries what the space suggests, then small changes to the best few, the most promising first.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fastrand::Rng;

use super::random::Random;
use crate::{Config, Space, Strategy, Value};

/// Suggestions tried before any descent, and the share of each later batch that they keep.
const OPENING: usize = 12;
const LATER_SHARE: usize = 4;
/// How many of the best are changed.
const PARENTS: usize = 3;
/// A change that is expected to land this far behind the best is not tried.
const HOPELESS: f64 = 1.3;
/// Each pick of a knob makes its other changes look this much worse, so that a batch varies them all.
const REPEAT_PENALTY: f64 = 1.015;

/// A knob and its new value.
type Change = (String, Value);

struct Move {
    config: Config,
    changes: Vec<Change>,
    /// Cost after the move over cost before, by the model.
    modelled: f64,
}

pub(super) struct Descent {
    rng: Rng,
    /// Opens a space that suggests nothing.
    random: Random,
    suggestions: Option<VecDeque<Config>>,
    seen: BTreeSet<Config>,
    costs: BTreeMap<Config, f64>,
    moves: BTreeMap<Config, Vec<Move>>,
    /// The expected cost and the changes of each move that is being measured.
    pending: BTreeMap<Config, (f64, Vec<Change>)>,
    /// For each change, the logarithms of measured over expected cost.
    surprises: BTreeMap<Change, Vec<f64>>,
}

impl Descent {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            random: Random::new(seed),
            suggestions: None,
            seen: BTreeSet::new(),
            costs: BTreeMap::new(),
            moves: BTreeMap::new(),
            pending: BTreeMap::new(),
            surprises: BTreeMap::new(),
        }
    }

    fn suggest(&mut self, space: &dyn Space, count: usize) -> Vec<Config> {
        let suggestions = self.suggestions.get_or_insert_with(|| space.suggestions().into());
        let fresh = std::iter::from_fn(|| suggestions.pop_front()).filter(|config| self.seen.insert(config.clone()));
        fresh.take(count).collect()
    }

    fn descend(&mut self, space: &dyn Space, count: usize) -> Vec<Config> {
        let mut parents: Vec<_> = self.costs.iter().map(|(config, &cost)| (config.clone(), cost)).collect();
        parents.sort_by(|a, b| a.1.total_cmp(&b.1));
        parents.truncate(PARENTS);
        for (parent, _) in &parents {
            self.moves.entry(parent.clone()).or_insert_with(|| moves_from(space, parent));
        }

        let mut options = Vec::new();
        for (rank, (parent, cost)) in parents.iter().enumerate() {
            for step in self.moves[parent].iter().filter(|step| !self.seen.contains(&step.config)) {
                // The model is trusted only in part, and less for a gain than for a loss.
                let expected = cost * step.modelled.powf(if step.modelled < 1.0 { 0.4 } else { 0.6 });
                let learnt = step.changes.iter().filter_map(|change| self.surprises.get(change));
                let surprise: f64 = learnt.map(|seen| seen.iter().sum::<f64>() / (seen.len() as f64 + 0.5)).sum();
                let priority = expected * surprise.exp() * (1.0 + 0.01 * (rank as f64 + self.rng.f64()));
                if priority < HOPELESS * parents[0].1 {
                    options.push((priority, expected, step));
                }
            }
        }

        let mut batch = Vec::new();
        while batch.len() < count
            && let Some(best) = (0..options.len()).min_by(|&a, &b| options[a].0.total_cmp(&options[b].0))
        {
            let (_, expected, step) = options.swap_remove(best);
            if !self.seen.insert(step.config.clone()) {
                continue;
            }
            for (priority, _, other) in &mut options {
                if other.changes.iter().any(|(knob, _)| step.changes.iter().any(|(picked, _)| picked == knob)) {
                    *priority *= REPEAT_PENALTY;
                }
            }
            self.pending.insert(step.config.clone(), (expected, step.changes.clone()));
            batch.push(step.config.clone());
        }
        batch
    }
}

/// Numbers move to the values nearby and to either end, other knobs to any value.
fn moves_from(space: &dyn Space, parent: &Config) -> Vec<Move> {
    let mut configs = space.leaps(parent);
    for knob in space.knobs() {
        let current = knob.values.iter().position(|value| value == knob.value_in(parent)).unwrap_or_default();
        for (position, value) in knob.values.iter().enumerate() {
            let is_near = position.abs_diff(current) <= 2 || position == 0 || position + 1 == knob.values.len();
            if is_near || !matches!(value, Value::Number(_)) {
                let mut changed = parent.clone();
                changed.insert(knob.name.clone(), value.clone());
                configs.extend(space.canonical(&changed));
            }
        }
    }
    let before = space.estimate(parent);
    let step = |config: Config| {
        let changed = space.knobs().iter().filter(|knob| knob.value_in(parent) != knob.value_in(&config));
        let changes = changed.map(|knob| (knob.name.clone(), knob.value_in(&config).clone())).collect();
        let modelled = space.estimate(&config).zip(before).map_or(1.0, |(after, before)| after / before);
        Move { config, changes, modelled }
    };
    configs.into_iter().filter(|config| config != parent).collect::<BTreeSet<_>>().into_iter().map(step).collect()
}

impl Strategy for Descent {
    fn ask(&mut self, space: &dyn Space, count: usize) -> Vec<Config> {
        let opening = OPENING.saturating_sub(self.seen.len());
        let mut batch = self.suggest(space, opening.max(count / LATER_SHARE).min(count));
        batch.extend(self.descend(space, count - batch.len()));
        batch.extend(self.suggest(space, count - batch.len()));
        if batch.is_empty() && (opening > 0 || self.costs.is_empty()) {
            batch = self.random.ask(space, count);
            self.seen.extend(batch.iter().cloned());
        }
        batch
    }

    fn tell(&mut self, space: &dyn Space, config: &Config, cost: Option<f64>) {
        self.seen.insert(config.clone());
        self.random.tell(space, config, cost);
        match cost {
            Some(cost) => self.costs.insert(config.clone(), cost),
            None => self.costs.remove(config),
        };
        if let Some((expected, changes)) = self.pending.remove(config) {
            let surprise = cost.map_or(HOPELESS, |cost| cost / expected).ln() / changes.len() as f64;
            changes.into_iter().for_each(|change| self.surprises.entry(change).or_default().push(surprise));
        }
    }
}
