//! The exit codes.

/// How a command ended. The numbers are exit codes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Success = 0,
    /// A record is missing or no longer holds.
    Stale = 1,
    /// The command line, the package or one of its files is at fault.
    Broken = 2,
    Interrupted = 130,
}
