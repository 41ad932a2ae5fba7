//! Whether a type knob's value is narrower than the default's, and which calls it may then serve.
//!
//! It is decided here and not from the types' names, which may be aliases. All of it folds to constants.

use core::marker::PhantomData;
use core::ops::Deref;

use crate::types::same_type;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Unsigned,
    Signed,
    Float,
    Other,
}

macro_rules! is_any_of {
    ($ty:ty: $($candidate:ty),*) => { $(same_type::<$ty, $candidate>())||* };
}

#[inline(always)]
fn class<T: ?Sized>() -> Class {
    if is_any_of!(T: u8, u16, u32, u64, u128, usize) {
        Class::Unsigned
    } else if is_any_of!(T: i8, i16, i32, i64, i128, isize) {
        Class::Signed
    } else if is_any_of!(T: f32, f64) {
        Class::Float
    } else {
        Class::Other
    }
}

/// What is known of the values of a type.
#[derive(Clone, Copy)]
pub struct Width {
    class: Class,
    /// Zero if it is not known.
    bytes: usize,
}

/// `Type::<T>::NEW.width()` also compiles for a `T` without a size, through `Deref`.
pub struct Type<T: ?Sized>(PhantomData<T>);

pub struct UnknownType;

impl<T: ?Sized> Type<T> {
    pub const NEW: Self = Self(PhantomData);
}

impl<T> Type<T> {
    #[inline(always)]
    pub fn width(&self) -> Width {
        Width { class: class::<T>(), bytes: size_of::<T>() }
    }
}

impl<T: ?Sized> Deref for Type<T> {
    type Target = UnknownType;

    #[inline(always)]
    fn deref(&self) -> &UnknownType {
        &UnknownType
    }
}

impl UnknownType {
    #[inline(always)]
    pub fn width(&self) -> Width {
        Width { class: Class::Other, bytes: 0 }
    }
}

impl Width {
    /// Whether it surely has every value of `default`. Nothing is sure of a type that is no primitive number.
    #[inline(always)]
    pub fn covers(self, default: Self) -> bool {
        match (self.class, default.class) {
            (Class::Other, _) => false,
            (Class::Signed, Class::Unsigned) => self.bytes > default.bytes,
            (own, other) => own == other && self.bytes >= default.bytes,
        }
    }

    /// Whether it is surely narrower than `default`.
    #[inline(always)]
    pub fn is_narrower(self, default: Self) -> bool {
        let are_numbers = self.class != Class::Other && default.class != Class::Other;
        if are_numbers { !self.covers(default) } else { self.bytes < default.bytes }
    }

    /// Whether a narrower type serves a call with this `size`, if its case has `case` and it was checked on `checked`.
    ///
    /// Stress inputs may miss the data that a counter counts, so they vouch for no size that the type cannot hold.
    #[inline(always)]
    pub fn serves(self, size: i128, case: i128, checked: i128) -> bool {
        let max_count = match (self.class, self.bytes) {
            (_, 0 | 8..) => i128::MAX,
            (Class::Float, _) => 1 << f32::MANTISSA_DIGITS,
            (Class::Unsigned, bytes) => (1 << (8 * bytes)) - 1,
            (Class::Signed | Class::Other, bytes) => (1 << (8 * bytes - 1)) - 1,
        };
        0 <= size && size <= case.max(checked.min(max_count))
    }
}

/// Whether an element of this type cannot have a length of its own: it is a number, or has no room for a pointer.
#[inline(always)]
pub fn is_flat<T>() -> bool {
    class::<T>() != Class::Other || (align_of::<T>() < align_of::<usize>() && !core::mem::needs_drop::<T>())
}

/// Whether an argument that dispatch does not measure cannot hold a size.
#[inline(always)]
pub fn is_sizeless<T: ?Sized>(argument: &T) -> bool {
    size_of_val(argument) <= 1 || is_any_of!(T: f32, f64, char)
}

#[cfg(test)]
mod tests {
    use core::num::Wrapping;

    use super::*;

    macro_rules! width {
        ($ty:ty) => {
            Type::<$ty>::NEW.width()
        };
    }

    #[test]
    fn only_a_number_with_all_of_the_defaults_values_covers_it() {
        let covering = [width!(u32), width!(u64), width!(i64)];
        assert!(covering.iter().all(|width| width.covers(width!(u32)) && !width.is_narrower(width!(u32))));
        let narrower = [width!(u16), width!(i32), width!(f32), width!(Wrapping<u16>)];
        assert!(narrower.iter().all(|width| !width.covers(width!(u32)) && width.is_narrower(width!(u32))));
        assert!(!width!(u64).covers(width!(i8)) && !width!(f32).covers(width!(f64)));
        assert!(!width!([u32; 2]).covers(width!([u32; 1])) && !width!([u16]).covers(width!([u32])));
    }

    #[test]
    fn a_narrower_type_serves_its_case_and_what_it_was_checked_on_and_can_count() {
        let sizes = [-1, 0, 65_535, 65_536, 1 << 20, (1 << 20) + 1];
        let served = |width: Width, case| sizes.map(|size| u8::from(width.serves(size, case, 1 << 20)));
        assert_eq!(served(width!(u32), 9), [0, 1, 1, 1, 1, 0]);
        assert_eq!(served(width!(u16), 9), [0, 1, 1, 0, 0, 0]);
        assert_eq!(served(width!(i16), 9), [0, 1, 0, 0, 0, 0]);
        assert_eq!(served(width!(u8), 65_536), [0, 1, 1, 1, 0, 0]);
    }
}
