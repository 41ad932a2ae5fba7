//! Measuring on this machine. Variants are only ever loaded in a child process.

mod child;
mod knob_runner;
mod quiet;
pub(crate) mod roles;
mod runner;
mod workshop;

pub use knob_runner::{KnobRunner, Reference, Task};
pub use quiet::{MeasuringLock, Slots};
pub use runner::{LocalRunner, Problem};
pub use workshop::{Finished, Workshop, exit_with_parent};
