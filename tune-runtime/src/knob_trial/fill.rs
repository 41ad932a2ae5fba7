//! Replaces the numbers in an argument.
//!
//! Numbers are found in arrays, `Vec`s, `VecDeque`s, boxed slices and strings, at any depth. The extremes of floats are
//! ±2¹⁰⁰ for `f32` and ±2⁹⁰⁰ for `f64`.

use std::boxed::Box;
use std::collections::VecDeque;
use std::string::String;
use std::vec::Vec;

use crate::stress::{Content, Fill};

/// Fewer numbers than this may be in order by chance.
const MIN_SORTED: usize = 8;

/// Numbers that lie side by side.
pub trait Numbers {
    fn apply(&mut self, fill: Fill);

    fn first_value(&self) -> f64 {
        0.0
    }

    /// That of the largest or the smallest, whichever is greater and finite.
    fn magnitude(&self) -> f64 {
        0.0
    }

    /// Whether they ascend, and are not all equal.
    fn is_ascending(&self) -> bool {
        false
    }
}

type Visitor<'a> = dyn FnMut(&mut dyn Numbers) + 'a;

/// A number, a string, or a container of such types.
pub trait Element: Sized {
    const CONTENT: Content;
    const IS_NUMBER: bool = false;

    fn visit_all(elements: &mut [Self], visit: &mut Visitor<'_>);
}

/// An [`Element`] whose type is forgotten, so that each library of variants compiles little for it.
pub trait Fillable {
    fn content(&self) -> Content;
    fn is_number(&self) -> bool;
    fn visit(&mut self, visit: &mut Visitor<'_>);
}

impl<T: Element> Fillable for T {
    fn content(&self) -> Content {
        T::CONTENT
    }

    fn is_number(&self) -> bool {
        T::IS_NUMBER
    }

    fn visit(&mut self, visit: &mut Visitor<'_>) {
        T::visit_all(core::slice::from_mut(self), visit);
    }
}

trait Number: Copy + PartialOrd {
    const EXTREMES: [Self; 2];
    /// The ends of a ramp. Floats keep one sign, since a sum that cancels shows only its order of rounding.
    const RAMP: [f64; 2];

    fn nearest(number: f64) -> Self;
    fn to_f64(self) -> f64;
}

fn largest<T: Number>(values: &[T]) -> Option<T> {
    values.iter().copied().reduce(|a, b| if b > a { b } else { a })
}

fn smallest<T: Number>(values: &[T]) -> Option<T> {
    values.iter().copied().reduce(|a, b| if b < a { b } else { a })
}

impl<T: Number> Numbers for &mut [T] {
    fn apply(&mut self, fill: Fill) {
        let ([low, high], last) = (T::RAMP, self.len().saturating_sub(1).max(1) as f64);
        let ramp = |(at, value): (usize, &mut T)| *value = T::nearest(low + (high - low) * (at as f64 / last));
        let value = match fill {
            Fill::Given | Fill::First => None,
            Fill::Min => Some(T::EXTREMES[0]),
            Fill::Max => Some(T::EXTREMES[1]),
            Fill::Largest => largest(self),
            Fill::Smallest => smallest(self),
            Fill::Equal(number) => Some(T::nearest(number)),
            Fill::Ascending => return self.iter_mut().enumerate().for_each(ramp),
            Fill::Descending => return self.iter_mut().rev().enumerate().for_each(ramp),
            Fill::Alternating => {
                let ends = T::RAMP.map(T::nearest);
                return self.iter_mut().enumerate().for_each(|(at, value)| *value = ends[at % 2]);
            }
        };
        if let Some(value) = value {
            self.fill(value);
        }
    }

    fn first_value(&self) -> f64 {
        self.first().map_or(0.0, |value| value.to_f64())
    }

    fn magnitude(&self) -> f64 {
        let ends = [smallest(self), largest(self)].map(|end| end.map_or(0.0, |value| value.to_f64().abs()));
        ends.into_iter().filter(|magnitude| magnitude.is_finite()).fold(0.0, f64::max)
    }

    fn is_ascending(&self) -> bool {
        self.len() >= MIN_SORTED && self.first() < self.last() && self.is_sorted()
    }
}

macro_rules! number {
    ($ty:ty, $content:ident, $extremes:expr, $ramp:expr, $nearest:expr) => {
        impl Number for $ty {
            const EXTREMES: [Self; 2] = $extremes;
            const RAMP: [f64; 2] = $ramp;

            fn nearest(number: f64) -> Self {
                $nearest(number)
            }

            fn to_f64(self) -> f64 {
                number!(@to_f64 $content self)
            }
        }

        impl Element for $ty {
            const CONTENT: Content = Content::$content;
            const IS_NUMBER: bool = true;

            fn visit_all(mut elements: &mut [Self], visit: &mut Visitor<'_>) {
                visit(&mut elements);
            }
        }
    };
    (@to_f64 Bytes $value:ident) => { f64::from($value as i16) };
    (@to_f64 $content:ident $value:ident) => { $value as f64 };
}

macro_rules! integers {
    ($content:ident: $($ty:ty),*) => {$(
        number!($ty, $content, [Self::MIN, Self::MAX], [Self::MIN as f64, Self::MAX as f64], |number| number as Self);
    )*};
}

macro_rules! floats {
    ($($ty:ty => $huge:expr),*) => {$(
        number!($ty, Floats, [-$huge, $huge], [0.0, 0.99], |number| (number as Self).clamp(Self::MIN, Self::MAX));
    )*};
}

integers!(Bytes: u8, i8);
integers!(Integers: u16, u32, u64, u128, usize, i16, i32, i64, i128, isize);
number!(bool, Bytes, [false, true], [0.0, 1.0], |number| number >= 0.5);
// Powers of two, so that sums of them are exact in any order: 2¹⁰⁰ and 2⁹⁰⁰.
floats!(f32 => f32::from_bits((127 + 100) << 23), f64 => f64::from_bits((1023 + 900) << 52));

/// Text keeps its length in bytes.
impl Numbers for String {
    fn apply(&mut self, fill: Fill) {
        let length = self.len();
        let repeated = |piece: &str| piece.repeat(length / piece.len()) + &" ".repeat(length % piece.len());
        let of = |letter: Option<char>| repeated(letter.unwrap_or(' ').encode_utf8(&mut [0; 4]));
        let ramp = (0..length).map(|at| char::from((128 * at / length) as u8));
        *self = match fill {
            Fill::Given => return,
            Fill::Max => of(Some(char::MAX)),
            Fill::Min => of(Some('\0')),
            // As many words as there is room for.
            Fill::Alternating => repeated("a "),
            Fill::Ascending => ramp.collect(),
            Fill::Descending => ramp.rev().collect(),
            Fill::Largest => of(self.chars().max()),
            Fill::Smallest => of(self.chars().min()),
            Fill::First => of(self.chars().next()),
            Fill::Equal(number) => of(char::from_u32(number as u32)),
        };
    }
}

impl Element for String {
    const CONTENT: Content = Content::Bytes;

    fn visit_all(elements: &mut [Self], visit: &mut Visitor<'_>) {
        elements.iter_mut().for_each(|text| visit(text));
    }
}

impl<T: Element, const N: usize> Element for [T; N] {
    const CONTENT: Content = T::CONTENT;

    fn visit_all(elements: &mut [Self], visit: &mut Visitor<'_>) {
        T::visit_all(elements.as_flattened_mut(), visit);
    }
}

macro_rules! containers {
    ($($ty:ty => $as_slice:path),*) => {$(
        impl<T: Element> Element for $ty {
            const CONTENT: Content = T::CONTENT;

            fn visit_all(elements: &mut [Self], visit: &mut Visitor<'_>) {
                elements.iter_mut().for_each(|container| T::visit_all($as_slice(container), visit));
            }
        }
    )*};
}

containers!(Vec<T> => Vec::as_mut_slice, Box<[T]> => Box::as_mut, VecDeque<T> => VecDeque::make_contiguous);

#[cfg(test)]
mod tests {
    use super::*;

    fn filled<T: Element>(mut value: T, fill: Fill) -> T {
        value.visit(&mut |numbers| numbers.apply(fill));
        value
    }

    #[test]
    fn numbers_are_replaced_at_any_depth() {
        assert_eq!(filled([[1_i8, 2], [3, 4]], Fill::Alternating), [[-128, 127]; 2]);
        assert_eq!(filled([Vec::from([5_u64]), Vec::from([6, 7])], Fill::Max).concat(), [u64::MAX; 3]);
        assert_eq!(filled([9_u8; 4], Fill::Descending), [255, 170, 85, 0]);
        assert_eq!(filled([2.0, 7.0, -1.0], Fill::Largest), [7.0; 3]);
        assert_eq!(filled(1_f32, Fill::Equal(1e77)), f32::MAX);
    }

    #[test]
    fn text_keeps_its_length() {
        assert_eq!(filled(String::from("héllo"), Fill::Max), "\u{10ffff}  ");
        assert_eq!(filled(String::from("héllo"), Fill::Equal(10.0)), "\n".repeat(6));
    }
}
