//! Lanes of 8 and 16 bits in WebAssembly.

use core::arch::wasm32::*;

use super::F32;
use crate::simd::narrow::by_type;
use crate::simd::{Integer, Integers, NarrowLanes, methods};

impl NarrowLanes for F32 {
    by_type! {
        narrow_add = i8x16_add u8x16_add i16x8_add u16x8_add;
        narrow_sub = i8x16_sub u8x16_sub i16x8_sub u16x8_sub;
        narrow_min = i8x16_min u8x16_min i16x8_min u16x8_min;
        narrow_max = i8x16_max u8x16_max i16x8_max u16x8_max;
        narrow_equal = i8x16_eq u8x16_eq i16x8_eq u16x8_eq;
        narrow_greater = i8x16_gt u8x16_gt i16x8_gt u16x8_gt;
        saturating_add = i8x16_add_sat u8x16_add_sat i16x8_add_sat u16x8_add_sat;
        saturating_sub = i8x16_sub_sat u8x16_sub_sat i16x8_sub_sat u16x8_sub_sat;
    }

    methods! {
        fn mul_shorts(self, other: Self) -> Self = Self(i16x8_mul(self.0, other.0));
        fn byte_signs(self) -> u64 = i8x16_bitmask(self.0).into();
        fn add_bytes(self, bytes: Self, shift: u32) -> Self = {
            let halves = u32x4_extadd_pairwise_u16x8(u16x8_extadd_pairwise_u8x16(bytes.0));
            let sums = u64x2_shr(i64x2_add(halves, i64x2_shl(halves, 32)), 32);
            Self(i64x2_add(self.0, i64x2_shl(sums, shift)))
        };
        fn store_low_bytes(self, to: *mut u8) = {
            let bytes = i8x16_shuffle::<0, 2, 4, 6, 8, 10, 12, 14, 0, 2, 4, 6, 8, 10, 12, 14>(self.0, self.0);
            v128_store64_lane::<0>(bytes, to.cast())
        };
    }

    #[inline(always)]
    unsafe fn load_widened<T: Integer>(from: *const T) -> Self {
        unsafe { Self::load_pairs(from) }
    }
}
