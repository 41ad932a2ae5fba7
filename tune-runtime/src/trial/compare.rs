//! Decides whether a variant's results are the expected ones.

use std::format;
use std::string::String;
use std::vec::Vec;

use super::Element;

/// The numbers of one leaf of a written slice, or of a part of the returned value.
#[derive(Clone, PartialEq)]
pub(super) struct Output {
    pub name: &'static str,
    pub element: Element,
    pub bytes: Vec<u8>,
}

impl Output {
    pub fn len(&self) -> usize {
        self.bytes.len() / self.element.bytes()
    }

    fn numbers(&self) -> impl Iterator<Item = &[u8]> {
        self.bytes.chunks_exact(self.element.bytes())
    }

    fn values(&self) -> impl Iterator<Item = f64> {
        self.numbers().map(|bytes| self.element.value(bytes))
    }

    /// Names an element of `found` that differs, after the first `spared` that do.
    ///
    /// A float may differ if `accepts(index, expected, found)`, and NaN equals NaN.
    pub fn compare(
        &self,
        found: &Self,
        spared: usize,
        accepts: impl Fn(usize, f64, f64) -> bool,
    ) -> Result<(), String> {
        let unequal =
            self.numbers().zip(found.numbers()).enumerate().filter(|(_, (expected, found))| expected != found);
        let values =
            unequal.map(|(index, (expected, found))| (index, self.element.value(expected), self.element.value(found)));
        let is_wrong = |&(index, expected, found): &(usize, f64, f64)| {
            !(self.element.is_float() && ((expected.is_nan() && found.is_nan()) || accepts(index, expected, found)))
        };
        match values.filter(is_wrong).nth(spared) {
            Some((index, expected, found)) => {
                Err(format!("element {index} of {} is {found}, not {expected}", self.name))
            }
            None => Ok(()),
        }
    }
}

/// How far each element of an output moved when the inputs were nudged by a few units of rounding.
///
/// That grows with the magnitudes of the terms rather than of their sum, as the error of a reordered sum does,
/// so a sum that cancels is not rejected for a small absolute difference.
pub(super) struct Noise {
    moved: Vec<f64>,
    typical: f64,
    /// Whether an element changed to or from an infinity or NaN, as when rounding errors are divided by each other.
    pub is_chaotic: bool,
}

fn geometric_mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values
        .filter(|value| value.is_normal())
        .fold((0.0, 0.0), |(sum, count), value| (sum + value.abs().ln(), count + 1.0));
    if count > 0.0 { (sum / count).exp() } else { 0.0 }
}

impl Noise {
    pub fn new<'a>(expected: &Output, nudged: impl Iterator<Item = &'a Output>, epsilon: f64) -> Self {
        let (mut moved, mut is_chaotic) = (std::vec![0.0f64; expected.len()], false);
        for run in nudged {
            for (most, (expected, nudged)) in moved.iter_mut().zip(expected.values().zip(run.values())) {
                *most = most.max((expected - nudged).abs());
                let (are_finite, are_nan) =
                    (expected.is_finite() && nudged.is_finite(), expected.is_nan() && nudged.is_nan());
                is_chaotic |= expected != nudged && !are_finite && !are_nan;
            }
        }
        // Integers cannot be nudged, so floats that come from them alone get a few roundings of a typical result.
        let written = expected.values().filter(|&value| value as f32 != POISON as f32);
        let typical = geometric_mean(moved.iter().copied()).max(4.0 * epsilon * geometric_mean(written));
        Self { moved, typical, is_chaotic }
    }

    pub fn allowance(&self, index: usize) -> f64 {
        8.0 * (self.moved[index] + self.typical)
    }
}

/// Marks a float that the kernel has not written. Unlike NaN, it cannot pass for a result.
pub(super) const POISON: f64 = -7.0e29;
