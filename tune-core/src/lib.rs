#![doc = include_str!("../README.md")]

mod budget;
mod database;
mod error;
mod lock;
mod log;
mod measure;
mod outcome;
mod product;
mod purpose;
mod queue;
mod record;
mod recording;
mod search;
mod stack;
mod strategy;
mod text;
mod timing;

pub use product::Product;
pub use strategy::{Strategy, StrategyKind, minimize};
/// ```
/// use tune_core::{Config, Knob, Space, StrategyKind};
///
/// struct Storage([Knob; 2]);
///
/// impl Space for Storage {
///     fn knobs(&self) -> &[Knob] {
///         &self.0
///     }
///
///     /// The level matters only to compressed data.
///     fn canonical(&self, config: &Config) -> Option<Config> {
///         let count = if self.0[0].value_in(config).as_flag()? { 2 } else { 1 };
///         Some(self.0[..count].iter().map(|knob| (knob.name.clone(), knob.value_in(config).clone())).collect())
///     }
/// }
///
/// let space = Storage([Knob::new("compressed", [false, true]), Knob::new("level", 1..=9)]);
/// assert_eq!(StrategyKind::Grid.start(0).ask(&space, 100).len(), 1 + 9);
/// ```
pub use tune_space::{Config, Knob, Space, Value};

// The rest is internal to `autotune`: any release may change it.
#[doc(hidden)]
pub use self::{
    budget::{Searches, Totals, Turn, share_budget},
    database::{Database, Stored, write_atomically},
    error::{Error, Result, catch_panic, fail_point},
    lock::open_lock_file,
    log::{Log, LogLine},
    measure::{Builder, Runner},
    outcome::{Failure, FailureClass, Measurement, Outcome},
    purpose::Purpose,
    queue::{Lineup, Queue, Returned},
    record::{Confirmed, Effort, Key, LoggedTrial, Record, Trial, WrongAnswer, rounded},
    recording::{RecordedCase, RecordedKernel, Recording, Recordings},
    search::{Ending, Limits, Observer, Progress, Search, Verdict},
    stack::on_large_stack,
    text::{printable, read_text},
    timing::{Sampler, Timing, interleave},
};
#[doc(hidden)]
pub use tune_base::{OWN_HARNESS, digest, is_slip, nearest};
