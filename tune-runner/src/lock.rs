//! Keeps other tuners off the machine while one is timing. The wait has a deadline, after which it goes on anyway.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(5);
/// Tuners take turns all the time, and a shorter wait is not worth a message.
const QUIET_WAIT: Duration = Duration::from_secs(3);
/// Long enough for a whole program to run under `cargo tune confirm`.
const LOCK_DEADLINE: Duration = Duration::from_secs(600);

/// What a turn is taken for. Many may compile at once, but none while one is timing.
#[derive(Clone, Copy, PartialEq)]
pub enum Activity {
    Compiling,
    Timing,
}

fn shared_path(name: &str) -> PathBuf {
    std::env::temp_dir().join(format!("autotune-{name}"))
}

/// A turn on this machine.
pub struct MeasuringLock {
    _held: Option<File>,
    /// What it has told those who wait: this process's id, and what that does.
    note: String,
}

impl MeasuringLock {
    /// `work` says for whom. If the wait gets long, `waiting` is told once who has the machine.
    pub fn take(activity: Activity, work: &str, waiting: impl FnOnce(&str)) -> Self {
        let [queue, file] =
            ["waiting.lock", "measuring.lock"].map(|it| tune_core::open_lock_file(&shared_path(it)).ok());
        let (start, mut waiting) = (Instant::now(), Some(waiting));
        let mut acquire = |file: &Option<File>, lock: fn(&File) -> Result<(), TryLockError>| {
            while matches!(file.as_ref().map(lock), Some(Err(TryLockError::WouldBlock)))
                && start.elapsed() < LOCK_DEADLINE
            {
                if let Some(waiting) = waiting.take_if(|_| start.elapsed() > QUIET_WAIT) {
                    waiting(&holder().unwrap_or_else(|| "another build".into()));
                }
                sleep(POLL);
            }
        };
        // The next in line holds the queue, so whoever has just had a turn cannot take another before it.
        acquire(&queue, File::try_lock);
        acquire(&file, if activity == Activity::Timing { File::try_lock } else { File::try_lock_shared });
        let verb = if activity == Activity::Timing { "timing" } else { "compiling variants of" };
        let note = format!("{} {verb} {work}", std::process::id());
        // In a folder that others can write, only a file that is new is sure to be no link.
        let _ = fs::remove_file(shared_path("holder"));
        let _ = File::create_new(shared_path("holder")).and_then(|mut file| file.write_all(note.as_bytes()));
        Self { _held: file, note }
    }
}

fn note() -> Option<String> {
    fs::read_to_string(shared_path("holder")).ok()
}

/// The process that has the lock, and what it does, in words.
fn holder() -> Option<String> {
    let note = note()?;
    let (process, work) = note.split_once(' ')?;
    // Another user's process may have been killed, and left a note that nobody else can remove.
    let has_ended = cfg!(target_os = "linux") && !fs::exists(format!("/proc/{process}")).ok()?;
    (!has_ended).then(|| tune_core::printable(&format!("process {process}, which is {work}")))
}

impl Drop for MeasuringLock {
    fn drop(&mut self) {
        if note().is_some_and(|note| note == self.note) {
            let _ = fs::remove_file(shared_path("holder"));
        }
    }
}
