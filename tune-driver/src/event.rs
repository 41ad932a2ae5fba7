//! What a tuner reports as it goes.

use std::time::Duration;

use tune_core::{Ending, Error, Record, Trial};

use crate::{Job, PlannedKernel};

/// Progress, for whoever shows it.
pub enum Event<'a> {
    Waiting(&'a str),
    /// `earlier` are the trials that the search resumes from. It comes again, without any, for each later turn.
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
    /// The tuner failed on `kernel`, and passes over the rest of its cases.
    Failed {
        kernel: &'a PlannedKernel,
        error: Error,
    },
    /// Kernels are passed over for want of a GPU, its driver or NVRTC.
    Absent(Error),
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
