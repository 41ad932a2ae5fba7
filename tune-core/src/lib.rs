//! The parts of an autotuner that know nothing of Rust syntax or Cargo.
//!
//! A [`Space`] says which configurations exist, a [`Strategy`] picks the next ones, a [`Builder`] makes them
//! runnable and a [`Runner`] measures them. [`Search`] joins the four. [`Database`] and [`Log`] keep the results.
//!
//! This API is internal to `autotune` for now: any release may change it. The file formats are stable.

mod database;
mod error;
mod log;
mod measure;
mod record;
mod search;
mod space;
mod strategy;
mod text;

pub use database::{Database, Stored, write_atomically};
pub use error::{Error, Result};
pub use log::{Log, LogLine};
pub use measure::{Bench, Builder, Failure, FailureClass, Measurement, Outcome, Purpose, Runner, Timing, interleave};
pub use record::{Effort, Key, LoggedTrial, Record, Trial};
pub use search::{Ending, Limits, Observer, Search, Verdict};
pub use space::{Config, Knob, Space, Value};
pub use strategy::{Strategy, StrategyKind};
pub use text::{digest, is_slip, nearest, printable, read_text};
