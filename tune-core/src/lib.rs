#![doc = include_str!("../README.md")]

mod budget;
mod database;
mod error;
mod log;
mod measure;
mod product;
mod record;
mod search;
mod space;
mod strategy;
mod text;

pub use product::Product;
pub use space::{Config, Knob, Space, Value};
pub use strategy::{Strategy, StrategyKind, minimize};

// The rest is internal to `autotune`: any release may change it.
#[doc(hidden)]
pub use self::{
    budget::{Searches, Totals, Turn, share_budget},
    database::{Database, Stored, write_atomically},
    error::{Error, Result},
    log::{Log, LogLine},
    measure::{
        Bench, Builder, Failure, FailureClass, Measurement, OWN_HARNESS, Outcome, Purpose, Runner, Timing, interleave,
    },
    record::{Effort, Key, LoggedTrial, Record, Trial, WrongAnswer},
    search::{Ending, Limits, Lineup, Observer, Progress, Queue, Returned, Search, Verdict},
    text::{digest, is_slip, nearest, printable, read_text},
};
