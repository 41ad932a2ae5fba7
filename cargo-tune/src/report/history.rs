//! What the trial log says of one case on one machine, in little memory however long the log is.

use std::collections::{BTreeMap, HashSet};
use std::hash::BuildHasher;

use serde::Serialize;
use tune_core::{Config, Key, Log, LoggedTrial, Outcome};

use super::importance::KnobEffects;
use crate::units::class_name;

/// Further kinds of failure are only counted.
const MAX_MESSAGES: usize = 24;

/// One trial of a variant.
#[derive(Clone, Copy)]
pub struct TrialPoint {
    /// `None` if it failed.
    pub seconds: Option<f64>,
    /// How long the case had been tuned by then.
    pub elapsed: f64,
}

/// The failures with one message.
#[derive(Serialize)]
pub struct FailureGroup {
    pub class: String,
    pub message: String,
    pub count: usize,
    /// The first configuration that failed with this message.
    pub config: String,
}

#[derive(Default)]
pub struct History {
    pub points: Vec<TrialPoint>,
    pub baseline: Option<f64>,
    pub effects: KnobEffects,
    pub failed: Vec<FailureGroup>,
    pub failures_by_class: BTreeMap<String, usize>,
    elapsed: f64,
    /// A hash of each configuration, since a resumed search times its incumbent again.
    tried: HashSet<u64>,
}

pub fn config_words(config: &Config) -> String {
    let settings: Vec<_> = config.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    if settings.is_empty() { "the body as written".into() } else { settings.join(", ") }
}

impl History {
    /// The histories of all cases and machines of one kernel.
    pub fn read(log: &Log, fingerprint: &str) -> BTreeMap<Key, Self> {
        let mut all = BTreeMap::<_, Self>::new();
        for LoggedTrial { key, trial, tuning_seconds } in log.trials_of(fingerprint).map(|line| line.entry) {
            all.entry(key).or_default().add(&trial.config, trial.outcome, tuning_seconds.unwrap_or(0.0));
        }
        all
    }

    fn add(&mut self, config: &Config, outcome: Outcome, tuning_seconds: f64) {
        self.elapsed += tuning_seconds.max(0.0);
        let seconds = outcome.seconds().filter(|seconds| *seconds > 0.0);
        if config.is_empty() {
            self.baseline = seconds.or(self.baseline);
        } else {
            self.tried.insert(self.tried.hasher().hash_one(config_words(config)));
            self.points.push(TrialPoint { seconds, elapsed: self.elapsed });
            if let Some(seconds) = seconds {
                self.effects.add(config, seconds);
            }
        }
        let Outcome::Failed(failure) = outcome else { return };
        let (class, message) = (class_name(failure.class), failure.message);
        *self.failures_by_class.entry(class.clone()).or_default() += 1;
        match self.failed.iter().position(|known| (&known.class, &known.message) == (&class, &message)) {
            Some(known) => self.failed[known].count += 1,
            None if self.failed.len() == MAX_MESSAGES => {}
            None => self.failed.push(FailureGroup { class, message, count: 1, config: config_words(config) }),
        }
    }

    pub fn trials(&self) -> usize {
        self.tried.len()
    }

    pub fn times(&self) -> impl Iterator<Item = f64> + Clone {
        self.points.iter().filter_map(|point| point.seconds)
    }
}
