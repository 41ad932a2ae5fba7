//! What clients and workers send each other, as JSON. Both ends must be of one release.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tune_core::{Error, Failure, Lineup, Result, digest};
use tune_runner::{FoundGpu, Harness, Host, Reply, Request};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Half of the server's default limit.
pub const MAX_MESSAGE_BYTES: usize = 512 << 10;
pub const MAX_FILE_BYTES: u64 = 1 << 30;
/// How often a worker announces itself, and renews its claim on its job.
pub const HEARTBEAT: Duration = Duration::from_secs(1);
/// After this silence a worker counts as gone, and its job is handed to another.
pub const SILENCE: Duration = Duration::from_secs(5);

/// What every release's announcement holds.
#[derive(Clone, Deserialize, Serialize)]
pub struct WorkerIdentity {
    pub version: String,
    /// New for each start of a worker.
    pub id: String,
    /// For people: its host and process.
    pub name: String,
    pub key: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Announcement {
    #[serde(flatten)]
    pub greeting: WorkerIdentity,
    /// Absent where another release's cannot be read.
    pub hardware: Option<Hardware>,
    pub is_busy: bool,
    pub jobs_done: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hardware {
    pub target: String,
    pub host: Host,
    /// What tells apart the CPUs that share a machine's name.
    pub cpu: String,
    pub gpu: FoundGpu,
    pub c_library: String,
}

impl Announcement {
    pub fn decode(payload: &[u8]) -> Option<Self> {
        let greeting: WorkerIdentity = serde_json::from_slice(payload).ok()?;
        let whole = serde_json::from_slice(payload).ok().filter(|_| greeting.version == VERSION);
        Some(whole.unwrap_or(Self { greeting, hardware: None, is_busy: false, jobs_done: 0 }))
    }

    /// Workers share a queue if they have one key, release and kind of machine.
    pub fn queue(&self) -> Option<String> {
        let Hardware { target, host, cpu, gpu, .. } = self.hardware.as_ref()?;
        let gpu = gpu.as_ref().ok().map(|gpu| &gpu.model);
        let kind = digest(&format!("{VERSION} {target} {} {cpu} {gpu:?}", host.machine));
        Some(format!("{}-{}", self.greeting.key, &kind[..12]))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobId {
    /// New for each run of a client.
    pub run: u64,
    pub pending_job: u64,
    pub attempt: u32,
}

/// What a report repeats of its job, so that a later run of the client can use it.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobLabel {
    pub id: JobId,
    pub search: String,
    pub lineup: Option<Lineup>,
    /// The variants of the batch that were not sent, by rising position.
    pub withheld: Vec<(usize, Failure)>,
}

/// A request for a worker. Its paths are the names of uploaded files.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub label: JobLabel,
    pub mailbox: String,
    /// The ids of workers that must pass it on.
    pub avoid: Vec<String>,
    pub harness: Harness,
    pub request: Request,
    /// The files that cases read: where each goes, and its name.
    pub inputs: Vec<(PathBuf, String)>,
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub label: JobLabel,
    pub worker: WorkerIdentity,
    pub answer: Answer,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Done(Reply),
    /// Another worker had the job and fell silent, or this one was stalled.
    Lost,
    /// The job says to avoid this worker.
    Passed,
    /// A file is missing from the store or damaged.
    BadFile {
        name: String,
        cause: String,
    },
    /// This worker cannot measure it, through no fault of a variant's.
    Unable(String),
}

/// Tells the client what a worker is about to run, in case that is the last that it does.
#[derive(Serialize, Deserialize)]
pub struct RunningVariant {
    pub id: JobId,
    pub worker: String,
    /// The variant's position in the batch as it was sent.
    pub position: Option<usize>,
}

pub fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    let bytes = serde_json::to_vec(message).map_err(Error::new)?;
    if bytes.len() > MAX_MESSAGE_BYTES {
        let (size, limit) = (bytes.len() >> 10, MAX_MESSAGE_BYTES >> 10);
        let remedy = "use fewer knobs or cases, or a lower `jobs`";
        return Err(Error::new(format!("a message of {size} KiB is over the fleet's limit of {limit} KiB; {remedy}")));
    }
    Ok(bytes)
}

pub fn decode<'a, T: Deserialize<'a>>(payload: &'a [u8]) -> Option<T> {
    serde_json::from_slice(Some(payload).filter(|it| it.len() <= MAX_MESSAGE_BYTES)?).ok()
}
