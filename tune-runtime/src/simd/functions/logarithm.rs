//! Logarithms, from `ln(1 + f) = 2 atanh(s)` with `s = f / (2 + f)`.

use core::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use super::arithmetic::{first_without_fraction, format, number, polynomial, residual};
use super::constants::Format;
use crate::simd::Integers;

#[inline(always)]
pub(super) unsafe fn ln<V: Integers>(x: V) -> V {
    let ln_2 = format::<V>().ln_2;
    unsafe {
        let (n, f, s) = reduce(x);
        let rest = s.mul_add(slope_of_rest(f, s), n.mul(number(ln_2[1])));
        with_limits(x, n.mul_add(number(ln_2[0]), f.add(rest))).or(x.less(number(0.0)))
    }
}

#[inline(always)]
pub(super) unsafe fn log2<V: Integers>(x: V) -> V {
    unsafe {
        let (n, f, s) = reduce(x);
        // One `f` is kept out of the product with log₂ e, so that the largest term stays exact.
        let rest = s.mul(number(LOG2_E)).mul_add(slope_of_rest(f, s), f.mul(number(LOG2_E_LESS_ONE)));
        with_limits(x, n.add(f.add(rest))).or(x.less(number(0.0)))
    }
}

/// `LOG2_E - 1.0` would lack its last two bits.
const LOG2_E_LESS_ONE: f64 = 0.4426950408889634;

/// `log2(x)` as a sum of two floats, for an `x` without a sign. The second means nothing unless the first is finite.
///
/// It is `n + k w`, where `k = s (2/3) log₂ e` and `w = 3 atanh(s) / s = 3 + s² + ...`, whose first terms are exact.
#[inline(always)]
pub(super) unsafe fn log2_as_sum<V: Integers>(x: V) -> (V, V) {
    let &Format { two_thirds_log2_e: [factor, factor_low], atanh_tail, .. } = format::<V>();
    unsafe {
        let (n, f, s) = reduce(x);
        let (square, three) = (s.mul(s), number::<V>(3.0));
        let fourth = square.mul(square);
        let tail = polynomial(square, atanh_tail);
        let w = tail.mul_add(fourth, square.add(three));
        let w_low = tail.mul_add(fourth, residual(s, s, three.sub(w)));
        let k = s.mul(number(factor));
        let k_low = s.mul_add(number(factor_low), residual(s, number(factor), k.neg()));

        // The rounding of `s` costs the natural logarithm `remainder / (1 + s)`.
        let remainder = residual(s.neg(), f, s.mul_add(number(-2.0), f));
        let slope = s.mul_add(number(-LOG2_E), number(LOG2_E));
        let correction = remainder.mul(slope.mul_add(square.add(fourth), slope));

        let product = k.mul(w);
        let product_low = k.mul_add(w_low, k_low.mul_add(w, correction)).add(residual(k, w, product.neg()));
        let sum = n.add(product);
        (with_limits(x, sum), n.sub(sum).add(product).add(product_low))
    }
}

/// `n`, `f` and `s`, where a positive `x` is `(1 + f) 2ⁿ` with `1 + f` between √½ and √2.
#[inline(always)]
unsafe fn reduce<V: Integers>(x: V) -> (V, V, V) {
    let &Format { fraction_bits, bias, .. } = format::<V>();
    unsafe {
        let (one, root) = (number::<V>(1.0), number::<V>(FRAC_1_SQRT_2));
        let scale = number(first_without_fraction::<V>());
        let is_denormal = x.less(V::int_splat(1 << fraction_bits));
        let normal = x.mul(is_denormal.blend(scale, one));
        // The exponent of these bits steps up at √2 rather than at 2.
        let moved = normal.int_add(one.int_sub(root));
        let excess = scale.add(number(bias as f64)).add(is_denormal.and(number(fraction_bits.into())));
        let n = moved.shift_right_unsigned(fraction_bits).or(scale).sub(excess);
        let f = moved.and(V::int_splat((1 << fraction_bits) - 1)).int_add(root).sub(one);
        (n, f, f.div(f.add(number(2.0))))
    }
}

/// `(ln(1 + f) - f) / s`. Since `2 s = f - s f`, the largest term of the logarithm can be the exact `f`.
#[inline(always)]
unsafe fn slope_of_rest<V: Integers>(f: V, s: V) -> V {
    unsafe {
        let square = s.mul(s);
        polynomial(square, format::<V>().ln).mul_add(square, f.neg())
    }
}

/// `logarithm`, but the logarithm of `x` where that is zero, infinity or NaN.
#[inline(always)]
unsafe fn with_limits<V: Integers>(x: V, logarithm: V) -> V {
    unsafe {
        let infinity = number::<V>(f64::INFINITY);
        x.if_equal(number(0.0), infinity.neg(), x.if_less(infinity, logarithm, x))
    }
}
