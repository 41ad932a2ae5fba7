//! Checks and times variants of one case in a measuring process, which is replaced when one takes it down.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tune_core::{Bench, Error, Failure, FailureClass, Outcome, Purpose, Result, Runner, Timing, digest, interleave};
use tune_loops::{LoopKernel, Sizes};

use super::Workshop;
use super::child::Measurer;
use crate::{Artifact, Settings};

/// The default limit on a request is at least this.
const LEAST_TIMEOUT: Duration = Duration::from_secs(10);
/// A body as written that takes longer is not run again just to be checked against itself.
const SLOW_ORIGINAL: f64 = 0.1;
/// A body as written that is this much slower than a plain vector schedule cannot win.
const HOPELESS_FACTOR: f64 = 3.0;

/// A case, and the other sizes on which finalists are checked.
pub struct Problem<'a> {
    pub kernel: &'a LoopKernel,
    /// Its position in the attribute.
    pub case: usize,
    pub sizes: Sizes,
    pub awkward: Vec<Sizes>,
    pub seed: u64,
}

impl Problem<'_> {
    /// The first line of the harness's `open` or `fits` request.
    pub fn request(&self, verb: &str) -> String {
        let words =
            |sizes: &Sizes| self.kernel.harness_numbers(sizes).iter().map(|it| format!(" {it}")).collect::<String>();
        let all: Vec<_> = [&self.sizes].into_iter().chain(&self.awkward).map(words).collect();
        format!("{verb} {} {}{}", self.case, self.seed >> 1, all.join(" /"))
    }
}

pub struct LocalRunner<'a> {
    workshop: &'a Workshop,
    harness: &'a Path,
    settings: &'a Settings,
    /// The request that prepares a new process.
    opening: String,
    /// Where the expected results are kept for the next process.
    expected: PathBuf,
    measurer: Option<Measurer>,
    /// What gives the expected results for the case, and how long it took.
    reference: (Artifact, f64),
    /// How long the body as written ran before it was stopped.
    cut_short: Option<Duration>,
}

pub(super) type Seconds = std::result::Result<f64, Failure>;

impl<'a> LocalRunner<'a> {
    pub fn new(workshop: &'a Workshop, harness: &'a Path, settings: &'a Settings, problem: &Problem<'_>) -> Self {
        let opening = problem.request("open");
        let expected = workshop.path(&digest(&format!("{harness:?}{opening}")));
        Self {
            workshop,
            harness,
            settings,
            opening,
            expected,
            measurer: None,
            reference: (Artifact::Original, 0.0),
            cut_short: None,
        }
    }

    /// Asks a process of its own one request, whose answer is numbers.
    pub fn probe(
        workshop: &Workshop,
        harness: &Path,
        request: &str,
    ) -> Result<std::result::Result<Vec<Option<i64>>, Failure>> {
        let reply =
            Measurer::start(workshop, harness, None)?.ask(request, &Artifact::Original, Duration::from_secs(600))?;
        Ok(reply.map(|text| text.split_whitespace().map(|word| word.parse().ok()).collect()))
    }

    /// Makes the inputs, and has `reference` compute the expected results within `limit`.
    pub fn open(&mut self, reference: Artifact, limit: Duration) -> Result<Seconds> {
        let mut measurer = Measurer::start(self.workshop, self.harness, self.settings.threads)?;
        let opened =
            seconds(measurer.ask(&format!("{}\n{}", self.opening, self.expected.display()), &reference, limit)?)?;
        match &opened {
            Ok(seconds) => (self.measurer, self.reference) = (Some(measurer), (reference, *seconds)),
            Err(failure) if failure.class == FailureClass::RunTimeout => self.cut_short = Some(limit),
            Err(_) => {}
        }
        Ok(opened)
    }

    fn limit(&self) -> Duration {
        self.settings.run_limit(LEAST_TIMEOUT, self.reference.1)
    }

    fn ask(&mut self, request: &str, artifact: &Artifact, limit: Duration) -> Result<Seconds> {
        if self.measurer.is_none() {
            let reopened = self.open(self.reference.0.clone(), Duration::MAX)?;
            reopened
                .map_err(|failure| Error::new(format!("cannot restart the measuring process: {}", failure.message)))?;
        }
        let reply = self.measurer.as_mut().expect("just opened").ask(request, artifact, limit)?;
        // Even a wrong answer may have come with stray writes.
        if reply.is_err() {
            self.measurer = None;
        }
        seconds(reply)
    }

    /// Checks `artifact` on the case, and for a final on the other sizes too.
    pub fn check(&mut self, artifact: &Artifact, purpose: Purpose) -> Result<Seconds> {
        let reference = self.reference.1;
        let limit = match (artifact, self.cut_short) {
            (Artifact::Original, None) if reference > SLOW_ORIGINAL => return Ok(Ok(reference)),
            (Artifact::Original, None) => Duration::MAX,
            (Artifact::Original, Some(ran)) if ran.as_secs_f64() > HOPELESS_FACTOR * reference => {
                return Ok(Err(Failure::new(
                    FailureClass::RunTimeout,
                    format!("the body as written was stopped after {ran:?}"),
                )));
            }
            (Artifact::Original, Some(_)) => Duration::from_secs_f64(HOPELESS_FACTOR * reference),
            // The harness may run the reference twice more, to learn how far results may differ.
            _ => self.limit() + Duration::from_secs_f64(2.0 * reference),
        };
        self.ask(if purpose == Purpose::Final { "check odd" } else { "check" }, artifact, limit)
    }
}

impl Drop for LocalRunner<'_> {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.expected);
    }
}

pub(super) fn seconds(reply: std::result::Result<String, Failure>) -> Result<Seconds> {
    match reply {
        Ok(text) => text.parse().map(Ok).map_err(|_| Error::new(format!("the harness answered `{text}`"))),
        Err(failure) => Ok(Err(failure)),
    }
}

struct Batch<'a, 'b> {
    runner: &'a mut LocalRunner<'b>,
    artifacts: &'a [Artifact],
    purpose: Purpose,
}

impl Bench for Batch<'_, '_> {
    fn check(&mut self, candidate: usize) -> Result<Seconds> {
        self.runner.check(&self.artifacts[candidate], self.purpose)
    }

    fn sample(&mut self, candidate: usize, min_time: Duration) -> Result<Seconds> {
        let artifact = &self.artifacts[candidate];
        let limit = if *artifact == Artifact::Original { Duration::MAX } else { 2 * (self.runner.limit() + min_time) };
        self.runner.ask(&format!("time {}", min_time.as_secs_f64()), artifact, limit)
    }
}

impl Runner<Artifact> for LocalRunner<'_> {
    fn run(&mut self, artifacts: &[Artifact], purpose: Purpose, timing: &Timing) -> Result<Vec<Outcome>> {
        interleave(&mut Batch { runner: self, artifacts, purpose }, artifacts.len(), timing)
    }

    fn rest(&mut self) {
        self.measurer = None;
    }
}
