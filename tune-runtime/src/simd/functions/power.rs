//! `powf`, as `exp2(y log2 |x|)`. The product carries two floats, since `exp2` magnifies its error by its size.

use super::Functions;
use super::arithmetic::{number, residual, sign};
use super::exponential::{clamp, exp2_of_sum};
use super::logarithm::log2_as_sum;

/// An even exponent that acts as infinity does: it takes every base but ±1 to zero or infinity.
const MAX_EXPONENT: f64 = (1u128 << 64) as f64;
/// Past this, `exp2` is zero or infinity in both formats.
const MAX_PRODUCT: f64 = 2048.0;

#[inline(always)]
pub(super) unsafe fn powf<V: Functions>(x: V, y: V) -> V {
    unsafe {
        let (zero, one) = (number::<V>(0.0), number::<V>(1.0));
        let y = clamp(y, [-MAX_EXPONENT, MAX_EXPONENT]);
        let (log, log_low) = log2_as_sum(x.abs());
        let product = y.mul(log);
        let low = y.mul_add(log_low, residual(y, log, product.neg()));
        let size = exp2_of_sum(product, product.abs().if_less(number(MAX_PRODUCT), low, zero));

        let half = y.mul(number(0.5));
        let sign_if_odd = half.if_equal(half.round_ties_even(|lane| lane), zero, sign(x));
        // A set lane of a mask is a NaN.
        let nan_if_negative = number::<V>(f64::NEG_INFINITY).if_less(x, x.less(zero), zero);
        let power = size.or(y.if_equal(y.round_ties_even(|lane| lane), sign_if_odd, nan_if_negative));
        y.if_equal(zero, one, x.if_equal(one, one, power))
    }
}
