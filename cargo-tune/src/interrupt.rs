//! Ctrl-C, and the signal with which CI ends a job.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tune_core::{Error, Result};

use crate::exit::Exit;
use crate::shell::Shell;

#[derive(Default)]
struct SignalState {
    is_raised: AtomicBool,
    is_deferred: AtomicBool,
}

pub struct Interrupt(Arc<SignalState>);

impl Interrupt {
    /// Ending at once is safe at any time: files are written whole, and the children follow.
    ///
    /// `stopping` goes on from that word, and says what a signal leads to while it is deferred.
    pub fn catch(shell: &Shell, stopping: &'static str) -> Result<Self> {
        let (flags, shell) = (Arc::new(SignalState::default()), shell.clone());
        let interrupt = Self(flags.clone());
        let handle = move || {
            if flags.is_raised.swap(true, Relaxed) || !flags.is_deferred.load(Relaxed) {
                let _ = shell.bars.clear();
                std::process::exit(Exit::Interrupted as i32);
            }
            shell.status("Stopping", format!("{stopping}; press Ctrl-C again to stop now"));
        };
        ctrlc::set_handler(handle).map_err(|cause| Error::new(format!("cannot catch Ctrl-C: {cause}")))?;
        Ok(interrupt)
    }

    /// While a command has something to keep, the first signal only sets the flag.
    pub fn defer(&self, is_deferred: bool) {
        self.0.is_deferred.store(is_deferred, Relaxed);
    }

    pub fn flag(&self) -> &AtomicBool {
        &self.0.is_raised
    }

    pub fn raise(&self) {
        self.0.is_raised.store(true, Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.0.is_raised.load(Relaxed)
    }
}
