//! Checks and times libraries that are already built. Variants are only ever loaded in a child process.
//!
//! It needs no compiler, so a worker of the fleet is little more than this. Internal to `autotune`: any release may
//! change it.

mod child;
mod executor;
mod gpu;
mod host;
mod knob_runner;
mod local_executor;
mod lock;
mod loop_runner;
mod reference;
mod request;
pub mod roles;
mod stress;
mod work_dir;

pub use executor::{Executor, Local};
pub use gpu::{FoundGpu, Gpu};
pub use host::{Host, cores, machine_name};
pub use local_executor::{LocalExecutor, Watch};
pub use lock::MeasuringLock;
pub use reference::{Input, Reference, Task};
pub use request::{Artifact, Harness, Reply, Request, Seconds, Setup, stays_inside};
pub use stress::{Stress, StressCheck, StressPlan};
pub use work_dir::{Finished, SECRETS, WorkDir, exit_with_parent};
