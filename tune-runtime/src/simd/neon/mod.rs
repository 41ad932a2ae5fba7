//! NEON on aarch64.

mod integers;
mod narrow;
mod quads;

use core::arch::aarch64::*;

pub use self::quads::{dot_bytes, dot_signed_bytes};
pub use super::portable::{NarrowOperations, Operations};
use super::{Functions, Shuffles, Transpose, Vector, methods};

crate::simd::pack::packers!(F32, F64);

macro_rules! vector {
    (
        $name:ident($register:ty) = [$element:ty; $lanes:literal],
        $splat:ident $load:ident $store:ident $add:ident $sub:ident $mul:ident $div:ident $fma:ident $sqrt:ident
        $neg:ident $abs:ident $min:ident $max:ident $less:ident $at_most:ident $equal:ident $select:ident,
        $floor:ident $ceil:ident $trunc:ident $round:ident $round_ties_even:ident
    ) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name($register);

        impl Transpose for $name {}
        impl Shuffles for $name {}

        impl Functions for $name {
            methods! {
                fn floor(self, _: impl Fn($element) -> $element) -> Self = Self($floor(self.0));
                fn ceil(self, _: impl Fn($element) -> $element) -> Self = Self($ceil(self.0));
                fn trunc(self, _: impl Fn($element) -> $element) -> Self = Self($trunc(self.0));
                fn round(self, _: impl Fn($element) -> $element) -> Self = Self($round(self.0));
                fn round_ties_even(self, _: impl Fn($element) -> $element) -> Self = Self($round_ties_even(self.0));
            }
        }

        impl Vector for $name {
            type Element = $element;
            const LANES: isize = $lanes;

            methods! {
                fn splat(value: $element) -> Self = Self($splat(value));
                fn load(from: *const $element) -> Self = Self($load(from));
                fn store(self, to: *mut $element) = $store(to, self.0);
                fn add(self, other: Self) -> Self = Self($add(self.0, other.0));
                fn sub(self, other: Self) -> Self = Self($sub(self.0, other.0));
                fn mul(self, other: Self) -> Self = Self($mul(self.0, other.0));
                fn div(self, other: Self) -> Self = Self($div(self.0, other.0));
                fn mul_add(self, factor: Self, term: Self) -> Self = Self($fma(term.0, self.0, factor.0));
                fn neg(self) -> Self = Self($neg(self.0));
                fn abs(self) -> Self = Self($abs(self.0));
                fn sqrt(self, _: impl Fn($element) -> $element) -> Self = Self($sqrt(self.0));
                fn min(self, other: Self) -> Self = Self($min(self.0, other.0));
                fn max(self, other: Self) -> Self = Self($max(self.0, other.0));
                fn min_number(self, number: Self) -> Self = self.min(number);
                fn max_number(self, number: Self) -> Self = self.max(number);
                fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self =
                    Self($select($less(self.0, other.0), then.0, otherwise.0));
                fn if_at_most(self, other: Self, then: Self, otherwise: Self) -> Self =
                    Self($select($at_most(self.0, other.0), then.0, otherwise.0));
                fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self =
                    Self($select($equal(self.0, other.0), then.0, otherwise.0));
            }
        }
    };
}

vector! {
    F32(float32x4_t) = [f32; 4],
    vdupq_n_f32 vld1q_f32 vst1q_f32 vaddq_f32 vsubq_f32 vmulq_f32 vdivq_f32 vfmaq_f32 vsqrtq_f32
    vnegq_f32 vabsq_f32 vminnmq_f32 vmaxnmq_f32 vcltq_f32 vcleq_f32 vceqq_f32 vbslq_f32,
    vrndmq_f32 vrndpq_f32 vrndq_f32 vrndaq_f32 vrndnq_f32
}

vector! {
    F64(float64x2_t) = [f64; 2],
    vdupq_n_f64 vld1q_f64 vst1q_f64 vaddq_f64 vsubq_f64 vmulq_f64 vdivq_f64 vfmaq_f64 vsqrtq_f64
    vnegq_f64 vabsq_f64 vminnmq_f64 vmaxnmq_f64 vcltq_f64 vcleq_f64 vceqq_f64 vbslq_f64,
    vrndmq_f64 vrndpq_f64 vrndq_f64 vrndaq_f64 vrndnq_f64
}
