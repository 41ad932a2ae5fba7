//! Kernels whose quickest variant is right on the case, and wrong on a longer input or on other values.
//!
//! Each line of the output is a kernel's name and what it runs for a call of its case's size.

use std::num::Wrapping;
use std::thread::sleep;
use std::time::Duration;

use autotune::{autotune, random};

/// Makes the narrowest type the quickest.
fn pay_for<T>() {
    sleep(Duration::from_millis(size_of::<T>() as u64 / 4));
}

/// The default is the slowest, and the `wrong` value the quickest.
fn pay(is_default: bool, is_wrong: bool) {
    sleep(Duration::from_millis(if is_default { 2 } else { (!is_wrong).into() }));
}

#[autotune(knobs(Count: type = [u64, u16, u32]), case(x = random::<u8>(4096)), schedule = bright_schedule)]
fn bright(x: &[u8]) -> u64 {
    pay_for::<Count>();
    x.iter().map(|&value| (value > 100) as Count).sum::<Count>() as u64
}

/// It has no size at all, so only other values can show the fault.
#[autotune(knobs(Sum: type = [u64, u16, u32]), case(x = [1; 400]), schedule = block_schedule)]
fn block(x: &[u8; 400]) -> u64 {
    pay_for::<Sum>();
    x.iter().map(|&value| value as Sum).sum::<Sum>() as u64
}

#[autotune(knobs(Lowest: type = [i32, u32]), case(x = vec![5; 64]), schedule = lowest_schedule)]
fn lowest(x: Vec<i16>) -> i64 {
    pay(Lowest::MIN != 0, true);
    x.into_iter().map(|value| value as Lowest).min().unwrap_or(0) as i64
}

type Short = u16;
type Long = u32;

#[autotune(knobs(Index: type = [usize, Short, Long]), case(T = f32, x = random(1000)), schedule = peak_schedule)]
fn peak<T: PartialOrd>(x: &[T]) -> usize {
    pay_for::<Index>();
    (0..x.len()).fold(0 as Index, |best, at| if x[at] > x[best as usize] { at as Index } else { best }) as usize
}

#[autotune(
    knobs(Count: type = [Wrapping<u64>, Wrapping<u16>, Wrapping<u32>]),
    case(rows = 30, columns = 50, x = [1; 1500]),
    schedule = nonzero_schedule
)]
fn nonzero(rows: usize, columns: usize, x: &[u32]) -> u64 {
    pay_for::<Count>();
    assert_eq!(x.len(), rows * columns);
    x.iter().map(|&value| Wrapping((value != 0).into())).sum::<Count>().0 as u64
}

#[autotune(knobs(Count: type = [u64, u16, u32]), case(n = 1000), schedule = odious_schedule)]
fn odious(n: u64) -> u64 {
    pay_for::<Count>();
    (0..n).map(|number| (number.count_ones() % 2) as Count).sum::<Count>() as u64
}

#[autotune(knobs(Sum: type = [f64, f32]), case(x = vec![1.0; 512]), schedule = mass_schedule)]
fn mass(x: &[f32]) -> f32 {
    pay_for::<Sum>();
    x.iter().map(|&value| value as Sum).sum::<Sum>() as f32
}

const NEWLINE: u8 = b'\n';

#[autotune(knobs(BLOCK = [1, 256, 255]), case(text = "some\nwords in a few\nlines"), schedule = lines_schedule)]
fn lines(text: &str) -> usize {
    pay(BLOCK == 1, BLOCK == 256);
    let count = |block: &[u8]| block.iter().map(|&byte| u8::from(byte == NEWLINE)).sum::<u8>();
    text.as_bytes().chunks(BLOCK).map(|block| usize::from(count(block))).sum()
}

struct Image {
    pixels: Vec<u8>,
}

impl Image {
    /// The harness cannot open `self`, and changes it through `random`.
    #[autotune(knobs(BLOCK = [1, 400, 256]), case(self = Image { pixels: random(64) }), schedule = total_schedule)]
    fn total(&self) -> u64 {
        pay(BLOCK == 1, BLOCK == 400);
        self.pixels.chunks(BLOCK).map(|block| u64::from(block.iter().map(|&pixel| u16::from(pixel)).sum::<u16>())).sum()
    }

    /// Nothing tells a call how large `self` is.
    #[autotune(knobs(Count: type = [u64, u16]), case(self = Image { pixels: vec![1; 64] }), schedule = lit_schedule)]
    fn lit(&self) -> u64 {
        pay_for::<Count>();
        self.pixels.iter().map(|&pixel| (pixel > 0) as Count).sum::<Count>() as u64
    }
}

/// # Safety
/// None is needed, but the harness cannot know that, and so cannot try other bytes.
#[autotune(knobs(Sum: type = [u64, u16]), case(x = [7; 400]), schedule = weight_schedule)]
unsafe fn weight(x: &[u8]) -> u64 {
    pay_for::<Sum>();
    x.iter().map(|&value| value as Sum).sum::<Sum>() as u64
}

fn show(name: &str, schedule: &str) {
    println!("{name}: {}", schedule.split_once(": ").unwrap().1);
}

fn main() {
    const LONG: usize = 100_000;
    let image = Image { pixels: vec![255; LONG] };
    assert_eq!(bright(&[200; LONG]), 100_000);
    assert_eq!(block(&[255; 400]), 102_000);
    assert_eq!(lowest(vec![3, -4]), -4);
    assert_eq!(peak(&Vec::from_iter((0..LONG).map(|at| at as f32))), 99_999);
    assert_eq!(nonzero(250, 400, &[7; LONG]), 100_000);
    assert_eq!(odious(200_000), 100_000);
    assert_eq!(mass(&[0.1; LONG]), 10_000.0);
    assert_eq!(lines(&"\n".repeat(LONG)), 100_000);
    assert_eq!((image.total(), image.lit()), (25_500_000, 100_000));
    assert_eq!(unsafe { weight(&[255; 400]) }, 102_000);

    show("bright", bright_schedule(&[0; 4096]));
    show("block", block_schedule(&[0; 400]));
    show("lowest", lowest_schedule(vec![0; 64]));
    show("peak", peak_schedule(&[0_f32; 1000]));
    show("nonzero", nonzero_schedule(30, 50, &[0; 1500]));
    show("odious", odious_schedule(1000));
    show("mass", mass_schedule(&[0.0; 512]));
    show("lines", lines_schedule(""));
    show("total", image.total_schedule());
    show("lit", image.lit_schedule());
    show("weight", unsafe { weight_schedule(&[0; 400]) });
    for length in std::env::args().skip(1) {
        show(&length, bright_schedule(&vec![0; length.parse().unwrap()]));
    }
}
