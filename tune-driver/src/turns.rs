//! Has a search take the measuring lock for each batch that it compiles or times, and for no longer.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tune_core::{Builder, Config, Outcome, Purpose, Result, Runner, Timing};
use tune_runner::{Activity, Artifact, MeasuringLock};

use crate::backend::{PreparedCase, SearchSetup};
use crate::builder::Built;
use crate::{Event, Executor, Fault, Job};

/// One case's turns on this machine.
pub(crate) struct Turns<'a> {
    work: String,
    report: &'a dyn Fn(Event<'_>),
    is_remote: bool,
    waited: Cell<Duration>,
}

impl<'a> Turns<'a> {
    pub fn new(job: Job<'_>, executor: &dyn Executor, report: &'a dyn Fn(Event<'_>)) -> Rc<Self> {
        let work = format!("`{}` in {}", job.kernel.name, job.kernel.location.0.display());
        Rc::new(Self { work, report, is_remote: executor.is_remote(), waited: Cell::default() })
    }

    /// For other tuners, so far. That is no part of a budget.
    pub fn waited(&self) -> Duration {
        self.waited.get()
    }

    fn take(&self, activity: Activity) -> Option<MeasuringLock> {
        if self.is_remote && activity == Activity::Timing {
            return None;
        }
        let (start, waiting) =
            (Instant::now(), |holder: &str| (self.report)(Event::Waiting(&format!("waiting for {holder}"))));
        let lock = MeasuringLock::take(activity, &self.work, waiting);
        self.waited.set(self.waited() + start.elapsed());
        Some(lock)
    }

    /// [`PreparedCase::search_setup`], with a builder and a runner that take turns.
    pub fn search_setup(
        self: &Rc<Self>,
        case: &'a dyn PreparedCase,
        budget: Duration,
    ) -> Result<SearchSetup<'a>, Fault> {
        // It times the body as written.
        let _lock = self.take(Activity::Timing);
        let mut setup = case.search_setup(budget)?;
        setup.builder = Box::new(InTurn { inner: setup.builder, turns: self.clone() });
        if !self.is_remote {
            setup.runner = Box::new(InTurn { inner: setup.runner, turns: self.clone() });
        }
        Ok(setup)
    }
}

struct InTurn<'a, T: ?Sized> {
    inner: Box<T>,
    turns: Rc<Turns<'a>>,
}

impl<T: Builder<Artifact = Artifact> + ?Sized> Builder for InTurn<'_, T> {
    type Artifact = Artifact;

    fn build(&mut self, configs: &[Config], purpose: Purpose) -> Result<Vec<Built>> {
        let _lock = configs.iter().any(|config| !config.is_empty()).then(|| self.turns.take(Activity::Compiling));
        self.inner.build(configs, purpose)
    }
}

impl<T: Runner<Artifact> + ?Sized> Runner<Artifact> for InTurn<'_, T> {
    fn run(&mut self, batch: &[Artifact], purpose: Purpose, timing: &Timing) -> Result<Vec<Outcome>> {
        let _lock = self.turns.take(Activity::Timing);
        self.inner.run(batch, purpose, timing)
    }

    fn breaks_ties(&self) -> bool {
        self.inner.breaks_ties()
    }

    fn rest(&mut self) {
        self.inner.rest();
    }

    fn now(&mut self) -> Instant {
        self.inner.now() - self.turns.waited()
    }
}
