//! The model of one search: how well a point is expected to do, how sure that is, and whether it will fail.
//!
//! It holds a bounded window of the trials, so that the five thousandth trial costs no more than the two hundredth.
//! The window holds the best trials, the latest, and a sample of the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use fastrand::Rng;

use super::algebra::dot;
use super::priors::{Priors, first_guess};
use super::process::{Fitter, Process, Projection};
use super::scores::{expected_excess, scores};
use super::similarity::{Features, Similarity};
use crate::Space;
use crate::strategy::history::{History, TrialState};
use crate::strategy::point::Point;

/// Trials in the window after a refit, and of those, how many the parameters are fitted to.
const WINDOW: usize = 128;
const FITTED: usize = 64;
const FEWEST_FITTED: usize = 6;
/// A refit is due when the trials have grown by this fraction, or by this many.
const REFIT_GROWTH: f64 = 0.12;
const REFIT_GAP: usize = 32;
const FITTING_STEPS: (usize, usize) = (2, 5);
/// A fitted model is surer than it should be.
const DOUBT: f64 = 1.3;
/// Keeps the variance above zero while all scores are alike.
const PRIOR_SQUARES: f64 = 0.01;
const MIN_CHANCE: f64 = 0.02;
const RIVALS: usize = 2;
/// Points this far apart are expected to share little more than half of their scores' deviations.
const UNLIKE: f64 = 0.5;

pub struct Candidate {
    pub point: Rc<Point>,
    features: Features,
    projection: Projection,
    /// Its expected score, less the best so far.
    lead: f64,
    /// That it does not fail.
    chance: f64,
    /// The gain that is expected of trying it.
    pub merit: f64,
}

pub struct Surrogate {
    similarity: Similarity,
    fitter: Fitter,
    process: Process,
    /// The process's points, with their numbers in the history.
    window: Vec<(usize, Features)>,
    /// How many entries of the history it has met, and how many had been told at the last refit.
    met: usize,
    told_at_refit: usize,
    /// Scores and failures, from [`Process::whiten`].
    scores: Vec<f64>,
    failures: Vec<f64>,
    /// What turns a prediction into a lead.
    offset: f64,
    variance: f64,
}

impl Surrogate {
    pub fn new(similarity: Similarity) -> Self {
        let (fitter, process, window, scores, failures) = Default::default();
        Self {
            similarity,
            fitter,
            process,
            window,
            met: 0,
            told_at_refit: 0,
            scores,
            failures,
            offset: 0.0,
            variance: 1.0,
        }
    }

    /// Takes in all that `history` holds, and revises the `candidates`.
    pub fn learn(
        &mut self,
        space: &dyn Space,
        priors: &Priors,
        history: &History,
        candidates: &mut [Candidate],
        rng: &mut Rng,
    ) {
        let gap = ((self.told_at_refit as f64 * REFIT_GROWTH) as usize).min(REFIT_GAP);
        if self.met < history.entries.len() || history.told > self.told_at_refit + gap {
            self.choose_window(space, priors, history, rng);
            self.refit(history);
            candidates.iter_mut().for_each(|it| it.projection = self.process.project(&self.similarity, &it.features));
        }
        let (targets, offset) = self.targets(history);
        let states = self.window.iter().map(|(number, _)| history.entries[*number].state);
        self.failures = self
            .process
            .whiten(states.map(|it| (it != TrialState::Pending).then_some(f64::from(it == TrialState::Failed))));
        let told = targets.iter().flatten().count();
        (self.scores, self.offset) = (self.process.whiten(targets.into_iter()), offset);
        self.variance = (dot(&self.scores, &self.scores) + PRIOR_SQUARES) / (told + 1) as f64;
        candidates.iter_mut().for_each(|candidate| self.predict(candidate));
    }

    /// The best, the latest and a sample of the rest, in an order that mixes them. Those that are pending come last.
    fn choose_window(&mut self, space: &dyn Space, priors: &Priors, history: &History, rng: &mut Rng) {
        let count = history.entries.len();
        let mut numbers: BTreeSet<_> =
            history.ranked().take(WINDOW / 2).chain((0..count).rev().take(WINDOW / 4)).collect();
        while numbers.len() < WINDOW.min(count) {
            numbers.insert(rng.usize(..count));
        }
        let best: BTreeSet<_> = history.ranked().take(FITTED / 2).collect();
        let mut numbers = Vec::from_iter(numbers);
        rng.shuffle(&mut numbers);
        numbers.sort_by_cached_key(|number| {
            (history.entries[*number].state == TrialState::Pending, !best.contains(number))
        });

        let mut known: BTreeMap<_, _> = self.window.drain(..).collect();
        let describe = |number: usize| priors.features(space, &self.similarity, &history.entries[number].point);
        self.window = numbers.into_iter().map(|it| (it, known.remove(&it).unwrap_or_else(|| describe(it)))).collect();
        self.met = count;
    }

    fn refit(&mut self, history: &History) {
        let points: Vec<_> = self.window.iter().map(|(_, features)| features).collect();
        let targets: Vec<_> = self.targets(history).0.into_iter().flatten().take(FITTED).collect();
        if targets.len() >= FEWEST_FITTED {
            for _ in 0..(history.told - self.told_at_refit).clamp(FITTING_STEPS.0, FITTING_STEPS.1) {
                self.fitter.step(&mut self.similarity, &points[..targets.len()], &targets);
            }
        }
        (self.process, self.told_at_refit) = (Process::of(&self.similarity, &points), history.told);
    }

    /// What the priors leaves unexplained of each score, around zero, and the offset that goes with it.
    fn targets(&self, history: &History) -> (Vec<Option<f64>>, f64) {
        let scores = scores(&self.window.iter().map(|(number, _)| history.entries[*number].state).collect::<Vec<_>>());
        let best = scores.iter().flatten().copied().fold(0.0, f64::max);
        let rests: Vec<_> =
            scores.iter().zip(&self.window).map(|(score, it)| Some((*score)? - first_guess(&it.1))).collect();
        let mean = rests.iter().flatten().sum::<f64>() / rests.iter().flatten().count().max(1) as f64;
        (rests.into_iter().map(|rest| Some(rest? - mean)).collect(), mean - best)
    }

    /// The best trials that are unlike all better ones, apart from the very best.
    pub fn runners_up(&self, history: &History) -> Vec<Rc<Point>> {
        let mut ranked: Vec<_> =
            self.window.iter().filter_map(|it| Some((history.entries[it.0].state.cost()?, it))).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut peaks: Vec<&(usize, Features)> = Vec::new();
        for (_, trial) in ranked {
            if peaks.len() <= RIVALS && peaks.iter().all(|peak| self.similarity.distance(&peak.1, &trial.1) > UNLIKE) {
                peaks.push(trial);
            }
        }
        peaks.into_iter().skip(1).map(|(number, _)| history.entries[*number].point.clone()).collect()
    }

    pub fn candidate(&self, space: &dyn Space, priors: &Priors, point: Rc<Point>) -> Candidate {
        let features = priors.features(space, &self.similarity, &point);
        let projection = self.process.project(&self.similarity, &features);
        let mut candidate = Candidate { point, features, projection, lead: 0.0, chance: 1.0, merit: 0.0 };
        self.predict(&mut candidate);
        candidate
    }

    fn predict(&self, candidate: &mut Candidate) {
        candidate.lead = candidate.projection.mean(&self.scores) + first_guess(&candidate.features) + self.offset;
        candidate.chance = (1.0 - candidate.projection.mean(&self.failures)).clamp(MIN_CHANCE, 1.0);
        self.rate(candidate);
    }

    fn rate(&self, candidate: &mut Candidate) {
        let deviation = DOUBT * (candidate.projection.variance.max(1e-9) * self.variance).sqrt();
        candidate.merit = candidate.chance * expected_excess(candidate.lead, deviation);
    }

    /// Notes that `picked` is the history's next entry. Candidates like it lose merit, which keeps a batch varied.
    pub fn expect(&mut self, picked: Candidate, candidates: &mut [Candidate]) {
        self.process.add(&self.similarity, &picked.features);
        for candidate in candidates {
            self.process
                .extend(&mut candidate.projection, self.similarity.between(&candidate.features, &picked.features));
            self.rate(candidate);
        }
        self.window.push((self.met, picked.features));
        self.met += 1;
    }
}
