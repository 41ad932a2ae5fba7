//! One set of arguments, with the results that the body as written gives for them.

use std::fs;
use std::hint::black_box;
use std::path::Path;
use std::string::String;
use std::vec;
use std::vec::Vec;

use super::buffer::Placement;
use super::compare::{Noise, Output, POISON};
use super::prepared::{LaidOut, Wishes};
use super::slice::Slice;
use super::stream::{Ring, flush};
use super::{Argument, Entry, Given, Kernel, Kind, Role};
use crate::inputs::{Generator, Random};
use crate::program::{self, Instant};

/// Expected results that take less to compute are not worth keeping through a pipe.
const SECONDS_TO_SEND_A_BYTE: f64 = 20e-9;
/// How far inputs are nudged to learn the noise, in units of rounding.
const NUDGE: f64 = 16.0;
/// Under `relaxed`, floats may decide one integer in this many otherwise.
const RELAXED_RARITY: usize = 50;
/// Smaller inputs are not taken to be weights that stream from memory.
const MIN_STREAMED_BYTES: usize = 16 << 10;

pub(super) struct Problem {
    kernel: &'static Kernel,
    arguments: Vec<Argument>,
    slices: Vec<Slice>,
    /// The length of the longest reduction.
    terms: f64,
    reference: Entry,
    reference_seconds: f64,
    expected: Vec<Output>,
    noise: Option<Vec<Noise>>,
    is_case: bool,
    /// The slices that timed calls find in memory, by their place in `slices`.
    streamed: Vec<usize>,
    /// The copies of the slices with these places.
    ring: Option<(Vec<usize>, Ring)>,
    /// The slices of each layout that timed calls have asked for, the latest last.
    layouts: Vec<(String, Vec<LaidOut>)>,
}

impl Problem {
    /// The case itself, laid out as a program's vectors would be. `sizes` starts with the number of terms.
    pub fn for_timing(kernel: &'static Kernel, case: usize, sizes: &[i64], given: Vec<Given>, seed: u64) -> Self {
        let problem = Self::new(kernel, sizes, given, seed, |position| Placement::of(kernel, case, position));
        let is_streamed = |position| kernel.cold || kernel.seen(case, position).is_some_and(|seen| seen.is_from_memory);
        let streamed = problem.positions().enumerate().filter(|it| is_streamed(it.1)).map(|(at, _)| at).collect();
        Self { is_case: true, streamed, ..problem }
    }

    /// Seeded inputs that touch a page that faults, beside the numbers and the structs of `given`.
    ///
    /// A kernel that may not end gets the elements of the case's slices instead, over and over.
    pub fn guarded(kernel: &'static Kernel, sizes: &[i64], given: &[Given], seed: u64, at_start: bool) -> Self {
        let kept = given.iter().zip(kernel.arguments).enumerate().map(|(position, known)| match known {
            (Given::Copied((own, 1..)), &Kind::Slice { leaves, bytes, .. })
                if kernel.may_not_end && leaves.iter().any(|leaf| leaf.role != Role::Unread) =>
            {
                let count = sizes[1 + position] as usize;
                Given::Copied((own.iter().copied().cycle().take(count * bytes).collect(), count))
            }
            (Given::Copied(_), _) => Given::Nothing,
            (given, _) => given.clone(),
        });
        Self::new(kernel, sizes, kept.collect(), seed, |_| if at_start { Placement::AtStart } else { Placement::AtEnd })
    }

    fn new(
        kernel: &'static Kernel,
        sizes: &[i64],
        given: Vec<Given>,
        seed: u64,
        placement: impl Fn(usize) -> Placement,
    ) -> Self {
        let (terms, mut generator) = (sizes[0] as f64, Generator(seed));
        let (mut arguments, mut slices) = (vec![], vec![]);
        for (position, (kind, given)) in kernel.arguments.iter().zip(given).enumerate() {
            let mut argument = Argument { size: sizes.get(1 + position).copied().unwrap_or(0), ..Argument::NOTHING };
            match (kind, given) {
                (Kind::Slice { .. }, given) => {
                    let mut slice = Slice::new(kind, argument.size as usize, &given, placement(position));
                    if let Given::Nothing = given {
                        slice.make_up(kernel, terms, &mut generator);
                    }
                    slice.save();
                    argument.start = slice.start;
                    slices.push(slice);
                }
                (Kind::Number, Given::Integer(value)) => argument.size = value,
                (_, Given::Float(value)) => argument.float = value,
                (_, Given::Borrowed((start, _))) => argument.start = start,
                _ => {}
            }
            arguments.push(argument);
        }
        Self {
            kernel,
            arguments,
            slices,
            terms,
            reference: kernel.original,
            reference_seconds: 0.0,
            expected: vec![],
            noise: None,
            is_case: false,
            streamed: vec![],
            ring: None,
            layouts: vec![],
        }
    }

    /// Puts a NaN or an infinity into about one result in three, and the extremes of bytes into many.
    pub fn add_special_values(&mut self, seed: u64) {
        let (mut generator, rarity) = (Generator(seed), 4.0 * self.terms);
        for slice in self.slices.iter_mut().filter(|slice| slice.is_owned()) {
            slice.change_floats(|value| match f64::draw(&mut generator).abs() * rarity {
                ..0.5 => f64::NAN,
                ..1.0 => f64::INFINITY.copysign(value),
                _ => value,
            });
            slice.saturate_bytes(&mut generator);
            slice.save();
        }
    }

    pub fn sizes(&self) -> Vec<i64> {
        self.arguments.iter().map(|argument| argument.size).collect()
    }

    /// Whether the entry check passes, data and all.
    pub fn is_accepted(&mut self) -> bool {
        self.bare_call(self.kernel.accepts, false).0
    }

    pub fn restore(&mut self) {
        self.slices.iter_mut().for_each(Slice::restore);
    }

    /// The position among the arguments of each slice.
    fn positions(&self) -> impl Iterator<Item = usize> + use<> {
        let kinds = self.kernel.arguments.iter().enumerate();
        kinds.filter(|(_, kind)| matches!(kind, Kind::Slice { .. })).map(|(position, _)| position)
    }

    fn flush(&mut self, places: &[usize]) {
        flush(self.slices.iter_mut().enumerate().filter(|(at, _)| places.contains(at)).map(|(_, it)| &*it.bytes()));
    }

    /// Returns whether the call ran, and its seconds. With `keeps`, the returned value is stored.
    ///
    /// Such a call also finds its streamed slices in memory, since a check may serve as a sample.
    pub fn call(&mut self, entry: Entry, keeps: bool) -> (bool, f64) {
        let mut slices =
            Wishes::of(self.kernel, entry, &self.arguments).grant(self.kernel, &mut self.slices, !self.is_case);
        self.with_slices(&mut slices, |problem| {
            if keeps {
                problem.flush(&problem.streamed.clone());
            }
            problem.bare_call(entry, keeps)
        })
    }

    /// Does `work` with `slices` in the places of its own.
    fn with_slices<T>(&mut self, slices: &mut [LaidOut], work: impl FnOnce(&mut Self) -> T) -> T {
        let mut swap = |problem: &mut Self| {
            for LaidOut { position, place, slice } in &mut *slices {
                problem.arguments[*position].start = slice.start;
                core::mem::swap(&mut problem.slices[*place], slice);
            }
        };
        swap(self);
        let result = work(self);
        swap(self);
        result
    }

    fn bare_call(&mut self, entry: Entry, keeps: bool) -> (bool, f64) {
        let start = Instant::now();
        // SAFETY: the arguments are of the kinds that the entry was generated for.
        let ran = unsafe { black_box(entry)(self.arguments.as_ptr(), keeps) };
        (ran, start.elapsed().as_secs_f64())
    }

    /// The largest input and those near it in size, as the weights of a network's layer are.
    fn weights(&mut self) -> Vec<usize> {
        let sizes = Vec::from_iter(self.slices.iter_mut().map(|it| if it.is_written() { 0 } else { it.bytes().len() }));
        let least = MIN_STREAMED_BYTES.max(sizes.iter().max().unwrap_or(&0) / 4);
        (0..sizes.len()).filter(|&at| sizes[at] >= least).collect()
    }

    /// The seconds for each call of `entry`, over at least `least`. With `streams_weights`, those come from memory too.
    pub fn time(&mut self, entry: Entry, least: f64, streams_weights: bool) -> f64 {
        let wishes = Wishes::of(self.kernel, entry, &self.arguments);
        let key = wishes.key();
        if self.layouts.last().is_none_or(|latest| latest.0 != key) {
            self.ring = None;
        }
        let known = self.layouts.extract_if(.., |known| known.0 == key).next();
        let mut slices = known.map_or_else(|| wishes.grant(self.kernel, &mut self.slices, false), |known| known.1);
        let seconds = self.with_slices(&mut slices, |problem| problem.bare_time(entry, least, streams_weights));
        self.layouts.push((key, slices));
        seconds
    }

    fn bare_time(&mut self, entry: Entry, least: f64, streams_weights: bool) -> f64 {
        let streamed = if streams_weights && self.streamed.is_empty() { self.weights() } else { self.streamed.clone() };
        // The body finds a slice in a struct by its own pointer, and one that it updates has to be restored.
        let (copied, flushed): (Vec<_>, Vec<_>) =
            streamed.into_iter().partition(|&at| self.slices[at].is_owned() && !self.slices[at].is_updated());
        let one_at_a_time = !flushed.is_empty() || self.slices.iter().any(Slice::is_updated);
        let mut ring = self.take_ring(&copied);
        let mut arguments = self.arguments.clone();
        let mut run = |most: usize| {
            if one_at_a_time {
                self.restore();
                self.flush(&flushed);
            }
            let (copies, start) = (ring.take(most), Instant::now());
            for copy in copies.clone() {
                ring.point_at(copy, &mut arguments);
                // SAFETY: the arguments are of the kinds that the entry was generated for.
                unsafe { black_box(entry)(arguments.as_ptr(), false) };
            }
            let seconds = start.elapsed().as_secs_f64();
            ring.flush(copies.clone());
            (seconds, copies.len())
        };
        // The first call warms up, unless it is so long that warmth does not matter.
        let (mut seconds, mut calls) = Some(run(1)).filter(|first| first.0 >= 4.0 * least).unwrap_or_default();
        let (start, mut batch, is_done) = (Instant::now(), 1, calls > 0);
        while calls == 0 || (!is_done && start.elapsed().as_secs_f64() < least) {
            let (more_seconds, more_calls) = run(batch);
            (seconds, calls) = (seconds + more_seconds, calls + more_calls);
            if !one_at_a_time && seconds < least / 8.0 {
                batch *= 2;
            }
        }
        if !copied.is_empty() {
            self.ring = Some((copied, ring));
        }
        seconds / calls as f64
    }

    /// The ring with copies of the slices at `places`, which is made on first use.
    fn take_ring(&mut self, places: &[usize]) -> Ring {
        if let Some((_, ring)) = self.ring.take_if(|(known, _)| known == places) {
            return ring;
        }
        let chosen = self.positions().zip(&mut self.slices).enumerate().filter(|(at, _)| places.contains(at));
        Ring::new(&Vec::from_iter(chosen.map(|(_, (position, slice))| (position, &*slice.bytes()))))
    }

    fn outputs(&mut self) -> Vec<Output> {
        self.slices.iter_mut().flat_map(Slice::outputs).collect()
    }

    /// Learns the expected results, and returns the seconds that they took.
    ///
    /// They are kept in `file`, so that the process that replaces a crashed one need not compute them again. A
    /// [program] may share no files with the tuner, which then keeps them itself.
    pub fn expect(&mut self, reference: Entry, file: Option<&Path>) -> f64 {
        self.reference = reference;
        if let Some(kept) =
            file.and_then(|file| if program::is_running() { program::take_kept() } else { fs::read(file).ok() })
        {
            let (seconds, mut rest) = kept.split_first_chunk().expect("the file starts with a time");
            self.reference_seconds = f64::from_ne_bytes(*seconds);
            self.expected = self.outputs();
            for output in &mut self.expected {
                output.bytes = rest.split_off(..output.bytes.len()).expect("the file is whole").to_vec();
            }
            return self.reference_seconds;
        }
        self.reference_seconds = self.call(reference, true).1;
        self.expected = self.outputs();
        // Problems share the structs of their case.
        self.restore();
        if let Some(file) = file {
            let mut kept = self.reference_seconds.to_ne_bytes().to_vec();
            self.expected.iter().for_each(|output| kept.extend(&output.bytes));
            if !program::is_running() {
                // Without the file the results are only computed again.
                let partial = file.with_extension("partial");
                let _ = fs::write(&partial, kept).and_then(|()| fs::rename(&partial, file));
            } else if self.reference_seconds > SECONDS_TO_SEND_A_BYTE * kept.len() as f64 {
                program::keep(&kept);
            }
        }
        self.reference_seconds
    }

    /// Nudges the inputs now, where that may keep the body from ending, so that no variant is blamed for it.
    ///
    /// Without `relaxed`, floats that end such a loop keep their rounding, and right results need no nudge.
    pub fn nudge_early(&mut self) {
        if self.kernel.may_not_end && self.kernel.relaxed && self.kernel.tolerance.is_none() {
            self.noise = Some(self.measure_noise());
            self.restore();
        }
    }

    /// Runs `entry` once from the initial state, and returns its seconds if its results are right. `None` if it refuses.
    pub fn check(&mut self, entry: Entry) -> Result<Option<f64>, String> {
        self.restore();
        let (ran, seconds) = self.call(entry, true);
        if !ran {
            return Ok(None);
        }
        self.slices.iter_mut().try_for_each(Slice::check_margins)?;
        let found = self.outputs();
        if found == self.expected {
            return Ok(Some(seconds));
        }
        let relative = self.epsilon() * (4.0 + self.terms / 2.0);
        let strict = self.compare(&found, |_, _, expected, found| match (self.kernel.exact, self.kernel.tolerance) {
            // `min` and `max` may return either zero.
            (true, _) => found == expected,
            (_, Some(tolerance)) => (found - expected).abs() <= tolerance * expected.abs().max(1.0),
            (_, None) => (found - expected).abs() <= relative * expected.abs(),
        });
        if strict.is_ok() || self.kernel.exact || self.kernel.tolerance.is_some() {
            return strict.map(|()| Some(seconds));
        }
        let noise = self.noise.take().unwrap_or_else(|| self.measure_noise());
        let lenient = self.compare(&found, |output, index, expected, found| {
            (found - expected).abs() <= relative * expected.abs() + noise[output].allowance(index)
        });
        // At such sizes the body has no one result, so they test only the accesses.
        let proves_nothing = !self.is_case && noise.iter().any(|noise| noise.is_chaotic);
        self.noise = Some(noise);
        lenient.or_else(|fault| proves_nothing.then_some(()).ok_or(fault)).map(|()| Some(seconds))
    }

    /// `close(output, index, expected, found)` is asked only about floats that are finite and were written.
    fn compare(&self, found: &[Output], close: impl Fn(usize, usize, f64, f64) -> bool) -> Result<(), String> {
        let computed = |value: f64| value.is_finite() && value as f32 != POISON as f32;
        self.expected.iter().zip(found).enumerate().try_for_each(|(output, (expected, found))| {
            let spared = if self.kernel.relaxed && !expected.element.is_float() {
                1 + expected.len() / RELAXED_RARITY
            } else {
                0
            };
            expected.compare(found, spared, |index, expected, found| {
                computed(expected) && computed(found) && close(output, index, expected, found)
            })
        })
    }

    fn epsilon(&self) -> f64 {
        if self.kernel.narrow { f32::EPSILON.into() } else { f64::EPSILON }
    }

    fn measure_noise(&mut self) -> Vec<Noise> {
        let (mut generator, epsilon) = (Generator(0), self.epsilon());
        self.restore();
        let inputs: Vec<_> = self.slices.iter_mut().map(|slice| slice.bytes().to_vec()).collect();
        // A single output needs several runs, lest it stay put by chance.
        let runs = if self.reference_seconds < 0.05 { 6 } else { 2 };
        let mut nudged = vec![];
        for _ in 0..runs {
            for slice in self.slices.iter_mut().filter(|slice| slice.may_change()) {
                slice.change_floats(|value| value * (1.0 + NUDGE * epsilon * f64::draw(&mut generator)));
                // Sums of made-up ones are exact.
                if self.is_case {
                    slice.step_halves(&mut generator);
                }
            }
            if self.is_accepted() {
                self.call(self.reference, true);
                nudged.push(self.outputs());
            }
            let changed = self.slices.iter_mut().zip(&inputs).filter(|(slice, _)| slice.may_change());
            changed.for_each(|(slice, input)| slice.bytes().copy_from_slice(input));
        }
        let noise = |(output, expected)| Noise::new(expected, nudged.iter().map(|run: &Vec<_>| &run[output]), epsilon);
        self.expected.iter().enumerate().map(noise).collect()
    }
}
