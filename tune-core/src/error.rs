//! Faults of the set-up. What goes wrong with one variant is a [`Failure`](crate::Failure) instead.

use std::fmt::{self, Display};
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

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
