//! Decides the winner. The best scores owe much to luck, so many are timed again, and the best of those built whole.

use super::leaderboard::Leaderboard;
use super::limits::Ending;
use super::{CLEAR_GAIN, Progress, RACE_SHARE, Search, Verdict};
use crate::{Config, Error, Measurement, Outcome, Purpose, Result, Timing, Trial};

/// The best few and the latest few that once led meet in a heat, if their scores are within this of the best.
const BEST_IN_HEAT: usize = 10;
const PAST_LEADERS_IN_HEAT: usize = 4;
const HEAT_MARGIN: f64 = 1.25;
const HEAT_ROUNDS: usize = 16;
const FINALISTS: usize = 3;
const FINALIST_MARGIN: f64 = 1.1;
const FINAL_ROUNDS: usize = 24;
/// The baseline is raced if it is at most this much slower.
const BASELINE_MARGIN: f64 = 2.0;
/// A recorded winner gives way only to this, so that records do not churn between near ties.
const GAIN_OVER_INCUMBENT: f64 = 0.97;
/// Variants that are at most this much slower than the best with warm caches tie with it, and race from memory.
const TIE: f64 = 1.04;
/// Times from memory vary more, so there the warm order gives way only to this.
const GAIN_FROM_MEMORY: f64 = 0.95;
const TIE_BREAK_ROUNDS: usize = 8;
/// A final whose winner's samples spread more than this is run again.
const NOISY_SPREAD: f64 = 0.15;

/// Those that finished, the winner first.
type Results = Vec<(Config, Measurement)>;

fn is_noisy(results: &Results) -> bool {
    results.first().is_some_and(|(_, winner)| winner.spread > NOISY_SPREAD)
}

impl<Artifact: Clone> Search<'_, Artifact> {
    /// Races the best. After an interrupt only one challenger is built, and timed briefly.
    pub fn conclude(&mut self, progress: Progress<Artifact>, ending: Ending) -> Result<Verdict> {
        let (mut leaderboard, is_hurried) = (progress.leaderboard, ending == Ending::Interrupted);
        self.drain(&mut leaderboard)?;
        let mut qualified = if is_hurried { Vec::new() } else { self.heat(&mut leaderboard)? };
        let timing = if is_hurried { self.timing } else { self.thorough(FINAL_ROUNDS) };
        loop {
            let finalists = self.finalists(&qualified, if is_hurried { 1 } else { FINALISTS }, &leaderboard)?;
            let (count, built) = (finalists.len(), self.build(finalists, Purpose::Final, &mut leaderboard)?);
            let mut results = self.race(&built, Purpose::Final, &timing, &mut leaderboard)?;
            if is_noisy(&results) && !is_hurried {
                results = self.race(&built, Purpose::Final, &timing, &mut leaderboard)?;
            }
            if results.len() == count && !is_hurried {
                self.break_tie(&mut results, &built, &mut leaderboard)?;
            }
            // A finalist that failed may have kept a sound variant out of the race.
            let Some((config, winner)) = results.first().filter(|_| results.len() == count) else {
                qualified.retain(|(config, _)| leaderboard.score(config).is_some());
                continue;
            };
            let (config, winner) = (config.clone(), *winner);
            let baseline = match results.iter().find(|(config, _)| config.is_empty()) {
                Some((_, raced)) => Some(*raced),
                None if is_hurried => None,
                None => self.baseline_beside(&config, winner.seconds, &built, &leaderboard)?,
            };
            // This race may have run on a machine with another pace than the scores have.
            let pace =
                leaderboard.score(&config).filter(|_| self.runner.queue().is_some()).map(|it| winner.seconds / it);
            let scored_baseline = leaderboard.score(&Config::new()).map(|score| score * pace.unwrap_or(1.0));
            return Ok(Verdict {
                seconds: winner.seconds,
                baseline_seconds: baseline.map(|it| it.seconds).or(scored_baseline),
                trials: leaderboard.trials(),
                noise: winner.spread.max(baseline.map_or(0.0, |it| it.spread)),
                ending,
                kept_incumbent: Some(&config) == self.incumbent,
                config,
                finalists: results.into_iter().map(|(config, it)| (config, it.seconds)).collect(),
            });
        }
    }

    /// The baseline at the pace at which the `winner` took `seconds`.
    ///
    /// Its score is from the start of the search, when the machine may have been busier. So the two take turns.
    fn baseline_beside(
        &mut self,
        winner: &Config,
        seconds: f64,
        built: &[(Config, Artifact)],
        leaderboard: &Leaderboard<Artifact>,
    ) -> Result<Option<Measurement>> {
        let baseline = leaderboard.score(&Config::new()).and(leaderboard.artifacts.get(&Config::new()));
        let (Some(baseline), Some((_, winner))) = (baseline, built.iter().find(|(config, _)| config == winner)) else {
            return Ok(None);
        };
        let timing = Timing { allowance: self.thorough(0).allowance, ..self.timing };
        Ok(match self.runner.run(&[baseline.clone(), winner.clone()], Purpose::Trial, &timing)?[..] {
            [Outcome::Measured(baseline), Outcome::Measured(again)] => {
                // On one machine, a slower second time of the winner is only noise.
                let pace = if self.runner.queue().is_some() { seconds / again.seconds } else { 1.0 };
                Some(Measurement { seconds: baseline.seconds * pace, ..baseline })
            }
            _ => None,
        })
    }

    fn thorough(&self, rounds: usize) -> Timing {
        let allowance = self.limits.budget.mul_f64(RACE_SHARE / 3.0);
        Timing { repeat: self.timing.repeat.max(rounds), allowance, ..self.timing }
    }

    /// The variants that may be the best with their new times, the best first. None if all can be finalists anyway.
    fn heat(&mut self, leaderboard: &mut Leaderboard<Artifact>) -> Result<Vec<(Config, f64)>> {
        let mut entrants: Vec<_> = leaderboard.best_variants(BEST_IN_HEAT).into_iter().map(|it| it.0).collect();
        let past = leaderboard.past_leaders.iter().rev().filter(|config| !entrants.contains(config));
        entrants.extend(past.take(PAST_LEADERS_IN_HEAT).cloned().collect::<Vec<_>>());
        let limit = HEAT_MARGIN * leaderboard.best().unwrap_or(0.0);
        entrants.retain(|config| leaderboard.score(config).is_some_and(|score| score <= limit));
        if entrants.len() <= FINALISTS {
            return Ok(Vec::new());
        }
        self.build_trials(&entrants, leaderboard)?;
        let with_artifact = |config: Config| leaderboard.artifacts.get(&config).cloned().map(|it| (config, it));
        let built: Vec<_> = entrants.into_iter().filter_map(with_artifact).collect();
        let mut results = self.race(&built, Purpose::Trial, &self.thorough(HEAT_ROUNDS), leaderboard)?;
        results.sort_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds));
        self.break_tie(&mut results, &built, leaderboard)?;
        Ok(results.into_iter().map(|(config, it)| (config, it.seconds)).collect())
    }

    /// Among the `results` that tie with the best, puts those first that are about the fastest from memory.
    ///
    /// A program whose weights exceed the caches may run twice as fast with one of them as with another.
    fn break_tie(
        &mut self,
        results: &mut Results,
        built: &[(Config, Artifact)],
        leaderboard: &mut Leaderboard<Artifact>,
    ) -> Result<()> {
        let best = results.iter().map(|(_, it)| it.seconds).fold(f64::INFINITY, f64::min);
        let ties = |config: &Config| results.iter().any(|(own, it)| own == config && it.seconds <= TIE * best);
        let tied: Vec<_> = built.iter().filter(|(config, _)| ties(config)).cloned().collect();
        if tied.len() < 2 || !self.runner.breaks_ties() {
            return Ok(());
        }
        let streamed = self.race(&tied, Purpose::TieBreak, &self.thorough(TIE_BREAK_ROUNDS), leaderboard)?;
        results.retain(|(config, _)| leaderboard.score(config).is_some());
        let fastest = streamed.iter().map(|(_, it)| it.seconds).fold(f64::INFINITY, f64::min);
        let keeps_up = |config: &Config| {
            streamed.iter().any(|(own, it)| own == config && GAIN_FROM_MEMORY * it.seconds <= fastest)
        };
        results.sort_by_key(|(config, _)| !keeps_up(config));
        Ok(())
    }

    /// The first `count` of those that `qualified`, or else of the leaderboard, with the baseline and the incumbent.
    fn finalists(
        &self,
        qualified: &[(Config, f64)],
        count: usize,
        leaderboard: &Leaderboard<Artifact>,
    ) -> Result<Vec<Config>> {
        let best = leaderboard.best().ok_or_else(|| Error::new("no configuration ran, not even the baseline"))?;
        let (ranked, lead) = match qualified {
            [] => (leaderboard.best_variants(count), best),
            [(_, lead), ..] => (qualified.to_vec(), *lead),
        };
        let baseline = leaderboard.score(&Config::new()).filter(|&score| score <= BASELINE_MARGIN * best);
        let close = ranked.into_iter().take(count).filter(|(_, seconds)| *seconds <= FINALIST_MARGIN * lead);
        let mut finalists: Vec<_> = baseline.map(|_| Config::new()).into_iter().chain(close.map(|it| it.0)).collect();
        let incumbent = self.incumbent.filter(|it| leaderboard.score(it).is_some() && !finalists.contains(it));
        finalists.extend(incumbent.cloned());
        Ok(finalists)
    }

    /// The incumbent and the baseline win unless they are clearly beaten.
    fn race(
        &mut self,
        built: &[(Config, Artifact)],
        purpose: Purpose,
        timing: &Timing,
        leaderboard: &mut Leaderboard<Artifact>,
    ) -> Result<Results> {
        let (configs, batch): (Vec<_>, Vec<_>) = built.iter().cloned().unzip();
        let mut results = Vec::new();
        for (config, outcome) in configs.into_iter().zip(self.runner.run(&batch, purpose, timing)?) {
            match outcome {
                Outcome::Measured(measurement) => results.push((config, measurement)),
                outcome => self.learn(Trial { config, outcome }, 1.0, leaderboard),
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
