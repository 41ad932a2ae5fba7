//! Runs a strategy against a landscape, which gives a time away only for a trial.

use fastrand::Rng;
use serde_json::{Value, json};
use tune_core::{Config, StrategyKind};

use super::landscape::Landscape;
use crate::parallel;

/// The length of the earlier search of a related landscape.
const RELATED_TRIALS: usize = 100;
/// The curve has a point at these counts of trials, and at ten times each, and so on.
const CHECKPOINTS: [usize; 7] = [10, 15, 20, 25, 33, 50, 75];

pub struct Replay<'a> {
    pub strategy: StrategyKind,
    pub trials: usize,
    pub batch: usize,
    /// The mean fraction that is added to a time.
    pub noise: f64,
    pub related: &'a [Landscape],
    pub seeds: Vec<u64>,
    pub threads: usize,
}

/// Means over seeds.
pub struct Score {
    /// After so many trials, the optimum's time over the recorded time of what looked best. It is 0 if all failed.
    curve: Vec<(usize, f64)>,
    /// The standard error of the curve's last point.
    error: f64,
    trials_made: f64,
}

type Observations = Vec<(Config, Option<f64>)>;

impl Replay<'_> {
    pub fn score(&self, landscape: &Landscape) -> Score {
        let of_seeds = |seeds: &[u64]| seeds.iter().map(|&seed| self.score_seed(landscape, seed)).collect::<Vec<_>>();
        let runs = parallel::in_shares(&self.seeds, self.threads, of_seeds);
        let (mean, count) = (Score::mean(&runs), runs.len() as f64);
        let squares: f64 = runs.iter().map(|run| (run.last() - mean.last()).powi(2)).sum();
        Score { error: (squares / (count * (count - 1.0).max(1.0))).sqrt(), ..mean }
    }

    fn score_seed(&self, landscape: &Landscape, seed: u64) -> Score {
        let earlier: Vec<_> = self.related.iter().map(|it| self.search(it, !seed, RELATED_TRIALS, &[])).collect();
        let results = self.search(landscape, seed, self.trials, &earlier);
        let fraction = |trials: usize| {
            let seen = results.iter().take(trials).filter_map(|(config, seen)| Some((config, (*seen)?)));
            let best = seen.min_by(|a, b| a.1.total_cmp(&b.1)).and_then(|(config, _)| landscape.time(config));
            (trials, best.map_or(0.0, |time| landscape.optimum / time))
        };
        let scales = std::iter::successors(Some(1_usize), |scale| scale.checked_mul(10));
        let checkpoints = scales.flat_map(|scale| CHECKPOINTS.map(|count| count.saturating_mul(scale)));
        let curve = checkpoints.take_while(|&count| count < self.trials).chain([self.trials]).map(fraction).collect();
        Score { curve, error: 0.0, trials_made: results.len() as f64 }
    }

    fn search(&self, landscape: &Landscape, seed: u64, trials: usize, earlier: &[Observations]) -> Observations {
        let (mut strategy, mut rng, mut results) = (self.strategy.start(seed), Rng::with_seed(seed).fork(), Vec::new());
        earlier.iter().for_each(|related| strategy.recall(landscape, related));
        while results.len() < trials.min(landscape.len()) {
            let batch = strategy.ask(landscape, self.batch.min(trials - results.len()));
            if batch.is_empty() {
                break;
            }
            for config in batch {
                // Noise only ever adds time, mostly a little.
                let seen = landscape.time(&config).map(|time| time * (1.0 - self.noise * (1.0 - rng.f64()).ln()));
                strategy.tell(landscape, &config, seen);
                strategy.tell_error(&config, self.noise);
                results.push((config, seen));
            }
        }
        results
    }
}

impl Score {
    pub fn mean(scores: &[Self]) -> Self {
        let mean = |of: &dyn Fn(&Self) -> f64| scores.iter().map(of).sum::<f64>() / scores.len() as f64;
        let point = |(at, &(trials, _)): (usize, &(usize, f64))| (trials, mean(&|score| score.curve[at].1));
        Self {
            curve: scores[0].curve.iter().enumerate().map(point).collect(),
            error: (mean(&|score| score.error.powi(2)) / scores.len() as f64).sqrt(),
            trials_made: mean(&|score| score.trials_made),
        }
    }

    pub fn last(&self) -> f64 {
        self.curve[self.curve.len() - 1].1
    }

    pub fn figures(&self) -> Value {
        let Self { curve, error, trials_made } = self;
        json!({ "fraction_of_optimum": self.last(), "standard_error": error, "trials_made": trials_made, "curve": curve })
    }

    pub fn cells(&self) -> [String; 3] {
        [format!("{:.0}", self.trials_made), format!("{:.3}", self.last()), format!("{:.3}", self.error)]
    }
}
