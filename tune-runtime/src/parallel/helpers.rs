//! Lends a call the pool's other threads, at a cost that calls of a few microseconds can bear.
//!
//! A job for each call would cost an allocation, often a wake-up, and a wait for a thread that may never have started. So
//! a helper is a job that stays for a moment after a call, and watches for the next. The caller does all the work that no
//! helper has taken, and waits only for those that have.

use core::cell::{Cell, UnsafeCell};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

#[cfg(feature = "rayon")]
use rayon_core::spawn;

#[cfg(not(feature = "rayon"))]
use crate::trial::pool::spawn;

/// A helper leaves if no call comes for this long.
const PATIENCE: Duration = Duration::from_micros(100);
/// It also leaves after this long, so that the pool's other jobs get their turn.
const MAX_STAY: Duration = Duration::from_millis(2);
/// A thread that waits this long lets others have its core, and after [`MAX_STAY`] it sleeps.
const MAX_SPIN: Duration = Duration::from_micros(20);
/// Waking a thread takes calls in quick succession that together are worth this many threads which are awake.
const WORTH_OF_WAKING: usize = 16;

type Work<'a> = &'a (dyn Fn() + Sync);

/// Where one thread offers its calls. A thread always calls into the same pool, so its helpers are of that pool.
#[repr(align(128))]
struct Board {
    owner: ThreadId,
    /// Odd while a call is on offer. It grows with each start and each end.
    call: AtomicUsize,
    work: UnsafeCell<Work<'static>>,
    /// The helpers that may be using `work`, and all that have been spawned and have not left.
    inside: AtomicUsize,
    helpers: AtomicUsize,
}

// SAFETY: `work` is written only while no call is on offer, and read only by a helper that has seen one after entering.
unsafe impl Sync for Board {}

struct Caller {
    board: Arc<Board>,
    last_end: Instant,
    /// What the latest calls in quick succession were worth.
    worth: usize,
}

std::thread_local! {
    static CALLER: Cell<Option<Caller>> = const { Cell::new(None) };
}

/// Runs `work` here and on up to `wanted` helpers, or `alone` if there are none. `worth` is as for `split`.
pub(super) fn with_helpers(wanted: usize, worth: usize, work: Work<'_>, alone: &dyn Fn()) {
    let mut caller = CALLER.try_with(Cell::take).ok().flatten().unwrap_or_else(Caller::new);
    let board = &caller.board;
    let mut present = board.helpers.load(Relaxed);
    if present < wanted {
        let earlier = if caller.last_end.elapsed() < PATIENCE { caller.worth } else { 0 };
        caller.worth = earlier.saturating_add(worth);
        while present < wanted.min(caller.worth / WORTH_OF_WAKING) {
            present = board.helpers.fetch_add(1, Relaxed) + 1;
            let board = board.clone();
            spawn(move || board.help());
        }
    }
    if present == 0 {
        alone()
    } else {
        board.offer(&work)
    }
    caller.last_end = Instant::now();
    // While the thread exits there is nowhere to keep it.
    let _ = CALLER.try_with(|kept| kept.set(Some(caller)));
}

impl Caller {
    fn new() -> Self {
        let (owner, work, [call, inside, helpers]) =
            (thread::current().id(), UnsafeCell::new(&(|| ()) as _), Default::default());
        Self { board: Arc::new(Board { owner, call, work, inside, helpers }), last_end: Instant::now(), worth: 0 }
    }
}

impl Board {
    /// Its ABI makes a panic end the process, since helpers may still be using what the caller's frames hold.
    extern "C" fn offer(&self, work: &Work<'_>) {
        // SAFETY: no call is on offer, and every helper that sees this one is waited for below.
        unsafe { self.work.get().write(core::mem::transmute::<Work<'_>, Work<'static>>(*work)) };
        self.call.fetch_add(1, Release);
        work();
        self.call.fetch_add(1, SeqCst);
        wait(Duration::MAX, || self.inside.load(SeqCst) == 0);
    }

    /// Its ABI makes a panic end the process, since the caller would take the work for done.
    extern "C" fn help(&self) {
        let (start, mut done) = (Instant::now(), 0);
        // The owner finds this job itself if no other thread was idle.
        while thread::current().id() != self.owner && start.elapsed() < MAX_STAY {
            let mut call = 0;
            let is_offered = || {
                call = self.call.load(Acquire);
                call % 2 == 1 && call != done
            };
            if !wait(PATIENCE, is_offered) {
                break;
            }
            self.inside.fetch_add(1, SeqCst);
            if self.call.load(SeqCst) == call {
                // SAFETY: the call is still on offer, so its caller will wait for this helper.
                unsafe { self.work.get().read()() };
            }
            self.inside.fetch_sub(1, Release);
            done = call;
        }
        self.helpers.fetch_sub(1, Relaxed);
    }
}

/// False if `limit` has passed first.
fn wait(limit: Duration, mut is_over: impl FnMut() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..32 {
            if is_over() {
                return true;
            }
            core::hint::spin_loop();
        }
        match start.get_or_insert_with(Instant::now).elapsed() {
            waited if waited > limit => return false,
            waited if waited > MAX_STAY => thread::sleep(PATIENCE),
            waited if waited > MAX_SPIN => thread::yield_now(),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;
    use std::vec::Vec;

    use super::*;

    #[test]
    fn no_helper_is_at_work_once_a_call_has_returned() {
        let (threads, start) = (Mutex::new(Vec::new()), Instant::now());
        // It goes on until a helper has taken part, however busy the machine is.
        for call in 0.. {
            let (entered, left) = (AtomicUsize::new(0), AtomicUsize::new(0));
            let work = || {
                entered.fetch_add(1, SeqCst);
                let mut known = threads.lock().unwrap();
                let is_new = !known.contains(&thread::current().id());
                known.extend(is_new.then(|| thread::current().id()));
                drop(known);
                thread::yield_now();
                left.fetch_add(1, SeqCst);
            };
            with_helpers(2, 1000, &work, &|| panic!("so much work wakes a helper"));
            assert!(entered.load(SeqCst) == left.load(SeqCst) && (1..=3).contains(&left.load(SeqCst)));
            if call > 200 && threads.lock().unwrap().len() > 1 {
                break;
            }
            assert!(start.elapsed().as_secs() < 60, "no helper ever came");
        }
    }

    #[test]
    fn one_short_call_wakes_nobody() {
        let is_alone = Cell::new(false);
        with_helpers(3, 2, &|| panic!("it was shared"), &|| is_alone.set(true));
        assert!(is_alone.get());
    }
}
