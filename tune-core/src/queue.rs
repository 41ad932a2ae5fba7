//! The interface of a runner that keeps several machines busy.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Config, Outcome, Purpose, Result, Timing};

/// What a batch holds, in its order. It travels with the batch, so that a later run can learn from the results.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lineup {
    pub new: Vec<Config>,
    /// With their scores when it was sent.
    pub leaders: Vec<(Config, f64)>,
}

impl Lineup {
    pub fn configs(&self) -> impl Iterator<Item = &Config> {
        self.new.iter().chain(self.leaders.iter().map(|(config, _)| config))
    }
}

/// A batch that one machine has measured.
#[derive(Clone, Debug)]
pub struct Returned {
    pub lineup: Lineup,
    pub outcomes: Vec<Outcome>,
    pub machine: String,
}

/// A runner that measures several batches side by side, each on one machine.
pub trait Queue<Artifact> {
    /// Names the search. If it `resumes`, batches that an earlier run of that name left behind return too.
    fn serve(&mut self, search: &str, resumes: bool);

    /// How many more batches it takes to keep every machine busy.
    fn vacancies(&self) -> usize;

    /// How many machines have no batch.
    fn idle(&self) -> usize;

    fn submit(&mut self, lineup: Lineup, batch: &[Artifact], purpose: Purpose, timing: &Timing) -> Result<()>;

    /// The batches that have finished. If there are none and it `waits`, it does so for a moment at most.
    fn collect(&mut self, waits: bool) -> Result<Vec<Returned>>;

    /// Says that what was collected is stored, and need not be kept any longer.
    fn confirm(&mut self);

    /// How long the machines have been left to more urgent work.
    fn yielded(&self) -> Duration;
}
