//! What an expression stands for while the body runs on symbols.

use std::rc::Rc;

use super::calls::Callable;
use super::inference::Variable;
use super::iterators::Sequence;
use super::types::Record;
use crate::expr::{Access, Expr};
use crate::poly::Poly;

#[derive(Clone, Copy)]
pub(super) struct Number {
    pub value: Expr,
    pub kind: Variable,
}

#[derive(Clone)]
pub(super) enum Value {
    Number(Number),
    /// A number in memory.
    Cell(Access, Variable),
    Run(Run),
    /// A tuple or a struct, of values or in memory.
    Fields(Vec<(String, Value)>, Option<Rc<Record>>),
    /// `[a, b, c]`.
    List(Vec<Value>),
    /// `[value; length]` or `vec![value; length]`.
    Repeat(Box<Value>, Poly),
    Reference(Box<Value>),
    /// The start, the end, and whether that is included.
    Range(Option<Number>, Option<Number>, bool),
    Sequence(Rc<Sequence>),
    Callable(Rc<Callable>),
    /// An `Option` that the entry check makes `Some`.
    Present(Box<Value>),
    /// What `continue` and `return` give.
    Never,
}

/// Elements in memory: an array, a vector or a slice.
#[derive(Clone)]
pub(super) struct Run {
    pub first: Box<Value>,
    /// How far each of the arrays of `first` moves from one element to the next.
    pub steps: Vec<(usize, Poly)>,
    pub length: Poly,
    /// Whether it is an array, which a use by value copies.
    pub is_copied: bool,
}

impl Value {
    pub const UNIT: Self = Self::Fields(Vec::new(), None);

    pub fn tuple(members: impl IntoIterator<Item = Self>) -> Self {
        Self::Fields(members.into_iter().enumerate().map(|(at, member)| (at.to_string(), member)).collect(), None)
    }

    pub fn borrowed(self) -> Self {
        Self::Reference(Box::new(self))
    }

    /// What any number of references lead to.
    pub fn target(self) -> Self {
        match self {
            Self::Reference(inner) => inner.target(),
            other => other,
        }
    }

    /// Rebuilds a compound value from its members, or gives any other to `change` whole.
    pub fn map<E>(self, change: &mut dyn FnMut(Self) -> Result<Self, E>) -> Result<Self, E> {
        Ok(match self {
            Self::Fields(members, record) => {
                let members = members.into_iter().map(|(name, member)| Ok((name, member.map(change)?)));
                Self::Fields(members.collect::<Result<_, E>>()?, record)
            }
            Self::List(elements) => {
                Self::List(elements.into_iter().map(|it| it.map(change)).collect::<Result<_, E>>()?)
            }
            Self::Repeat(element, length) => Self::Repeat(Box::new(element.map(change)?), length),
            Self::Present(inner) => Self::Present(Box::new(inner.map(change)?)),
            other => change(other)?,
        })
    }

    /// The arrays that hold it.
    pub fn arrays(&self) -> Vec<usize> {
        match self {
            Self::Cell(access, _) => vec![access.array],
            Self::Run(run) => run.arrays(),
            Self::Fields(members, _) => members.iter().flat_map(|(_, member)| member.arrays()).collect(),
            _ => Vec::new(),
        }
    }

    /// The numbers in it that are not in memory.
    pub fn numbers(&self) -> Vec<Expr> {
        match self {
            Self::Number(number) => vec![number.value],
            Self::Reference(inner) => inner.numbers(),
            Self::Range(start, end, _) => start.iter().chain(end).map(|bound| bound.value).collect(),
            other => other.members().into_iter().flat_map(Self::numbers).collect(),
        }
    }

    /// The arrays of the `Vec`s that it owns. A use by value moves those, so the new owner shares their memory.
    pub fn vectors(&self) -> Vec<usize> {
        match self {
            Self::Run(run) if run.is_copied => run.first.vectors(),
            Self::Run(run) => run.arrays(),
            Self::Sequence(sequence) => sequence.vectors(),
            other => other.members().into_iter().flat_map(Self::vectors).collect(),
        }
    }

    /// Whether it can keep a borrow of something else alive.
    pub fn may_borrow(&self) -> bool {
        matches!(self, Self::Reference(_) | Self::Sequence(_) | Self::Callable(_))
            || self.members().into_iter().any(Self::may_borrow)
    }

    fn members(&self) -> Vec<&Self> {
        match self {
            Self::Fields(members, _) => members.iter().map(|(_, member)| member).collect(),
            Self::List(elements) => elements.iter().collect(),
            Self::Repeat(inner, _) | Self::Present(inner) => vec![inner],
            _ => Vec::new(),
        }
    }

    fn shifted(&self, steps: &[(usize, Poly)], by: &Poly) -> Self {
        match self {
            Self::Cell(Access { array, index }, kind) => {
                let step = steps.iter().find(|(known, _)| known == array).map(|(_, step)| step.times(by));
                Self::Cell(Access { array: *array, index: index + &step.unwrap_or_default() }, *kind)
            }
            Self::Run(run) => Self::Run(Run { first: Box::new(run.first.shifted(steps, by)), ..run.clone() }),
            Self::Fields(members, record) => {
                let members = members.iter().map(|(name, member)| (name.clone(), member.shifted(steps, by)));
                Self::Fields(members.collect(), record.clone())
            }
            other => other.clone(),
        }
    }
}

impl Run {
    /// Its bounds are the caller's to check.
    pub fn at(&self, index: &Poly) -> Value {
        self.first.shifted(&self.steps, index)
    }

    pub fn part(&self, start: &Poly, length: Poly) -> Self {
        Self { first: Box::new(self.at(start)), steps: self.steps.clone(), length, is_copied: false }
    }

    pub fn arrays(&self) -> Vec<usize> {
        self.first.arrays()
    }
}
