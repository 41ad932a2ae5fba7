//! The worker's end: takes one job at a time, and measures it as the local runner does.

mod cache;
mod heartbeat;
mod machine;
mod membership;
mod perform;

use std::convert::Infallible;

use tune_core::{Error, Result};
use tune_runner::{Activity, Artifact, Gpu, Harness, MeasuringLock, Reply, Request, RequestHandler, WorkDir};

pub use self::membership::Worker;
pub use self::perform::Perform;
use crate::messages::Hardware;
use crate::names;

/// A worker keeps the expected results of this many cases.
const MAX_CASES: usize = 8;

pub struct WorkerOptions {
    pub server: String,
    pub key: String,
    pub device: Option<usize>,
    pub cores: Option<String>,
    /// The emulator that runs this program, and its arguments, with spaces between.
    pub launcher: Option<String>,
    /// Whether to take turns with the builds of this machine.
    pub shares_machine: bool,
}

struct LocalPerformer<'a> {
    handler: RequestHandler<'a>,
    options: &'a WorkerOptions,
}

impl Perform for LocalPerformer<'_> {
    fn perform(&mut self, harness: &Harness, request: &Request) -> Result<Reply> {
        let _turn =
            self.options.shares_machine.then(|| MeasuringLock::take(Activity::Timing, "a job of a fleet", |_| ()));
        let device = harness.device.map(|_| self.options.device.unwrap_or(0));
        self.handler.perform(&Harness { device, ..harness.clone() }, request)
    }

    fn rest(&mut self) {
        self.handler.rest();
    }
}

/// Serves until the process is ended. `say` gets a line for each event, and `warn` for each fault that it outlives.
pub fn work(options: &WorkerOptions, say: &dyn Fn(&str), warn: &dyn Fn(&str)) -> Result<Infallible> {
    names::check_key(&options.key)?;
    options.cores.as_deref().map_or(Ok(()), machine::pin)?;
    let folder = std::env::temp_dir().join(format!("autotune-worker-{:016x}", fastrand::u64(..)));
    let launcher = options.launcher.iter().flat_map(|it| it.split_whitespace()).map(str::to_owned).collect();
    let work_dir = WorkDir::with_launcher(folder, launcher);
    work_dir.open()?;
    let gpu = Gpu::detect(&work_dir, options.device.unwrap_or(0))?;
    if let (Some(index), Err(reason)) = (options.device, &gpu) {
        return Err(Error::new(format!("`--device` cannot be {index}: {reason}")));
    }
    let worker = Worker::join(&options.server, &options.key, Hardware::detect(gpu), say, warn)?;
    let watch = |artifact: &Artifact| worker.tell_running(artifact);
    let (folder, handler) = (work_dir.path(""), RequestHandler::new(&work_dir, &watch, MAX_CASES));
    worker.serve(&folder, &mut LocalPerformer { handler, options }, &|| !folder.exists())?;
    Err(Error::new("the worker's folder was removed; set `TMPDIR` to a place that nothing cleans").at(folder.display()))
}
