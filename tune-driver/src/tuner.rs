//! Tunes a plan's cases on this machine, one after another.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tune_core::{
    Builder, Error, Key, Limits, Log, Observer, Record, Runner, Search, Space, StrategyKind, Timing, Trial, Verdict,
};
use tune_syntax::Part;

use crate::kind::Workload;
use crate::local::{MeasuringLock, Slots};
use crate::within_crate::{CrateCompiler, Invocation};
use crate::{Artifact, Compiler, MachineName, Plan, PlannedKernel, Records, Workshop};

const MOST_BATCH: usize = 32;
const DEFAULT_PATIENCE: usize = 60;

/// Gives the command that builds the crate with this first file once more. See [`Invocation::record`].
pub type Rebuild<'a> = dyn Fn(&Path) -> Result<Command, Error> + 'a;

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

/// Progress, for whoever shows it.
pub enum Event<'a> {
    Waiting(&'a str),
    Started { kernel: &'a PlannedKernel, case: usize, operations: f64, budget: Duration },
    Trial(&'a Trial),
    Finished { kernel: &'a PlannedKernel, record: &'a Record, elapsed: Duration, noisy: bool },
    Warning(String),
}

pub struct Tuner<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) workshop: &'a Workshop,
    pub(crate) report: &'a dyn Fn(Event<'_>),
    log: &'a Log,
    /// `None` where a build must stay short.
    rebuild: Option<&'a Rebuild<'a>>,
    compiler: OnceCell<Compiler<'a>>,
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
        Self { plan, workshop, log, report, rebuild, compiler: OnceCell::new(), invocations, harnesses }
    }

    pub(crate) fn compiler(&self) -> Result<&Compiler<'a>, Error> {
        if let Some(compiler) = self.compiler.get() {
            return Ok(compiler);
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

    /// Tunes each case that has no record for this machine, and adds its winner to `records` and to the log.
    ///
    /// `slots` is the jobserver to hold still. A kernel whose crate cannot be built is reported and passed over.
    pub fn tune_missing(
        &'a self,
        records: &mut Records,
        slots: Option<(jobserver::Client, usize)>,
    ) -> Result<(), Fault> {
        let (machine, mut seen) = (MachineName::of_host(), BTreeSet::new());
        // All cases are vetted first, so that a bad one does not wait behind minutes of tuning.
        let mut work = Vec::new();
        for planned in &self.plan.kernels {
            let is_missing = |&number: &usize| {
                let case = &planned.cases()[number];
                records.current(planned, case).iter().all(|(known, _)| *known != machine)
                    && seen.insert(planned.key(case, &self.plan.target, machine))
            };
            let missing: Vec<_> = (0..planned.cases().len()).filter(is_missing).collect();
            if missing.is_empty() {
                continue;
            }
            match planned.kernel.prepare(planned, &missing, self) {
                Ok(workloads) => work.extend(missing.into_iter().zip(workloads).map(|(case, it)| (planned, case, it))),
                Err(Fault::Unbuilt(error)) => (self.report)(Event::Warning(format!("{error}; it is not measured"))),
                Err(fault) => return Err(fault),
            }
        }
        if work.is_empty() {
            return Ok(());
        }

        let _lock =
            MeasuringLock::take(|| (self.report)(Event::Waiting("waiting for another build to finish measuring")));
        let waiting = || (self.report)(Event::Waiting("waiting for Cargo's other jobs"));
        let _slots = slots.and_then(|(client, jobs)| Slots::take(client, jobs, waiting));
        let (start, totals, mut trials) = (Instant::now(), &self.plan.settings, 0);
        let mut weight_left: f64 = work.iter().map(|(planned, case, ..)| planned.cases()[*case].weight).sum();
        for (planned, case, workload) in work {
            let weight = planned.cases()[case].weight;
            let part = (weight / weight_left).clamp(0.0, 1.0);
            let share = Share {
                budget: totals
                    .total_budget
                    .map_or(Duration::MAX, |total| total.saturating_sub(start.elapsed()).mul_f64(part)),
                trials: totals
                    .total_trials
                    .map_or(usize::MAX, |total| (total.saturating_sub(trials) as f64 * part).ceil() as usize),
            };
            let record = self.tune(planned, case, &*workload, &share)?;
            (trials, weight_left) = (trials + record.trials, (weight_left - weight).max(f64::MIN_POSITIVE));
            records.add(planned, machine, record);
        }
        Ok(())
    }

    fn tune(
        &self,
        planned: &PlannedKernel,
        case: usize,
        workload: &dyn Workload,
        share: &Share,
    ) -> Result<Record, Fault> {
        let (start, settings) = (Instant::now(), &planned.settings);
        let budget = settings.budget.min(share.budget);
        (self.report)(Event::Started { kernel: planned, case, operations: workload.operations(), budget });

        let default_patience = if settings.strategy == StrategyKind::Auto { DEFAULT_PATIENCE } else { usize::MAX };
        let limits = Limits {
            budget,
            trials: settings.trials.unwrap_or(usize::MAX).min(share.trials),
            patience: settings.patience.unwrap_or(default_patience),
            batch: MOST_BATCH,
        };
        let key = planned.key(&planned.cases()[case], &self.plan.target, MachineName::of_host());
        let recorder = Recorder { log: self.log, report: self.report, planned, key: &key, is_writable: true };
        let mut search = CaseSearch { limits, case, recorder };
        let Verdict { config, seconds, baseline_seconds, trials, noisy, .. } = workload.search(&mut search)?;

        let record = Record { key: key.clone(), sizes: workload.sizes(), config, seconds, baseline_seconds, trials };
        search.recorder.note(self.log.add_winner(&planned.name, &record));
        (self.report)(Event::Finished { kernel: planned, record: &record, elapsed: start.elapsed(), noisy });
        Ok(record)
    }
}

/// The search of one case, but for the parts that depend on the kind of kernel.
pub struct CaseSearch<'a> {
    pub limits: Limits,
    case: usize,
    recorder: Recorder<'a>,
}

impl CaseSearch<'_> {
    /// `batch` is how many variants are best built together.
    pub fn run(
        &mut self,
        space: &dyn Space,
        builder: &mut dyn Builder<Artifact = Artifact>,
        runner: &mut dyn Runner<Artifact>,
        batch: usize,
    ) -> Result<Verdict, Error> {
        let (planned, earlier) = (self.recorder.planned, self.recorder.log.trials(self.recorder.key));
        let (settings, limits) = (&planned.settings, Limits { batch: batch.min(self.limits.batch), ..self.limits });
        let timing = Timing {
            repeat: settings.repeat,
            min_time: settings.min_time,
            cooldown: settings.cooldown,
            allowance: limits.budget / 16,
        };
        let strategy = &mut *settings.strategy.start(settings.seed);
        let search =
            Search { space, strategy, builder, runner, observer: &mut self.recorder, limits, timing, incumbent: None };
        search.run(&earlier).map_err(|error| error.at(planned.mention(&planned.cases()[self.case])))
    }
}

/// Stores and reports each trial.
struct Recorder<'a> {
    log: &'a Log,
    report: &'a dyn Fn(Event<'_>),
    planned: &'a PlannedKernel,
    key: &'a Key,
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
        self.note(self.log.add_trial(&self.planned.name, self.key, trial));
        (self.report)(Event::Trial(trial));
    }
}
