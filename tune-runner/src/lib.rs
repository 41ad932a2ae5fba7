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
pub mod roles;
mod site;
mod station;
mod workshop;

pub use gpu::{FoundGpu, Gpu};
pub use host::{Host, cores, machine_name};
pub use knob_runner::{Reference, Task};
pub use lock::MeasuringLock;
pub use order::{Artifact, Harness, Order, Reply, Seconds, Setup, stays_inside};
pub use site::{Local, Site};
pub use station::{Station, Watch};
pub use workshop::{Finished, SECRETS, Workshop, exit_with_parent};
