//! The CUDA contexts in which kernels have run.

use std::boxed::Box;
use std::sync::{Arc, Mutex, PoisonError};
use std::vec::Vec;

use cudarc::driver::CudaContext;

use super::Result;
use crate::gpu::Gpu;

/// A context in which kernels have run. It is kept alive, since modules are loaded in it.
pub(super) struct UsedContext {
    context: Arc<CudaContext>,
    pub gpu: Gpu,
}

impl UsedContext {
    pub fn of(context: &Arc<CudaContext>) -> Result<&'static Self> {
        static CONTEXTS: Mutex<Vec<&UsedContext>> = Mutex::new(Vec::new());
        let mut places = CONTEXTS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(place) = places.iter().find(|place| place.context == *context) {
            return Ok(place);
        }
        let place = Box::leak(Box::new(Self { context: context.clone(), gpu: Gpu::with_id(context.cu_device())? }));
        places.push(place);
        Ok(place)
    }
}
