//! Measuring on this machine. Variants are only ever loaded in a child process.

mod child;
mod quiet;
mod roles;
mod runner;
mod workshop;

pub use quiet::{MeasuringLock, Slots};
pub use runner::{LocalRunner, Problem};
pub use workshop::{Finished, Workshop, exit_with_parent};
