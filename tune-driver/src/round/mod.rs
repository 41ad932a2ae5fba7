//! One round of tuning: the searches of many cases, which take turns where they share a budget.
//!
//! Only one case holds its inputs in memory at a time.

mod case;
mod context;
mod history;
mod recorder;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tune_core::{Ending, Searches, Totals, Turn, share_budget};

use self::case::CaseSearch;
use self::context::Context;
pub use self::context::{Conditions, Start};
use self::history::SearchHistory;
use crate::backend::PreparedCase;
use crate::slots::Slots;
use crate::{Event, Fault, Job, Records, Tuner};

struct Round<'a, 'b> {
    tuner: &'a Tuner<'b>,
    context: Context<'a>,
    /// With the weights of all cases that are identical to each.
    work: Vec<(Job<'a>, &'a dyn PreparedCase, f64)>,
    records: &'a mut Records,
    history: SearchHistory<'a>,
    /// Those that have begun and are not concluded, by their place in `work`.
    searches: BTreeMap<usize, CaseSearch<'a>>,
    /// The only one that may hold a measuring process, and so its inputs.
    awake: Option<usize>,
    /// The fingerprints of the kernels on which the tuner failed.
    failed: BTreeSet<&'a str>,
}

impl<'a> Tuner<'a> {
    /// Tunes each job, and adds its winner to `records` and to the log. Identical cases are tuned once.
    pub fn tune(&'a self, jobs: &[Job<'a>], records: &mut Records, conditions: &Conditions<'_>) -> Result<(), Fault> {
        let prepared = self.prepare(jobs)?;
        if prepared.is_empty() {
            return Ok(());
        }
        let mut weights = BTreeMap::new();
        jobs.iter().for_each(|job| *weights.entry(job.identity()).or_default() += job.case().weight);
        let work = prepared.iter().map(|(job, workload)| (*job, &**workload, weights[&job.identity()])).collect();

        let waiting = || (self.report)(Event::Waiting("waiting for Cargo's other jobs"));
        let _slots = conditions
            .slots
            .clone()
            .filter(|_| !self.executor.is_remote())
            .and_then(|(client, jobs)| Slots::take(client, jobs, &self.plan.runtime_folder, waiting));
        let (history, settings) = (SearchHistory::new(self.log, records, conditions.start), &self.plan.settings);
        let context =
            Context { plan: self.plan, executor: self.executor, log: self.log, report: self.report, conditions };
        let (searches, failed) = Default::default();
        let mut round = Round { tuner: self, context, work, records, history, searches, awake: None, failed };
        share_budget(&mut round, Totals { budget: settings.total_budget, trials: settings.total_trials })
    }
}

impl Round<'_, '_> {
    fn pass_on_warnings(&self) {
        self.context.executor.take_warnings().into_iter().map(Event::Warning).for_each(self.context.report);
    }

    /// Says whether another search was awake.
    fn switch_to(&mut self, number: usize) -> bool {
        let other = self.awake.replace(number).filter(|&awake| awake != number);
        other.and_then(|other| self.searches.get_mut(&other)).into_iter().for_each(CaseSearch::rest);
        other.is_some()
    }

    /// Does `work` on search `number`, unless the tuner has failed on its kernel or does so now.
    fn attempt<T>(
        &mut self,
        number: usize,
        work: impl FnOnce(&mut Self) -> Result<T, Fault>,
    ) -> Result<Option<T>, Fault> {
        let (tuner, kernel) = (self.tuner, self.work[number].0.kernel);
        let done =
            if self.failed.contains(&*kernel.fingerprint) { None } else { tuner.contain(kernel, || work(self))? };
        if done.is_none() {
            self.failed.insert(&kernel.fingerprint);
            self.searches.remove(&number);
        }
        Ok(done)
    }

    fn advance(&mut self, number: usize, until: usize) -> Result<Turn, Fault> {
        self.pass_on_warnings();
        let has_switched = self.switch_to(number);
        if let Some(search) = self.searches.get_mut(&number) {
            if has_switched {
                search.announce();
            }
            return search.turn(until);
        }
        let (job, workload, _) = self.work[number];
        let (incumbent, past) =
            (self.records.own(job).cloned(), self.history.of(job, &self.context.plan.target, &workload.sizes()));
        let search = CaseSearch::open(self.context, job, workload, incumbent, past)?;
        self.searches.entry(number).or_insert(search).turn(until)
    }

    fn finish(&mut self, number: usize, ending: Ending) -> Result<Duration, Fault> {
        self.switch_to(number);
        let (search, (job, ..)) = (self.searches.remove(&number).expect("it has had a turn"), self.work[number]);
        let even_share = self.context.plan.settings.total_budget.map(|total| total.div_f64(self.work.len() as f64));
        let (record, spent) = search.conclude(ending, even_share)?;
        self.pass_on_warnings();
        self.history.add(&job.kernel.name, record.clone());
        self.records.add(job.kernel, job.kernel.machine, record);
        Ok(spent)
    }
}

impl Searches for Round<'_, '_> {
    type Error = Fault;

    fn weights(&self) -> Vec<f64> {
        self.work.iter().map(|&(.., weight)| weight).collect()
    }

    fn turn(&mut self, number: usize, until: usize) -> Result<Turn, Fault> {
        let turn = self.attempt(number, |round| round.advance(number, until))?;
        Ok(turn.unwrap_or(Turn { ending: Some(Ending::Exhausted), ..Turn::default() }))
    }

    fn conclude(&mut self, number: usize, ending: Ending) -> Result<Duration, Fault> {
        Ok(self.attempt(number, |round| round.finish(number, ending))?.unwrap_or_default())
    }

    fn is_interrupted(&self) -> bool {
        self.context.conditions.is_interrupted()
    }
}
