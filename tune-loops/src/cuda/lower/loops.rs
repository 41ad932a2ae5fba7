//! Counted loops, the ways out of them, and the integer variables that move in step with them.

use std::collections::BTreeMap;

use quote::ToTokens;

use super::value::Value;
use super::{Lowered, Lowering, stop};
use crate::expr::{Expr, Op};
use crate::ir::{Assignment, Axis, Condition, Statement};
use crate::poly::Poly;
use crate::scalar::Scalar;

const MOST_LOOP_DEPTH: usize = 12;
/// How often a variable's step in a loop may be corrected, as those of inner loops become known.
const MOST_CORRECTIONS: usize = 6;

/// A `for` loop that `break` and `continue` may name.
#[derive(Clone)]
pub(super) struct OpenLoop {
    pub label: Option<String>,
    /// `None` if it is written out, element by element.
    pub axis: Option<usize>,
}

/// By loop and variable, how far an iteration moves it, if that is always the same, and how often that was corrected.
#[derive(Default)]
pub(super) struct Inductions {
    steps: BTreeMap<(usize, usize), (Option<Poly>, usize)>,
    has_changed: bool,
}

impl Inductions {
    pub fn are_settled(&self) -> bool {
        !self.has_changed
    }

    pub fn restart(&mut self, forgets: bool) {
        self.has_changed = false;
        if forgets {
            self.steps.clear();
        }
    }
}

impl Lowering<'_> {
    /// Runs `body` for each counter below `count`. With a `label`, it is a `for` loop of the source.
    pub(super) fn repeat(
        &mut self,
        name: &str,
        count: Poly,
        label: Option<Option<String>>,
        at: &dyn ToTokens,
        body: &mut dyn FnMut(&mut Self, &Poly) -> Lowered<()>,
    ) -> Lowered<()> {
        if self.loops.len() == MOST_LOOP_DEPTH {
            return stop(at, format!("loops nest deeper than the limit of {MOST_LOOP_DEPTH}; merge some"));
        }
        // Generated code may then assume that the loop is not empty. One over a remainder often is.
        let is_plain =
            count.constant().is_none() && count.is_fixed() && count.symbols().all(|it| it.compound().is_none());
        let is_reached = self.function.exprs.integer(self.branch.taken) == Some(1)
            && self.loops.iter().all(|it| it.extent.has_axes() || self.function.is_sure(&it.extent));
        if is_plain && is_reached && !self.learnt.stands_alone {
            self.function.assume([Condition::NotNegative(&count + -1)]);
        }
        let axis = self.function.new_axis(name, count);
        self.function.loop_guards.extend(self.branch.guard(&self.function.exprs).map(|guard| (axis.id, guard)));
        let runs_once = axis.extent.constant() == Some(1);
        let counter = if runs_once { 0.into() } else { Poly::axis(axis.id) };

        let (outer, branch, open) = (std::mem::take(&mut self.block), self.branch.clone(), self.frame.open.len());
        let starts = self.known.clone();
        let entered = self.advance(&starts, &axis, &counter);
        self.known = entered.clone();
        self.loops.push(axis.clone());
        // A `break` in a closure cannot reach past it, so only loops of the source count.
        self.frame.open.extend(label.map(|label| OpenLoop { label, axis: Some(axis.id) }));
        let result = self.scoped(|this| body(this, &counter));
        self.frame.open.truncate(open);
        self.loops.pop();
        self.branch = branch;
        let body = std::mem::replace(&mut self.block, outer);

        let has_leave = body.iter().any(Statement::has_leave);
        self.learn_steps(&entered, &axis, &body);
        self.known = self.advance(&starts, &axis, &self.function.floors.positive(&axis.extent));
        self.block.extend(if runs_once && !has_leave { body } else { vec![Statement::Loop(axis, body)] });
        result
    }

    fn step_of(&mut self, axis: &Axis, array: usize) -> &mut (Option<Poly>, usize) {
        let variable = self.counters.iter().position(|(known, _)| *known == array).unwrap_or(usize::MAX);
        self.learnt.inductions.steps.entry((axis.id, variable)).or_insert((Some(0.into()), 0))
    }

    /// The known values after `turns` iterations.
    fn advance(&mut self, starts: &BTreeMap<usize, Expr>, axis: &Axis, turns: &Poly) -> BTreeMap<usize, Expr> {
        let mut known = BTreeMap::new();
        for (&array, &start) in starts {
            let kind = self.function.arrays[array].element;
            match (self.step_of(axis, array).0.clone(), self.function.exprs.polynomial(start)) {
                (Some(step), _) if step.is_zero() => known.insert(array, start),
                (Some(step), Some(first)) => {
                    known.insert(array, self.function.exprs.make(Op::Integer(&first + &step.times(turns)), &[], kind))
                }
                _ => None,
            };
        }
        known
    }

    /// Compares where an iteration left each variable with where the next was assumed to find it.
    fn learn_steps(&mut self, entered: &BTreeMap<usize, Expr>, axis: &Axis, body: &[Statement]) {
        let has_leave = body.iter().any(Statement::has_leave);
        for (&array, &before) in entered {
            let after = self.known.get(&array).copied();
            let exprs = &self.function.exprs;
            let moved = after.and_then(|after| {
                if after == before {
                    Some(0.into())
                } else {
                    Some(&exprs.polynomial(after)? - &exprs.polynomial(before)?)
                }
            });
            // A step that varies would make a product of counters, and one of 64 bits may not fit an `isize`.
            let is_narrow = !matches!(self.function.arrays[array].element, Scalar::I64 | Scalar::U64);
            let assigns = |statement: &Statement| matches!(statement, Statement::Assign(it) if it.to.array == array);
            let is_cut_short = has_leave && body.iter().any(|statement| statement.any(&assigns));
            let moved =
                moved.filter(|step: &Poly| !is_cut_short && (step.is_zero() || (!step.has_axes() && is_narrow)));
            let (step, corrections) = self.step_of(axis, array);
            if *step != moved {
                *corrections += 1;
                *step = moved.filter(|_| *corrections <= MOST_CORRECTIONS);
                self.learnt.inductions.has_changed = true;
            }
        }
    }

    /// Notes the value that an integer variable gets here.
    pub(super) fn track(&mut self, array: usize, new: Expr, is_first: bool) {
        if is_first {
            self.counters.push((array, self.branch.taken));
        }
        let Some(&(_, declared)) = self.counters.iter().find(|(known, _)| *known == array) else { return };
        let old = self.known.remove(&array);
        if self.function.is_volatile(new) || !self.learnt.inference.is_solved() {
            return;
        }
        let (exprs, kind) = (&mut self.function.exprs, self.function.arrays[array].element);
        let guarded = old
            .filter(|_| self.branch.is_seen_exactly)
            .map(|old| exprs.make(Op::Select, &[self.branch.seen, new, old], kind));
        self.known.extend(if declared == self.branch.taken { Some(new) } else { guarded }.map(|value| (array, value)));
    }

    /// The position among the open loops of the one that `label` names.
    fn named_loop(&self, label: Option<&syn::Lifetime>) -> Option<usize> {
        let label = label.map(|label| label.ident.to_string());
        self.frame.open.iter().rposition(|open| label.is_none() || open.label == label)
    }

    pub(super) fn skip(&mut self, skip: &syn::ExprContinue) -> Lowered<Value> {
        if self.named_loop(skip.label.as_ref()).is_none_or(|position| position + 1 != self.frame.open.len()) {
            return stop(skip, "a kernel can `continue` only its innermost loop; set a flag and `break`");
        }
        self.end_branch();
        Ok(Value::Never)
    }

    pub(super) fn end_branch(&mut self) {
        let never = self.function.exprs.truth(false);
        (self.branch.taken, self.branch.seen, self.branch.is_seen_exactly) = (never, never, true);
    }

    pub(super) fn break_out(&mut self, exit: &syn::ExprBreak) -> Lowered<Value> {
        let Some(axis) = self
            .named_loop(exit.label.as_ref())
            .and_then(|position| self.frame.open[position].axis)
            .filter(|_| exit.expr.is_none())
        else {
            return stop(
                exit,
                "a kernel can `break` only out of a `for` loop over a range or a slice; use `if` around the rest",
            );
        };
        self.leave(Some(axis));
        // The rest of the iteration is not run anyway, but may lean on the guard for its bounds.
        if !self.function.exprs[self.branch.taken].reads {
            self.end_branch();
        }
        Ok(Value::Never)
    }

    /// Leaves the loop `axis`, or else the function, where this point is reached.
    pub(super) fn leave(&mut self, axis: Option<usize>) {
        let to = self.function.new_variable("a condition", Scalar::Bool);
        let flag = Assignment { to, value: self.branch.taken, declares: true };
        self.block.push(Statement::Leave(flag, axis));
    }
}
