//! Integer lanes in WebAssembly.

use core::arch::wasm32::*;

use super::{F32, F64};
use crate::simd::integers::{by_intrinsic, load_each, store_each};
use crate::simd::{Integer, Integers, methods};

macro_rules! for_both_widths {
    ($left:ident $right:ident $right_unsigned:ident) => {
        by_intrinsic!(and = v128_and, or = v128_or, xor = v128_xor);

        methods! {
            fn shift_left(self, count: u32) -> Self = Self($left(self.0, count));
            fn shift_right(self, count: u32) -> Self = Self($right(self.0, count));
            fn shift_right_unsigned(self, count: u32) -> Self = Self($right_unsigned(self.0, count));
            fn blend(self, then: Self, otherwise: Self) -> Self = Self(v128_bitselect(then.0, otherwise.0, self.0));
        }
    };
}

impl Integers for F32 {
    by_intrinsic! {
        int_add = i32x4_add, int_sub = i32x4_sub, int_mul = i32x4_mul, int_min = i32x4_min, int_max = i32x4_max,
        unsigned_min = u32x4_min, unsigned_max = u32x4_max, int_less = i32x4_lt, int_equal = i32x4_eq,
        less = f32x4_lt, at_most = f32x4_le, equal = f32x4_eq, dot_pairs = i32x4_dot_i16x8,
    }

    for_both_widths!(i32x4_shl i32x4_shr u32x4_shr);

    methods! {
        fn int_to_float(self) -> Self = Self(f32x4_convert_i32x4(self.0));
        fn float_to_int(self) -> Self = Self(i32x4_trunc_sat_f32x4(self.0));
        fn mul_high(self, other: Self) -> Self = {
            let (low, high) = (u64x2_extmul_low_u32x4(self.0, other.0), u64x2_extmul_high_u32x4(self.0, other.0));
            Self(i32x4_shuffle::<1, 3, 5, 7>(low, high))
        };
    }

    #[inline(always)]
    unsafe fn int_load<T: Integer>(from: *const T) -> Self {
        unsafe {
            match const { (size_of::<T>(), T::IS_SIGNED) } {
                (1, true) => Self(i32x4_extend_low_i16x8(i16x8_extend_low_i8x16(v128_load32_zero(from.cast())))),
                (1, false) => Self(u32x4_extend_low_u16x8(u16x8_extend_low_u8x16(v128_load32_zero(from.cast())))),
                (2, true) => Self(i32x4_load_extend_i16x4(from.cast())),
                (2, false) => Self(u32x4_load_extend_u16x4(from.cast())),
                _ => load_each(from),
            }
        }
    }

    #[inline(always)]
    unsafe fn int_store<T: Integer>(self, to: *mut T) {
        unsafe {
            match const { size_of::<T>() } {
                1 => {
                    let bytes = i8x16_shuffle::<0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12>(self.0, self.0);
                    v128_store32_lane::<0>(bytes, to.cast());
                }
                2 => v128_store64_lane::<0>(i16x8_shuffle::<0, 2, 4, 6, 0, 2, 4, 6>(self.0, self.0), to.cast()),
                _ => store_each(self, to),
            }
        }
    }

    #[inline(always)]
    unsafe fn load_pairs<T: Integer>(from: *const T) -> Self {
        unsafe {
            Self(match const { (size_of::<T>(), T::IS_SIGNED) } {
                (1, true) => i16x8_load_extend_i8x8(from.cast()),
                (1, false) => u16x8_load_extend_u8x8(from.cast()),
                _ => v128_load(from.cast()),
            })
        }
    }
}

impl Integers for F64 {
    by_intrinsic! {
        int_add = i64x2_add, int_sub = i64x2_sub, int_mul = i64x2_mul, int_less = i64x2_lt, int_equal = i64x2_eq,
        less = f64x2_lt, at_most = f64x2_le, equal = f64x2_eq,
    }

    for_both_widths!(i64x2_shl i64x2_shr u64x2_shr);
}
