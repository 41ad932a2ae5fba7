//! The GPU of the measuring process, with a stream and events of its own.
//!
//! Calls are timed by events after a warm-up. Restoring updated slices and flushing L2 are not timed.

use std::boxed::Box;
use std::sync::OnceLock;
use std::vec::Vec;

use crate::DEVICE_VARIABLE;
use crate::gpu::driver::Handle;
use crate::gpu::{Error, Gpu, Result};

/// Calls that are timed one by one before the stream is waited for.
pub const MAX_SEPARATE_CALLS: usize = 32;

pub struct GpuTimer {
    pub gpu: &'static Gpu,
    pub stream: Handle,
    context: Handle,
    events: Vec<[Handle; 2]>,
    /// Memory that is written to push all else out of L2.
    eviction: OnceLock<Result<u64>>,
}

impl GpuTimer {
    /// Makes its context the thread's.
    pub fn enter() -> Result<&'static Self> {
        static TIMER: OnceLock<Result<GpuTimer>> = OnceLock::new();
        let timer = TIMER.get_or_init(Self::open).as_ref().map_err(Error::clone)?;
        // SAFETY: the context is never released.
        unsafe { timer.gpu.driver.set_context(timer.context) }.map(|()| timer)
    }

    fn open() -> Result<Self> {
        const NON_BLOCKING: u32 = 1;
        let index = std::env::var(DEVICE_VARIABLE).ok().and_then(|index| index.parse().ok()).unwrap_or(0);
        let gpu = &*Box::leak(Box::new(Gpu::at(index)?));
        let (mut context, mut stream) = Default::default();
        let mut events = std::vec![[Handle::default(); 2]; MAX_SEPARATE_CALLS];
        // SAFETY: each call writes one handle.
        unsafe {
            gpu.driver.retain_context(&mut context, gpu.id)?;
            gpu.driver.set_context(context)?;
            gpu.driver.create_stream(&mut stream, NON_BLOCKING)?;
            events.as_flattened_mut().iter_mut().try_for_each(|event| gpu.driver.create_event(event, 0))?;
        }
        Ok(Self { gpu, stream, context, events, eviction: OnceLock::new() })
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the stream is never destroyed.
        unsafe { self.gpu.driver.synchronize(self.stream) }
    }

    pub fn flush_l2(&self) -> Result<()> {
        let (driver, bytes, mut address) = (self.gpu.driver, 2 * self.gpu.device.l2.max(1) as usize, 0);
        // SAFETY: the memory has that size, and is never freed.
        unsafe {
            let eviction = self.eviction.get_or_init(|| driver.allocate(&mut address, bytes).map(|()| address));
            driver.fill(eviction.clone()?, 0, bytes, self.stream)
        }
    }

    /// The seconds that the GPU spends on what `work` puts on the stream, in `count` turns after `prepare`.
    pub fn time(&self, count: usize, prepare: &dyn Fn() -> Result<()>, work: &dyn Fn() -> Result<()>) -> Result<f64> {
        let (driver, events, mut milliseconds) = (self.gpu.driver, &self.events[..count], 0.0);
        // SAFETY: the events are never destroyed, and are read once the stream has passed them.
        unsafe {
            for &[start, end] in events {
                prepare()?;
                driver.record(start, self.stream)?;
                work()?;
                driver.record(end, self.stream)?;
            }
            self.wait()?;
            let elapsed = |&[start, end]: &[Handle; 2]| {
                driver.elapsed(&mut milliseconds, start, end).map(|()| f64::from(milliseconds) / 1e3)
            };
            events.iter().map(elapsed).sum()
        }
    }
}
