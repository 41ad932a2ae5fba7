//! Why a kernel did not run.

use core::fmt::{self, Display};
use std::string::String;

/// The result of a call of a CUDA kernel.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// Why a CUDA kernel was not launched. A fault while it runs is reported by whatever next waits for the stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The driver, the GPU or NVRTC is not there.
    Missing,
    /// The kernel has no code that this GPU and driver can run.
    Code,
    /// The arguments do not suit the kernel: a slice is too short, say.
    Arguments,
    /// The launch needs more threads, blocks, registers or shared memory than the GPU has.
    Limits,
    /// The driver failed with this `CUresult`.
    Driver(u32),
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// What it is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the machine is at fault, so that the same variant may run another time.
    #[doc(hidden)]
    pub fn is_of_the_machine(&self) -> bool {
        // Out of memory, a driver or device that is away or busy, damaged hardware, and a system that is not set up.
        matches!(self.kind, ErrorKind::Missing | ErrorKind::Driver(2..=4 | 34 | 46 | 100..=102 | 214 | 220 | 802..=812))
    }

    /// Whether nothing was launched, and another variant might run.
    #[doc(hidden)]
    pub fn is_refusal(&self) -> bool {
        matches!(self.kind, ErrorKind::Code | ErrorKind::Arguments | ErrorKind::Limits)
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl core::error::Error for Error {}
