//! Notices that other programs took the core from a measuring process. Only Linux tells.
//!
//! The spread of samples does not show that where the machine is busy throughout, since all are slowed alike.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::time::Instant;

/// A thread that waits less than this for each turn is only being woken, as the threads of a `parallel` kernel are.
const MIN_SECONDS_PER_TURN: f64 = 300e-6;

/// For each thread of this process, the seconds that it has waited for a core, and the turns that it has had on one.
fn waits() -> BTreeMap<OsString, [f64; 2]> {
    let read = |thread: fs::DirEntry| {
        let text = fs::read_to_string(thread.path().join("schedstat")).ok()?;
        let mut numbers = text.split_whitespace().skip(1).map(|word| word.parse::<f64>().ok());
        Some((thread.file_name(), [numbers.next()?? / 1e9, numbers.next()??]))
    };
    fs::read_dir("/proc/self/task").into_iter().flatten().flatten().filter_map(read).collect()
}

/// Does `work`, and gives the fraction by which waiting for a core made it longer.
pub(crate) fn delay_of<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let (before, start) = (waits(), Instant::now());
    let result = work();
    let seconds = start.elapsed().as_secs_f64();
    let wait = |(thread, [waited, turns]): (OsString, [f64; 2])| {
        let [waited_before, turns_before] = before.get(&thread).copied().unwrap_or_default();
        Some(waited - waited_before).filter(|&waited| waited > MIN_SECONDS_PER_TURN * (turns - turns_before))
    };
    let waited = waits().into_iter().filter_map(wait).fold(0.0, f64::max).min(0.99 * seconds);
    (result, if waited > 0.0 { waited / (seconds - waited) } else { 0.0 })
}

#[cfg(target_os = "linux")]
#[test]
fn a_thread_that_shares_its_core_with_three_others_is_found_delayed() {
    let spin = || {
        let start = Instant::now();
        while start.elapsed().as_millis() < 100 {}
    };
    // SAFETY: the set is plain bits, and is used during the call only. New threads inherit it.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut set);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
    }
    let delay = std::thread::scope(|scope| {
        (0..3).for_each(|_| drop(scope.spawn(spin)));
        delay_of(spin).1
    });
    assert!(delay > 0.5 || waits().is_empty(), "{delay}");
}
