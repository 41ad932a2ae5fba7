//! A radix sort. Wider digits take fewer passes, but scatter to more places than the caches can keep open.

use autotune::{autotune, random};

pub const KEYS: usize = 1 << 20;

#[autotune(
    knobs(BITS: u32 = [8, 4, 6, 7, 11, 16], COUNT_FIRST = [false, true], Count: type = [usize, u32]),
    // A count is at most the number of keys.
    require(size_of::<Count>() == 8 || keys.len() <= u32::MAX as usize),
    case(keys = random(KEYS)),
    original = default_radix_sort,
    schedule = radix_sort_schedule
)]
pub fn radix_sort(keys: &mut [u32]) {
    const PASSES: usize = u32::BITS.div_ceil(BITS) as usize;
    const DIGITS: usize = 1 << BITS;
    let digit = |key: u32, pass: usize| (key >> (pass as u32 * BITS)) as usize % DIGITS;

    let mut counts: Vec<Count> = vec![0; PASSES * DIGITS];
    let counts = counts.as_chunks_mut::<DIGITS>().0;
    if COUNT_FIRST {
        for &key in keys.iter() {
            (0..PASSES).for_each(|pass| counts[pass][digit(key, pass)] += 1);
        }
    }
    let mut spare = vec![0; keys.len()];
    let (mut from, mut to) = (&mut *keys, &mut spare[..]);
    for (pass, places) in counts.iter_mut().enumerate() {
        if !COUNT_FIRST {
            from.iter().for_each(|&key| places[digit(key, pass)] += 1);
        }
        places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
        for &key in from.iter() {
            let place = &mut places[digit(key, pass)];
            to[*place as usize] = key;
            *place += 1;
        }
        (from, to) = (to, from);
    }
    if PASSES % 2 == 1 {
        to.copy_from_slice(from);
    }
}
