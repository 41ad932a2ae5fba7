//! `exp`, `exp2` and `tanh`.

use core::f64::consts::{LN_2, LOG2_E};

use super::arithmetic::{first_without_fraction, format, long_polynomial, number, polynomial, residual, sign};
use super::constants::{Format, TANH_POLYNOMIAL_END};
use crate::simd::Integers;

/// `exp(r) 2ⁿ`, where `x = n ln 2 + r`.
#[inline(always)]
pub(super) unsafe fn exp<V: Integers>(x: V) -> V {
    let &Format { exp_range, ln_2, exp, .. } = format::<V>();
    unsafe {
        let (x, shift) = (clamp(x, exp_range), exponent_shift::<V>());
        let exponents = x.mul_add(number(LOG2_E), shift);
        let n = exponents.sub(shift);
        let r = n.mul_add(number(-ln_2[1]), n.mul_add(number(-ln_2[0]), x));
        scale(polynomial(r, exp).mul_add(r, number(1.0)).mul_add(r, number(1.0)), exponents)
    }
}

#[inline(always)]
pub(super) unsafe fn exp2<V: Integers>(x: V) -> V {
    unsafe {
        let (exponents, r) = split_exponent(x);
        scale(exp2_of_fraction(r), exponents)
    }
}

/// [`exp2`] in fewer steps, for an `x` that is not NaN and whose result is a normal float.
#[inline(always)]
pub(super) unsafe fn exp2_in_range<V: Integers>(x: V) -> V {
    unsafe {
        let shift = number(1.5 * first_without_fraction::<V>());
        let exponents = x.add(shift);
        exp2_of_fraction(x.sub(exponents.sub(shift))).int_add(exponents.shift_left(format::<V>().fraction_bits))
    }
}

/// `exp2(high + low)` for a tiny `low`. It is within half an ULP before its last rounding, so exact results stay exact.
#[inline(always)]
pub(super) unsafe fn exp2_of_sum<V: Integers>(high: V, low: V) -> V {
    unsafe {
        let (exponents, r) = split_exponent(high);
        let (r, one, ln_2) = (r.add(low), number::<V>(1.0), number(LN_2));
        let linear = r.mul_add(ln_2, one);
        let rest = long_polynomial(r, format::<V>().exp2).mul_add(r.mul(r), residual(r, ln_2, one.sub(linear)));
        scale(linear.add(rest), exponents)
    }
}

#[inline(always)]
pub(super) unsafe fn tanh<V: Integers>(x: V) -> V {
    unsafe {
        let (size, square, one) = (x.abs(), x.mul(x), number(1.0));
        let small = polynomial(square, format::<V>().tanh).mul(square).mul_add(size, size);
        let large = V::sub(one, number::<V>(2.0).div(exp(size.add(size)).add(one)));
        size.if_less(number(TANH_POLYNOMIAL_END), small, large).or(sign(x))
    }
}

/// In this order of operands, NaN passes.
#[inline(always)]
pub(super) unsafe fn clamp<V: Integers>(x: V, [least, most]: [f64; 2]) -> V {
    unsafe { number::<V>(most).lesser(number::<V>(least).greater(x)) }
}

#[inline(always)]
unsafe fn exp2_of_fraction<V: Integers>(r: V) -> V {
    unsafe { long_polynomial(r, format::<V>().exp2).mul_add(r, number(LN_2)).mul_add(r, number(1.0)) }
}

/// The integer nearest to `x` as [`scale`] takes it, and the rest of `x`.
#[inline(always)]
unsafe fn split_exponent<V: Integers>(x: V) -> (V, V) {
    unsafe {
        let (x, shift) = (clamp(x, format::<V>().exp2_range), exponent_shift::<V>());
        let exponents = x.add(shift);
        (exponents, x.sub(exponents.sub(shift)))
    }
}

/// Adding this rounds to an integer, and leaves that plus twice the bias in the lowest bits.
#[inline(always)]
unsafe fn exponent_shift<V: Integers>() -> V {
    unsafe { number(1.5 * first_without_fraction::<V>() + 2.0 * format::<V>().bias as f64) }
}

/// `near_one 2ⁿ`, where `exponents` is `n` plus [`exponent_shift`].
#[inline(always)]
unsafe fn scale<V: Integers>(near_one: V, exponents: V) -> V {
    let fraction_bits = format::<V>().fraction_bits;
    unsafe {
        // 2ⁿ may be no normal float, but its two halves are, and only the last product rounds or overflows.
        let first_half = exponents.shift_right_unsigned(1).shift_left(fraction_bits);
        let second_half = exponents.shift_left(fraction_bits).int_sub(first_half);
        near_one.mul(first_half).mul(second_half)
    }
}
