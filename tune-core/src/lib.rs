#![doc = include_str!("../README.md")]

mod budget;
mod database;
mod error;
mod lock;
mod log;
mod measure;
mod product;
mod record;
mod search;
mod space;
mod stack;
mod strategy;
mod text;

pub use product::Product;
pub use space::{Knob, Space};
pub use strategy::{Strategy, StrategyKind, minimize};
pub use tune_base::{Config, Value};

// The rest is internal to `autotune`: any release may change it.
#[doc(hidden)]
pub use self::{
    budget::{Searches, Totals, Turn, share_budget},
    database::{Database, Stored, write_atomically},
    error::{Error, Result, catch_panic, fail_point},
    lock::open_lock_file,
    log::{Log, LogLine},
    measure::{Bench, Builder, Failure, FailureClass, Measurement, Outcome, Purpose, Runner, Timing, interleave},
    record::{Effort, Key, LoggedTrial, Record, Trial, WrongAnswer},
    search::{Ending, Limits, Lineup, Observer, Progress, Queue, Returned, Search, Verdict},
    stack::on_large_stack,
    text::{printable, read_text},
};
#[doc(hidden)]
pub use tune_base::{OWN_HARNESS, digest, is_slip, nearest};
