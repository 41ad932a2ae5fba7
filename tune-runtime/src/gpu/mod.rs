//! Runs compiled CUDA. Programs and the harness share it, so what is timed is what is shipped.
//!
//! Trials compile this crate without Cargo, so it binds the few driver calls that it needs itself.

mod device;
pub(crate) mod driver;
mod error;
mod module;
mod number;
mod plan;
mod trial_file;

pub use device::{Device, Gpu};
pub use error::{Error, ErrorKind, Result};
pub use module::{Module, Shape};
pub use plan::{Action, Launch, Plan, Value};
pub use trial_file::TrialFile;
