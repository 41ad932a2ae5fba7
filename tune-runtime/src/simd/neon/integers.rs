//! Integer lanes in NEON.

use core::arch::aarch64::*;

use super::{F32, F64};
use crate::simd::integers::{by_intrinsic, load_each, store_each, viewed_as};
use crate::simd::{Integer, Integers, methods};

viewed_as!(F32, int32x4_t, vreinterpretq_s32_f32, vreinterpretq_f32_s32);
viewed_as!(F64, int64x2_t, vreinterpretq_s64_f64, vreinterpretq_f64_s64);

macro_rules! for_both_widths {
    (
        $shift:ident $shift_unsigned:ident $less:ident $equal:ident $select:ident $to_float:ident $to_int:ident
        $to_unsigned:ident $from_unsigned:ident
    ) => {
        methods! {
            fn shift_left(self, count: u32) -> Self =
                Self::from_bits($shift(self.bits(), Self::int_splat(count.into()).bits()));
            fn shift_right(self, count: u32) -> Self =
                Self::from_bits($shift(self.bits(), Self::int_splat(-i64::from(count)).bits()));
            fn shift_right_unsigned(self, count: u32) -> Self =
                Self($from_unsigned($shift_unsigned($to_unsigned(self.0), Self::int_splat(-i64::from(count)).bits())));
            fn int_less(self, other: Self) -> Self = Self($from_unsigned($less(self.bits(), other.bits())));
            fn int_equal(self, other: Self) -> Self = Self($from_unsigned($equal(self.bits(), other.bits())));
            fn blend(self, then: Self, otherwise: Self) -> Self =
                Self($select($to_unsigned(self.0), then.0, otherwise.0));
            fn int_to_float(self) -> Self = Self($to_float(self.bits()));
            fn float_to_int(self) -> Self = Self::from_bits($to_int(self.0));
        }
    };
}

impl Integers for F32 {
    by_intrinsic! {
        int_add = vaddq_s32, int_sub = vsubq_s32, int_mul = vmulq_s32, int_min = vminq_s32, int_max = vmaxq_s32,
        and = vandq_s32, or = vorrq_s32, xor = veorq_s32,
    }

    for_both_widths! {
        vshlq_s32 vshlq_u32 vcltq_s32 vceqq_s32 vbslq_f32 vcvtq_f32_s32 vcvtq_s32_f32
        vreinterpretq_u32_f32 vreinterpretq_f32_u32
    }

    methods! {
        fn dot_pairs(self, other: Self) -> Self = {
            let (left, right) = (vreinterpretq_s16_f32(self.0), vreinterpretq_s16_f32(other.0));
            Self::from_bits(vpaddq_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right)), vmull_high_s16(left, right)))
        };
    }

    #[inline(always)]
    unsafe fn int_load<T: Integer>(from: *const T) -> Self {
        unsafe {
            match const { (size_of::<T>(), T::IS_SIGNED) } {
                (1, _) => {
                    let bytes = vreinterpret_u8_u32(vdup_n_u32(from.cast::<u32>().read_unaligned()));
                    Self::from_bits(vmovl_s16(vget_low_s16(widened::<T>(bytes))))
                }
                (2, true) => Self::from_bits(vmovl_s16(vld1_s16(from.cast()))),
                (2, false) => Self(vreinterpretq_f32_u32(vmovl_u16(vld1_u16(from.cast())))),
                _ => load_each(from),
            }
        }
    }

    #[inline(always)]
    unsafe fn int_store<T: Integer>(self, to: *mut T) {
        unsafe {
            let halves = vmovn_s32(self.bits());
            match const { size_of::<T>() } {
                1 => {
                    let bytes = vreinterpret_u32_s8(vmovn_s16(vcombine_s16(halves, halves)));
                    to.cast::<u32>().write_unaligned(vget_lane_u32::<0>(bytes));
                }
                2 => vst1_s16(to.cast(), halves),
                _ => store_each(self, to),
            }
        }
    }

    #[inline(always)]
    unsafe fn load_pairs<T: Integer>(from: *const T) -> Self {
        unsafe {
            let halves = if size_of::<T>() == 1 { widened::<T>(vld1_u8(from.cast())) } else { vld1q_s16(from.cast()) };
            Self(vreinterpretq_f32_s16(halves))
        }
    }
}

#[inline(always)]
unsafe fn widened<T: Integer>(bytes: uint8x8_t) -> int16x8_t {
    unsafe { if T::IS_SIGNED { vmovl_s8(vreinterpret_s8_u8(bytes)) } else { vreinterpretq_s16_u16(vmovl_u8(bytes)) } }
}

impl Integers for F64 {
    by_intrinsic!(int_add = vaddq_s64, int_sub = vsubq_s64, and = vandq_s64, or = vorrq_s64, xor = veorq_s64);

    for_both_widths! {
        vshlq_s64 vshlq_u64 vcltq_s64 vceqq_s64 vbslq_f64 vcvtq_f64_s64 vcvtq_s64_f64
        vreinterpretq_u64_f64 vreinterpretq_f64_u64
    }
}
