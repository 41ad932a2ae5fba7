//! AVX2 with FMA and F16C.

mod integers;
mod narrow;
mod quads;
mod shuffles;

use core::arch::x86_64::*;

pub use self::quads::dot_bytes;
use super::{MAX_PACKED_LANES, Transpose, Vector, methods};

crate::simd::pack::packers!(
    #[target_feature(enable = "avx2,fma")]
    F32,
    F64
);

super::narrow_operations::narrow_operations! { extern "C", #[inline] #[target_feature(enable = "avx2,fma")] }
super::operations::operations! {
    extern "C", #[inline] #[target_feature(enable = "avx2,fma")], #[target_feature(enable = "avx2,f16c")]
}

#[inline(always)]
unsafe fn mask_f32(count: isize) -> __m256i {
    unsafe { _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)) }
}

#[inline(always)]
unsafe fn mask_f64(count: isize) -> __m256i {
    unsafe { mask_f32(2 * count) }
}

macro_rules! masked {
    ($element:ty, $load_part:ident $store_part:ident $mask:ident $compare:ident $blend:ident $signs:ident) => {
        methods! {
            fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self =
                Self($blend(otherwise.0, then.0, $compare::<_CMP_LT_OQ>(self.0, other.0)));
            fn if_at_most(self, other: Self, then: Self, otherwise: Self) -> Self =
                Self($blend(otherwise.0, then.0, $compare::<_CMP_LE_OQ>(self.0, other.0)));
            fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self =
                Self($blend(otherwise.0, then.0, $compare::<_CMP_EQ_OQ>(self.0, other.0)));
            fn load_part(from: *const $element, count: isize) -> Self = Self($load_part(from, $mask(count)));
            // A masked store takes dozens of cycles on AMD processors.
            fn store_part(self, to: *mut $element, count: isize) =
                if count == Self::LANES { self.store(to) } else { $store_part(to, $mask(count), self.0) };
            fn has_nan(self) -> bool = $signs($compare::<_CMP_UNORD_Q>(self.0, self.0)) != 0;
        }
    };
}

super::x86::vector! {
    F32(__m256) = [f32; 8], ymm_reg, "avx",
    _mm256_set1_ps _mm256_loadu_ps _mm256_storeu_ps _mm256_stream_ps _mm256_add_ps _mm256_sub_ps _mm256_mul_ps
    _mm256_div_ps _mm256_fmadd_ps _mm256_sqrt_ps _mm256_min_ps _mm256_max_ps _mm256_xor_ps _mm256_andnot_ps,
    masked!(f32, _mm256_maskload_ps _mm256_maskstore_ps mask_f32 _mm256_cmp_ps _mm256_blendv_ps _mm256_movemask_ps);
}

super::x86::vector! {
    F64(__m256d) = [f64; 4], ymm_reg, "avx",
    _mm256_set1_pd _mm256_loadu_pd _mm256_storeu_pd _mm256_stream_pd _mm256_add_pd _mm256_sub_pd _mm256_mul_pd
    _mm256_div_pd _mm256_fmadd_pd _mm256_sqrt_pd _mm256_min_pd _mm256_max_pd _mm256_xor_pd _mm256_andnot_pd,
    masked!(f64, _mm256_maskload_pd _mm256_maskstore_pd mask_f64 _mm256_cmp_pd _mm256_blendv_pd _mm256_movemask_pd);
}

super::x86::rounding!(F32, f32, _mm256_round_ps);
super::x86::rounding!(F64, f64, _mm256_round_pd);

// Loading half registers does the exchange between halves, which spares the shuffle port.
impl Transpose for F32 {
    #[inline(always)]
    unsafe fn load_transposed(rows: &[*const f32; MAX_PACKED_LANES], offset: isize) -> [Self; MAX_PACKED_LANES] {
        unsafe {
            let mut columns = [Self::splat(0.0); MAX_PACKED_LANES];
            for half in [0, 4] {
                let mut quads = [_mm256_setzero_ps(); 4];
                for row in 0..4 {
                    let at = offset + half as isize;
                    quads[row] = _mm256_loadu2_m128(rows[row + 4].offset(at), rows[row].offset(at));
                }
                let [a, b, c, d] = quads;
                let (ab_low, ab_high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                let (cd_low, cd_high) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
                columns[half] = Self(_mm256_shuffle_ps::<0x44>(ab_low, cd_low));
                columns[half + 1] = Self(_mm256_shuffle_ps::<0xee>(ab_low, cd_low));
                columns[half + 2] = Self(_mm256_shuffle_ps::<0x44>(ab_high, cd_high));
                columns[half + 3] = Self(_mm256_shuffle_ps::<0xee>(ab_high, cd_high));
            }
            columns
        }
    }
}

impl Transpose for F64 {
    #[inline(always)]
    unsafe fn load_transposed(rows: &[*const f64; MAX_PACKED_LANES], offset: isize) -> [Self; MAX_PACKED_LANES] {
        unsafe {
            let mut columns = [Self::splat(0.0); MAX_PACKED_LANES];
            for half in [0, 2] {
                let at = offset + half as isize;
                let even = _mm256_loadu2_m128d(rows[2].offset(at), rows[0].offset(at));
                let odd = _mm256_loadu2_m128d(rows[3].offset(at), rows[1].offset(at));
                columns[half] = Self(_mm256_unpacklo_pd(even, odd));
                columns[half + 1] = Self(_mm256_unpackhi_pd(even, odd));
            }
            columns
        }
    }
}
