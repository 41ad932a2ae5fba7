//! Takes the update of a fold apart, into what it does to the accumulator and terms that do not read that.

use crate::expr::{Expr, Exprs, Op, Test};
use crate::scalar::Scalar;

/// Each choice is followed both ways, so the work is limited.
const MAX_STEPS: usize = 400;

/// Reads updates in terms of one accumulator.
pub struct Recurrence<'a> {
    exprs: &'a mut Exprs,
    fold: usize,
    /// The fold's type, which all parts get.
    ty: Scalar,
    steps: usize,
}

impl<'a> Recurrence<'a> {
    pub fn new(exprs: &'a mut Exprs, fold: usize, ty: Scalar) -> Self {
        Self { exprs, fold, ty, steps: 0 }
    }

    fn is_term(&self, expr: Expr) -> bool {
        !self.exprs.any([expr], |node| node.op == Op::Accumulator(self.fold))
    }

    fn make(&mut self, op: Op, operands: &[Expr]) -> Expr {
        self.exprs.make(op, operands, self.ty)
    }

    fn cast(&mut self, expr: Expr) -> Expr {
        self.make(Op::Cast, &[expr])
    }

    fn parts(&mut self, expr: Expr) -> Option<(Op, Vec<Expr>)> {
        self.steps += 1;
        (self.steps < MAX_STEPS).then(|| (self.exprs[expr].op.clone(), self.exprs[expr].operands.clone()))
    }

    /// Whether a cast from `expr` keeps all the bits that the fold has.
    fn keeps_bits(&self, expr: Expr) -> bool {
        let ty = self.exprs[expr].ty;
        self.ty.is_integer() && ty.is_integer() && ty.bytes() >= self.ty.bytes()
    }

    /// Adding it changes nothing, not even the sign of a zero.
    fn zero(&mut self) -> Expr {
        if self.ty.is_float() { self.exprs.float(-0.0, self.ty) } else { self.exprs.whole(0, self.ty) }
    }

    fn plus(&mut self, a: Expr, b: Expr) -> Expr {
        match self.zero() {
            zero if a == zero => b,
            zero if b == zero => a,
            _ => self.make(Op::Add, &[a, b]),
        }
    }

    fn times(&mut self, a: Expr, b: Expr) -> Expr {
        match (self.exprs.whole(1, self.ty), self.zero()) {
            (one, _) if a == one => b,
            (_, zero) if a == zero => zero,
            _ => self.make(Op::Mul, &[a, b]),
        }
    }

    fn choice(&mut self, condition: Expr, then: Expr, otherwise: Expr) -> Expr {
        if then == otherwise { then } else { self.make(Op::Select, &[condition, then, otherwise]) }
    }

    /// `expr` as `x * factor + term`.
    pub fn linear(&mut self, expr: Expr) -> Option<[Expr; 2]> {
        if self.is_term(expr) {
            return Some([self.zero(), self.cast(expr)]);
        }
        let (op, operands) = self.parts(expr)?;
        let scaled = |this: &mut Self, chain: Expr, by: Expr| {
            let (parts, by) = (this.linear(chain)?, this.cast(by));
            Some(parts.map(|part| this.times(part, by)))
        };
        let negated = |this: &mut Self, parts: [Expr; 2]| {
            parts.map(|part| if part == this.zero() { part } else { this.make(Op::Neg, &[part]) })
        };
        let (a, b) = match (op, &operands[..]) {
            _ if self.ty == Scalar::Bool => return None,
            (Op::Accumulator(_), _) => return Some([self.exprs.whole(1, self.ty), self.zero()]),
            (Op::Cast, &[inner]) if self.keeps_bits(inner) => return self.linear(inner),
            (Op::Neg, &[inner]) => return self.linear(inner).map(|parts| negated(self, parts)),
            (Op::Mul, &[chain, by]) if self.is_term(by) => return scaled(self, chain, by),
            (Op::Mul, &[by, chain]) if self.is_term(by) => return scaled(self, chain, by),
            (Op::Shl, &[chain, count]) => {
                let count = self.exprs.integer(count).filter(|count| (0..self.ty.bits().into()).contains(count))?;
                let by = self.exprs.whole(1 << count, self.ty);
                return scaled(self, chain, by);
            }
            (Op::Select, &[condition, then, otherwise]) if self.is_term(condition) => {
                let (then, otherwise) = (self.linear(then)?, self.linear(otherwise)?);
                return Some([0, 1].map(|part| self.choice(condition, then[part], otherwise[part])));
            }
            (Op::Add, &[a, b]) => (self.linear(a)?, self.linear(b)?),
            (Op::Sub, &[a, b]) => (self.linear(a)?, self.linear(b).map(|parts| negated(self, parts))?),
            _ => return None,
        };
        Some([0, 1].map(|part| self.plus(a[part], b[part])))
    }

    /// `expr` as `x + term`.
    pub fn sum(&mut self, expr: Expr) -> Option<Expr> {
        let [factor, term] = self.linear(expr)?;
        (factor == self.exprs.whole(1, self.ty)).then_some(term)
    }

    /// `expr` as `x ⊕ term`, for `op` among the bitwise operations, the least and the greatest.
    pub fn combined(&mut self, expr: Expr, op: &Op) -> Option<Expr> {
        let (own, operands) = self.parts(expr)?;
        let is_bitwise = !matches!(op, Op::Min | Op::Max);
        match (own, &operands[..]) {
            _ if self.is_term(expr) => None,
            (Op::Accumulator(_), _) => Some(self.exprs.identity(op, self.ty)),
            (Op::Cast, &[inner]) if is_bitwise && self.keeps_bits(inner) => self.combined(inner, op),
            (own, &[a, b]) if own == *op && (self.is_term(a) || self.is_term(b)) => {
                let (chain, term) = if self.is_term(b) { (a, b) } else { (b, a) };
                let (earlier, term) = (self.combined(chain, op)?, self.cast(term));
                Some(if earlier == self.exprs.identity(op, self.ty) { term } else { self.make(own, &[earlier, term]) })
            }
            (Op::Select, &[condition, then, otherwise]) if self.is_term(condition) => {
                let (then, otherwise) = (self.combined(then, op)?, self.combined(otherwise, op)?);
                Some(self.choice(condition, then, otherwise))
            }
            _ => None,
        }
    }

    /// `expr` as `if when { value } else { x }`. There is no value if it is `x`.
    pub fn choice_of(&mut self, expr: Expr) -> Option<(Expr, Option<Expr>)> {
        if self.is_term(expr) {
            return Some((self.exprs.truth(true), Some(self.cast(expr))));
        }
        let (op, operands) = self.parts(expr)?;
        match (op, &operands[..]) {
            (Op::Accumulator(_), _) => Some((self.exprs.truth(false), None)),
            (Op::Cast, &[inner]) if self.keeps_bits(inner) => self.choice_of(inner),
            (Op::Select, &[condition, then, otherwise]) if self.is_term(condition) => {
                let (then, otherwise) = (self.choice_of(then)?, self.choice_of(otherwise)?);
                let opposite = self.exprs.make(Op::Not, &[condition], Scalar::Bool);
                let ways = [(condition, then.0), (opposite, otherwise.0)];
                let ways = ways.map(|(taken, when)| self.exprs.make(Op::And, &[taken, when], Scalar::Bool));
                let value = match (then.1, otherwise.1) {
                    (Some(a), Some(b)) => Some(self.choice(condition, a, b)),
                    (a, b) => a.or(b),
                };
                Some((self.exprs.make(Op::Or, &ways, Scalar::Bool), value))
            }
            _ => None,
        }
    }

    /// What the integer `expr` is if nothing overflows: by `op`, the least or the greatest of `x + step` and `other`.
    pub fn extreme(&mut self, expr: Expr, op: &Op) -> Option<[Option<Expr>; 2]> {
        if !self.exprs[expr].ty.is_integer() {
            return None;
        }
        if self.is_term(expr) {
            return Some([None, Some(self.cast(expr))]);
        }
        let (own, operands) = self.parts(expr)?;
        let (chain, shift, by) = match (own, &operands[..]) {
            (Op::Accumulator(_), _) => return Some([Some(self.zero()), None]),
            (Op::Cast, &[inner]) => return self.extreme(inner, op),
            (Op::Add | Op::Call("saturating_add"), &[chain, by]) if self.is_term(by) => (chain, Op::Add, by),
            (Op::Add | Op::Call("saturating_add"), &[by, chain]) if self.is_term(by) => (chain, Op::Add, by),
            (Op::Sub | Op::Call("saturating_sub"), &[chain, by]) if self.is_term(by) => (chain, Op::Sub, by),
            _ => {
                let [a, b] = self.rivals(expr, op)?.map(|side| self.extreme(side, op));
                let (a, b) = (a?, b?);
                return Some([0, 1].map(|part| match (a[part], b[part]) {
                    (Some(a), Some(b)) => Some(self.exprs.signed_extreme(op, a, b)),
                    (a, b) => a.or(b),
                }));
            }
        };
        let (parts, by) = (self.extreme(chain, op)?, self.cast(by));
        Some(parts.map(|part| Some(self.make(shift.clone(), &[part?, by]))))
    }

    /// The two values of which `expr` is the least or the greatest, by `op`.
    fn rivals(&self, expr: Expr, op: &Op) -> Option<[Expr; 2]> {
        match (&self.exprs[expr].op, &self.exprs[expr].operands[..]) {
            (own, &[a, b]) if own == op => Some([a, b]),
            (Op::Select, &[condition, a, b]) => {
                let compared = if *op == Op::Min { [a, b] } else { [b, a] };
                let is_order = matches!(self.exprs[condition].op, Op::Compare(Test::Less | Test::AtMost));
                (is_order && self.exprs[condition].operands == compared).then_some([a, b])
            }
            _ => None,
        }
    }
}

impl Exprs {
    /// The least or the greatest of two integers, read as signed, since a step may be negative.
    fn signed_extreme(&mut self, op: &Op, a: Expr, b: Expr) -> Expr {
        let ty = self[a].ty;
        let sides = [a, b].map(|side| self.make(Op::Cast, &[side], ty.signed()));
        let extreme = self.make(op.clone(), &sides, ty.signed());
        self.make(Op::Cast, &[extreme], ty)
    }
}
