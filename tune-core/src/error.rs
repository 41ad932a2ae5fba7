//! Faults of the set-up. What goes wrong with one variant is a [`Failure`](crate::Failure) instead.

use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A message that names the place, the cause and the remedy.
#[derive(Clone, Debug, PartialEq)]
pub struct Error(String);

impl Error {
    pub fn new(message: impl Display) -> Self {
        Self(message.to_string())
    }

    /// For `map_err`: says what could not be done to which file.
    pub fn io(action: &str, path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self(format!("cannot {action} {}: {cause}", path.display()))
    }

    /// Puts `place` in front of the message.
    pub fn at(self, place: impl Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }
}

/// Runs `work`, and makes a panic in it an error, so that a bug which one kernel meets spares the others.
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Error(format!("autotune panicked ({}); please report this bug", message.unwrap_or("no message")))
    })
}

/// Panics if `__AUTOTUNE_PANIC` names this step and this kernel. Tests show with it that a bug there is contained.
pub fn fail_point(step: &str, kernel: &str) {
    let is_chosen = std::env::var("__AUTOTUNE_PANIC").is_ok_and(|chosen| chosen == format!("{step}:{kernel}"));
    assert!(!is_chosen, "the fail point `{step}`");
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
