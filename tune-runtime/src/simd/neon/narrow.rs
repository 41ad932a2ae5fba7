//! Lanes of 8 and 16 bits in NEON.

use core::arch::aarch64::*;

use super::F32;
use crate::simd::narrow::by_type;
use crate::simd::{Integer, Integers, NarrowLanes, methods};

impl NarrowLanes for F32 {
    by_type! {
        narrow_add = vaddq_s8 vaddq_u8 vaddq_s16 vaddq_u16;
        narrow_sub = vsubq_s8 vsubq_u8 vsubq_s16 vsubq_u16;
        narrow_min = vminq_s8 vminq_u8 vminq_s16 vminq_u16;
        narrow_max = vmaxq_s8 vmaxq_u8 vmaxq_s16 vmaxq_u16;
        narrow_equal = vceqq_s8 vceqq_u8 vceqq_s16 vceqq_u16;
        narrow_greater = vcgtq_s8 vcgtq_u8 vcgtq_s16 vcgtq_u16;
        saturating_add = vqaddq_s8 vqaddq_u8 vqaddq_s16 vqaddq_u16;
        saturating_sub = vqsubq_s8 vqsubq_u8 vqsubq_s16 vqsubq_u16;
    }

    methods! {
        fn mul_shorts(self, other: Self) -> Self =
            Self(vreinterpretq_f32_s16(vmulq_s16(vreinterpretq_s16_f32(self.0), vreinterpretq_s16_f32(other.0))));
        fn add_bytes(self, bytes: Self, shift: u32) -> Self = {
            let sums = Self(vreinterpretq_f32_u32(vpaddlq_u16(vpaddlq_u8(vreinterpretq_u8_f32(bytes.0))))).shift_left(shift);
            Self(vreinterpretq_f32_u64(vpadalq_u32(vreinterpretq_u64_f32(self.0), vreinterpretq_u32_f32(sums.0))))
        };
        // An index past a quarter of the table keeps what was found before.
        fn look_up_bytes(self, table: &[u8; 256]) -> Self = {
            let (indices, mut found) = (vreinterpretq_u8_f32(self.0), vdupq_n_u8(0));
            for start in [0, 64, 128, 192] {
                let quarter = vld1q_u8_x4(table.as_ptr().add(start));
                found = vqtbx4q_u8(found, quarter, vsubq_u8(indices, vdupq_n_u8(start as u8)));
            }
            Self(vreinterpretq_f32_u8(found))
        };
        fn store_low_bytes(self, to: *mut u8) = vst1_u8(to, vmovn_u16(vreinterpretq_u16_f32(self.0)));
    }

    #[inline(always)]
    unsafe fn load_widened<T: Integer>(from: *const T) -> Self {
        unsafe { Self::load_pairs(from) }
    }
}
