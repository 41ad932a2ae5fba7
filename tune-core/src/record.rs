//! What is stored about a measurement. These types are the file formats: see `docs/reference.md`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Config, Outcome};

/// All that decides a kernel's speed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    /// A digest of what the kernel computes, without its name, layout or comments.
    pub fingerprint: String,
    /// The case's arguments, sorted by name.
    pub case: String,
    pub target: String,
    pub machine: String,
}

/// The winner for one key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    pub trials: usize,
}

/// One configuration and what became of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub config: Config,
    #[serde(flatten)]
    pub outcome: Outcome,
}
