//! What comes of trying one variant: a time, or the reason that it has none.

use serde::{Deserialize, Serialize};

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
        // After the signals come the exit status of Windows, and the traps of V8 and Wasmtime.
        let signs =
            ["(SIGSEGV)", "(SIGBUS)", "0xc0000005", "memory access out of bounds", "out of bounds memory access"];
        self.class == FailureClass::Crash && signs.iter().any(|sign| self.message.contains(sign))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// For one call: the mean of the fastest third of the samples, since noise only ever adds time.
    pub seconds: f64,
    pub samples: usize,
    /// How far the median sample lies above the fastest, as a fraction, or else what other programs added to each.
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
