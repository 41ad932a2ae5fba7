//! What `cargo tune record` has seen of a program. These types are part of the file format: see `docs/reference.md`.
//!
//! They hold sizes and the names of types, and never the program's data.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::Confirmed;

/// Fields that a later release added. They are written back as they were read.
pub type Unknown = BTreeMap<String, serde_json::Value>;

/// By the command that ran the program.
pub type Recordings = BTreeMap<String, Recording>;

/// One run of a program, as far as it concerns one package.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recording {
    /// The times of the whole run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirmed: Option<Confirmed>,
    /// Those that were called, by name.
    pub kernels: BTreeMap<String, RecordedKernel>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RecordedKernel {
    pub calls: u64,
    /// Of the run's time, with all kernels as written.
    pub share: f64,
    /// Of all sizes and their counts. While it stays the same, differences in time are noise.
    pub digest: String,
    pub cases: Vec<RecordedCase>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// The maps are by argument, or by a path into one such as `self.weights`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedCase {
    pub calls: u64,
    /// The key of the case in the attribute that stands for these calls, where their arguments cannot be recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written: Option<String>,
    /// The value of each generic parameter.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub generics: BTreeMap<String, String>,
    /// The integers and the lengths that steer the loops.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sizes: BTreeMap<String, i64>,
    /// Those of the other slices.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub lengths: BTreeMap<String, i64>,
    /// The type of each argument that is a number other than a `usize`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub numbers: BTreeMap<String, String>,
    /// How many bytes into a cache line each slice starts.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub offsets: BTreeMap<String, u8>,
    /// The slices that most calls found in no cache.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub from_memory: BTreeSet<String>,
    /// Whether it mostly stands for calls with other sizes near its own.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub varies: bool,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl RecordedCase {
    /// As that of a case in the attribute: its arguments, sorted by name.
    pub fn key(&self) -> String {
        let size = |(name, &size): (&String, &i64)| match self.numbers.get(name) {
            Some(ty) if ty == "bool" => format!("{name}={}", size != 0),
            _ => format!("{name}={size}"),
        };
        let generics = self.generics.iter().map(|(name, value)| format!("{name}={}", value.replace(' ', "")));
        let mut arguments: Vec<_> = generics.chain(self.sizes.iter().map(size)).collect();
        arguments.sort();
        self.written.clone().unwrap_or_else(|| arguments.join(","))
    }
}
