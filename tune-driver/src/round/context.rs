//! How a round is run, and what all its searches share.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tune_core::Log;

use crate::{Event, Executor, Plan};

/// How a round of tuning is run.
#[derive(Default)]
pub struct Conditions<'a> {
    /// The jobserver to hold still, and its number of slots.
    pub slots: Option<(jobserver::Client, usize)>,
    pub start: Start,
    /// Once it is set, the searches that have begun end with their best so far, and no other starts.
    pub interrupt: Option<&'a AtomicBool>,
}

/// What a search starts from. A record of its case on this machine always competes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Start {
    /// Its own earlier trials, and what is known of related searches.
    #[default]
    Known,
    Nothing,
    /// That record, from which it descends whatever `strategy` says.
    Winner,
}

impl Conditions<'_> {
    pub(super) fn is_interrupted(&self) -> bool {
        self.interrupt.is_some_and(|flag| flag.load(Relaxed))
    }
}

/// What all searches of a round share.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub plan: &'a Plan,
    pub executor: &'a dyn Executor,
    pub log: &'a Log,
    pub report: &'a dyn Fn(Event<'_>),
    pub conditions: &'a Conditions<'a>,
}
