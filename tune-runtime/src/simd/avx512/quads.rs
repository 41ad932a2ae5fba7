//! Lanes of four bytes in AVX-512.

use core::arch::x86_64::*;

use super::{F32, F64};
use crate::simd::integers::by_intrinsic;
use crate::simd::{Vector, methods};

crate::simd::quads::x86_quads! {
    _mm512_maddubs_epi16 _mm512_add_epi16 _mm512_shuffle_epi8 _mm512_broadcast_i32x4
    _mm512_unpacklo_epi32 _mm512_unpackhi_epi32 _mm512_unpacklo_epi64 _mm512_unpackhi_epi64 every_fourth
}

#[inline(always)]
unsafe fn every_fourth(at: impl Fn(isize) -> *const __m128i, first: isize) -> __m512i {
    unsafe {
        let two = _mm512_castsi256_si512(_mm256_loadu2_m128i(at(first + 4), at(first)));
        let three = _mm512_inserti32x4::<2>(two, _mm_loadu_si128(at(first + 8)));
        _mm512_inserti32x4::<3>(three, _mm_loadu_si128(at(first + 12)))
    }
}

/// [`Quads::dot_bytes`](crate::simd::Quads::dot_bytes) in one instruction.
///
/// # Safety
/// The CPU has AVX-512 VNNI.
#[inline]
#[target_feature(enable = "avx512vnni")]
#[allow(improper_ctypes_definitions, reason = "only Rust calls it")]
pub unsafe extern "C" fn dot_bytes(sum: F32, unsigned: F32, signed: F32) -> F32 {
    unsafe { F32::from_bits(_mm512_dpbusd_epi32(sum.bits(), unsigned.bits(), signed.bits())) }
}
