//! One set of vector operations for every instruction set, so that generated code differs only in its imports.

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
pub mod avx2;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
pub mod avx512;
mod functions;
mod integers;
mod narrow;
mod narrow_operations;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
pub mod neon;
mod operations;
pub mod pack;
pub mod portable;
mod quads;
mod shuffles;
#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
pub mod simd128;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod x86;

use core::ops::{Add, Div, Mul, Neg, Sub};

pub use self::functions::Functions;
pub use self::integers::{Integer, Integers};
pub use self::narrow::NarrowLanes;
pub use self::quads::Quads;
pub use self::shuffles::Shuffles;
use crate::tiles::lesser;

const MAX_LANES: usize = 16;
pub(crate) const MAX_PACKED_LANES: usize = 8;

/// `f32` or `f64`.
pub trait Float:
    Copy
    + Default
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    fn from_f64(value: f64) -> Self;
    fn to_f64(self) -> f64;
    fn abs(self) -> Self;
    /// The float whose bits are the lowest of `pattern`.
    fn from_pattern(pattern: i64) -> Self;
    /// The bits, sign-extended.
    fn pattern(self) -> i64;
    /// `as`, from the signed integer of this width.
    fn from_int(value: i64) -> Self;
    /// `as`, to the signed integer of this width.
    fn to_int(self) -> i64;
}

macro_rules! float {
    ($($type:ty: $integer:ty),*) => {$(
        impl Float for $type {
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn abs(self) -> Self {
                <$type>::abs(self)
            }
            #[inline(always)]
            fn from_pattern(pattern: i64) -> Self {
                Self::from_bits(pattern as _)
            }
            #[inline(always)]
            fn pattern(self) -> i64 {
                (self.to_bits() as $integer).into()
            }
            #[inline(always)]
            fn from_int(value: i64) -> Self {
                value as $integer as Self
            }
            #[inline(always)]
            fn to_int(self) -> i64 {
                (self as $integer).into()
            }
        }
    )*};
}
float!(f32: i32, f64: i64);

/// A register of floats. Loads, stores and selections move any bits unchanged, so that it can hold [`Integers`].
///
/// # Safety of every method
/// The CPU has the type's instructions. A pointer is valid for the lanes that are used, and needs only its
/// element's alignment. A `count` is at most `LANES`.
#[allow(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait Vector: Copy {
    type Element: Float;
    const LANES: isize;

    unsafe fn splat(value: Self::Element) -> Self;
    unsafe fn load(from: *const Self::Element) -> Self;
    unsafe fn store(self, to: *mut Self::Element);
    unsafe fn add(self, other: Self) -> Self;
    unsafe fn sub(self, other: Self) -> Self;
    unsafe fn mul(self, other: Self) -> Self;
    unsafe fn div(self, other: Self) -> Self;
    unsafe fn neg(self) -> Self;
    unsafe fn abs(self) -> Self;
    unsafe fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self;
    unsafe fn if_at_most(self, other: Self, then: Self, otherwise: Self) -> Self;
    unsafe fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self;

    /// `self * factor + term`, fused where that is fast.
    #[inline(always)]
    unsafe fn mul_add(self, factor: Self, term: Self) -> Self {
        unsafe { self.mul(factor).add(term) }
    }

    /// `self < other ? self : other`, which is one instruction on x86.
    #[inline(always)]
    unsafe fn lesser(self, other: Self) -> Self {
        unsafe { self.if_less(other, self, other) }
    }

    /// `self > other ? self : other`.
    #[inline(always)]
    unsafe fn greater(self, other: Self) -> Self {
        unsafe { other.if_less(self, self, other) }
    }

    /// `f32::min`, given that `number` is not NaN.
    #[inline(always)]
    unsafe fn min_number(self, number: Self) -> Self {
        unsafe { self.lesser(number) }
    }

    /// `f32::max`, given that `number` is not NaN.
    #[inline(always)]
    unsafe fn max_number(self, number: Self) -> Self {
        unsafe { self.greater(number) }
    }

    /// `f32::min`: NaN only where both are.
    #[inline(always)]
    unsafe fn min(self, other: Self) -> Self {
        unsafe { self.if_equal(self, other.min_number(self), other) }
    }

    /// `f32::max`.
    #[inline(always)]
    unsafe fn max(self, other: Self) -> Self {
        unsafe { self.if_equal(self, other.max_number(self), other) }
    }

    /// The square root. `scalar` serves where there is no instruction, since `core` has no such function.
    #[inline(always)]
    unsafe fn sqrt(self, scalar: impl Fn(Self::Element) -> Self::Element) -> Self {
        unsafe { Self::from_fn(|lane| scalar(self.lane(lane))) }
    }

    /// Loads `count` lanes, which may be none, and zeros the rest.
    #[inline(always)]
    unsafe fn load_part(from: *const Self::Element, count: isize) -> Self {
        unsafe { Self::from_fn(|lane| if lane < count { *from.offset(lane) } else { Self::Element::default() }) }
    }

    #[inline(always)]
    unsafe fn store_part(self, to: *mut Self::Element, count: isize) {
        unsafe { self.scatter(to, 1, count) }
    }

    /// Stores past the caches where `to` is aligned for that. [`fence`] must follow.
    #[inline(always)]
    unsafe fn stream(self, to: *mut Self::Element) {
        unsafe { self.store(to) }
    }

    /// The same value, computed before any later load is issued. It costs no instruction.
    ///
    /// Left free, the compiler moves loads ahead, and then spills the accumulators of a tile that fills the registers.
    #[inline(always)]
    unsafe fn pin(self) -> Self {
        self
    }

    /// The first `count` lanes of `self`, then those of `rest`.
    #[inline(always)]
    unsafe fn first(self, count: isize, rest: Self) -> Self {
        unsafe {
            let number = |lane: isize| Self::Element::from_f64(lane as f64);
            Self::from_fn(number).if_less(Self::splat(number(count)), self, rest)
        }
    }

    #[inline(always)]
    unsafe fn from_fn(lane: impl Fn(isize) -> Self::Element) -> Self {
        let mut lanes = [Self::Element::default(); MAX_LANES];
        for index in 0..Self::LANES {
            lanes[index as usize] = lane(index);
        }
        unsafe { Self::load(lanes.as_ptr()) }
    }

    #[inline(always)]
    unsafe fn lane(self, index: isize) -> Self::Element {
        unsafe { (&raw const self).cast::<Self::Element>().offset(index).read() }
    }

    /// Loads and converts `count` lanes, at least one, and repeats the last.
    #[inline(always)]
    unsafe fn gather<T: Float>(from: *const T, stride: isize, count: isize) -> Self {
        unsafe { Self::from_fn(|lane| convert(*from.offset(lesser(lane, count - 1) * stride))) }
    }

    #[inline(always)]
    unsafe fn scatter<T: Float>(self, to: *mut T, stride: isize, count: isize) {
        for lane in 0..count {
            unsafe { *to.offset(lane * stride) = convert(self.lane(lane)) };
        }
    }

    /// [`Self::gather`] for a stride that is known only at run time, and is often 1.
    #[inline(always)]
    unsafe fn load_strided(from: *const Self::Element, stride: isize) -> Self {
        unsafe { if stride == 1 { Self::load(from) } else { Self::gather(from, stride, Self::LANES) } }
    }

    #[inline(always)]
    unsafe fn store_strided(self, to: *mut Self::Element, stride: isize) {
        unsafe { if stride == 1 { self.store(to) } else { self.scatter(to, stride, Self::LANES) } }
    }

    /// Combines all lanes pairwise, in whole registers: the compiler makes far more shuffles of single lanes.
    #[inline(always)]
    unsafe fn fold(mut self, combine: unsafe fn(Self, Self) -> Self) -> Self::Element {
        let mut half = Self::LANES / 2;
        while half > 0 {
            self = unsafe { combine(self, Self::from_fn(|lane| self.lane(lane ^ half))) };
            half /= 2;
        }
        unsafe { self.lane(0) }
    }

    #[inline(always)]
    unsafe fn has_nan(self) -> bool {
        let mut found = false;
        for index in 0..Self::LANES {
            found |= unsafe { self.lane(index) }.to_f64().is_nan();
        }
        found
    }
}

/// The optimiser drops the round trip between equal types, but the bits of a NaN must not depend on that.
#[inline(always)]
fn convert<From: Float, To: Float>(value: From) -> To {
    if size_of::<From>() == size_of::<To>() {
        // SAFETY: the two floats of one size are one type.
        unsafe { core::mem::transmute_copy(&value) }
    } else {
        To::from_f64(value.to_f64())
    }
}

/// A vector with which operands are packed.
pub(crate) trait Transpose: Vector {
    /// Loads the square that starts `offset` into each of the first `LANES` rows, and returns its columns.
    #[inline(always)]
    unsafe fn load_transposed(
        rows: &[*const Self::Element; MAX_PACKED_LANES],
        offset: isize,
    ) -> [Self; MAX_PACKED_LANES] {
        unsafe {
            let mut columns = [Self::splat(Self::Element::default()); MAX_PACKED_LANES];
            for column in 0..Self::LANES {
                columns[column as usize] = Self::from_fn(|lane| *rows[lane as usize].offset(offset + column));
            }
            columns
        }
    }
}

/// Asks for a cache line. Any address will do.
#[inline(always)]
pub fn prefetch<T>(_at: *const T) {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    // SAFETY: a prefetch never faults.
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T0 }>(_at.cast());
    }
}

/// Orders streamed stores before whatever follows.
#[inline(always)]
pub fn fence() {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    // SAFETY: SSE is enabled.
    unsafe {
        core::arch::x86_64::_mm_sfence();
    }
}

/// Defines methods of a vector, one to a line. They are `#[inline(always)]` unless another attribute comes first.
macro_rules! methods {
    (fn $($rest:tt)*) => { methods! { #[inline(always)] fn $($rest)* } };
    (#[$inline:meta] $(fn $name:ident($($arguments:tt)*) $(-> $result:ty)? = $body:expr;)*) => {$(
        #[$inline]
        #[allow(unused_unsafe)]
        unsafe fn $name($($arguments)*) $(-> $result)? {
            unsafe { $body }
        }
    )*};
}
use methods;
