//! Prints each kernel's name, its weight, and the seconds of its fastest call on its case.

#![allow(clippy::needless_range_loop, clippy::modulo_one)]

mod knobs;
mod loops;

use std::hint::black_box;
use std::time::{Duration, Instant};

use autotune::random;

const TIME_EACH: Duration = Duration::from_millis(15);

fn time<T>(name: &str, weight: u32, mut call: impl FnMut() -> T) {
    let (start, mut fastest) = (Instant::now(), Duration::MAX);
    while start.elapsed() < TIME_EACH {
        let call_start = Instant::now();
        black_box(call());
        fastest = fastest.min(call_start.elapsed());
    }
    println!("{name} {weight} {}", fastest.as_secs_f64());
}

fn main() {
    let (floats, words, bytes) = (random::<f32>(1 << 17), random::<u32>(1 << 17), random::<u8>(1 << 17));
    let ((a, b), out) = (floats.split_at(1 << 16), &mut vec![0.0; 1 << 16]);
    let few: Vec<_> = bytes.iter().map(|byte| byte % 5).collect();
    let sorted: Vec<_> = (0..1 << 16).map(|at| at << 16).collect();
    let size = black_box::<usize>;

    time("dense", 10, || loops::dense(size(96), size(200), size(160), a, b, out));
    time("fir", 10, || loops::fir(size(16384), size(63), a, b, out));
    time("min_plus", 1, || loops::min_plus(size(200), a, b, out));
    time("transpose", 1, || loops::transpose(size(200), size(256), a, out));
    time("integer_product", 10, || knobs::integer_product(size(192), &words, &words[1 << 16..]));
    time("close_pairs", 3, || knobs::close_pairs(&a[..size(1536)], &b[..size(1536)]));
    time("histogram", 1, || knobs::histogram(&few));
    time("ranks", 1, || knobs::ranks(&sorted, &words[..1 << 14]));
    time("escape_times", 1, || knobs::escape_times(&a[..8192], &b[..8192]));
    time("absolute_difference", 1, || knobs::absolute_difference(&bytes[..1 << 16], &bytes[1 << 16..]));
}
