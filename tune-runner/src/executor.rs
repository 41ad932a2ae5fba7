//! Where a tuner measures: on this machine, through Cargo's `runner`, or on the workers of a fleet.

use std::cell::RefCell;
use std::path::Path;
use std::time::Duration;

use tune_core::{Error, Failure, FailureClass, Outcome, Purpose, Result, Runner, Timing};

use crate::measurer::{ChildContext, Measurer};
use crate::{
    Artifact, FoundGpu, Gpu, Harness, Host, Reference, Reply, Request, RequestHandler, Seconds, Setup, Stress,
    StressPlan, Task, WorkDir,
};

/// An emulator may have to set itself up first.
const RUNNER_START_TIMEOUT: Duration = Duration::from_secs(60);

pub trait Executor {
    fn host(&self) -> &Host;

    fn is_remote(&self) -> bool;

    /// Whether it takes whole programs for another target, in place of libraries.
    fn runs_programs(&self) -> bool {
        false
    }

    /// The GPU on which a harness with this `device` measures.
    fn gpu(&self, device: usize) -> Result<FoundGpu>;

    fn perform(&self, harness: &Harness, request: Request) -> Result<Reply>;

    /// What measures one case's variants.
    fn runner(&self, harness: Harness, setup: Setup) -> Box<dyn Runner<Artifact> + '_>;

    /// What has gone wrong without stopping the work, since the last call.
    fn take_warnings(&self) -> Vec<String> {
        Vec::new()
    }

    fn ask(&self, harness: &Harness, request: String) -> Result<Result<String, Failure>> {
        match self.perform(harness, Request::Ask(request))? {
            Reply::Text(text) => Ok(text),
            other => Err(unfitting(&other)),
        }
    }

    /// Runs a knob kernel's default twice, or says why that fails.
    fn probe(&self, harness: &Harness, task: Task) -> Result<Result<Reference, String>> {
        match self.perform(harness, Request::Probe(task))? {
            Reply::Reference(reference) => Ok(reference),
            other => Err(unfitting(&other)),
        }
    }

    /// The longer and the extreme copies of a case that a knob kernel's default accepts.
    fn stress(&self, harness: &Harness, case: Reference, plan: StressPlan) -> Result<Stress> {
        match self.perform(harness, Request::Stress(case, plan))? {
            Reply::Stress(stress) => Ok(stress),
            other => Err(unfitting(&other)),
        }
    }

    fn open(&self, harness: &Harness, setup: &Setup, limit: Duration) -> Result<Seconds> {
        match self.perform(harness, Request::Open(setup.clone(), limit))? {
            Reply::Seconds(seconds) => Ok(seconds),
            other => Err(unfitting(&other)),
        }
    }

    fn run(
        &self,
        harness: &Harness,
        setup: &Setup,
        batch: &[Artifact],
        purpose: Purpose,
        timing: &Timing,
    ) -> Result<Vec<Outcome>> {
        let request = Request::Run { setup: setup.clone(), batch: batch.to_vec(), purpose, timing: *timing };
        match self.perform(harness, request)? {
            Reply::Outcomes(outcomes) if outcomes.len() == batch.len() => Ok(outcomes),
            other => Err(unfitting(&other)),
        }
    }
}

fn unfitting(reply: &Reply) -> Error {
    Error::new(format!("the measuring machine answered another question: {reply:?}"))
}

/// A command that runs the programs of another target, and the machine that they find themselves on.
pub struct TargetRunner {
    words: Vec<String>,
    host: Host,
}

impl TargetRunner {
    /// Has the command `words` run `program`, which is any trial for its target.
    pub fn try_out(words: Vec<String>, program: &Path, work_dir: &WorkDir) -> Result<Self> {
        let context = ChildContext { work_dir, watch: &|_| (), target_runner: Some(&words) };
        let mut measurer = Measurer::start(context, &Harness { library: program.into(), ..Harness::default() })?;
        let reply = measurer.exchange("host", RUNNER_START_TIMEOUT)?.map_err(|failure| match failure.class {
            FailureClass::RunTimeout => Error::new(format!("no answer came within {RUNNER_START_TIMEOUT:?}")),
            _ => Error::new(failure.message),
        })?;
        let host = Host::of_program(&reply).ok_or_else(|| Error::new(format!("the program answered `{reply}`")))?;
        drop(measurer);
        Ok(Self { words, host })
    }
}

/// This machine.
pub struct LocalExecutor<'a> {
    host: Host,
    runs_programs: bool,
    work_dir: &'a WorkDir,
    handler: RefCell<RequestHandler<'a>>,
}

impl<'a> LocalExecutor<'a> {
    pub fn new(work_dir: &'a WorkDir) -> Self {
        let handler = RefCell::new(RequestHandler::new(work_dir, &|_| (), usize::MAX));
        Self { host: Host::detect(), runs_programs: false, work_dir, handler }
    }

    pub fn through(runner: &'a TargetRunner, work_dir: &'a WorkDir) -> Self {
        let handler = RefCell::new(RequestHandler::new(work_dir, &|_| (), usize::MAX).through(&runner.words));
        Self { host: runner.host.clone(), runs_programs: true, work_dir, handler }
    }
}

impl Executor for LocalExecutor<'_> {
    fn host(&self) -> &Host {
        &self.host
    }

    fn is_remote(&self) -> bool {
        false
    }

    fn runs_programs(&self) -> bool {
        self.runs_programs
    }

    fn gpu(&self, device: usize) -> Result<FoundGpu> {
        if self.runs_programs {
            return Ok(Err("a target's `runner` does not measure GPU kernels".into()));
        }
        Gpu::detect(self.work_dir, device)
    }

    fn perform(&self, harness: &Harness, request: Request) -> Result<Reply> {
        self.handler.borrow_mut().perform(harness, &request)
    }

    fn runner(&self, harness: Harness, setup: Setup) -> Box<dyn Runner<Artifact> + '_> {
        Box::new(LocalRunner { executor: self, harness, setup })
    }
}

struct LocalRunner<'a, 'b> {
    executor: &'a LocalExecutor<'b>,
    harness: Harness,
    setup: Setup,
}

impl Runner<Artifact> for LocalRunner<'_, '_> {
    fn run(&mut self, batch: &[Artifact], purpose: Purpose, timing: &Timing) -> Result<Vec<Outcome>> {
        self.executor.run(&self.harness, &self.setup, batch, purpose, timing)
    }

    fn breaks_ties(&self) -> bool {
        self.setup.breaks_ties(&self.harness)
    }

    fn rest(&mut self) {
        self.executor.handler.borrow_mut().rest();
    }
}

impl Drop for LocalRunner<'_, '_> {
    fn drop(&mut self) {
        self.executor.handler.borrow_mut().forget(&self.harness, &self.setup);
    }
}
