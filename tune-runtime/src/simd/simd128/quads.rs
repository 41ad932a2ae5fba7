//! Lanes of four bytes in WebAssembly.

use core::arch::wasm32::*;

use super::{F32, F64, transposed};
use crate::simd::{Quads, Vector, methods};
use crate::tiles::lesser;

impl Quads for F32 {
    methods! {
        fn load_quads(from: *const u8) -> Self = Self::load(from.cast());
        fn look_up_nibbles(self, table: u128) -> Self = Self(i8x16_swizzle(u64x2(table as u64, (table >> 64) as u64), self.0));
        fn gather_four_quads(from: *const u8, stride: isize, count: isize) -> [Self; 4] = {
            let row = |lane: isize| Self::load_quads(from.offset(lesser(lane, count - 1) * stride));
            transposed([row(0), row(1), row(2), row(3)])
        };
        // The even and the odd bytes are widened where they lie, which takes no shuffle.
        fn dot_bytes(self, unsigned: Self, signed: Self) -> Self = {
            let even = i32x4_dot_i16x8(v128_and(unsigned.0, u16x8_splat(0xff)), i16x8_shr(i16x8_shl(signed.0, 8), 8));
            let odd = i32x4_dot_i16x8(u16x8_shr(unsigned.0, 8), i16x8_shr(signed.0, 8));
            Self(i32x4_add(self.0, i32x4_add(even, odd)))
        };
    }
}

impl Quads for F64 {}
