//! Has rustc confirm the types that the analysis took a kernel's values for. No test here costs anything at run time.

use core::any::TypeId;
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, transmute, transmute_copy};

/// A number type, or a reference to one.
pub trait Number {
    const ID: u8;
}

/// A type of generated code. It has no lifetimes, so any type with its id is that very type.
pub trait Plain: 'static {}

macro_rules! numbers {
    ($($id:literal $type:ty),*) => { $(impl Number for $type { const ID: u8 = $id; } impl Plain for $type {})* };
}
numbers!(0 bool, 1 i8, 2 u8, 3 i16, 4 u16, 5 i32, 6 u32, 7 i64, 8 u64, 9 isize, 10 usize, 11 f32, 12 f64);

impl<T: Number> Number for &T {
    const ID: u8 = T::ID;
}

impl<T: Plain, const N: usize> Plain for [T; N] {}

#[cfg(feature = "std")]
impl<T: Plain> Plain for std::vec::Vec<T> {}

/// Stops the build unless rustc gave a variable the type that the loop analysis inferred for it.
///
/// Unlike a type annotation, it does not steer inference, so it cannot hide a wrong guess.
#[inline(always)]
pub fn confirm<Inferred: Number, T: Number>(_: &T) {
    const { assert!(T::ID == Inferred::ID, "autotune inferred another type for this variable: write its type") }
}

/// Gives the id of a type that need not be `'static`.
trait Identified {
    fn id(&self) -> TypeId
    where
        Self: 'static;
}

impl<T: ?Sized> Identified for PhantomData<T> {
    #[inline(always)]
    fn id(&self) -> TypeId
    where
        Self: 'static,
    {
        TypeId::of::<T>()
    }
}

#[inline(always)]
fn erased_id<T: ?Sized>() -> TypeId {
    // SAFETY: the marker holds no data that could outlive its lifetimes, and ids ignore lifetimes.
    unsafe { transmute::<&dyn Identified, &(dyn Identified + 'static)>(&PhantomData::<T>) }.id()
}

/// Whether two types are the same but for lifetimes.
#[inline(always)]
pub fn same_type<A: ?Sized, B: ?Sized>() -> bool {
    erased_id::<A>() == erased_id::<B>()
}

/// Whether the user's type `T` is `P`.
#[inline(always)]
pub fn is<T: ?Sized, P: Plain>() -> bool {
    same_type::<T, P>()
}

/// Proof that the user's type `T` is `P`.
pub struct Same<T, P>(PhantomData<*mut (T, P)>);

impl<T, P: Plain> Same<T, P> {
    #[inline(always)]
    pub fn prove() -> Option<Self> {
        is::<T, P>().then_some(Self(PhantomData))
    }

    #[inline(always)]
    pub fn cast(self, value: P) -> T {
        // SAFETY: the types are one.
        unsafe { transmute_copy(&ManuallyDrop::new(value)) }
    }
}

/// `value`, if it is a `P`.
#[inline(always)]
pub fn plain<P: Plain, T>(value: T) -> Option<P> {
    // SAFETY: the types are one.
    is::<T, P>().then(|| unsafe { transmute_copy(&ManuallyDrop::new(value)) })
}

/// Whether `value` is of the type of `expected`, and equal to it.
#[inline(always)]
pub fn is_same<T, P: Plain + PartialEq>(value: T, expected: P) -> bool {
    plain(value) == Some(expected)
}

#[inline(always)]
pub fn element_size<T>(_: *mut [T]) -> usize {
    size_of::<T>()
}

/// Whether the field that `pick` points to in an element is a `P`.
#[inline(always)]
pub fn has_field<P: Plain, T, F>(_: *mut [T], _pick: impl Fn(*const T) -> *const F) -> bool {
    is::<F, P>()
}

/// The bytes between the items of the array that `pick` points to in an element, and their number.
#[inline(always)]
pub fn array_shape<T, F, const N: usize>(_: *mut [T], _pick: impl Fn(*const T) -> *const [F; N]) -> (usize, usize) {
    (size_of::<F>(), N)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_of_one_size_are_not_the_same() {
        struct Borrowed<'a>(#[allow(dead_code)] &'a u8);
        assert!(!is::<Borrowed<'_>, usize>() && !is::<[u32; 2], u64>() && is::<[u32; 2], [u32; 2]>());
        assert_eq!([plain::<u32, _>(1f32), plain(1i32), plain(1u32)], [None, None, Some(1)]);
        assert!(Same::<[f32; 2], f64>::prove().is_none());
        assert_eq!(Same::<f64, f64>::prove().map(|same| same.cast(0.5)), Some(0.5));
    }
}
