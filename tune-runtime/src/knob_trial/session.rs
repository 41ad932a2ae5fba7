//! What the generated function of one case asks and tells.

use std::boxed::Box;
use std::hint::black_box;
use std::string::String;
use std::vec::Vec;
use std::{format, vec};

use super::request::{Link, Request};
use super::{Input, Judge, Tolerance, notes};
use crate::program::Instant;

/// Calls are timed in rounds of at least this many seconds, against which reading the clock is cheap.
const MIN_ROUND: f64 = 50e-6;
/// A round grows no further once its inputs take this long to copy, so that they stay in the cache.
const MAX_COPYING: f64 = 50e-6;
const MAX_CALLS: usize = 1 << 20;
/// On a stress input, a larger size is an integer at its extreme and no number of terms.
const MAX_STRESS_TERMS: f64 = (1 << 24) as f64;
/// More than a last-level cache holds.
const EVICTION_BYTES: usize = 128 << 20;

pub struct Session {
    link: Box<dyn Link>,
    pub input: Input,
    /// The largest of the case's sizes.
    largest: f64,
    /// Written to empty the caches, in a `cold` kernel.
    eviction: Vec<u8>,
    started: Instant,
    /// Of the last timed region, and of the time between it and the one before.
    seconds: f64,
    untimed_seconds: f64,
    rounds: Option<Rounds>,
}

struct Rounds {
    least: f64,
    began: Instant,
    /// In the round that was last handed out. Zero before the first.
    calls: usize,
    is_warm: bool,
    all_calls: usize,
    all_seconds: f64,
}

impl Session {
    pub(super) fn new(link: Box<dyn Link>, input: Input) -> Self {
        let (started, eviction) = (Instant::now(), Vec::new());
        Self { link, input, largest: 1.0, eviction, started, seconds: 0.0, untimed_seconds: 0.0, rounds: None }
    }

    fn reply(&self, text: String) {
        self.link.send(text);
    }

    pub fn make_cold(&mut self) {
        // A stress input is never timed.
        if !self.input.is_stress() {
            self.eviction = vec![0; EVICTION_BYTES];
        }
    }

    #[inline]
    pub fn start(&mut self) {
        black_box(&mut self.eviction).iter_mut().step_by(64).for_each(|byte| *byte = byte.wrapping_add(1));
        let now = Instant::now();
        self.untimed_seconds = (now - self.started).as_secs_f64() - self.seconds;
        self.started = now;
    }

    #[inline]
    pub fn stop(&mut self) {
        self.seconds = self.started.elapsed().as_secs_f64();
    }

    /// The default has run. `measures` are the values that constraints and dispatch read.
    pub fn opened(&mut self, measures: &[&dyn core::fmt::Display], sizes: &[i128]) {
        self.largest = sizes.iter().fold(1.0, |largest, &size| largest.max(size as f64));
        let words: String = measures.iter().map(|measure| format!(" {measure}")).collect();
        let arguments: String = self.input.arguments.iter().map(|argument| format!(" {argument}")).collect();
        self.reply(format!("ok {}{words} /{arguments}", self.seconds));
    }

    /// The case cannot be measured.
    pub fn refuse(&self, reason: &str) {
        self.reply(format!("wrong {reason}"));
    }

    /// Waits for a request. True asks for [`Self::checked`] and false for each [`Self::round`]. `None` ends the case.
    pub fn is_asked_to_check(&mut self) -> Option<bool> {
        let Request::Time(least) = self.link.receive()? else { return Some(true) };
        let began = Instant::now();
        self.rounds = Some(Rounds { least, began, calls: 0, is_warm: false, all_calls: 0, all_seconds: 0.0 });
        Some(false)
    }

    pub fn judge(&self, tolerance: Tolerance) -> Judge {
        if !self.input.is_stress() {
            return Judge { tolerance, largest_size: self.largest, stress_magnitude: None };
        }
        // The floats of `random` are within 1, and may lie where the harness cannot see them.
        let has_draws = self.input.arguments.iter().any(|argument| argument.draws > 0);
        let magnitude = self.input.magnitude.max(if has_draws { 1.0 } else { 0.0 });
        let stress_magnitude = if notes::read().has_narrower_type { None } else { Some(magnitude) };
        Judge { tolerance, largest_size: self.largest.min(MAX_STRESS_TERMS), stress_magnitude }
    }

    pub fn checked(&self, verdict: Result<(), String>) {
        let notes = notes::read();
        self.reply(match (verdict, notes.unfit, self.input.unvaried) {
            (Err(reason), ..) => format!("wrong {reason}"),
            (_, Some(reason), _) => format!("unfit {reason}"),
            (_, _, Some(name)) if notes.has_limited_type => format!(
                "unfit its type may be too narrow for other values of `{name}`, which cannot be tried; \
                 make those with `random`, or name the knob in a `require` that says which calls it suits"
            ),
            _ => format!("ok {}", self.seconds),
        });
    }

    /// How many calls to time next, each on fresh inputs. `None` once the request is answered.
    pub fn round(&mut self) -> Option<usize> {
        let rounds = self.rounds.as_mut()?;
        if rounds.calls == 0 {
            rounds.calls = 1;
            return Some(1);
        }
        let may_grow = self.untimed_seconds < MAX_COPYING && rounds.calls < MAX_CALLS && self.eviction.is_empty();
        let is_short = self.seconds < MIN_ROUND && may_grow;
        // The first call warms up, unless it is so long that warmth does not matter.
        if !is_short && (rounds.is_warm || self.seconds >= 4.0 * rounds.least) {
            rounds.all_calls += rounds.calls;
            rounds.all_seconds += self.seconds;
        }
        rounds.is_warm = true;
        if rounds.all_calls > 0 && rounds.began.elapsed().as_secs_f64() >= rounds.least {
            let each = rounds.all_seconds / rounds.all_calls as f64;
            self.rounds = None;
            self.reply(format!("ok {each}"));
            return None;
        }
        rounds.calls *= if is_short { 2 } else { 1 };
        Some(rounds.calls)
    }
}

#[test]
fn each_call_of_a_cold_kernel_follows_an_eviction() {
    let ((ask, requests), (replies, _answers)) = (std::sync::mpsc::channel(), std::sync::mpsc::channel());
    let mut session = Session::new(Box::new((requests, replies)), Input::default());
    // So small that evicting takes no time, which would itself keep rounds from growing.
    session.eviction = vec![0; 256];
    ask.send(Request::Time(0.0)).unwrap();
    assert_eq!(session.is_asked_to_check(), Some(false));
    let mut calls = 0;
    while let Some(count) = session.round() {
        session.start();
        calls += count;
        assert!(session.eviction.chunks(64).all(|line| usize::from(line[0]) == calls), "after {calls} calls");
        (session.seconds, session.untimed_seconds) = (1e-9, 0.0);
    }
    assert!(calls > 0);
}
