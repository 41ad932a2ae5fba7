//! What the trial dispatch tells the harness about the types of the variant that it runs.
//!
//! These are called in timed code, so those that a winner may call are single stores.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static IS_NARROWER: AtomicBool = AtomicBool::new(false);
static IS_LIMITED: AtomicBool = AtomicBool::new(false);
static UNFIT: Mutex<Option<&str>> = Mutex::new(None);

/// It has a type that is surely narrower than the default's.
#[inline(always)]
pub fn narrower_type() {
    IS_NARROWER.store(true, Relaxed);
}

/// It has a type that may be narrower, and that no `require` names.
#[inline(always)]
pub fn limited_type() {
    IS_LIMITED.store(true, Relaxed);
}

/// The baked dispatch would never run it.
pub fn unfit(reason: &'static str) {
    *UNFIT.lock().expect("a panic ends the process") = Some(reason);
}

pub(super) struct Notes {
    pub has_narrower_type: bool,
    pub has_limited_type: bool,
    pub unfit: Option<&'static str>,
}

pub(super) fn read() -> Notes {
    Notes {
        has_narrower_type: IS_NARROWER.load(Relaxed),
        has_limited_type: IS_LIMITED.load(Relaxed),
        unfit: *UNFIT.lock().expect("a panic ends the process"),
    }
}

pub(super) fn clear() {
    IS_NARROWER.store(false, Relaxed);
    IS_LIMITED.store(false, Relaxed);
    *UNFIT.lock().expect("a panic ends the process") = None;
}
