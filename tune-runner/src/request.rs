//! All that a tuner asks of the machine that measures. It is plain data, so that machine may be another.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tune_core::{Failure, FailureClass, Outcome, Purpose, Timing};

use crate::artifact::{Artifact, Harness, Seconds};
use crate::{Reference, Stress, StressCheck, StressPlan, Task};

/// Whether `input`, a file that cases read, lies within the folder that it is relative to.
pub fn stays_inside(input: &Path) -> bool {
    input.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// How the variants of one case are checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Setup {
    /// The harness holds the inputs and the expected results for all variants.
    Loop {
        /// The request that prepares a new process.
        opening: String,
        /// What gives the expected results.
        reference: Artifact,
        /// How long the body as written ran before it was stopped.
        cut_short: Option<Duration>,
    },
    /// Each library holds its own. Variants are only checked on `others` and `stress`.
    Knobs { timed: Reference, others: Vec<Reference>, stress: Vec<StressCheck> },
}

impl Setup {
    /// Whether `harness` can time this case with its largest inputs in memory.
    pub fn breaks_ties(&self, harness: &Harness) -> bool {
        matches!(self, Self::Loop { .. }) && harness.device.is_none()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// One request to a process of its own.
    Ask(String),
    /// Runs a knob kernel's default.
    Probe(Task),
    /// Finds the stress inputs that it accepts, from its run on their case.
    Stress(Reference, StressPlan),
    /// Makes the inputs, and has the reference compute the expected results within a limit.
    Open(Setup, Duration),
    Run {
        setup: Setup,
        batch: Vec<Artifact>,
        purpose: Purpose,
        timing: Timing,
    },
}

/// The answer to the [`Request`] in the same position.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reply {
    Text(Result<String, Failure>),
    Reference(Result<Reference, String>),
    Stress(Stress),
    Seconds(Seconds),
    Outcomes(Vec<Outcome>),
}

impl Request {
    /// The files that it needs besides the harness.
    pub fn files(&mut self) -> Vec<&mut PathBuf> {
        let (setup, batch) = match self {
            Self::Ask(_) | Self::Probe(_) | Self::Stress(..) => return Vec::new(),
            Self::Open(setup, _) => (setup, &mut [][..]),
            Self::Run { setup, batch, .. } => (setup, &mut batch[..]),
        };
        let reference = if let Setup::Loop { reference, .. } = setup { Some(reference) } else { None };
        let artifacts = batch.iter_mut().chain(reference);
        artifacts
            .filter_map(|it| if let Artifact::Variant { library, .. } = it { Some(library) } else { None })
            .collect()
    }
}

impl Reply {
    /// Whether a measuring process may have been ended on the way to it.
    pub fn has_crash(&self) -> bool {
        let is_crash = |failure: &Failure| failure.class == FailureClass::Crash;
        match self {
            Self::Text(result) => result.as_ref().is_err_and(is_crash),
            Self::Reference(result) => result.is_err(),
            Self::Stress(stress) => stress.has_failed,
            Self::Seconds(result) => result.as_ref().is_err_and(is_crash),
            Self::Outcomes(outcomes) => outcomes.iter().any(|it| matches!(it, Outcome::Failed(it) if is_crash(it))),
        }
    }
}
