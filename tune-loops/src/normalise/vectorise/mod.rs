//! Makes a [`Sweep`] of an innermost loop that is no plain stage, or that is a poor one.
//!
//! A sweep that can end early is followed by the loop as written, for the turns that it has left:
//!
//! ```text
//! for i in 0..n { if x[i] < 0 { break } y[i] = x[i] }
//!     →    sweep i in 0..n until x[i] < 0 { y[i] = x[i] }    for i in n - left..n { if x[i] < 0 { break } y[i] = x[i] }
//! ```

mod carries;
mod distances;
mod indirect;
mod narrowing;
mod plan;
mod recurrences;
mod reroll;
mod turn;

use self::turn::Turn;
use super::combine::free_combination;
use super::program::Step;
use super::stage::{Fold, Stage};
use super::sweep::{Carry, Scan, Sweep};
use super::{Normaliser, lanes};
use crate::expr::{Access, Op};
use crate::ir::{ArrayId, Assignment, Axis, Condition, Guard, Statement, Storage};
use crate::poly::Poly;
use crate::scalar::Scalar;

/// A loop as a stage with a sweep.
pub(super) struct Swept {
    pub stage: Stage,
    assumed: Vec<Condition>,
    is_rerolled: bool,
}

impl Swept {
    pub fn sweep(&self) -> &Sweep {
        self.stage.sweep.as_ref().expect("it was made with one")
    }

    /// Whether it has vectors, and each step need not wait for the one before.
    pub fn is_parallel(&self) -> bool {
        let is_serial = |it: &(usize, Carry)| matches!(it.1, Carry::Serial { is_seldom: false, .. });
        self.sweep().plan.as_ref().is_some_and(|plan| !plan.carries.iter().any(is_serial))
    }
}

impl Normaliser {
    /// `None` if the loop has loops in it, or if not even its single turns can be followed.
    pub(super) fn swept(&mut self, axis: &Axis, body: &[Statement]) -> Option<Swept> {
        if axis.is_branch() || axis.is_endless() {
            return None;
        }
        let turn = Turn::new(axis, body, &self.around, &mut self.function)?;
        let rerolled = turn.rerolled(self.exactness, &mut self.function).and_then(|short| self.of_turn(short, true));
        // Nothing can take over from the middle of a long turn.
        rerolled.filter(|it| it.is_parallel() && it.sweep().exit.is_none()).or_else(|| self.of_turn(turn, false))
    }

    fn of_turn(&mut self, mut turn: Turn, is_rerolled: bool) -> Option<Swept> {
        let function = &mut self.function;
        let has_guards = function.exprs.any(turn.roots(), |node| matches!(node.op, Op::Holds(_)))
            || turn.stores.iter().any(|(to, value)| function.exprs.load(*value) == Some(to))
            || turn.carried.iter().enumerate().any(|(at, it)| function.exprs[it.update].op == Op::Accumulator(at));
        let is_rewritten = turn.forward_stores(function) || !turn.binds.is_empty();
        let guards = Vec::from_iter(function.arrays.iter().map(|array| array.guard));
        let is_guarded =
            |array: ArrayId| guards[array.0] == Guard::Always || (has_guards && guards[array.0] != Guard::Never);
        let (plan, lane, assumed) = match plan::plan(turn.clone(), &is_guarded, self.exactness, function) {
            Some((plan, lane, assumed)) => (Some(plan), lane, assumed),
            None => (None, Scalar::F64, turn.assumed),
        };
        let Turn { axis, carried, binds, stores, mut exit, .. } = turn;
        let mut stage =
            Stage { reducing: vec![axis], lane, has_guards, exactness: self.exactness, ..Stage::empty(&self.around) };
        for (number, one) in carried.into_iter().enumerate() {
            let value = function.exprs.make(Op::Accumulator(number), &[], function.exprs[one.update].ty);
            stage.stores.extend(one.home.map(|home| (home, value)));
            stage.folds.push(Fold { init: one.init, update: one.update, combine: None, has_subtotals: false });
        }
        for (fold, carry) in plan.iter().flat_map(|plan| &plan.carries) {
            let is_float = function.exprs[stage.folds[*fold].update].ty.is_float();
            let is_guess = match carry {
                &Carry::Total(update) => {
                    stage.folds[*fold].combine =
                        Some(free_combination(&function.exprs, update, *fold, self.exactness)?);
                    false
                }
                Carry::Scan { scan: Scan::Extreme { .. }, .. } => true,
                Carry::Scan { scan: Scan::Linear { .. }, .. } => is_float,
                _ => false,
            };
            exit = exit.or(is_guess.then(|| function.exprs.truth(false)));
        }
        let has_effects = !stage.stores.is_empty() || !stores.is_empty() || exit.is_some();
        stage.sweep = Some(Sweep { binds, stores, exit, is_rewritten, plan });
        has_effects.then_some(Swept { stage, assumed, is_rerolled })
    }

    /// Whether an innermost loop of `nest` may run better as a sweep than in `stage`, which is all of `nest`.
    pub(super) fn prefers_sweep(&mut self, nest: &Statement, stage: &Stage) -> bool {
        let Statement::Loop(axis, body) = nest else { return false };
        let Some(swept) = self.swept(axis, body) else {
            self.around.push(axis.clone());
            let prefers = body.iter().any(|inner| self.prefers_sweep(inner, stage));
            self.around.pop();
            return prefers;
        };
        let Some(plan) = &swept.sweep().plan else { return false };
        let is_narrower = swept.stage.lane.bytes() < lanes::width(stage, &self.function).0.bytes();
        let exprs = &self.function.exprs;
        let is_in_order =
            |(number, fold): (usize, &Fold)| free_combination(exprs, fold.update, number, self.exactness).is_none();
        let has_slow_lanes = exprs.any(plan.roots(|expr| exprs[expr].reads), |node| match &node.op {
            Op::Integer(value) => value.moves_with(axis.id),
            op => matches!(op, Op::Gather(_)),
        });
        swept.is_rerolled
            || (swept.is_parallel() && (has_slow_lanes || (is_narrower && !plan.carries.is_empty())))
            || (stage.spatial.is_empty() && stage.folds.iter().enumerate().any(is_in_order))
    }

    /// Adds the sweep of the loop over `axis`, and what takes over where that ends early.
    pub(super) fn add_sweep(&mut self, swept: Swept, axis: &Axis, body: &[Statement], steps: &mut Vec<Step<Stage>>) {
        let Swept { mut stage, assumed, .. } = swept;
        self.function.assume(assumed);
        self.has_swept = true;
        let sweep = stage.sweep.as_mut().expect("it was made with one");
        self.freed.extend(sweep.plan.is_some().then_some(axis.id));
        if sweep.exit.is_none() {
            return steps.push(Step::Stage(stage));
        }
        let (left, ty) = (self.function.new_variable("the turns left", Scalar::Isize), Scalar::Isize);
        let (exprs, number) = (&mut self.function.exprs, stage.folds.len());
        let (zero, one, own) = (exprs.whole(0, ty), exprs.whole(1, ty), exprs.make(Op::Accumulator(number), &[], ty));
        let (init, update) =
            (exprs.make(Op::Integer(axis.extent.clone()), &[], ty), exprs.make(Op::Sub, &[own, one], ty));
        if let Some(plan) = &mut sweep.plan {
            plan.carries.push((number, Carry::Widened { least: -1, rest: None, bytes: 1 }));
        }
        stage.folds.push(Fold { init, update, combine: None, has_subtotals: false });
        stage.stores.push((left.clone(), own));
        let (load, most) = (exprs.make(Op::Load(left.clone()), &[], ty), axis.extent.positive());
        let start = Assignment { to: left, value: zero, declares: true };
        steps.extend([Step::Stage(Stage::scalar(&start, &self.around)), Step::Stage(stage)]);
        let (bind, count) = self.function.bound_index(load, &self.around, most.clone(), most);
        let (mut body, counter) = (body.to_vec(), &(&axis.extent - &count) + &Poly::axis(axis.id));
        body.iter_mut().for_each(|statement| statement.fix(axis.id, &counter, &mut self.function.exprs));
        let rest = Statement::Loop(Axis { id: axis.id, name: Axis::REST.into(), extent: count }, body);
        self.add_as_written(&[bind, rest], steps);
    }

    pub(super) fn add_as_written(&mut self, statements: &[Statement], steps: &mut Vec<Step<Stage>>) {
        for statement in statements {
            match statement {
                Statement::Loop(axis, body) => {
                    self.in_order(axis, steps, |this, inner| this.add_as_written(body, inner))
                }
                Statement::Assign(it @ Assignment { to: Access { array, .. }, .. })
                    if !it.declares || self.function.arrays[*array].storage != Storage::Local =>
                {
                    steps.push(Step::Stage(Stage::scalar(it, &self.around)))
                }
                other => self.add(std::slice::from_ref(other), steps, false),
            }
        }
    }
}
