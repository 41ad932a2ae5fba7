//! The expressions in constraints, and the points and regions of a space.

use std::str::FromStr;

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
pub enum Op {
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
pub enum Term {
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
    pub fn knobs(&self) -> u64 {
        let mut bits = 0;
        self.leaves(&mut |leaf| {
            if let Self::Table(knob, _) | Self::Stepped { knob, .. } = leaf {
                bits |= 1 << knob;
            }
        });
        bits
    }

    pub fn reads_arguments(&self) -> bool {
        let mut found = false;
        self.leaves(&mut |leaf| found |= matches!(leaf, Self::Measure { .. }));
        found
    }

    pub fn is_float(&self) -> bool {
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
    pub fn is_test(self) -> bool {
        matches!(self, Self::Less | Self::AtMost | Self::Equal | Self::Unequal | Self::And | Self::Or)
    }
}

/// The region that holds only `point`.
pub fn only(point: &Point) -> Region {
    point.iter().map(|&position| (position, position)).collect()
}
