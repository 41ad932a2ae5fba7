//! Keeps other tuners off the machine while it measures. The wait has a deadline, after which it measures anyway.

use std::fs::File;
use std::thread::sleep;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(50);
/// Long enough for several other cases to be tuned first.
const LOCK_DEADLINE: Duration = Duration::from_secs(600);

/// A file in the machine's temporary folder.
fn shared_file(name: &str) -> Option<File> {
    tune_core::open_lock_file(&std::env::temp_dir().join(name)).ok()
}

/// Those who wait for the lock hold this file shared, which tells its holder of them.
fn queue() -> Option<File> {
    shared_file("autotune-waiting.lock")
}

/// The right to compile and measure variants on this machine.
pub struct MeasuringLock {
    _held: Option<File>,
}

impl MeasuringLock {
    /// Calls `waiting` once if another process has it.
    pub fn take(waiting: impl FnOnce()) -> Self {
        let file = shared_file("autotune-measuring.lock");
        let is_taken = || matches!(file.as_ref().map(File::try_lock), Some(Err(std::fs::TryLockError::WouldBlock)));
        if is_taken() {
            waiting();
            let (start, _in_queue) = (Instant::now(), queue().filter(|queue| queue.lock_shared().is_ok()));
            while is_taken() && start.elapsed() < LOCK_DEADLINE {
                sleep(POLL);
            }
        }
        Self { _held: file }
    }

    /// Whether some process is waiting for it.
    pub fn is_awaited() -> bool {
        queue().is_some_and(|queue| queue.try_lock().is_err())
    }
}
