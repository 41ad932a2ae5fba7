//! A stack on which the analyses can recurse.

use std::{panic, thread};

/// The deepest expression within the stated limits takes over 100 MiB unoptimised. Only what is touched takes memory.
const STACK_BYTES: usize = 256 << 20;

/// Runs `work` on a thread of its own. The main thread's stack is only 1 MiB on Windows.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> crate::Result<T> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().name("autotune".into()).stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let thread = thread.map_err(|cause| crate::Error::new(format!("cannot start a thread: {cause}")))?;
        Ok(thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}
