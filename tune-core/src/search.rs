//! The one search loop: ask, build, run, tell, and a final race.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::{Builder, Config, Error, Measurement, Outcome, Purpose, Result, Runner, Space, Strategy, Timing, Trial};

/// The part of the budget that is kept for the final race.
const RACE_SHARE: f64 = 0.15;
const FINALISTS: usize = 4;
/// A finalist is at most this much slower than the best so far.
const FINALIST_MARGIN: f64 = 1.1;
/// Smaller differences are within the noise.
const CLEAR_GAIN: f64 = 0.99;
/// A recorded winner gives way only to this, so that records do not churn between near ties.
const GAIN_OVER_INCUMBENT: f64 = 0.97;
/// A race whose winner's samples spread more than this is run again.
const NOISY_SPREAD: f64 = 0.15;
const RACE_ROUNDS: usize = 24;

/// When a search ends.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub budget: Duration,
    /// Not counting the baseline.
    pub trials: usize,
    /// Trials in a row without a clear gain.
    pub patience: usize,
    /// Trials that are built and measured together.
    pub batch: usize,
}

/// Hears of each trial as soon as it is known.
pub trait Observer {
    fn trial(&mut self, trial: &Trial);

    /// Whether to stop with the best so far. It is asked between the steps of a search.
    fn is_interrupted(&self) -> bool {
        false
    }
}

/// Why a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Budget,
    Trials,
    Patience,
    /// The strategy had nothing more to try.
    Exhausted,
    Interrupted,
}

impl Display for Ending {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The result of a search.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub config: Config,
    pub seconds: f64,
    pub baseline_seconds: Option<f64>,
    pub trials: usize,
    /// Whether the machine was too busy for the race to be trusted, twice.
    pub noisy: bool,
    pub ending: Ending,
    /// Whether `config` is the incumbent, which nothing beat clearly.
    pub kept_incumbent: bool,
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

/// What a search has learnt. Scores are seconds, corrected for the machine's drift between batches.
struct Standings<Artifact> {
    scores: BTreeMap<Config, Option<f64>>,
    artifacts: BTreeMap<Config, Artifact>,
    since_gain: usize,
}

impl<Artifact> Standings<Artifact> {
    fn ranked(&self) -> Vec<(&Config, f64)> {
        let mut ranked: Vec<_> = self.scores.iter().filter_map(|(config, score)| Some((config, (*score)?))).collect();
        ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
        ranked
    }

    fn trials(&self) -> usize {
        self.scores.keys().filter(|config| !config.is_empty()).count()
    }
}

impl<Artifact: Clone> Search<'_, Artifact> {
    /// Finds the fastest configuration, without repeating the trials of an `earlier` search that was cut off.
    pub fn run(mut self, earlier: &[Trial]) -> Result<Verdict> {
        let start = Instant::now();
        let mut standings = Standings { scores: BTreeMap::new(), artifacts: BTreeMap::new(), since_gain: 0 };
        let in_space = |trial: &&Trial| self.space.canonical(&trial.config).as_ref() == Some(&trial.config);
        for trial in earlier.iter().filter(|trial| !trial.config.is_empty()).filter(in_space) {
            standings.scores.insert(trial.config.clone(), trial.outcome.seconds());
            self.strategy.tell(self.space, &trial.config, trial.outcome.seconds());
        }
        let incumbent = self.incumbent.filter(|config| !config.is_empty()).cloned();
        self.try_batch([Config::new()].into_iter().chain(incumbent).collect(), &mut standings)?;

        let searching = self.limits.budget.mul_f64(1.0 - RACE_SHARE);
        // Until a trial's cost is known, a small batch keeps a short budget.
        let (mut affordable, mut made) = (self.limits.batch.div_ceil(2), 0);
        let first_batch = Instant::now();
        let ending = loop {
            let trials_left = self.limits.trials.saturating_sub(standings.trials());
            let reasons = [
                (self.observer.is_interrupted(), Ending::Interrupted),
                (trials_left == 0, Ending::Trials),
                (standings.since_gain >= self.limits.patience, Ending::Patience),
                (affordable == 0, Ending::Budget),
            ];
            if let Some((_, ending)) = reasons.into_iter().find(|(holds, _)| *holds) {
                break ending;
            }
            let configs = self.strategy.ask(self.space, affordable.min(self.limits.batch).min(trials_left));
            if configs.is_empty() {
                break Ending::Exhausted;
            }
            made += configs.len();
            self.try_batch(configs, &mut standings)?;
            let each = first_batch.elapsed().as_secs_f64() / made as f64;
            affordable = (searching.saturating_sub(start.elapsed()).as_secs_f64() / each) as usize;
        };
        self.race(standings, ending)
    }

    /// Builds `configs`, reports those that fail to, and returns the others.
    fn build(
        &mut self,
        configs: Vec<Config>,
        purpose: Purpose,
        standings: &mut Standings<Artifact>,
    ) -> Result<(Vec<Config>, Vec<Artifact>)> {
        let (results, mut built) = (self.builder.build(&configs, purpose)?, (Vec::new(), Vec::new()));
        for (config, result) in configs.into_iter().zip(results) {
            match result {
                Ok(artifact) => built.extend([(config, artifact)]),
                Err(failure) => self.learn(Trial { config, outcome: Outcome::Failed(failure) }, 1.0, standings),
            }
        }
        Ok(built)
    }

    fn try_batch(&mut self, configs: Vec<Config>, standings: &mut Standings<Artifact>) -> Result<()> {
        let (configs, mut batch) = self.build(configs, Purpose::Trial, standings)?;
        if self.observer.is_interrupted() && standings.scores.contains_key(&Config::new()) {
            return Ok(());
        }
        // The baseline may be slow, and says little about the drift that fast variants see.
        let runnable = |(config, _): &(&Config, f64)| !config.is_empty() && standings.artifacts.contains_key(*config);
        let leader = standings.ranked().into_iter().find(runnable).map(|(config, score)| (config.clone(), score));
        batch.extend(leader.iter().map(|(config, _)| standings.artifacts[config].clone()));

        let outcomes = self.runner.run(&batch, Purpose::Trial, &self.timing)?;
        let mut drift = 1.0;
        if let Some((config, score)) = leader {
            match outcomes[configs.len()].clone() {
                // Halfway, because the leader's own time is noisy and was picked for being lucky.
                Outcome::Measured(now) => {
                    let settled = (score * now.seconds).sqrt();
                    drift = settled / now.seconds;
                    standings.scores.insert(config.clone(), Some(settled));
                    self.strategy.tell(self.space, &config, Some(settled));
                }
                outcome => self.learn(Trial { config, outcome }, 1.0, standings),
            }
        }
        for ((config, artifact), outcome) in configs.into_iter().zip(batch).zip(outcomes) {
            standings.artifacts.insert(config.clone(), artifact);
            self.learn(Trial { config, outcome }, drift, standings);
        }
        Ok(())
    }

    fn learn(&mut self, trial: Trial, drift: f64, standings: &mut Standings<Artifact>) {
        self.observer.trial(&trial);
        let score = trial.outcome.seconds().map(|seconds| seconds * drift);
        let best = standings.scores.values().flatten().copied().fold(f64::INFINITY, f64::min);
        if !trial.config.is_empty() {
            self.strategy.tell(self.space, &trial.config, score);
            let gained = score.is_some_and(|score| score < CLEAR_GAIN * best);
            standings.since_gain = if gained { 0 } else { standings.since_gain + 1 };
        }
        standings.scores.insert(trial.config, score);
    }

    /// Builds the best few whole, and times them against each other. Those that fail make room for the next.
    fn race(mut self, mut standings: Standings<Artifact>, ending: Ending) -> Result<Verdict> {
        let is_hurried = ending == Ending::Interrupted;
        loop {
            let ranked = standings.ranked();
            let &(_, best) = ranked.first().ok_or_else(|| Error::new("no configuration ran, not even the baseline"))?;
            let close = ranked.iter().filter(|(config, score)| !config.is_empty() && *score <= FINALIST_MARGIN * best);
            let baseline = ranked.iter().find(|(config, score)| config.is_empty() && *score <= 2.0 * best);
            let mut finalists: Vec<_> =
                baseline.into_iter().chain(close.take(if is_hurried { 1 } else { FINALISTS })).collect();
            let incumbent = ranked.iter().find(|it| Some(it.0) == self.incumbent && !finalists.contains(it));
            finalists.extend(incumbent);
            let finalists = finalists.into_iter().map(|(config, _)| (*config).clone());

            let (configs, batch) = self.build(finalists.collect(), Purpose::Final, &mut standings)?;
            let mut results = self.heat(&configs, &batch, is_hurried, &mut standings)?;
            let is_noisy =
                |results: &[(Config, Measurement)]| results.first().is_some_and(|it| it.1.spread > NOISY_SPREAD);
            if is_noisy(&results) && !is_hurried {
                results = self.heat(&configs, &batch, is_hurried, &mut standings)?;
            }
            // A finalist that failed may have kept a sound variant out of the race.
            let Some((config, winner)) = results.first().filter(|_| results.len() == configs.len()) else { continue };
            let raced_baseline = results.iter().find(|(config, _)| config.is_empty()).map(|(_, it)| it.seconds);
            return Ok(Verdict {
                config: config.clone(),
                seconds: winner.seconds,
                baseline_seconds: raced_baseline.or(standings.scores[&Config::new()]),
                trials: standings.trials(),
                noisy: is_noisy(&results),
                ending,
                kept_incumbent: Some(config) == self.incumbent,
            });
        }
    }

    /// Returns those that finish, the winner first. The incumbent and the baseline win unless clearly beaten.
    fn heat(
        &mut self,
        configs: &[Config],
        batch: &[Artifact],
        is_hurried: bool,
        standings: &mut Standings<Artifact>,
    ) -> Result<Vec<(Config, Measurement)>> {
        let allowance = self.limits.budget.mul_f64(RACE_SHARE / 2.0);
        let thorough = Timing { repeat: self.timing.repeat.max(RACE_ROUNDS), allowance, ..self.timing };
        let timing = if is_hurried { self.timing } else { thorough };
        let mut results = Vec::new();
        for (config, outcome) in configs.iter().cloned().zip(self.runner.run(batch, Purpose::Final, &timing)?) {
            match outcome {
                Outcome::Measured(measurement) => results.push((config, measurement)),
                outcome => self.learn(Trial { config, outcome }, 1.0, standings),
            }
        }
        let cost = |(config, it): &(Config, Measurement)| match config {
            _ if Some(config) == self.incumbent => it.seconds * GAIN_OVER_INCUMBENT,
            _ if config.is_empty() => it.seconds * CLEAR_GAIN,
            _ => it.seconds,
        };
        results.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
        Ok(results)
    }
}
