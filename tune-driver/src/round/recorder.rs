//! Stores and reports what one search finds.

use std::time::Instant;

use tune_core::{Ending, Error, Key, LoggedTrial, Observer, Record, Trial, WrongAnswer};

use super::context::{Context, Start};
use crate::{Event, Job, Tuned};

pub(super) struct Recorder<'a> {
    pub context: Context<'a>,
    pub job: Job<'a>,
    pub key: Key,
    /// The first that this search met.
    pub wrong_answer: Option<WrongAnswer>,
    /// When the last trial came, or the turn began.
    latest: Instant,
    is_writable: bool,
}

impl<'a> Recorder<'a> {
    pub fn new(context: Context<'a>, job: Job<'a>) -> Self {
        Self {
            context,
            job,
            key: job.key(&context.plan.target),
            wrong_answer: None,
            latest: Instant::now(),
            is_writable: true,
        }
    }

    /// The turns of other searches are not this one's time.
    pub fn start_clock(&mut self) {
        self.latest = Instant::now();
    }

    pub fn finish(&mut self, tuned: &Tuned, finalists: Vec<Record>) {
        let (log, kernel) = (self.context.log, self.job.kernel);
        // Refining says nothing of how far the case's own strategy has got.
        let effort = match self.context.conditions.start {
            Start::Winner => log.efforts().remove(&self.key).unwrap_or_else(|| kernel.settings.effort(Ending::Budget)),
            Start::Known | Start::Nothing => kernel.settings.effort(tuned.ending),
        };
        self.note(log.add_winner(&kernel.name, &tuned.record, &effort));
        self.note(log.add_finalists(&kernel.name, &self.key, finalists));
        (self.context.report)(Event::Finished { job: self.job, tuned });
    }

    /// A log that cannot be written costs only the tuning's reuse.
    fn note(&mut self, written: Result<(), Error>) {
        if let Err(error) = written
            && std::mem::take(&mut self.is_writable)
        {
            let warning = format!("{error}; set `cache` to a writable folder to keep the results");
            (self.context.report)(Event::Warning(warning));
        }
    }
}

impl Observer for Recorder<'_> {
    fn trial(&mut self, trial: &Trial) {
        self.wrong_answer = self.wrong_answer.take().or_else(|| self.job.kernel.wrong_answer(trial));
        let spent = std::mem::replace(&mut self.latest, Instant::now()).elapsed();
        let tuning_seconds = Some(spent.as_millis() as f64 / 1e3);
        let logged =
            LoggedTrial { key: self.job.trial_key(&self.context.plan.target), trial: trial.clone(), tuning_seconds };
        self.note(self.context.log.add_trial(&self.job.kernel.name, &logged));
        (self.context.report)(Event::Trial { job: self.job, trial });
    }

    fn is_interrupted(&self) -> bool {
        self.context.conditions.is_interrupted()
    }
}
