//! Decides whether a variant's result is the default's.
//!
//! Equal values pass. Others pass only if all that differs is floats, within the tolerance. Floats inside other types
//! are found in the `Debug` text, which every type can derive.

use std::format;
use std::string::String;
use std::vec::Vec;

use super::abilities::Floats;

/// The default bound, in units of rounding, before it grows with the number of terms.
const MIN_ROUNDINGS: f64 = 256.0;
/// Results in `f64` have digits to spare for algorithms that differ by more than the order of a sum.
const WIDE_EPSILON: f64 = 1024.0 * f64::EPSILON;
/// In a result of this many floats, a small one is taken for a sum that cancels.
const MANY: usize = 16;
/// The most that the order of a long sum may change it by, as a fraction.
const MAX_DRIFT: f64 = 0.25;
/// Characters shown on either side of a difference.
const CONTEXT: usize = 40;

#[derive(Clone, Copy)]
pub enum Tolerance {
    Default,
    Exact,
    Given(f64),
}

pub struct Judge {
    pub(super) tolerance: Tolerance,
    pub(super) largest_size: f64,
    /// On a stress input, the largest magnitude in its data, unless the variant has a narrower type.
    ///
    /// Long runs of one value make rounding errors add up, and extremes overflow in one order and not in another.
    /// The default suffers from both as much as a variant does, so only gross differences count.
    pub(super) stress_magnitude: Option<f64>,
}

impl Judge {
    /// Each pair holds the expected value and the one found. `text` is asked only if it is needed.
    pub fn compare(
        &self,
        what: &str,
        is_equal: Option<bool>,
        floats: Option<(Floats<'_>, Floats<'_>)>,
        text: impl FnOnce() -> Option<(String, String)>,
    ) -> Result<(), String> {
        // Widening is slow on long results, and most are the same bit for bit.
        if floats.as_ref().is_some_and(|(expected, found)| are_identical(expected, found)) {
            return Ok(());
        }
        let widen = |values: &[f32]| values.iter().copied().map(f64::from).collect::<Vec<_>>();
        let verdict = match floats {
            Some((Floats::Narrow(expected), Floats::Narrow(found))) => {
                self.floats(&widen(expected), &widen(found), true)
            }
            Some((Floats::Wide(expected), Floats::Wide(found))) => self.floats(expected, found, false),
            _ if is_equal == Some(true) => Ok(()),
            _ => text()
                .map_or(Err("differs from the default's".into()), |(expected, found)| self.texts(&expected, &found)),
        };
        verdict.map_err(|reason| format!("{what} {reason}"))
    }

    fn floats(&self, expected: &[f64], found: &[f64], is_narrow: bool) -> Result<(), String> {
        if expected.len() != found.len() {
            return Err(format!("has {} elements, not {}", found.len(), expected.len()));
        }
        let terms = self.largest_size / expected.len() as f64;
        let epsilon = if is_narrow { f32::EPSILON.into() } else { WIDE_EPSILON };
        let (relative, least_scale) = match self.tolerance {
            Tolerance::Exact => (-1.0, f64::MIN_POSITIVE),
            Tolerance::Given(tolerance) => (tolerance, 1.0),
            Tolerance::Default => (epsilon * MIN_ROUNDINGS.max(8.0 * terms.sqrt()), typical_magnitude(expected)),
        };
        let drift = self.drift(expected, is_narrow, relative);
        let is_close = |expected: f64, found: f64| {
            let is_same = expected.to_bits() == found.to_bits() || (expected.is_nan() && found.is_nan());
            let difference = (found - expected).abs();
            is_same
                || (expected.is_finite() && difference <= relative * expected.abs().max(least_scale))
                || drift.is_some_and(|drift| !expected.is_finite() || difference <= drift)
        };
        match (0..expected.len()).find(|&at| !is_close(expected[at], found[at])) {
            Some(at) => Err(format!("has {} for float {at}, where the default has {}", found[at], expected[at])),
            None => Ok(()),
        }
    }

    /// How far another order of operations may move a float on a stress input. `relative` is the bound elsewhere.
    fn drift(&self, expected: &[f64], is_narrow: bool, relative: f64) -> Option<f64> {
        let data = self.stress_magnitude.filter(|_| !matches!(self.tolerance, Tolerance::Exact))?;
        let scale = expected.iter().filter(|value| value.is_finite()).fold(data, |scale, value| scale.max(value.abs()));
        let rounding = if is_narrow { f32::EPSILON.into() } else { f64::EPSILON } / 2.0;
        Some(scale * relative.max(MAX_DRIFT.min(self.largest_size * rounding)))
    }

    fn texts(&self, expected: &str, found: &str) -> Result<(), String> {
        let ((expected_rest, expected), (found_rest, found)) = (split_floats(expected), split_floats(found));
        if expected_rest != found_rest {
            let same = expected_rest.chars().zip(found_rest.chars()).take_while(|(a, b)| a == b).count();
            let excerpt =
                |text: &str| text.chars().skip(same.saturating_sub(CONTEXT)).take(2 * CONTEXT).collect::<String>();
            return Err(format!("has `{}` where the default has `{}`", excerpt(&found_rest), excerpt(&expected_rest)));
        }
        // The values are unequal, so the same text hides the difference, unless NaN explains it.
        if expected == found && !expected.contains(&"NaN") {
            return Err("differs from the default's".into());
        }
        let fits_f32 = |word: &&str| word.parse::<f32>().is_ok_and(|value| format!("{value:?}") == *word);
        let values = |words: &[&str]| words.iter().filter_map(|word| word.parse().ok()).collect::<Vec<f64>>();
        let differing = expected.iter().zip(&found).filter(|(expected, found)| expected != found);
        let is_narrow = differing.flat_map(|(expected, found)| [expected, found]).all(fits_f32);
        self.floats(&values(&expected), &values(&found), is_narrow)
    }
}

fn are_identical(expected: &Floats<'_>, found: &Floats<'_>) -> bool {
    match (expected, found) {
        (Floats::Narrow(a), Floats::Narrow(b)) => a.iter().map(|a| a.to_bits()).eq(b.iter().map(|b| b.to_bits())),
        (Floats::Wide(a), Floats::Wide(b)) => a.iter().map(|a| a.to_bits()).eq(b.iter().map(|b| b.to_bits())),
        _ => false,
    }
}

/// The median magnitude, or zero where there are too few floats to be alike in kind.
fn typical_magnitude(values: &[f64]) -> f64 {
    let mut magnitudes: Vec<_> = values.iter().map(|value| value.abs()).filter(|value| value.is_finite()).collect();
    let middle = magnitudes.len() / 2;
    if magnitudes.len() < MANY { 0.0 } else { *magnitudes.select_nth_unstable_by(middle, f64::total_cmp).1 }
}

/// `Debug` text with `…` for each float outside quotes, and those floats.
fn split_floats(text: &str) -> (String, Vec<&str>) {
    let is_break = |letter: char| !(letter.is_alphanumeric() || "._-".contains(letter));
    let (mut rest, mut floats, mut quote, mut is_escaped) = (String::new(), Vec::new(), None, false);
    for piece in text.split_inclusive(is_break) {
        let word = piece.trim_end_matches(is_break);
        let is_float = quote.is_none() && word.contains(['.', 'e', 'N']) && word.parse::<f64>().is_ok();
        rest.extend([if is_float { "…" } else { word }, &piece[word.len()..]]);
        floats.extend(is_float.then_some(word));
        let mark = piece.chars().last().filter(|_| !(is_escaped && word.is_empty()));
        is_escaped = mark == Some('\\');
        if matches!(mark, Some('"' | '\'')) && (quote.is_none() || quote == mark) {
            quote = quote.xor(mark);
        }
    }
    (rest, floats)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(expected: &str, found: &str) -> bool {
        Judge { tolerance: Tolerance::Default, largest_size: 1.0, stress_magnitude: None }
            .texts(expected, found)
            .is_ok()
    }

    #[test]
    fn a_stress_input_forgives_the_order_of_a_sum_and_nothing_gross() {
        let accepts = |tolerance, stress_magnitude, expected: f64, found: f64| {
            Judge { tolerance, largest_size: 1e6, stress_magnitude }.floats(&[expected], &[found], true).is_ok()
        };
        let stressed = |expected, found| accepts(Tolerance::Default, Some(0.1), expected, found);
        assert!(stressed(100_958.0, 100_000.0) && stressed(1e-9, 0.0) && stressed(f64::INFINITY, 1.0));
        assert!(!stressed(100_000.0, 34_464.0) && !stressed(1.0, f64::INFINITY) && !stressed(1.0, f64::NAN));
        assert!(!accepts(Tolerance::Default, None, 100_958.0, 100_000.0));
        assert!(!accepts(Tolerance::Exact, Some(0.1), 100_958.0, 100_000.0));
    }

    #[test]
    fn only_floats_may_differ_and_only_slightly() {
        assert!(accepts("Stats { mean: 1.0000001, n: 3 }", "Stats { mean: 1.0000002, n: 3 }"));
        assert!(accepts("(NaN, 2)", "(NaN, 2)"));
        assert!(!accepts("Stats { mean: 1.0, n: 3 }", "Stats { mean: 1.01, n: 3 }"));
        assert!(!accepts("(1.0, 100000001)", "(1.0, 100000002)"));
        assert!(!accepts(r#""\" 1.0000001""#, r#""\" 1.0000002""#));
        assert!(!accepts("1.0000000100000002", "1.0000000200000002"));
        assert!(!accepts("Opaque { .. }", "Opaque { .. }"));
    }
}
