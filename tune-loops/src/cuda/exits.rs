//! Calls that end early, and so need not meet what the rest of the body requires.
//!
//! The body is lifted once more for each kind of such call, with an entry check that refuses all others.
//!
//! A block that ends in an early `return` is refused for the same reasons as the rest, but for an unbounded index,
//! which fails the call.

use super::entry;
use super::form::{Exit, Form};
use crate::Calls;
use crate::ir::{Condition, Function};

/// Each loop before which calls may end costs a lifting, and perhaps a function in every variant.
const MAX_LOOPS: usize = 8;

/// `written` is the function that serves the calls which no exit does.
pub fn find(written: &Function, lift: &dyn Fn(Calls) -> Option<Function>) -> Vec<Exit> {
    // Most conditions spare an empty loop anyway.
    let has_fewer_needs = |idle: &Function| {
        written.conditions.difference(&idle.conditions).any(|condition| matches!(condition, Condition::NotNegative(_)))
    };
    let early = (0..MAX_LOOPS).filter_map(|position| lift(Calls::EndingBefore(position)));
    let mut exits = Vec::<Exit>::new();
    for function in early.chain(lift(Calls::Idle).filter(has_fewer_needs)) {
        let test = entry::passes(&function).filter(|test| exits.iter().all(|known| known.test != *test));
        exits.extend(test.map(|test| Exit { test, form: Form::as_written(function) }));
    }
    exits
}
