//! Has rustc compare types. No test here costs anything at run time.

use core::any::TypeId;
use core::marker::PhantomData;
use core::mem::{transmute, transmute_copy};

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

/// Whether two values are of the same type but for lifetimes.
#[inline(always)]
pub fn are_alike<A, B>(_: &A, _: &B) -> bool {
    same_type::<A, B>()
}

/// Whether `value` is a `usize`, and equal to `expected`.
#[inline(always)]
pub fn is_same<T>(value: T, expected: usize) -> bool {
    // SAFETY: the types are one.
    same_type::<T, usize>() && unsafe { transmute_copy::<T, usize>(&value) } == expected
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_of_one_size_are_not_the_same() {
        struct Borrowed<'a>(#[allow(dead_code)] &'a u8);
        assert!(!same_type::<Borrowed<'_>, usize>() && !same_type::<[u32; 2], u64>());
        assert_eq!([is_same(1isize, 1), is_same(2usize, 1), is_same(1usize, 1)], [false, false, true]);
        assert!(are_alike(&size_of::<u32>, &size_of::<u32>) && !are_alike(&size_of::<u32>, &size_of::<f32>));
    }
}
