//! Lanes of 8 and 16 bits in AVX-512.

use core::arch::x86_64::*;

use super::F32;
use crate::simd::narrow::by_type;
use crate::simd::{Integer, Integers, NarrowLanes, methods};

#[inline(always)]
fn byte_mask(count: isize) -> __mmask64 {
    ((1u128 << count) - 1) as __mmask64
}

/// Defines a comparison whose mask has a whole lane for each bit.
macro_rules! comparison {
    ($name:ident, $bytes:ident, $shorts:ident) => {
        #[inline(always)]
        unsafe fn $name<T: Integer>(self, other: Self) -> Self {
            unsafe {
                Self::from_bits(match const { size_of::<T>() } {
                    1 => _mm512_movm_epi8($bytes(self.bits(), other.bits())),
                    _ => _mm512_movm_epi16($shorts(self.bits(), other.bits())),
                })
            }
        }
    };
}

impl NarrowLanes for F32 {
    by_type! {
        narrow_add = _mm512_add_epi8 _mm512_add_epi8 _mm512_add_epi16 _mm512_add_epi16;
        narrow_sub = _mm512_sub_epi8 _mm512_sub_epi8 _mm512_sub_epi16 _mm512_sub_epi16;
        narrow_min = _mm512_min_epi8 _mm512_min_epu8 _mm512_min_epi16 _mm512_min_epu16;
        narrow_max = _mm512_max_epi8 _mm512_max_epu8 _mm512_max_epi16 _mm512_max_epu16;
        saturating_add = _mm512_adds_epi8 _mm512_adds_epu8 _mm512_adds_epi16 _mm512_adds_epu16;
        saturating_sub = _mm512_subs_epi8 _mm512_subs_epu8 _mm512_subs_epi16 _mm512_subs_epu16;
    }

    comparison!(narrow_equal, _mm512_cmpeq_epi8_mask, _mm512_cmpeq_epi16_mask);
    comparison!(narrow_greater, _mm512_cmpgt_epi8_mask, _mm512_cmpgt_epi16_mask);

    methods! {
        fn mul_shorts(self, other: Self) -> Self = Self::from_bits(_mm512_mullo_epi16(self.bits(), other.bits()));
        fn byte_signs(self) -> u64 = _mm512_movepi8_mask(self.bits());
        fn add_bytes(self, bytes: Self, shift: u32) -> Self = {
            let sums = Self::from_bits(_mm512_sad_epu8(bytes.bits(), _mm512_setzero_si512())).shift_left(shift);
            Self::from_bits(_mm512_add_epi64(self.bits(), sums.bits()))
        };
        fn store_low_bytes(self, to: *mut u8) = _mm256_storeu_si256(to.cast(), _mm512_cvtepi16_epi8(self.bits()));
        fn load_bytes(from: *const u8, count: isize) -> Self =
            Self::from_bits(_mm512_maskz_loadu_epi8(byte_mask(count), from.cast()));
        fn store_bytes(self, to: *mut u8, count: isize) = _mm512_mask_storeu_epi8(to.cast(), byte_mask(count), self.bits());
    }

    #[inline(always)]
    unsafe fn splat_narrow<T: Integer>(value: i64) -> Self {
        unsafe {
            Self::from_bits(if size_of::<T>() == 1 {
                _mm512_set1_epi8(value as i8)
            } else {
                _mm512_set1_epi16(value as i16)
            })
        }
    }

    #[inline(always)]
    unsafe fn narrow_blend<T: Integer>(self, then: Self, otherwise: Self) -> Self {
        unsafe {
            Self::from_bits(match const { size_of::<T>() } {
                1 => _mm512_mask_blend_epi8(_mm512_movepi8_mask(self.bits()), otherwise.bits(), then.bits()),
                _ => _mm512_mask_blend_epi16(_mm512_movepi16_mask(self.bits()), otherwise.bits(), then.bits()),
            })
        }
    }

    /// Permuting bytes takes VBMI, so it fetches the pair of bytes that holds each, for the even ones and the odd ones.
    #[inline(always)]
    unsafe fn look_up_bytes(self, table: &[u8; 256]) -> Self {
        unsafe {
            let quarters = table.as_ptr().cast::<[__m512i; 4]>().read_unaligned();
            let (indices, mut pairs) = (self.bits(), [self.bits(); 2]);
            let halved = [_mm512_srli_epi16::<1>(indices), _mm512_srli_epi16::<9>(indices)];
            for (pair, at) in pairs.iter_mut().zip(halved) {
                let low = _mm512_permutex2var_epi16(quarters[0], at, quarters[1]);
                let high = _mm512_permutex2var_epi16(quarters[2], at, quarters[3]);
                *pair = _mm512_mask_blend_epi16(_mm512_test_epi16_mask(at, _mm512_set1_epi16(64)), low, high);
            }
            let starts = _mm512_broadcast_i32x4(_mm_setr_epi8(0, 0, 2, 2, 4, 4, 6, 6, 8, 8, 10, 10, 12, 12, 14, 14));
            let places = _mm512_or_si512(starts, _mm512_and_si512(indices, _mm512_set1_epi8(1)));
            let even = _mm512_shuffle_epi8(pairs[0], places);
            Self::from_bits(_mm512_mask_shuffle_epi8(even, 0xaaaa_aaaa_aaaa_aaaa, pairs[1], places))
        }
    }

    #[inline(always)]
    unsafe fn load_widened<T: Integer>(from: *const T) -> Self {
        unsafe { Self::load_pairs(from) }
    }
}
