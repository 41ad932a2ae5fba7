//! Elementary functions and rounding, written once in terms of the other vector operations.

mod arctangent;
mod arithmetic;
mod constants;
mod erf;
mod exponential;
mod huge_angles;
mod logarithm;
mod power;
mod rounding;
mod sine;

use self::arithmetic::{number, sign};
pub(super) use self::rounding::half_further;
use self::rounding::{floor, nearest_integer};
use self::sine::turned_sine;
use super::Integers;

/// Functions of floats. A lane's result never depends on the other lanes.
///
/// The elementary functions are within 2 ULP of the true value, with or without fused multiply-add, and treat NaN,
/// infinities, zeros and denormals as `std` does. Rounding is exact, and so are `exp2`, `log2` and `powf` wherever
/// the true value is a float.
///
/// `scalar` is `std`'s function of the same name. None of these calls it.
///
/// # Safety of every method
/// The CPU has the type's instructions.
#[allow(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait Functions: Integers {
    #[inline(always)]
    unsafe fn exp(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { exponential::exp(self) }
    }

    #[inline(always)]
    unsafe fn exp2(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { exponential::exp2(self) }
    }

    #[inline(always)]
    unsafe fn ln(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { logarithm::ln(self) }
    }

    #[inline(always)]
    unsafe fn log2(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { logarithm::log2(self) }
    }

    #[inline(always)]
    unsafe fn powf(self, exponent: Self, _scalar: impl Fn(Self::Element, Self::Element) -> Self::Element) -> Self {
        unsafe {
            let half = exponent.mul(number(0.5));
            power::powf(self, exponent, [exponent.round_ties_even(|lane| lane), half.round_ties_even(|lane| lane)])
        }
    }

    #[inline(always)]
    unsafe fn tanh(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { exponential::tanh(self) }
    }

    /// The error function, which stable `std` lacks.
    #[inline(always)]
    unsafe fn erf(self) -> Self {
        unsafe { erf::erf(self) }
    }

    #[inline(always)]
    unsafe fn sin(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { turned_sine(self.abs(), 0).xor(sign(self)) }
    }

    #[inline(always)]
    unsafe fn cos(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { turned_sine(self.abs(), 1) }
    }

    /// The angle of the point `(x, self)`.
    #[inline(always)]
    unsafe fn atan2(self, x: Self, _scalar: impl Fn(Self::Element, Self::Element) -> Self::Element) -> Self {
        unsafe { arctangent::atan2(self, x) }
    }

    #[inline(always)]
    unsafe fn floor(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { floor(self) }
    }

    #[inline(always)]
    unsafe fn ceil(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { floor(self.neg()).neg() }
    }

    #[inline(always)]
    unsafe fn trunc(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { floor(self.abs()).or(sign(self)) }
    }

    /// Halves go away from zero.
    #[inline(always)]
    unsafe fn round(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { floor(half_further(self).abs()).or(sign(self)) }
    }

    #[inline(always)]
    unsafe fn round_ties_even(self, _scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { nearest_integer(self) }
    }
}
