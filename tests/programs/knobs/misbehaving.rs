//! Every variant but the last is quicker than it, and must lose all the same.

use std::hint::black_box;
use std::thread::{park, sleep};
use std::time::Duration;

use autotune::autotune;

fn descend(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(descend(depth + 1)) + 1 }
}

#[autotune(knobs(FAULT = 0..=12), case(values = vec![1; 64]), case(values = vec![1; 5]), schedule = schedule)]
fn increment(values: &mut [u32]) -> usize {
    const { assert!(FAULT != 1) };
    let (length, mut done) = (values.len(), values.len());
    match FAULT {
        0 => sleep(Duration::from_millis(20)),
        2 => done = 0,
        3 => values[0] += 1,
        4 => panic!("no"),
        5 => std::process::exit(0),
        6 => _ = black_box(descend(0)),
        7 => print!("chatter"),
        8 => loop {
            black_box(Vec::<u8>::with_capacity(1 << 28).leak());
        },
        9 => loop {
            park();
        },
        // Right for both cases, but not for one element fewer.
        10 if length > 5 => done -= length % 8,
        11 if length == 5 => done = 4,
        11 => {}
        _ => sleep(Duration::from_millis(3)),
    }
    values[..done].iter_mut().for_each(|value| *value += 1);
    length
}

fn main() {
    let mut values = [1; 63];
    assert_eq!((increment(&mut values), values), (63, [2; 63]));
    println!("{}", schedule(&mut values));
}
