//! A learned model ranks the candidates that evolution proposes.

mod algebra;
mod pool;
mod priors;
mod process;
mod scores;
mod similarity;
mod surrogate;

use self::pool::Preference::{self, Anywhere, Best, Rival, Suggested};
use self::pool::{Pool, Sources};
use self::priors::Priors;
use super::history::History;
use super::opening::Opening;
use crate::{Config, Space, Strategy};

/// Trials before the model is asked, unless related searches have taught it already.
const OPENING: usize = 8;
/// Suggestions that a model stands behind are worth more trials than random ones.
const OPENING_WITH_ESTIMATES: usize = 12;
/// The turns that `auto` takes: where the space has estimates, and elsewhere once the model has had its run.
const TURNS_WITH_ESTIMATES: [Preference; 6] = [Anywhere, Best, Rival, Anywhere, Suggested, Rival];
const LATER_TURNS: [Preference; 6] = [Best, Anywhere, Anywhere, Anywhere, Anywhere, Anywhere];
const LATER_FROM: usize = 48;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Guidance {
    TrialsAlone,
    /// The space's estimates and local searches too.
    Everything,
}

pub(super) struct Model {
    seed: u64,
    guidance: Guidance,
    history: History,
    opening: Opening,
    priors: Priors,
    /// Made once the opening is over.
    pool: Option<Pool>,
}

impl Model {
    pub fn new(seed: u64, guidance: Guidance) -> Self {
        let (history, priors) = Default::default();
        Self { seed, guidance, history, opening: Opening::new(seed), priors, pool: None }
    }

    fn is_opening(&self, space: &dyn Space) -> bool {
        let has_estimates =
            || self.history.entries.first().is_some_and(|it| space.estimate(&it.point.config).is_some());
        let length = match self.opening.recalled_count() {
            _ if self.pool.is_some() => 0,
            recalled if self.priors.knows_related() => recalled,
            recalled => recalled.max(if has_estimates() { OPENING_WITH_ESTIMATES } else { OPENING }),
        };
        self.history.entries.len() < length || self.history.told == 0
    }

    fn preference(&self) -> Preference {
        match (self.guidance, self.priors.good_estimate, self.history.entries.len()) {
            (Guidance::Everything, Some(_), number) => TURNS_WITH_ESTIMATES[number % TURNS_WITH_ESTIMATES.len()],
            (Guidance::Everything, None, number @ LATER_FROM..) => LATER_TURNS[number % LATER_TURNS.len()],
            _ => Anywhere,
        }
    }

    fn prepare_pool(&mut self, space: &dyn Space) {
        if self.pool.is_none() && self.guidance == Guidance::Everything {
            let estimates = self.history.best(OPENING).into_iter().filter_map(|point| space.estimate(&point.config));
            self.priors.good_estimate = estimates.reduce(f64::min).filter(|estimate| *estimate > 0.0);
        }
        let sources = Sources { space, priors: &self.priors, history: &self.history };
        match &mut self.pool {
            Some(pool) => pool.learn(sources),
            None => self.pool = Some(Pool::new(sources, self.opening.rest(space), self.seed)),
        }
    }
}

impl Strategy for Model {
    fn ask(&mut self, space: &dyn Space, count: usize) -> Vec<Config> {
        let (mut batch, mut is_prepared) = (Vec::new(), false);
        while batch.len() < count {
            if !is_prepared && !self.is_opening(space) {
                self.prepare_pool(space);
                is_prepared = true;
            }
            let (history, preference) = (&self.history, self.preference());
            let sources = Sources { space, priors: &self.priors, history };
            let picked =
                self.pool.as_mut().filter(|_| is_prepared).and_then(|pool| pool.pick(sources, count, preference));
            // The pool has to meet a point that it did not pick before it picks again.
            is_prepared &= picked.is_some();
            let Some(point) = picked.or_else(|| self.opening.next(space, history)) else { break };
            batch.push(self.history.hand_out(point));
        }
        batch
    }

    fn tell(&mut self, space: &dyn Space, config: &Config, cost: Option<f64>) {
        self.history.tell(space, config, cost);
    }

    fn recall(&mut self, space: &dyn Space, results: &[(Config, Option<f64>)]) {
        self.opening.recall(space, results);
        self.priors.recall(space, results);
        self.pool = None;
    }
}
