//! The methods that AVX2 and AVX-512 spell alike but for the names of their intrinsics.

/// Defines a vector. `$rest` are the methods that need masks, in which the two differ.
macro_rules! vector {
    (
        $name:ident($register:ty) = [$element:ty; $lanes:literal], $class:ident, $feature:literal,
        $splat:ident $load:ident $store:ident $stream:ident $add:ident $sub:ident $mul:ident $div:ident
        $fma:ident $sqrt:ident $min:ident $max:ident $xor:ident $and_not:ident,
        $($rest:tt)*
    ) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name($register);

        impl Vector for $name {
            type Element = $element;
            const LANES: isize = $lanes;

            #[inline]
            #[target_feature(enable = $feature)]
            unsafe fn pin(mut self) -> Self {
                unsafe { core::arch::asm!("/* {0} */", inout($class) self.0, options(nostack, preserves_flags)) };
                self
            }

            methods! {
                fn splat(value: $element) -> Self = Self($splat(value));
                fn load(from: *const $element) -> Self = Self($load(from));
                fn store(self, to: *mut $element) = $store(to, self.0);
                fn stream(self, to: *mut $element) =
                    if to.cast::<Self>().is_aligned() { $stream(to, self.0) } else { $store(to, self.0) };
                fn add(self, other: Self) -> Self = Self($add(self.0, other.0));
                fn sub(self, other: Self) -> Self = Self($sub(self.0, other.0));
                fn mul(self, other: Self) -> Self = Self($mul(self.0, other.0));
                fn div(self, other: Self) -> Self = Self($div(self.0, other.0));
                fn mul_add(self, factor: Self, term: Self) -> Self = Self($fma(self.0, factor.0, term.0));
                fn neg(self) -> Self = Self($xor(self.0, $splat(-0.0)));
                fn abs(self) -> Self = Self($and_not($splat(-0.0), self.0));
                fn sqrt(self, _: impl Fn($element) -> $element) -> Self = Self($sqrt(self.0));
                fn lesser(self, other: Self) -> Self = Self($min(self.0, other.0));
                fn greater(self, other: Self) -> Self = Self($max(self.0, other.0));
            }

            $($rest)*
        }
    };
}
pub(super) use vector;

macro_rules! rounding {
    ($vector:ty, $element:ty, $round:ident) => {
        impl $crate::simd::Functions for $vector {
            methods! {
                fn floor(self, _: impl Fn($element) -> $element) -> Self =
                    Self($round::<{ _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC }>(self.0));
                fn ceil(self, _: impl Fn($element) -> $element) -> Self =
                    Self($round::<{ _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC }>(self.0));
                fn trunc(self, _: impl Fn($element) -> $element) -> Self =
                    Self($round::<{ _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC }>(self.0));
                fn round(self, _: impl Fn($element) -> $element) -> Self = {
                    let further = $crate::simd::functions::half_further(self);
                    Self($round::<{ _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC }>(further.0))
                };
                fn round_ties_even(self, _: impl Fn($element) -> $element) -> Self =
                    Self($round::<{ _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC }>(self.0));
            }
        }
    };
}
pub(super) use rounding;
