//! Checks and times variants of a knob kernel.
//!
//! Each library is a whole copy of the user's crate, with its own statics and allocator. So nothing passes between
//! libraries: each makes the inputs and runs the default for itself.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tune_core::{Bench, Failure, FailureClass, Outcome, Purpose, Result, Runner, Timing, interleave};

use crate::child::{Measurer, is_unspoilt, seconds};
use crate::station::{CaseRunner, Premises};
use crate::{Artifact, Harness, Seconds, host};

/// The default limit on a call is at least this.
const LEAST_TIMEOUT: Duration = Duration::from_secs(3);
/// The default limit on making a case's inputs and running the default once.
const OPENING_TIMEOUT: Duration = Duration::from_secs(60);
/// Variants get the least of these stacks on which the default runs. The first is that of a new thread.
const STACKS: [usize; 3] = [2 << 20, 8 << 20, 256 << 20];
/// The process may take this much memory, and this many times what the default took.
const SPARE_MEMORY: u64 = 1 << 30;
const MEMORY_FACTOR: u64 = 12;

/// A case, with this many elements cut from the end of each slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Task {
    pub case: usize,
    pub cut: usize,
}

/// How the default behaves on a task, which sets the limits for variants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    pub task: Task,
    /// The values that constraints read, as the harness prints them.
    pub measures: Vec<String>,
    seconds: f64,
    /// Of a whole check, which on a GPU is mostly copying.
    checking: Duration,
    stack: usize,
    prints: bool,
    memory: u64,
}

impl Task {
    fn request(self, verb: &str, last: impl std::fmt::Display) -> String {
        format!("{verb} {} {} {last}", self.case, self.cut)
    }
}

fn opening_limit(harness: &Harness) -> Duration {
    harness.run_timeout.map_or(OPENING_TIMEOUT, |limit| limit + LEAST_TIMEOUT)
}

/// An overflow of the stack ends the process without a word.
fn may_be_overflow(failure: &Failure) -> bool {
    failure.class == FailureClass::Crash && !failure.message.contains("panicked")
}

impl Reference {
    /// Runs the default twice, or says why that fails.
    pub(crate) fn probe(premises: Premises<'_>, harness: &Harness, task: Task) -> Result<Result<Self, String>> {
        let limit = if task.cut == 0 { opening_limit(harness) } else { LEAST_TIMEOUT };
        let failed = |failure: Failure| format!("its default configuration fails: {}", failure.message);
        let mut stacks = STACKS.into_iter().peekable();
        while let Some(stack) = stacks.next() {
            let mut measurer = Measurer::start(premises, harness)?;
            measurer.limit_memory(host::memory() as u64);
            let reply = match measurer.ask(&task.request("open", stack), &Artifact::Original, limit)? {
                Ok(reply) => reply,
                Err(failure) if failure.class == FailureClass::WrongAnswer => return Ok(Err(failure.message)),
                Err(failure) if may_be_overflow(&failure) && stacks.peek().is_some() => continue,
                Err(failure) => return Ok(Err(failed(failure))),
            };
            let start = Instant::now();
            let seconds = match seconds(measurer.ask(&task.request("check", ""), &Artifact::Original, limit)?)? {
                Ok(seconds) => seconds,
                Err(Failure { class: FailureClass::WrongAnswer, message }) => {
                    let remedy = "make it repeatable, or add a `check = function` that accepts every right result";
                    return Ok(Err(format!("its default configuration disagrees with itself: {message}; {remedy}")));
                }
                Err(failure) => return Ok(Err(failed(failure))),
            };
            let measures = reply.split(' ').skip(1).map(str::to_owned).collect();
            return Ok(Ok(Self {
                task,
                measures,
                seconds,
                checking: start.elapsed(),
                stack,
                prints: measurer.has_printed,
                memory: measurer.peak_memory(),
            }));
        }
        unreachable!("the last stack is not retried")
    }
}

pub(crate) struct KnobRunner<'a> {
    premises: Premises<'a>,
    harness: Harness,
    timed: Reference,
    /// Tasks on which variants are only checked.
    others: Vec<Reference>,
    /// With the tasks that each of its libraries has open.
    measurer: Option<(Measurer<'a>, BTreeSet<(PathBuf, Task)>)>,
}

impl CaseRunner for KnobRunner<'_> {
    fn open(&mut self, _: Duration) -> Result<Seconds> {
        Ok(Ok(self.timed.seconds))
    }
}

impl<'a> KnobRunner<'a> {
    pub fn new(premises: Premises<'a>, harness: Harness, timed: Reference, others: Vec<Reference>) -> Self {
        Self { premises, harness, timed, others, measurer: None }
    }

    fn ask(&mut self, on: &Reference, verb: &str, duration: Duration, artifact: &Artifact) -> Result<Seconds> {
        let all = || self.others.iter().chain([&self.timed]);
        let (mut measurer, mut opened) = match self.measurer.take() {
            Some(running) => running,
            None => {
                let measurer = Measurer::start(self.premises, &self.harness)?;
                let needed = SPARE_MEMORY + MEMORY_FACTOR * all().map(|reference| reference.memory).max().unwrap_or(0);
                measurer.limit_memory(needed.min(host::memory() as u64));
                (measurer, BTreeSet::new())
            }
        };
        let holder = if artifact.gpu_file().is_some() { &Artifact::Original } else { artifact };
        let library = if let Artifact::Variant { library, .. } = holder { library } else { &self.harness.library };
        if opened.insert((library.to_owned(), on.task)) {
            measurer.must_be_silent = false;
            if let Err(failure) =
                measurer.ask(&on.task.request("open", on.stack), holder, opening_limit(&self.harness))?
            {
                return Ok(Err(failure));
            }
        }
        measurer.must_be_silent = !on.prints && *artifact != Artifact::Original;
        let call = self.harness.run_limit(LEAST_TIMEOUT + 3 * on.checking, on.seconds);
        let limit = if verb == "time" { 2 * (call + duration) } else { call };
        let reply = measurer.ask(&on.task.request(verb, duration.as_secs_f64()), artifact, limit)?;
        self.measurer = is_unspoilt(&reply).then_some((measurer, opened));
        seconds(reply)
    }

    fn check_on(&mut self, other: &Reference, artifact: &Artifact) -> Result<Seconds> {
        let cut = if other.task.cut == 0 { "" } else { " with its slices one element shorter" };
        let elsewhere =
            |it: Failure| Failure::new(it.class, format!("on case {}{cut}, {}", other.task.case + 1, it.message));
        Ok(self.ask(other, "check", Duration::ZERO, artifact)?.map_err(elsewhere))
    }

    /// Other tasks that cost little beside the timed one are checked in every trial, the rest in the final alone.
    fn is_cheap(&self, other: &Reference) -> bool {
        other.task.case == self.timed.task.case || other.seconds < self.timed.seconds / 4.0
    }
}

struct Batch<'a, 'b> {
    runner: &'a mut KnobRunner<'b>,
    artifacts: &'a [Artifact],
    /// Those that failed on a costly task.
    failures: Vec<Option<Failure>>,
}

impl Bench for Batch<'_, '_> {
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
}

impl Runner<Artifact> for KnobRunner<'_> {
    fn run(&mut self, artifacts: &[Artifact], purpose: Purpose, timing: &Timing) -> Result<Vec<Outcome>> {
        let mut failures = vec![None; artifacts.len()];
        let costly: Vec<_> =
            self.others.iter().filter(|it| purpose == Purpose::Final && !self.is_cheap(it)).cloned().collect();
        // Libraries are never unloaded, so only a new process frees their inputs.
        for other in &costly {
            self.measurer = None;
            for (artifact, failure) in artifacts.iter().zip(&mut failures) {
                if failure.is_none() && *artifact != Artifact::Original {
                    *failure = self.check_on(other, artifact)?.err();
                }
            }
        }
        self.measurer = None;
        interleave(&mut Batch { runner: self, artifacts, failures }, artifacts.len(), timing)
    }

    fn rest(&mut self) {
        self.measurer = None;
    }
}
