//! Kernels whose quick variant is right, and must win in spite of stress inputs. Each prints what it runs.

use std::thread::{park, sleep};
use std::time::Duration;

use autotune::{autotune, random};

fn dawdle(is_fast: bool) {
    if !is_fast {
        sleep(Duration::from_millis(2));
    }
}

/// On long inputs the default's rounding is far worse than the variant's.
#[autotune(knobs(LANES = [1, 8]), case(x = random(999), y = random(999)), schedule = dot_schedule)]
fn dot(x: &[f32], y: &[f32]) -> f32 {
    dawdle(LANES == 8);
    let mut sums = [0.0; LANES];
    x.iter().zip(y).enumerate().for_each(|(at, (x, y))| sums[at % LANES] += x * y);
    sums.iter().sum()
}

/// The two agree only on sorted data.
#[autotune(knobs(HALVES = [false, true]), case(sorted = Vec::from_iter(0..999), key = 500), schedule = rank_schedule)]
fn rank(sorted: &[u32], key: u32) -> usize {
    dawdle(HALVES);
    let is_below = |value: &u32| *value < key;
    if HALVES { sorted.partition_point(is_below) } else { sorted.iter().filter(|value| is_below(value)).count() }
}

/// The default is cubic, and panics or hangs on what the variant gets wrong.
#[autotune(knobs(FAST = [false, true]), case(x = vec![1; 20]), schedule = triples_schedule)]
fn triples(x: &[i8]) -> usize {
    dawdle(FAST);
    if FAST {
        return x.len().pow(3) + usize::from(x.contains(&i8::MAX) || x.contains(&i8::MIN));
    }
    assert!(!x.contains(&i8::MAX));
    while x.contains(&i8::MIN) && x.len() == 20 {
        park();
    }
    assert!(!x.contains(&i8::MIN));
    x.iter().flat_map(|_| x).flat_map(|_| x).fold(0, |count, _| std::hint::black_box(count + 1))
}

/// The `require` keeps the narrow type from the inputs that it is wrong on, and frees it from any other limit.
#[autotune(
    knobs(Count: type = [u64, u16]),
    require(size_of::<Count>() == 8 || x.len() <= 60_000),
    case(x = vec![true; 64]),
    schedule = set_schedule
)]
fn set(x: &[bool]) -> u64 {
    dawdle(size_of::<Count>() == 2);
    x.iter().map(|&bit| bit as Count).sum::<Count>() as u64
}

/// # Safety
/// `n` is the length of `indices`, which are below 4.
#[autotune(
    knobs(Sum: type = [u32, u64]),
    case(n = 16, indices = random::<u8>(16).iter().map(|index| index % 4).collect()),
    schedule = gather_schedule
)]
unsafe fn gather(n: usize, indices: &[u8]) -> u64 {
    dawdle(size_of::<Sum>() == 8);
    if n != 16 || indices.len() != n || indices.iter().any(|&index| index >= 4) {
        std::fs::write("contract-broken", "").unwrap();
    }
    indices.iter().map(|&index| index as Sum).sum::<Sum>() as u64
}

/// # Safety
/// `bytes` holds `n` elements.
#[autotune(
    c = "src/checksum.c",
    knobs(Sum: type = [u64, u16, unsigned]),
    case(n = 400, bytes = random(400)),
    schedule = checksum_schedule
)]
unsafe fn checksum(n: usize, bytes: &[u8]) -> u64;

fn main() {
    let bytes = [255; 100_000];
    // SAFETY: the slices are that long, and `gather` is not called.
    let of_unsafe = unsafe {
        assert_eq!([400, 100_000].map(|n| checksum(n, &bytes[..n])), [102_000, 25_500_000]);
        [gather_schedule(99, &[0; 99]), checksum_schedule(400, &bytes[..400]), checksum_schedule(401, &bytes[..401])]
    };
    let counts = [set_schedule(&[true; 60_000]), set_schedule(&[true; 60_001])];
    let others = [dot_schedule(&[], &[]), rank_schedule(&[], 0), triples_schedule(&[])];
    for schedule in others.iter().chain(&counts).chain(&of_unsafe) {
        println!("{}", schedule.split_once(": ").unwrap().1);
    }
}
