//! Checks several implementations of one kernel against its body, and times them in turns.

use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::benchmark::{Measurement, Run};
use crate::c;
use crate::compare::{Compare, Tolerance};

/// Samples are short, so that some escape the machine's other work.
const SAMPLE_SECONDS: f64 = 5e-4;
const RACE_TIME: Duration = Duration::from_millis(120);
const MIN_ROUNDS: usize = 3;
/// The most copies of restored outputs that pass between two readings of the clock. More would leave the first cache.
const MAX_COPIES: usize = 8;

/// Makes some calls on each of the outputs, and returns the last result.
type Calls<'a, O, R> = Box<dyn Fn(&mut [O], usize) -> R + 'a>;

struct Contender<'a, O, R> {
    name: &'static str,
    calls: Calls<'a, O, R>,
}

/// `O` is all that a call writes, and `R` what it returns.
///
/// Several outputs form an array, since a tuple's `clone_from` would move them to new memory.
pub struct Race<'a, O, R> {
    initial: O,
    schedule: &'static str,
    /// The body as written, the tuned kernel, and the peers.
    contenders: Vec<Contender<'a, O, R>>,
    peer_setup: Option<Calls<'a, O, R>>,
    tolerance: Tolerance,
    peer_tolerance: Tolerance,
    restores: bool,
}

fn repeated<'a, O, R>(call: impl Fn(&mut O) -> R + 'a) -> Calls<'a, O, R> {
    Box::new(move |outputs, calls| {
        let mut last = None;
        for output in outputs {
            for _ in 0..calls {
                last = Some(call(output));
            }
        }
        last.expect("at least one call")
    })
}

impl<'a, O: Clone + Compare, R: Compare> Race<'a, O, R> {
    pub fn new(mut initial: O, schedule: impl FnOnce(&mut O) -> &'static str) -> Self {
        Self {
            schedule: schedule(&mut initial),
            initial,
            contenders: Vec::new(),
            peer_setup: None,
            tolerance: Tolerance::ROUNDING,
            peer_tolerance: Tolerance::ROUNDING,
            restores: false,
        }
    }

    pub fn with(mut self, name: &'static str, call: impl Fn(&mut O) -> R + 'a) -> Self {
        self.contenders.push(Contender { name, calls: repeated(call) });
        self
    }

    /// Adds each compiler's function `name`, whose address `call` is given.
    pub fn with_c(self, name: &str, call: impl Fn(*const (), &mut O) -> R + Copy + 'a) -> Self {
        let compiled = c::COMPILERS.into_iter().zip(c::addresses(name));
        compiled.fold(self, |race, (compiler, address)| race.with(compiler, move |outputs| call(address, outputs)))
    }

    /// Takes the time of `call` off that of the peers, which cannot be told to keep what it prepares.
    pub fn peer_setup(self, call: impl Fn(&mut O) -> R + 'a) -> Self {
        Self { peer_setup: Some(repeated(call)), ..self }
    }

    pub fn float_tolerance(mut self, float: f64) -> Self {
        (self.tolerance.float, self.peer_tolerance.float) = (float, float);
        self
    }

    pub fn peer_tolerance(self, peer_tolerance: Tolerance) -> Self {
        Self { peer_tolerance, ..self }
    }

    /// Gives each call the initial outputs, for a kernel whose second call would do other work than its first.
    pub fn restoring(self) -> Self {
        Self { restores: true, ..self }
    }

    pub fn run(self, run: Run) -> Measurement {
        // All contenders work on the same memory, so that none is better aligned.
        let mut outputs = vec![self.initial.clone(); if self.restores { MAX_COPIES } else { 1 }];
        let faults = self.check(&mut outputs[..1]);
        let mut seconds = if run.is_timed { self.time(&mut outputs) } else { vec![f64::NAN; self.contenders.len()] };
        let setup = seconds.drain(self.contenders.len()..).sum::<f64>();
        let peers = self.contenders.iter().zip(&seconds).skip(2).map(|(peer, seconds)| (peer.name, seconds - setup));
        Measurement { plain: seconds[0], tuned: seconds[1], peers: peers.collect(), schedule: self.schedule, faults }
    }

    fn check(&self, outputs: &mut [O]) -> Vec<String> {
        let (expected_result, expected) = ((self.contenders[0].calls)(outputs, 1), outputs[0].clone());
        let mut faults = Vec::new();
        for (number, Contender { name, calls }) in self.contenders.iter().enumerate().skip(1) {
            outputs[0].clone_from(&self.initial);
            let (result, tolerance) =
                (calls(outputs, 1), if number == 1 { self.tolerance } else { self.peer_tolerance });
            let count = expected_result.differences(&result, tolerance) + expected.differences(&outputs[0], tolerance);
            if count > tolerance.outliers {
                faults.push(format!("{name} differs from the body in {count} numbers"));
            }
        }
        faults
    }

    /// The mean of the fastest fifth of each contender's samples, and then of the peers' setup.
    fn time(&self, outputs: &mut [O]) -> Vec<f64> {
        let all = Vec::from_iter(self.contenders.iter().map(|contender| &contender.calls).chain(&self.peer_setup));
        let (mut samples, start) = (vec![Vec::new(); all.len()], Instant::now());
        while samples[0].len() < MIN_ROUNDS || start.elapsed() < RACE_TIME {
            for (calls, samples) in all.iter().zip(&mut samples) {
                // The first sample is of one call, and each later one lasts about `SAMPLE_SECONDS`.
                let fastest = samples.iter().copied().fold(SAMPLE_SECONDS, f64::min).max(1e-9);
                let count = (SAMPLE_SECONDS / fastest) as usize;
                samples.push(if self.restores {
                    self.restored_sample(calls, outputs, count, fastest)
                } else {
                    seconds(|| calls(outputs, count)) / count as f64
                });
            }
        }
        samples.into_iter().map(mean_of_fastest_fifth).collect()
    }

    fn restored_sample(&self, calls: &Calls<'_, O, R>, outputs: &mut [O], count: usize, estimate: f64) -> f64 {
        let copies = &mut outputs[..if estimate < 1e-6 { MAX_COPIES } else { 1 }];
        let (batches, mut total) = (count.div_ceil(copies.len()), 0.0);
        let clock = mean_of_fastest_fifth(Vec::from_iter((0..20).map(|_| seconds(|| ()))));
        for _ in 0..batches {
            copies.iter_mut().for_each(|copy| copy.clone_from(&self.initial));
            total += seconds(|| calls(copies, 1)) - clock;
        }
        total / (batches * copies.len()) as f64
    }
}

fn seconds<R>(work: impl FnOnce() -> R) -> f64 {
    let start = Instant::now();
    black_box(work());
    start.elapsed().as_secs_f64()
}

fn mean_of_fastest_fifth(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples.truncate(samples.len().div_ceil(5));
    samples.iter().sum::<f64>() / samples.len() as f64
}

/// Calls a function through an opaque pointer, so that it is neither inlined nor fitted to these arguments.
macro_rules! opaque {
    (@inferred $argument:expr) => { _ };
    ($function:expr, $($argument:expr),*) => {{
        let function: fn($($crate::race::opaque!(@inferred $argument)),*) -> _ = $function;
        std::hint::black_box(function)($($argument),*)
    }};
}

/// A race of a kernel and its body as written: `in_rust!(kernel(arguments…), pattern = initial outputs)`.
macro_rules! in_rust {
    ($kernel:ident($($argument:expr),*), $outputs:pat = $initial:expr) => {
        pastey::paste! {
            $crate::race::Race::new($initial, |$outputs| [<$kernel _schedule>]($($argument),*))
                .with("plain", |$outputs| $crate::race::opaque!([<$kernel _plain>], $($argument),*))
                .with("tuned", |$outputs| $crate::race::opaque!($kernel, $($argument),*))
        }
    };
}

/// The same with the C function of that name, which first takes any lengths in brackets: `kernel[n](arguments…)`.
macro_rules! with_c {
    ($kernel:ident $([$($length:expr),*])? ($($argument:expr),*), $outputs:pat = $initial:expr) => {{
        let race = $crate::race::in_rust!($kernel($($argument),*), $outputs = $initial);
        race.with_c(stringify!($kernel), |address, $outputs| {
            // SAFETY: the C function has this signature, and touches what the kernel does.
            #[allow(clippy::missing_transmute_annotations)]
            unsafe {
                let function: unsafe extern "C" fn(
                    $($($crate::race::opaque!(@inferred $length),)*)? $($crate::race::opaque!(@inferred $argument)),*
                ) -> _ = std::mem::transmute(std::hint::black_box(address));
                $crate::c::Returned::from_c(function($($($length,)*)? $($crate::c::Argument::into_c($argument)),*))
            }
        })
    }};
}

pub(crate) use {in_rust, opaque, with_c};
