//! What generated code and the harness tell each other.

use core::mem::ManuallyDrop;
use std::boxed::Box;
use std::vec;
use std::vec::Vec;

use crate::MISREAD;

/// An argument as a variant receives it. Only the fields of its kind are set.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Argument {
    pub start: *mut u8,
    /// A slice's length or an integer's value.
    pub size: i64,
    pub float: f64,
    /// Where each leaf starts within an element.
    pub offsets: *const usize,
}

/// # Safety of every method
/// The argument is a slice, and the types are its own.
#[allow(clippy::missing_safety_doc, reason = "stated once, above")]
impl Argument {
    pub(super) const NOTHING: Self =
        Self { start: core::ptr::null_mut(), size: 0, float: 0.0, offsets: core::ptr::null() };

    #[inline(always)]
    pub unsafe fn leaf<T>(&self, number: usize) -> *mut T {
        self.start.wrapping_add(unsafe { *self.offsets.add(number) }).cast()
    }

    /// It must not grow.
    #[inline(always)]
    pub unsafe fn vector<T>(&self) -> ManuallyDrop<Vec<T>> {
        ManuallyDrop::new(unsafe { Vec::from_raw_parts(self.start.cast(), self.size as usize, self.size as usize) })
    }

    /// Stores a part of the returned value, whose numbers are `E`s.
    pub unsafe fn keep<E, T: ?Sized>(&self, value: &T) {
        assert_eq!(
            size_of_val(value),
            self.size as usize * size_of::<E>(),
            "{MISREAD} the type or the length of the result"
        );
        unsafe { self.start.copy_from_nonoverlapping((&raw const *value).cast(), size_of_val(value)) };
    }
}

/// Runs a kernel, and if asked stores the value that it returns. False means that its entry check refused.
pub type Entry = unsafe extern "C" fn(*const Argument, bool) -> bool;

/// What an argument is. The parts of the returned value follow the parameters, and the structs that hold those come last.
#[derive(Clone, Copy)]
pub enum Kind {
    /// An integer that takes other values on the odd sizes.
    Size,
    Number,
    Slice {
        name: &'static str,
        leaves: &'static [Leaf],
        is_written: bool,
        layout: fn() -> Layout,
    },
    Opaque,
}

/// The numbers of one field in each element of a slice.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub element: Element,
    /// The stride and the length of each array that it lies in.
    pub shape: &'static [(usize, usize)],
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Unread,
    Read,
    /// Indices are computed from it.
    Index,
}

/// A type of number, with its size in bytes.
#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Bool,
    Signed(usize),
    Unsigned(usize),
    Float(usize),
}

impl Element {
    pub(super) fn bytes(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Signed(bytes) | Self::Unsigned(bytes) | Self::Float(bytes) => bytes,
        }
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }

    /// The number in `bytes`. A large integer is rounded.
    pub(super) fn value(self, bytes: &[u8]) -> f64 {
        let bits = match *bytes {
            [a] => a.into(),
            [a, b] => u16::from_ne_bytes([a, b]).into(),
            [a, b, c, d] => u32::from_ne_bytes([a, b, c, d]).into(),
            _ => u64::from_ne_bytes(bytes.try_into().expect("eight bytes")),
        };
        let spare = 64 - 8 * bytes.len();
        match self {
            Self::Float(4) => f32::from_bits(bits as u32).into(),
            Self::Float(_) => f64::from_bits(bits),
            Self::Signed(_) => ((bits << spare) as i64 >> spare) as f64,
            Self::Unsigned(_) | Self::Bool => bits as f64,
        }
    }

    pub(super) fn set_float(self, bytes: &mut [u8], value: f64) {
        self.set_bits(bytes, if self == Self::Float(4) { (value as f32).to_bits().into() } else { value.to_bits() });
    }

    pub(super) fn set_bits(self, bytes: &mut [u8], bits: u64) {
        match self.bytes() {
            1 => bytes[0] = bits as u8,
            2 => bytes.copy_from_slice(&(bits as u16).to_ne_bytes()),
            4 => bytes.copy_from_slice(&(bits as u32).to_ne_bytes()),
            _ => bytes.copy_from_slice(&bits.to_ne_bytes()),
        }
    }
}

/// How rustc laid out a slice's elements.
pub struct Layout {
    pub(super) bytes: usize,
    pub(super) alignment: usize,
    pub(super) offsets: Vec<usize>,
}

impl Layout {
    pub fn plain<T>() -> Self {
        Self { bytes: size_of::<T>(), alignment: align_of::<T>(), offsets: vec![0] }
    }

    /// `leaves` point into the first element of [`nowhere`], which the analysis took to have `bytes`.
    pub fn of<T>(_: *mut [T], bytes: usize, leaves: &[*mut u8]) -> Self {
        assert_eq!(size_of::<T>(), bytes, "{MISREAD} the size of a slice's elements; add `#[repr(C)]` to their type");
        Self { offsets: leaves.iter().map(|leaf| leaf.addr()).collect(), ..Self::plain::<T>() }
    }
}

/// A null slice of the type that `pick` gives.
pub fn nowhere<A: ?Sized, T>(_pick: impl Fn(&A) -> *mut [T]) -> *mut [T] {
    core::ptr::slice_from_raw_parts_mut(core::ptr::null_mut(), 0)
}

pub fn leak<T>(value: T) -> &'static mut T {
    Box::leak(Box::new(value))
}

/// The value that a case gives to an argument.
#[derive(Clone)]
pub enum Given {
    Nothing,
    Integer(i64),
    Float(f64),
    /// A slice's bytes, and its length.
    Copied((Vec<u8>, usize)),
    /// A slice inside a struct of the case, or that struct.
    Borrowed(*mut u8, usize),
    /// A slice in an item of the crate.
    Constant(*mut u8, usize),
}

impl Given {
    /// `pick` only tells rustc the type of the elements.
    pub fn copied<A: ?Sized, T>(_pick: impl Fn(&A) -> *mut [T], values: &[T]) -> Self {
        let mut bytes = Vec::<u8>::with_capacity(size_of_val(values));
        // SAFETY: the room is there, and padding is only ever copied.
        unsafe {
            bytes.as_mut_ptr().copy_from_nonoverlapping(values.as_ptr().cast(), size_of_val(values));
            bytes.set_len(size_of_val(values));
        }
        Self::Copied((bytes, values.len()))
    }

    pub fn borrowed<T>(slice: *mut [T]) -> Self {
        Self::Borrowed(slice.cast(), slice.len())
    }

    pub fn constant<T>(slice: *mut [T]) -> Self {
        Self::Constant(slice.cast(), slice.len())
    }

    pub fn opaque<T>(whole: *mut T) -> Self {
        Self::Borrowed(whole.cast(), 0)
    }
}

/// The floats that make wrong results show, for slices that a case leaves out.
#[derive(Clone, Copy, PartialEq)]
pub enum Fill {
    /// Small multiples of a quarter, whose sums are the same in any order.
    Quarters,
    /// Full precision, so that minima differ and any change of rounding shows.
    Fine,
    /// Mostly ±1, so that long products stay finite.
    Units,
}

/// All that the harness knows of a kernel.
pub struct Kernel {
    pub arguments: &'static [Kind],
    pub given: fn(case: usize) -> Vec<Given>,
    pub original: Entry,
    /// The entry check alone.
    pub accepts: Entry,
    pub fill: Fill,
    /// Whether inputs must be positive, for roots and logarithms.
    pub positive: bool,
    /// Whether an integer that is read may be a divisor.
    pub divides: bool,
    /// Whether any value is rounded to `f32`.
    pub narrow: bool,
    pub exact: bool,
    pub relaxed: bool,
    pub cold: bool,
    /// The user's bound, which replaces the harness's own.
    pub tolerance: Option<f64>,
}
