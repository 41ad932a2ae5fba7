//! The streams and the clock that `std` lacks on `wasm32-unknown-unknown`. A trial imports them from WASI.

use core::ops::Sub;
use core::time::Duration;
use std::io::{self, ErrorKind, Read, Write};

const MONOTONIC: u32 = 1;
/// An engine may have made the pipe one that does not block.
const TRY_AGAIN: u32 = 6;

#[repr(C)]
struct Bytes(*const u8, usize);

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    fn fd_read(file: u32, parts: &Bytes, count: usize, done: &mut usize) -> u32;
    fn fd_write(file: u32, parts: &Bytes, count: usize, done: &mut usize) -> u32;
    safe fn clock_time_get(clock: u32, precision: u64, nanoseconds: &mut u64) -> u32;
    safe fn proc_exit(status: i32) -> !;
}

pub(super) struct Stdin;
pub(super) struct Stdout;

pub(super) fn stdin() -> Stdin {
    Stdin
}

pub(super) fn stdout() -> Stdout {
    Stdout
}

pub(super) fn exit(status: i32) -> ! {
    proc_exit(status)
}

fn transferred(call: impl FnOnce(&mut usize) -> u32) -> io::Result<usize> {
    let mut done = 0;
    match call(&mut done) {
        0 => Ok(done),
        TRY_AGAIN => Err(ErrorKind::Interrupted.into()),
        _ => Err(ErrorKind::BrokenPipe.into()),
    }
}

impl Read for Stdin {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        // SAFETY: it writes only to `bytes`.
        transferred(|done| unsafe { fd_read(0, &Bytes(bytes.as_mut_ptr(), bytes.len()), 1, done) })
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: it reads only `bytes`.
        transferred(|done| unsafe { fd_write(1, &Bytes(bytes.as_ptr(), bytes.len()), 1, done) })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Instant(u64);

impl Instant {
    pub fn now() -> Self {
        let mut nanoseconds = 0;
        assert_eq!(clock_time_get(MONOTONIC, 1, &mut nanoseconds), 0, "the runner has no clock");
        Self(nanoseconds)
    }

    pub fn elapsed(self) -> Duration {
        Self::now() - self
    }
}

impl Sub for Instant {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}
