//! The small steps that the functions share: constants, signs, polynomials and unrounded products.

use super::constants::{DOUBLE, Format, SINGLE};
use crate::simd::{Float, Integers};

#[inline(always)]
pub(super) const fn format<V: Integers>() -> &'static Format {
    if size_of::<V::Element>() == size_of::<f32>() { &SINGLE } else { &DOUBLE }
}

/// The power of two from which floats are one apart. Adding it leaves a rounded number in the lowest bits.
#[inline(always)]
pub(super) const fn first_without_fraction<V: Integers>() -> f64 {
    (1u64 << format::<V>().fraction_bits) as f64
}

#[inline(always)]
pub(super) unsafe fn number<V: Integers>(value: f64) -> V {
    unsafe { V::splat(Float::from_f64(value)) }
}

#[inline(always)]
pub(super) unsafe fn sign<V: Integers>(x: V) -> V {
    unsafe { x.and(number(-0.0)) }
}

#[inline(always)]
pub(super) unsafe fn polynomial<V: Integers>(x: V, coefficients: &[f64]) -> V {
    unsafe {
        let degree = coefficients.len() - 1;
        let mut sum = number::<V>(coefficients[degree]);
        for power in (0..degree).rev() {
            sum = sum.mul_add(x, number(coefficients[power]));
        }
        sum
    }
}

/// [`polynomial`] with its even and odd powers in separate chains, since one long chain leaves the CPU waiting.
///
/// The two lowest powers decide the rounding error, so they stay in one chain. It takes at least four coefficients.
#[inline(always)]
pub(super) unsafe fn long_polynomial<V: Integers>(x: V, coefficients: &[f64]) -> V {
    unsafe {
        let (square, degree) = (x.mul(x), coefficients.len() - 1);
        let (mut higher, mut lower) = (number::<V>(coefficients[degree]), number::<V>(coefficients[degree - 1]));
        for power in (2..degree - 1).rev() {
            (higher, lower) = (lower, higher.mul_add(square, number(coefficients[power])));
        }
        higher.mul_add(x, lower).mul_add(x, number(coefficients[1])).mul_add(x, number(coefficients[0]))
    }
}

/// `a b + term` without rounding the product, for a `term` that cancels most of it.
#[inline(always)]
pub(super) unsafe fn residual<V: Integers>(a: V, b: V, term: V) -> V {
    unsafe {
        if is_fused::<V>() {
            return a.mul_add(b, term);
        }
        // Products of half-length parts are exact.
        let upper_half = V::int_splat(-1 << (format::<V>().fraction_bits / 2 + 1));
        let (a_high, b_high) = (a.and(upper_half), b.and(upper_half));
        let (a_low, b_low) = (a.sub(a_high), b.sub(b_high));
        a_low.mul_add(b_low, a_low.mul_add(b_high, a_high.mul_add(b_low, a_high.mul_add(b_high, term))))
    }
}

/// Whether `mul_add` rounds once, which shows in `(1 + ε)(1 - ε) - 1`. The optimiser makes a constant of it.
#[inline(always)]
unsafe fn is_fused<V: Integers>() -> bool {
    let epsilon = 1.0 / first_without_fraction::<V>();
    unsafe { number::<V>(1.0 + epsilon).mul_add(number(1.0 - epsilon), number(-1.0)).lane(0).to_f64() != 0.0 }
}
