//! What the runners of loop kernels and of knob kernels have in common.

use std::time::Duration;

use tune_core::{Result, Runner};

use crate::Artifact;

pub(crate) trait CaseRunner: Runner<Artifact> {
    /// The seconds that the reference takes.
    fn open(&mut self, limit: Duration) -> Result<crate::Seconds>;
}
