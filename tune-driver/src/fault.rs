//! Why a case was not tuned.

use tune_core::Error;

/// It says who is at fault, and so whether other cases can go on.
#[derive(Debug)]
pub enum Fault {
    /// The case itself is wrong.
    Case(Error),
    /// No library could be made of the kernel's crate. If the crate itself is at fault, rustc is about to say so.
    Unbuilt(Error),
    /// The tuner itself failed on this kernel, which says nothing of the others.
    Internal(Error),
    /// There is no GPU, driver or NVRTC for it.
    Absent(Error),
    /// This machine cannot measure.
    Setup(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Setup(error)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let (Fault::Case(error)
        | Fault::Unbuilt(error)
        | Fault::Internal(error)
        | Fault::Absent(error)
        | Fault::Setup(error)) = fault;
        error
    }
}
