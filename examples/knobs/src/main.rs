//! Run with `cargo run --release -p knobs`.

mod blur;
mod sort;
mod table;

use std::hint::black_box;
use std::time::{Duration, Instant};

use autotune::random;

use crate::blur::{HEIGHT, WIDTH};

const ROUNDS: usize = if cfg!(debug_assertions) { 1 } else { 41 };

/// Times both in turns, each on a fresh copy of `input`, checks that they agree, and prints the medians.
fn compare<T: Clone + PartialEq>(name: &str, schedule: &str, input: T, runs: [&dyn Fn(&mut T); 2]) {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        let [default, tuned] = [0, 1].map(|which| {
            let mut data = input.clone();
            let start = Instant::now();
            runs[which](black_box(&mut data));
            times[which].push(start.elapsed());
            data
        });
        assert!(default == tuned, "{name} disagrees with its default");
    }
    let [default, tuned]: [Duration; 2] = times.map(|mut times| *times.select_nth_unstable(ROUNDS / 2).1);
    println!(
        "{name}: default {default:.2?}, tuned {tuned:.2?}, {:.2}×\n    {schedule}",
        default.div_duration_f64(tuned)
    );
}

fn main() {
    let mut keys = random::<u32>(sort::KEYS);
    let schedule = sort::radix_sort_schedule(&mut keys);
    compare("radix_sort", schedule, keys, [&|keys| sort::default_radix_sort(keys), &|keys| sort::radix_sort(keys)]);

    let keys = table::visitors();
    let default = |count: &mut usize| *count = table::default_count_distinct(&keys);
    let tuned = |count: &mut usize| *count = table::count_distinct(&keys);
    compare("count_distinct", table::count_distinct_schedule(&keys), 0, [&default, &tuned]);

    let (source, mut target) = (random::<u8>(WIDTH * HEIGHT), vec![0; WIDTH * HEIGHT]);
    // SAFETY: both images have this size.
    unsafe {
        let schedule = blur::blur_schedule(WIDTH, HEIGHT, &source, &mut target);
        let default = |target: &mut Vec<u8>| blur::default_blur(WIDTH, HEIGHT, &source, target);
        let tuned = |target: &mut Vec<u8>| blur::blur(WIDTH, HEIGHT, &source, target);
        compare("blur", schedule, target, [&default, &tuned]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sort_and_the_table_agree_with_the_standard_library() {
        for len in [0, 1, 1001] {
            let mut keys: Vec<_> = random::<u32>(len).iter().map(|key| (key % 700).wrapping_mul(0x0123_4567)).collect();
            let mut sorted = keys.clone();
            sorted.sort();
            let count = table::count_distinct(&keys);
            sort::radix_sort(&mut keys);
            assert_eq!(keys, sorted);
            sorted.dedup();
            assert_eq!(count, sorted.len());
        }
    }

    #[test]
    fn a_point_blurs_into_the_binomial_weights() {
        let (mut source, mut target) = ([0; 9 * 5], [0; 9 * 5]);
        source[2 * 9 + 4] = 255;
        // SAFETY: both images have this size.
        unsafe { blur::blur(9, 5, &source, &mut target) };
        assert_eq!(target[2 * 9..3 * 9], [0, 0, 6, 24, 36, 24, 6, 0, 0]);
    }
}
