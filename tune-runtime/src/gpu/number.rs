//! The integers of a plan, which are computed from a call's arguments.

use std::format;
use std::string::String;
use std::vec::Vec;

use super::Value;

#[derive(Clone, Debug)]
pub(super) enum Number {
    Constant(i64),
    /// An integer's value or a slice's length.
    Size(usize),
    Address(usize),
    Counter(usize),
    Operation(Op, Vec<Number>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Op {
    /// From the left, over any number of operands.
    Fold(fn(i64, i64) -> Option<i64>),
    And,
    Or,
    Not,
    Distinct,
}

impl Op {
    fn named(name: &str, operands: usize) -> Option<Self> {
        Some(match (name, operands) {
            ("+", 1..) => Self::Fold(i64::checked_add),
            ("*", 1..) => Self::Fold(i64::checked_mul),
            ("max", 1..) => Self::Fold(|a, b| Some(a.max(b))),
            ("/", 2) => Self::Fold(i64::checked_div),
            ("%", 2) => Self::Fold(i64::checked_rem),
            ("<", 2) => Self::Fold(|a, b| Some((a < b).into())),
            ("<=", 2) => Self::Fold(|a, b| Some((a <= b).into())),
            ("==", 2) => Self::Fold(|a, b| Some((a == b).into())),
            ("and", _) => Self::And,
            ("or", _) => Self::Or,
            ("not", 1) => Self::Not,
            ("distinct", _) if operands.is_multiple_of(2) => Self::Distinct,
            _ => return None,
        })
    }
}

pub(super) type Words<'a> = core::iter::Peekable<core::str::SplitWhitespace<'a>>;

/// The position in a word such as `$3`.
pub(super) fn position(word: &str, mark: char) -> Option<usize> {
    word.strip_prefix(mark)?.parse().ok()
}

impl Number {
    /// Parentheses are words of their own.
    pub fn read(words: &mut Words<'_>) -> Result<Self, String> {
        let word = words.next().ok_or("a number is missing")?;
        if word == "(" {
            let (name, mut operands) = (words.next().unwrap_or_default(), Vec::new());
            while words.next_if_eq(&")").is_none() {
                operands.push(Self::read(words)?);
            }
            let op = Op::named(name, operands.len()).ok_or_else(|| format!("no `{name}` takes those operands"))?;
            return Ok(Self::Operation(op, operands));
        }
        let marked = |mark, make: fn(usize) -> Self| position(word, mark).map(make);
        (marked('$', Self::Size).or(marked('@', Self::Address)).or(marked('#', Self::Counter)))
            .or(word.parse().ok().map(Self::Constant))
            .ok_or_else(|| format!("`{word}` is no number"))
    }

    /// `None` on overflow or division by zero.
    pub fn value(&self, arguments: &[Value], counters: &[i64]) -> Option<i64> {
        let (op, operands) = match *self {
            Self::Constant(value) => return Some(value),
            Self::Counter(depth) => return counters.get(depth).copied(),
            Self::Size(at) | Self::Address(at) => {
                return match (self, arguments.get(at)?) {
                    (Self::Size(_), &Value::Integer(value)) => Some(value),
                    (Self::Size(_), &Value::Slice { length, .. }) => length.try_into().ok(),
                    (_, &Value::Slice { address, .. }) => address.try_into().ok(),
                    _ => None,
                };
            }
            Self::Operation(op, ref operands) => (op, operands),
        };
        let mut values = operands.iter().map(|operand| operand.value(arguments, counters));
        match op {
            Op::Fold(combine) => values.reduce(|a, b| combine(a?, b?))?,
            Op::And => values.find(|value| value.is_none_or(|it| it == 0)).unwrap_or(Some(1)),
            Op::Or => values.find(|value| *value != Some(0)).unwrap_or(Some(0)).map(|it| (it != 0).into()),
            Op::Not => values.next()?.map(|value| (value == 0).into()),
            Op::Distinct => {
                let values = values.collect::<Option<Vec<_>>>()?;
                Some(crate::entry::distinct(&Vec::from_iter(values.chunks(2).map(|it| (it[0], it[1])))).into())
            }
        }
    }
}
