//! Runs compiled CUDA. Programs and the harness share it, so what is timed is what is shipped.
//!
//! Trials compile this crate without Cargo, so it binds the few driver calls that it needs itself.

mod device;
pub(crate) mod driver;
mod error;
mod launch;
pub(crate) mod library;
mod module;
mod number;
mod plan;
mod trial_file;

pub use self::device::{Device, Gpu};
pub use self::error::{Error, ErrorKind, Result};
pub use self::launch::{Action, Launch, Shape, Value};
pub use self::module::Module;
pub use self::plan::Plan;
pub use self::trial_file::TrialFile;
