//! Knob kernels of every shape. Each sleeps unless `FAST` is set, so its winner is known.
#![forbid(unsafe_code)]
#![deny(warnings)]

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use autotune::{autotune, random};

const SIZE: usize = 100;
static OFFSET: u32 = 7;

fn dawdle(is_fast: bool) {
    if !is_fast {
        std::thread::sleep(std::time::Duration::from_millis(3));
    }
}

fn text() -> String {
    "one two three ".repeat(SIZE)
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Slow,
    Quick,
}

#[autotune(
    knobs(WAY = [Way::Slow, Way::Quick], Sum: type = [u64, u32], SCALE: f32 = [0.5, 1.5], STEP = pow2(1..=4)),
    require(WAY != Way::Quick || (size_of::<Sum>() == 4 && SCALE > 1.0 && STEP == 4)),
    require(WAY == Way::Quick || (size_of::<Sum>() == 8 && SCALE < 1.0 && STEP == 1)),
    case(bytes = random(SIZE)),
    schedule = total_schedule
)]
fn total(bytes: &[u8]) -> u64 {
    dawdle(WAY == Way::Quick && SCALE > 1.0);
    let sum: Sum = bytes.chunks(STEP).flatten().map(|&byte| Sum::from(byte)).sum();
    u64::from(sum) + u64::from(OFFSET)
}

#[autotune(knobs(FAST = [false, true]), case(text = text()), schedule = words_schedule)]
fn words(text: &str) -> Vec<&str> {
    dawdle(FAST);
    text.split_whitespace().collect()
}

#[autotune(knobs(FAST = [false, true]), case(keys = random(9)), schedule = sort_schedule, original = plain_sort)]
fn sort(keys: &mut [u32]) {
    if keys.len() > 4 {
        dawdle(FAST);
        let middle = keys.len() / 2;
        keys.select_nth_unstable(middle);
        let (low, high) = keys.split_at_mut(middle);
        sort(low);
        return sort(high);
    }
    keys.sort();
}

#[autotune(knobs(FAST = [false, true]), case(T = f32, N = 4, values = random::<T>(N * SIZE)), schedule = lanes_schedule)]
fn lanes<T: Copy + Default + std::ops::Add<Output = T>, const N: usize>(values: &[T]) -> (usize, T) {
    dawdle(FAST);
    let add = |sum: T, value: &T| sum + *value;
    (N, if FAST { values.iter().rev().fold(T::default(), add) } else { values.iter().fold(T::default(), add) })
}

#[derive(Clone, Debug, PartialEq)]
struct Stack<T> {
    items: Vec<T>,
}

impl<T: Clone> Stack<T> {
    #[autotune(
        knobs(FAST = [false, true]),
        case(self = Stack::<u8> { items: vec![1] }, more = vec![2u8; SIZE]),
        schedule = push_schedule
    )]
    fn push(&mut self, more: Vec<T>) -> Result<usize, std::num::TryFromIntError> {
        dawdle(FAST);
        self.items.extend(more);
        Ok(u16::try_from(self.items.len())?.into())
    }
}

trait Weigh {
    fn weigh(&self, by: impl Fn(u32) -> u32) -> u32;
}

struct Unclonable(u32);

impl Unclonable {
    fn new() -> Self {
        Self(3)
    }
}

impl Weigh for Unclonable {
    #[autotune(knobs(FAST = [false, true]), case(self = Self::new(), by = |weight: u32| 2 * weight))]
    fn weigh(&self, by: impl Fn(u32) -> u32) -> u32 {
        dawdle(FAST);
        by(self.0)
    }
}

/// Drops the remainder, which the constraint rules out.
#[autotune(knobs(TILE = [4, 1, 8]), require(values.len() % TILE == 0), case(values = vec![1; 64]), schedule = tiled_schedule)]
fn tiled(values: &[u32]) -> u32 {
    dawdle(TILE == 8);
    values.chunks_exact(TILE).flatten().sum()
}

fn same_members(expected: &[u32], found: &[u32]) -> bool {
    expected.len() == found.len() && expected.iter().all(|member| found.contains(member))
}

#[autotune(knobs(FAST = [false, true]), check = same_members, case(count = 9), schedule = members_schedule)]
fn members(count: u32) -> Vec<u32> {
    dawdle(FAST);
    if FAST { (0..count).rev().collect() } else { (0..count).collect() }
}

#[autotune(knobs(SMALL = [false, true]), case(n = 10), case(n = 1000), schedule = calls_schedule, check = any)]
fn calls(n: usize) -> usize {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    dawdle(SMALL == (n < 100));
    CALLS.fetch_add(1, Relaxed)
}

fn any(_: &usize, _: &usize) -> bool {
    true
}

#[autotune(knobs(), schedule = ones_schedule)]
fn ones(words: &[u64]) -> u32 {
    words.iter().map(|word| word.count_ones()).sum()
}

#[autotune(knobs(FAST = [false, true]), case(bytes = *b"abc"))]
fn take_first(bytes: &mut [u8]) -> &[u8] {
    dawdle(FAST);
    bytes[0] = 0;
    &bytes[1..]
}

fn x() -> Vec<f32> {
    vec![0.5; SIZE]
}

#[autotune(case(n = SIZE, x = x()))]
fn double(n: usize, x: &[f32], y: &mut [f32]) {
    for i in 0..n {
        y[i] = 2.0 * x[i];
    }
}

fn main() {
    assert_eq!(total(&[1, 2, 3, 4, 5]), 22);
    assert_eq!(words("a b"), ["a", "b"]);
    let (mut keys, mut same) = ([5, 3, 9, 1, 7, 2, 8], [5, 3, 9, 1, 7, 2, 8]);
    sort(&mut keys);
    plain_sort(&mut same);
    assert_eq!([keys, same], [[1, 2, 3, 5, 7, 8, 9]; 2]);
    assert_eq!((lanes::<f32, 4>(&[1.0, 2.0]), lanes::<i8, 4>(&[1, 2])), ((4, 3.0), (4, 3)));
    let (mut bytes, names) = (Stack { items: vec![1u8] }, Stack { items: vec![&*text().leak()] });
    assert_eq!(bytes.push(vec![2]), Ok(2));
    assert_eq!(Unclonable::new().weigh(|weight| weight + 1), 4);
    assert_eq!([0, 7, 12, 16].map(|len| tiled(&vec![1; len])), [0, 7, 12, 16]);
    assert!(same_members(&members(3), &[0, 1, 2]));
    assert_eq!([calls(1), calls(5000), calls(1)], [0, 1, 2]);
    assert_eq!(ones(&[3, 7]), 5);
    assert_eq!(take_first(&mut [1, 2]), [2]);
    let mut y = [0.0];
    double(1, &[2.0], &mut y);
    assert_eq!(y, [4.0]);

    let schedules = [
        total_schedule(&[]),
        words_schedule(""),
        sort_schedule(&mut []),
        lanes_schedule::<f32, 4>(&[]),
        lanes_schedule::<f32, 8>(&[]),
        lanes_schedule::<f64, 4>(&[]),
        bytes.push_schedule(vec![]),
        names.clone().push_schedule(vec![]),
        tiled_schedule(&[0; 16]),
        tiled_schedule(&[0; 12]),
        tiled_schedule(&[0; 7]),
        members_schedule(1),
        calls_schedule(20),
        calls_schedule(500),
    ];
    schedules.iter().for_each(|words| println!("{}", words.split_once(": ").unwrap().1));
    eprintln!("ones runs {}", ones_schedule(&[]));
}
