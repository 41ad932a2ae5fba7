//! Tunes a plan's cases on this machine, one after another.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use tune_core::{
    Builder, Config, Error, FailureClass, Key, Limits, Log, Observer, Purpose, Record, Search, StrategyKind, Timing,
    Trial,
};
use tune_loops::{LoopSpace, Sizes};

use crate::local::{MeasuringLock, Slots};
use crate::{
    Artifact, BatchBuilder, Compiler, LocalRunner, MachineName, Plan, PlannedKernel, Problem, Records, Workshop,
    machine,
};

/// Measuring keeps this many copies of a case's slices at most.
const COPIES: f64 = 5.0;
const AWKWARD_SIZES: usize = 12;
/// The body as written may run this long, or for the budget, before a plain vector schedule stands in for it.
const LEAST_PATIENCE_WITH_ORIGINAL: Duration = Duration::from_secs(15);
/// Variants to a rustc call. More would share its start-up better, but teach the search later.
const VARIANTS_PER_JOB: usize = 6;
const MOST_BATCH: usize = 32;
const DEFAULT_PATIENCE: usize = 60;

/// Why a case was not tuned.
#[derive(Debug)]
pub enum Fault {
    /// The case itself is wrong.
    Case(Error),
    /// The kernel or a case does not compile apart from its crate. If it does not compile within, rustc says so.
    Standalone(Error),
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
    plan: &'a Plan,
    workshop: &'a Workshop,
    log: &'a Log,
    report: &'a dyn Fn(Event<'_>),
    compiler: OnceCell<Compiler<'a>>,
    /// By a digest of their source.
    harnesses: RefCell<BTreeMap<String, PathBuf>>,
}

/// What a package's limits leave for one case.
struct Share {
    budget: Duration,
    trials: usize,
}

impl<'a> Tuner<'a> {
    pub fn new(plan: &'a Plan, workshop: &'a Workshop, log: &'a Log, report: &'a dyn Fn(Event<'_>)) -> Self {
        Self { plan, workshop, log, report, compiler: OnceCell::new(), harnesses: RefCell::default() }
    }

    fn compiler(&self) -> Result<&Compiler<'a>, Error> {
        if let Some(compiler) = self.compiler.get() {
            return Ok(compiler);
        }
        (self.report)(Event::Waiting("preparing to measure"));
        let compiler = Compiler::new(&self.plan.toolchain, self.workshop, &self.plan.work_folder)?;
        Ok(self.compiler.get_or_init(|| compiler))
    }

    fn harness(&self, planned: &PlannedKernel) -> Result<PathBuf, Fault> {
        let source = planned.kernel.harness_source();
        let identity = tune_core::digest(&source);
        if let Some(path) = self.harnesses.borrow().get(&identity) {
            return Ok(path.clone());
        }
        let path = self.compiler()?.library(&source, None)?.map_err(|failure| {
            let reason = failure.message.lines().next().unwrap_or_default();
            let (reason, name) = (reason.split_once(": error").map_or(reason, |(_, rest)| rest), &planned.name);
            let remedy = "a case may use only literals, `std` and `autotune::random`";
            Fault::Standalone(
                Error::new(format!("`{name}` does not compile apart from its crate ({reason}); {remedy}"))
                    .at(&planned.place),
            )
        })?;
        self.harnesses.borrow_mut().insert(identity, path.clone());
        Ok(path)
    }

    /// The sizes of a case. Its expressions are compiled and run, unless they are plain numbers.
    pub fn sizes(&self, planned: &PlannedKernel, case: usize) -> Result<Sizes, Fault> {
        if let Some(given) = planned.kernel.literal_sizes(&planned.cases()[case]) {
            return Ok(planned.kernel.sizes(&given));
        }
        let room = machine::memory() / COPIES;
        let given = LocalRunner::probe(self.workshop, &self.harness(planned)?, case, room)?.map_err(|failure| {
            let is_too_large =
                ["memory allocation", "capacity overflow"].iter().any(|sign| failure.message.contains(sign));
            let message = if is_too_large {
                too_large("its inputs need more", room)
            } else {
                format!("its expressions failed: {}", failure.message)
            };
            Fault::Case(Error::new(message).at(planned.mention(&planned.cases()[case])))
        })?;
        Ok(planned.kernel.sizes(&given))
    }

    /// Tunes each case that has no record for this machine, and adds its winner to `records` and to the log.
    ///
    /// `slots` is the jobserver to hold still. A kernel that does not compile apart is reported and passed over.
    pub fn tune_missing(&self, records: &mut Records, slots: Option<(jobserver::Client, usize)>) -> Result<(), Fault> {
        let machine = MachineName::of_host();
        let mut missing = BTreeMap::new();
        for (position, planned) in self.plan.kernels.iter().enumerate() {
            for (number, case) in planned.cases().iter().enumerate() {
                if records.current(planned, case).iter().all(|(known, _)| *known != machine) {
                    missing.entry(planned.key(case, &self.plan.target, machine)).or_insert((position, number));
                }
            }
        }
        let mut missing: Vec<_> = missing.into_values().collect();
        missing.sort_unstable();

        // All cases are vetted first, so that a bad one does not wait behind minutes of tuning.
        let mut work = Vec::new();
        for (position, case) in missing {
            let planned = &self.plan.kernels[position];
            match self.vetted_sizes(planned, case).and_then(|sizes| Ok((self.harness(planned)?, sizes))) {
                Ok((harness, sizes)) => work.push((planned, case, sizes, harness)),
                Err(Fault::Standalone(error)) => (self.report)(Event::Warning(format!("{error}; it is not measured"))),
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
        for (planned, case, sizes, harness) in work {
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
            let problem =
                Problem { kernel: &planned.kernel, case, awkward: Vec::new(), sizes, seed: planned.settings.seed };
            let record = self.tune(planned, problem, &harness, &share)?;
            (trials, weight_left) = (trials + record.trials, (weight_left - weight).max(f64::MIN_POSITIVE));
            records.add(planned, machine, record);
        }
        Ok(())
    }

    fn vetted_sizes(&self, planned: &PlannedKernel, case: usize) -> Result<Sizes, Fault> {
        let (sizes, room) = (self.sizes(planned, case)?, machine::memory() / COPIES);
        let bytes = planned.kernel.bytes(&sizes);
        if bytes > room {
            let message = too_large(&format!("its slices take {:.1} GB", bytes / 1e9), room);
            return Err(Fault::Case(Error::new(message).at(planned.mention(&planned.cases()[case]))));
        }
        Ok(sizes)
    }

    fn tune(
        &self,
        planned: &PlannedKernel,
        mut problem: Problem<'_>,
        harness: &std::path::Path,
        share: &Share,
    ) -> Result<Record, Fault> {
        let (start, kernel, settings) = (Instant::now(), &planned.kernel, &planned.settings);
        let (case, budget) = (&planned.cases()[problem.case], settings.budget.min(share.budget));
        let is_tunable = kernel.accepts(&problem.sizes);
        if is_tunable {
            problem.awkward = kernel.awkward_sizes(&problem.sizes, AWKWARD_SIZES, settings.seed);
        }
        let sizes = &problem.sizes;
        (self.report)(Event::Started {
            kernel: planned,
            case: problem.case,
            operations: kernel.operations(sizes),
            budget,
        });

        let space = kernel.space(sizes, machine::host(settings.threads));
        let jobs = settings.jobs.unwrap_or_else(machine::cores);
        let source = |configs: &[Config], purpose| kernel.variants_source(configs, sizes, purpose);
        let mut builder =
            BatchBuilder { compiler: self.compiler()?, source: &source, jobs, timeout: settings.build_timeout };
        let mut runner = LocalRunner::new(self.workshop, harness, settings, &problem);
        let has_schedules = is_tunable && !space.best_guess().is_empty();
        let patience = if has_schedules { budget.max(LEAST_PATIENCE_WITH_ORIGINAL) } else { Duration::MAX };
        match runner.open(Artifact::Original, patience)? {
            Ok(_) => {}
            Err(failure) if failure.class == FailureClass::RunTimeout => stand_in(&space, &mut builder, &mut runner)?,
            Err(failure) => {
                let message = format!("the body as written fails on it: {}; correct the case's sizes", failure.message);
                return Err(Fault::Case(Error::new(message).at(planned.mention(case))));
            }
        }
        if !is_tunable {
            let reason = "a loop is empty, writes overlap or an early exit is taken, so it runs as written; choose typical sizes";
            (self.report)(Event::Warning(format!("{}: {reason}", planned.mention(case))));
        }

        let key = planned.key(case, &self.plan.target, MachineName::of_host());
        let mut recorder = Recorder { tuner: self, planned, key: &key, is_writable: true };
        let default_patience = if settings.strategy == StrategyKind::Auto { DEFAULT_PATIENCE } else { usize::MAX };
        let limits = Limits {
            budget,
            trials: if has_schedules { settings.trials.unwrap_or(usize::MAX).min(share.trials) } else { 0 },
            patience: settings.patience.unwrap_or(default_patience),
            batch: (VARIANTS_PER_JOB * jobs).min(MOST_BATCH),
        };
        let timing = Timing {
            repeat: settings.repeat,
            min_time: settings.min_time,
            cooldown: settings.cooldown,
            allowance: budget / 16,
        };
        let strategy = &mut *settings.strategy.start(settings.seed);
        let search = Search {
            space: &space,
            strategy,
            builder: &mut builder,
            runner: &mut runner,
            observer: &mut recorder,
            limits,
            timing,
        };
        let verdict = search.run(&self.log.trials(&key)).map_err(|error| error.at(planned.mention(case)))?;

        let tune_core::Verdict { config, seconds, baseline_seconds, trials, noisy } = verdict;
        let record =
            Record { key: key.clone(), sizes: kernel.named_sizes(sizes), config, seconds, baseline_seconds, trials };
        recorder.note(self.log.add_winner(&planned.name, &record));
        (self.report)(Event::Finished { kernel: planned, record: &record, elapsed: start.elapsed(), noisy });
        Ok(record)
    }
}

fn too_large(what: &str, room: f64) -> String {
    format!(
        "it is too large: {what}, and this machine has memory to measure {:.1} GB; use smaller sizes of the same shape",
        room / 1e9
    )
}

/// Makes a plain vector schedule the reference for the case, once it agrees with the body on the other sizes.
fn stand_in(space: &LoopSpace<'_>, builder: &mut BatchBuilder<'_>, runner: &mut LocalRunner<'_>) -> Result<(), Error> {
    let failed = |failure: tune_core::Failure| {
        Error::new(format!(
            "the body as written is too slow to check against, and its stand-in failed: {}",
            failure.message
        ))
    };
    let plain = builder.build(&[space.plainest()], Purpose::Final)?.remove(0).map_err(failed)?;
    runner.open(plain.clone(), Duration::MAX)?.map_err(failed)?;
    runner.check(&plain, Purpose::Final)?.map(drop).map_err(failed)
}

/// Stores and reports each trial.
struct Recorder<'a, 'b> {
    tuner: &'a Tuner<'b>,
    planned: &'a PlannedKernel,
    key: &'a Key,
    is_writable: bool,
}

impl Recorder<'_, '_> {
    /// A log that cannot be written costs only the tuning's reuse.
    fn note(&mut self, written: Result<(), Error>) {
        if let Err(error) = written
            && std::mem::take(&mut self.is_writable)
        {
            (self.tuner.report)(Event::Warning(format!(
                "{error}; set `cache` to a writable folder to keep the results"
            )));
        }
    }
}

impl Observer for Recorder<'_, '_> {
    fn trial(&mut self, trial: &Trial) {
        self.note(self.tuner.log.add_trial(&self.planned.name, self.key, trial));
        (self.tuner.report)(Event::Trial(trial));
    }
}
