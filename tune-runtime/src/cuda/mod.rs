//! What a program's CUDA kernels call: cudarc's streams and slices on one side, and baked code on the other.

mod call;
mod context;
pub mod nvrtc;
mod nvrtc_api;
mod variant;

use std::string::ToString;
pub use std::sync::Arc;

pub use call::{Argument, Call};
pub use cudarc;
use cudarc::driver::DriverError;
pub use cudarc::driver::{CudaContext, CudaSlice, CudaStream};
pub use variant::{Code, Image, Variant};

pub use crate::gpu::{Error, ErrorKind, Result, Shape, Value};

/// The context of the GPU with this index.
///
/// Where there is no driver it returns an error, and `CudaContext::new` panics.
pub fn context(index: usize) -> Result<Arc<CudaContext>> {
    crate::gpu::Gpu::at(index)?;
    Ok(CudaContext::new(index)?)
}

/// The error of a call that fails one of the tests that generated code relies on, and a plan cannot make.
pub fn unmet(kernel: &str) -> Error {
    let causes = "its loops would panic on these numbers, or a divisor is -1";
    Error::new(ErrorKind::Arguments, std::format!("`{kernel}`: {causes}; call them on the CPU to see which"))
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::new(ErrorKind::Driver(error.0 as u32), error.to_string())
    }
}
