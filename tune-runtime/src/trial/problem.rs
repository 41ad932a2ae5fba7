//! One set of arguments, with the results that the body as written gives for them.

use std::hint::black_box;
use std::path::Path;
use std::string::String;
use std::time::Instant;
use std::vec::Vec;
use std::{format, fs, vec};

use super::buffer::{Buffer, Placement};
use super::compare::{Noise, Output};
use super::{Argument, Entry, Fill, Given, Kernel, Kind};
use crate::inputs::{Generator, Random};

/// Marks an element that the kernel has not written. Unlike NaN, it cannot pass for a result.
const POISON: f64 = -7.0e29;
/// How far inputs are nudged to learn the noise, in units of rounding.
const NUDGE: f64 = 16.0;

struct Slice {
    argument: usize,
    buffer: Buffer,
    read: bool,
    /// The contents before a call, where the kernel writes to it.
    initial: Option<Vec<u8>>,
}

pub(super) struct Problem {
    kernel: &'static Kernel,
    arguments: Vec<Argument>,
    slices: Vec<Slice>,
    returned: f64,
    /// The length of the longest reduction.
    terms: f64,
    reference: Entry,
    reference_seconds: f64,
    expected: Vec<Output>,
    noise: Option<Vec<Noise>>,
}

impl Problem {
    /// The case itself, laid out as a program's vectors would be. `sizes` starts with the number of terms.
    pub fn for_timing(kernel: &'static Kernel, sizes: &[i64], floats: Vec<f64>, given: Vec<Given>, seed: u64) -> Self {
        Self::new(kernel, sizes, floats, given, seed, |argument| Placement::LikeVec(5 * argument))
    }

    /// Seeded inputs that touch a page that faults.
    pub fn guarded(kernel: &'static Kernel, sizes: &[i64], floats: Vec<f64>, seed: u64, at_start: bool) -> Self {
        let nothing = floats.iter().map(|_| Given::Nothing).collect();
        Self::new(
            kernel,
            sizes,
            floats,
            nothing,
            seed,
            |_| if at_start { Placement::AtStart } else { Placement::AtEnd },
        )
    }

    fn new(
        kernel: &'static Kernel,
        sizes: &[i64],
        floats: Vec<f64>,
        given: Vec<Given>,
        seed: u64,
        placement: impl Fn(usize) -> Placement,
    ) -> Self {
        let (terms, mut generator) = (sizes[0] as f64, Generator(seed));
        let (mut arguments, mut slices) = (vec![], vec![]);
        for (argument, given) in given.into_iter().enumerate() {
            let (size, mut start) = (sizes[1 + argument], core::ptr::null_mut());
            if let Kind::Slice { wide, read, written } = kernel.arguments[argument] {
                let mut buffer = Buffer::new(size as usize, wide, placement(argument));
                match given {
                    Given::Narrow(values) => buffer.fill(|index, _| values[index].into()),
                    Given::Wide(values) => buffer.fill(|index, _| values[index]),
                    _ if !read => buffer.fill(|_, _| POISON),
                    _ => buffer.fill(|_, _| draw(kernel, terms, &mut generator)),
                }
                start = buffer.start();
                slices.push(Slice { argument, read, initial: written.then(|| buffer.bytes().to_vec()), buffer });
            }
            arguments.push(Argument { start, size, float: floats[argument] });
        }
        let reference = kernel.original;
        Self {
            kernel,
            arguments,
            slices,
            returned: 0.0,
            terms,
            reference,
            reference_seconds: 0.0,
            expected: vec![],
            noise: None,
        }
    }

    /// Puts a NaN or an infinity into about one result in three.
    pub fn add_special_values(&mut self, seed: u64) {
        let (mut generator, rarity) = (Generator(seed), 4.0 * self.terms);
        for slice in self.slices.iter_mut().filter(|slice| slice.read) {
            slice.buffer.fill(|_, value| match f64::draw(&mut generator).abs() * rarity {
                ..0.5 => f64::NAN,
                ..1.0 => f64::INFINITY.copysign(value),
                _ => value,
            });
            slice.initial = slice.initial.take().map(|_| slice.buffer.bytes().to_vec());
        }
    }

    pub fn sizes(&self) -> Vec<i64> {
        self.arguments.iter().map(|argument| argument.size).collect()
    }

    pub fn updates_in_place(&self) -> bool {
        self.slices.iter().any(|slice| slice.read && slice.initial.is_some())
    }

    pub fn restore(&mut self) {
        for Slice { buffer, initial, .. } in &mut self.slices {
            if let Some(initial) = initial {
                buffer.bytes().copy_from_slice(initial);
            }
        }
    }

    #[cfg(target_arch = "x86_64")]
    pub fn flush(&mut self) {
        use core::arch::x86_64::{_mm_clflush, _mm_mfence};
        for slice in &mut self.slices {
            let bytes = slice.buffer.bytes();
            // SAFETY: each address lies in the slice.
            bytes.iter().step_by(64).chain(bytes.last()).for_each(|byte| unsafe { _mm_clflush(byte) });
        }
        // SAFETY: every x86-64 processor has it.
        unsafe { _mm_mfence() };
    }

    /// Pushes the slices out by writing more than a cache holds.
    #[cfg(not(target_arch = "x86_64"))]
    pub fn flush(&mut self) {
        black_box(vec![1u8; 128 << 20]);
    }

    /// Returns whether the last call ran, and the seconds that all took.
    pub fn call(&mut self, entry: Entry, calls: u64) -> (bool, f64) {
        let (start, mut ran) = (Instant::now(), false);
        for _ in 0..calls {
            // SAFETY: the arguments are of the kinds that the entry was generated for.
            ran = unsafe { black_box(entry)(self.arguments.as_ptr(), &mut self.returned) };
        }
        (ran, start.elapsed().as_secs_f64())
    }

    fn outputs(&mut self) -> Vec<Output> {
        let written = self.slices.iter_mut().filter(|slice| slice.initial.is_some());
        let slices = written.map(|slice| Output {
            argument: Some(slice.argument),
            wide: slice.buffer.wide,
            bytes: slice.buffer.bytes().to_vec(),
        });
        slices.chain([Output { argument: None, wide: true, bytes: self.returned.to_ne_bytes().into() }]).collect()
    }

    /// Learns the expected results, and returns the seconds that they took.
    ///
    /// They are kept in `file`, so that the process that replaces a crashed one need not compute them again.
    pub fn expect(&mut self, reference: Entry, file: Option<&Path>) -> f64 {
        self.reference = reference;
        if let Some(kept) = file.and_then(|file| fs::read(file).ok()) {
            let (seconds, mut rest) = kept.split_first_chunk().expect("the file starts with a time");
            self.reference_seconds = f64::from_ne_bytes(*seconds);
            self.expected = self.outputs();
            for output in &mut self.expected {
                output.bytes = rest.split_off(..output.bytes.len()).expect("the file is whole").to_vec();
            }
            return self.reference_seconds;
        }
        self.reference_seconds = self.call(reference, 1).1;
        self.expected = self.outputs();
        if let Some(file) = file {
            let mut kept = self.reference_seconds.to_ne_bytes().to_vec();
            self.expected.iter().for_each(|output| kept.extend(&output.bytes));
            // Without the file the results are only computed again.
            let partial = file.with_extension("partial");
            let _ = fs::write(&partial, kept).and_then(|()| fs::rename(&partial, file));
        }
        self.reference_seconds
    }

    /// Runs `entry` once from the initial state, and returns its seconds if its results are right.
    pub fn check(&mut self, entry: Entry) -> Result<f64, String> {
        self.restore();
        self.returned = 0.0;
        let (ran, seconds) = self.call(entry, 1);
        if !ran {
            return Err("its entry check refused the arguments".into());
        }
        for slice in &mut self.slices {
            if !slice.buffer.mend_margins() {
                return Err(format!("it wrote outside argument {}", slice.argument + 1));
            }
        }
        let found = self.outputs();
        if found == self.expected {
            return Ok(seconds);
        }
        let relative = self.epsilon() * (4.0 + self.terms / 2.0);
        let strict = self.compare(&found, |_, _, expected, found| match (self.kernel.exact, self.kernel.tolerance) {
            // `min` and `max` may return either zero.
            (true, _) => found == expected,
            (_, Some(tolerance)) => (found - expected).abs() <= tolerance * expected.abs().max(1.0),
            (_, None) => (found - expected).abs() <= relative * expected.abs(),
        });
        if strict.is_ok() || self.kernel.exact || self.kernel.tolerance.is_some() {
            return strict.map(|()| seconds);
        }
        let noise = self.noise.take().unwrap_or_else(|| self.measure_noise());
        let lenient = self.compare(&found, |output, index, expected, found| {
            (found - expected).abs() <= relative * expected.abs() + noise[output].allowance(index)
        });
        self.noise = Some(noise);
        lenient.map(|()| seconds)
    }

    /// `close(output, index, expected, found)` is never asked about infinite or untouched elements.
    fn compare(&self, found: &[Output], close: impl Fn(usize, usize, f64, f64) -> bool) -> Result<(), String> {
        let computed = |value: f64| value.is_finite() && value as f32 != POISON as f32;
        self.expected.iter().zip(found).enumerate().try_for_each(|(output, (expected, found))| {
            expected.compare(&found.bytes, |index, expected, found| {
                computed(expected) && computed(found) && close(output, index, expected, found)
            })
        })
    }

    fn epsilon(&self) -> f64 {
        if self.kernel.narrow { f32::EPSILON.into() } else { f64::EPSILON }
    }

    fn measure_noise(&mut self) -> Vec<Noise> {
        let (mut generator, reach) = (Generator(0), NUDGE * self.epsilon());
        self.restore();
        let inputs: Vec<_> = self.slices.iter_mut().map(|slice| slice.buffer.bytes().to_vec()).collect();
        // A single output needs several runs, lest it stay put by chance.
        let runs = if self.reference_seconds < 0.05 { 6 } else { 2 };
        let mut nudged = vec![];
        for _ in 0..runs {
            for slice in self.slices.iter_mut().filter(|slice| slice.read) {
                slice.buffer.fill(|_, value| value * (1.0 + reach * f64::draw(&mut generator)));
            }
            self.call(self.reference, 1);
            nudged.push(self.outputs());
            self.slices.iter_mut().zip(&inputs).for_each(|(slice, input)| slice.buffer.bytes().copy_from_slice(input));
        }
        let noise = |(output, expected)| Noise::new(expected, nudged.iter().map(|run: &Vec<_>| &run[output]));
        self.expected.iter().enumerate().map(noise).collect()
    }
}

fn draw(kernel: &Kernel, terms: f64, generator: &mut Generator) -> f64 {
    let bits = generator.bits();
    let magnitude = match kernel.fill {
        Fill::Quarters => (1 + (bits >> 8) % 6) as f64 / 4.0,
        Fill::Fine => 0.0625 + f64::draw(generator).abs(),
        Fill::Units if f64::draw(generator).abs() * terms < 12.0 => [0.5, 2.0][(bits >> 8 & 1) as usize],
        Fill::Units => 1.0,
    };
    if kernel.positive || bits & 1 == 0 { magnitude } else { -magnitude }
}
