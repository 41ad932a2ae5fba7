//! Stands in for rayon in trial libraries, which are built without Cargo.
//!
//! Like rayon's, its threads yield for a moment and then sleep, so waking them costs about the same.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{LazyLock, Mutex};
use std::thread;
use std::vec::Vec;

type Work = &'static (dyn Fn() + Sync);

const YIELDS: usize = 32;

pub(crate) fn threads() -> usize {
    static THREADS: LazyLock<usize> = LazyLock::new(|| {
        let chosen = std::env::var("RAYON_NUM_THREADS").ok().and_then(|text| text.parse().ok());
        chosen.filter(|&count| count > 0).unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from))
    });
    *THREADS
}

pub(crate) fn with_helpers(helpers: usize, work: &(dyn Fn() + Sync)) {
    static POOL: Mutex<Vec<(Sender<Work>, Receiver<()>)>> = Mutex::new(Vec::new());
    let mut pool = POOL.lock().expect("a panic ends the process");
    while pool.len() < helpers {
        let ((give, jobs), (finish, finished)) = (channel::<Work>(), channel());
        thread::spawn(move || {
            while let Some(work) = receive(&jobs) {
                work();
                let _ = finish.send(());
            }
        });
        pool.push((give, finished));
    }
    // SAFETY: every helper is waited for before the borrow ends.
    let shared = unsafe { core::mem::transmute::<&(dyn Fn() + Sync), Work>(work) };
    pool[..helpers].iter().for_each(|(give, _)| give.send(shared).expect("helpers never exit"));
    work();
    pool[..helpers].iter().for_each(|(_, finished)| finished.recv().expect("helpers never exit"));
}

fn receive(jobs: &Receiver<Work>) -> Option<Work> {
    (0..YIELDS).find_map(|_| jobs.try_recv().inspect_err(|_| thread::yield_now()).ok()).or_else(|| jobs.recv().ok())
}
