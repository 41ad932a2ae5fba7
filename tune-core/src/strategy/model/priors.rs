//! What others expect of a point: the space's own estimate, and a model of each related search.
//!
//! The surrogate starts by mostly believing them, and learns from its trials how far each is right.

use super::process::{Fitter, Predictor, Process};
use super::scores::scores;
use super::similarity::{Features, Similarity};
use crate::strategy::history::TrialState;
use crate::strategy::point::Point;
use crate::{Config, Space};

const FIRST_BELIEF: f64 = 0.6;
/// A related search with fewer results lends only its winners. Of one with more, the best and a sample are modelled.
const MIN_RESULTS: usize = 8;
const MAX_RESULTS: usize = 96;
const FITTING_STEPS: usize = 8;
/// Estimates that differ by this fraction are clearly apart, and those this many times the best score 1 less.
const CLEAR_DIFFERENCE: f64 = 0.1;
const WHOLE_SCORE_RATIO: f64 = 2.0;

#[derive(Default)]
pub struct Priors {
    related: Vec<Predictor>,
    /// The estimate of a good configuration, if the space's estimates are used.
    pub good_estimate: Option<f64>,
}

impl Priors {
    pub fn knows_related(&self) -> bool {
        !self.related.is_empty()
    }

    pub fn recall(&mut self, space: &dyn Space, results: &[(Config, Option<f64>)]) {
        if results.len() < MIN_RESULTS {
            return;
        }
        let mut ranked: Vec<_> = results.iter().map(|(config, cost)| (config, TrialState::of(*cost))).collect();
        ranked.sort_by(|a, b| a.1.cost().unwrap_or(f64::MAX).total_cmp(&b.1.cost().unwrap_or(f64::MAX)));
        let (best, rest) = ranked.split_at(ranked.len().min(MAX_RESULTS / 2));
        let sample = || best.iter().chain(rest.iter().step_by(rest.len().div_ceil(MAX_RESULTS / 2).max(1)));

        let (knobs, mut similarity) = (space.knobs(), Similarity::new(space.knobs()));
        let describe = |it: &(&Config, TrialState)| similarity.features(knobs, &Point::new(knobs, it.0.clone()));
        let features: Vec<_> = sample().map(describe).collect();
        let scores: Vec<_> = scores(&sample().map(|it| it.1).collect::<Vec<_>>()).into_iter().flatten().collect();
        let mean = scores.iter().sum::<f64>() / scores.len() as f64;
        let targets: Vec<_> = scores.iter().map(|score| score - mean).collect();

        let (points, mut fitter) = (Vec::from_iter(&features), Fitter::default());
        (0..FITTING_STEPS).for_each(|_| fitter.step(&mut similarity, &points, &targets));
        self.related.push(Process::of(&similarity, &points).into_predictor(similarity, &targets));
    }

    /// The knobs that mattered in related searches are expected to matter again.
    pub fn first_similarity(&self, space: &dyn Space) -> Similarity {
        let mut similarity = Similarity::new(space.knobs());
        if self.knows_related() {
            let sum = |at: usize| self.related.iter().map(|it| it.similarity.parameters[at]).sum::<f64>();
            similarity.usual = (0..similarity.usual.len()).map(|at| sum(at) / self.related.len() as f64).collect();
            similarity.parameters.clone_from(&similarity.usual);
            similarity.refresh();
        }
        similarity
    }

    pub fn features(&self, space: &dyn Space, similarity: &Similarity, point: &Point) -> Features {
        let mut features = similarity.features(space.knobs(), point);
        let estimated = |good: f64| {
            let ratio = space.estimate(&point.config).map(|it| it / good).filter(|it| it.is_finite());
            let compress = |ratio: f64| ((ratio - 1.0) / CLEAR_DIFFERENCE).asinh();
            -compress(ratio.unwrap_or(WHOLE_SCORE_RATIO)) / compress(WHOLE_SCORE_RATIO)
        };
        let predicted = self.related.iter().map(|related| related.predict(&features));
        features.opinions = predicted.chain(self.good_estimate.map(estimated)).collect();
        features
    }
}

/// The score that is expected of a point before any trial.
pub fn first_guess(features: &Features) -> f64 {
    FIRST_BELIEF * features.opinions.iter().sum::<f64>() / features.opinions.len().max(1) as f64
}
