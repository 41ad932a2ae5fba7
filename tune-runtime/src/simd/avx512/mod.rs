//! AVX-512 F, DQ, VL and BW.

mod integers;
mod narrow;
mod quads;
mod shuffles;

use core::arch::x86_64::*;

pub use self::quads::dot_bytes;
// Packing is bound by memory, and panels are often narrower than these registers.
pub use super::avx2::{pack_f32, pack_f64};
use super::{Vector, methods};

super::narrow_operations::narrow_operations! { extern "C", #[inline] #[target_feature(enable = "avx512bw,avx512dq")] }
super::operations::operations! {
    extern "C", #[inline] #[target_feature(enable = "avx512bw,avx512dq")], #[target_feature(enable = "avx512bw,avx512vl")]
}

#[inline(always)]
fn mask_f32(count: isize) -> __mmask16 {
    ((1u32 << count) - 1) as __mmask16
}

#[inline(always)]
fn mask_f64(count: isize) -> __mmask8 {
    mask_f32(count) as __mmask8
}

macro_rules! masked {
    ($element:ty, $load_part:ident $store_part:ident $mask:ident $compare:ident $blend:ident) => {
        methods! {
            fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self =
                Self($blend($compare::<_CMP_LT_OQ>(self.0, other.0), otherwise.0, then.0));
            fn if_at_most(self, other: Self, then: Self, otherwise: Self) -> Self =
                Self($blend($compare::<_CMP_LE_OQ>(self.0, other.0), otherwise.0, then.0));
            fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self =
                Self($blend($compare::<_CMP_EQ_OQ>(self.0, other.0), otherwise.0, then.0));
            fn load_part(from: *const $element, count: isize) -> Self = Self($load_part($mask(count), from));
            fn store_part(self, to: *mut $element, count: isize) = $store_part(to, $mask(count), self.0);
            fn first(self, count: isize, rest: Self) -> Self = Self($blend($mask(count), rest.0, self.0));
            fn has_nan(self) -> bool = $compare::<_CMP_UNORD_Q>(self.0, self.0) != 0;
        }
    };
}

super::x86::vector! {
    F32(__m512) = [f32; 16], zmm_reg, "avx512f",
    _mm512_set1_ps _mm512_loadu_ps _mm512_storeu_ps _mm512_stream_ps _mm512_add_ps _mm512_sub_ps _mm512_mul_ps
    _mm512_div_ps _mm512_fmadd_ps _mm512_sqrt_ps _mm512_min_ps _mm512_max_ps _mm512_xor_ps _mm512_andnot_ps,
    masked!(f32, _mm512_maskz_loadu_ps _mm512_mask_storeu_ps mask_f32 _mm512_cmp_ps_mask _mm512_mask_blend_ps);
}

super::x86::vector! {
    F64(__m512d) = [f64; 8], zmm_reg, "avx512f",
    _mm512_set1_pd _mm512_loadu_pd _mm512_storeu_pd _mm512_stream_pd _mm512_add_pd _mm512_sub_pd _mm512_mul_pd
    _mm512_div_pd _mm512_fmadd_pd _mm512_sqrt_pd _mm512_min_pd _mm512_max_pd _mm512_xor_pd _mm512_andnot_pd,
    masked!(f64, _mm512_maskz_loadu_pd _mm512_mask_storeu_pd mask_f64 _mm512_cmp_pd_mask _mm512_mask_blend_pd);
}

super::x86::rounding!(F32, f32, _mm512_roundscale_ps);
super::x86::rounding!(F64, f64, _mm512_roundscale_pd);
