//! What a search has learnt.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Config, Lineup};

/// Scores are seconds, corrected for the machine's drift between batches.
pub struct Leaderboard<Artifact> {
    scores: BTreeMap<Config, Option<f64>>,
    /// All but the baseline, by the bits of their scores, which sort as positive floats do.
    ranking: BTreeSet<(u64, Config)>,
    /// As built for a trial.
    pub artifacts: BTreeMap<Config, Artifact>,
    /// Each that was the best at the start of some batch, the latest last.
    pub past_leaders: Vec<Config>,
    pub since_gain: usize,
    /// Those that a queue has yet to return.
    pub pending: BTreeSet<Config>,
    /// For each of a queue's machines, the logarithm of what converts its times to scores.
    pub paces: BTreeMap<String, f64>,
}

impl<Artifact> Default for Leaderboard<Artifact> {
    fn default() -> Self {
        let (scores, ranking, artifacts, past_leaders, pending, paces) = Default::default();
        Self { scores, ranking, artifacts, past_leaders, since_gain: 0, pending, paces }
    }
}

impl<Artifact> Leaderboard<Artifact> {
    /// `None` is a failure.
    pub fn set(&mut self, config: &Config, score: Option<f64>) {
        self.pending.remove(config);
        if let Some(Some(earlier)) = self.scores.insert(config.clone(), score) {
            self.ranking.remove(&(earlier.to_bits(), config.clone()));
        }
        self.ranking.extend(score.filter(|_| !config.is_empty()).map(|score| (score.to_bits(), config.clone())));
    }

    pub fn has(&self, config: &Config) -> bool {
        self.scores.contains_key(config)
    }

    /// All of `lineup` must have been built.
    pub fn batch(&self, lineup: &Lineup) -> Vec<Artifact>
    where
        Artifact: Clone,
    {
        lineup.configs().map(|config| self.artifacts[config].clone()).collect()
    }

    pub fn score(&self, config: &Config) -> Option<f64> {
        *self.scores.get(config)?
    }

    /// The baseline is left out: it may be slow, and says little about the drift that fast variants see.
    pub fn best_variants(&self, count: usize) -> Vec<(Config, f64)> {
        self.ranking.iter().take(count).map(|(bits, config)| (config.clone(), f64::from_bits(*bits))).collect()
    }

    pub fn best(&self) -> Option<f64> {
        let variant = self.ranking.first().map(|(bits, _)| f64::from_bits(*bits));
        variant.into_iter().chain(self.score(&Config::new())).reduce(f64::min)
    }

    /// The variants that take at most `factor` times the best score.
    pub fn within(&self, factor: f64) -> usize {
        let limit = factor * self.best().unwrap_or(0.0);
        self.ranking.iter().take_while(|(bits, _)| f64::from_bits(*bits) <= limit).count()
    }

    pub fn note_leader(&mut self, leader: Option<&(Config, f64)>) {
        if let Some((leader, _)) = leader {
            self.past_leaders.retain(|config| config != leader);
            self.past_leaders.push(leader.clone());
        }
    }

    pub fn trials(&self) -> usize {
        self.scores.len() - usize::from(self.scores.contains_key(&Config::new()))
    }
}
