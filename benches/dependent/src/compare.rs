//! Counts the numbers in which two results differ.

use dependent_kernels::narrow::{Canvas, Rgba};

#[derive(Clone, Copy)]
pub struct Tolerance {
    /// For floats: relative, or absolute below 1.
    pub float: f64,
    pub integer: u128,
    /// How many numbers may be beyond those.
    pub outliers: usize,
}

impl Tolerance {
    pub const ROUNDING: Self = Self { float: 1e-5, integer: 0, outliers: 0 };
}

pub trait Compare {
    fn differences(&self, found: &Self, tolerance: Tolerance) -> usize;
}

macro_rules! compare {
    ($($ty:ty),+ => |$expected:ident, $found:ident, $tolerance:pat_param| $count:expr) => {$(
        impl Compare for $ty {
            fn differences(&self, $found: &Self, $tolerance: Tolerance) -> usize {
                let $expected = self;
                usize::from($count)
            }
        }
    )+};
}

compare!(u8, u16, u32, u64, usize, i16, i32, i64 => |expected, found, tolerance| {
    expected.abs_diff(*found) as u128 > tolerance.integer
});
compare!(f32, f64 => |expected, found, tolerance| {
    let is_close = (expected - found).abs() <= tolerance.float as Self * expected.abs().max(1.0);
    expected != found && !(is_close && expected.is_finite())
});
compare!((), bool, Option<usize> => |expected, found, _| expected != found);
compare!(Rgba => |expected, found, tolerance| expected.0.differences(&found.0, tolerance));
compare!(Canvas => |expected, found, tolerance| expected.pixels.differences(&found.pixels, tolerance));

impl<T: Compare> Compare for [T] {
    fn differences(&self, found: &Self, tolerance: Tolerance) -> usize {
        self.iter().zip(found).map(|(expected, found)| expected.differences(found, tolerance)).sum()
    }
}

impl<T: Compare, const N: usize> Compare for [T; N] {
    fn differences(&self, found: &Self, tolerance: Tolerance) -> usize {
        self[..].differences(found, tolerance)
    }
}

impl<T: Compare> Compare for Vec<T> {
    fn differences(&self, found: &Self, tolerance: Tolerance) -> usize {
        self[..].differences(found, tolerance)
    }
}
