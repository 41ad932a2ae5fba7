//! Copies of a call's slices on the GPU, placed so that a stray access shows.

use std::string::String;
use std::time::Instant;
use std::vec::Vec;
use std::{format, vec};

use super::timer::{GpuTimer, MAX_SEPARATE_CALLS};
use crate::gpu::{Result, Value};

/// A GPU faults only far from an allocation, so each slice has this many bytes of filler on both sides.
const MARGIN: usize = 4096;
/// As floats it is NaN, so reading it spoils a result.
const CANARY: u8 = 0xff;
const MAX_CALLS: usize = 1 << 12;

#[derive(Clone, Copy)]
pub enum Argument {
    Value(Value),
    Slice(HostSlice),
}

#[derive(Clone, Copy, PartialEq)]
pub struct HostSlice {
    pub name: &'static str,
    pub start: *mut u8,
    pub length: usize,
    pub bytes: usize,
    pub is_written: bool,
    /// Whether what it held before a call matters too.
    pub is_updated: bool,
}

impl Argument {
    pub fn plain<T>(value: &T) -> Self {
        Self::Value(Value::At(core::ptr::from_ref(value).cast()))
    }

    pub fn reads<T>(name: &'static str, slice: &[T]) -> Self {
        let (start, length, bytes) = (slice.as_ptr().cast_mut().cast(), slice.len(), size_of_val(slice));
        Self::Slice(HostSlice { name, start, length, bytes, is_written: false, is_updated: false })
    }

    pub fn writes<T>(name: &'static str, slice: &mut [T]) -> Self {
        let (length, bytes, start) = (slice.len(), size_of_val(slice), slice.as_mut_ptr().cast());
        Self::Slice(HostSlice { name, start, length, bytes, is_written: true, is_updated: true })
    }
}

fn slices(arguments: &[Argument]) -> impl Iterator<Item = HostSlice> {
    arguments.iter().filter_map(|argument| if let Argument::Slice(slice) = argument { Some(*slice) } else { None })
}

/// A margin, the slice and a margin, and then what an updated slice holds before each call.
struct Mirror {
    host: HostSlice,
    memory: u64,
}

impl Mirror {
    fn address(&self) -> u64 {
        self.memory + MARGIN as u64
    }

    fn guarded_bytes(&self) -> usize {
        self.host.bytes + 2 * MARGIN
    }

    fn initial(&self) -> u64 {
        self.memory + self.guarded_bytes().next_multiple_of(MARGIN) as u64
    }
}

pub struct Resident {
    timer: &'static GpuTimer,
    mirrors: Vec<Mirror>,
}

// SAFETY: the host's slices are touched only during a call that is given them.
unsafe impl Send for Resident {}

impl Resident {
    /// # Safety
    /// The slices are valid.
    pub unsafe fn new(timer: &'static GpuTimer, arguments: &[Argument]) -> Result<Self> {
        let (driver, mut resident) = (timer.gpu.driver, Self { timer, mirrors: Vec::new() });
        for host in slices(arguments) {
            let (mut memory, copies) = (0, 1 + usize::from(host.is_updated));
            unsafe { driver.allocate(&mut memory, copies * host.bytes + 3 * MARGIN)? };
            resident.mirrors.push(Mirror { host, memory });
            let mirror = &resident.mirrors[resident.mirrors.len() - 1];
            unsafe { driver.fill(memory, CANARY, mirror.guarded_bytes(), timer.stream)? };
            for address in [mirror.address(), mirror.initial()].into_iter().take(copies).filter(|_| host.bytes > 0) {
                unsafe { driver.upload(address, host.start, host.bytes, timer.stream)? };
            }
        }
        timer.wait().map(|()| resident)
    }

    pub fn is_of(&self, arguments: &[Argument]) -> bool {
        self.mirrors.iter().map(|mirror| mirror.host).eq(slices(arguments))
    }

    fn values(&self, arguments: &[Argument]) -> Vec<Value> {
        let mut addresses = self.mirrors.iter().map(Mirror::address);
        let value = |argument: &Argument| match *argument {
            Argument::Value(value) => value,
            Argument::Slice(HostSlice { length, .. }) => {
                Value::Slice { address: addresses.next().expect("each slice has a mirror"), length }
            }
        };
        arguments.iter().map(value).collect()
    }

    fn updated(&self) -> impl Iterator<Item = &Mirror> {
        self.mirrors.iter().filter(|mirror| mirror.host.is_updated && mirror.host.bytes > 0)
    }

    fn restore(&self) -> Result<()> {
        let GpuTimer { gpu, stream, .. } = self.timer;
        // SAFETY: both parts lie in the mirror's memory.
        self.updated().try_for_each(|it| unsafe { gpu.driver.copy(it.address(), it.initial(), it.host.bytes, *stream) })
    }

    /// One call from the initial state, to its end.
    pub fn run(&self, arguments: &[Argument], enqueue: &Enqueue<'_>) -> Result<()> {
        self.restore()?;
        enqueue(&self.values(arguments), self.timer.stream.0)?;
        self.timer.wait()
    }

    /// Copies the written slices to the host, or says what else was written.
    ///
    /// # Safety
    /// The slices are still valid.
    pub unsafe fn fetch(&self) -> Result<Result<(), String>> {
        for mirror in &self.mirrors {
            let (HostSlice { name, start, bytes, is_written, .. }, mut all) =
                (mirror.host, vec![0; mirror.guarded_bytes()]);
            unsafe { self.timer.gpu.driver.download(all.as_mut_ptr(), mirror.memory, all.len(), self.timer.stream)? };
            self.timer.wait()?;
            let found = &all[MARGIN..][..bytes];
            if all[..MARGIN].iter().chain(&all[MARGIN + bytes..]).any(|&byte| byte != CANARY) {
                return Ok(Err(format!("it wrote outside {name}")));
            } else if is_written {
                unsafe { start.copy_from_nonoverlapping(found.as_ptr(), bytes) };
            } else if found != unsafe { core::slice::from_raw_parts(start, bytes) } {
                return Ok(Err(format!("it wrote to {name}, which it may only read")));
            }
        }
        Ok(Ok(()))
    }

    /// The seconds of each call, over at least `least`. Restoring and flushing are not timed.
    pub fn time(&self, arguments: &[Argument], enqueue: &Enqueue<'_>, least: f64, cold: bool) -> Result<f64> {
        let (timer, values) = (self.timer, self.values(arguments));
        let launch = || enqueue(&values, timer.stream.0);
        let prepare = || self.restore().and_then(|()| if cold { timer.flush_l2() } else { Ok(()) });
        let is_separate = cold || self.updated().next().is_some();
        let (start, mut batch, mut calls, mut seconds) = (Instant::now(), 1, 0, 0.0);
        loop {
            // The first call finds the GPU idle, and so includes the delay of its launch.
            let taken = if is_separate {
                timer.time(batch, &prepare, &launch)?
            } else {
                timer.time(1, &prepare, &|| (0..batch).try_for_each(|_| launch()))?
            };
            let most = if is_separate { MAX_SEPARATE_CALLS } else { MAX_CALLS };
            if taken < least / 4.0 && batch < most {
                batch *= 2;
                continue;
            }
            (calls, seconds) = (calls + batch, seconds + taken);
            if start.elapsed().as_secs_f64() >= least {
                return Ok(seconds / calls as f64);
            }
        }
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        // A context that has faulted frees nothing, and its process is about to end.
        let _ = self.timer.wait();
        // SAFETY: nothing uses the memory any more.
        self.mirrors.iter().for_each(|mirror| drop(unsafe { self.timer.gpu.driver.free(mirror.memory) }));
    }
}

/// Puts a kernel on a stream, with the GPU's copies of the arguments.
pub type Enqueue<'a> = dyn Fn(&[Value], usize) -> Result<()> + 'a;
