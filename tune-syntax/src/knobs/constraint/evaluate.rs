//! Interval arithmetic: bounds on a term over a whole region, which are exact for one point.

use super::term::{Number, Op, Region, Term};

#[derive(Clone, Copy, PartialEq)]
pub enum Bounds {
    Between(i128, i128),
    Float(f64),
    /// Anything, and perhaps undefined.
    Unknown,
    /// It overflows or divides by zero.
    Undefined,
}

use Bounds::{Between, Float, Undefined, Unknown};

/// The knobs' values, and the arguments if they are known.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub region: &'a Region,
    pub measures: Option<&'a [Number]>,
}

impl From<Number> for Bounds {
    fn from(number: Number) -> Self {
        match number {
            Number::Whole(number) => Between(number, number),
            Number::Float(number) => Float(number),
        }
    }
}

impl<'a> Scope<'a> {
    pub fn any_call(region: &'a Region) -> Self {
        Self { region, measures: None }
    }

    /// `None` if it may be either.
    pub fn truth(self, term: &Term) -> Option<bool> {
        match self.bounds(term) {
            Between(0, 0) => Some(false),
            Between(1, 1) => Some(true),
            _ => None,
        }
    }

    pub fn bounds(self, term: &Term) -> Bounds {
        match term {
            Term::Constant(number) => (*number).into(),
            Term::Table(knob, numbers) => {
                let (first, last) = self.region[*knob];
                numbers[first + 1..=last].iter().fold(numbers[first].into(), |hull, number| match (hull, *number) {
                    (Between(low, high), Number::Whole(number)) => Between(low.min(number), high.max(number)),
                    _ => Unknown,
                })
            }
            Term::Stepped { knob, first, step } => {
                let (low, high) = self.region[*knob];
                Between(first + step * low as i128, first + step * high as i128)
            }
            Term::Measure { position, is_float, is_unsigned } => match self.measures.map(|all| all[*position]) {
                // A float is reported without a point if it has no fraction.
                Some(Number::Whole(number)) if *is_float => Float(number as f64),
                Some(number) => number.into(),
                None if *is_unsigned => Between(0, i128::MAX),
                None => Unknown,
            },
            Term::ToFloat(inner) => to_float(self.bounds(inner)),
            Term::ToWhole(inner) => to_whole(self.bounds(inner)),
            Term::Binary(op, sides) => apply(*op, self.bounds(&sides[0]), self.bounds(&sides[1])),
        }
    }
}

pub fn to_float(bounds: Bounds) -> Bounds {
    match bounds {
        Between(low, high) if low == high => Float(low as f64),
        Between(..) => Unknown,
        other => other,
    }
}

pub fn to_whole(bounds: Bounds) -> Bounds {
    match bounds {
        Float(number) => Between(number as i128, number as i128),
        other => other,
    }
}

fn verdict(surely: bool, surely_not: bool) -> Bounds {
    Between(surely.into(), (!surely_not).into())
}

pub fn apply(op: Op, left: Bounds, right: Bounds) -> Bounds {
    match (left, right) {
        (Undefined, _) | (_, Undefined) if op.is_test() => Between(0, 0),
        (Undefined, _) | (_, Undefined) => Undefined,
        (Float(left), Float(right)) => floats(op, left, right),
        (Between(a, b), Between(c, d)) if op.is_test() => match op {
            Op::Less => verdict(b < c, a >= d),
            Op::AtMost => verdict(b <= c, a > d),
            Op::Equal => verdict(a == d && b == c, b < c || a > d),
            Op::Unequal => verdict(b < c || a > d, a == d && b == c),
            Op::And => Between(a.min(c), b.min(d)),
            _ => Between(a.max(c), b.max(d)),
        },
        (Between(a, b), Between(c, d)) if a == b && c == d => exact(op, a, c).map_or(Undefined, |it| Between(it, it)),
        (Between(a, b), Between(c, d)) => spread(op, [a, b], [c, d]).unwrap_or(Unknown),
        _ if op.is_test() => Between(0, 1),
        _ => Unknown,
    }
}

fn floats(op: Op, left: f64, right: f64) -> Bounds {
    let known = |truth: bool| verdict(truth, !truth);
    match op {
        Op::Add => Float(left + right),
        Op::Subtract => Float(left - right),
        Op::Multiply => Float(left * right),
        Op::Divide => Float(left / right),
        Op::Remainder => Float(left % right),
        Op::Min => Float(left.min(right)),
        Op::Max => Float(left.max(right)),
        Op::Less => known(left < right),
        Op::AtMost => known(left <= right),
        Op::Equal => known(left == right),
        Op::Unequal => known(left != right),
        _ => Undefined,
    }
}

fn exact(op: Op, left: i128, right: i128) -> Option<i128> {
    match op {
        Op::Add => left.checked_add(right),
        Op::Subtract => left.checked_sub(right),
        Op::Multiply => left.checked_mul(right),
        Op::Divide => left.checked_div(right),
        Op::Remainder => left.checked_rem(right),
        Op::Power => left.checked_pow(right.try_into().ok()?),
        Op::ShiftRight => left.checked_shr(right.try_into().ok()?),
        Op::BitAnd => Some(left & right),
        Op::BitOr => Some(left | right),
        Op::BitXor => Some(left ^ right),
        Op::Min => Some(left.min(right)),
        Op::Max => Some(left.max(right)),
        _ => None,
    }
}

fn spread(op: Op, [a, b]: [i128; 2], [c, d]: [i128; 2]) -> Option<Bounds> {
    let has_extremes_at_corners = match op {
        Op::Remainder if a >= 0 && c > 0 => {
            return Some(if c == d && a / c == b / c { Between(a % c, b % c) } else { Between(0, b.min(d - 1)) });
        }
        Op::BitAnd if a >= 0 && c >= 0 => return Some(Between(0, b.min(d))),
        Op::Add | Op::Subtract | Op::Multiply | Op::Min | Op::Max | Op::ShiftRight => true,
        Op::Divide => c > 0 || d < 0,
        Op::Power => a > 0,
        _ => false,
    };
    let [p, q, r, s] = [exact(op, a, c)?, exact(op, a, d)?, exact(op, b, c)?, exact(op, b, d)?];
    has_extremes_at_corners.then(|| Between(p.min(q).min(r).min(s), p.max(q).max(r).max(s)))
}
