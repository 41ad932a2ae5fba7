//! Where one case stands: whether it has a record, and whose.

use serde::Serialize;
use serde_json::{Value, json};
use tune_core::{Record, Stored};
use tune_driver::{Job, MachineName, PlannedKernel, Records};

use crate::project::{KnownRecords, Project};
use crate::units;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RecordState {
    Current,
    /// Its records are from before an edit.
    Stale,
    Missing,
}

pub struct CaseStatus<'a> {
    pub job: Job<'a>,
    pub state: RecordState,
    /// A record for each machine that has one, that of this machine or the nearest first.
    pub records: Vec<(MachineName, &'a Record)>,
    /// Whether the first record is from another machine.
    pub is_borrowed: bool,
    /// Whether the first record is in `autotune.json`, and not in the trial log alone.
    pub is_committed: bool,
    /// The machines, or else the target, that must have a record and have none.
    pub lacking: Vec<String>,
}

impl<'a> CaseStatus<'a> {
    /// The status in a build that may read the log.
    pub fn of(job: Job<'a>, project: &Project, known: &'a KnownRecords) -> Self {
        Self::among(job, project, known, &known.all, &known.logged)
    }

    /// The status in a `frozen` build.
    pub fn committed(job: Job<'a>, project: &Project, known: &'a KnownRecords) -> Self {
        Self::among(job, project, known, &known.committed, &[])
    }

    fn among(job: Job<'a>, project: &Project, known: &KnownRecords, records: &'a Records, logged: &[Stored]) -> Self {
        let (here, target) = (project.machine_of(job.kernel), &project.plan.target);
        let (lacking, mut records) = (records.lacking(job, target), records.current(job.kernel, job.case()));
        records.sort_by_key(|(machine, _)| (*machine != here, machine.isa != here.isa, *machine));
        records.dedup_by_key(|(machine, _)| *machine);
        let case = job.case().key();
        let is_older = |Stored { kernel, record: Record { key, .. }, .. }: &Stored| {
            (*kernel == job.kernel.name || key.fingerprint == job.kernel.fingerprint)
                && key.target == target.triple
                && key.case.split(" #").next() == case.split(" #").next()
                && (&key.fingerprint, &key.case) != (&job.kernel.fingerprint, &job.kernel.case_key(job.case()))
        };
        let state = match lacking[..] {
            [] => RecordState::Current,
            _ if records.is_empty() && known.database.records.iter().chain(logged).any(is_older) => RecordState::Stale,
            _ => RecordState::Missing,
        };
        let is_borrowed = records.first().is_some_and(|(machine, _)| !machine.stands_for(here) && !target.is_cross());
        let committed = records.first().and_then(|(_, record)| known.database.get(&record.key));
        let is_committed = committed.is_some_and(|stored| job.kernel.owns_results_of(&stored.kernel));
        Self { job, state, records, is_borrowed, is_committed, lacking }
    }

    pub fn record(&self) -> Option<&'a Record> {
        self.records.first().map(|(_, record)| *record)
    }

    /// Whether the figures are those of trials on a busy machine.
    pub fn is_noisy(&self) -> bool {
        let limit = self.job.kernel.settings.max_noise;
        self.record().is_some_and(|record| record.is_noisier_than(limit) && record.confirmed.is_none())
    }

    pub fn space_size(&self, project: &Project) -> f64 {
        self.job.kernel.kernel.space_size(self.job.case(), self.record().map(|it| &it.sizes), project.machine().isa)
    }

    pub fn words(&self) -> String {
        let notes = match (self.state, self.records.first()) {
            (RecordState::Stale, _) => return "stale".into(),
            (RecordState::Missing, None) => return "missing".into(),
            (RecordState::Missing, Some(_)) => return format!("missing for {}", self.lacking.join(", ")),
            (RecordState::Current, first) => [
                first.filter(|_| self.is_borrowed).map(|(machine, _)| format!("borrowed from {machine}")),
                (!self.is_committed).then(|| "not in autotune.json".to_owned()),
                first.and_then(|(_, record)| record.confirmed).map(|_| "confirmed".to_owned()),
                self.is_noisy().then(|| "noisy".to_owned()),
            ],
        };
        ["current".to_owned()].into_iter().chain(notes.into_iter().flatten()).collect::<Vec<_>>().join(", ")
    }

    pub fn json(&self) -> Value {
        let machines: Vec<_> = self.records.iter().map(|(machine, _)| machine.to_string()).collect();
        json!({
            "state": self.state,
            "committed": self.is_committed,
            "borrowed": self.is_borrowed,
            "noisy": self.is_noisy(),
            "machines": machines,
            "lacking": self.lacking,
        })
    }
}

/// `record` with the times of a call in the program, if those are known.
pub fn as_shown(record: &Record) -> Record {
    match record.confirmed {
        Some(it) => {
            Record { seconds: it.seconds, baseline_seconds: Some(it.baseline_seconds), unit: None, ..record.clone() }
        }
        None => record.clone(),
    }
}

pub fn speed_up(record: &Record) -> Option<f64> {
    let Record { seconds, baseline_seconds, .. } = as_shown(record);
    baseline_seconds.map(|plain| plain / seconds)
}

pub fn cost(record: &Record) -> String {
    units::cost(record.seconds, record.unit.as_deref())
}

/// `None` if the cost is no time.
pub fn rate(kernel: &PlannedKernel, record: &Record) -> Option<String> {
    if record.unit.is_some() {
        None
    } else {
        Some(units::rate(kernel.kernel.operations(&record.sizes), record.seconds))
    }
}

/// A record's figures, for JSON output.
pub fn figures(job: Job<'_>, record: &Record) -> Value {
    let record = &as_shown(record);
    json!({
        "machine": record.key.machine,
        "config": record.config,
        "seconds": record.seconds,
        "baseline_seconds": record.baseline_seconds,
        "speed_up": speed_up(record),
        "gflops": units::gflops(job.kernel.kernel.operations(&record.sizes), record.seconds).filter(|_| record.unit.is_none()),
        "unit": record.unit,
        "trials": record.trials,
        "noise": record.noise,
        "confirmed": record.confirmed.is_some(),
    })
}

/// A record's figures in words, less the trials.
pub fn figures_in_words(job: Job<'_>, record: &Record) -> String {
    let record = &as_shown(record);
    let rate = rate(job.kernel, record).map(|rate| format!(", {rate}")).unwrap_or_default();
    let gain = speed_up(record).map(|ratio| format!(", {} the plain body", units::speed_up(ratio)));
    format!("{}{rate}{}", cost(record), gain.unwrap_or_default())
}
