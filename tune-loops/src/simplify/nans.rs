//! Drops the step by which a conversion from `bf16` makes a NaN quiet, where only arithmetic sees the result.
//!
//! Rust does not fix the bits of a NaN that arithmetic gives, and that step doubles the work of a product.

use std::collections::HashMap;

use crate::expr::{Expr, Exprs, Op};
use crate::ir::{Function, Statement};
use crate::scalar::Scalar;

/// A conversion has fewer operations than this.
const MAX_PARTS: usize = 20;

pub fn drop_quieting(statements: &mut [Statement], function: &mut Function) {
    let mut known = HashMap::new();
    for statement in statements {
        statement.change(&mut |assignment| {
            assignment.value = function.exprs.rebuild(assignment.value, |exprs, expr, operands| {
                let is_arithmetic = matches!(exprs[expr].op, Op::Add | Op::Sub | Op::Mul | Op::Div | Op::MulAdd);
                let mut operands = operands.to_vec();
                for operand in operands.iter_mut().filter(|_| is_arithmetic) {
                    *operand = *known.entry(*operand).or_insert_with_key(|&float| raw(float, exprs).unwrap_or(float));
                }
                exprs.with_operands(expr, &operands)
            });
        });
    }
}

/// `float` without its choice, if it is made of 16 bits in memory, and for all of them that changes only the kind of NaN.
///
/// Trying all values finds the step in whatever form LLVM has given it.
fn raw(float: Expr, exprs: &mut Exprs) -> Option<Expr> {
    if exprs[float].op != Op::Bits || exprs[float].ty != Scalar::F32 {
        return None;
    }
    let parts = exprs.reachable([float]);
    let those = |test: &dyn Fn(&Op) -> bool| Vec::from_iter(parts.iter().copied().filter(|&it| test(&exprs[it].op)));
    let (&[choice], &[load]) = (&those(&|op| *op == Op::Select)[..], &those(&|op| matches!(op, Op::Load(_)))[..])
    else {
        return None;
    };
    let arms = exprs[choice].operands[1..].to_vec();
    let is_short = exprs[load].ty.bytes() == 2 && parts.len() <= MAX_PARTS;
    arms.into_iter().filter(|_| is_short).find_map(|arm| {
        let new = exprs.rewrite(float, |_, part| (part == choice).then_some(arm));
        let is_alike = |bits: i128| {
            let of = |float: Expr| Some(f32::from_bits(value(*exprs[float].operands.first()?, bits, exprs)? as u32));
            of(float).zip(of(new)).is_some_and(|(a, b)| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()))
        };
        (exprs[new].op == Op::Bits && (0..1 << 16).all(is_alike)).then_some(new)
    })
}

/// The value of an integer whose one load gives `bits`.
fn value(expr: Expr, bits: i128, exprs: &Exprs) -> Option<i128> {
    let (node, operand) = (&exprs[expr], |at: usize| value(exprs[expr].operands[at], bits, exprs));
    let result = match node.op {
        _ if node.ty.is_float() => return None,
        Op::Compare(test) => return Some(test.holds(operand(0)?, operand(1)?).into()),
        Op::Constant(_) => exprs.integer(expr)?,
        Op::Load(_) => bits,
        Op::Cast => operand(0)?,
        Op::And => operand(0)? & operand(1)?,
        Op::Or => operand(0)? | operand(1)?,
        Op::Shl => operand(0)? << operand(1).filter(|places| (0..node.ty.bits().into()).contains(places))?,
        Op::Select => operand(if operand(0)? == 1 { 1 } else { 2 })?,
        _ => return None,
    };
    node.ty.is_integer().then(|| node.ty.wrap(result))
}
