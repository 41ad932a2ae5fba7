//! How a user's command is told which candidate to build.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tune_core::{Error, Record, Result, Stored};

/// The JSON in the variable [`Pin::VARIABLE`]. Its `kernel`, `case` and `config` are public.
#[derive(Serialize, Deserialize)]
pub struct Pin {
    pub kernel: String,
    #[serde(flatten)]
    pub record: Record,
    /// A file for the build script to make, which shows that the command built the candidate.
    pub receipt: PathBuf,
}

impl Pin {
    pub const VARIABLE: &str = "AUTOTUNE_PIN";

    pub fn parse(text: &str) -> Result<Self> {
        let message = |cause| {
            format!("`{}` is set for a `measure-command` alone, and this is no pin: {cause}; unset it", Self::VARIABLE)
        };
        serde_json::from_str(text).map_err(|cause| Error::new(message(cause)))
    }

    /// `records` with this one in place of all others of its case, whatever their machine.
    pub fn apply(&self, records: Vec<Stored>) -> Vec<Stored> {
        let own = Stored { kernel: self.kernel.clone(), record: self.record.clone(), place: Self::VARIABLE.into() };
        [own].into_iter().chain(self.without_rivals(records)).collect()
    }

    pub fn without_rivals(&self, mut records: Vec<Stored>) -> Vec<Stored> {
        let key = &self.record.key;
        records.retain(|Stored { record, .. }| {
            (&record.key.fingerprint, &record.key.case) != (&key.fingerprint, &key.case)
        });
        records
    }
}
