//! One call of a kernel, on the caller's stream.

use std::format;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};

use super::context::UsedContext;
use super::{Error, ErrorKind, Result, Shape, Value, Variant};
use crate::gpu::Launch;

pub struct Call<'a> {
    kernel: &'static str,
    stream: &'a CudaStream,
    place: &'static UsedContext,
}

/// Dropping a slice's tells cudarc of the launch, so that other streams wait for it.
pub struct Argument<'a> {
    value: Value,
    _use: Option<SyncOnDrop<'a>>,
}

macro_rules! values {
    ($($variant:ident($wide:ty): $($type:ty),*;)*) => {$($(
        impl From<$type> for Value {
            fn from(number: $type) -> Self {
                Self::$variant(number as $wide)
            }
        }
    )*)*};
}

values! {
    Integer(i64): bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize;
    F32(f32): f32;
    F64(f64): f64;
}

impl<'a> Argument<'a> {
    /// One that a plan can read.
    pub fn number(value: impl Into<Value>) -> Self {
        Self { value: value.into(), _use: None }
    }

    pub fn plain<T: Copy>(value: &'a T) -> Self {
        Self::number(Value::At(core::ptr::from_ref(value).cast()))
    }
}

impl<'a> Call<'a> {
    pub fn new(kernel: &'static str, stream: &'a CudaStream) -> Result<Self> {
        stream.context().bind_to_thread()?;
        Ok(Self { kernel, stream, place: UsedContext::of(stream.context())? })
    }

    pub fn model(&self) -> &'static str {
        &self.place.gpu.device.model
    }

    pub fn capability(&self) -> u32 {
        self.place.gpu.device.capability
    }

    fn named(&self, error: Error) -> Error {
        Error::new(error.kind(), format!("`{}`: {error}", self.kernel))
    }

    /// The error of a call that meets no configuration's `constraints`.
    pub fn refuse(&self, constraints: &str) -> Error {
        let message = format!("no configuration meets {constraints} for these arguments; add a value that suits them");
        self.named(Error::new(ErrorKind::Arguments, message))
    }

    fn length_of<T>(&self, name: &str, slice: &impl DeviceSlice<T>) -> Result<usize> {
        if slice.stream().context() != self.stream.context() {
            let message = format!("`{name}` belongs to another context than the stream; copy it over first");
            return Err(self.named(Error::new(ErrorKind::Arguments, message)));
        }
        Ok(slice.len())
    }

    pub fn reads<'b, T>(&'b self, name: &str, slice: &'b impl DevicePtr<T>) -> Result<Argument<'b>> {
        let (length, (address, used)) = (self.length_of(name, slice)?, slice.device_ptr(self.stream));
        Ok(Argument { value: Value::Slice { address, length }, _use: Some(used) })
    }

    pub fn writes<'b, T>(&'b self, name: &str, slice: &'b mut impl DevicePtrMut<T>) -> Result<Argument<'b>> {
        let (length, (address, used)) = (self.length_of(name, slice)?, slice.device_ptr_mut(self.stream));
        Ok(Argument { value: Value::Slice { address, length }, _use: Some(used) })
    }

    /// Launches `variant` in `shape`, or without one as its plan says.
    ///
    /// # Safety
    /// The variant is sound with these arguments.
    pub unsafe fn launch<const N: usize>(
        &self,
        variant: &Variant,
        shape: Option<Shape>,
        arguments: [Argument<'_>; N],
    ) -> Result<()> {
        // cudarc keeps back the errors of waiting for slices, and the shape's expressions may have changed context.
        self.stream.context().bind_to_thread()?;
        let (values, stream) = (arguments.each_ref().map(|it| it.value), self.stream.cu_stream() as usize);
        let launched = variant.loaded_in(self.place).and_then(|loaded| match shape {
            Some(shape) => unsafe {
                loaded.module.launch(&Launch { function: &loaded.symbol, shape, parameters: &values }, stream)
            },
            None => unsafe { loaded.module.run(&loaded.plan, &values, stream) },
        });
        launched.map_err(|error| self.named(error))
    }
}
