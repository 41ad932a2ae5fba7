//! The error function.

use super::arithmetic::{format, long_polynomial, number, sign};
use super::constants::Format;
use super::exponential::exp2_in_range;
use crate::simd::Integers;

/// A polynomial below 1, and from there `1 - erfc(x)`, since the logarithm of `erfc` is nearly a parabola.
#[inline(always)]
pub(super) unsafe fn erf<V: Integers>(x: V) -> V {
    let &Format { erf, log2_erfc, erf_end, .. } = format::<V>();
    unsafe {
        let (size, one) = (x.abs(), number::<V>(1.0));
        let small = long_polynomial(x.mul(x), erf).mul_add(size, size);
        let past_one = size.lesser(number(erf_end)).sub(one);
        let large = one.sub(exp2_in_range(long_polynomial(past_one, log2_erfc)));
        // NaN fails the comparison, and passes through `small`.
        one.if_at_most(size, large, small).or(sign(x))
    }
}
