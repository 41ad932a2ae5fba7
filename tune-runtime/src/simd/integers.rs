//! Integers and masks, held in a register of floats as bit patterns of the lane's width.

use super::{Float, Vector, convert};
use crate::half;
use crate::tiles::lesser;

/// An integer type of up to 64 bits, as it lies in memory.
pub trait Integer: Copy {
    const IS_SIGNED: bool;

    /// `self as i64`.
    fn extend(self) -> i64;
    /// `value as Self`.
    fn truncate(value: i64) -> Self;
}

macro_rules! integer {
    ($($type:ty),*) => {$(
        impl Integer for $type {
            const IS_SIGNED: bool = <$type>::MIN != 0;

            #[inline(always)]
            fn extend(self) -> i64 {
                self as i64
            }
            #[inline(always)]
            fn truncate(value: i64) -> Self {
                value as Self
            }
        }
    )*};
}
integer!(i8, u8, i16, u16, i32, u32, i64, u64, isize, usize);

/// Defines operations on two vectors by what they do to one lane of each.
macro_rules! lane_by_lane {
    ($($name:ident: |$left:ident, $right:ident| $value:expr;)*) => {$(
        #[inline(always)]
        unsafe fn $name(self, other: Self) -> Self {
            unsafe {
                Self::int_from_fn(|lane| {
                    let ($left, $right) = (self.int_lane(lane), other.int_lane(lane));
                    $value
                })
            }
        }
    )*};
}

/// A register of `f32` seen as `i32`, or of `f64` as `i64`. Arithmetic wraps, and order is signed.
///
/// A mask has all the bits of a lane set or clear.
///
/// # Safety of every method
/// As for [`Vector`]. A shift's `count` is below the bits of a lane.
#[allow(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait Integers: Vector {
    /// Truncates `value` to a lane.
    #[inline(always)]
    unsafe fn int_splat(value: i64) -> Self {
        unsafe { Self::splat(Float::from_pattern(value)) }
    }

    /// One lane, sign-extended.
    #[inline(always)]
    unsafe fn int_lane(self, index: isize) -> i64 {
        unsafe { self.lane(index).pattern() }
    }

    /// Truncates each value to a lane.
    #[inline(always)]
    unsafe fn int_from_fn(lane: impl Fn(isize) -> i64) -> Self {
        unsafe {
            Self::from_fn(
                #[inline(always)]
                |index| Float::from_pattern(lane(index)),
            )
        }
    }

    lane_by_lane! {
        int_add: |left, right| left.wrapping_add(right);
        int_sub: |left, right| left.wrapping_sub(right);
        int_mul: |left, right| left.wrapping_mul(right);
        int_min: |left, right| left.min(right);
        int_max: |left, right| left.max(right);
        unsigned_min: |left, right| (left as u64).min(right as u64) as i64;
        unsigned_max: |left, right| (left as u64).max(right as u64) as i64;
        mul_high: |left, right| crate::division::mul_high(left as u64, right as u64, 8 * size_of::<Self::Element>() as u32) as i64;
        and: |left, right| left & right;
        or: |left, right| left | right;
        xor: |left, right| left ^ right;
        int_less: |left, right| -i64::from(left < right);
        int_equal: |left, right| -i64::from(left == right);
    }

    #[inline(always)]
    unsafe fn shift_left(self, count: u32) -> Self {
        unsafe { Self::int_from_fn(|lane| self.int_lane(lane) << count) }
    }

    /// Shifts the sign in.
    #[inline(always)]
    unsafe fn shift_right(self, count: u32) -> Self {
        unsafe { Self::int_from_fn(|lane| self.int_lane(lane) >> count) }
    }

    /// Shifts zeros in.
    #[inline(always)]
    unsafe fn shift_right_unsigned(self, count: u32) -> Self {
        let lane_bits = u64::MAX >> (64 - 8 * size_of::<Self::Element>());
        unsafe { Self::int_from_fn(|lane| ((self.int_lane(lane) as u64 & lane_bits) >> count) as i64) }
    }

    /// Shifts zeros in, by each lane's own count.
    #[inline(always)]
    unsafe fn shift_each_right(self, counts: Self) -> Self {
        let lane_bits = u64::MAX >> (64 - 8 * size_of::<Self::Element>());
        unsafe { Self::int_from_fn(|lane| ((self.int_lane(lane) as u64 & lane_bits) >> counts.int_lane(lane)) as i64) }
    }

    #[inline(always)]
    unsafe fn int_to_float(self) -> Self {
        unsafe { Self::from_fn(|lane| Float::from_int(self.int_lane(lane))) }
    }

    /// Rust's `as`: it truncates, saturates, and makes 0 of NaN.
    #[inline(always)]
    unsafe fn float_to_int(self) -> Self {
        unsafe { Self::int_from_fn(|lane| self.lane(lane).to_int()) }
    }

    /// [`Self::float_to_int`] for numbers that an `i32` can hold.
    #[inline(always)]
    unsafe fn float_to_small_int(self) -> Self {
        unsafe { self.float_to_int() }
    }

    /// Rust's `as`, to the unsigned integer of the lane's width.
    #[inline(always)]
    unsafe fn float_to_unsigned(self) -> Self {
        unsafe {
            let top_bit = Self::splat(Float::from_f64(-0.0));
            let half = Self::splat(Float::from_f64((1u64 << (8 * size_of::<Self::Element>() - 1)) as f64));
            let (number, is_large) = (self.greater(Self::int_splat(0)), half.at_most(self));
            number.sub(is_large.and(half)).float_to_int().xor(is_large.and(top_bit))
        }
    }

    /// The values of the `f16`s in the low bits of the lanes, whose other bits are clear.
    #[inline(always)]
    unsafe fn half_to_float(self) -> Self {
        unsafe { Self::from_fn(|lane| convert(half::to_f32(self.int_lane(lane) as u16))) }
    }

    /// The reverse, for values that an `f32` can hold.
    #[inline(always)]
    unsafe fn float_to_half(self) -> Self {
        unsafe { Self::int_from_fn(|lane| half::from_f32(convert(self.lane(lane))).into()) }
    }

    /// The mask of `self < other`, as floats.
    #[inline(always)]
    unsafe fn less(self, other: Self) -> Self {
        unsafe { self.if_less(other, Self::int_splat(-1), Self::int_splat(0)) }
    }

    /// The mask of `self <= other`, as floats.
    #[inline(always)]
    unsafe fn at_most(self, other: Self) -> Self {
        unsafe { self.if_at_most(other, Self::int_splat(-1), Self::int_splat(0)) }
    }

    /// The mask of `self == other`, as floats.
    #[inline(always)]
    unsafe fn equal(self, other: Self) -> Self {
        unsafe { self.if_equal(other, Self::int_splat(-1), Self::int_splat(0)) }
    }

    /// `then` where the mask `self` is set, and `otherwise` where it is clear.
    #[inline(always)]
    unsafe fn blend(self, then: Self, otherwise: Self) -> Self {
        unsafe { then.xor(otherwise).and(self).xor(otherwise) }
    }

    /// Loads `LANES` elements, each converted as by `as`.
    #[inline(always)]
    unsafe fn int_load<T: Integer>(from: *const T) -> Self {
        unsafe { load_each(from) }
    }

    /// Loads and converts `count` lanes, at least one, and repeats the last.
    #[inline(always)]
    unsafe fn int_gather<T: Integer>(from: *const T, stride: isize, count: isize) -> Self {
        unsafe { Self::int_from_fn(|lane| from.offset(lesser(lane, count - 1) * stride).read().extend()) }
    }

    /// [`Self::int_load`] for `count` lanes, at least one. The others may hold anything.
    #[inline(always)]
    unsafe fn int_load_part<T: Integer>(from: *const T, count: isize) -> Self {
        unsafe { Self::int_gather(from, 1, count) }
    }

    /// Stores `LANES` elements, each converted as by `as` from a signed lane.
    #[inline(always)]
    unsafe fn int_store<T: Integer>(self, to: *mut T) {
        unsafe { store_each(self, to) }
    }

    /// Loads `2 * LANES` of `i8`, `u8` or `i16`, two to a lane as `i16`s, with the first in the lowest bits.
    #[inline(always)]
    unsafe fn load_pairs<T: Integer>(from: *const T) -> Self {
        unsafe { Self::load_pairs_part(from, Self::LANES) }
    }

    /// [`Self::load_pairs`] for `count` lanes, at least one. The others may hold anything.
    #[inline(always)]
    unsafe fn load_pairs_part<T: Integer>(from: *const T, count: isize) -> Self {
        unsafe {
            let element = |lane: isize, at: isize| from.offset(2 * lesser(lane, count - 1) + at).read().extend();
            Self::int_from_fn(|lane| (element(lane, 0) & 0xffff) | (element(lane, 1) << 16))
        }
    }

    /// In each lane, the dot product of two pairs as [`Self::load_pairs`] makes them.
    #[inline(always)]
    unsafe fn dot_pairs(self, other: Self) -> Self {
        unsafe {
            let half = |pairs: Self, lane: isize, shift: u32| i64::from((pairs.int_lane(lane) >> shift) as i16);
            Self::int_from_fn(|at| half(self, at, 0) * half(other, at, 0) + half(self, at, 16) * half(other, at, 16))
        }
    }
}

/// [`Integers::mul_high`] in lanes of 64 bits, from the whole products of their low halves.
#[allow(dead_code, reason = "only x86 has such products")]
#[inline(always)]
pub(super) unsafe fn high_product<V: Integers>(a: V, b: V, product: unsafe fn(V, V) -> V) -> V {
    unsafe {
        let (a_high, b_high) = (a.shift_right_unsigned(32), b.shift_right_unsigned(32));
        let first = product(a_high, b).int_add(product(a, b).shift_right_unsigned(32));
        let second = product(a, b_high).int_add(first.and(V::int_splat(0xffff_ffff)));
        product(a_high, b_high).int_add(first.shift_right_unsigned(32)).int_add(second.shift_right_unsigned(32))
    }
}

/// [`Integers::int_load`] for widths that have no instruction of their own.
#[inline(always)]
pub(super) unsafe fn load_each<V: Integers, T: Integer>(from: *const T) -> V {
    unsafe {
        if size_of::<T>() == size_of::<V::Element>() {
            V::load(from.cast())
        } else {
            V::int_from_fn(|lane| from.offset(lane).read().extend())
        }
    }
}

/// [`Integers::int_store`] for widths that have no instruction of their own.
#[inline(always)]
pub(super) unsafe fn store_each<V: Integers, T: Integer>(vector: V, to: *mut T) {
    unsafe {
        if size_of::<T>() == size_of::<V::Element>() {
            return vector.store(to.cast());
        }
        for lane in 0..V::LANES {
            to.offset(lane).write(T::truncate(vector.int_lane(lane)));
        }
    }
}

/// Defines [`Integers`]' operations on two vectors by their intrinsics, for a type with `bits` and `from_bits`.
#[allow(unused_macros, reason = "some targets have only portable vectors")]
macro_rules! by_intrinsic {
    ($($name:ident = $intrinsic:ident),* $(,)?) => {
        $crate::simd::methods! {
            $(fn $name(self, other: Self) -> Self = Self::from_bits($intrinsic(self.bits(), other.bits()));)*
        }
    };
}
#[allow(unused_imports)]
pub(super) use by_intrinsic;

/// Gives a vector type `bits` and `from_bits`, which view it as a register of integers.
#[allow(unused_macros, reason = "some targets have only portable vectors")]
macro_rules! viewed_as {
    ($vector:ty, $register:ty, $to_bits:ident, $from_bits:ident) => {
        impl $vector {
            #[inline(always)]
            pub(super) unsafe fn bits(self) -> $register {
                unsafe { $to_bits(self.0) }
            }

            #[inline(always)]
            pub(super) unsafe fn from_bits(bits: $register) -> Self {
                unsafe { Self($from_bits(bits)) }
            }
        }
    };
}
#[allow(unused_imports)]
pub(super) use viewed_as;
