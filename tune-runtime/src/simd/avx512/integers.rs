//! Integer lanes in AVX-512. The compiler keeps a mask in a mask register where it only feeds a blend.

use core::arch::x86_64::*;

use super::{F32, F64, mask_f32};
use crate::simd::integers::{by_intrinsic, high_product, load_each, store_each, viewed_as};
use crate::simd::{Integer, Integers, Vector, methods};

viewed_as!(F32, __m512i, _mm512_castps_si512, _mm512_castsi512_ps);
viewed_as!(F64, __m512i, _mm512_castpd_si512, _mm512_castsi512_pd);

macro_rules! for_both_widths {
    (
        $integer:ty, $left:ident $right:ident $right_unsigned:ident $less:ident $equal:ident $to_lanes:ident
        $to_mask:ident $blend:ident $to_float:ident $to_int:ident
    ) => {
        by_intrinsic!(and = _mm512_and_si512, or = _mm512_or_si512, xor = _mm512_xor_si512);

        methods! {
            fn shift_left(self, count: u32) -> Self =
                Self::from_bits($left(self.bits(), Self::int_splat(count.into()).bits()));
            fn shift_right(self, count: u32) -> Self =
                Self::from_bits($right(self.bits(), Self::int_splat(count.into()).bits()));
            fn shift_right_unsigned(self, count: u32) -> Self =
                Self::from_bits($right_unsigned(self.bits(), Self::int_splat(count.into()).bits()));
            fn shift_each_right(self, counts: Self) -> Self = Self::from_bits($right_unsigned(self.bits(), counts.bits()));
            fn int_less(self, other: Self) -> Self = Self::from_bits($to_lanes($less(self.bits(), other.bits())));
            fn int_equal(self, other: Self) -> Self = Self::from_bits($to_lanes($equal(self.bits(), other.bits())));
            fn blend(self, then: Self, otherwise: Self) -> Self =
                Self($blend($to_mask(self.bits()), otherwise.0, then.0));
            fn float_to_small_int(self) -> Self = Self::from_bits($to_int(self.0));
            fn int_to_float(self) -> Self = Self($to_float(self.bits()));
            // The instruction gives the least integer for all that does not fit.
            fn float_to_int(self) -> Self = Self::from_bits($to_int(self.0))
                .xor(Self::splat(<$integer>::MIN as Self::Element).neg().at_most(self))
                .and(self.equal(self));
        }
    };
}

impl Integers for F32 {
    by_intrinsic! {
        int_add = _mm512_add_epi32, int_sub = _mm512_sub_epi32, int_mul = _mm512_mullo_epi32,
        int_min = _mm512_min_epi32, int_max = _mm512_max_epi32,
        unsigned_min = _mm512_min_epu32,
        unsigned_max = _mm512_max_epu32, dot_pairs = _mm512_madd_epi16,
    }

    for_both_widths! {
        i32, _mm512_sllv_epi32 _mm512_srav_epi32 _mm512_srlv_epi32 _mm512_cmplt_epi32_mask _mm512_cmpeq_epi32_mask
        _mm512_movm_epi32 _mm512_movepi32_mask _mm512_mask_blend_ps _mm512_cvtepi32_ps _mm512_cvttps_epi32
    }

    methods! {
        fn mul_high(self, other: Self) -> Self = {
            let even = _mm512_srli_epi64::<32>(_mm512_mul_epu32(self.bits(), other.bits()));
            let odd = _mm512_mul_epu32(_mm512_srli_epi64::<32>(self.bits()), _mm512_srli_epi64::<32>(other.bits()));
            Self::from_bits(_mm512_mask_blend_epi32(0xaaaa, even, odd))
        };
        fn half_to_float(self) -> Self = Self(_mm512_cvtph_ps(_mm512_cvtepi32_epi16(self.bits())));
        fn float_to_half(self) -> Self =
            Self::from_bits(_mm512_cvtepu16_epi32(_mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.0)));
    }

    #[inline(always)]
    unsafe fn int_load<T: Integer>(from: *const T) -> Self {
        unsafe {
            Self::from_bits(match const { (size_of::<T>(), T::IS_SIGNED) } {
                (1, true) => _mm512_cvtepi8_epi32(_mm_loadu_si128(from.cast())),
                (1, false) => _mm512_cvtepu8_epi32(_mm_loadu_si128(from.cast())),
                (2, true) => _mm512_cvtepi16_epi32(_mm256_loadu_si256(from.cast())),
                (2, false) => _mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast())),
                _ => return load_each(from),
            })
        }
    }

    #[inline(always)]
    unsafe fn int_load_part<T: Integer>(from: *const T, count: isize) -> Self {
        let mask = mask_f32(count);
        unsafe {
            Self::from_bits(match const { (size_of::<T>(), T::IS_SIGNED) } {
                (1, true) => _mm512_cvtepi8_epi32(_mm_maskz_loadu_epi8(mask, from.cast())),
                (1, false) => _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(mask, from.cast())),
                (2, true) => _mm512_cvtepi16_epi32(_mm256_maskz_loadu_epi16(mask, from.cast())),
                (2, false) => _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(mask, from.cast())),
                _ => return Self::int_gather(from, 1, count),
            })
        }
    }

    #[inline(always)]
    unsafe fn load_pairs_part<T: Integer>(from: *const T, count: isize) -> Self {
        let mask = mask_f32(count);
        unsafe {
            Self::from_bits(match const { (size_of::<T>(), T::IS_SIGNED) } {
                (1, true) => _mm512_cvtepi8_epi16(_mm256_maskz_loadu_epi16(mask, from.cast())),
                (1, false) => _mm512_cvtepu8_epi16(_mm256_maskz_loadu_epi16(mask, from.cast())),
                _ => _mm512_maskz_loadu_epi32(mask, from.cast()),
            })
        }
    }

    #[inline(always)]
    unsafe fn int_store<T: Integer>(self, to: *mut T) {
        unsafe {
            match const { size_of::<T>() } {
                1 => _mm_storeu_si128(to.cast(), _mm512_cvtepi32_epi8(self.bits())),
                2 => _mm256_storeu_si256(to.cast(), _mm512_cvtepi32_epi16(self.bits())),
                _ => store_each(self, to),
            }
        }
    }

    #[inline(always)]
    unsafe fn load_pairs<T: Integer>(from: *const T) -> Self {
        unsafe {
            Self::from_bits(match const { (size_of::<T>(), T::IS_SIGNED) } {
                (1, true) => _mm512_cvtepi8_epi16(_mm256_loadu_si256(from.cast())),
                (1, false) => _mm512_cvtepu8_epi16(_mm256_loadu_si256(from.cast())),
                _ => _mm512_loadu_si512(from.cast()),
            })
        }
    }
}

impl Integers for F64 {
    by_intrinsic! {
        int_add = _mm512_add_epi64, int_sub = _mm512_sub_epi64, int_mul = _mm512_mullo_epi64,
        int_min = _mm512_min_epi64, int_max = _mm512_max_epi64,
        unsigned_min = _mm512_min_epu64,
        unsigned_max = _mm512_max_epu64,
    }

    methods! {
        fn mul_high(self, other: Self) -> Self = high_product(self, other, Self::low_product);
    }

    for_both_widths! {
        i64, _mm512_sllv_epi64 _mm512_srav_epi64 _mm512_srlv_epi64 _mm512_cmplt_epi64_mask _mm512_cmpeq_epi64_mask
        _mm512_movm_epi64 _mm512_movepi64_mask _mm512_mask_blend_pd _mm512_cvtepi64_pd _mm512_cvttpd_epi64
    }
}

impl F64 {
    /// The whole products of the lanes' low 32 bits.
    #[inline(always)]
    unsafe fn low_product(self, other: Self) -> Self {
        unsafe { Self::from_bits(_mm512_mul_epu32(self.bits(), other.bits())) }
    }
}
