//! Damages good input in seeded ways. Whatever reads it may refuse it, but must neither panic nor hang.
//!
//! `MUTATION_SEEDS=0..100000` runs other seeds.

mod attributes;
mod bodies;
mod records;
mod tokens;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use fastrand::Rng;

/// One input takes milliseconds.
const HANG: Duration = Duration::from_secs(120);
/// That of rustc's thread, and of a build script.
const STACK_BYTES: usize = 8 << 20;

/// Is told each input before it is read, so that a failure can show it.
type Announce<'a> = &'a dyn Fn(String);

/// `prepare` makes the function that tries one seed, and says whether its input was accepted.
fn fuzz<F: FnMut(&mut Rng, Announce<'_>) -> bool + 'static>(default_seeds: Range<u64>, prepare: fn() -> F) {
    let (seeds, (sender, inputs)) = (autotune_tests::seeds("MUTATION_SEEDS", default_seeds), mpsc::channel());
    let work = move || {
        let mut attempt = prepare();
        let outcome = |seed| {
            let input = std::cell::RefCell::new(String::new());
            let announce = |text: String| {
                *input.borrow_mut() = format!("seed {seed}:\n{text}");
                sender.send(input.borrow().clone()).unwrap();
            };
            let outcome = catch_unwind(AssertUnwindSafe(|| attempt(&mut Rng::with_seed(seed), &announce)));
            outcome.inspect_err(|_| eprintln!("{}\n", input.borrow())).ok()
        };
        seeds.map(outcome).collect::<Vec<_>>()
    };
    let (worker, mut last) = (std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).unwrap(), String::new());
    loop {
        match inputs.recv_timeout(HANG) {
            Ok(input) => last = input,
            Err(RecvTimeoutError::Timeout) => panic!("it hangs on {last}"),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    let outcomes = worker.join().unwrap();
    let [panics, refused, accepted] =
        [None, Some(false), Some(true)].map(|kind| outcomes.iter().filter(|&&outcome| outcome == kind).count());
    println!("{accepted} accepted, {refused} refused");
    assert_eq!(panics, 0);
    // Otherwise the damage is too light or too heavy to show anything.
    assert!(outcomes.len() < 100 || accepted.min(refused) > outcomes.len() / 20);
}
