//! The libraries that a measuring process loads.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tune_core::Failure;

/// The default limit on a run is at least this many times the reference's time.
const TIMEOUT_FACTOR: f64 = 12.0;

pub type Seconds = Result<f64, Failure>;

/// Something that the measuring process can run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Artifact {
    /// The body as written, which is part of the harness.
    Original,
    Variant {
        library: PathBuf,
        symbol: String,
    },
}

impl Artifact {
    /// That of a variant which is no library but code for a GPU, and which the harness loads itself.
    pub const GPU_EXTENSION: &str = "gpu";

    /// A variant's place in its library, which ends its symbol.
    pub(crate) fn number(&self) -> Option<&str> {
        let Self::Variant { symbol, .. } = self else { return None };
        symbol.strip_prefix("variant")
    }

    pub(crate) fn gpu_file(&self) -> Option<&Path> {
        let Self::Variant { library, .. } = self else { return None };
        library.extension().is_some_and(|extension| extension == Self::GPU_EXTENSION).then_some(library)
    }
}

/// The library with a kernel's cases and its body as written, and how its process is run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Harness {
    pub library: PathBuf,
    pub run_timeout: Option<Duration>,
    pub threads: Option<usize>,
    /// Where cases look for their files, if not in the current folder.
    pub folder: Option<PathBuf>,
    /// The index of the GPU, if its variants run on one.
    pub device: Option<usize>,
}

impl Harness {
    /// The limit on one run of a variant, where the reference takes `seconds`. The default is `least` or more.
    pub(crate) fn run_limit(&self, least: Duration, seconds: f64) -> Duration {
        self.run_timeout.unwrap_or(least.max(Duration::from_secs_f64(TIMEOUT_FACTOR * seconds)))
    }
}

#[test]
fn the_limit_on_a_run_grows_with_the_reference_unless_it_is_set() {
    let seconds = Duration::from_secs;
    assert_eq!(
        [0.001, 100.0].map(|reference| Harness::default().run_limit(seconds(10), reference)),
        [10, 1200].map(seconds)
    );
    assert_eq!(
        Harness { run_timeout: Some(seconds(2)), ..Harness::default() }.run_limit(seconds(10), 100.0),
        seconds(2)
    );
}
