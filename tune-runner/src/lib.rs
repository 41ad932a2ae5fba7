//! Checks and times libraries that are already built. Variants are only ever loaded in a child process.
//!
//! It needs no compiler, so a worker of the fleet is little more than this. Internal to `autotune`: any release may
//! change it.

mod child;
mod gpu;
mod host;
mod knob_runner;
mod lock;
mod loop_runner;
mod order;
mod reference;
pub mod roles;
mod site;
mod station;
mod stress;
mod workshop;

pub use gpu::{FoundGpu, Gpu};
pub use host::{Host, cores, machine_name};
pub use lock::MeasuringLock;
pub use order::{Artifact, Harness, Order, Reply, Seconds, Setup, stays_inside};
pub use reference::{Input, Reference, Task};
pub use site::{Local, Site};
pub use station::{Station, Watch};
pub use stress::{Stress, StressCheck, StressPlan};
pub use workshop::{Finished, SECRETS, Workshop, exit_with_parent};
