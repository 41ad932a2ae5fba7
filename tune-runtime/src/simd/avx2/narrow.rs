//! Lanes of 8 and 16 bits in AVX2.

use core::arch::x86_64::*;

use super::{F32, mask_f32};
use crate::simd::narrow::by_type;
use crate::simd::{Integer, Integers, NarrowLanes, Vector, methods};

impl NarrowLanes for F32 {
    by_type! {
        narrow_add = _mm256_add_epi8 _mm256_add_epi8 _mm256_add_epi16 _mm256_add_epi16;
        narrow_sub = _mm256_sub_epi8 _mm256_sub_epi8 _mm256_sub_epi16 _mm256_sub_epi16;
        narrow_min = _mm256_min_epi8 _mm256_min_epu8 _mm256_min_epi16 _mm256_min_epu16;
        narrow_max = _mm256_max_epi8 _mm256_max_epu8 _mm256_max_epi16 _mm256_max_epu16;
        narrow_equal = _mm256_cmpeq_epi8 _mm256_cmpeq_epi8 _mm256_cmpeq_epi16 _mm256_cmpeq_epi16;
        narrow_greater = _mm256_cmpgt_epi8 _mm256_cmpgt_epi8 _mm256_cmpgt_epi16 _mm256_cmpgt_epi16;
        saturating_add = _mm256_adds_epi8 _mm256_adds_epu8 _mm256_adds_epi16 _mm256_adds_epu16;
        saturating_sub = _mm256_subs_epi8 _mm256_subs_epu8 _mm256_subs_epi16 _mm256_subs_epu16;
    }

    methods! {
        fn mul_shorts(self, other: Self) -> Self = Self::from_bits(_mm256_mullo_epi16(self.bits(), other.bits()));
        fn byte_signs(self) -> u64 = (_mm256_movemask_epi8(self.bits()) as u32).into();
        fn add_bytes(self, bytes: Self, shift: u32) -> Self = {
            let sums = Self::from_bits(_mm256_sad_epu8(bytes.bits(), _mm256_setzero_si256())).shift_left(shift);
            Self::from_bits(_mm256_add_epi64(self.bits(), sums.bits()))
        };
        fn store_low_bytes(self, to: *mut u8) = {
            let low = self.and(Self::int_splat(0x00ff_00ff)).bits();
            _mm_storeu_si128(to.cast(), _mm_packus_epi16(_mm256_castsi256_si128(low), _mm256_extracti128_si256::<1>(low)))
        };
    }

    #[inline(always)]
    unsafe fn splat_narrow<T: Integer>(value: i64) -> Self {
        unsafe {
            Self::from_bits(if size_of::<T>() == 1 {
                _mm256_set1_epi8(value as i8)
            } else {
                _mm256_set1_epi16(value as i16)
            })
        }
    }

    #[inline(always)]
    unsafe fn narrow_blend<T: Integer>(self, then: Self, otherwise: Self) -> Self {
        unsafe { Self::from_bits(_mm256_blendv_epi8(otherwise.bits(), then.bits(), self.bits())) }
    }

    /// Each row of 16 is looked up by the low four bits, and each further bit halves the candidates.
    #[inline(always)]
    unsafe fn look_up_bytes(self, table: &[u8; 256]) -> Self {
        unsafe {
            let (low, mut rows) = (self.and(Self::int_splat(0x0f0f_0f0f)).bits(), [self; 16]);
            for (row, found) in rows.iter_mut().enumerate() {
                let row = _mm256_broadcastsi128_si256(_mm_loadu_si128(table.as_ptr().add(16 * row).cast()));
                *found = Self::from_bits(_mm256_shuffle_epi8(row, low));
            }
            for bit in 4..8 {
                for row in 0..128 >> bit {
                    rows[row] = self.shift_left(7 - bit).narrow_blend::<u8>(rows[2 * row + 1], rows[2 * row]);
                }
            }
            rows[0]
        }
    }

    #[inline(always)]
    unsafe fn load_widened<T: Integer>(from: *const T) -> Self {
        unsafe { Self::load_pairs(from) }
    }

    /// Only whole words can be masked, so the last few bytes are put together by hand.
    #[inline(always)]
    unsafe fn load_bytes(from: *const u8, count: isize) -> Self {
        unsafe {
            let (words, rest) = (count >> 2, count & 3);
            let mut last = 0;
            if rest > 0 {
                for at in [0, rest >> 1, rest - 1] {
                    last |= i64::from(*from.offset(4 * words + at)) << (8 * at);
                }
            }
            let is_last = Self::from_bits(mask_f32(words)).xor(Self::from_bits(mask_f32(words + 1)));
            Self::load_part(from.cast(), words).or(is_last.and(Self::int_splat(last)))
        }
    }
}
