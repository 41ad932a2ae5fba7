//! LLVM's types and constants.

use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Void,
    /// Of this many bits.
    Integer(u32),
    Float,
    Double,
    Pointer,
    Array(Box<Type>, i64),
    Vector(Box<Type>, i64),
    /// Each field has its offset.
    Struct {
        fields: Arc<[(i64, Type)]>,
        bytes: i64,
        alignment: i64,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// The number of an argument or of an instruction's result.
    Local(usize),
    Integer(i128),
    Float(f64),
    /// All bytes are zero.
    Zero,
    Undefined,
    /// The address of a global, and an offset from it.
    Global(String, i64),
    /// The parts of a vector, an array or a struct.
    Parts(Vec<Typed>),
    Bytes(Vec<u8>),
}

pub type Typed = (Type, Operand);

impl Type {
    /// The type of one lane.
    pub fn lane(&self) -> &Self {
        if let Self::Vector(element, _) = self { element } else { self }
    }
}
