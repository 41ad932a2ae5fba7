//! Keeps the exponentials that an angle is made of exact.
//!
//! In `sin(position * base.powf(x))`, a large position turns the power's last bit into the sine's fifth digit.

use std::collections::BTreeSet;

use crate::expr::{Expr, Op};
use crate::ir::{ArrayId, Function, Statement};
use crate::liveness::feeding;

/// Each method, and the name under which no pass approximates it.
const EXPONENTIALS: [(&str, &str); 3] = [("exp", "exact_exp"), ("exp2", "exact_exp2"), ("powf", "exact_powf")];

/// The method of floats that an [`Op::Call`] of `name` stands for.
pub fn method_of(name: &'static str) -> &'static str {
    EXPONENTIALS.iter().find(|(_, exact)| *exact == name).map_or(name, |(method, _)| method)
}

pub fn keep_angles_exact(statements: &mut [Statement], function: &mut Function) {
    let (exprs, mut assignments) = (&function.exprs, Vec::<(ArrayId, Expr)>::new());
    for statement in statements.iter() {
        statement.each_assignment(&mut |_, it| assignments.push((it.to.array, it.value)));
    }
    let is_periodic = |expr: &Expr| matches!(exprs[*expr].op, Op::Call("sin" | "cos" | "tan"));
    let all = exprs.reachable(assignments.iter().map(|&(_, value)| value));
    let angles = Vec::from_iter(all.into_iter().filter(is_periodic));
    let read = BTreeSet::from_iter(exprs.loads(angles.iter().copied()).into_iter().map(|load| load.array));
    let sources = feeding(statements, read, function);
    assignments.retain(|(array, _)| sources.contains(array));

    let exprs = &mut function.exprs;
    let parts = exprs.reachable(angles.into_iter().chain(assignments.into_iter().map(|(_, value)| value)));
    for statement in statements.iter_mut().filter(|_| !parts.is_empty()) {
        statement.change(&mut |assignment| {
            assignment.value = exprs.rebuild(assignment.value, |exprs, expr, operands| {
                match EXPONENTIALS.iter().find(|(method, _)| exprs[expr].op == Op::Call(method)) {
                    Some((_, exact)) if parts.contains(&expr) => exprs.make(Op::Call(exact), operands, exprs[expr].ty),
                    _ => exprs.with_operands(expr, operands),
                }
            });
        });
    }
}
