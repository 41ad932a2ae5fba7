//! What a program's CUDA kernels call: cudarc's streams and slices on one side, and baked code on the other.

mod call;
pub mod nvrtc;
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

/// The error of generated code that has copies of constants whose values are others in this build.
pub fn outdated(kernel: &str) -> Error {
    let remedy = "give them plain values that no `cfg` decides";
    Error::new(ErrorKind::Code, std::format!("`{kernel}` was generated for other values of its constants; {remedy}"))
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::new(ErrorKind::Driver(error.0 as u32), error.to_string())
    }
}
