//! The worker's end: takes one job at a time, and measures it as the local runner does.

mod cache;
mod machine;
mod membership;
mod pulse;

use std::convert::Infallible;

use tune_core::{Error, Result};
use tune_runner::{Artifact, Gpu, Harness, MeasuringLock, Order, Reply, Station, Workshop};

pub use self::membership::Worker;
use crate::{Hardware, names};

/// A worker keeps the expected results of this many cases.
const MOST_CASES: usize = 8;

pub struct WorkerOptions {
    pub server: String,
    pub key: String,
    pub device: Option<usize>,
    pub cores: Option<String>,
    /// Words with spaces between.
    pub launcher: Option<String>,
    /// Whether to take turns with the builds of this machine.
    pub shares_machine: bool,
}

/// What carries out a worker's jobs.
pub trait Perform {
    fn perform(&mut self, harness: &Harness, order: &Order) -> Result<Reply>;

    /// No job has come for a while.
    fn rest(&mut self) {}
}

struct Measuring<'a> {
    station: Station<'a>,
    options: &'a WorkerOptions,
}

impl Perform for Measuring<'_> {
    fn perform(&mut self, harness: &Harness, order: &Order) -> Result<Reply> {
        let _turn = self.options.shares_machine.then(|| MeasuringLock::take(|| ()));
        let device = harness.device.map(|_| self.options.device.unwrap_or(0));
        self.station.perform(&Harness { device, ..harness.clone() }, order)
    }

    fn rest(&mut self) {
        self.station.rest();
    }
}

/// Serves until the process is ended. `say` gets a line for each event, and `warn` for each fault that it outlives.
pub fn work(options: &WorkerOptions, say: &dyn Fn(&str), warn: &dyn Fn(&str)) -> Result<Infallible> {
    names::check_key(&options.key)?;
    options.cores.as_deref().map_or(Ok(()), machine::pin)?;
    let folder = std::env::temp_dir().join(format!("autotune-worker-{:016x}", fastrand::u64(..)));
    let launcher = options.launcher.iter().flat_map(|it| it.split_whitespace()).map(str::to_owned).collect();
    let workshop = Workshop::with_launcher(folder, launcher);
    workshop.open()?;
    let gpu = Gpu::detect(&workshop, options.device.unwrap_or(0))?;
    if let (Some(index), Err(reason)) = (options.device, &gpu) {
        return Err(Error::new(format!("`--device` cannot be {index}: {reason}")));
    }
    let worker = Worker::join(&options.server, &options.key, Hardware::detect(gpu), say, warn)?;
    let watch = |artifact: &Artifact| worker.tell_running(artifact);
    let (folder, station) = (workshop.path(""), Station::new(&workshop, &watch, MOST_CASES));
    worker.serve(&folder, &mut Measuring { station, options }, &|| !folder.exists())?;
    Err(Error::new("the worker's folder was removed; set `TMPDIR` to a place that nothing cleans").at(folder.display()))
}
