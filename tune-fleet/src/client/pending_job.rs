//! One request on its way, through as many attempts as it takes.

use std::time::Instant;

use tune_core::{Lineup, Outcome, digest};
use tune_runner::{Artifact, Harness, Reply, Request};

use super::losses::LostWorkers;
use crate::messages::{JobId, JobLabel, RunningVariant};

pub struct PendingJob {
    pub harness: Harness,
    pub request: Request,
    /// The label of the latest attempt.
    pub label: JobLabel,
    /// `None` while it waits to be sent.
    pub sent_at: Option<Instant>,
    pub running: Option<RunningVariant>,
    /// Attempts that ended with a lost worker or a bad file.
    pub failed_attempts: u32,
    /// Attempts that left the queue without a report.
    pub unanswered_attempts: u32,
}

impl PendingJob {
    pub fn new(id: JobId, harness: Harness, request: Request, search: String, lineup: Option<Lineup>) -> Self {
        let label = JobLabel { id, search, lineup, withheld: Vec::new() };
        Self { harness, request, label, sent_at: None, running: None, failed_attempts: 0, unanswered_attempts: 0 }
    }

    fn batch(&self) -> &[Artifact] {
        if let Request::Run { batch, .. } = &self.request { batch } else { &[] }
    }

    /// What [`LostWorkers`] calls a variant of the batch: by its configuration where that is known, to outlast this run.
    fn variant(&self, position: usize) -> Option<String> {
        let artifact = self.batch().get(position).filter(|artifact| **artifact != Artifact::Original)?;
        Some(digest(&match &self.label.lineup {
            // A leader has run well before. It is in every batch, so a power cut would find it on many workers at once.
            Some(lineup) => format!("{} {:?}", self.label.search, lineup.new.get(position)?),
            None => format!("{} {artifact:?}", self.label.id.run),
        }))
    }

    fn is_sent(&self, position: usize) -> bool {
        self.label.withheld.iter().all(|(withheld, _)| *withheld != position)
    }

    /// The variant that its worker last ran, and that worker.
    pub fn suspect(&self) -> Option<(String, &str)> {
        let RunningVariant { worker, position, .. } = self.running.as_ref()?;
        let position = (0..self.batch().len()).filter(|&it| self.is_sent(it)).nth((*position)?)?;
        Some((self.variant(position)?, worker))
    }

    /// The request for the next attempt, without the variants that take workers down.
    pub fn next_request(&mut self, losses: &LostWorkers) -> Request {
        let verdict = |position| Some((position, losses.verdict(&self.variant(position)?)?));
        self.label.withheld = (0..self.batch().len()).filter_map(verdict).collect();
        let (mut request, mut positions) = (self.request.clone(), 0..);
        if let Request::Run { batch, .. } = &mut request {
            batch.retain(|_| positions.next().is_some_and(|position| self.is_sent(position)));
        }
        request
    }

    pub fn retry(&mut self) {
        self.label.id.attempt += 1;
        (self.sent_at, self.running) = (None, None);
    }
}

/// `reply` with the outcomes of the variants that were withheld, in their places.
pub fn completed(mut reply: Reply, label: &JobLabel) -> Reply {
    if let Reply::Outcomes(outcomes) = &mut reply {
        for (position, failure) in &label.withheld {
            outcomes.insert(outcomes.len().min(*position), Outcome::Failed(failure.clone()));
        }
    }
    reply
}

#[test]
fn only_a_variant_on_its_first_trial_is_suspected() {
    let config = |number: i64| tune_core::Config::from([("x".into(), number.into())]);
    let lineup = Lineup { new: vec![config(1)], leaders: vec![(config(2), 1.0)] };
    let batch = ["new", "leader"].map(|name| Artifact::Variant { library: name.into(), symbol: name.into() }).into();
    let setup = tune_runner::Setup::Loop { opening: String::new(), reference: Artifact::Original, cut_short: None };
    let zero = std::time::Duration::ZERO;
    let timing = tune_core::Timing { repeat: 1, min_time: zero, cooldown: zero, allowance: zero };
    let request = Request::Run { setup, batch, purpose: tune_core::Purpose::Trial, timing };
    let id = JobId { run: 0, pending_job: 0, attempt: 0 };
    let mut pending_job = PendingJob::new(id, Harness::default(), request, "search".into(), Some(lineup));
    let is_suspected = [Some(0), Some(1), None].map(|position| {
        pending_job.running = Some(RunningVariant { id, worker: "any".into(), position });
        pending_job.suspect().is_some()
    });
    assert_eq!(is_suspected, [true, false, false]);
}
