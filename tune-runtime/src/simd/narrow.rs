//! Lanes of 8 and 16 bits, held in a register of `f32`.

use super::{Integer, Shuffles, Vector};

/// One lane of `vector`, as a number of the type `T`.
#[inline(always)]
pub(super) unsafe fn lane<V, T: Integer>(vector: &V, index: isize) -> i64 {
    unsafe { (&raw const *vector).cast::<T>().offset(index).read().extend() }
}

#[inline(always)]
pub(super) unsafe fn from_fn<V: Vector, T: Integer>(lane: impl Fn(isize) -> i64) -> V {
    unsafe {
        let mut vector = V::splat(Default::default());
        for index in 0..(size_of::<V>() / size_of::<T>()) as isize {
            (&raw mut vector).cast::<T>().offset(index).write(T::truncate(lane(index)));
        }
        vector
    }
}

#[inline(always)]
fn saturated<T: Integer>(value: i64) -> i64 {
    let count = 1 << (8 * size_of::<T>());
    let least = if T::IS_SIGNED { -count / 2 } else { 0 };
    value.clamp(least, least + count - 1)
}

/// The numbers from zero up, enough for any register.
#[inline(always)]
pub(super) fn numbers<T>() -> *const T {
    const NUMBERS: ([u8; 64], [u16; 32]) = {
        let (mut numbers, mut at) = (([0; 64], [0; 32]), 0);
        while at < 64 {
            (numbers.0[at], numbers.1[at / 2]) = (at as u8, at as u16 / 2);
            at += 1;
        }
        numbers
    };
    let numbers: &'static _ = &NUMBERS;
    if size_of::<T>() == 1 { numbers.0.as_ptr().cast() } else { numbers.1.as_ptr().cast() }
}

/// Defines operations on two vectors by what they do to one lane of each.
macro_rules! lane_by_lane {
    ($($name:ident: |$left:ident, $right:ident| $value:expr;)*) => {$(
        #[inline]
        unsafe fn $name<T: Integer>(self, other: Self) -> Self {
            unsafe {
                from_fn::<Self, T>(|index| {
                    let ($left, $right) = (lane::<Self, T>(&self, index), lane::<Self, T>(&other, index));
                    $value
                })
            }
        }
    )*};
}

/// A register seen as lanes of `T`, which has 8 or 16 bits. Its sign decides their order, and `narrow_greater`
/// takes only signed ones.
///
/// # Safety of every method
/// As for [`Vector`].
#[allow(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait NarrowLanes: Shuffles<Element = f32> {
    lane_by_lane! {
        narrow_add: |left, right| left + right;
        narrow_sub: |left, right| left - right;
        narrow_min: |left, right| left.min(right);
        narrow_max: |left, right| left.max(right);
        narrow_equal: |left, right| -i64::from(left == right);
        narrow_greater: |left, right| -i64::from(left > right);
        saturating_add: |left, right| saturated::<T>(left + right);
        saturating_sub: |left, right| saturated::<T>(left - right);
    }

    #[inline(always)]
    unsafe fn splat_narrow<T: Integer>(value: i64) -> Self {
        let bits = (1 << (8 * size_of::<T>())) - 1;
        unsafe { Self::int_splat((value & bits) * (0xffff_ffff / bits)) }
    }

    #[inline]
    unsafe fn mul_shorts(self, other: Self) -> Self {
        unsafe { from_fn::<Self, i16>(|at| lane::<Self, i16>(&self, at) * lane::<Self, i16>(&other, at)) }
    }

    /// `then` where the mask `self` is set, and `otherwise` where it is clear.
    #[inline(always)]
    unsafe fn narrow_blend<T: Integer>(self, then: Self, otherwise: Self) -> Self {
        unsafe { then.xor(otherwise).and(self).xor(otherwise) }
    }

    /// A bit for each byte of a mask.
    #[inline]
    unsafe fn byte_signs(self) -> u64 {
        let mut signs = 0;
        for word in 0..Self::LANES / 2 {
            // The product gathers the top bits of eight bytes in its highest byte.
            let tops = unsafe { (&raw const self).cast::<u64>().offset(word).read_unaligned() } & 0x8080_8080_8080_8080;
            signs |= (tops.wrapping_mul(0x0002_0408_1020_4081) >> 56) << (8 * word);
        }
        signs
    }

    /// In lanes of 64 bits, `self` plus the sum of the unsigned `bytes` there, shifted left by at most 8.
    #[inline]
    unsafe fn add_bytes(mut self, bytes: Self, shift: u32) -> Self {
        for word in 0..Self::LANES / 2 {
            unsafe {
                let total = (&raw mut self).cast::<u64>().offset(word);
                let sum: i64 = (0..8).map(|at| lane::<Self, u8>(&bytes, 8 * word + at)).sum();
                total.write_unaligned(total.read_unaligned().wrapping_add((sum as u64) << shift));
            }
        }
        self
    }

    /// Each byte's element of `table`.
    #[inline]
    unsafe fn look_up_bytes(self, table: &[u8; 256]) -> Self {
        unsafe { from_fn::<Self, u8>(|at| table[lane::<Self, u8>(&self, at) as usize].into()) }
    }

    /// Loads a byte into each lane of 16 bits, converted as by `as`.
    #[inline]
    unsafe fn load_widened<T: Integer>(from: *const T) -> Self {
        unsafe { from_fn::<Self, i16>(|at| from.offset(at).read().extend()) }
    }

    /// Stores the low byte of each lane of 16 bits.
    #[inline]
    unsafe fn store_low_bytes(self, to: *mut u8) {
        for at in 0..2 * Self::LANES {
            unsafe { to.offset(at).write(lane::<Self, u16>(&self, at) as u8) };
        }
    }

    /// Loads `count` bytes, and zeros the rest.
    #[inline]
    unsafe fn load_bytes(from: *const u8, count: isize) -> Self {
        unsafe {
            let mut vector = Self::splat(0.0);
            from.copy_to_nonoverlapping((&raw mut vector).cast(), count as usize);
            vector
        }
    }

    #[inline]
    unsafe fn store_bytes(self, to: *mut u8, count: isize) {
        unsafe { to.copy_from_nonoverlapping((&raw const self).cast(), count as usize) }
    }
}

/// Defines [`NarrowLanes`]' operations on two vectors by their intrinsics for `i8`, `u8`, `i16` and `u16`.
#[allow(unused_macros, reason = "some targets have only portable vectors")]
macro_rules! by_type {
    ($($name:ident = $i8:ident $u8:ident $i16:ident $u16:ident;)*) => {$(
        #[inline(always)]
        unsafe fn $name<T: Integer>(self, other: Self) -> Self {
            use core::mem::transmute_copy as cast;
            unsafe {
                match const { (size_of::<T>(), T::IS_SIGNED) } {
                    (1, true) => cast(&$i8(cast(&self), cast(&other))),
                    (1, false) => cast(&$u8(cast(&self), cast(&other))),
                    (_, true) => cast(&$i16(cast(&self), cast(&other))),
                    (_, false) => cast(&$u16(cast(&self), cast(&other))),
                }
            }
        }
    )*};
}
#[allow(unused_imports)]
pub(super) use by_type;
