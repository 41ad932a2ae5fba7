//! Makes a stage of a nest whose inner loop takes its own number of turns at each point.
//!
//! An exit becomes a flag that stays set, and from then on the loop's assignments keep the old values. So neighbouring
//! points can share a vector, which goes round until all its flags are set.

use std::collections::BTreeSet;

use super::{Normaliser, Stage};
use crate::expr::{Access, Expr, Op};
use crate::ir::{ArrayId, Assignment, AxisId, Condition, Function, Statement, declared};
use crate::scalar::Scalar;

/// A loop or a branch whose exits have become a flag.
struct Flagged {
    axis: AxisId,
    flag: Access,
    /// The variables that nothing reads once the flag is set.
    unread: BTreeSet<ArrayId>,
}

fn assignment(to: &Access, value: Expr, declares: bool) -> Statement {
    Statement::Assign(Assignment { to: to.clone(), value, declares })
}

/// `statements` without exits. `loops` gets each loop that had some. `None` if one leaves more than its own loop.
fn predicated(
    statements: &[Statement],
    within: Option<&Flagged>,
    loops: &mut Vec<(AxisId, Access)>,
    function: &mut Function,
) -> Option<Vec<Statement>> {
    let is_set = within.map(|it| function.exprs.make(Op::Load(it.flag.clone()), &[], Scalar::Bool));
    let mut all = Vec::new();
    for (at, statement) in statements.iter().enumerate() {
        let exprs = &mut function.exprs;
        match (statement, within.zip(is_set)) {
            (Statement::Assign(it), Some((flagged, is_set)))
                if !it.declares && !flagged.unread.contains(&it.to.array) =>
            {
                let old = exprs.make(Op::Load(it.to.clone()), &[], exprs[it.value].ty);
                all.push(assignment(&it.to, exprs.make(Op::Select, &[is_set, old, it.value], exprs[old].ty), false));
            }
            (Statement::Assign(_), _) => all.push(statement.clone()),
            (Statement::Leave(exit, target), Some((flagged, is_set))) if *target == Some(flagged.axis) => {
                let leaves = exprs.make(Op::Load(exit.to.clone()), &[], Scalar::Bool);
                let raised = exprs.make(Op::Or, &[is_set, leaves], Scalar::Bool);
                all.extend([Statement::Assign(exit.clone()), assignment(&flagged.flag, raised, false)]);
            }
            (Statement::Loop(axis, body), _) if body.iter().any(|inner| matches!(inner, Statement::Leave(..))) => {
                let mut unread = declared(&statements[..=at]);
                for later in &statements[at + 1..] {
                    unread = &unread - &later.arrays(exprs);
                }
                let first = is_set.unwrap_or_else(|| exprs.truth(false));
                let flagged =
                    Flagged { axis: axis.id, flag: function.new_variable("a condition", Scalar::Bool), unread };
                all.push(assignment(&flagged.flag, first, true));
                let body = predicated(body, Some(&flagged), loops, function)?;
                if axis.is_branch() {
                    all.extend(body);
                } else {
                    all.push(Statement::Loop(axis.clone(), body));
                    loops.push((axis.id, flagged.flag));
                }
            }
            (Statement::Loop(axis, body), _) => {
                all.push(Statement::Loop(axis.clone(), predicated(body, within, loops, function)?))
            }
            _ => return None,
        }
    }
    Some(all)
}

impl Normaliser {
    /// The stage that does what `nest` does, if its one loop with exits cannot have vectors of its own.
    pub(super) fn divergent_stage(&mut self, nest: &Statement) -> Option<(Stage, Vec<Condition>)> {
        let is_lazy = |array: &ArrayId| self.function.array_guards.contains_key(array);
        if !nest.has_leave() || nest.arrays(&self.function.exprs).iter().any(is_lazy) || self.has_searching_sweep(nest)
        {
            return None;
        }
        let mut loops = Vec::new();
        let flat = predicated(std::slice::from_ref(nest), None, &mut loops, &mut self.function)?;
        let ([flat], [(axis, flag)]) = (&flat[..], &loops[..]) else { return None };
        let (stage, assumed) = self.stage_until(flat, Some(flag))?;
        let is_own = matches!(&stage.reducing[..], [only] if only.id == *axis) && stage.finished.is_some();
        (is_own && !stage.spatial.is_empty()).then(|| {
            self.freed.extend(stage.axes().map(|axis| axis.id));
            (stage, assumed)
        })
    }

    /// Whether a loop with exits goes through memory, and vectors can follow it there.
    fn has_searching_sweep(&mut self, nest: &Statement) -> bool {
        let Statement::Loop(axis, body) = nest else { return false };
        if let Some(swept) = self.swept(axis, body) {
            let loads = self.function.exprs.loads(swept.stage.roots());
            let is_contiguous =
                loads.iter().any(|load| load.index.stride(axis.id).constant().is_some_and(|it| it.abs() == 1));
            return nest.has_leave() && is_contiguous && swept.is_parallel();
        }
        self.around.push(axis.clone());
        let has_one = body.iter().any(|inner| self.has_searching_sweep(inner));
        self.around.pop();
        has_one
    }
}
