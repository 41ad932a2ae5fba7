//! The 128-bit vectors of WebAssembly.

mod integers;
mod narrow;
mod quads;

use core::arch::wasm32::*;

pub use super::portable::{NarrowOperations, Operations};
use super::{Functions, MAX_PACKED_LANES, Shuffles, Transpose, Vector, methods};

crate::simd::pack::packers!(F32, F64);

macro_rules! vector {
    (
        $name:ident = [$element:ty; $lanes:literal],
        $splat:ident $add:ident $sub:ident $mul:ident $div:ident $sqrt:ident $neg:ident $abs:ident $min:ident $max:ident
        $less:ident $at_most:ident $equal:ident $differ:ident $signs:ident,
        $floor:ident $ceil:ident $trunc:ident $round_ties_even:ident
    ) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name(v128);

        impl $name {
            #[inline(always)]
            unsafe fn bits(self) -> v128 {
                self.0
            }

            #[inline(always)]
            unsafe fn from_bits(bits: v128) -> Self {
                Self(bits)
            }
        }

        impl Shuffles for $name {
            methods! {
                fn signs(self) -> u64 = $signs(self.0).into();
            }
        }

        impl Functions for $name {
            methods! {
                fn floor(self, _: impl Fn($element) -> $element) -> Self = Self($floor(self.0));
                fn ceil(self, _: impl Fn($element) -> $element) -> Self = Self($ceil(self.0));
                fn trunc(self, _: impl Fn($element) -> $element) -> Self = Self($trunc(self.0));
                fn round_ties_even(self, _: impl Fn($element) -> $element) -> Self = Self($round_ties_even(self.0));
            }
        }

        impl Vector for $name {
            type Element = $element;
            const LANES: isize = $lanes;

            methods! {
                fn splat(value: $element) -> Self = Self($splat(value));
                fn load(from: *const $element) -> Self = Self(v128_load(from.cast()));
                fn store(self, to: *mut $element) = v128_store(to.cast(), self.0);
                fn add(self, other: Self) -> Self = Self($add(self.0, other.0));
                fn sub(self, other: Self) -> Self = Self($sub(self.0, other.0));
                fn mul(self, other: Self) -> Self = Self($mul(self.0, other.0));
                fn div(self, other: Self) -> Self = Self($div(self.0, other.0));
                fn neg(self) -> Self = Self($neg(self.0));
                fn abs(self) -> Self = Self($abs(self.0));
                fn sqrt(self, _: impl Fn($element) -> $element) -> Self = Self($sqrt(self.0));
                // These return their first operand unless the second beats it. `min` proper takes x86 eight instructions.
                fn lesser(self, other: Self) -> Self = Self($min(other.0, self.0));
                fn greater(self, other: Self) -> Self = Self($max(other.0, self.0));
                fn has_nan(self) -> bool = v128_any_true($differ(self.0, self.0));
                fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self =
                    Self(v128_bitselect(then.0, otherwise.0, $less(self.0, other.0)));
                fn if_at_most(self, other: Self, then: Self, otherwise: Self) -> Self =
                    Self(v128_bitselect(then.0, otherwise.0, $at_most(self.0, other.0)));
                fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self =
                    Self(v128_bitselect(then.0, otherwise.0, $equal(self.0, other.0)));
            }
        }
    };
}

vector! {
    F32 = [f32; 4],
    f32x4_splat f32x4_add f32x4_sub f32x4_mul f32x4_div f32x4_sqrt f32x4_neg f32x4_abs f32x4_pmin f32x4_pmax
    f32x4_lt f32x4_le f32x4_eq f32x4_ne i32x4_bitmask,
    f32x4_floor f32x4_ceil f32x4_trunc f32x4_nearest
}

vector! {
    F64 = [f64; 2],
    f64x2_splat f64x2_add f64x2_sub f64x2_mul f64x2_div f64x2_sqrt f64x2_neg f64x2_abs f64x2_pmin f64x2_pmax
    f64x2_lt f64x2_le f64x2_eq f64x2_ne i64x2_bitmask,
    f64x2_floor f64x2_ceil f64x2_trunc f64x2_nearest
}

/// The columns of a square of 32-bit lanes.
#[inline(always)]
fn transposed([a, b, c, d]: [F32; 4]) -> [F32; 4] {
    let (low, high) = (i32x4_shuffle::<0, 4, 1, 5>, i32x4_shuffle::<2, 6, 3, 7>);
    let (lows, highs) = ((low(a.0, c.0), low(b.0, d.0)), (high(a.0, c.0), high(b.0, d.0)));
    [F32(low(lows.0, lows.1)), F32(high(lows.0, lows.1)), F32(low(highs.0, highs.1)), F32(high(highs.0, highs.1))]
}

impl Transpose for F32 {
    methods! {
        fn load_transposed(rows: &[*const f32; MAX_PACKED_LANES], offset: isize) -> [Self; MAX_PACKED_LANES] = {
            let row = |number: usize| Self::load(rows[number].offset(offset));
            let [a, b, c, d] = transposed([row(0), row(1), row(2), row(3)]);
            [a, b, c, d, a, b, c, d]
        };
    }
}

impl Transpose for F64 {}
