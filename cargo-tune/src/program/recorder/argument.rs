//! What the recorder is shown of a call.

use super::layout::{CONSTANT, GENERIC, NUMBER, OTHER, OWNERS, SLICE};
use super::std::any::type_name;
use super::std::mem::{self, MaybeUninit};
use super::std::{ptr, slice};

#[derive(Clone, Copy)]
pub struct Argument {
    pub kind: char,
    pub name: &'static str,
    /// Of a slice, that of its elements.
    pub ty: &'static str,
    /// An integer, the bits of an `f64`, or a slice's length.
    pub value: u64,
    pub start: *const u8,
    pub element_bytes: usize,
    /// Whether calls that differ in its value are counted apart.
    pub is_size: bool,
}

impl Argument {
    #[inline(always)]
    fn new(kind: char, name: &'static str, ty: &'static str, value: u64, is_size: bool) -> Self {
        Self { kind, name, ty, value, start: ptr::null(), element_bytes: 0, is_size }
    }

    #[inline(always)]
    pub fn generic<T: ?Sized>(name: &'static str) -> Self {
        Self::new(GENERIC, name, type_name::<T>(), 0, false)
    }

    #[inline(always)]
    pub fn constant<T>(name: &'static str, value: T) -> Self {
        Self { kind: CONSTANT, ..Self::value(name, &value, false) }
    }

    /// Only rustc knows what a type's name means, so a number is told by the name that it gives.
    #[inline(always)]
    pub fn value<T>(name: &'static str, value: &T, is_size: bool) -> Self {
        let (ty, at) = (type_name::<T>(), ptr::from_ref(value));
        // SAFETY: only these very types have names without a path.
        let (bits, is_integer) = unsafe {
            match ty {
                "usize" => (*at.cast::<usize>() as u64, true),
                "isize" => (*at.cast::<isize>() as u64, true),
                "u64" | "i64" => (*at.cast::<u64>(), true),
                "u32" => (*at.cast::<u32>() as u64, true),
                "i32" => (*at.cast::<i32>() as u64, true),
                "u16" => (*at.cast::<u16>() as u64, true),
                "i16" => (*at.cast::<i16>() as u64, true),
                "u8" | "bool" => (*at.cast::<u8>() as u64, true),
                "i8" => (*at.cast::<i8>() as u64, true),
                "f32" => ((*at.cast::<f32>() as f64).to_bits(), false),
                "f64" => (*at.cast::<u64>(), false),
                _ => return Self::new(OTHER, name, "", 0, false),
            }
        };
        Self::new(NUMBER, name, ty, bits, is_size && is_integer)
    }

    #[inline(always)]
    pub fn slice<T>(name: &'static str, slice: &[T], is_size: bool) -> Self {
        let kind = if mem::needs_drop::<T>() { OWNERS } else { SLICE };
        let bare = Self::new(kind, name, type_name::<T>(), slice.len() as u64, is_size);
        Self { start: slice.as_ptr().cast(), element_bytes: mem::size_of::<T>(), ..bare }
    }

    pub fn is_slice(&self) -> bool {
        self.kind == SLICE || self.kind == OWNERS
    }

    /// Of all its elements.
    pub fn bytes(&self) -> usize {
        (self.value as usize).saturating_mul(self.element_bytes)
    }
}

/// Copies of up to `N` arguments. If the recorder saw the variables themselves, the body could not keep them in registers.
pub struct Arguments<const N: usize> {
    all: [MaybeUninit<Argument>; N],
    count: usize,
}

impl<const N: usize> Arguments<N> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { all: [MaybeUninit::uninit(); N], count: 0 }
    }

    #[inline(always)]
    pub fn add(&mut self, argument: Argument) {
        if let Some(place) = self.all.get_mut(self.count) {
            place.write(argument);
            self.count += 1;
        }
    }

    /// What a loop kernel's observer calls with each parameter.
    #[inline(always)]
    pub fn for_observer(&mut self) -> impl FnMut(&'static str, &'static str, u64, *const u8, usize, bool) + '_ {
        move |name, ty, value, start, element_bytes, is_size| {
            self.add(Argument {
                kind: if ty.is_empty() { SLICE } else { NUMBER },
                name,
                ty,
                value,
                start,
                element_bytes,
                is_size,
            })
        }
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[Argument] {
        // SAFETY: so many were written.
        unsafe { slice::from_raw_parts(self.all.as_ptr().cast(), self.count) }
    }
}

/// A hash of the instance, and of the leading `bits` of each size.
#[inline]
pub fn hash(arguments: &[Argument], bits: u32) -> u64 {
    let mut hash = bits as u64 + 1;
    let mut add = |word: u64| hash = (hash.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    for &Argument { kind, ty, value, is_size, .. } in arguments {
        match kind {
            GENERIC => {
                ty.as_bytes().chunks(8).for_each(|word| add(word.iter().fold(0, |all, &byte| all << 8 | byte as u64)))
            }
            CONSTANT => add(value),
            _ if is_size && bits > 0 => {
                let dropped = (u64::BITS - value.leading_zeros()).saturating_sub(bits);
                add(value >> dropped << dropped)
            }
            _ => {}
        }
    }
    hash ^ hash >> 32
}
