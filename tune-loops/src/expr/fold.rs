//! Simplifies an expression as it is made. No result changes by a bit.

use super::{Expr, Exprs, Op, Test};
use crate::poly::Poly;
use crate::scalar::Scalar;

impl Exprs {
    pub(super) fn folded(&mut self, op: &Op, operands: &[Expr], ty: Scalar) -> Option<Expr> {
        match (op, operands) {
            (Op::Integer(value), _) => Some(self.whole(value.constant()?.into(), ty)),
            (Op::Holds(margin), _) if margin.is_never_negative() => Some(self.truth(true)),
            (Op::Holds(margin), _) => margin.opposite().is_never_negative().then(|| self.truth(false)),
            (_, []) => None,
            (Op::Cast, &[value]) if self[value].ty == ty => Some(value),
            (Op::Select, &[condition, then, otherwise]) => self.selected(condition, then, otherwise),
            (Op::And | Op::Or | Op::Not, _) if ty == Scalar::Bool => self.logic(op, operands),
            _ => self
                .of_floats(op, operands, ty)
                .or_else(|| self.of_integers(op, operands, ty))
                .or_else(|| self.ring(op, operands, ty)),
        }
    }

    /// Equal branches are not merged, since the condition may be what keeps their loads in bounds.
    fn selected(&mut self, condition: Expr, then: Expr, otherwise: Expr) -> Option<Expr> {
        let ty = self[then].ty;
        if let Some(truth) = self.integer(condition) {
            return Some(if truth == 1 { then } else { otherwise });
        }
        if self[condition].op == Op::Not {
            return Some(self.make(Op::Select, &[self[condition].operands[0], otherwise, then], ty));
        }
        match (ty, self.integer(then), self.integer(otherwise)) {
            (Scalar::Bool, _, Some(0)) => return Some(self.make(Op::And, &[condition, then], ty)),
            (Scalar::Bool, Some(1), _) => return Some(self.make(Op::Or, &[condition, otherwise], ty)),
            _ => {}
        }
        let decided = |branch: Expr, truth: bool| {
            let (Op::Select, &[inner, yes, no]) = (&self[branch].op, &self[branch].operands[..]) else { return branch };
            let is_same = inner == condition;
            let is_opposite =
                matches!(&self[condition].op, Op::Holds(it) if self[inner].op == Op::Holds(it.opposite()));
            match (is_same || is_opposite, is_same == truth) {
                (false, _) => branch,
                (true, true) => yes,
                (true, false) => no,
            }
        };
        let branches = (decided(then, true), decided(otherwise, false));
        (branches != (then, otherwise)).then(|| self.make(Op::Select, &[condition, branches.0, branches.1], ty))
    }

    fn logic(&mut self, op: &Op, operands: &[Expr]) -> Option<Expr> {
        let &[a, b] = operands else {
            return match &self[operands[0]].op {
                Op::Constant(bits) => Some(self.truth(*bits == 0)),
                Op::Holds(margin) => Some(self.make(Op::Holds(margin.opposite()), &[], Scalar::Bool)),
                Op::Not => Some(self[operands[0]].operands[0]),
                _ => None,
            };
        };
        let decisive = i128::from(*op == Op::Or);
        let decide = |(constant, other)| Some(if self.integer(constant)? == decisive { constant } else { other });
        decide((a, b)).or(decide((b, a))).or((a == b).then_some(a))
    }

    fn of_floats(&mut self, op: &Op, operands: &[Expr], ty: Scalar) -> Option<Expr> {
        let values = operands.iter().map(|&operand| self.number(operand)).collect::<Option<Vec<_>>>()?;
        // One `f32` operation in `f64`, rounded, gives exactly the `f32` result.
        let value = match (op, &values[..]) {
            (Op::Neg, [a]) => -a,
            (Op::Add, [a, b]) => a + b,
            (Op::Sub, [a, b]) => a - b,
            (Op::Mul, [a, b]) => a * b,
            (Op::Div, [a, b]) => a / b,
            (Op::Cast, &[a]) if ty.is_float() => a,
            (Op::Cast, &[a]) if !ty.is_pointer_sized() || a.abs() < 1e9 => {
                return Some(self.whole((a as i128).clamp(ty.range().0, ty.range().1), ty));
            }
            (Op::Compare(test), [a, b]) => return Some(self.truth(test.holds(a, b))),
            _ => return None,
        };
        Some(self.float(value, ty))
    }

    fn of_integers(&mut self, op: &Op, operands: &[Expr], ty: Scalar) -> Option<Expr> {
        let values = operands.iter().map(|&operand| self.integer(operand)).collect::<Option<Vec<_>>>()?;
        let count = |count: i128| count.rem_euclid(ty.bits().into());
        let value = match (op, &values[..]) {
            (Op::Cast, &[a]) => a,
            (Op::Neg, &[a]) => -a,
            (Op::Not, &[a]) => !a,
            (Op::Abs, &[a]) => a.abs(),
            (Op::Add, &[a, b]) => a + b,
            (Op::Sub, &[a, b]) => a - b,
            (Op::Mul, &[a, b]) => a.wrapping_mul(b),
            (Op::Div, &[a, b]) => a.checked_div(b)?,
            (Op::Rem, &[a, b]) => a.checked_rem(b)?,
            (Op::Min, &[a, b]) => a.min(b),
            (Op::Max, &[a, b]) => a.max(b),
            (Op::And, &[a, b]) => a & b,
            (Op::Or, &[a, b]) => a | b,
            (Op::Xor, &[a, b]) => a ^ b,
            (Op::Shl, &[a, b]) => a << count(b),
            (Op::Shr, &[a, b]) => a >> count(b),
            (Op::Compare(test), &[a, b]) => test.holds(a, b).into(),
            _ => return None,
        };
        Some(self.whole(value, ty))
    }

    /// Sums and products of polynomials. They are right modulo the type's size, whatever overflows on the way.
    fn ring(&mut self, op: &Op, operands: &[Expr], ty: Scalar) -> Option<Expr> {
        // Generated code computes polynomials as `isize`, which may be narrower than these.
        if !ty.is_integer() || matches!(ty, Scalar::I64 | Scalar::U64) {
            return None;
        }
        let values = operands.iter().map(|&operand| self.polynomial(operand)).collect::<Option<Vec<_>>>()?;
        let source = self[operands[0]].ty;
        let value = match (op, &values[..]) {
            (Op::Add, [a, b]) => a + b,
            (Op::Sub, [a, b]) => a - b,
            (Op::Neg, [a]) => -a,
            (Op::Mul, [a, b]) if !(a.has_axes() && b.has_axes()) => a * b,
            (Op::Shl, [a, b]) => {
                a * (1 << b.constant().filter(|count| (0..ty.bits().min(31).into()).contains(count))?)
            }
            (Op::Cast, [a]) if ty.bytes() <= source.bytes() => a.clone(),
            _ => return None,
        };
        let is_small = value.is_tame() && value.terms().all(|(_, by)| i32::try_from(by).is_ok());
        is_small.then(|| self.make(Op::Integer(value), &[], ty))
    }

    /// The value modulo its type's size, if it is a polynomial or a small constant.
    pub fn polynomial(&self, expr: Expr) -> Option<Poly> {
        match &self[expr].op {
            Op::Integer(value) => Some(value.clone()),
            Op::Constant(bits) if self[expr].ty.is_integer() => {
                Some(i64::from(i32::try_from(*bits as i64).ok()?).into())
            }
            _ => None,
        }
    }
}

impl Test {
    pub(crate) fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Self::Less => a < b,
            Self::AtMost => a <= b,
            Self::Equal => a == b,
        }
    }
}
