//! Counts distinct keys in an open-addressed hash table. A roomier one probes less, but misses the cache more.

use autotune::{autotune, random};

#[derive(Clone, Copy)]
enum Probing {
    Linear,
    Quadratic,
}

/// About 900,000 keys, of which a fifth repeat an earlier one.
pub fn visitors() -> Vec<u32> {
    random::<u32>(900_000).into_iter().map(|key| (key % 2_000_000).wrapping_mul(0x85eb_ca6b)).collect()
}

fn hash(key: u32) -> usize {
    (u64::from(key).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize
}

#[autotune(
    knobs(ROOM = [1, 2, 4], PROBING = [Probing::Linear, Probing::Quadratic], BATCH = pow2(1..=128)),
    case(keys = visitors()),
    original = default_count_distinct,
    schedule = count_distinct_schedule
)]
pub fn count_distinct(keys: &[u32]) -> usize {
    // Zero marks an empty slot, so that key is counted apart.
    let mut slots = vec![0; (ROOM * keys.len() + 1).next_power_of_two()];
    let (mask, mut count) = (slots.len() - 1, usize::from(keys.contains(&0)));
    for batch in keys.chunks(BATCH) {
        // These loads do not depend on each other, so their cache misses overlap.
        if BATCH > 1 {
            std::hint::black_box(batch.iter().fold(0, |all, &key| all | slots[hash(key) & mask]));
        }
        for &key in batch {
            let (mut at, mut step) = (hash(key) & mask, 1);
            while slots[at] != key && slots[at] != 0 {
                at = (at + step) & mask;
                step += usize::from(matches!(PROBING, Probing::Quadratic));
            }
            count += usize::from(slots[at] != key);
            slots[at] = key;
        }
    }
    count
}
