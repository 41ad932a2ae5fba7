//! Lanes of four bytes in AVX2.

use core::arch::x86_64::*;

use super::{F32, F64};
use crate::simd::integers::by_intrinsic;
use crate::simd::{Vector, methods};

crate::simd::quads::x86_quads! {
    _mm256_maddubs_epi16 _mm256_add_epi16 _mm256_shuffle_epi8 _mm256_broadcastsi128_si256
    _mm256_unpacklo_epi32 _mm256_unpackhi_epi32 _mm256_unpacklo_epi64 _mm256_unpackhi_epi64 every_fourth
}

#[inline(always)]
unsafe fn every_fourth(at: impl Fn(isize) -> *const __m128i, first: isize) -> __m256i {
    unsafe { _mm256_loadu2_m128i(at(first + 4), at(first)) }
}

/// [`Quads::dot_bytes`](crate::simd::Quads::dot_bytes) in one instruction.
///
/// # Safety
/// The CPU has AVX-VNNI.
#[inline]
#[target_feature(enable = "avxvnni")]
#[allow(improper_ctypes_definitions, reason = "only Rust calls it")]
pub unsafe extern "C" fn dot_bytes(sum: F32, unsigned: F32, signed: F32) -> F32 {
    unsafe { F32::from_bits(_mm256_dpbusd_avx_epi32(sum.bits(), unsigned.bits(), signed.bits())) }
}
