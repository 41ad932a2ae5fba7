//! Integer lanes in AVX2.

use core::arch::x86_64::*;

use super::{F32, F64};
use crate::simd::integers::{by_intrinsic, high_product, load_each, store_each, viewed_as};
use crate::simd::{Integer, Integers, Vector, methods};

viewed_as!(F32, __m256i, _mm256_castps_si256, _mm256_castsi256_ps);
viewed_as!(F64, __m256i, _mm256_castpd_si256, _mm256_castsi256_pd);

impl Integers for F32 {
    by_intrinsic! {
        int_add = _mm256_add_epi32, int_sub = _mm256_sub_epi32, int_mul = _mm256_mullo_epi32,
        int_min = _mm256_min_epi32, int_max = _mm256_max_epi32, int_equal = _mm256_cmpeq_epi32,
        unsigned_min = _mm256_min_epu32,
        unsigned_max = _mm256_max_epu32,
        and = _mm256_and_si256, or = _mm256_or_si256, xor = _mm256_xor_si256, dot_pairs = _mm256_madd_epi16,
    }

    methods! {
        fn int_less(self, other: Self) -> Self = Self::from_bits(_mm256_cmpgt_epi32(other.bits(), self.bits()));
        fn shift_left(self, count: u32) -> Self =
            Self::from_bits(_mm256_sllv_epi32(self.bits(), _mm256_set1_epi32(count as i32)));
        fn shift_right(self, count: u32) -> Self =
            Self::from_bits(_mm256_srav_epi32(self.bits(), _mm256_set1_epi32(count as i32)));
        fn shift_right_unsigned(self, count: u32) -> Self =
            Self::from_bits(_mm256_srlv_epi32(self.bits(), _mm256_set1_epi32(count as i32)));
        fn mul_high(self, other: Self) -> Self = {
            let even = _mm256_srli_epi64::<32>(_mm256_mul_epu32(self.bits(), other.bits()));
            let odd = _mm256_mul_epu32(_mm256_srli_epi64::<32>(self.bits()), _mm256_srli_epi64::<32>(other.bits()));
            Self::from_bits(_mm256_blend_epi32::<0xaa>(even, odd))
        };
        fn float_to_small_int(self) -> Self = Self::from_bits(_mm256_cvttps_epi32(self.0));
        fn shift_each_right(self, counts: Self) -> Self = Self::from_bits(_mm256_srlv_epi32(self.bits(), counts.bits()));
        fn int_to_float(self) -> Self = Self(_mm256_cvtepi32_ps(self.bits()));
        fn half_to_float(self) -> Self = {
            let (low, high) = (_mm256_castsi256_si128(self.bits()), _mm256_extracti128_si256::<1>(self.bits()));
            Self(_mm256_cvtph_ps(_mm_packus_epi32(low, high)))
        };
        fn float_to_half(self) -> Self =
            Self::from_bits(_mm256_cvtepu16_epi32(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.0)));
        // The instruction gives `i32::MIN` for all that does not fit.
        fn float_to_int(self) -> Self = Self::from_bits(_mm256_cvttps_epi32(self.0))
            .xor(Self::splat(-(i32::MIN as f32)).at_most(self))
            .and(self.equal(self));
        fn less(self, other: Self) -> Self = Self(_mm256_cmp_ps::<_CMP_LT_OQ>(self.0, other.0));
        fn at_most(self, other: Self) -> Self = Self(_mm256_cmp_ps::<_CMP_LE_OQ>(self.0, other.0));
        fn equal(self, other: Self) -> Self = Self(_mm256_cmp_ps::<_CMP_EQ_OQ>(self.0, other.0));
        fn blend(self, then: Self, otherwise: Self) -> Self = Self(_mm256_blendv_ps(otherwise.0, then.0, self.0));
    }

    #[inline(always)]
    unsafe fn int_load<T: Integer>(from: *const T) -> Self {
        unsafe {
            Self::from_bits(match const { (size_of::<T>(), T::IS_SIGNED) } {
                (1, true) => _mm256_cvtepi8_epi32(_mm_loadu_si64(from.cast())),
                (1, false) => _mm256_cvtepu8_epi32(_mm_loadu_si64(from.cast())),
                (2, true) => _mm256_cvtepi16_epi32(_mm_loadu_si128(from.cast())),
                (2, false) => _mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast())),
                _ => return load_each(from),
            })
        }
    }

    #[inline(always)]
    unsafe fn int_store<T: Integer>(self, to: *mut T) {
        unsafe {
            match const { size_of::<T>() } {
                1 => {
                    let (low, high) = self.bytes_of_each_half(0x0c08_0400);
                    _mm_storeu_si64(to.cast(), _mm_unpacklo_epi32(low, high));
                }
                2 => {
                    let (low, high) = self.bytes_of_each_half(0x0d0c_0908_0504_0100);
                    _mm_storeu_si128(to.cast(), _mm_unpacklo_epi64(low, high));
                }
                _ => store_each(self, to),
            }
        }
    }

    #[inline(always)]
    unsafe fn load_pairs<T: Integer>(from: *const T) -> Self {
        unsafe {
            Self::from_bits(match const { (size_of::<T>(), T::IS_SIGNED) } {
                (1, true) => _mm256_cvtepi8_epi16(_mm_loadu_si128(from.cast())),
                (1, false) => _mm256_cvtepu8_epi16(_mm_loadu_si128(from.cast())),
                _ => _mm256_loadu_si256(from.cast()),
            })
        }
    }
}

impl F32 {
    /// Each half of the register, starting with the bytes whose positions are the bytes of `positions`.
    #[inline(always)]
    unsafe fn bytes_of_each_half(self, positions: i64) -> (__m128i, __m128i) {
        unsafe {
            let picked = _mm256_shuffle_epi8(self.bits(), _mm256_set1_epi64x(positions));
            (_mm256_castsi256_si128(picked), _mm256_extracti128_si256::<1>(picked))
        }
    }
}

impl Integers for F64 {
    by_intrinsic! {
        int_add = _mm256_add_epi64, int_sub = _mm256_sub_epi64, int_equal = _mm256_cmpeq_epi64,
        and = _mm256_and_si256, or = _mm256_or_si256, xor = _mm256_xor_si256,
    }

    methods! {
        fn int_mul(self, other: Self) -> Self = {
            let crossed = self.shift_right_unsigned(32).low_product(other);
            let crossed = crossed.int_add(other.shift_right_unsigned(32).low_product(self));
            self.low_product(other).int_add(crossed.shift_left(32))
        };
        fn int_less(self, other: Self) -> Self = Self::from_bits(_mm256_cmpgt_epi64(other.bits(), self.bits()));
        fn mul_high(self, other: Self) -> Self = high_product(self, other, Self::low_product);
        fn float_to_small_int(self) -> Self = Self::from_bits(_mm256_cvtepi32_epi64(_mm256_cvttpd_epi32(self.0)));
        fn int_min(self, other: Self) -> Self = self.int_less(other).blend(self, other);
        fn int_max(self, other: Self) -> Self = self.int_less(other).blend(other, self);
        fn shift_left(self, count: u32) -> Self =
            Self::from_bits(_mm256_sllv_epi64(self.bits(), _mm256_set1_epi64x(count.into())));
        fn shift_right_unsigned(self, count: u32) -> Self =
            Self::from_bits(_mm256_srlv_epi64(self.bits(), _mm256_set1_epi64x(count.into())));
        fn shift_right(self, count: u32) -> Self = {
            let moved_sign = Self::int_splat(i64::MIN).shift_right_unsigned(count);
            self.shift_right_unsigned(count).xor(moved_sign).int_sub(moved_sign)
        };
        fn less(self, other: Self) -> Self = Self(_mm256_cmp_pd::<_CMP_LT_OQ>(self.0, other.0));
        fn at_most(self, other: Self) -> Self = Self(_mm256_cmp_pd::<_CMP_LE_OQ>(self.0, other.0));
        fn equal(self, other: Self) -> Self = Self(_mm256_cmp_pd::<_CMP_EQ_OQ>(self.0, other.0));
        fn blend(self, then: Self, otherwise: Self) -> Self = Self(_mm256_blendv_pd(otherwise.0, then.0, self.0));
    }
}

impl F64 {
    /// The whole products of the lanes' low 32 bits.
    #[inline(always)]
    unsafe fn low_product(self, other: Self) -> Self {
        unsafe { Self::from_bits(_mm256_mul_epu32(self.bits(), other.bits())) }
    }
}
