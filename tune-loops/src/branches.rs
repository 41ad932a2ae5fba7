//! Makes generated code skip the loops of a branch that is not taken.
//!
//! Lowering runs both sides of an `if`, each under a guard. That suits single statements, but a loop would take its
//! time and its memory for nothing, so it goes into a [branch](Axis::BRANCH):
//!
//! ```text
//! for j { y[j] = if c { x[j] } else { y[j] } }    →    'branch: { if !c { break 'branch } for j { y[j] = x[j] } }
//! ```
//!
//! A guard that only trims the edges of a nest, as padding does, stays inside it, so that the nest is one stage.

use std::collections::BTreeSet;

use crate::bounds::Bounds;
use crate::expr::{Expr, Exprs, Op};
use crate::ir::{ArrayId, Assignment, Axis, Condition, Function, Reached, Statement, Storage};
use crate::poly::Poly;
use crate::scalar::Scalar;

/// A nest of constant loops with no more turns than this counts as single statements.
const MAX_GUARDED_TURNS: i64 = 64;
/// A guard on positions stays inside its nest if it holds over at least one part in this many of its range.
const MAX_SPARSITY: i64 = 4;

pub fn skip_untaken(function: &mut Function) {
    let body = std::mem::take(&mut function.body);
    let mut pass = Pass { function, loops: Vec::new(), known: BTreeSet::new(), skipped_arrays: BTreeSet::new() };
    pass.function.body = pass.block(body);
}

struct Pass<'a> {
    function: &'a mut Function,
    loops: Vec<Axis>,
    /// The conditions that the branches around make true.
    known: BTreeSet<Expr>,
    /// The local arrays that are neither made nor filled where their branch is not taken.
    skipped_arrays: BTreeSet<ArrayId>,
}

/// The conditions that together make up `condition` being `truth`, each with the value that it must have.
fn conjuncts(exprs: &Exprs, condition: Expr, truth: bool) -> Vec<(Expr, bool)> {
    let operands = &exprs[condition].operands;
    match (&exprs[condition].op, truth) {
        (Op::Not, _) => conjuncts(exprs, operands[0], !truth),
        (Op::And, true) | (Op::Or, false) => operands.iter().flat_map(|&part| conjuncts(exprs, part, truth)).collect(),
        _ => vec![(condition, truth)],
    }
}

/// The assignments that `statement` runs, unless that depends on the call.
fn turns(statement: &Statement) -> Option<i64> {
    let Statement::Loop(axis, body) = statement else { return Some(1) };
    let most = body.iter().try_fold(1, |most, inner| Some(turns(inner)?.max(most)))?;
    Some(axis.extent.constant()?.saturating_mul(most))
}

impl Pass<'_> {
    fn block(&mut self, statements: Vec<Statement>) -> Vec<Statement> {
        let mut guarded = Vec::<(Option<Reached>, Vec<Statement>)>::new();
        for statement in statements {
            for (guard, statement) in self.guarded(statement) {
                match guarded.last_mut() {
                    // An array's declaration does nothing, so it need not part two loops of one branch.
                    Some((Some(_), _)) if self.declares_array(&statement) => {
                        guarded.insert(guarded.len() - 1, (None, vec![statement]))
                    }
                    Some((last, group)) if *last == guard => group.push(statement),
                    _ => guarded.push((guard, vec![statement])),
                }
            }
        }
        let mut block = Vec::new();
        for (guard, group) in guarded {
            match guard {
                Some(guard) => block.push(self.branch(guard, group)),
                None => block.extend(group.into_iter().map(|statement| self.inside(statement))),
            }
        }
        block
    }

    fn declares_array(&self, statement: &Statement) -> bool {
        matches!(statement, Statement::Assign(it) if it.declares && self.function.arrays[it.to.array].storage == Storage::Local)
    }

    /// What is to run in place of `statement`, each with the guard of the branch that it goes into.
    fn guarded(&mut self, statement: Statement) -> Vec<(Option<Reached>, Statement)> {
        let arrays = statement.arrays(&self.function.exprs);
        let skipped =
            arrays.intersection(&self.skipped_arrays).map(|array| (*array, self.function.array_guards[array]));
        let skipped = skipped.collect::<Vec<_>>().into_iter().find(|(_, guard)| !self.is_known(*guard));
        match (statement, skipped) {
            (Statement::Loop(axis, body), _) => {
                let guard = self.function.loop_guards.get(&axis.id).copied().filter(|&guard| !self.is_known(guard));
                let statement = Statement::Loop(axis, body);
                let is_small = turns(&statement).is_some_and(|turns| turns <= MAX_GUARDED_TURNS);
                let guard = guard.filter(|&guard| skipped.is_some() || !(is_small || self.keep_inside(guard)));
                if guard.is_some() {
                    let own = arrays.into_iter().filter(|array| self.function.array_guards.contains_key(array));
                    self.skipped_arrays.extend(own);
                }
                vec![(guard, statement)]
            }
            (statement, _) if self.declares_array(&statement) => vec![(None, statement)],
            (Statement::Assign(assignment), Some((array, guard))) => self.beside_array(assignment, array, guard),
            (statement, _) => vec![(None, statement)],
        }
    }

    /// Keeps `assignment` from touching `array` where that was never made. There its value is not used.
    fn beside_array(
        &mut self,
        assignment: Assignment,
        array: ArrayId,
        guard: Reached,
    ) -> Vec<(Option<Reached>, Statement)> {
        let exprs = &mut self.function.exprs;
        if assignment.to.array == array {
            return vec![(Some(guard), Statement::Assign(assignment))];
        }
        let without = exprs.rewrite(assignment.value, |exprs, leaf| {
            (exprs.load(leaf)?.array == array).then(|| exprs.whole(0, exprs[leaf].ty))
        });
        let not = |exprs: &mut Exprs, condition: Expr| exprs.make(Op::Not, &[condition], Scalar::Bool);
        let opposite =
            Reached { taken: not(exprs, guard.taken), without_loads: guard.without_loads.map(|it| not(exprs, it)) };
        let zero = exprs.whole(0, exprs[without].ty);
        let version = |value, declares| Statement::Assign(Assignment { to: assignment.to.clone(), value, declares });
        let mut versions = Vec::from_iter(assignment.declares.then(|| (None, version(zero, true))));
        versions.extend([(Some(guard), version(assignment.value, false)), (Some(opposite), version(without, false))]);
        versions
    }

    /// `condition`, given what is known.
    fn simplified(&mut self, condition: Expr) -> Expr {
        let known = &self.known;
        self.function.exprs.rewrite(condition, |exprs, part| known.contains(&part).then(|| exprs.truth(true)))
    }

    fn is_known(&mut self, guard: Reached) -> bool {
        let taken = self.simplified(guard.taken);
        self.function.exprs.integer(taken) == Some(1)
    }

    fn inside(&mut self, mut statement: Statement) -> Statement {
        if let Statement::Loop(axis, body) = statement {
            self.loops.push(axis.clone());
            let body = self.block(body);
            self.loops.pop();
            return Statement::Loop(axis, body);
        }
        if !self.known.is_empty() {
            statement.change(&mut |assignment| assignment.value = self.simplified(assignment.value));
        }
        statement
    }

    fn branch(&mut self, guard: Reached, statements: Vec<Statement>) -> Statement {
        let (axis, taken) =
            (self.function.new_axis(Axis::BRANCH, 1.into()), guard.without_loads.unwrap_or(guard.taken));
        let taken = self.simplified(taken);
        let value = self.function.exprs.make(Op::Not, &[taken], Scalar::Bool);
        let flag = Assignment { to: self.function.new_variable("a condition", Scalar::Bool), value, declares: true };

        let outer = self.known.clone();
        for condition in guard.without_loads.into_iter().chain([guard.taken]) {
            for (part, truth) in conjuncts(&self.function.exprs, condition, true) {
                self.known.insert(if truth { part } else { self.function.exprs.make(Op::Not, &[part], Scalar::Bool) });
            }
            self.known.insert(condition);
        }
        // The guard of code that is never reached is the constant `false`, which stays what it is.
        self.known.retain(|&condition| self.function.exprs.integer(condition).is_none());
        let mut body = vec![Statement::Leave(flag, Some(axis.id))];
        body.extend(self.block(statements));
        self.known = outer;
        Statement::Loop(axis, body)
    }

    /// Whether `guard` is on positions and holds at most of them. Where that depends on the sizes, the entry check asks.
    fn keep_inside(&mut self, guard: Reached) -> bool {
        let taken = self.simplified(guard.taken);
        self.density(taken, true).map(|conditions| self.function.assume(conditions)).is_some()
    }

    /// What makes sure that `condition` is `truth` at many positions, if anything can.
    fn density(&self, condition: Expr, truth: bool) -> Option<Vec<Condition>> {
        let exprs = &self.function.exprs;
        let (mut margins, mut conditions) = (Vec::new(), Vec::new());
        for (part, truth) in conjuncts(exprs, condition, truth) {
            match &exprs[part].op {
                Op::Holds(margin) => margins.push(if truth { margin.clone() } else { margin.opposite() }),
                // All but a thin band, as with `i != j`.
                Op::And | Op::Or if self.is_band(part, !truth) => {}
                Op::And | Op::Or => {
                    conditions.extend(exprs[part].operands.iter().find_map(|&side| self.density(side, truth))?)
                }
                _ => return None,
            }
        }
        let bounds = Bounds::new(&self.loops, &self.function.lower_bounds);
        for margin in &margins {
            let is_linear = margin.has_axes() && self.loops.iter().all(|axis| !margin.bends_with(axis.id));
            if !is_linear {
                return None;
            }
            let (least, greatest) = (bounds.lower(margin)?, bounds.upper(margin)?);
            let bands = margins.iter().map(|other| margin + other).filter(|width| !width.has_axes());
            for width in bands.chain([greatest.clone()]) {
                let slack = &(&(&width + 1) * MAX_SPARSITY) - &(&greatest - &least);
                let is_thin = width.constant().is_some() && slack.constant().is_none_or(|slack| slack < 0);
                if is_thin || !slack.is_fixed() {
                    return None;
                }
                conditions.push(Condition::NotNegative(slack));
            }
        }
        Some(conditions)
    }

    /// Whether `condition` is `truth` only between two bounds that are a constant distance apart.
    fn is_band(&self, condition: Expr, truth: bool) -> bool {
        let exprs = &self.function.exprs;
        let margin = |(part, truth): (Expr, bool)| match &exprs[part].op {
            Op::Holds(margin) if margin.has_axes() => Some(if truth { margin.clone() } else { margin.opposite() }),
            _ => None,
        };
        let margins: Vec<Poly> = conjuncts(exprs, condition, truth).into_iter().filter_map(margin).collect();
        let is_narrow = |a: &Poly, b: &Poly| (a + b).constant().is_some_and(|width| width < MAX_SPARSITY);
        margins.iter().any(|a| margins.iter().any(|b| is_narrow(a, b)))
    }
}
