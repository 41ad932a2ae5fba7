//! How a knob kernel's default behaves on one input.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tune_core::{Failure, FailureClass, Result};
use tune_runtime::stress::Argument;

use crate::measurer::{ChildContext, Measurer, seconds};
use crate::{Artifact, Harness, host};

/// The default limit on a call is at least this.
pub(crate) const MIN_TIMEOUT: Duration = Duration::from_secs(3);
/// The default limit on making a case's inputs and running the default once.
const OPENING_TIMEOUT: Duration = Duration::from_secs(60);
/// Variants get the least of these stacks on which the default runs. The first is that of a new thread.
const STACKS: [usize; 3] = [2 << 20, 8 << 20, 256 << 20];
/// The process may take this much memory, and this many times what the default took.
const SPARE_MEMORY: u64 = 1 << 30;
const MEMORY_FACTOR: u64 = 12;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Input {
    Whole,
    /// Each slice lacks its last element.
    Shorter,
    /// The changes to each argument, as the harness reads them.
    Stress(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Task {
    pub case: usize,
    pub input: Input,
}

/// How the default behaves on a task, which sets the limits for variants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    pub task: Task,
    /// The values that constraints read, as the harness prints them.
    pub measures: Vec<String>,
    pub(crate) seconds: f64,
    /// Of a whole check, which on a GPU is mostly copying.
    pub(crate) checking: Duration,
    /// Of making the inputs, the default's run and a check.
    pub(crate) cost: Duration,
    pub(crate) stack: usize,
    pub(crate) prints: bool,
    pub(crate) memory: u64,
}

/// Why a task has no reference.
pub(crate) enum Refusal {
    Opening(Failure),
    Checking(Failure),
}

impl Task {
    pub(crate) fn request(&self, verb: &str, last: impl std::fmt::Display) -> String {
        let input = match &self.input {
            Input::Whole => "whole",
            Input::Shorter => "shorter",
            Input::Stress(changes) => changes,
        };
        format!("{verb} {} {input} {last}", self.case)
    }

    pub(crate) fn is_stress(&self) -> bool {
        matches!(self.input, Input::Stress(_))
    }
}

pub(crate) fn opening_limit(harness: &Harness) -> Duration {
    harness.run_timeout.map_or(OPENING_TIMEOUT, |limit| limit + MIN_TIMEOUT)
}

/// The bytes that a process may take, where the default's took `memory`.
pub(crate) fn memory_limit(memory: u64) -> u64 {
    (SPARE_MEMORY + MEMORY_FACTOR * memory).min(host::memory() as u64)
}

/// An overflow of the stack ends the process without a word.
fn may_be_overflow(failure: &Failure) -> bool {
    failure.class == FailureClass::Crash && !failure.message.contains("panicked")
}

impl Reference {
    /// Runs the default twice in a new process, or says why that fails.
    pub(crate) fn probe(
        child_context: ChildContext<'_>,
        harness: &Harness,
        task: &Task,
    ) -> Result<Result<Self, String>> {
        let limit = if task.input == Input::Whole { opening_limit(harness) } else { MIN_TIMEOUT };
        let mut stacks = STACKS.into_iter().peekable();
        while let Some(stack) = stacks.next() {
            let mut measurer = Measurer::start(child_context, harness)?;
            measurer.limit_memory(host::memory() as u64);
            return Ok(Err(match Self::run(&mut measurer, task.clone(), stack, limit)? {
                Ok((reference, _)) => return Ok(Ok(reference)),
                Err(Refusal::Opening(Failure { class: FailureClass::WrongAnswer, message })) => message,
                Err(Refusal::Opening(failure)) if may_be_overflow(&failure) && stacks.peek().is_some() => continue,
                Err(Refusal::Checking(Failure { class: FailureClass::WrongAnswer, message })) => {
                    let remedy = "make it repeatable, or add a `check = function` that accepts every right result";
                    format!("its default configuration disagrees with itself: {message}; {remedy}")
                }
                Err(Refusal::Opening(failure) | Refusal::Checking(failure)) => {
                    format!("its default configuration fails: {}", failure.message)
                }
            }));
        }
        unreachable!("the last stack is not retried")
    }

    /// Runs the default twice, each time within `limit`. It also gives the arguments as the harness describes them.
    pub(crate) fn run(
        measurer: &mut Measurer<'_>,
        task: Task,
        stack: usize,
        limit: Duration,
    ) -> Result<Result<(Self, Vec<Argument>), Refusal>> {
        let start = Instant::now();
        let reply = match measurer.ask(&task.request("open", stack), &Artifact::Original, limit)? {
            Ok(reply) => reply,
            Err(failure) => return Ok(Err(Refusal::Opening(failure))),
        };
        let opening = start.elapsed();
        let seconds = match seconds(measurer.ask(&task.request("check", 0), &Artifact::Original, limit)?)? {
            Ok(seconds) => seconds,
            Err(failure) => return Ok(Err(Refusal::Checking(failure))),
        };
        let (cost, (measures, arguments)) = (start.elapsed(), reply.split_once(" /").unwrap_or_default());
        let reference = Self {
            task,
            measures: measures.split(' ').skip(1).map(str::to_owned).collect(),
            seconds,
            checking: cost - opening,
            cost,
            stack,
            prints: measurer.has_printed,
            memory: measurer.peak_memory(),
        };
        Ok(Ok((reference, arguments.split(' ').filter_map(Argument::parse).collect())))
    }
}
