//! Tunes a plan's cases on this machine, one after another.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tune_core::{Ending, Error, Key, Limits, Log, LoggedTrial, Observer, Record, Search, StrategyKind, Trial};
use tune_syntax::Part;

use crate::kind::{Rig, Workload};
use crate::local::{MeasuringLock, Slots};
use crate::within_crate::{CrateCompiler, Invocation};
use crate::{Compiler, Job, MachineName, Plan, PlannedKernel, Records, Workshop};

const MOST_BATCH: usize = 32;
const DEFAULT_PATIENCE: usize = 60;

/// Gives the command that builds the crate with this first file once more. See [`Invocation::record`].
pub type Rebuild<'a> = dyn Fn(&Path) -> Result<Command, Error> + 'a;

type Prepared<'a> = (Job<'a>, Box<dyn Workload + 'a>);

/// Why a case was not tuned.
#[derive(Debug)]
pub enum Fault {
    /// The case itself is wrong.
    Case(Error),
    /// No library could be made of the kernel's crate. If the crate itself is at fault, rustc is about to say so.
    Unbuilt(Error),
    /// This machine cannot measure.
    Setup(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Setup(error)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let (Fault::Case(error) | Fault::Unbuilt(error) | Fault::Setup(error)) = fault;
        error
    }
}

/// Progress, for whoever shows it.
pub enum Event<'a> {
    Waiting(&'a str),
    /// `earlier` are the trials that the search resumes from.
    Started {
        job: Job<'a>,
        operations: f64,
        budget: Duration,
        earlier: &'a [Trial],
    },
    Trial {
        job: Job<'a>,
        trial: &'a Trial,
    },
    Finished {
        job: Job<'a>,
        tuned: &'a Tuned,
    },
    /// A kernel's crate cannot be built for measuring, so the kernel is passed over.
    Unbuilt(Error),
    Warning(String),
}

/// What came of one case's search.
#[derive(Clone, Debug)]
pub struct Tuned {
    pub record: Record,
    pub elapsed: Duration,
    pub ending: Ending,
    pub noisy: bool,
    /// Whether the winner is the one that was recorded before.
    pub kept_incumbent: bool,
}

/// How a round of tuning is run.
#[derive(Default)]
pub struct Conditions<'a> {
    /// The jobserver to hold still, and its number of slots.
    pub slots: Option<(jobserver::Client, usize)>,
    /// Whether the log's trials are ignored.
    pub is_fresh: bool,
    /// Once it is set, the running search ends with its best so far, and no other starts.
    pub interrupt: Option<&'a AtomicBool>,
}

impl Conditions<'_> {
    fn is_interrupted(&self) -> bool {
        self.interrupt.is_some_and(|flag| flag.load(Relaxed))
    }
}

pub struct Tuner<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) workshop: &'a Workshop,
    pub(crate) report: &'a dyn Fn(Event<'_>),
    log: &'a Log,
    /// `None` where a build must stay short.
    rebuild: Option<&'a Rebuild<'a>>,
    compiler: OnceCell<Compiler<'a>>,
    may_compile: bool,
    /// By the first file of each crate.
    invocations: RefCell<BTreeMap<PathBuf, Result<Arc<Invocation>, Error>>>,
    /// By a digest of their source.
    pub(crate) harnesses: RefCell<BTreeMap<String, PathBuf>>,
}

/// What a package's limits leave for one case.
struct Share {
    budget: Duration,
    trials: usize,
}

impl<'a> Tuner<'a> {
    pub fn new(
        plan: &'a Plan,
        workshop: &'a Workshop,
        log: &'a Log,
        report: &'a dyn Fn(Event<'_>),
        rebuild: Option<&'a Rebuild<'a>>,
    ) -> Self {
        let (invocations, harnesses) = Default::default();
        Self {
            plan,
            workshop,
            log,
            report,
            rebuild,
            compiler: OnceCell::new(),
            may_compile: true,
            invocations,
            harnesses,
        }
    }

    /// One that bakes at once, and leaves out the cases whose sizes only rustc can tell.
    pub fn without_rustc(self) -> Self {
        Self { may_compile: false, ..self }
    }

    pub(crate) fn compiler(&self) -> Result<&Compiler<'a>, Error> {
        if let Some(compiler) = self.compiler.get() {
            return Ok(compiler);
        }
        if !self.may_compile {
            return Err(Error::new("it needs rustc"));
        }
        (self.report)(Event::Waiting("preparing to measure"));
        let compiler = Compiler::new(&self.plan.toolchain, self.workshop, &self.plan.work_folder)?;
        Ok(self.compiler.get_or_init(|| compiler))
    }

    pub(crate) fn within_crate(&self, planned: &PlannedKernel) -> Result<CrateCompiler<'_>, Fault> {
        let mention = format!("{}: `{}`", planned.place, planned.name);
        let unbuilt = |error: Error| Fault::Unbuilt(error.at(&mention));
        let rebuild = self.rebuild.ok_or_else(|| unbuilt(Error::new("it needs its crate")))?;
        let compiler = self.compiler()?;
        let record = || {
            (self.report)(Event::Waiting("building the crate's dependencies for measuring"));
            Invocation::record(rebuild(&planned.root)?, self.workshop).map(Arc::new)
        };
        let invocation = self.invocations.borrow_mut().entry(planned.root.clone()).or_insert_with(record).clone();
        Ok(CrateCompiler {
            compiler,
            invocation: invocation.map_err(unbuilt)?,
            file: planned.located_file(Part::Code),
            mention,
        })
    }

    /// Makes each job ready to measure, but one of those with the same key.
    ///
    /// All are vetted before any is measured, so that a bad one does not wait behind minutes of tuning.
    pub(crate) fn prepare(&'a self, jobs: &[Job<'a>]) -> Result<Vec<Prepared<'a>>, Fault> {
        let (mut seen, mut work) = (BTreeSet::new(), Vec::new());
        let distinct: Vec<_> = jobs.iter().copied().filter(|job| seen.insert(job.key(&self.plan.target))).collect();
        for jobs in distinct.chunk_by(|a, b| std::ptr::eq(a.kernel, b.kernel)) {
            let (planned, cases) = (jobs[0].kernel, jobs.iter().map(|job| job.number).collect::<Vec<_>>());
            match planned.kernel.prepare(planned, &cases, self) {
                Ok(workloads) => work.extend(jobs.iter().copied().zip(workloads)),
                Err(Fault::Unbuilt(error)) => (self.report)(Event::Unbuilt(error)),
                Err(fault) => return Err(fault),
            }
        }
        Ok(work)
    }

    pub(crate) fn measuring_lock(&self) -> MeasuringLock {
        MeasuringLock::take(|| (self.report)(Event::Waiting("waiting for another build to finish measuring")))
    }

    /// Tunes each job, and adds its winner to `records` and to the log. A record from this machine competes.
    pub fn tune(&'a self, jobs: &[Job<'a>], records: &mut Records, conditions: &Conditions<'_>) -> Result<(), Fault> {
        let work = self.prepare(jobs)?;
        if work.is_empty() {
            return Ok(());
        }

        let _lock = self.measuring_lock();
        let waiting = || (self.report)(Event::Waiting("waiting for Cargo's other jobs"));
        let _slots = conditions.slots.clone().and_then(|(client, jobs)| Slots::take(client, jobs, waiting));
        let (start, totals, mut trials) = (Instant::now(), &self.plan.settings, 0);
        let mut weight_left: f64 = work.iter().map(|(job, _)| job.case().weight).sum();
        for (job, workload) in work.into_iter().take_while(|_| !conditions.is_interrupted()) {
            let weight = job.case().weight;
            let part = (weight / weight_left).clamp(0.0, 1.0);
            let share = Share {
                budget: totals
                    .total_budget
                    .map_or(Duration::MAX, |total| total.saturating_sub(start.elapsed()).mul_f64(part)),
                trials: totals
                    .total_trials
                    .map_or(usize::MAX, |total| (total.saturating_sub(trials) as f64 * part).ceil() as usize),
            };
            let record = self.search(job, &*workload, &share, records.own(job), conditions)?;
            (trials, weight_left) = (trials + record.trials, (weight_left - weight).max(f64::MIN_POSITIVE));
            records.add(job.kernel, MachineName::of_host(), record);
        }
        Ok(())
    }

    fn search(
        &self,
        job: Job<'_>,
        workload: &dyn Workload,
        share: &Share,
        incumbent: Option<&Record>,
        conditions: &Conditions<'_>,
    ) -> Result<Record, Fault> {
        let (start, settings, key) = (Instant::now(), &job.kernel.settings, job.key(&self.plan.target));
        let (budget, sizes) = (settings.budget.min(share.budget), workload.sizes());
        let earlier = if conditions.is_fresh { Vec::new() } else { self.log.trials(&key) };
        let operations = job.kernel.kernel.operations(&sizes);
        (self.report)(Event::Started { job, operations, budget, earlier: &earlier });

        let default_patience = if settings.strategy == StrategyKind::Auto { DEFAULT_PATIENCE } else { usize::MAX };
        let (log, report) = (self.log, self.report);
        let mut recorder = Recorder { log, report, job, key: &key, conditions, latest: start, is_writable: true };
        let mut verdict = None;
        workload.with_rig(budget, &mut |Rig { space, builder, runner, batch, has_variants }| {
            let limits = Limits {
                budget,
                trials: if has_variants { settings.trials.unwrap_or(usize::MAX).min(share.trials) } else { 0 },
                patience: settings.patience.unwrap_or(default_patience),
                batch: batch.min(MOST_BATCH),
            };
            let (strategy, timing) = (&mut *settings.strategy.start(settings.seed), settings.timing(budget));
            let (observer, incumbent) = (&mut recorder, incumbent.map(|record| &record.config));
            let search = Search { space, strategy, builder, runner, observer, limits, timing, incumbent };
            let mut found = search.run(&earlier).map_err(|error| error.at(job.mention()))?;
            if !has_variants {
                found.ending = Ending::Exhausted;
            }
            verdict = Some(found);
            Ok(())
        })?;
        let verdict = verdict.expect("the rig was lent");

        let record = Record {
            key: key.clone(),
            sizes,
            config: verdict.config,
            seconds: verdict.seconds,
            baseline_seconds: verdict.baseline_seconds,
            trials: verdict.trials,
        };
        let (record, ending) = (record.rounded(), verdict.ending);
        recorder.note(log.add_winner(&job.kernel.name, &record, &settings.effort(ending)));
        let (noisy, kept_incumbent) = (verdict.noisy, verdict.kept_incumbent);
        let tuned = Tuned { record, elapsed: start.elapsed(), ending, noisy, kept_incumbent };
        report(Event::Finished { job, tuned: &tuned });
        Ok(tuned.record)
    }
}

/// Stores and reports each trial.
struct Recorder<'a> {
    log: &'a Log,
    report: &'a dyn Fn(Event<'_>),
    job: Job<'a>,
    key: &'a Key,
    conditions: &'a Conditions<'a>,
    /// When the last trial came.
    latest: Instant,
    is_writable: bool,
}

impl Recorder<'_> {
    /// A log that cannot be written costs only the tuning's reuse.
    fn note(&mut self, written: Result<(), Error>) {
        if let Err(error) = written
            && std::mem::take(&mut self.is_writable)
        {
            (self.report)(Event::Warning(format!("{error}; set `cache` to a writable folder to keep the results")));
        }
    }
}

impl Observer for Recorder<'_> {
    fn trial(&mut self, trial: &Trial) {
        let spent = std::mem::replace(&mut self.latest, Instant::now()).elapsed();
        let tuning_seconds = Some(spent.as_millis() as f64 / 1e3);
        let logged = LoggedTrial { key: self.key.clone(), trial: trial.clone(), tuning_seconds };
        self.note(self.log.add_trial(&self.job.kernel.name, &logged));
        (self.report)(Event::Trial { job: self.job, trial });
    }

    fn is_interrupted(&self) -> bool {
        self.conditions.is_interrupted()
    }
}
