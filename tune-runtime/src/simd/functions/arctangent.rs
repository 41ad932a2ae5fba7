//! `atan2`.

use super::arithmetic::{format, long_polynomial, number, sign};
use super::constants::Format;
use crate::simd::Integers;

/// `k π/4 ± atan(t)`, from the axis or diagonal that leaves `|t| <= 1/2`. It takes one division.
#[inline(always)]
pub(super) unsafe fn atan2<V: Integers>(y: V, x: V) -> V {
    let &Format { quarter_pi, atan, .. } = format::<V>();
    unsafe {
        let (zero, one, two) = (number::<V>(0.0), number::<V>(1.0), number::<V>(2.0));
        let (width, height) = (x.abs(), y.abs());
        // In this order of operands, a NaN in either reaches one of the two.
        let (short, long) = (height.lesser(width), width.greater(height));
        let gap = long.sub(short);
        // This holds for two zeros, and fails for two infinities.
        let is_near_axis = short.at_most(gap);
        // Halving keeps the sum finite, but would round denormals.
        let scale = one.if_less(long, number(0.5), one);
        let numerator = is_near_axis.blend(short, gap.mul(scale).neg());
        let denominator = is_near_axis.blend(long, short.mul_add(scale, long.mul(scale)));
        let t = short.if_equal(long, zero, numerator.div(denominator));

        let is_steep = width.less(height);
        let t = t.xor(sign(is_steep.xor(x)));
        let from_vertical = is_near_axis.blend(is_steep.blend(zero, two), one);
        let k = two.sub(from_vertical.xor(sign(x)));
        let square = t.mul(t);
        let rest = long_polynomial(square, atan).mul_add(square.mul(t), k.mul(number(quarter_pi[1])));
        k.mul_add(number(quarter_pi[0]), t).add(rest).or(sign(y))
    }
}
