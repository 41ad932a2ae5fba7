//! Checks and times libraries that are already built. Variants are only ever loaded in a child process.
//!
//! It needs no compiler, so a worker of the fleet is little more than this. Internal to `autotune`: any release may
//! change it.

mod artifact;
mod before_main;
mod case_runner;
mod child;
mod executor;
mod gpu;
mod host;
#[cfg(windows)]
mod job_object;
mod knob_runner;
mod lock;
mod loop_runner;
mod measurer;
mod preemption;
mod reference;
mod request;
mod request_handler;
pub mod roles;
mod stress;
mod work_dir;

pub use artifact::{Artifact, Harness, Seconds};
pub use executor::{Executor, LocalExecutor, TargetRunner};
pub use gpu::{FoundGpu, Gpu};
pub use host::{Host, cores, machine_name};
pub use lock::{Activity, MeasuringLock};
pub use measurer::Watch;
pub use reference::{Input, Reference, Task};
pub use request::{Reply, Request, Setup, stays_inside};
pub use request_handler::RequestHandler;
pub use stress::{Stress, StressCheck, StressPlan};
pub use work_dir::{Finished, SECRETS, WorkDir, exit_with_parent};
