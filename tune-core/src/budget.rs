//! Divides one budget among many searches, so that it most reduces their weighted total time.
//!
//! Each has a first round of half a batch. After that the next batch always goes to the one that is expected to save
//! the most time for what it costs. This module reads no clock: searches say what they spent.

use std::time::Duration;

use crate::Ending;

/// A search is expected to gain again what it gained in the later half of its trials, and this fraction more.
/// That is divided among its ties: many configurations as fast as the best have usually met the machine's limit.
const HOPED_GAIN: f64 = 0.1;
/// Gains thin out faster than in proportion to the trials made.
const THINNING: f64 = 1.5;
/// A final race is taken to cost as much as this many trials, and this part of its search's time.
const TRIALS_PER_RACE: u32 = 10;
const RACE_PART: f64 = 0.1;

/// The limits on all searches together. Those of earlier runs count among the trials.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub budget: Option<Duration>,
    pub trials: Option<usize>,
}

/// Where a search stands after a turn.
#[derive(Clone, Copy, Debug, Default)]
pub struct Turn {
    pub spent: Duration,
    /// So far.
    pub trials: usize,
    pub time_per_trial: Duration,
    pub best_seconds: f64,
    /// The configurations that are about as fast as the best, with that one.
    pub ties: usize,
    /// Why it is over, if it is.
    pub ending: Option<Ending>,
}

/// Numbered searches that can take turns.
pub trait Searches {
    type Error;

    /// How often each one's code runs.
    fn weights(&self) -> Vec<f64>;

    /// Lets a search try one batch that brings it to at most `until` trials.
    fn turn(&mut self, search: usize, until: usize) -> Result<Turn, Self::Error>;

    /// Decides the winner of one that has had a turn, and says how long that took.
    fn conclude(&mut self, search: usize, ending: Ending) -> Result<Duration, Self::Error>;

    fn is_interrupted(&self) -> bool;
}

/// A search that has begun and is not concluded.
struct OpenSearch {
    number: usize,
    weight: f64,
    /// The first round and each later one.
    turns: Vec<Turn>,
}

impl OpenSearch {
    fn latest(&self) -> &Turn {
        self.turns.last().expect("it has had a first round")
    }

    /// Generous, since what a race leaves goes to the searches that are still running.
    fn race_time(&self) -> Duration {
        let spent: Duration = self.turns.iter().map(|turn| turn.spent).sum();
        self.latest().time_per_trial * TRIALS_PER_RACE + spent.mul_f64(RACE_PART)
    }

    /// The weighted time that one more trial is expected to save.
    fn saving(&self) -> f64 {
        let Turn { trials, best_seconds, ties, .. } = *self.latest();
        let halfway = self.turns.iter().rfind(|turn| turn.trials <= trials / 2).unwrap_or(&self.turns[0]);
        let recent_gain = (1.0 - best_seconds / halfway.best_seconds).max(0.0);
        self.weight * best_seconds * (recent_gain + HOPED_GAIN)
            / ties.max(1) as f64
            / (trials.max(1) as f64).powf(THINNING)
    }
}

struct Scheduler<'a, S> {
    searches: &'a mut S,
    totals: Totals,
    running: Vec<OpenSearch>,
    spent: Duration,
    trials: usize,
}

/// Runs all `searches` to their end. Without totals, each runs alone before the next begins.
pub fn share_budget<S: Searches>(searches: &mut S, totals: Totals) -> Result<(), S::Error> {
    let (weights, has_totals) = (searches.weights(), totals.budget.is_some() || totals.trials.is_some());
    let mut scheduler = Scheduler { searches, totals, running: Vec::new(), spent: Duration::ZERO, trials: 0 };
    for (number, &weight) in weights.iter().enumerate() {
        if scheduler.searches.is_interrupted() {
            break;
        }
        let fair_share = scheduler.trials_left().div_ceil(weights.len() - number);
        scheduler.running.push(OpenSearch { number, weight, turns: Vec::new() });
        scheduler.turn(scheduler.running.len() - 1, fair_share)?;
        if !has_totals {
            scheduler.finish_running()?;
        }
    }
    scheduler.finish_running()
}

impl<S: Searches> Scheduler<'_, S> {
    fn trials_left(&self) -> usize {
        self.totals.trials.map_or(usize::MAX, |total| total.saturating_sub(self.trials))
    }

    /// What is left for trials, once the races that are still to come have been set aside.
    fn time_left(&self) -> Duration {
        let Some(budget) = self.totals.budget else { return Duration::MAX };
        let races = self.running.iter().map(OpenSearch::race_time).sum();
        budget.saturating_sub(self.spent).saturating_sub(races).div_f64(1.0 + RACE_PART)
    }

    /// The saving over the part of the totals that a trial uses up.
    fn urgency(&self, running: &OpenSearch) -> f64 {
        let of_time = self.totals.budget.map_or(0.0, |total| running.latest().time_per_trial.div_duration_f64(total));
        let of_trials = self.totals.trials.map_or(0.0, |total| 1.0 / total as f64);
        running.saving() / of_time.max(of_trials).max(f64::EPSILON)
    }

    fn finish_running(&mut self) -> Result<(), S::Error> {
        while !self.running.is_empty() {
            let urgencies: Vec<_> = self.running.iter().map(|running| self.urgency(running)).collect();
            let mut order: Vec<_> = (0..urgencies.len()).collect();
            order.sort_by(|&a, &b| urgencies[b].total_cmp(&urgencies[a]));
            let (most_urgent, least_urgent) = (order[0], order[order.len() - 1]);
            let Turn { trials, time_per_trial, .. } = *self.running[most_urgent].latest();
            let affordable = self.time_left().div_duration_f64(time_per_trial.max(Duration::from_nanos(1))) as usize;
            // The least urgent are concluded first, since their races may leave time for more.
            match (self.searches.is_interrupted(), self.trials_left(), affordable) {
                (true, ..) => self.conclude(most_urgent, Ending::Interrupted)?,
                (_, 0, _) => self.conclude(0, Ending::Trials)?,
                (.., 0) => self.conclude(least_urgent, Ending::Budget)?,
                (_, left, affordable) => self.turn(most_urgent, trials.saturating_add(left.min(affordable)))?,
            }
        }
        Ok(())
    }

    fn turn(&mut self, at: usize, until: usize) -> Result<(), S::Error> {
        let running = &mut self.running[at];
        let turn = self.searches.turn(running.number, until)?;
        self.trials += turn.trials.saturating_sub(running.turns.last().map_or(0, |earlier| earlier.trials));
        self.spent += turn.spent;
        running.turns.push(turn);
        turn.ending.map_or(Ok(()), |ending| self.conclude(at, ending))
    }

    fn conclude(&mut self, at: usize, ending: Ending) -> Result<(), S::Error> {
        self.spent += self.searches.conclude(self.running.remove(at).number, ending)?;
        Ok(())
    }
}
