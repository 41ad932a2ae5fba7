//! `powf`, as `exp2(y log2 |x|)`. The product carries two floats, since `exp2` magnifies its error by its size.

use super::arithmetic::{number, residual, sign};
use super::exponential::{clamp, exp2_of_sum};
use super::logarithm::log2_as_sum;
use crate::simd::Integers;

/// An even exponent that acts as infinity does: it takes every base but ±1 to zero or infinity.
const MAX_EXPONENT: f64 = (1u128 << 64) as f64;
/// Past this, `exp2` is zero or infinity in both formats.
const MAX_PRODUCT: f64 = 2048.0;

/// It is given the integers nearest to `exponent` and to its half.
#[inline(always)]
pub(super) unsafe fn powf<V: Integers>(x: V, exponent: V, [rounded, rounded_half]: [V; 2]) -> V {
    unsafe {
        let (zero, one) = (number::<V>(0.0), number::<V>(1.0));
        let y = clamp(exponent, [-MAX_EXPONENT, MAX_EXPONENT]);
        let (log, log_low) = log2_as_sum(x.abs());
        let product = y.mul(log);
        let low = y.mul_add(log_low, residual(y, log, product.neg()));
        let size = exp2_of_sum(product, product.abs().if_less(number(MAX_PRODUCT), low, zero));

        let sign_if_odd = exponent.mul(number(0.5)).if_equal(rounded_half, zero, sign(x));
        // A set lane of a mask is a NaN.
        let nan_if_negative = number::<V>(f64::NEG_INFINITY).if_less(x, x.less(zero), zero);
        let power = size.or(exponent.if_equal(rounded, sign_if_odd, nan_if_negative));
        y.if_equal(zero, one, x.if_equal(one, one, power))
    }
}
