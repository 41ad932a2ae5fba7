//! Checks and times variants of a knob kernel.
//!
//! Each library is a whole copy of the user's crate, with its own statics and allocator. So nothing passes between
//! libraries: each makes the inputs and runs the default for itself.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use tune_core::{Failure, Outcome, Purpose, Result, Runner, Sampler, Timing, interleave};

use crate::case_runner::CaseRunner;
use crate::measurer::{ChildContext, Idle, Measurer, is_unspoilt, seconds};
use crate::reference::{MIN_TIMEOUT, memory_limit, opening_limit};
use crate::{Artifact, Harness, Input, Reference, Seconds, StressCheck, Task};

/// On a stress input, a variant may take this many times what the default did, beyond any other limit.
const STRESS_TIMEOUT_FACTOR: u32 = 12;

pub(crate) struct KnobRunner<'a> {
    child_context: ChildContext<'a>,
    harness: Harness,
    timed: Reference,
    /// Tasks on which variants are only checked.
    others: Vec<Reference>,
    /// The one that last caught a variant is first.
    stress: Vec<StressCheck>,
    /// Those that have passed all of `stress`. A race may be run many times.
    proven: Vec<Artifact>,
    /// Each with the tasks that its libraries have open.
    measurers: Idle<(Measurer<'a>, BTreeSet<(PathBuf, Task)>)>,
    /// That of the latest request.
    delay: f64,
}

impl CaseRunner for KnobRunner<'_> {
    fn open(&mut self, _: Duration) -> Result<Seconds> {
        Ok(Ok(self.timed.seconds))
    }
}

impl<'a> KnobRunner<'a> {
    pub fn new(
        child_context: ChildContext<'a>,
        harness: Harness,
        timed: Reference,
        others: Vec<Reference>,
        stress: Vec<StressCheck>,
    ) -> Self {
        Self { child_context, harness, timed, others, stress, proven: Vec::new(), measurers: Idle::new(), delay: 0.0 }
    }

    fn ask(&mut self, on: &Reference, verb: &str, duration: Duration, artifact: &Artifact) -> Result<Seconds> {
        self.child_context.confirmed(|| self.ask_once(on, verb, duration, artifact))
    }

    fn ask_once(&mut self, on: &Reference, verb: &str, duration: Duration, artifact: &Artifact) -> Result<Seconds> {
        let process = self.child_context.process_for(&self.harness, artifact);
        let (mut measurer, mut opened) = match self.measurers.take(process) {
            Some(running) => running,
            None => {
                let measurer = Measurer::start_for(self.child_context, &self.harness, artifact)?;
                let stressed = self.stress.iter().map(|check| &check.reference);
                let all = self.others.iter().chain([&self.timed]).chain(stressed);
                measurer.limit_memory(memory_limit(all.map(|reference| reference.memory).max().unwrap_or(0)));
                (measurer, BTreeSet::new())
            }
        };
        let spare = if on.task.is_stress() { STRESS_TIMEOUT_FACTOR * on.cost } else { Duration::ZERO };
        let holder = if artifact.gpu_file().is_some() { &Artifact::Original } else { artifact };
        let library = if let Artifact::Variant { library, .. } = holder { library } else { &self.harness.library };
        if opened.insert((library.to_owned(), on.task.clone())) {
            // A library keeps only its latest stress input, and a program without threads its latest of any kind.
            let is_program = self.child_context.target_runner.is_some();
            let is_replaced =
                |task: &Task| *task != on.task && (is_program || (on.task.is_stress() && task.is_stress()));
            opened.retain(|(of, task)| !(of == library && is_replaced(task)));
            measurer.must_be_silent = false;
            let limit = opening_limit(&self.harness) + spare;
            if let Err(failure) = measurer.ask(&on.task.request("open", on.stack), holder, limit)? {
                return Ok(Err(failure));
            }
        }
        measurer.must_be_silent = !on.prints && *artifact != Artifact::Original;
        let call = self.harness.run_limit(MIN_TIMEOUT + 3 * on.checking, on.seconds) + spare;
        let limit = if verb == "time" { 2 * (call + duration) } else { call };
        let reply = measurer.ask(&on.task.request(verb, duration.as_secs_f64()), artifact, limit)?;
        self.delay = measurer.delay;
        if is_unspoilt(&reply) {
            self.measurers.put(process, (measurer, opened));
        }
        seconds(reply)
    }

    /// `changes` say in words how the task differs from its case.
    fn check_with(&mut self, on: &Reference, changes: &str, artifact: &Artifact) -> Result<Seconds> {
        let elsewhere = |Failure { class, message }| {
            let with = if changes.is_empty() { "" } else { " with " };
            Failure::new(class, format!("on case {}{with}{changes}, {message}", on.task.case + 1))
        };
        Ok(self.ask(on, "check", Duration::ZERO, artifact)?.map_err(elsewhere))
    }

    fn check_on(&mut self, other: &Reference, artifact: &Artifact) -> Result<Seconds> {
        let changes = if other.task.input == Input::Shorter { "its slices one element shorter" } else { "" };
        self.check_with(other, changes, artifact)
    }

    /// Checks the variants that have not failed yet on the stress inputs for this `purpose`.
    ///
    /// Inputs are the outer loop, since the variants of one library share the default's run on each.
    fn check_stress(&mut self, batch: &[Artifact], purpose: Purpose, failures: &mut [Option<Failure>]) -> Result<()> {
        let is_unproven = |&at: &usize| batch[at] != Artifact::Original && !self.proven.contains(&batch[at]);
        let mut left: Vec<_> = (0..batch.len()).filter(|&at| failures[at].is_none()).filter(is_unproven).collect();
        for place in 0..self.stress.len() {
            if left.is_empty() || (purpose == Purpose::Trial && !self.stress[place].is_quick) {
                continue;
            }
            let StressCheck { reference, description, .. } = self.stress[place].clone();
            for &at in &left {
                failures[at] = self.check_with(&reference, &description, &batch[at])?.err();
            }
            if left.iter().any(|&at| failures[at].is_some()) {
                left.retain(|&at| failures[at].is_none());
                self.stress[..=place].rotate_right(1);
            }
        }
        if purpose == Purpose::Final {
            self.proven.extend(left.into_iter().map(|at| batch[at].clone()));
        }
        Ok(())
    }

    /// Other tasks that cost little beside the timed one are checked in every trial, the rest in the final alone.
    fn is_cheap(&self, other: &Reference) -> bool {
        other.task.case == self.timed.task.case || other.seconds < self.timed.seconds / 4.0
    }
}

struct Batch<'a, 'b> {
    runner: &'a mut KnobRunner<'b>,
    artifacts: &'a [Artifact],
    /// Those that failed on a costly task or a stress input.
    failures: Vec<Option<Failure>>,
}

impl Sampler for Batch<'_, '_> {
    fn check(&mut self, candidate: usize) -> Result<Seconds> {
        let (runner, artifact) = (&mut *self.runner, &self.artifacts[candidate]);
        if let Some(failure) = self.failures[candidate].take() {
            return Ok(Err(failure));
        }
        let seconds = runner.ask(&runner.timed.clone(), "check", Duration::ZERO, artifact)?;
        let cheap: Vec<_> = runner.others.iter().filter(|other| runner.is_cheap(other)).cloned().collect();
        for other in cheap.iter().filter(|_| seconds.is_ok() && *artifact != Artifact::Original) {
            if let Err(failure) = runner.check_on(other, artifact)? {
                return Ok(Err(failure));
            }
        }
        Ok(seconds)
    }

    fn sample(&mut self, candidate: usize, min_time: Duration) -> Result<Seconds> {
        self.runner.ask(&self.runner.timed.clone(), "time", min_time, &self.artifacts[candidate])
    }

    fn delay(&self) -> f64 {
        self.runner.delay
    }
}

impl Runner<Artifact> for KnobRunner<'_> {
    fn run(&mut self, artifacts: &[Artifact], purpose: Purpose, timing: &Timing) -> Result<Vec<Outcome>> {
        let mut failures = vec![None; artifacts.len()];
        let costly: Vec<_> =
            self.others.iter().filter(|it| purpose == Purpose::Final && !self.is_cheap(it)).cloned().collect();
        // Libraries are never unloaded, so only a new process frees their inputs.
        for other in &costly {
            self.measurers.clear();
            for (artifact, failure) in artifacts.iter().zip(&mut failures) {
                if failure.is_none() && *artifact != Artifact::Original {
                    *failure = self.check_on(other, artifact)?.err();
                }
            }
        }
        // A race that a finalist fails in is run again, so it is not worth timing one that will.
        if purpose == Purpose::Final {
            self.measurers.clear();
            self.check_stress(artifacts, purpose, &mut failures)?;
        }
        self.measurers.clear();
        let outcomes = interleave(&mut Batch { runner: self, artifacts, failures }, artifacts.len(), timing)?;
        if purpose == Purpose::Final {
            return Ok(outcomes);
        }
        // Trials are stressed last, since large inputs change the state of the allocator.
        let failure =
            |outcome: &Outcome| if let Outcome::Failed(failure) = outcome { Some(failure.clone()) } else { None };
        let mut failures: Vec<_> = outcomes.iter().map(failure).collect();
        self.check_stress(artifacts, purpose, &mut failures)?;
        Ok(outcomes
            .into_iter()
            .zip(failures)
            .map(|(outcome, failure)| failure.map_or(outcome, Outcome::Failed))
            .collect())
    }

    fn rest(&mut self) {
        self.measurers.clear();
    }
}
