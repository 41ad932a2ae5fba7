//! What is stored about a measurement. These types are the file formats: see `docs/reference.md`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Config, Outcome};

/// All that decides a kernel's speed.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    /// A digest of what the kernel computes, without its name, layout or comments.
    pub fingerprint: String,
    /// The case's arguments, sorted by name.
    pub case: String,
    pub target: String,
    pub machine: String,
}

/// The winner for one key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub key: Key,
    /// The case's integers and the lengths of its slices, by argument.
    pub sizes: BTreeMap<String, i64>,
    pub config: Config,
    pub seconds: f64,
    /// Absent if the baseline was cut short.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline_seconds: Option<f64>,
    /// What those two count, if a `measure-command` gave something else than a time. Empty for a bare number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    pub trials: usize,
    /// How far the samples behind those two times spread, or were delayed by other programs, as a fraction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub noise: Option<f64>,
    /// The mean times of a call in the user's program, if `cargo tune confirm` has raced this winner there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirmed: Option<Confirmed>,
    /// The largest sizes on which a knob kernel's winner was checked, where they exceed `sizes`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub checked_sizes: BTreeMap<String, i64>,
    /// Set if code that autotune generated for this case disagreed with the body as written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wrong_answer: Option<WrongAnswer>,
}

/// The times of one call or one run in the user's own program, tuned and as written.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Confirmed {
    pub seconds: f64,
    pub baseline_seconds: f64,
}

impl Confirmed {
    pub fn new(seconds: f64, baseline_seconds: f64) -> Self {
        Self { seconds: rounded(seconds), baseline_seconds: rounded(baseline_seconds) }
    }

    pub fn speed_up(&self) -> f64 {
        self.baseline_seconds / self.seconds
    }
}

/// With four digits, since more are noise to whoever reviews the file.
pub fn rounded(number: f64) -> f64 {
    format!("{number:.3e}").parse().unwrap_or(number)
}

/// A generated variant that gave other results than the body as written, which is a bug in autotune.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WrongAnswer {
    pub config: Config,
    pub message: String,
}

impl Record {
    /// With its figures [`rounded`].
    pub fn rounded(self) -> Self {
        let (seconds, baseline_seconds) = (rounded(self.seconds), self.baseline_seconds.map(rounded));
        Self { seconds, baseline_seconds, noise: self.noise.map(|noise| (noise * 1e3).round() / 1e3), ..self }
    }

    pub fn is_noisier_than(&self, limit: f64) -> bool {
        self.noise.is_some_and(|noise| noise > limit)
    }
}

/// One configuration and what became of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub config: Config,
    #[serde(flatten)]
    pub outcome: Outcome,
}

/// A trial as the log holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoggedTrial {
    #[serde(flatten)]
    pub key: Key,
    #[serde(flatten)]
    pub trial: Trial,
    /// What the search spent since its trial before. The first of a batch bears the cost of all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tuning_seconds: Option<f64>,
}

/// The limits under which a winner was found, which tell whether another search could find more.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Effort {
    pub budget_seconds: f64,
    pub total_budget_seconds: Option<f64>,
    pub trials: Option<usize>,
    pub total_trials: Option<usize>,
    pub patience: Option<usize>,
    pub strategy: String,
    pub seed: u64,
    /// The name of an [`Ending`](crate::Ending).
    pub ending: String,
}
