//! Lanes of four bytes in NEON. Stable Rust has no intrinsics for the dot products.

use core::arch::aarch64::*;
use core::arch::asm;

use super::{F32, F64};
use crate::simd::{Quads, methods};
use crate::tiles::lesser;

impl Quads for F32 {
    methods! {
        fn load_quads(from: *const u8) -> Self = Self(vreinterpretq_f32_u8(vld1q_u8(from)));
        fn look_up_nibbles(self, table: u128) -> Self =
            Self(vreinterpretq_f32_u8(vqtbl1q_u8(vld1q_u8(table.to_le_bytes().as_ptr()), vreinterpretq_u8_f32(self.0))));
        fn gather_four_quads(from: *const u8, stride: isize, count: isize) -> [Self; 4] = {
            let row = |lane: isize| Self::load_quads(from.offset(lesser(lane, count - 1) * stride)).0;
            let (a, b, c, d) = (row(0), row(1), row(2), row(3));
            let (low, high) = ((vzip1q_f32(a, c), vzip1q_f32(b, d)), (vzip2q_f32(a, c), vzip2q_f32(b, d)));
            [
                Self(vzip1q_f32(low.0, low.1)),
                Self(vzip2q_f32(low.0, low.1)),
                Self(vzip1q_f32(high.0, high.1)),
                Self(vzip2q_f32(high.0, high.1)),
            ]
        };
        // A product of a `u8` and an `i8` fits an `i16`.
        fn dot_bytes(self, unsigned: Self, signed: Self) -> Self = {
            let (unsigned, signed) = (vreinterpretq_u8_f32(unsigned.0), vreinterpretq_s8_f32(signed.0));
            let low = vmulq_s16(vreinterpretq_s16_u16(vmovl_u8(vget_low_u8(unsigned))), vmovl_s8(vget_low_s8(signed)));
            let high = vmulq_s16(vreinterpretq_s16_u16(vmovl_high_u8(unsigned)), vmovl_high_s8(signed));
            Self::from_bits(vaddq_s32(self.bits(), vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(high))))
        };
    }
}

impl Quads for F64 {}

macro_rules! dot_product {
    ($(#[$doc:meta])* $name:ident, $feature:literal, $instruction:literal) => {
        $(#[$doc])*
        ///
        /// # Safety
        #[doc = concat!("The CPU has `", $feature, "`.")]
        #[inline]
        #[target_feature(enable = $feature)]
        pub unsafe fn $name(mut sum: F32, left: F32, right: F32) -> F32 {
            unsafe {
                asm!(
                    concat!($instruction, " {0:v}.4s, {1:v}.16b, {2:v}.16b"),
                    inout(vreg) sum.0, in(vreg) left.0, in(vreg) right.0,
                    options(pure, nomem, nostack, preserves_flags),
                )
            };
            sum
        }
    };
}

dot_product! {
    /// [`Quads::dot_bytes`] in one instruction.
    dot_bytes, "i8mm", "usdot"
}

dot_product! {
    /// [`Quads::dot_bytes`] with both operands signed.
    dot_signed_bytes, "dotprod", "sdot"
}
