//! The memory of the arguments and of the body, and what an access finds in it.

use std::rc::Rc;

use tune_loops::Scalar;
use tune_loops::expr::Access;
use tune_loops::ir::{ArrayId, Guard, Hop, Source};
use tune_loops::poly::Poly;

use super::value::Value;
use crate::layout::{Field, Layout};

/// A value at a fixed place in an argument.
#[derive(Clone)]
pub struct Object {
    pub source: Source,
    pub layout: Rc<Layout>,
    /// Whether the kernel alone may write what it points to, and whether it may write the value itself.
    pub is_unique: bool,
    pub is_writable: bool,
}

impl Object {
    pub fn hop(&self, hop: Hop, name: &str, layout: &Rc<Layout>) -> Self {
        let Source { argument, name: outer, route, .. } = &self.source;
        let name = format!("{outer}{}{name}", if outer.is_empty() || name.is_empty() { "" } else { "." });
        let source =
            Source { argument: *argument, name, route: [&route[..], &[hop]].concat(), is_whole: false, is_tag: false };
        Self { source, layout: layout.clone(), ..*self }
    }

    pub fn field(&self, field: &Field) -> Self {
        self.hop(Hop::Offset(field.offset), &field.name, &field.layout)
    }
}

/// The part of an allocation that is an array.
#[derive(Clone, PartialEq)]
pub struct ArrayRange {
    pub start: i64,
    pub end: i64,
    /// `None` until a value with a type is loaded or stored.
    pub element: Option<Scalar>,
    /// Whether a store gave the sign of that type.
    pub has_sign: bool,
}

/// Memory on the heap.
#[derive(Clone)]
pub struct Allocation {
    pub site: usize,
    pub array: ArrayId,
    pub bytes: Poly,
    pub alignment: i64,
    /// Whether it is made once in every call, and never freed.
    pub lasts: bool,
    /// Whether it is a vector that `growth` makes as long as the greatest of `ends`, in bytes.
    pub grows: bool,
    pub ends: Vec<Poly>,
    /// Whether a loop has moved its contents as a whole.
    pub is_moved: bool,
}

/// What an access wants to find.
#[derive(Clone, Copy)]
pub struct WantedAccess {
    pub bytes: i64,
    /// `None` for a copy, which has no type.
    pub ty: Option<Scalar>,
    pub is_write: bool,
}

/// What lies at an address.
pub struct Slot {
    pub content: Content,
    pub bytes: i64,
    /// How far into it the address points.
    pub skip: i64,
}

pub enum Content {
    /// An element of an array, and how far it may be out of bounds where the access is not reached.
    Element(Access, Guard),
    /// It cannot be written.
    Value(Value),
    Padding,
    /// Memory of this `alloca` from this offset on, which is kept as values.
    Cells(usize, i64),
}

impl Slot {
    pub fn of(content: Content, bytes: i64) -> Self {
        Self { content, bytes, skip: 0 }
    }
}
