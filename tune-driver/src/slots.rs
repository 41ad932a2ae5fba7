//! Keeps Cargo from compiling while variants are measured. The wait has a deadline, after which they are measured anyway.

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use tune_runner::MeasuringLock;

const POLL: Duration = Duration::from_millis(200);
const SLOTS_DEADLINE: Duration = Duration::from_secs(45);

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
        while held.len() + 1 < jobs && start.elapsed() < SLOTS_DEADLINE {
            match arrivals.recv_timeout(POLL) {
                Ok(slot) => held.push(slot),
                // A build script that waits for the measuring lock keeps its slot, and is quiet already.
                Err(_) if MeasuringLock::is_awaited() => break,
                Err(_) => waiting.take().map_or((), |waiting| waiting()),
            }
        }
        Some(Self { _held: held, _late: arrivals, _helper: helper })
    }
}
