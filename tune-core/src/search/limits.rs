//! When a search ends, and why.

use std::fmt::{self, Display};
use std::time::Duration;

use serde::{Deserialize, Serialize};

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

/// Why a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
