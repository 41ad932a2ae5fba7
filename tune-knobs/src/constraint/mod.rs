//! `require(…)`: read from syntax, evaluated on whole regions of a space, and written as a check of a call.
//!
//! Integers are exact, whatever their declared types. A comparison is false if either side divides by zero.

mod count;
mod evaluate;
mod guard;
mod read;
mod solve;

use std::str::FromStr;

use syn::Expr;
use tune_syntax::spelling;

pub use self::evaluate::Scope;
pub use self::read::float_literal;

/// The position of each knob's value.
pub type Point = Vec<usize>;
/// For each knob, the first and the last position that it may take.
pub type Region = Vec<(usize, usize)>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// Truth values are 0 and 1.
    Whole(i128),
    Float(f64),
}

impl FromStr for Number {
    type Err = std::num::ParseFloatError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self::Whole).or_else(|_| text.parse().map(Self::Float))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Op {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    ShiftRight,
    BitAnd,
    BitOr,
    BitXor,
    Min,
    Max,
    Less,
    AtMost,
    Equal,
    Unequal,
    And,
    Or,
}

#[derive(Clone, Debug)]
enum Term {
    Constant(Number),
    /// A number for each of a knob's values.
    Table(usize, Vec<Number>),
    Stepped {
        knob: usize,
        first: i128,
        step: i128,
    },
    Measure {
        position: usize,
        is_float: bool,
        is_unsigned: bool,
    },
    ToFloat(Box<Term>),
    ToWhole(Box<Term>),
    Binary(Op, Box<[Term; 2]>),
}

impl Term {
    fn leaves(&self, visit: &mut dyn FnMut(&Self)) {
        match self {
            Self::ToFloat(inner) | Self::ToWhole(inner) => inner.leaves(visit),
            Self::Binary(_, sides) => sides.iter().for_each(|side| side.leaves(visit)),
            leaf => visit(leaf),
        }
    }

    /// A bit for each knob that it reads.
    fn knobs(&self) -> u64 {
        let mut bits = 0;
        self.leaves(&mut |leaf| {
            if let Self::Table(knob, _) | Self::Stepped { knob, .. } = leaf {
                bits |= 1 << knob;
            }
        });
        bits
    }

    fn reads_arguments(&self) -> bool {
        let mut found = false;
        self.leaves(&mut |leaf| found |= matches!(leaf, Self::Measure { .. }));
        found
    }

    fn is_float(&self) -> bool {
        match self {
            Self::Constant(number) => matches!(number, Number::Float(_)),
            Self::Table(_, numbers) => matches!(numbers[0], Number::Float(_)),
            Self::Measure { is_float, .. } => *is_float,
            Self::ToFloat(_) => true,
            Self::Binary(op, sides) => !op.is_test() && sides[0].is_float(),
            Self::Stepped { .. } | Self::ToWhole(_) => false,
        }
    }
}

impl Op {
    fn is_test(self) -> bool {
        matches!(self, Self::Less | Self::AtMost | Self::Equal | Self::Unequal | Self::And | Self::Or)
    }
}

/// One `require`, or one side of an `&&` at its top.
struct Constraint {
    term: Term,
    written: Expr,
    knobs: u64,
    reads_arguments: bool,
}

pub struct Constraints {
    list: Vec<Constraint>,
    /// The whole space.
    pub everything: Region,
}

fn named<'a>(constraints: impl IntoIterator<Item = &'a Constraint>) -> String {
    let names: Vec<_> = constraints.into_iter().map(|it| format!("`require({})`", spelling(&it.written))).collect();
    names.join(" and ")
}

pub fn only(point: &Point) -> Region {
    point.iter().map(|&position| (position, position)).collect()
}

impl Constraints {
    /// False only if no point of the region is valid. For one point and known arguments it is exact.
    pub fn may_hold(&self, scope: Scope<'_>) -> bool {
        self.list.iter().all(|constraint| scope.truth(&constraint.term) != Some(false))
    }

    /// Like [`Self::may_hold`], asking only those that read `knob`.
    pub fn may_hold_for(&self, knob: usize, scope: Scope<'_>) -> bool {
        self.list.iter().all(|it| it.knobs >> knob & 1 == 0 || scope.truth(&it.term) != Some(false))
    }

    /// A constraint that `point` breaks whatever the arguments are.
    pub fn broken_by(&self, point: &Point) -> Option<String> {
        let region = only(point);
        let broken = self.list.iter().find(|it| Scope::any_call(&region).truth(&it.term) == Some(false));
        broken.map(|constraint| named([constraint]))
    }

    /// Whether any of them reads `knob`.
    pub fn names(&self, knob: usize) -> bool {
        self.list.iter().any(|constraint| constraint.knobs >> knob & 1 == 1)
    }

    /// Those that are checked on each call, in words.
    pub fn of_calls(&self) -> String {
        named(self.list.iter().filter(|constraint| constraint.reads_arguments))
    }
}
