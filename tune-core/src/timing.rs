//! How candidates are timed against each other.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::{Failure, Measurement, Outcome, Result};

/// How long to look at each candidate.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Timing {
    /// Samples of each candidate that stays close to the best.
    pub repeat: usize,
    /// The least duration of a sample.
    pub min_time: Duration,
    /// The pause before each sample.
    pub cooldown: Duration,
    /// No further round starts that could not end within this time.
    pub allowance: Duration,
}

/// A batch of candidates on the machine that runs them. Both calls give the seconds of one call.
pub trait Sampler {
    fn check(&mut self, candidate: usize) -> Result<Result<f64, Failure>>;
    fn sample(&mut self, candidate: usize, min_time: Duration) -> Result<Result<f64, Failure>>;

    /// The fraction by which other programs made the latest of those calls longer, where that is known.
    fn delay(&self) -> f64 {
        0.0
    }
}

/// A call this long is not distorted by cold caches or page faults, so its check serves as a sample.
const LONG_CALL: f64 = 0.25;
/// One call that seems shorter than this may be off by a tick of the clock, which is 100 ns on Windows.
const RESOLUTION: f64 = 2e-6;
const SHORT_CALL: f64 = 0.005;
const SECOND_LOOK_MARGIN: f64 = 2.5;
/// Ample time for the page faults of a first call. In a virtual machine a few megabytes can take 40 ms.
const FIRST_CALL_EXTRA: f64 = 0.1;

/// Checks `count` candidates, then times them in turns, so that a slow spell of the machine hits all alike.
///
/// Those that fall clearly behind leave early, unless there are only two, whose ratio is then what is wanted.
pub fn interleave(sampler: &mut dyn Sampler, count: usize, timing: &Timing) -> Result<Vec<Outcome>> {
    let checks = (0..count).map(|candidate| Ok((sampler.check(candidate)?, sampler.delay())));
    let (checks, mut delays): (Vec<_>, Vec<_>) = checks.collect::<Result<_>>()?;
    let quickest = checks.iter().flatten().copied().fold(f64::INFINITY, f64::min);
    let needs_no_warm_up = |seconds: f64| seconds > LONG_CALL || seconds > 2.0 * quickest + FIRST_CALL_EXTRA;
    let first_samples = |seconds: f64| if needs_no_warm_up(seconds) { vec![seconds] } else { vec![] };
    let resolved = |check: &Result<f64, Failure>| check.as_ref().map_or(f64::INFINITY, |it| it.max(RESOLUTION));
    let checked: Vec<_> = checks.iter().map(resolved).collect();
    let mut samples: Vec<_> = checks.into_iter().map(|check| check.map(first_samples)).collect();

    let start = Instant::now();
    let fastest = |samples: &[f64]| samples.iter().copied().fold(f64::INFINITY, f64::min);
    for round in 0..timing.repeat.max(1) {
        let best = samples.iter().flatten().map(|taken| fastest(taken)).fold(quickest.max(RESOLUTION), f64::min);
        let time_left = timing.allowance.saturating_sub(start.elapsed()).as_secs_f64();
        for (candidate, state) in samples.iter_mut().enumerate() {
            let Ok(taken) = state else { continue };
            // Its check counts too, so that one disturbed sample does not put it out.
            let pace = fastest(taken).min(checked[candidate]);
            // One slow spell can span both, as when a process has just started. A second look at a short call is cheap.
            let is_doubtful = taken.len() == 1 && pace < SHORT_CALL;
            let margin = if is_doubtful { SECOND_LOOK_MARGIN } else { 1.03 + 0.25 / taken.len() as f64 };
            let limit = if count == 2 { time_left } else { time_left.min(margin * best) };
            if !taken.is_empty() && (taken.len() > round || pace > limit) {
                continue;
            }
            sleep(timing.cooldown);
            match sampler.sample(candidate, timing.min_time)? {
                Ok(seconds) => {
                    delays[candidate] =
                        sampler.delay().min(if taken.is_empty() { f64::MAX } else { delays[candidate] });
                    taken.push(seconds)
                }
                Err(failure) => *state = Err(failure),
            }
        }
    }
    let outcome = |(state, least_delay): (Result<Vec<f64>, Failure>, f64)| match state.map(|it| Measurement::of(&it)) {
        Ok(measured) => Outcome::Measured(Measurement { spread: measured.spread.max(least_delay), ..measured }),
        Err(failure) => Outcome::Failed(failure),
    };
    Ok(samples.into_iter().zip(delays).map(outcome).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FailureClass;

    struct Scripted {
        seconds: Vec<f64>,
        sampled: Vec<usize>,
        /// What the very first sample is multiplied by.
        disturbance: f64,
    }

    impl Sampler for Scripted {
        fn check(&mut self, candidate: usize) -> Result<Result<f64, Failure>> {
            let seconds = self.seconds[candidate];
            Ok(if seconds.is_nan() { Err(Failure::new(FailureClass::WrongAnswer, "no")) } else { Ok(seconds * 1.5) })
        }

        fn sample(&mut self, candidate: usize, _: Duration) -> Result<Result<f64, Failure>> {
            self.sampled.push(candidate);
            Ok(Ok(self.seconds[candidate] * std::mem::replace(&mut self.disturbance, 1.0)))
        }
    }

    const TIMING: Timing =
        Timing { repeat: 3, min_time: Duration::ZERO, cooldown: Duration::ZERO, allowance: Duration::MAX };

    #[test]
    fn one_disturbed_sample_does_not_decide_a_time() {
        let mut sampler = Scripted { seconds: vec![0.001], sampled: vec![], disturbance: 15.0 };
        assert_eq!(interleave(&mut sampler, 1, &TIMING).unwrap()[0].seconds(), Some(0.001));
    }

    #[test]
    fn a_slow_start_does_not_put_the_first_of_two_equals_out() {
        let mut sampler = Scripted { seconds: vec![0.001; 2], sampled: vec![], disturbance: 2.0 };
        let outcomes = interleave(&mut sampler, 2, &TIMING).unwrap();
        assert_eq!([outcomes[0].seconds(), outcomes[1].seconds()], [Some(0.001); 2]);
    }

    #[test]
    fn the_page_faults_of_a_first_call_do_not_count() {
        /// The first candidate touches new memory.
        struct Faulting;
        impl Sampler for Faulting {
            fn check(&mut self, candidate: usize) -> Result<Result<f64, Failure>> {
                Ok(Ok([0.047, 0.009][candidate]))
            }
            fn sample(&mut self, candidate: usize, _: Duration) -> Result<Result<f64, Failure>> {
                Ok(Ok([0.008, 0.009][candidate]))
            }
        }
        assert_eq!(interleave(&mut Faulting, 2, &TIMING).unwrap()[0].seconds(), Some(0.008));
    }

    #[test]
    fn a_check_within_one_tick_of_the_clock_puts_nobody_out() {
        struct Coarse;
        impl Sampler for Coarse {
            fn check(&mut self, candidate: usize) -> Result<Result<f64, Failure>> {
                Ok(Ok([0.0, 100e-9, 100e-9][candidate]))
            }
            fn sample(&mut self, _: usize, _: Duration) -> Result<Result<f64, Failure>> {
                Ok(Ok(30e-9))
            }
        }
        let has_all_samples = |outcome: &Outcome| matches!(outcome, Outcome::Measured(it) if it.samples == 3);
        assert!(interleave(&mut Coarse, 3, &TIMING).unwrap().iter().all(has_all_samples));
    }

    #[test]
    fn samples_that_were_all_delayed_alike_are_not_taken_for_quiet() {
        /// The delay of the check, and then of each sample.
        struct Busy(Vec<f64>);
        impl Sampler for Busy {
            fn check(&mut self, _: usize) -> Result<Result<f64, Failure>> {
                Ok(Ok(0.043))
            }
            fn sample(&mut self, _: usize, _: Duration) -> Result<Result<f64, Failure>> {
                self.0.remove(0);
                Ok(Ok(0.043))
            }
            fn delay(&self) -> f64 {
                self.0[0]
            }
        }
        let outcomes = interleave(&mut Busy(vec![0.0, 17.0, 16.0, 18.0]), 1, &TIMING).unwrap();
        assert_eq!(outcomes, [Outcome::Measured(Measurement { seconds: 0.043, samples: 3, spread: 16.0 })]);
    }

    #[test]
    fn close_candidates_take_turns_while_wrong_and_hopeless_ones_are_not_timed() {
        let mut sampler =
            Scripted { seconds: vec![0.0010, f64::NAN, 0.00102, 0.003, 4.0], sampled: vec![], disturbance: 1.0 };
        let outcomes = interleave(&mut sampler, 5, &TIMING).unwrap();
        assert_eq!(sampler.sampled, [0, 2, 3, 0, 2, 0, 2]);
        let seconds: Vec<_> = outcomes.iter().map(Outcome::seconds).collect();
        assert_eq!(seconds, [Some(0.0010), None, Some(0.00102), Some(0.003), Some(6.0)]);
    }
}
