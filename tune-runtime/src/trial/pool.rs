//! Stands in for rayon's `spawn` in trial libraries, which are built without Cargo.
//!
//! Rayon only starts a [helper](crate::parallel), about once in two milliseconds. All else that a timed call does is the
//! program's own code. Like rayon's, these threads yield for a moment and then sleep.

use std::boxed::Box;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;

type Job = Box<dyn FnOnce() + Send>;

const YIELDS: usize = 32;

pub(crate) fn threads() -> usize {
    static THREADS: LazyLock<usize> = LazyLock::new(|| {
        let chosen = std::env::var("RAYON_NUM_THREADS").ok().and_then(|text| text.parse().ok());
        chosen.filter(|&count| count > 0).unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from))
    });
    *THREADS
}

pub(crate) fn spawn(job: impl FnOnce() + Send + 'static) {
    static POOL: LazyLock<Sender<Job>> = LazyLock::new(|| {
        let (give, jobs) = channel();
        let jobs = Arc::new(Mutex::new(jobs));
        for _ in 1..threads().max(2) {
            let jobs = jobs.clone();
            thread::spawn(move || std::iter::from_fn(|| receive(&jobs)).for_each(|job| job()));
        }
        give
    });
    POOL.send(Box::new(job)).expect("its threads never exit");
}

fn receive(jobs: &Mutex<Receiver<Job>>) -> Option<Job> {
    let jobs = jobs.lock().ok()?;
    (0..YIELDS).find_map(|_| jobs.try_recv().inspect_err(|_| thread::yield_now()).ok()).or_else(|| jobs.recv().ok())
}
