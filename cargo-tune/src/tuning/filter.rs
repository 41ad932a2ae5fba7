//! Decides which cases are worth a search, so that tuning twice costs no more than tuning once.

use std::collections::BTreeMap;

use tune_core::{Effort, Ending, Key};
use tune_driver::Job;

use crate::project::{KnownRecords, Project};
use crate::settings::SEARCH_KEYS;
use crate::workspace::Workspace;

pub struct SearchFilter<'a> {
    known: &'a KnownRecords,
    efforts: BTreeMap<Key, Effort>,
    /// Whether a flag on the command line says how far to search.
    is_asked: bool,
}

impl<'a> SearchFilter<'a> {
    pub fn new(workspace: &Workspace, project: &Project, known: &'a KnownRecords) -> Self {
        let is_asked = workspace.settings.0.iter().any(|(key, _)| SEARCH_KEYS.contains(key));
        Self { known, efforts: project.log.efforts(), is_asked }
    }

    pub fn needs_search(&self, job: Job<'_>) -> bool {
        let (settings, current) = (&job.kernel.settings, self.known.all.current(job.kernel, job.case()));
        let mut own = current.into_iter().filter(|(machine, _)| *machine == job.kernel.machine).map(|it| it.1);
        let Some(record) = own.next().filter(|record| !self.known.all.is_outgrown(&record.key)) else { return true };
        // A program's own times outweigh those of trials.
        if record.is_noisier_than(settings.max_noise) && record.confirmed.is_none() {
            return true;
        }
        // The committed record is first, and then the log's newest, whose search tells nothing of another winner's.
        // One that `confirm` has picked is a finalist of that search.
        let is_logged = record.confirmed.is_some() || own.next().is_none_or(|logged| logged.config == record.config);
        match self.efforts.get(&record.key).filter(|_| is_logged) {
            Some(spent) => goes_further(&settings.effort(Ending::Budget), spent),
            None => self.is_asked && settings.trials.is_none_or(|limit| limit > record.trials),
        }
    }
}

/// Whether a search with the limits `now` would try anything that the one before did not.
fn goes_further(now: &Effort, spent: &Effort) -> bool {
    fn is_raised<T: PartialOrd>(now: Option<T>, before: Option<T>) -> bool {
        before.is_some_and(|before| now.is_none_or(|now| now > before))
    }
    let ended_by = |ending: Ending| spent.ending == ending.to_string();
    let has_more = now.budget_seconds > spent.budget_seconds
        || is_raised(now.total_budget_seconds, spent.total_budget_seconds)
        || is_raised(now.trials, spent.trials)
        || is_raised(now.total_trials, spent.total_trials)
        || (ended_by(Ending::Patience) && now.patience != spent.patience);
    let is_other = (&now.strategy, now.seed) != (&spent.strategy, spent.seed);
    ended_by(Ending::Interrupted) || is_other || (has_more && !ended_by(Ending::Exhausted))
}
