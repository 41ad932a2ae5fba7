//! Finds out what a value's type can do, without failing to compile where it cannot.
//!
//! In `(&Probe(&value)).method()`, a trait for `Probe` is preferred to one for `&Probe` wherever its bounds hold.

use core::fmt::Debug;
use std::boxed::Box;
use std::format;
use std::string::String;
use std::vec::Vec;

use super::extend::Extensible;
use super::fill::Element;
use super::input::{AsExtensible, AsFillable};

pub struct Probe<'a, T: ?Sized>(pub &'a T);

pub trait Clones<T> {
    fn try_clone(&self) -> Option<T>;
}

impl<T: Clone> Clones<T> for Probe<'_, T> {
    fn try_clone(&self) -> Option<T> {
        Some(self.0.clone())
    }
}

pub trait Compares<T: ?Sized> {
    fn try_equals(&self, other: &T) -> Option<bool>;
}

impl<T: ?Sized + PartialEq> Compares<T> for Probe<'_, T> {
    fn try_equals(&self, other: &T) -> Option<bool> {
        Some(self.0 == other)
    }
}

pub trait Shows {
    fn try_show(&self) -> Option<String>;
}

impl<T: ?Sized + Debug> Shows for Probe<'_, T> {
    fn try_show(&self) -> Option<String> {
        Some(format!("{:?}", self.0))
    }
}

/// A run of floats, which is compared without being printed.
pub enum Floats<'a> {
    Narrow(&'a [f32]),
    Wide(&'a [f64]),
}

pub trait HoldsFloats<'a> {
    fn try_floats(&self) -> Option<Floats<'a>>;
}

macro_rules! holds_floats {
    ($($type:ty => $variant:ident($view:path)),*) => {$(
        impl<'a> HoldsFloats<'a> for Probe<'a, $type> {
            fn try_floats(&self) -> Option<Floats<'a>> {
                Some(Floats::$variant($view(self.0)))
            }
        }
    )*};
}

holds_floats!(
    f32 => Narrow(core::slice::from_ref), [f32] => Narrow(AsRef::as_ref), Vec<f32> => Narrow(AsRef::as_ref),
    f64 => Wide(core::slice::from_ref), [f64] => Wide(AsRef::as_ref), Vec<f64> => Wide(AsRef::as_ref)
);

pub trait Extends<T> {
    fn as_extensible(&self) -> AsExtensible<T>;
}

impl<T: Extensible> Extends<T> for Probe<'_, T> {
    fn as_extensible(&self) -> AsExtensible<T> {
        Some(|value| value)
    }
}

pub trait Fills<T> {
    fn as_fillable(&self) -> AsFillable<T>;
}

impl<T: Element> Fills<T> for Probe<'_, T> {
    fn as_fillable(&self) -> AsFillable<T> {
        Some(|value| value)
    }
}

/// For what a case may give for a slice or a string, but that cannot grow.
pub trait Converts<T, Growable> {
    fn to_growable(&self) -> fn(T) -> Growable;
}

macro_rules! converts {
    ($([$($generics:tt)*] $from:ty => $to:ty),* $(,)?) => {$(
        impl<$($generics)*> Converts<$from, $to> for Probe<'_, $from> {
            fn to_growable(&self) -> fn($from) -> $to {
                <$to>::from
            }
        }
    )*};
}

converts!(
    [T, const N: usize] [T; N] => Vec<T>,
    ['a, T: Clone, const N: usize] &'a [T; N] => Vec<T>,
    ['a, T: Clone] &'a [T] => Vec<T>,
    [T] Box<[T]> => Vec<T>,
    ['a] &'a str => String,
);

pub trait Unable<'a, T: ?Sized> {
    fn as_extensible(&self) -> AsExtensible<T> {
        None
    }

    fn as_fillable(&self) -> AsFillable<T> {
        None
    }

    fn to_growable(&self) -> fn(T) -> T
    where
        T: Sized,
    {
        core::convert::identity
    }

    fn try_clone(&self) -> Option<T>
    where
        T: Sized,
    {
        None
    }

    fn try_equals(&self, _: &T) -> Option<bool> {
        None
    }

    fn try_show(&self) -> Option<String> {
        None
    }

    fn try_floats(&self) -> Option<Floats<'a>> {
        None
    }
}

impl<'a, T: ?Sized> Unable<'a, T> for &Probe<'a, T> {}
