//! What one launch is given: its shape and its parameters.

use core::ffi::c_void;

/// An argument of a call, or a parameter of a launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// Of any width: CUDA is little-endian, so a narrower parameter takes the low bytes.
    Integer(i64),
    F32(f32),
    F64(f64),
    Slice {
        address: u64,
        length: usize,
    },
    /// A value in the host's memory, whose size the kernel knows.
    At(*const c_void),
    /// The scratch memory of this number.
    Scratch(usize),
}

/// One step of a call. All scratch memory comes first.
#[derive(Debug, PartialEq)]
pub enum Action<'a> {
    Scratch { bytes: usize },
    Launch(Launch<'a>),
}

#[derive(Debug, PartialEq)]
pub struct Launch<'a> {
    pub function: &'a str,
    pub shape: Shape,
    pub parameters: &'a [Value],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub grid: [i64; 3],
    pub block: [i64; 3],
    /// Beyond what the function declares.
    pub shared_bytes: i64,
}

impl Shape {
    /// An integer of any type as an extent. One that is too large stays so.
    pub fn extent(value: impl TryInto<i64>) -> i64 {
        value.try_into().unwrap_or(i64::MAX)
    }
}
