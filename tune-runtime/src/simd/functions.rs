//! Elementary functions and rounding, written once in terms of the other vector operations.

use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LOG2_E};

use super::constants::{DOUBLE, Format, SINGLE, TANH_POLYNOMIAL_END};
use super::{Float, Integers, MAX_LANES};

/// Functions of floats. A lane's result never depends on the other lanes.
///
/// `exp`, `ln`, `tanh`, `sin` and `cos` are within 2 ULP of the true value, with or without fused multiply-add,
/// and treat NaN, infinities, zeros and denormals as `std` does. Rounding is exact.
///
/// `scalar` is `std`'s function of the same name. Only `sin` and `cos` call it, for huge arguments.
///
/// # Safety of every method
/// The CPU has the type's instructions.
#[allow(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait Functions: Integers {
    #[inline(always)]
    unsafe fn exp(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { exp(self) }
    }

    #[inline(always)]
    unsafe fn ln(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe {
            let (zero, infinity) = (number(0.0), number::<Self>(f64::INFINITY));
            let positive = self.if_less(infinity, ln_of_positive(self), self);
            self.if_equal(zero, infinity.neg(), positive).or(self.less(zero))
        }
    }

    #[inline(always)]
    unsafe fn tanh(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe {
            let (size, square, one) = (self.abs(), self.mul(self), number(1.0));
            let small = polynomial(square, format::<Self>().tanh).mul(square).mul_add(size, size);
            let large = Self::sub(one, number::<Self>(2.0).div(exp(size.add(size)).add(one)));
            size.if_less(number(TANH_POLYNOMIAL_END), small, large).or(sign(self))
        }
    }

    #[inline(always)]
    unsafe fn sin(self, scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { mend_huge_angles(self, turned_sine(self.abs(), 0).xor(sign(self)), scalar) }
    }

    #[inline(always)]
    unsafe fn cos(self, scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { mend_huge_angles(self, turned_sine(self.abs(), 1), scalar) }
    }

    #[inline(always)]
    unsafe fn floor(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { floor(self) }
    }

    #[inline(always)]
    unsafe fn ceil(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { floor(self.neg()).neg() }
    }

    #[inline(always)]
    unsafe fn trunc(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { floor(self.abs()).or(sign(self)) }
    }

    /// Halves go away from zero.
    #[inline(always)]
    unsafe fn round(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { floor(half_further(self).abs()).or(sign(self)) }
    }

    #[inline(always)]
    unsafe fn round_ties_even(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { nearest_integer(self) }
    }
}

#[inline(always)]
const fn format<V: Integers>() -> &'static Format {
    if size_of::<V::Element>() == size_of::<f32>() { &SINGLE } else { &DOUBLE }
}

/// The power of two from which floats are one apart. Adding it leaves a rounded number in the lowest bits.
#[inline(always)]
const fn first_without_fraction<V: Integers>() -> f64 {
    (1u64 << format::<V>().fraction_bits) as f64
}

#[inline(always)]
unsafe fn number<V: Integers>(value: f64) -> V {
    unsafe { V::splat(Float::from_f64(value)) }
}

#[inline(always)]
unsafe fn sign<V: Integers>(x: V) -> V {
    unsafe { x.and(number(-0.0)) }
}

#[inline(always)]
unsafe fn polynomial<V: Integers>(x: V, coefficients: &[f64]) -> V {
    unsafe {
        let degree = coefficients.len() - 1;
        let mut sum = number::<V>(coefficients[degree]);
        for power in (0..degree).rev() {
            sum = sum.mul_add(x, number(coefficients[power]));
        }
        sum
    }
}

/// `exp(r) 2ⁿ`, where `x = n ln 2 + r`.
#[inline(always)]
unsafe fn exp<V: Integers>(x: V) -> V {
    let &Format { fraction_bits, bias, exp_range: [least, most], ln_2, exp, .. } = format::<V>();
    unsafe {
        // In this order of operands, NaN passes.
        let x = number::<V>(most).lesser(number::<V>(least).greater(x));
        let shift = number(1.5 * first_without_fraction::<V>() + 2.0 * bias as f64);
        let exponents = x.mul_add(number(LOG2_E), shift);
        let n = exponents.sub(shift);
        let r = n.mul_add(number(-ln_2[1]), n.mul_add(number(-ln_2[0]), x));
        let near_one = polynomial(r, exp).mul_add(r, number(1.0)).mul_add(r, number(1.0));
        // 2ⁿ may be no normal float, but its two halves are, and only the last product rounds or overflows.
        let first_half = exponents.shift_right_unsigned(1).shift_left(fraction_bits);
        let second_half = exponents.shift_left(fraction_bits).int_sub(first_half);
        near_one.mul(first_half).mul(second_half)
    }
}

/// `n ln 2 + 2 atanh(s)`, where `x = (1 + f) 2ⁿ` with `1 + f` between √½ and √2, and `s = f / (2 + f)`.
#[inline(always)]
unsafe fn ln_of_positive<V: Integers>(x: V) -> V {
    let &Format { fraction_bits, bias, ln_2, ln, .. } = format::<V>();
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
        let s = f.div(f.add(number(2.0)));
        let square = s.mul(s);
        // `2 s = f - s f`, so that the largest term is the exact `f`.
        let rest = s.mul_add(polynomial(square, ln).mul_add(square, f.neg()), n.mul(number(ln_2[1])));
        n.mul_add(number(ln_2[0]), f.add(rest))
    }
}

/// `sin(angle + quarter_turns π/2)`, for an angle from 0 to the format's largest.
#[inline(always)]
unsafe fn turned_sine<V: Integers>(angle: V, quarter_turns: u8) -> V {
    let &Format { half_pi_head, half_pi_tail, sin, cos, .. } = format::<V>();
    unsafe {
        let shift = number(first_without_fraction::<V>() + f64::from(quarter_turns));
        let quadrant = angle.mul_add(number(FRAC_2_PI), shift);
        let turns = quadrant.sub(shift);
        let (mut r, mut lost) = (angle, number::<V>(-0.0));
        for &part in half_pi_head {
            r = turns.mul_add(number(-part), r);
        }
        for &part in half_pi_tail {
            let before = r;
            r = turns.mul_add(number(-part), before);
            lost = lost.add(turns.mul_add(number(-part), before.sub(r)));
        }

        let square = r.mul(r);
        let sine = polynomial(square, sin).mul(square).mul_add(r, lost).add(r);
        let drop = polynomial(square, cos).mul_add(square, number(-0.5)).mul_add(square, r.mul(lost).neg());
        let is_even = quadrant.and(V::int_splat(1)).int_equal(V::int_splat(0));
        let second_bit_as_sign = sign(quadrant.shift_left(8 * size_of::<V::Element>() as u32 - 2));
        is_even.blend(sine, drop.add(number(1.0))).xor(second_bit_as_sign)
    }
}

/// `results`, but `scalar` of those angles that are too large for [`turned_sine`].
#[inline(always)]
unsafe fn mend_huge_angles<V: Integers>(angles: V, results: V, scalar: impl Fn(V::Element) -> V::Element) -> V {
    #[cold]
    #[inline(never)]
    fn apply<T: Copy>(lanes: &mut [T], scalar: impl Fn(T) -> T) {
        lanes.iter_mut().for_each(|lane| *lane = scalar(*lane));
    }

    unsafe {
        let is_huge = number::<V>(format::<V>().largest_angle).less(angles.abs());
        // A set lane of a mask is a NaN.
        if !is_huge.has_nan() {
            return results;
        }
        let mut lanes = [V::Element::default(); MAX_LANES];
        angles.store(lanes.as_mut_ptr());
        apply(&mut lanes[..V::LANES as usize], scalar);
        is_huge.blend(V::load(lanes.as_ptr()), results)
    }
}

#[inline(always)]
unsafe fn nearest_integer<V: Integers>(x: V) -> V {
    unsafe {
        let (size, shift) = (x.abs(), number(first_without_fraction::<V>()));
        size.if_less(shift, size.add(shift).sub(shift).or(sign(x)), x)
    }
}

#[inline(always)]
unsafe fn floor<V: Integers>(x: V) -> V {
    unsafe {
        let nearest = nearest_integer(x);
        nearest.sub(x.less(nearest).and(number(1.0)))
    }
}

/// What truncates to `x.round()`. A whole half would carry the float just below 0.5 up to 1.
#[inline(always)]
pub(super) unsafe fn half_further<V: Integers>(x: V) -> V {
    unsafe { x.add(number::<V>(0.5).int_sub(V::int_splat(1)).or(sign(x))) }
}
