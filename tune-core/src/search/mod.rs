//! The one search loop: ask, build, run, tell, and a final race.

mod leaderboard;
mod limits;
mod queued;
mod race;

use std::time::Duration;

use self::leaderboard::Leaderboard;
pub use self::limits::{Ending, Limits};
use crate::{Builder, Config, Lineup, Outcome, Purpose, Result, Runner, Space, Strategy, Timing, Trial};

/// The part of the budget that is kept for the final race.
const RACE_SHARE: f64 = 0.15;
/// Smaller differences are within the noise.
const CLEAR_GAIN: f64 = 0.99;
/// One of the best so far is timed again for each so many trials of a batch.
const TRIALS_PER_LEADER: usize = 6;
const MAX_LEADERS: usize = 3;
/// A leader was picked for being lucky, by up to about this much. Any more of a change in its time is drift.
const LUCK: f64 = 0.03;

/// Hears of each trial as soon as it is known.
pub trait Observer {
    fn trial(&mut self, trial: &Trial);

    /// Whether to stop with the best so far. It is asked between the steps of a search.
    fn is_interrupted(&self) -> bool {
        false
    }
}

/// The result of a search.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub config: Config,
    pub seconds: f64,
    pub baseline_seconds: Option<f64>,
    pub trials: usize,
    /// The greater [spread](crate::Measurement::spread) of those two times.
    pub noise: f64,
    pub ending: Ending,
    /// Whether `config` is the incumbent, which nothing beat clearly.
    pub kept_incumbent: bool,
    /// All that passed the final, with their seconds, the winner first.
    pub finalists: Vec<(Config, f64)>,
}

/// The parts of one search.
pub struct Search<'a, Artifact> {
    pub space: &'a dyn Space,
    pub strategy: &'a mut dyn Strategy,
    pub builder: &'a mut dyn Builder<Artifact = Artifact>,
    pub runner: &'a mut dyn Runner<Artifact>,
    pub observer: &'a mut dyn Observer,
    pub limits: Limits,
    pub timing: Timing,
    /// The winner of an earlier search. It is always raced, and stays unless it is clearly beaten.
    pub incumbent: Option<&'a Config>,
}

/// How far a search has come. It lets several searches take turns.
pub struct Progress<Artifact> {
    leaderboard: Leaderboard<Artifact>,
    spent: Duration,
    /// The trials of this run, and the time of their batches.
    made: (usize, Duration),
}

impl<Artifact> Progress<Artifact> {
    /// With those of earlier runs, and those that are still being measured.
    pub fn trials(&self) -> usize {
        self.leaderboard.trials() + self.leaderboard.pending.len()
    }

    pub fn best_seconds(&self) -> Option<f64> {
        self.leaderboard.best()
    }

    pub fn ties(&self) -> usize {
        self.leaderboard.within(1.0 + LUCK)
    }

    pub fn time_per_trial(&self) -> Option<Duration> {
        self.made.1.checked_div(self.made.0.try_into().ok()?)
    }
}

impl<Artifact: Clone> Search<'_, Artifact> {
    /// Finds the fastest configuration, without repeating the trials of an `earlier` search that was cut off.
    pub fn run(mut self, earlier: &[Trial]) -> Result<Verdict> {
        let mut progress = self.begin(earlier)?;
        loop {
            if let Some(ending) = self.advance(&mut progress, usize::MAX)? {
                return self.conclude(progress, ending);
            }
        }
    }

    /// Takes in the `earlier` trials, and times the baseline and the incumbent.
    pub fn begin(&mut self, earlier: &[Trial]) -> Result<Progress<Artifact>> {
        let (start, mut leaderboard) = (self.runner.now(), Leaderboard::default());
        let in_space = |trial: &&Trial| self.space.canonical(&trial.config).as_ref() == Some(&trial.config);
        for trial in earlier.iter().filter(|trial| !trial.config.is_empty()).filter(in_space) {
            self.score(&trial.config, &trial.outcome, 1.0, &mut leaderboard);
        }
        self.collect(false, &mut leaderboard)?;
        let incumbent = self.incumbent.filter(|config| !config.is_empty());
        incumbent.inspect(|config| self.strategy.start_from(self.space, config));
        self.try_batch([Config::new()].into_iter().chain(incumbent.cloned()).collect(), &mut leaderboard)?;
        leaderboard.since_gain = 0;
        Ok(Progress { leaderboard, spent: self.runner.now() - start, made: (0, Duration::ZERO) })
    }

    /// Tries one batch of at most `most` configurations, and says why the search is over if it is.
    pub fn advance(&mut self, progress: &mut Progress<Artifact>, most: usize) -> Result<Option<Ending>> {
        if self.runner.queue().is_some() {
            return self.advance_queued(progress, most);
        }
        let (start, count) = (self.runner.now(), self.room(progress));
        if let Ok(count) = count.map(|count| count.min(most))
            && count > 0
        {
            let configs = self.strategy.ask(self.space, count);
            if configs.is_empty() {
                return Ok(Some(Ending::Exhausted));
            }
            progress.made.0 += configs.len();
            self.try_batch(configs, &mut progress.leaderboard)?;
            let spent = self.runner.now() - start;
            progress.made.1 += spent;
            progress.spent += spent;
        }
        Ok(self.room(progress).err())
    }

    /// How many trials the limits allow in the next batch, or which allows none.
    fn room(&self, progress: &Progress<Artifact>) -> Result<usize, Ending> {
        let Limits { budget, trials, patience, batch } = self.limits;
        let time_left = budget.mul_f64(1.0 - RACE_SHARE).saturating_sub(progress.spent);
        // Until a trial's cost is known, a small batch keeps a short budget.
        let affordable =
            progress.time_per_trial().map(|each| time_left.div_duration_f64(each.max(Duration::from_nanos(1))));
        let pending = progress.leaderboard.pending.len();
        let rooms = [
            (if self.observer.is_interrupted() { 0 } else { batch }, Ending::Interrupted),
            (trials.saturating_sub(progress.trials()), Ending::Trials),
            (if progress.leaderboard.since_gain < patience { batch } else { 0 }, Ending::Patience),
            (affordable.map_or(batch.div_ceil(2), |count| (count as usize).saturating_sub(pending)), Ending::Budget),
        ];
        match rooms.into_iter().min_by_key(|(room, _)| *room).expect("there are limits") {
            (0, ending) => Err(ending),
            (room, _) => Ok(room),
        }
    }

    /// Builds those of `configs` that have no artifact yet, and reports those that fail to.
    fn build_trials(&mut self, configs: &[Config], leaderboard: &mut Leaderboard<Artifact>) -> Result<()> {
        let unbuilt = configs.iter().filter(|config| !leaderboard.artifacts.contains_key(*config)).cloned().collect();
        let built = self.build(unbuilt, Purpose::Trial, leaderboard)?;
        leaderboard.artifacts.extend(built);
        Ok(())
    }

    /// Builds `configs`, reports those that fail to, and returns the others.
    fn build(
        &mut self,
        configs: Vec<Config>,
        purpose: Purpose,
        leaderboard: &mut Leaderboard<Artifact>,
    ) -> Result<Vec<(Config, Artifact)>> {
        let (results, mut built) = (self.builder.build(&configs, purpose)?, Vec::new());
        for (config, result) in configs.into_iter().zip(results) {
            match result {
                Ok(artifact) => built.push((config, artifact)),
                Err(failure) => self.learn(Trial { config, outcome: Outcome::Failed(failure) }, 1.0, leaderboard),
            }
        }
        Ok(built)
    }

    /// Times `new` beside the best so far, whose change of pace tells how the machine has drifted.
    fn try_batch(&mut self, new: Vec<Config>, leaderboard: &mut Leaderboard<Artifact>) -> Result<()> {
        let is_first = new.contains(&Config::new());
        let for_machines = usize::from(self.runner.queue().is_some());
        let count = if is_first { for_machines } else { new.len().div_ceil(TRIALS_PER_LEADER).min(MAX_LEADERS) };
        let mut leaders = leaderboard.best_variants(count);
        leaderboard.note_leader(leaders.first());
        leaders.retain(|(config, _)| !new.contains(config));
        let lineup = self.build_lineup(Lineup { new, leaders }, leaderboard)?;
        if !is_first && self.observer.is_interrupted() {
            return Ok(());
        }
        let outcomes = self.runner.run(&leaderboard.batch(&lineup), Purpose::Trial, &self.timing)?;
        self.learn_batch(lineup, outcomes, None, leaderboard);
        Ok(())
    }

    /// `lineup` without those that fail to build.
    fn build_lineup(&mut self, mut lineup: Lineup, leaderboard: &mut Leaderboard<Artifact>) -> Result<Lineup> {
        self.build_trials(&lineup.configs().cloned().collect::<Vec<_>>(), leaderboard)?;
        lineup.new.retain(|config| leaderboard.artifacts.contains_key(config));
        lineup.leaders.retain(|(config, _)| leaderboard.artifacts.contains_key(config));
        Ok(lineup)
    }

    /// `machine` is the one that a queue names.
    fn learn_batch(
        &mut self,
        Lineup { new, leaders }: Lineup,
        mut outcomes: Vec<Outcome>,
        machine: Option<String>,
        leaderboard: &mut Leaderboard<Artifact>,
    ) {
        let of_leaders = outcomes.split_off(new.len());
        let again: Vec<_> = leaders.into_iter().zip(of_leaders).collect();
        let changes: Vec<_> =
            again.iter().filter_map(|((_, score), now)| Some((score / now.seconds()?).ln())).collect();
        let change = changes.iter().sum::<f64>() / changes.len().max(1) as f64;
        let (is_spread, is_queued) = (self.runner.queue().is_some(), machine.is_some());
        // What a machine's known pace explains is no luck. At first all of the change is put down to its pace.
        let known = machine.as_ref().and_then(|machine| leaderboard.paces.get(machine).copied());
        let pace = known.unwrap_or(if is_spread { change } else { 0.0 });
        let drift = (change - ((change - pace) / 2.0).clamp(-LUCK, LUCK)).exp();
        leaderboard.paces.extend(machine.filter(|_| !changes.is_empty()).map(|machine| (machine, pace)));
        for ((config, score), outcome) in again {
            match outcome.seconds() {
                // It has failed since this batch was sent.
                _ if leaderboard.score(&config).is_none() => {}
                // Halfway between its old and its new place among the leaders.
                Some(now) => self.score(
                    &config,
                    &outcome,
                    drift * ((score / now).ln() - change).midpoint(0.0).exp(),
                    leaderboard,
                ),
                None => self.learn(Trial { config, outcome }, 1.0, leaderboard),
            }
        }
        // The log must not mix the paces of several machines, so it gets their times as converted.
        let (conversion, drift) = if is_spread { (drift, 1.0) } else { (1.0, drift) };
        for (config, mut outcome) in new.into_iter().zip(outcomes) {
            if let Outcome::Measured(measurement) = &mut outcome {
                measurement.seconds *= conversion;
            }
            // An earlier run's batch may repeat one of this run's.
            if !(is_queued && leaderboard.has(&config)) {
                self.learn(Trial { config, outcome }, drift, leaderboard);
            }
        }
    }

    fn learn(&mut self, trial: Trial, drift: f64, leaderboard: &mut Leaderboard<Artifact>) {
        self.observer.trial(&trial);
        let best = leaderboard.best().unwrap_or(f64::INFINITY);
        let gained = trial.outcome.seconds().is_some_and(|seconds| seconds * drift < CLEAR_GAIN * best);
        leaderboard.since_gain = if gained { 0 } else { leaderboard.since_gain + 1 };
        self.score(&trial.config, &trial.outcome, drift, leaderboard);
    }

    fn score(&mut self, config: &Config, outcome: &Outcome, drift: f64, leaderboard: &mut Leaderboard<Artifact>) {
        let score = outcome.seconds().map(|seconds| seconds * drift);
        leaderboard.set(config, score);
        if !config.is_empty() {
            self.strategy.tell(self.space, config, score);
            if let Outcome::Measured(measurement) = outcome {
                self.strategy.tell_error(config, measurement.spread / (measurement.samples.max(1) as f64).sqrt());
            }
        }
    }
}
