//! What generated code is handed and what it hands back, by their places in the arguments and in the result.

use super::{ArrayId, ParameterId};
use crate::poly::Poly;
use crate::scalar::Scalar;

/// A number or a slice somewhere in an argument.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub source: Source,
    pub ty: ParameterType,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// The argument's position in the signature.
    pub argument: usize,
    /// The name as records and messages spell it, such as `self.weights`.
    pub name: String,
    /// From the argument's own bytes to the parameter's.
    pub route: Vec<Hop>,
    /// Whether it is all of its argument, and so simple that the harness can make it in any size.
    pub is_whole: bool,
    /// Whether it says which variant an enum is.
    pub is_tag: bool,
}

/// Offsets are in bytes, and hold only for the compilation that was lifted.
#[derive(Clone, Debug, PartialEq)]
pub enum Hop {
    Offset(i64),
    /// To what the pointer here points to.
    Follow,
    /// To the element of the slice here that has this index, which is made of sizes. It goes on only if there is one.
    Element {
        holder: Holder,
        bytes: i64,
        index: Poly,
    },
    /// On only if the tag at `offset` is among `values`, or is not. Otherwise a number is zero and a slice is empty.
    ///
    /// A route that ends here is that of a flag, which says whether it goes on.
    Variant {
        offset: i64,
        ty: Scalar,
        values: Vec<u64>,
        is_negated: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum ParameterType {
    /// A size may be part of polynomials, and must not be negative.
    Number {
        ty: Scalar,
        is_size: bool,
    },
    Slice(Slice),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Slice {
    pub holder: Holder,
    pub is_written: bool,
    /// The size of one element.
    pub bytes: i64,
    pub alignment: i64,
    pub leaves: Vec<Leaf>,
}

/// What lies at the end of a slice's route.
#[derive(Clone, Debug, PartialEq)]
pub enum Holder {
    /// A pointer and a length, at these offsets. The third word of a vector is its capacity.
    Slice { pointer: i64, length: i64, is_vector: bool },
    /// Pointers to the first element and past the last, at these offsets. Each element has this many bytes.
    Cursor { start: i64, end: i64, bytes: i64 },
    /// This many elements themselves.
    Inline(i64),
    /// A pointer alone. No access starts beyond the greatest of these offsets, in bytes.
    Raw(Vec<Poly>),
    /// The elements of the parameter `outer` each have a row, with its pointer and its length at these offsets.
    /// Generated code works on a copy of all rows, which must be of one length.
    Rows { outer: ParameterId, pointer: i64, length: i64 },
}

/// The numbers of one field in every element of a slice. They are an array of their own.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaf {
    pub array: ArrayId,
    /// Where the first of these numbers lies in an element, in bytes.
    pub offset: i64,
    /// The stride and the length of each array that they lie in.
    pub shape: Vec<(i64, i64)>,
}

/// A part of the returned value: a number, an array of numbers, or the memory that a vector owns.
#[derive(Clone, Debug)]
pub struct Returned {
    pub array: ArrayId,
    /// Where the part lies in the value, or where the vector's pointer does.
    pub offset: i64,
    pub is_vector: bool,
    /// The offsets of other pointers to the vector's start.
    pub aliases: Vec<i64>,
    /// How many of its numbers the body is sure to set. With `filled`, how many it may set.
    pub checked: Poly,
    pub filled: Option<Filled>,
}

/// How much of a returned vector is in use, where only the loops know that.
#[derive(Clone, Copy, Debug)]
pub struct Filled {
    /// The position among the results of its length.
    pub length: usize,
    /// Where its capacity lies in the value.
    pub capacity: i64,
    /// How many numbers an element has.
    pub numbers: i64,
}

impl Parameter {
    pub fn name(&self) -> String {
        self.source.name.clone()
    }

    pub fn is_argument(&self) -> bool {
        self.source.is_whole
    }

    pub fn slice(&self) -> Option<&Slice> {
        if let ParameterType::Slice(slice) = &self.ty { Some(slice) } else { None }
    }

    pub fn is_flag(&self) -> bool {
        matches!(self.ty, ParameterType::Number { ty: Scalar::Bool, .. })
    }

    pub fn is_size(&self) -> bool {
        matches!(self.ty, ParameterType::Number { is_size: true, .. })
    }

    pub fn is_copied(&self) -> bool {
        self.slice().is_some_and(|slice| matches!(slice.holder, Holder::Rows { .. }))
    }

    /// Whether other parameters may be the same memory, though one of them is written.
    pub fn may_alias(&self) -> bool {
        self.raw_ends().is_some() || self.source.route.iter().any(|hop| matches!(hop, Hop::Element { .. }))
    }

    /// The offsets that bound the accesses through a raw pointer.
    pub fn raw_ends(&self) -> Option<&[Poly]> {
        if let Holder::Raw(ends) = &self.slice()?.holder { Some(ends) } else { None }
    }
}
