//! Rounding to integers, for vectors that have no instruction for it.

use super::arithmetic::{first_without_fraction, number, sign};
use crate::simd::Integers;

#[inline(always)]
pub(super) unsafe fn nearest_integer<V: Integers>(x: V) -> V {
    unsafe {
        let (size, shift) = (x.abs(), number(first_without_fraction::<V>()));
        size.if_less(shift, size.add(shift).sub(shift).or(sign(x)), x)
    }
}

#[inline(always)]
pub(super) unsafe fn floor<V: Integers>(x: V) -> V {
    unsafe {
        let nearest = nearest_integer(x);
        nearest.sub(x.less(nearest).and(number(1.0)))
    }
}

/// What truncates to `x.round()`. A whole half would carry the float just below 0.5 up to 1.
#[inline(always)]
pub(in crate::simd) unsafe fn half_further<V: Integers>(x: V) -> V {
    unsafe { x.add(number::<V>(0.5).int_sub(V::int_splat(1)).or(sign(x))) }
}
