//! Keeps Cargo from compiling while variants are measured. The wait has a deadline, after which they are measured anyway.

use std::fs::{self, File};
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use tune_core::open_lock_file;

const POLL: Duration = Duration::from_millis(200);
const SLOTS_DEADLINE: Duration = Duration::from_secs(45);

/// Cargo's other job slots, held so that it compiles nothing meanwhile. Dropping returns them.
pub struct Slots {
    _held: Vec<jobserver::Acquired>,
    /// Slots that arrive after the deadline wait here.
    _late: Receiver<jobserver::Acquired>,
    _helper: jobserver::HelperThread,
    /// Every build script of the target folder that is tuning holds this file shared.
    _presence: Option<File>,
}

impl Slots {
    /// Asks for all but this process's own of `jobs` slots, and waits until they are free.
    ///
    /// The build's packages share `folder`.
    pub fn take(client: jobserver::Client, jobs: usize, folder: &Path, waiting: impl FnOnce()) -> Option<Self> {
        let presence = fs::create_dir_all(folder).and_then(|()| open_lock_file(&folder.join("tuning.lock"))).ok();
        let presence = presence.filter(|file| file.lock_shared().is_ok());
        let (sender, arrivals) = mpsc::channel();
        let helper = client.into_helper_thread(move |slot| drop(slot.map(|slot| sender.send(slot)))).ok()?;
        (1..jobs).for_each(|_| helper.request_token());
        let (start, mut held, mut waiting) = (Instant::now(), Vec::new(), Some(waiting));
        while held.len() + 1 < jobs && start.elapsed() < SLOTS_DEADLINE {
            match arrivals.recv_timeout(POLL) {
                Ok(slot) => held.push(slot),
                // Another script that is tuning keeps its slot, and takes turns with this one.
                Err(_) if presence.as_ref().is_some_and(is_shared) => break,
                Err(_) => waiting.take().map_or((), |waiting| waiting()),
            }
        }
        Some(Self { _held: held, _late: arrivals, _helper: helper, _presence: presence })
    }
}

/// Whether another process holds `file` too, which this one holds shared.
fn is_shared(file: &File) -> bool {
    let has_others = file.unlock().is_ok() && file.try_lock().is_err();
    let _ = file.unlock().and_then(|()| file.lock_shared());
    has_others
}
