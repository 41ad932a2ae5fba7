//! Checks and times variants of one case in a measuring process, which is replaced when one takes it down.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use tune_core::{Error, Failure, FailureClass, Outcome, Purpose, Result, Runner, Sampler, Timing, digest, interleave};

use crate::case_runner::CaseRunner;
use crate::measurer::{ChildContext, Idle, Measurer, is_unspoilt, seconds};
use crate::{Artifact, Harness, Seconds};

/// The default limit on a request is at least this.
const MIN_TIMEOUT: Duration = Duration::from_secs(10);
const HANDLING_FACTOR: u32 = 10;
/// A body as written that takes longer is not run again just to be checked against itself.
const SLOW_ORIGINAL: f64 = 0.1;
/// A body as written that is this much slower than a plain vector schedule cannot win.
const HOPELESS_FACTOR: f64 = 3.0;

pub(crate) struct LoopRunner<'a> {
    child_context: ChildContext<'a>,
    harness: Harness,
    opening: String,
    /// Where the expected results are kept for the next process.
    expected: PathBuf,
    /// The same for programs, which may share no files with this machine.
    kept: String,
    measurers: Idle<Measurer<'a>>,
    /// What gives the expected results for the case, and how long it took.
    reference: (Artifact, f64),
    /// That of the run which gave that time. Later processes read the time from `expected`.
    reference_delay: Option<f64>,
    /// That of the latest check or sample.
    delay: f64,
    cut_short: Option<Duration>,
    /// What a check may take beyond the variant's run.
    handling: Duration,
}

impl CaseRunner for LoopRunner<'_> {
    fn open(&mut self, limit: Duration) -> Result<Seconds> {
        self.measurers.clear();
        let (measurer, opened) = self.start(&Artifact::Original, limit)?;
        if opened.is_ok() {
            self.measurers.put(&self.harness.library, measurer);
        }
        Ok(opened)
    }
}

impl<'a> LoopRunner<'a> {
    pub fn new(
        child_context: ChildContext<'a>,
        harness: Harness,
        opening: String,
        reference: Artifact,
        cut_short: Option<Duration>,
    ) -> Self {
        let expected = child_context.work_dir.path(&digest(&format!("{harness:?}{opening}{reference:?}")));
        Self {
            child_context,
            harness,
            opening,
            expected,
            kept: String::new(),
            measurers: Idle::new(),
            reference: (reference, 0.0),
            reference_delay: None,
            delay: 0.0,
            cut_short,
            handling: Duration::ZERO,
        }
    }

    fn limit(&self) -> Duration {
        self.harness.run_limit(MIN_TIMEOUT + self.handling, self.reference.1)
    }

    /// A new process for `artifact`, with the case open.
    fn start(&mut self, artifact: &Artifact, limit: Duration) -> Result<(Measurer<'a>, Seconds)> {
        let mut measurer = Measurer::start_for(self.child_context, &self.harness, artifact)?;
        measurer.send(&self.kept);
        let request = format!("{}\n{}", self.opening, self.expected.display());
        let start = Instant::now();
        let opened = seconds(measurer.ask(&request, &self.reference.0, limit)?)?;
        if let Ok(seconds) = opened {
            self.kept += &std::mem::take(&mut measurer.kept);
            self.reference_delay.get_or_insert(measurer.delay);
            self.reference.1 = seconds;
            // A GPU's cases are large, and copying and comparing them grows as making them does.
            let making = start.elapsed().saturating_sub(Duration::from_secs_f64(seconds));
            self.handling = self.harness.device.map_or(Duration::ZERO, |_| HANDLING_FACTOR * making);
        }
        Ok((measurer, opened))
    }

    /// Takes the process for `artifact`, which is started if there is none.
    fn measurer(&mut self, artifact: &Artifact) -> Result<Measurer<'a>> {
        if let Some(measurer) = self.measurers.take(self.child_context.process_for(&self.harness, artifact)) {
            return Ok(measurer);
        }
        let (measurer, opened) = self.start(artifact, Duration::MAX)?;
        opened.map(|_| measurer).map_err(|it| Error::new(format!("cannot start the measuring process: {}", it.message)))
    }

    fn ask(&mut self, request: &str, artifact: &Artifact, limit: Duration) -> Result<Seconds> {
        self.child_context.confirmed(|| self.ask_once(request, artifact, limit))
    }

    fn ask_once(&mut self, request: &str, artifact: &Artifact, limit: Duration) -> Result<Seconds> {
        let mut measurer = self.measurer(artifact)?;
        let reply = measurer.ask(request, artifact, limit)?;
        self.delay = measurer.delay;
        if is_unspoilt(&reply) {
            self.measurers.put(self.child_context.process_for(&self.harness, artifact), measurer);
        }
        seconds(reply)
    }

    /// Checks `artifact` on the case, and for a final on the other sizes too.
    fn check(&mut self, artifact: &Artifact, purpose: Purpose) -> Result<Seconds> {
        let reference = self.reference.1;
        let limit = match (artifact, self.cut_short) {
            (Artifact::Original, None) if reference > SLOW_ORIGINAL => {
                self.delay = self.reference_delay.unwrap_or(0.0);
                return Ok(Ok(reference));
            }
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

impl Drop for LoopRunner<'_> {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.expected);
    }
}

struct Batch<'a, 'b> {
    runner: &'a mut LoopRunner<'b>,
    artifacts: &'a [Artifact],
    purpose: Purpose,
}

impl Sampler for Batch<'_, '_> {
    fn check(&mut self, candidate: usize) -> Result<Seconds> {
        self.runner.check(&self.artifacts[candidate], self.purpose)
    }

    fn sample(&mut self, candidate: usize, min_time: Duration) -> Result<Seconds> {
        let artifact = &self.artifacts[candidate];
        let limit = if *artifact == Artifact::Original { Duration::MAX } else { 2 * (self.runner.limit() + min_time) };
        let verb = if self.purpose == Purpose::TieBreak { "stream" } else { "time" };
        self.runner.ask(&format!("{verb} {}", min_time.as_secs_f64()), artifact, limit)
    }

    fn delay(&self) -> f64 {
        self.runner.delay
    }
}

impl Runner<Artifact> for LoopRunner<'_> {
    fn run(&mut self, artifacts: &[Artifact], purpose: Purpose, timing: &Timing) -> Result<Vec<Outcome>> {
        // The limits follow from the reference's time, which opening tells.
        let measurer = self.measurer(&Artifact::Original)?;
        self.measurers.put(&self.harness.library, measurer);
        interleave(&mut Batch { runner: self, artifacts, purpose }, artifacts.len(), timing)
    }

    fn rest(&mut self) {
        self.measurers.clear();
    }
}
