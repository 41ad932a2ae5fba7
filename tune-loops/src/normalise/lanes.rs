//! How wide a stage's lanes must be.

use std::collections::BTreeSet;

use super::Stage;
use crate::bounds::Bounds;
use crate::expr::{Expr, Exprs, Op};
use crate::ir::{Condition, Function};
use crate::scalar::Scalar;

fn is_wide_integer(ty: Scalar) -> bool {
    ty.is_integer() && ty.bytes() == 8
}

/// Whether `expr` is computed from counters and sizes lane by lane, so that their 64 bits need no lanes of their own.
pub fn is_positional(exprs: &Exprs, expr: Expr) -> bool {
    let node = &exprs[expr];
    let narrows = !is_wide_integer(node.ty) && node.operands.iter().any(|&operand| is_wide_integer(exprs[operand].ty));
    matches!(node.op, Op::Integer(_) | Op::Holds(_)) || (narrows && !node.reads)
}

/// What must be checked for the polynomial `expr` to lie from 0 to `i32::MAX` throughout the stage.
pub(super) fn smallness(expr: Expr, stage: &Stage, function: &Function) -> Option<[Condition; 2]> {
    let value = function.exprs.position(expr)?;
    let loops = stage.loops_around(value);
    let bounds = Bounds::inside(&loops, &function.lower_bounds);
    let ends = [bounds.lower(value)?, bounds.lower(&(&-value + i64::from(i32::MAX)))?];
    ends.iter()
        .all(|end| end.evaluate(&|_| 100).is_some_and(|margin| margin >= 0))
        .then(|| ends.map(Condition::NotNegative))
}

/// `F32` if every value fits in 32 bits, as a position that is only chosen and stored does, and what that assumes.
pub(super) fn width(stage: &Stage, function: &Function) -> (Scalar, Vec<Condition>) {
    let (exprs, mut assumed) = (&function.exprs, Vec::new());
    let (mut seen, mut open) = (BTreeSet::new(), Vec::from_iter(stage.roots()));
    while let Some(expr) = open.pop() {
        let node = &exprs[expr];
        let is_narrow = match node.op {
            _ if !seen.insert(expr) => continue,
            _ if node.ty.bytes() < 8 => true,
            _ if node.ty.is_float() => false,
            Op::Select | Op::Accumulator(_) => true,
            Op::Constant(_) => exprs.polynomial(expr).is_some(),
            Op::Cast => exprs.fits(node.operands[0], Scalar::I32) || is_wide_integer(exprs[node.operands[0]].ty),
            Op::Integer(_) => smallness(expr, stage, function).map(|conditions| assumed.extend(conditions)).is_some(),
            _ => false,
        };
        if !is_narrow {
            return (Scalar::F64, Vec::new());
        }
        if !is_positional(exprs, expr) {
            open.extend(&node.operands);
        }
    }
    (Scalar::F32, assumed)
}
