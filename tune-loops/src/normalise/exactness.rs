//! How far a kernel's floats may differ from those of its body.

use std::collections::BTreeSet;

use tune_syntax::Attribute;

use crate::expr::Op;
use crate::ir::{ArrayId, Assignment, Function, Statement, Storage};

/// How far floats may differ from the body's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exactness {
    /// Any product may be fused into a sum, and subtotals may be merged.
    Relaxed,
    /// Sums and products may be regrouped, and functions approximated.
    Loose,
    /// They decide an integer, so they keep their order and their rounding.
    Deciding,
    Exact,
}

impl Exactness {
    pub fn of(function: &Function, attribute: &Attribute) -> Self {
        match (attribute.exact, attribute.relaxed) {
            (true, _) => Self::Exact,
            (_, true) => Self::Relaxed,
            _ if floats_decide_integers(function) => Self::Deciding,
            _ => Self::Loose,
        }
    }

    pub fn keeps_rounding(self) -> bool {
        matches!(self, Self::Deciding | Self::Exact)
    }
}

/// Whether floats must keep their rounding in `other`, though `loose`, another lift of the body, gains by not doing so.
pub fn loses_leeway(loose: &Function, other: &Function) -> bool {
    gains_by_leeway(loose) && !floats_decide_integers(loose) && floats_decide_integers(other)
}

/// Whether it has a sum or a product of floats to regroup, or a function to approximate.
fn gains_by_leeway(function: &Function) -> bool {
    let (exprs, mut gains) = (&function.exprs, false);
    for statement in &function.body {
        statement.each_assignment(&mut |loops, Assignment { to, value, declares }| {
            let is_fold = !declares && loops.iter().any(|axis| !to.index.moves_with(axis.id));
            gains |= exprs.any([*value], |node| match node.op {
                _ if !node.ty.is_float() => false,
                Op::Add | Op::Sub | Op::Mul | Op::MulAdd => is_fold,
                Op::Call(name) => !["floor", "ceil", "round", "round_ties_even", "trunc", "copysign"].contains(&name),
                _ => false,
            });
        });
    }
    gains
}

fn floats_decide_integers(function: &Function) -> bool {
    let (exprs, mut assignments) = (&function.exprs, Vec::new());
    function
        .body
        .iter()
        .for_each(|statement| statement.each_assignment(&mut |_, assignment| assignments.push(assignment)));
    // Conditions are variables too, and pass on what decided them.
    let (mut decided, is_discrete) = (BTreeSet::new(), |&array: &ArrayId| !function.arrays[array].element.is_float());
    loop {
        let before = decided.len();
        for assignment in assignments.iter().filter(|it| is_discrete(&it.to.array)) {
            if exprs.any([assignment.value], |node| {
                node.ty.is_float() || matches!(&node.op, Op::Load(it) if decided.contains(&it.array))
            }) {
                decided.insert(assignment.to.array);
            }
        }
        if decided.len() == before {
            break;
        }
    }
    let counts = |&array: &ArrayId| {
        let declared = &function.arrays[array];
        declared.element.is_integer() || matches!(declared.storage, Storage::Input(_)) || function.is_result(array)
    };
    let converts = |node: &crate::expr::Node| {
        node.ty.is_integer() && node.operands.iter().any(|&operand| exprs[operand].ty.is_float())
    };
    // An exit decides whether anything is assigned.
    let is_decided_exit = |it: &Statement| matches!(it, Statement::Leave(flag, _) if decided.contains(&flag.to.array));
    // With other rounding, a loop that cannot be counted might never end.
    let is_decided_end = |it: &Statement| it.is_endless() && it.any(&is_decided_exit);
    if function.body.iter().any(|statement| statement.any(&is_decided_end)) {
        return true;
    }
    if function.body.iter().any(|statement| statement.any(&is_decided_exit)) {
        decided.extend(assignments.iter().map(|it| it.to.array).filter(is_discrete));
    }
    // Indices are not in the assignments, so all expressions are searched.
    decided.iter().any(counts) || function.live_nodes().into_iter().any(converts)
}
