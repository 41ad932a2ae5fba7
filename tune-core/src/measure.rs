//! What builders and runners do for a search.

use std::time::{Duration, Instant};

use crate::{Config, Failure, Outcome, Purpose, Queue, Result, Timing};

/// Makes configurations runnable.
pub trait Builder {
    type Artifact: Clone;

    /// Gives one result for each configuration: a bad one never sinks its batch.
    fn build(&mut self, configs: &[Config], purpose: Purpose) -> Result<Vec<Result<Self::Artifact, Failure>>>;
}

/// Measures artifacts, somewhere. Times are comparable within one batch.
pub trait Runner<Artifact> {
    /// Gives one outcome for each artifact.
    fn run(&mut self, batch: &[Artifact], purpose: Purpose, timing: &Timing) -> Result<Vec<Outcome>>;

    /// Whether it can run for a [`Purpose::TieBreak`].
    fn breaks_ties(&self) -> bool {
        false
    }

    /// Frees what it can, since others are about to run. It may be used again.
    fn rest(&mut self) {}

    /// Where several machines measure, the way to keep them all busy.
    fn queue(&mut self) -> Option<&mut dyn Queue<Artifact>> {
        None
    }

    /// The clock for budgets, which stands still while others have the machines.
    fn now(&mut self) -> Instant {
        Instant::now() - self.queue().map_or(Duration::ZERO, |queue| queue.yielded())
    }
}
