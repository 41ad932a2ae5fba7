//! Vectors as arrays, which the compiler maps to whatever the target has. One lane makes a scalar.

use super::{Float, Functions, Integers, NarrowLanes, Quads, Shuffles, Transpose, Vector, methods};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Lanes<T, const N: usize>([T; N]);

pub type F32 = Lanes<f32, 4>;
pub type F64 = Lanes<f64, 2>;

crate::simd::pack::packers!(F32, F64);
super::operations::operations!(extern "Rust", #[inline]);
super::narrow_operations::narrow_operations!(extern "Rust", #[inline]);

impl<T: Float, const N: usize> Lanes<T, N> {
    #[inline(always)]
    fn each(mut self, lane: impl Fn(usize) -> T) -> Self {
        for index in 0..N {
            self.0[index] = lane(index);
        }
        self
    }

    #[inline(always)]
    fn choose(self, otherwise: Self, test: impl Fn(usize) -> bool) -> Self {
        self.each(|at| if test(at) { self.0[at] } else { otherwise.0[at] })
    }
}

impl<T: Float, const N: usize> Vector for Lanes<T, N> {
    type Element = T;
    const LANES: isize = N as isize;

    methods! {
        // Forced inlining would come before each loop is unrolled, which would then be done for every use.
        #[inline]
        fn splat(value: T) -> Self = Self([value; N]);
        fn load(from: *const T) -> Self = from.cast::<Self>().read();
        fn store(self, to: *mut T) = to.cast::<Self>().write(self);
        fn add(self, other: Self) -> Self = self.each(|at| self.0[at] + other.0[at]);
        fn sub(self, other: Self) -> Self = self.each(|at| self.0[at] - other.0[at]);
        fn mul(self, other: Self) -> Self = self.each(|at| self.0[at] * other.0[at]);
        fn div(self, other: Self) -> Self = self.each(|at| self.0[at] / other.0[at]);
        fn neg(self) -> Self = self.each(|at| -self.0[at]);
        fn abs(self) -> Self = self.each(|at| self.0[at].abs());
        fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self =
            then.choose(otherwise, |at| self.0[at] < other.0[at]);
        fn if_at_most(self, other: Self, then: Self, otherwise: Self) -> Self =
            then.choose(otherwise, |at| self.0[at] <= other.0[at]);
        fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self =
            then.choose(otherwise, |at| self.0[at] == other.0[at]);
    }
}

impl<T: Float, const N: usize> Integers for Lanes<T, N> {}
impl<T: Float, const N: usize> Functions for Lanes<T, N> {}

impl<T: Float, const N: usize> Quads for Lanes<T, N> {}
impl<T: Float, const N: usize> Shuffles for Lanes<T, N> {}
impl<const N: usize> NarrowLanes for Lanes<f32, N> {}
impl Transpose for F32 {}
impl Transpose for F64 {}
