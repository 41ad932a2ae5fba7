//! What generated code and the harness tell each other.

use std::boxed::Box;
use std::vec::Vec;

use crate::panels::Panels;

/// An argument as a variant receives it. Only the fields of its kind are set.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Argument {
    pub start: *mut u8,
    /// A slice's length or an integer's value.
    pub size: i64,
    pub float: f64,
    /// Where to say which panels a slice is to have. Only a call that asks for nothing else has it.
    pub wish: *mut Option<Panels<'static>>,
}

impl Argument {
    pub(super) const NOTHING: Self =
        Self { start: core::ptr::null_mut(), size: 0, float: 0.0, wish: core::ptr::null_mut() };

    /// Answers with `panels`, each after its slice's position, if the call only asks for those.
    ///
    /// # Safety
    /// `arguments` are those of a variant, and have these positions.
    #[inline(always)]
    pub unsafe fn are_asked(arguments: *const Self, panels: &[(usize, Panels<'static>)]) -> bool {
        let is_asked = unsafe { !(*arguments).wish.is_null() };
        for &(position, layout) in panels.iter().filter(|_| is_asked) {
            unsafe { (*arguments.add(position)).wish.write(Some(layout)) };
        }
        is_asked
    }

    /// The words of a slice or of a full `Vec`, whose pointer is at the offset `pointer`.
    #[inline(always)]
    pub fn header(&self, pointer: usize) -> [*mut u8; 3] {
        let mut words = [core::ptr::without_provenance_mut(self.size as usize); 3];
        words[pointer / size_of::<usize>()] = self.start;
        words
    }

    /// Stores a part of the returned value, whose numbers are `E`s, but at most `most` of them.
    ///
    /// # Safety
    /// The argument is that part, and `numbers` points to as many.
    pub unsafe fn keep<E>(&self, numbers: *const u8, most: usize) {
        unsafe { self.start.copy_from_nonoverlapping(numbers, most.min(self.size as usize) * size_of::<E>()) };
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
        /// Of one element.
        bytes: usize,
        alignment: usize,
    },
    Opaque,
}

/// The numbers of one field in each element of a slice.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub element: Element,
    /// Of the first of them in an element, in bytes.
    pub offset: usize,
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
    /// It is read as the bits of an `f16`, or as the high bits of an `f32`.
    Half,
    HighBits,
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

pub fn leak<'a, T>(value: T) -> &'a mut T {
    Box::leak(Box::new(value))
}

/// The address of `value`, which is never dropped. The pointer only tells rustc the type.
pub fn place<T>(_: *mut T, value: T) -> *mut u8 {
    core::ptr::from_mut(leak(value)).cast()
}

/// The array that a case gives as any run of its numbers.
pub fn array<T: Clone, const N: usize>(values: &[T]) -> [T; N] {
    assert!(values.len() == N, "the case gives {} values to an array of {N}", values.len());
    core::array::from_fn(|at| values[at].clone())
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
    Borrowed((*mut u8, usize)),
    /// A slice of a constant, which such a struct refers to.
    Constant((*mut u8, usize)),
}

// SAFETY: the thread that made the values leaves them alone once it has handed them on.
unsafe impl Send for Given {}

impl Given {
    /// # Safety
    /// `start` points to `length` elements of `bytes`.
    pub unsafe fn copied((start, length): (*mut u8, usize), bytes: usize) -> Self {
        let mut copy = Vec::<u8>::with_capacity(length * bytes);
        // SAFETY: the room is there, and padding is only ever copied.
        unsafe {
            copy.as_mut_ptr().copy_from_nonoverlapping(start, length * bytes);
            copy.set_len(length * bytes);
        }
        Self::Copied((copy, length))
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

/// How a program's calls with the sizes of one case met the slice at `position`.
pub struct Seen {
    pub case: usize,
    pub position: usize,
    /// Of its start in a cache line.
    pub offset: usize,
    pub is_from_memory: bool,
}

/// All that the harness knows of a kernel.
pub struct Kernel {
    pub arguments: &'static [Kind],
    pub seen: &'static [Seen],
    /// Evaluates a case. What it borrows lives until `hand` returns.
    pub given: fn(case: usize, hand: &dyn Fn(Vec<Given>)),
    /// Whether `given` must not go on after `hand`, since it is in the middle of a call or has moved rows.
    pub must_stay: bool,
    pub original: Entry,
    /// The entry check alone.
    pub accepts: Entry,
    pub fill: Fill,
    /// Whether inputs must be positive, for roots and logarithms.
    pub positive: bool,
    /// Whether an integer that is read may be a divisor.
    pub divides: bool,
    /// Whether it has a loop that cannot be counted, which on other values than the case's may never end.
    pub may_not_end: bool,
    /// Whether any value is rounded to `f32`.
    pub narrow: bool,
    pub exact: bool,
    pub relaxed: bool,
    pub cold: bool,
    /// Whether its variants say how their slices are to be laid out.
    pub is_prepared: bool,
    /// The user's bound, which replaces the harness's own.
    pub tolerance: Option<f64>,
}

impl Kernel {
    pub(super) fn seen(&self, case: usize, position: usize) -> Option<&Seen> {
        self.seen.iter().find(|seen| (seen.case, seen.position) == (case, position))
    }
}
