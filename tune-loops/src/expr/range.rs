//! The values that an integer expression can take, from its types and constants alone.

use super::{Expr, Exprs, Op};
use crate::scalar::Scalar;

fn hull(values: impl IntoIterator<Item = Option<i128>>) -> Option<(i128, i128)> {
    values
        .into_iter()
        .try_fold((i128::MAX, i128::MIN), |(least, greatest), value| Some((least.min(value?), greatest.max(value?))))
}

/// The values of an operation on integers in `ranges`. `None` if nothing is known, or if it may wrap.
pub fn range_of(op: &Op, ranges: &[(i128, i128)], ty: Scalar) -> Option<(i128, i128)> {
    let corners = |(a, b): (i128, i128), (c, d): (i128, i128), apply: fn(i128, i128) -> Option<i128>| {
        hull([apply(a, c), apply(a, d), apply(b, c), apply(b, d)])
    };
    let is_count = |(least, greatest): (i128, i128)| least >= 0 && greatest < ty.bits().into();
    let range = match (op, ranges) {
        (Op::Constant(bits), _) => (ty.wrap((*bits).into()), ty.wrap((*bits).into())),
        (Op::Cast, &[a]) => a,
        (Op::Neg, &[a]) => (-a.1, -a.0),
        (Op::Abs, &[a]) => (0, a.1.max(-a.0)),
        (Op::Add, &[a, b]) => corners(a, b, i128::checked_add)?,
        (Op::Sub, &[a, b]) => corners(a, b, i128::checked_sub)?,
        (Op::Mul, &[a, b]) => corners(a, b, i128::checked_mul)?,
        (Op::Div, &[a, b]) if b.0 > 0 => corners(a, b, i128::checked_div)?,
        (Op::Rem, &[a, b]) if a.0 >= 0 && b.0 >= 0 => (0, a.1.min((b.1 - 1).max(0))),
        (Op::Min, &[a, b]) => (a.0.min(b.0), a.1.min(b.1)),
        (Op::Max, &[a, b]) => (a.0.max(b.0), a.1.max(b.1)),
        (Op::Shl, &[a, b]) if is_count(b) => corners(a, b, |a, b| a.checked_mul(1 << b))?,
        (Op::Shr, &[a, b]) if is_count(b) => corners(a, b, |a, b| Some(a >> b))?,
        (Op::And, &[a, b]) => (0, [a, b].iter().filter(|range| range.0 >= 0).map(|range| range.1).min()?),
        (Op::Or | Op::Xor, &[a, b]) if a.0 >= 0 && b.0 >= 0 => {
            (0, (a.1.max(b.1) as u128 + 1).next_power_of_two() as i128 - 1)
        }
        (Op::Select, &[_, a, b]) => (a.0.min(b.0), a.1.max(b.1)),
        _ => return None,
    };
    (ty.range().0 <= range.0 && range.1 <= ty.range().1).then_some(range)
}

impl Exprs {
    /// `None` if nothing is known, or if the operation may wrap.
    pub fn exact_range(&self, op: &Op, operands: &[Expr], ty: Scalar) -> Option<(i128, i128)> {
        if ty.is_float() || (*op != Op::Select && operands.iter().any(|&operand| self[operand].ty.is_float())) {
            return None;
        }
        let ranges: Vec<_> = operands.iter().map(|&operand| self[operand].range).collect();
        range_of(op, &ranges, ty)
    }

    /// Whether every value of the integer `expr` is one of `ty`.
    pub fn fits(&self, expr: Expr, ty: Scalar) -> bool {
        let ((least, greatest), node) = (ty.range(), &self[expr]);
        !node.ty.is_float() && least <= node.range.0 && node.range.1 <= greatest
    }
}
