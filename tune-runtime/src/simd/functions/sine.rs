//! `sin` and `cos`.

use core::f64::consts::FRAC_2_PI;

use super::arithmetic::{first_without_fraction, format, number, polynomial, sign};
use super::constants::Format;
use super::huge_angles;
use crate::simd::Integers;

/// `sin(angle + quarter_turns π/2)`, for an angle without a sign.
#[inline(always)]
pub(super) unsafe fn turned_sine<V: Integers>(angle: V, quarter_turns: u8) -> V {
    let &Format { largest_angle, sin, cos, .. } = format::<V>();
    unsafe {
        let largest = number::<V>(largest_angle);
        // Testing first leaves nothing in registers for the rare call to spill.
        let (r, lost, quadrant) = if largest.if_less(angle, number(f64::NAN), number(1.0)).has_nan() {
            let (huge_r, huge_lost, huge_quadrant) = huge_angles::reduce(angle);
            let huge_quadrant = huge_quadrant.int_add(V::int_splat(quarter_turns.into()));
            // `reduce` makes NaN of infinity.
            let is_huge = largest.less(angle).and(angle.less(number(f64::INFINITY)));
            let (r, lost, quadrant) = reduce(angle, quarter_turns);
            (is_huge.blend(huge_r, r), is_huge.blend(huge_lost, lost), is_huge.blend(huge_quadrant, quadrant))
        } else {
            reduce(angle, quarter_turns)
        };

        let square = r.mul(r);
        let sine = polynomial(square, sin).mul(square).mul_add(r, lost).add(r);
        let drop = polynomial(square, cos).mul_add(square, number(-0.5)).mul_add(square, r.mul(lost).neg());
        let is_even = quadrant.and(V::int_splat(1)).int_equal(V::int_splat(0));
        let second_bit_as_sign = sign(quadrant.shift_left(8 * size_of::<V::Element>() as u32 - 2));
        is_even.blend(sine, drop.add(number(1.0))).xor(second_bit_as_sign)
    }
}

/// What is left of an angle up to the format's largest, what its rounding lost, and the quadrant in the lowest bits.
#[inline(always)]
unsafe fn reduce<V: Integers>(angle: V, quarter_turns: u8) -> (V, V, V) {
    let &Format { half_pi_head, half_pi_tail, .. } = format::<V>();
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
        (r, lost, quadrant)
    }
}
