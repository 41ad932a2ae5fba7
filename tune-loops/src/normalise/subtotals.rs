//! Turns a sum of subtotals into one sum, which changes only the order of the terms.
//!
//! `for p { let mut t = 0.0; for q { t += x }; s += t }` becomes `for p { for q { s += x } }`.

use super::combine::{Combine, regroups};
use crate::expr::{Exprs, Op};
use crate::ir::{Assignment, Statement};

pub(super) fn flatten(statements: &mut [Statement], exprs: &mut Exprs, may_reorder_floats: bool) {
    for statement in statements {
        let Statement::Loop(axis, body) = statement else { continue };
        flatten(body, exprs, may_reorder_floats);
        if let [Statement::Assign(start), inner @ Statement::Loop(..), Statement::Assign(total)] = &body[..]
            && !total.to.index.moves_with(axis.id)
            && (may_reorder_floats || exprs[total.value].kind.is_integer())
            && is_subtotal(start, total, exprs)
            && let Some(direct) = redirected(inner, start, total, exprs)
        {
            *body = vec![direct];
        }
    }
}

/// Whether `start` declares a zero, and `total` only adds that variable to its own target.
fn is_subtotal(start: &Assignment, total: &Assignment, exprs: &Exprs) -> bool {
    let added: Vec<_> = exprs[total.value].operands.iter().filter_map(|&operand| exprs.load(operand)).collect();
    start.declares
        && (exprs.number(start.value) == Some(0.0) || exprs.integer(start.value) == Some(0))
        && exprs[total.value].op == Op::Add
        && total.to.array != start.to.array
        && [[&total.to, &start.to], [&start.to, &total.to]].iter().any(|order| added == order)
}

/// The nest with its one assignment adding to the total instead, if it only adds terms that do not read the total.
fn redirected(nest: &Statement, start: &Assignment, total: &Assignment, exprs: &mut Exprs) -> Option<Statement> {
    let step = match nest {
        Statement::Loop(axis, body) => {
            let [inner] = &body[..] else { return None };
            return Some(Statement::Loop(axis.clone(), vec![redirected(inner, start, total, exprs)?]));
        }
        Statement::Assign(step) => step,
        _ => return None,
    };
    let reads_total = exprs.loads([step.value]).iter().any(|load| load.array == total.to.array);
    let mut with = |op: Op| {
        exprs.rewrite(step.value, |exprs, leaf| {
            (*exprs.load(leaf)? == start.to).then(|| exprs.make(op.clone(), &[], exprs[leaf].kind))
        })
    };
    let (as_fold, value) = (with(Op::Accumulator(0)), with(Op::Load(total.to.clone())));
    let is_sum = step.to == start.to && !reads_total && regroups(exprs, as_fold, 0, Combine::Sum);
    is_sum.then(|| Statement::Assign(Assignment { to: total.to.clone(), value, declares: false }))
}
