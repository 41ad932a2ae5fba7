//! Keeps other work off the machine while it measures. Every wait has a deadline, after which it measures anyway.

use std::fs::File;
use std::sync::mpsc::{self, Receiver};
use std::thread::sleep;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(50);
/// Long enough for several other cases to be tuned first.
const LOCK_DEADLINE: Duration = Duration::from_secs(600);
const SLOTS_DEADLINE: Duration = Duration::from_secs(45);

/// A file in the machine's temporary folder. Another user's can be locked though not written.
fn shared_file(name: &str) -> Option<File> {
    let path = std::env::temp_dir().join(name);
    File::open(&path).or_else(|_| File::options().append(true).create(true).open(&path)).ok()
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
}

/// Cargo's other job slots, held so that it compiles nothing meanwhile. Dropping returns them.
pub struct Slots {
    _held: Vec<jobserver::Acquired>,
    /// Slots that arrive after the deadline wait here.
    _late: Receiver<jobserver::Acquired>,
    _helper: jobserver::HelperThread,
}

impl Slots {
    /// Asks for all but this process's own of `jobs` slots, and waits until they are free.
    pub fn take(client: jobserver::Client, jobs: usize, waiting: impl FnOnce()) -> Option<Self> {
        let (sender, arrivals) = mpsc::channel();
        let helper = client.into_helper_thread(move |slot| drop(slot.map(|slot| sender.send(slot)))).ok()?;
        (1..jobs).for_each(|_| helper.request_token());
        let (start, mut held, mut waiting) = (Instant::now(), Vec::new(), Some(waiting));
        // A build script that waits for the measuring lock keeps its slot, and is quiet already.
        let is_awaited = || queue().is_some_and(|queue| queue.try_lock().is_err());
        while held.len() + 1 < jobs && start.elapsed() < SLOTS_DEADLINE {
            match arrivals.recv_timeout(4 * POLL) {
                Ok(slot) => held.push(slot),
                Err(_) if is_awaited() => break,
                Err(_) => waiting.take().map_or((), |waiting| waiting()),
            }
        }
        Some(Self { _held: held, _late: arrivals, _helper: helper })
    }
}
