//! The measurement protocol: what builders and runners do, and how candidates are timed against each other.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::{Config, Queue, Result};

/// Why a variant cannot win. A fault of the machinery is an [`Error`](crate::Error), and is never stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureClass {
    BuildError,
    BuildTimeout,
    Crash,
    RunTimeout,
    WrongAnswer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    #[serde(rename = "failure")]
    pub class: FailureClass,
    pub message: String,
}

impl Failure {
    pub fn new(class: FailureClass, message: impl Into<String>) -> Self {
        Self { class, message: message.into() }
    }

    /// Whether the variant's process died of touching memory that was not its own.
    pub fn is_stray_access(&self) -> bool {
        // The last is how Windows spells an access violation in an exit status.
        let signs = ["(SIGSEGV)", "(SIGBUS)", "0xc0000005"];
        self.class == FailureClass::Crash && signs.iter().any(|sign| self.message.contains(sign))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// For one call: the mean of the fastest third of the samples, since noise only ever adds time.
    pub seconds: f64,
    pub samples: usize,
    /// How far the median sample lies above the fastest, as a fraction.
    pub spread: f64,
}

impl Measurement {
    pub fn of(samples: &[f64]) -> Self {
        let mut sorted: Vec<f64> = samples.iter().map(|seconds| seconds.max(1e-12)).collect();
        sorted.sort_by(f64::total_cmp);
        let fastest = &sorted[..sorted.len().div_ceil(3)];
        let seconds = fastest.iter().sum::<f64>() / fastest.len() as f64;
        Self { seconds, samples: sorted.len(), spread: sorted[sorted.len() / 2] / sorted[0] - 1.0 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Outcome {
    Measured(Measurement),
    Failed(Failure),
}

impl Outcome {
    pub fn seconds(&self) -> Option<f64> {
        match self {
            Self::Measured(measurement) => Some(measurement.seconds),
            Self::Failed(_) => None,
        }
    }
}

/// What a variant is built and measured for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// It will run its case alone, and may leave out code that only other sizes need.
    Trial,
    /// It may be shipped, so it is built whole and checked on other sizes too.
    Final,
}

/// Makes configurations runnable.
pub trait Builder {
    type Artifact: Clone;

    /// Gives one result for each configuration: a bad one never sinks its batch.
    fn build(&mut self, configs: &[Config], purpose: Purpose) -> Result<Vec<Result<Self::Artifact, Failure>>>;
}

/// Measures artifacts, somewhere. Times are comparable within one batch.
pub trait Runner<Artifact> {
    /// Gives one outcome for each artifact.
    fn run(&mut self, batch: &[Artifact], purpose: Purpose, timing: &Timing) -> Result<Vec<Outcome>>;

    /// Frees what it can, since others are about to run. It may be used again.
    fn rest(&mut self) {}

    /// Where several machines measure, the way to keep them all busy.
    fn queue(&mut self) -> Option<&mut dyn Queue<Artifact>> {
        None
    }

    /// The clock for budgets, which stands still while others have the machines.
    fn now(&mut self) -> Instant {
        Instant::now() - self.queue().map_or(Duration::ZERO, |queue| queue.yielded())
    }
}

/// How long to look at each candidate.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Timing {
    /// Samples of each candidate that stays close to the best.
    pub repeat: usize,
    /// The least duration of a sample.
    pub min_time: Duration,
    /// The pause before each sample.
    pub cooldown: Duration,
    /// No further round starts that could not end within this time.
    pub allowance: Duration,
}

/// A batch of candidates on the machine that runs them. Both calls give the seconds of one call.
pub trait Bench {
    fn check(&mut self, candidate: usize) -> Result<Result<f64, Failure>>;
    fn sample(&mut self, candidate: usize, min_time: Duration) -> Result<Result<f64, Failure>>;
}

/// A call this long is not distorted by cold caches or page faults, so its check serves as a sample.
const LONG_CALL: f64 = 0.25;
const SHORT_CALL: f64 = 0.005;
const SECOND_LOOK_MARGIN: f64 = 2.5;
/// Ample time for the page faults of a first call. In a virtual machine a few megabytes can take 40 ms.
const FIRST_CALL_EXTRA: f64 = 0.1;

/// Checks `count` candidates, then times them in turns, so that a slow spell of the machine hits all alike.
///
/// Those that fall clearly behind leave early.
pub fn interleave(bench: &mut dyn Bench, count: usize, timing: &Timing) -> Result<Vec<Outcome>> {
    let checks = (0..count).map(|candidate| bench.check(candidate)).collect::<Result<Vec<_>>>()?;
    let quickest = checks.iter().flatten().copied().fold(f64::INFINITY, f64::min);
    let needs_no_warm_up = |seconds: f64| seconds > LONG_CALL || seconds > 2.0 * quickest + FIRST_CALL_EXTRA;
    let first_samples = |seconds: f64| if needs_no_warm_up(seconds) { vec![seconds] } else { vec![] };
    let checked: Vec<_> = checks.iter().map(|check| *check.as_ref().unwrap_or(&f64::INFINITY)).collect();
    let mut samples: Vec<_> = checks.into_iter().map(|check| check.map(first_samples)).collect();

    let start = Instant::now();
    let fastest = |samples: &[f64]| samples.iter().copied().fold(f64::INFINITY, f64::min);
    for round in 0..timing.repeat.max(1) {
        let best = samples.iter().flatten().map(|taken| fastest(taken)).fold(quickest, f64::min);
        let time_left = timing.allowance.saturating_sub(start.elapsed()).as_secs_f64();
        for (candidate, state) in samples.iter_mut().enumerate() {
            let Ok(taken) = state else { continue };
            // Its check counts too, so that one disturbed sample does not put it out.
            let pace = fastest(taken).min(checked[candidate]);
            // One slow spell can span both, as when a process has just started. A second look at a short call is cheap.
            let is_doubtful = taken.len() == 1 && pace < SHORT_CALL;
            let margin = if is_doubtful { SECOND_LOOK_MARGIN } else { 1.03 + 0.25 / taken.len() as f64 };
            if !taken.is_empty() && (taken.len() > round || pace > time_left.min(margin * best)) {
                continue;
            }
            sleep(timing.cooldown);
            match bench.sample(candidate, timing.min_time)? {
                Ok(seconds) => taken.push(seconds),
                Err(failure) => *state = Err(failure),
            }
        }
    }
    let outcome = |state: Result<Vec<f64>, Failure>| {
        state.map_or_else(Outcome::Failed, |taken| Outcome::Measured(Measurement::of(&taken)))
    };
    Ok(samples.into_iter().map(outcome).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Scripted {
        seconds: Vec<f64>,
        sampled: Vec<usize>,
        /// What the very first sample is multiplied by.
        disturbance: f64,
    }

    impl Bench for Scripted {
        fn check(&mut self, candidate: usize) -> Result<Result<f64, Failure>> {
            let seconds = self.seconds[candidate];
            Ok(if seconds.is_nan() { Err(Failure::new(FailureClass::WrongAnswer, "no")) } else { Ok(seconds * 1.5) })
        }

        fn sample(&mut self, candidate: usize, _: Duration) -> Result<Result<f64, Failure>> {
            self.sampled.push(candidate);
            Ok(Ok(self.seconds[candidate] * std::mem::replace(&mut self.disturbance, 1.0)))
        }
    }

    const TIMING: Timing =
        Timing { repeat: 3, min_time: Duration::ZERO, cooldown: Duration::ZERO, allowance: Duration::MAX };

    #[test]
    fn one_disturbed_sample_does_not_decide_a_time() {
        let mut bench = Scripted { seconds: vec![0.001], sampled: vec![], disturbance: 15.0 };
        assert_eq!(interleave(&mut bench, 1, &TIMING).unwrap()[0].seconds(), Some(0.001));
    }

    #[test]
    fn a_slow_start_does_not_put_the_first_of_two_equals_out() {
        let mut bench = Scripted { seconds: vec![0.001; 2], sampled: vec![], disturbance: 2.0 };
        let outcomes = interleave(&mut bench, 2, &TIMING).unwrap();
        assert_eq!([outcomes[0].seconds(), outcomes[1].seconds()], [Some(0.001); 2]);
    }

    #[test]
    fn the_page_faults_of_a_first_call_do_not_count() {
        /// The first candidate touches new memory.
        struct Faulting;
        impl Bench for Faulting {
            fn check(&mut self, candidate: usize) -> Result<Result<f64, Failure>> {
                Ok(Ok([0.047, 0.009][candidate]))
            }
            fn sample(&mut self, candidate: usize, _: Duration) -> Result<Result<f64, Failure>> {
                Ok(Ok([0.008, 0.009][candidate]))
            }
        }
        assert_eq!(interleave(&mut Faulting, 2, &TIMING).unwrap()[0].seconds(), Some(0.008));
    }

    #[test]
    fn close_candidates_take_turns_while_wrong_and_hopeless_ones_are_not_timed() {
        let mut bench =
            Scripted { seconds: vec![0.0010, f64::NAN, 0.00102, 0.003, 4.0], sampled: vec![], disturbance: 1.0 };
        let outcomes = interleave(&mut bench, 5, &TIMING).unwrap();
        assert_eq!(bench.sampled, [0, 2, 3, 0, 2, 0, 2]);
        let seconds: Vec<_> = outcomes.iter().map(Outcome::seconds).collect();
        assert_eq!(seconds, [Some(0.0010), None, Some(0.00102), Some(0.003), Some(6.0)]);
    }
}
