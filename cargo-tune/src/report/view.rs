//! What the page says of each kernel, as text and numbers for the templates.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use tune_core::{Key, Record, Stored};
use tune_driver::{Job, MachineName, PlannedKernel, Records, Target};

use super::chart::{Chart, charts};
use super::history::{FailureGroup, History, config_words};
use crate::project::{KnownRecords, Project};
use crate::source;
use crate::status::{self, CaseStatus, RecordState, as_shown, speed_up};
use crate::units::{self, or_unknown};

const MAX_KNOBS: usize = 8;
/// Characters of generated code for a whole package, so that a browser can still open the page.
const MAX_CODE: usize = 6_000_000;

#[derive(Serialize)]
pub struct KernelView {
    package: String,
    name: String,
    place: String,
    cases: Vec<CaseView>,
    /// `None` before it has a record.
    code: Option<String>,
}

#[derive(Serialize)]
struct CaseView {
    label: String,
    short_label: String,
    weight: f64,
    state: RecordState,
    state_words: String,
    space: String,
    trials: usize,
    winner: Option<Winner>,
    machines: Vec<MachineView>,
    searches: Vec<SearchView>,
}

#[derive(Serialize)]
struct Winner {
    figures: MachineView,
    listing: String,
    config: String,
}

#[derive(Serialize)]
struct MachineView {
    machine: String,
    target: String,
    time: String,
    plain: String,
    speed_up: String,
    noise: String,
    rate: String,
    schedule: String,
    seconds: f64,
    baseline_seconds: Option<f64>,
    unit: Option<String>,
    /// Its speed, in percent of the fastest machine's.
    percent: u32,
}

/// The trials on one machine.
#[derive(Serialize)]
struct SearchView {
    machine: String,
    trials: usize,
    best: String,
    median: String,
    charts: Vec<Chart>,
    knobs: Vec<KnobView>,
    failures_by_class: BTreeMap<String, usize>,
    failed: Vec<FailureGroup>,
}

#[derive(Serialize)]
struct KnobView {
    name: String,
    percent: u32,
    best: String,
}

/// Sums over the cases whose plain body was timed.
#[derive(Serialize)]
pub struct Totals {
    cases: usize,
    tuned: usize,
    trials: usize,
    before: String,
    after: String,
    speed_up: String,
    /// The greatest speed-up of any case, which fills a bar.
    max_speed_up: f64,
}

/// The kernel's records for all targets, one for each key, with whether it is committed.
pub fn records<'a>(kernel: &PlannedKernel, known: &'a KnownRecords) -> Vec<(&'a Record, bool)> {
    let all = known.database.records.iter().map(|it| (it, true)).chain(known.logged.iter().rev().map(|it| (it, false)));
    let all = all.filter(|(stored, _)| kernel.owns_results_of(&stored.kernel));
    let (mut seen, own) = (BTreeSet::new(), all.map(|(Stored { record, .. }, is_committed)| (record, is_committed)));
    own.filter(|(record, _)| record.key.fingerprint == kernel.fingerprint && seen.insert(&record.key)).collect()
}

impl KernelView {
    pub fn of(project: &Project, known: &KnownRecords, kernel: &PlannedKernel, jobs: &[Job<'_>]) -> Self {
        let (records, mut histories) = (records(kernel, known), History::read(&project.log, &kernel.fingerprint));
        let statuses: Vec<_> = jobs.iter().map(|&job| CaseStatus::of(job, project, known)).collect();
        let cases = statuses.iter().map(|it| CaseView::of(project, it, &records, &mut histories)).collect();
        let code = winning_code(project, kernel, statuses.iter().filter_map(CaseStatus::record).collect());
        let code = code.map(|code| match code.char_indices().nth(MAX_CODE / project.plan.kernels.len()) {
            Some((end, _)) => {
                format!("{}\n// Cut short. `cargo tune show {} --code` prints all.", &code[..end], kernel.name)
            }
            None => code,
        });
        let (package, name, place) = (project.member.name.clone(), kernel.name.clone(), kernel.place.clone());
        Self { package, name, place, cases, code }
    }
}

impl CaseView {
    /// `records` and `histories` are the kernel's. It takes its own histories out.
    fn of(
        project: &Project,
        status: &CaseStatus<'_>,
        records: &[(&Record, bool)],
        histories: &mut BTreeMap<Key, History>,
    ) -> Self {
        let job = status.job;
        let (kernel, (_, case)) = (job.kernel, job.identity());
        let own: Vec<_> = records.iter().map(|(record, _)| *record).filter(|it| it.key.case == case).collect();
        let fastest = own.iter().map(|record| as_shown(record).seconds).fold(f64::INFINITY, f64::min);
        let winner = status.record().map(|record| Winner {
            figures: MachineView::of(kernel, record, fastest),
            listing: source::listing(kernel, &record.config),
            config: config_words(&record.config),
        });
        let keys: Vec<_> =
            histories.keys().filter(|key| key.case.split(" by #").next() == Some(&case)).cloned().collect();
        // Only the trials of a command can have another unit than seconds.
        let unit = |key: &Key| {
            let record = own.iter().find(|record| {
                key.case != case && (&record.key.target, &record.key.machine) == (&key.target, &key.machine)
            });
            record?.unit.as_deref()
        };
        let searches: Vec<_> =
            keys.iter().filter_map(|key| Some(SearchView::of(key, histories.remove(key)?, unit(key)))).collect();
        let logged = searches.iter().map(|search| search.trials).sum::<usize>();
        Self {
            label: job.case().label(),
            short_label: job.short_label(),
            weight: job.case().weight,
            state: status.state,
            state_words: status.words(),
            space: units::count(status.space_size(project)),
            trials: logged.max(status.record().map_or(0, |record| record.trials)),
            winner,
            machines: own.into_iter().map(|record| MachineView::of(kernel, record, fastest)).collect(),
            searches,
        }
    }
}

/// The winners' code, without that for other CPUs. A C kernel has none: its code is its own file.
fn winning_code(project: &Project, kernel: &PlannedKernel, winners: Vec<&Record>) -> Option<String> {
    if kernel.kernel.syntax().attribute.c.is_some() {
        return None;
    }
    if kernel.is_for_gpu() {
        return Some(source::listing(kernel, &winners.first()?.config));
    }
    let level = MachineName::parse(&winners.first()?.key.machine)?.isa;
    let stored = |record: &Record| Stored { kernel: kernel.name.clone(), record: record.clone(), place: String::new() };
    let records =
        Records::new(Vec::new(), winners.into_iter().map(stored).collect(), &[], &project.plan.target).ok()?;
    let target = Target { levels: vec![level], ..project.plan.target.clone() };
    Some(
        kernel
            .code(&records, &target)
            .map_or_else(|error| format!("// {error}"), |code| source::generated(kernel, code)),
    )
}

impl MachineView {
    fn of(kernel: &PlannedKernel, record: &Record, fastest: f64) -> Self {
        let record = &as_shown(record);
        Self {
            machine: record.key.machine.clone(),
            target: record.key.target.clone(),
            time: status::cost(record),
            plain: or_unknown(record.baseline_seconds, |plain| units::cost(plain, record.unit.as_deref())),
            speed_up: or_unknown(speed_up(record), units::speed_up),
            noise: or_unknown(record.noise, units::percent),
            rate: or_unknown(status::rate(kernel, record), |rate| rate),
            schedule: kernel.kernel.describe(&record.config),
            seconds: record.seconds,
            baseline_seconds: record.baseline_seconds,
            unit: record.unit.clone(),
            percent: (100.0 * fastest / record.seconds).round() as u32,
        }
    }
}

impl SearchView {
    fn of(key: &Key, history: History, unit: Option<&str>) -> Self {
        let cost = |value| units::cost(value, unit);
        let mut times: Vec<_> = history.times().collect();
        times.sort_by(f64::total_cmp);
        let knobs = history.effects.ranked().into_iter().take(MAX_KNOBS);
        Self {
            machine: key.machine.clone(),
            trials: history.trials(),
            best: or_unknown(times.first().copied(), cost),
            median: or_unknown(times.get(times.len() / 2).copied(), cost),
            charts: charts(&history, unit),
            knobs: knobs
                .map(|it| KnobView { name: it.knob, percent: (100.0 * it.share).round() as u32, best: it.best })
                .collect(),
            failures_by_class: history.failures_by_class,
            failed: history.failed,
        }
    }
}

impl Totals {
    pub fn of(kernels: &[&KernelView]) -> Self {
        let cases = || kernels.iter().flat_map(|kernel| &kernel.cases);
        let winners = || cases().filter_map(|case| Some((case.weight, &case.winner.as_ref()?.figures)));
        let timed =
            || winners().filter_map(|(weight, it)| Some([it.baseline_seconds?, it.seconds].map(|it| it * weight)));
        // Costs in several units have no total.
        let unit = winners().next().and_then(|(_, it)| it.unit.as_deref());
        let is_alike = winners().all(|(_, it)| it.unit.as_deref() == unit);
        let sums = timed().reduce(|a, b| [a[0] + b[0], a[1] + b[1]]).filter(|_| is_alike);
        Self {
            cases: cases().count(),
            tuned: winners().count(),
            trials: cases().map(|case| case.trials).sum(),
            before: or_unknown(sums, |[before, _]| units::cost(before, unit)),
            after: or_unknown(sums, |[_, after]| units::cost(after, unit)),
            speed_up: or_unknown(sums, |[before, after]| units::speed_up(before / after)),
            max_speed_up: timed().map(|[before, after]| before / after).fold(1.0, f64::max),
        }
    }
}
