//! Decides whether a variant's result is the default's.
//!
//! Equal values pass. Others pass only if all that differs is floats, within the tolerance. Floats inside other types
//! are found in the `Debug` text, which every type can derive.

use std::format;
use std::string::String;
use std::vec::Vec;

use super::abilities::Floats;

/// The default bound, in units of rounding, before it grows with the number of terms.
const LEAST_ROUNDINGS: f64 = 256.0;
/// Results in `f64` have digits to spare for algorithms that differ by more than the order of a sum.
const WIDE_EPSILON: f64 = 1024.0 * f64::EPSILON;
/// In a result of this many floats, a small one is taken for a sum that cancels.
const MANY: usize = 16;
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
            Tolerance::Default => (epsilon * LEAST_ROUNDINGS.max(8.0 * terms.sqrt()), typical_magnitude(expected)),
        };
        let is_close = |expected: f64, found: f64| {
            let is_same = expected.to_bits() == found.to_bits() || (expected.is_nan() && found.is_nan());
            is_same || (expected.is_finite() && (found - expected).abs() <= relative * expected.abs().max(least_scale))
        };
        match (0..expected.len()).find(|&at| !is_close(expected[at], found[at])) {
            Some(at) => Err(format!("has {} for float {at}, where the default has {}", found[at], expected[at])),
            None => Ok(()),
        }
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
        Judge { tolerance: Tolerance::Default, largest_size: 1.0 }.texts(expected, found).is_ok()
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
