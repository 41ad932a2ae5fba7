//! Carries out requests on this machine, and keeps each case's expected results between them.

use std::time::Duration;

use tune_core::Result;

use crate::case_runner::CaseRunner;
use crate::knob_runner::KnobRunner;
use crate::loop_runner::LoopRunner;
use crate::measurer::{ChildContext, Measurer, Watch};
use crate::{Artifact, Harness, Reference, Reply, Request, Setup, Stress, WorkDir};

const ASKING_TIMEOUT: Duration = Duration::from_secs(600);

pub struct RequestHandler<'a> {
    child_context: ChildContext<'a>,
    /// The latest last. Only that one may hold a process, and so its inputs.
    runners: Vec<(Harness, Setup, Box<dyn CaseRunner + 'a>)>,
    max_cases: usize,
}

impl<'a> RequestHandler<'a> {
    pub fn new(work_dir: &'a WorkDir, watch: &'a Watch<'a>, max_cases: usize) -> Self {
        // Were the linker to drop the hook, a child would run `main` and start children of its own.
        std::hint::black_box(&crate::before_main::TAKE_ROLE);
        Self { child_context: ChildContext { work_dir, watch, target_runner: None }, runners: Vec::new(), max_cases }
    }

    /// One that has `target_runner` run each library as a program.
    pub(crate) fn through(mut self, target_runner: &'a [String]) -> Self {
        self.child_context.target_runner = Some(target_runner);
        self
    }

    pub fn perform(&mut self, harness: &Harness, request: &Request) -> Result<Reply> {
        if matches!(request, Request::Ask(_) | Request::Probe(_) | Request::Stress(..)) {
            self.rest();
        }
        Ok(match request {
            Request::Ask(request) => Reply::Text(Measurer::start(self.child_context, harness)?.ask(
                request,
                &Artifact::Original,
                ASKING_TIMEOUT,
            )?),
            Request::Probe(task) => Reply::Reference(Reference::probe(self.child_context, harness, task)?),
            Request::Stress(case, plan) => Reply::Stress(Stress::find(self.child_context, harness, case, plan)?),
            Request::Open(setup, limit) => Reply::Seconds(self.runner(harness, setup).open(*limit)?),
            Request::Run { setup, batch, purpose, timing } => {
                Reply::Outcomes(self.runner(harness, setup).run(batch, *purpose, timing)?)
            }
        })
    }

    /// Ends the measuring process, if there is one.
    pub fn rest(&mut self) {
        self.runners.last_mut().into_iter().for_each(|(.., runner)| runner.rest());
    }

    /// Removes all that is kept of the cases of `harness` with this `setup`.
    pub(crate) fn forget(&mut self, harness: &Harness, setup: &Setup) {
        self.runners.retain(|known| (&known.0, &known.1) != (harness, setup));
    }

    fn runner(&mut self, harness: &Harness, setup: &Setup) -> &mut dyn CaseRunner {
        let position = self.runners.iter().position(|known| (&known.0, &known.1) == (harness, setup));
        if position.is_none_or(|position| position + 1 < self.runners.len()) {
            self.rest();
            let new = || (harness.clone(), setup.clone(), start(self.child_context, harness.clone(), setup.clone()));
            let latest = position.map(|position| self.runners.remove(position)).unwrap_or_else(new);
            self.runners.push(latest);
            self.runners.drain(..self.runners.len().saturating_sub(self.max_cases));
        }
        &mut *self.runners.last_mut().expect("it was just found or added").2
    }
}

fn start<'a>(child_context: ChildContext<'a>, harness: Harness, setup: Setup) -> Box<dyn CaseRunner + 'a> {
    match setup {
        Setup::Loop { opening, reference, cut_short } => {
            Box::new(LoopRunner::new(child_context, harness, opening, reference, cut_short))
        }
        Setup::Knobs { timed, others, stress } => {
            Box::new(KnobRunner::new(child_context, harness, timed, others, stress))
        }
    }
}
