//! Turns a sum of subtotals into one sum, so that its loops can be those of one stage.
//!
//! `for p { let mut t = 0.0; for q { t += x }; s += t }` becomes `for p { for q { s += x } }`. Subtotals keep the error
//! of a float sum small, so unless it is `relaxed` the stage notes them, and generated code makes them again.

use super::combine::regroups;
use super::stage::{Combine, perfect_nest};
use super::{Exactness, Normaliser, Stage};
use crate::expr::{Exprs, Op};
use crate::ir::{Assignment, AxisId, Condition, Statement};

/// Returns the ids of the loops that now add to an outer total.
pub(super) fn flatten(statements: &mut [Statement], exprs: &mut Exprs, includes_floats: bool) -> Vec<AxisId> {
    let mut flattened = Vec::new();
    for statement in statements {
        let Statement::Loop(axis, body) = statement else { continue };
        flattened.extend(flatten(body, exprs, includes_floats));
        if let [Statement::Assign(start), inner @ Statement::Loop(..), Statement::Assign(total)] = &body[..]
            && !total.to.index.moves_with(axis.id)
            && (includes_floats || exprs[total.value].ty.is_integer())
            && is_subtotal(start, total, exprs)
            && let Some(direct) = redirected(inner, start, total, exprs)
        {
            *body = vec![direct];
            flattened.extend(perfect_nest(body).0.iter().map(|inner| inner.id));
        }
    }
    flattened
}

impl Normaliser {
    /// The stage that `nest` is once its float subtotals are flattened, if all their loops are its reducing axes.
    pub(super) fn stage_with_subtotals(&mut self, nest: &Statement) -> Option<(Stage, Vec<Condition>)> {
        // The templates for a GPU make no subtotals.
        if self.exactness != Exactness::Loose || self.recipe.is_for_gpu {
            return None;
        }
        let mut flat = [nest.clone()];
        let flattened = flatten(&mut flat, &mut self.function.exprs, true);
        if flattened.is_empty() {
            return None;
        }
        let (mut stage, assumed) = self.plain_stage(&flat[0])?;
        let is_reducing = |id: &AxisId| stage.reducing.iter().any(|axis| axis.id == *id);
        if !flattened.iter().all(is_reducing) {
            return None;
        }
        let [sum] = &mut stage.folds[..] else { return None };
        sum.has_subtotals = true;
        Some((stage, assumed))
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
            (*exprs.load(leaf)? == start.to).then(|| exprs.make(op.clone(), &[], exprs[leaf].ty))
        })
    };
    let (as_fold, value) = (with(Op::Accumulator(0)), with(Op::Load(total.to.clone())));
    let is_sum = step.to == start.to && !reads_total && regroups(exprs, as_fold, 0, Combine::Sum);
    is_sum.then(|| Statement::Assign(Assignment { to: total.to.clone(), value, declares: false }))
}
