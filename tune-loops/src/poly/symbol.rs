//! Makes and inspects the symbols of polynomials: clamps, quotients, products and data.

use std::rc::Rc;

use super::{Compound, Data, Poly, Symbol};
use crate::ids::AxisId;

impl From<Compound> for Poly {
    fn from(compound: Compound) -> Self {
        Symbol::Compound(Rc::new(compound)).into()
    }
}

impl Symbol {
    /// One in the first turn of the loop over `axis`, and zero in all others.
    pub fn first_turn(axis: AxisId) -> Self {
        Self::Compound(Rc::new(Compound::Positive(&-&Poly::axis(axis) + 1)))
    }

    pub fn compound(&self) -> Option<&Compound> {
        if let Self::Compound(compound) = self { Some(compound) } else { None }
    }

    pub fn data(&self) -> Option<&Data> {
        if let Some(Compound::Data(data)) = self.compound() { Some(data) } else { None }
    }

    pub fn operands(&self) -> Vec<&Poly> {
        match self.compound() {
            None => Vec::new(),
            Some(Compound::Positive(value)) => vec![value],
            Some(Compound::Quotient(a, b) | Compound::Remainder(a, b) | Compound::Product(a, b)) => vec![a, b],
            Some(Compound::Data(data)) => data.arguments.iter().collect(),
        }
    }

    /// Whether it, or any symbol inside it, passes `test`.
    pub fn any(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self) || (self.compound().is_some() && self.operands().iter().any(|operand| operand.any(test)))
    }

    pub fn moves_with(&self, axis: AxisId) -> bool {
        self.any(&|symbol| *symbol == Self::Axis(axis))
    }

    /// `None` if it has no operands.
    pub(super) fn substitute(&self, replace: &dyn Fn(&Self) -> Option<Poly>) -> Option<Poly> {
        let new = |operand: &Poly| operand.substitute(replace);
        Some(match self.compound()? {
            Compound::Positive(value) => new(value).positive(),
            Compound::Quotient(a, b) => new(a).quotient(&new(b)),
            Compound::Remainder(a, b) => new(a).remainder(&new(b)),
            Compound::Product(a, b) => new(a).times(&new(b)),
            Compound::Data(Data { code, arguments, greatest, origin }) => {
                let (code, arguments) = (code.clone(), arguments.iter().map(new).collect());
                Compound::Data(Data { code, arguments, greatest: greatest.clone(), origin: *origin }).into()
            }
        })
    }

    pub(super) fn evaluate(&self, value: &dyn Fn(&Self) -> i64) -> Option<i64> {
        match self.compound() {
            None | Some(Compound::Data(_)) => Some(value(self)),
            Some(Compound::Positive(operand)) => Some(operand.evaluate(value)?.max(0)),
            Some(Compound::Quotient(a, b)) => a.evaluate(value)?.checked_div(b.evaluate(value)?),
            Some(Compound::Remainder(a, b)) => a.evaluate(value)?.checked_rem(b.evaluate(value)?),
            Some(Compound::Product(a, b)) => a.evaluate(value)?.checked_mul(b.evaluate(value)?),
        }
    }
}

impl Poly {
    pub fn positive(&self) -> Self {
        match (self.is_never_negative(), (-self).is_never_negative()) {
            (true, _) => self.clone(),
            (_, true) => Self::default(),
            _ => Compound::Positive(self.clone()).into(),
        }
    }

    /// The greater of the two, as `self` and a correction.
    pub fn at_least(&self, other: &Self) -> Self {
        self + &(other - self).positive()
    }

    /// The lesser of the two, as `self` and a correction.
    pub fn at_most(&self, other: &Self) -> Self {
        self - &(self - other).positive()
    }

    /// What is not negative just where `self` is negative.
    pub fn opposite(&self) -> Self {
        &-self + -1
    }

    /// What is not negative just where `self` is not, without the factor that its terms share.
    pub fn reduced(&self) -> Self {
        fn divisor(a: i64, b: i64) -> i64 {
            if b == 0 { a.saturating_abs() } else { divisor(b, a % b) }
        }
        let factor = self.terms().filter(|(symbols, _)| !symbols.is_empty()).fold(0, |all, (_, by)| divisor(all, by));
        Self::collect(self.terms().map(|(symbols, by)| (symbols.to_vec(), by.div_euclid(factor.max(1)))))
    }

    /// 1 where `self` is not negative, and 0 elsewhere.
    pub fn indicator(&self) -> Self {
        (&Self::from(1) - &(-self).positive()).positive()
    }

    /// Whole multiples of `divisor`, and the rest, where both are plainly not negative.
    fn split(&self, divisor: &Self) -> (Self, Self) {
        let (whole, rest) = self.divide(divisor);
        if whole.is_never_negative() && rest.is_never_negative() { (whole, rest) } else { (0.into(), self.clone()) }
    }

    fn is_plainly_below(&self, divisor: &Self) -> bool {
        self.is_zero() || (self.is_never_negative() && (self - divisor).opposite().is_never_negative())
    }

    pub fn quotient(&self, divisor: &Self) -> Self {
        if divisor.constant() == Some(1) {
            return self.clone();
        }
        let (whole, rest) = self.divide(divisor);
        if rest.is_zero() && divisor.constant().is_some() {
            return whole;
        }
        let (whole, rest) = self.split(divisor);
        if rest.is_plainly_below(divisor) { whole } else { &whole + &Compound::Quotient(rest, divisor.clone()).into() }
    }

    pub fn remainder(&self, divisor: &Self) -> Self {
        let (_, rest) = self.split(divisor);
        if rest.is_plainly_below(divisor) { rest } else { Compound::Remainder(rest, divisor.clone()).into() }
    }

    /// The product, kept linear in the counters.
    pub fn times(&self, other: &Self) -> Self {
        let moves = |value: &Self| value.any(&|symbol| matches!(symbol, Symbol::Axis(_) | Symbol::Local(..)));
        if moves(self) && moves(other) { Compound::Product(self.clone(), other.clone()).into() } else { self * other }
    }
}
