//! The cases that race, each with its finalists and the times that they have in the program.

use std::collections::BTreeMap;

use tune_core::{Config, Record, Result, Stored};
use tune_driver::{Job, Records};

use crate::program::matching::{nearest, written_sizes};
use crate::program::{self, KernelId, Run};
use crate::project::{KnownRecords, Project};
use crate::reasons;

/// The most schedules of one case. Each takes a build of the program.
const MAX_FINALISTS: usize = 3;
/// The recorded winner gives way only to this, so that records do not churn between near ties.
const CLEAR_GAIN: f64 = 0.97;

pub struct Entrant<'a> {
    pub kernel: KernelId,
    pub job: Job<'a>,
    /// Its record on this machine.
    pub recorded: Record,
    /// The record that each of its finalists would make. That is first, unless it is the body as written.
    pub finalists: Vec<Record>,
    /// The position of the fastest, or `None` for the body as written.
    pub winner: Option<usize>,
}

/// The calls of one case in one run.
#[derive(Clone, Copy, Default)]
pub struct Time {
    pub calls: u64,
    pub seconds: f64,
}

/// The least mean time of a call of entrant `at` in any of `runs`, since noise only ever adds time.
pub fn best_mean<'a>(runs: impl IntoIterator<Item = &'a Vec<Time>>, at: usize) -> Option<f64> {
    let called = runs.into_iter().map(|times| times[at]).filter(|time| time.calls > 0);
    called.map(|time| time.seconds / time.calls as f64).reduce(f64::min)
}

/// Those cases of `projects` that have a record on this machine.
pub fn all<'a>(projects: &'a [Project], known: &[KnownRecords]) -> Vec<Entrant<'a>> {
    let logged = Vec::from_iter(projects.iter().map(|project| project.log.finalists()));
    let jobs = program::kernels(projects).flat_map(|(id, kernel)| kernel.jobs().map(move |job| (id.clone(), job)));
    let entrant = |(kernel, job): (KernelId, Job<'a>)| {
        let recorded = known[kernel.0].all.own(job)?.clone();
        // Only a build script can compile C, and it has the recorded winner alone.
        let others = logged[kernel.0].get(&recorded.key).filter(|_| job.kernel.kernel.syntax().attribute.c.is_none());
        let is_rival = |other: &&Record| {
            other.config != recorded.config && job.kernel.kernel.check(&other.config, job.kernel.machine.isa).is_ok()
        };
        let all = [&recorded].into_iter().chain(others.into_iter().flatten().filter(is_rival));
        let finalists = Vec::from_iter(all.filter(|record| !record.config.is_empty()).take(MAX_FINALISTS).cloned());
        let winner = (!recorded.config.is_empty()).then_some(0);
        Some(Entrant { kernel, job, recorded, finalists, winner })
    };
    jobs.filter_map(entrant).collect()
}

impl Entrant<'_> {
    /// The record with the finalist at `position`, or else with the body as written.
    pub fn record(&self, position: Option<usize>) -> Record {
        let Record { baseline_seconds, seconds, wrong_answer, .. } = self.recorded.clone();
        let (config, checked_sizes, seconds) = (Config::new(), BTreeMap::new(), baseline_seconds.unwrap_or(seconds));
        let as_written = || Record { config, checked_sizes, seconds, ..self.recorded.clone() };
        Record { wrong_answer, ..position.map_or_else(as_written, |at| self.finalists[at].clone()) }
    }

    /// The finalist that it runs in build `number`. One that has too few runs its first again.
    pub fn in_build(&self, number: usize) -> Option<usize> {
        [number, 0].into_iter().find(|&at| at < self.finalists.len())
    }

    /// Picks the winner, given the mean time of each finalist and that of the body.
    pub fn decide(&mut self, finalists: &[f64], body: f64) {
        let cost = |at: usize, seconds: f64| if Some(at) == self.winner { CLEAR_GAIN * seconds } else { seconds };
        let best = finalists.iter().copied().enumerate().min_by(|a, b| cost(a.0, a.1).total_cmp(&cost(b.0, b.1)));
        let limit = if self.winner.is_none() { CLEAR_GAIN * body } else { body };
        self.winner = best.filter(|&(_, seconds)| seconds < limit).map(|(at, _)| at);
    }

    /// The sizes by which a program picks this case.
    fn sizes(&self) -> BTreeMap<String, i64> {
        match reasons::instance(self.job) {
            Some(body) if body.region().is_some() => written_sizes(self.job.case()),
            Some(body) => {
                let parameters =
                    body.function.parameters.entries().filter(|(number, _)| body.tells_cases_apart(*number));
                parameters.filter_map(|(_, it)| Some((it.name(), *self.recorded.sizes.get(&it.name())?))).collect()
            }
            None => self.recorded.sizes.clone(),
        }
    }
}

/// For each project, the records under which every entrant runs the finalist that `pick` gives.
pub fn records(
    projects: &[Project],
    known: &[KnownRecords],
    entrants: &[Entrant<'_>],
    pick: impl Fn(&Entrant<'_>) -> Option<usize>,
) -> Result<Vec<Records>> {
    let of_project = |(at, project): (usize, &Project)| {
        let own = entrants.iter().filter(|entrant| entrant.kernel.0 == at);
        let picked =
            own.map(|it| Stored { kernel: it.kernel.1.clone(), record: it.record(pick(it)), place: String::new() });
        let all = picked.chain(known[at].database.records.clone()).collect();
        Records::new(all, known[at].logged.clone(), &project.plan.kernels, &project.plan.target)
    };
    projects.iter().enumerate().map(of_project).collect()
}

/// The calls of `run` that went to each of `entrants`.
pub fn times(entrants: &[Entrant<'_>], run: &Run) -> Vec<Time> {
    let mut times = vec![Time::default(); entrants.len()];
    for (id, calls) in &run.calls {
        let own = Vec::from_iter((0..entrants.len()).filter(|&at| entrants[at].kernel == *id));
        let cases = Vec::from_iter(own.iter().map(|&at| (entrants[at].job.case(), entrants[at].sizes())));
        for (shape, case) in calls.shapes.iter().filter_map(|shape| Some((shape, nearest(shape, &cases)?))) {
            let Time { calls, seconds } = times[own[case]];
            times[own[case]] = Time { calls: calls + shape.calls, seconds: seconds + shape.seconds };
        }
    }
    times
}
