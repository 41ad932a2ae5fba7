//! Packages with knob kernels, built as a user would build them.
//!
//! Variants that are meant to lose sleep for milliseconds, so no winner hangs on a close timing.

mod c;
mod checking;
mod keys;
mod rust;
mod stress;

/// Lets a search go through all of a small space.
const WHOLE: &str = "AUTOTUNE_TRIALS=99 AUTOTUNE_BUDGET=5m AUTOTUNE_MIN_TIME=100us";
