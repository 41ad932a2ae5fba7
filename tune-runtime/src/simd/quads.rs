//! Lanes that each hold a quad: four bytes, with the first in the lowest bits.

use super::Integers;
use crate::tiles::{dot_bytes, lesser, quad};

/// # Safety of every method
/// As for [`Vector`](super::Vector), but that a quad needs no alignment. Lanes have 32 bits, and strides are in bytes.
#[allow(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait Quads: Integers {
    /// Loads `count` lanes, at least one, and repeats the last.
    #[inline(always)]
    unsafe fn gather_quads(from: *const u8, stride: isize, count: isize) -> Self {
        unsafe { Self::int_from_fn(|lane| quad(from.offset(lesser(lane, count - 1) * stride)).into()) }
    }

    #[inline(always)]
    unsafe fn load_quads(from: *const u8) -> Self {
        unsafe { Self::gather_quads(from, 4, Self::LANES) }
    }

    /// [`Self::load_quads`] for `count` lanes, at least one. The others may hold anything.
    #[inline(always)]
    unsafe fn load_quads_part(from: *const u8, count: isize) -> Self {
        unsafe { Self::gather_quads(from, 4, count) }
    }

    /// [`Self::gather_quads`] for four quads in a row.
    #[inline(always)]
    unsafe fn gather_four_quads(from: *const u8, stride: isize, count: isize) -> [Self; 4] {
        unsafe {
            let (second, third, fourth) = (from.add(4), from.add(8), from.add(12));
            [
                Self::gather_quads(from, stride, count),
                Self::gather_quads(second, stride, count),
                Self::gather_quads(third, stride, count),
                Self::gather_quads(fourth, stride, count),
            ]
        }
    }

    /// Adds to each lane the four products of a `u8` and an `i8`.
    #[inline(always)]
    unsafe fn dot_bytes(self, unsigned: Self, signed: Self) -> Self {
        unsafe {
            let [sum, unsigned, signed] = [self, unsigned, signed].map(|vector| move |at| vector.int_lane(at) as u32);
            Self::int_from_fn(|lane| dot_bytes(sum(lane) as i32, unsigned(lane), signed(lane)).into())
        }
    }

    /// In each half of a lane, the sum of two products of a `u8` of `self` and an `i8`. It saturates as an `i16`.
    #[inline(always)]
    unsafe fn dot_byte_pairs(self, signed: Self) -> Self {
        unsafe {
            let half = |lane: isize, mask: u32| {
                let sum = dot_bytes(0, self.int_lane(lane) as u32 & mask, signed.int_lane(lane) as u32);
                i64::from(sum.clamp(i16::MIN.into(), i16::MAX.into()))
            };
            Self::int_from_fn(|lane| half(lane, 0xffff) & 0xffff | half(lane, 0xffff_0000) << 16)
        }
    }

    /// Adds the halves of lanes as `i16`s, which wrap.
    #[inline(always)]
    unsafe fn add_pairs(self, other: Self) -> Self {
        unsafe {
            Self::int_from_fn(|lane| {
                let (left, right) = (self.int_lane(lane), other.int_lane(lane));
                (left + right) & 0xffff | ((left >> 16) + (right >> 16)) << 16
            })
        }
    }

    /// For each byte, which is below 16, the byte of `table` at that place.
    #[inline(always)]
    unsafe fn look_up_nibbles(self, table: u128) -> Self {
        unsafe { Self::int_from_fn(|lane| crate::tiles::look_up_nibbles(self.int_lane(lane) as u32, table).into()) }
    }
}

/// Defines [`Quads`] for x86. `$row` joins the 16 bytes of every fourth lane into a register.
#[allow(unused_macros, reason = "some targets are not x86")]
macro_rules! x86_quads {
    ($multiply:ident $add:ident $shuffle:ident $repeat:ident $low32:ident $high32:ident $low64:ident $high64:ident $row:ident) => {
        impl $crate::simd::Quads for F32 {
            by_intrinsic!(dot_byte_pairs = $multiply, add_pairs = $add);

            methods! {
                fn load_quads(from: *const u8) -> Self = Self::load(from.cast());
                fn load_quads_part(from: *const u8, count: isize) -> Self = Self::load_part(from.cast(), count);
                fn look_up_nibbles(self, table: u128) -> Self =
                    Self::from_bits($shuffle($repeat(_mm_set_epi64x((table >> 64) as i64, table as i64)), self.bits()));
                fn gather_four_quads(from: *const u8, stride: isize, count: isize) -> [Self; 4] = {
                    let at = |lane: isize| from.offset($crate::tiles::lesser(lane, count - 1) * stride).cast();
                    let (a, b, c, d) = ($row(at, 0), $row(at, 1), $row(at, 2), $row(at, 3));
                    let (low, high) = (($low32(a, b), $low32(c, d)), ($high32(a, b), $high32(c, d)));
                    [
                        Self::from_bits($low64(low.0, low.1)),
                        Self::from_bits($high64(low.0, low.1)),
                        Self::from_bits($low64(high.0, high.1)),
                        Self::from_bits($high64(high.0, high.1)),
                    ]
                };
            }
        }

        impl $crate::simd::Quads for F64 {}
    };
}
#[allow(unused_imports)]
pub(super) use x86_quads;
