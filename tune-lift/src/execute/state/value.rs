//! What an LLVM value is while its function runs on symbols.
//!
//! A value keeps the form in which it was made until an operation needs another, so a float that is copied as an
//! integer stays a float, and a pointer stays a pointer.

use std::rc::Rc;

use tune_loops::expr::Expr;
use tune_loops::ir::ParameterId;

/// The memory that a pointer points into.
#[derive(Clone, Debug, PartialEq)]
pub enum Base {
    /// An argument, or a value behind a reference in one.
    Object(usize),
    /// The elements of this parameter.
    Slice(ParameterId),
    /// What this `alloca` made.
    Stack(usize),
    Heap(usize),
    Constant(Rc<[u8]>),
    /// Some element that never changes, and has this value.
    Referent(Expr),
    /// Memory whose contents the loop with this header has moved or left behind. It can only be freed.
    Stale(usize),
    /// The first where the condition holds, and the second elsewhere.
    Either(Expr, Rc<[Base; 2]>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pointer {
    pub base: Base,
    /// In bytes.
    pub offset: Expr,
    pub is_null: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Undefined,
    /// Any number of zero bytes.
    Zero,
    Number(Expr),
    Pointer(Pointer),
    /// Values side by side, the lowest bytes first: the lanes of a vector, or what one wide load spans.
    Parts(Vec<Part>),
    /// The fields of an LLVM struct.
    Fields(Vec<Value>),
    /// It is an obstacle only if it is used.
    Unknown(Rc<str>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub bytes: i64,
    pub value: Value,
}

impl Base {
    fn map(&self, change: &mut dyn FnMut(Expr) -> Expr) -> Self {
        match self {
            Self::Either(condition, bases) => {
                Self::Either(change(*condition), Rc::new([bases[0].map(change), bases[1].map(change)]))
            }
            Self::Referent(value) => Self::Referent(change(*value)),
            _ => self.clone(),
        }
    }

    fn rebased(&self, change: &dyn Fn(&Self) -> Self) -> Self {
        let Self::Either(condition, bases) = self else { return change(self) };
        Self::Either(*condition, Rc::new([bases[0].rebased(change), bases[1].rebased(change)]))
    }

    pub fn allocation(&self) -> Option<usize> {
        if let Self::Heap(number) = self { Some(*number) } else { None }
    }

    /// Each that it may be.
    pub fn all(&self) -> Vec<&Self> {
        if let Self::Either(_, bases) = self { bases.iter().flat_map(Self::all).collect() } else { vec![self] }
    }
}

impl Pointer {
    /// Whether their offsets say how their addresses compare.
    pub fn shares_base(&self, other: &Self) -> bool {
        self.base == other.base && !self.base.all().iter().any(|base| matches!(base, Base::Referent(_)))
    }
}

impl Value {
    pub fn unknown(reason: &str) -> Self {
        Self::Unknown(reason.into())
    }

    pub fn of_parts(mut parts: Vec<Part>) -> Self {
        if parts.len() == 1 { parts.remove(0).value } else { Self::Parts(parts) }
    }

    /// Replaces each number in it, and those of each pointer.
    pub fn map(&self, change: &mut dyn FnMut(Expr) -> Expr) -> Self {
        match self {
            Self::Number(expr) => Self::Number(change(*expr)),
            Self::Pointer(Pointer { base, offset, is_null }) => {
                Self::Pointer(Pointer { base: base.map(change), offset: change(*offset), is_null: change(*is_null) })
            }
            Self::Parts(parts) => {
                Self::Parts(parts.iter().map(|part| Part { value: part.value.map(change), ..*part }).collect())
            }
            Self::Fields(fields) => Self::Fields(fields.iter().map(|field| field.map(change)).collect()),
            Self::Undefined | Self::Zero | Self::Unknown(_) => self.clone(),
        }
    }

    /// Replaces the memory that each pointer in it may point into.
    pub fn rebased(&self, change: &dyn Fn(&Base) -> Base) -> Self {
        match self {
            Self::Pointer(pointer) => Self::Pointer(Pointer { base: pointer.base.rebased(change), ..*pointer }),
            Self::Parts(parts) => {
                Self::Parts(parts.iter().map(|part| Part { value: part.value.rebased(change), ..*part }).collect())
            }
            Self::Fields(fields) => Self::Fields(fields.iter().map(|field| field.rebased(change)).collect()),
            _ => self.clone(),
        }
    }

    /// The memory that the pointers in it may point into.
    pub fn bases(&self) -> Vec<&Base> {
        match self {
            Self::Pointer(pointer) => pointer.base.all(),
            Self::Parts(parts) => parts.iter().flat_map(|part| part.value.bases()).collect(),
            Self::Fields(fields) => fields.iter().flat_map(Self::bases).collect(),
            _ => Vec::new(),
        }
    }
}
