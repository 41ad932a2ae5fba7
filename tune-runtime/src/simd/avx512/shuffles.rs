//! Moves between lanes in AVX-512.

use core::arch::x86_64::*;

use super::{F32, F64, mask_f32, mask_f64};
use crate::simd::{Integer, Integers, Shuffles, Vector, methods};

impl Shuffles for F32 {
    methods! {
        fn permute(self, other: Self, source: impl Fn(isize) -> isize) -> Self =
            Self(_mm512_permutex2var_ps(self.0, Self::int_from_fn(|lane| source(lane) as i64).bits(), other.0));
        fn signs(self) -> u64 = _mm512_movepi32_mask(self.bits()).into();
        // Merging into `self` avoids a false dependence on AMD processors.
        fn compress(self, kept: u64) -> Self = Self(_mm512_mask_compress_ps(self.0, kept as u16, self.0));
        fn look_up(self, table: *const f32) -> Self = Self(_mm512_i32gather_ps::<4>(self.bits(), table));
    }

    #[inline(always)]
    unsafe fn int_store_part<T: Integer>(self, to: *mut T, count: isize) {
        unsafe {
            match const { size_of::<T>() } {
                1 => _mm_mask_storeu_epi8(to.cast(), mask_f32(count), _mm512_cvtepi32_epi8(self.bits())),
                2 => _mm256_mask_storeu_epi16(to.cast(), mask_f32(count), _mm512_cvtepi32_epi16(self.bits())),
                4 => self.store_part(to.cast(), count),
                _ => {
                    let (low, high) =
                        (_mm512_castsi512_si256(self.bits()), _mm512_extracti64x4_epi64::<1>(self.bits()));
                    let mask = mask_f32(count);
                    _mm512_mask_storeu_epi64(to.cast(), mask as u8, _mm512_cvtepi32_epi64(low));
                    _mm512_mask_storeu_epi64(to.wrapping_add(8).cast(), (mask >> 8) as u8, _mm512_cvtepi32_epi64(high));
                }
            }
        }
    }
}

impl Shuffles for F64 {
    methods! {
        fn permute(self, other: Self, source: impl Fn(isize) -> isize) -> Self =
            Self(_mm512_permutex2var_pd(self.0, Self::int_from_fn(|lane| source(lane) as i64).bits(), other.0));
        fn signs(self) -> u64 = _mm512_movepi64_mask(self.bits()).into();
        fn compress(self, kept: u64) -> Self = Self(_mm512_mask_compress_pd(self.0, kept as u8, self.0));
        fn look_up(self, table: *const f64) -> Self = Self(_mm512_i64gather_pd::<8>(self.bits(), table));
    }

    #[inline(always)]
    unsafe fn int_store_part<T: Integer>(self, to: *mut T, count: isize) {
        unsafe {
            match const { size_of::<T>() } {
                1 => _mm_mask_storeu_epi8(to.cast(), mask_f32(count), _mm512_cvtepi64_epi8(self.bits())),
                2 => _mm_mask_storeu_epi16(to.cast(), mask_f64(count), _mm512_cvtepi64_epi16(self.bits())),
                4 => _mm256_mask_storeu_epi32(to.cast(), mask_f64(count), _mm512_cvtepi64_epi32(self.bits())),
                _ => self.store_part(to.cast(), count),
            }
        }
    }
}
