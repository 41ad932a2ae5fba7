//! Decides whether a variant's results are the expected ones.

use std::format;
use std::string::String;
use std::vec::Vec;

/// The bytes of one written slice, or of the returned value.
#[derive(Clone, PartialEq)]
pub(super) struct Output {
    pub argument: Option<usize>,
    pub wide: bool,
    pub bytes: Vec<u8>,
}

pub(super) fn values(bytes: &[u8], wide: bool) -> impl Iterator<Item = f64> {
    bytes.chunks_exact(if wide { 8 } else { 4 }).map(|bytes| match *bytes {
        [a, b, c, d] => f32::from_ne_bytes([a, b, c, d]).into(),
        _ => f64::from_ne_bytes(bytes.try_into().expect("eight bytes")),
    })
}

impl Output {
    /// Names the first element of `found` that `accepts(index, expected, found)` rejects. NaN equals NaN.
    pub fn compare(&self, found: &[u8], accepts: impl Fn(usize, f64, f64) -> bool) -> Result<(), String> {
        let mut pairs = values(&self.bytes, self.wide).zip(values(found, self.wide)).enumerate();
        let differs = |&(index, (expected, found)): &(usize, (f64, f64))| {
            let same = expected.to_bits() == found.to_bits() || (expected.is_nan() && found.is_nan());
            !same && !accepts(index, expected, found)
        };
        let Some((index, (expected, found))) = pairs.find(differs) else { return Ok(()) };
        Err(match self.argument {
            Some(argument) => format!("element {index} of argument {} is {found}, not {expected}", argument + 1),
            None => format!("it returned {found}, not {expected}"),
        })
    }
}

/// How far each element of an output moved when the inputs were nudged by a few units of rounding.
///
/// That grows with the magnitudes of the terms rather than of their sum, as the error of a reordered sum does,
/// so a sum that cancels is not rejected for a small absolute difference.
pub(super) struct Noise {
    moved: Vec<f64>,
    typical: f64,
}

impl Noise {
    pub fn new<'a>(expected: &Output, nudged: impl Iterator<Item = &'a Output>) -> Self {
        let mut moved: Vec<f64> = values(&expected.bytes, expected.wide).map(|_| 0.0).collect();
        for run in nudged {
            let pairs = values(&expected.bytes, expected.wide).zip(values(&run.bytes, run.wide));
            for (most, (expected, nudged)) in moved.iter_mut().zip(pairs) {
                *most = most.max((expected - nudged).abs());
            }
        }
        let changed = || moved.iter().copied().filter(|moved| moved.is_normal());
        let typical = (changed().map(f64::ln).sum::<f64>() / changed().count() as f64).exp();
        Self { typical: if typical.is_nan() { 0.0 } else { typical }, moved }
    }

    pub fn allowance(&self, index: usize) -> f64 {
        8.0 * (self.moved[index] + self.typical)
    }
}
