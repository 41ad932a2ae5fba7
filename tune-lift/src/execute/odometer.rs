//! Turns one loop that goes through several dimensions, as the iterators of arrays and images do, into a nest.
//!
//! ```text
//! loop { body; x += 1; if x == width { x = 0; y += 1 } }    →    for y in 0..height { for x in 0..width { body } }
//! ```
//!
//! The body runs on the guess of [`odometer_guess`](super::odometer_guess), and whatever cannot be proved of that is demanded.

use std::collections::BTreeMap;

use tune_loops::Scalar;
use tune_loops::expr::{Expr, Op};
use tune_loops::ir::Axis;
use tune_loops::poly::{Poly, Symbol};

use super::reasons::{Lifted, MISGUESSED};
use super::state::{CarriedValue, Edge, LateWrap, LiftingPass, LoopGuess, Motion, Odometer, Pointer, Value};

impl LiftingPass<'_> {
    pub(super) fn run_odometer(
        &mut self,
        header: usize,
        guess: &mut LoopGuess,
        mut odometer: Odometer,
    ) -> Lifted<Vec<Edge>> {
        self.at.1 = self.code.blocks[guess.counted[0]].location;
        for value in odometer.extents.iter_mut().chain(odometer.steps.iter_mut().flat_map(BTreeMap::values_mut)) {
            *value = self.resolved(value)?;
        }
        let outermost = self.count(guess)?;
        let inner_levels = odometer.extents.len();
        odometer.extents.push(outermost.clone());
        let values = if self.is_trying() {
            let past = [vec![Poly::default(); inner_levels], vec![outermost.clone()]].concat();
            (0..guess.carried.len()).map(|at| self.value_in(&guess.carried, at, &odometer, &past)).collect()
        } else {
            for &at in odometer.steps[0].keys() {
                if let Value::Number(first) | Value::Pointer(Pointer { offset: first, .. }) =
                    &mut guess.carried[at].first
                {
                    *first = self.as_typical(*first)?;
                }
            }
            let outer = self.values.clone();
            for (&size, &other) in odometer.equal_sizes.clone().iter().rev() {
                self.equate([size, other].map(Symbol::Size), guess, &mut odometer)?;
            }
            let values = self.run_nest(header, guess, &odometer)?;
            self.values = outer;
            values
        };
        self.finish_loop(header, guess, &outermost, values)
    }

    /// Demands that two sizes are equal, and puts the second in the place of the first in all that the loop starts with.
    fn equate(&mut self, [size, other]: [Symbol; 2], guess: &mut LoopGuess, odometer: &mut Odometer) -> Lifted<()> {
        let (other, own) = (Poly::from(other), Poly::from(size.clone()));
        self.require(&(&own - &other))?;
        self.require(&(&other - &own))?;
        let (exprs, change) = (&mut self.function.exprs, |value: &Poly| value.with(&size, &other));
        for value in self.values.iter_mut().flatten().chain(guess.carried.iter_mut().map(|one| &mut one.first)) {
            *value = value.map(&mut |expr| if exprs[expr].reads { expr } else { exprs.reindex(expr, &change) });
        }
        let steps = odometer.steps.iter_mut().flat_map(BTreeMap::values_mut);
        odometer.extents.iter_mut().chain(steps).for_each(|value| *value = change(value));
        Ok(())
    }

    /// The value that the guess gives one of `carried` at a `position` on each level.
    fn value_in(&mut self, carried: &[CarriedValue], at: usize, odometer: &Odometer, position: &[Poly]) -> Value {
        let moves = odometer.steps.iter().zip(position).filter_map(|(steps, turn)| Some(steps.get(&at)?.times(turn)));
        let step = moves.fold(Poly::default(), |sum, own| &sum + &own);
        let motion =
            if step.is_zero() { carried[at].motion.clone() } else { Motion::Linear { step, jump: Poly::default() } };
        self.value_at(&CarriedValue { motion, ..carried[at].clone() }, &1.into())
    }

    /// Writes the nest down, and gives what its last turn hands on.
    fn run_nest(&mut self, header: usize, guess: &LoopGuess, odometer: &Odometer) -> Lifted<Vec<Value>> {
        for extent in &odometer.extents {
            self.require(&(extent + -1))?;
            self.require_fits(extent)?;
        }
        let (entry, name, mut axes) = (self.state.clone(), self.loop_name(header, guess.counted[0]), Vec::new());
        for extent in odometer.extents.iter().rev() {
            axes.insert(0, self.new_axis(&name, extent.clone()));
            self.axes.push(axes[0].clone());
        }
        let (taken, wraps) = (self.taken(), self.late_wraps.len());
        let variables = self.open_run(header, guess, &axes[0], &entry)?;

        let mut values = self.first_values(guess, odometer, &axes);
        self.read_variables(guess, &variables, &mut values);
        self.enter(header, &guess.carried, values);
        let latch = self.run_turn(header, guess, &entry)?;
        let mut next =
            Vec::from_iter(self.handed_on(&latch, &guess.carried).iter().map(|value| self.without_wraps(value)));
        self.late_wraps.truncate(wraps);
        let is_guessed = |at: &usize| guess.carried[*at].motion == Motion::Steady;
        for (level, at) in
            (0..axes.len()).flat_map(|level| (0..next.len()).filter(is_guessed).map(move |at| (level, at)))
        {
            self.confirm_level(guess, odometer, &axes, level, (at, &next[at]))?;
        }
        self.hand_on_referents(&guess.carried, &mut next, None)?;
        self.hand_on(header, &variables, &next, taken)?;
        if !self.close_run(&axes).breaks.is_empty() {
            return Err("a loop through several dimensions may end early; write it as nested loops".into());
        }

        let last = |(one, next): (&CarriedValue, &Value)| match &one.motion {
            Motion::Steady => next.map(&mut |expr| self.at_ends(expr, &axes)),
            _ => self.value_at(one, &Poly::default()),
        };
        let mut values = Vec::from_iter(guess.carried.iter().zip(&next).map(last));
        self.read_variables(guess, &variables, &mut values);
        Ok(values)
    }

    /// The values with which the turn at hand starts, but for those of variables.
    fn first_values(&mut self, guess: &LoopGuess, odometer: &Odometer, axes: &[Axis]) -> Vec<Value> {
        let values_in = |this: &mut Self, position: &[Poly]| {
            Vec::from_iter((0..guess.carried.len()).map(|at| this.value_in(&guess.carried, at, odometer, position)))
        };
        let position = Vec::from_iter(axes.iter().map(|axis| Poly::axis(axis.id)));
        let values = values_in(self, &position);
        if !odometer.wraps_late {
            return values;
        }
        let tests = [self.holds(&-&position[0]), self.holds(&(&position[1] + -1))];
        let is_due = self.and(tests[0], tests[1]);
        if self.function.exprs.integer(is_due).is_none() {
            self.late_wraps.push(LateWrap { is_due, column: axes[0].id });
        }
        let unwrapped = values_in(self, &[axes[0].extent.clone(), &position[1] + -1]);
        unwrapped.iter().zip(&values).map(|(unwrapped, value)| self.merged(is_due, unwrapped, value)).collect()
    }

    /// `value` without each choice by a late wrap that makes no difference, as none does once the counters are wrapped.
    pub(super) fn without_wraps(&mut self, value: &Value) -> Value {
        let wraps = self.late_wraps.clone();
        value.map(&mut |expr| wraps.iter().fold(expr, |expr, &wrap| self.without_wrap(expr, wrap)))
    }

    fn without_wrap(&mut self, expr: Expr, LateWrap { is_due, column }: LateWrap) -> Expr {
        let exprs = &mut self.function.exprs;
        if exprs[expr].reads || !exprs.reachable([expr]).contains(&is_due) {
            return expr;
        }
        let at_start =
            |this: &mut Self, expr: Expr| this.function.exprs.reindex(expr, &|value| value.at(column, &0.into()));
        let [due, usual] =
            [true, false].map(|truth| exprs.rewrite(expr, |exprs, part| (part == is_due).then(|| exprs.truth(truth))));
        let due = at_start(self, due);
        let [due, usual] = [due, usual].map(|side| self.with_positions(side));
        let first = at_start(self, usual);
        if self.are_same(first, due) { usual } else { self.select(is_due, due, usual) }
    }

    /// `expr` where each of `axes` makes its last turn.
    fn at_ends(&mut self, expr: Expr, axes: &[Axis]) -> Expr {
        let at_ends =
            |value: &Poly| axes.iter().fold(value.clone(), |value, axis| value.at(axis.id, &(&axis.extent + -1)));
        self.function.exprs.reindex(expr, &at_ends)
    }

    /// `expr` with its comparisons as tests of positions, and those decided that can be.
    fn with_positions(&mut self, expr: Expr) -> Expr {
        let mut tests = self.function.exprs.reachable([expr]);
        tests.retain(|&part| matches!(self.function.exprs[part].op, Op::Holds(_) | Op::Compare(_)));
        let tests = BTreeMap::from_iter(tests.into_iter().map(|test| (test, self.positional(test))));
        self.function.exprs.rewrite(expr, |_, part| tests.get(&part).copied())
    }

    /// `expr`, for calls in which each of its tests of positions goes as it does for typical sizes. That is demanded.
    fn as_typical(&mut self, expr: Expr) -> Lifted<Expr> {
        let mut expr = self.with_positions(expr);
        while let Some(margin) = self.function.exprs.reachable([expr]).into_iter().find_map(|part| self.margin(part)) {
            self.count_step()?;
            let holds = self.typical(&margin).ok_or(MISGUESSED)? >= 0;
            self.require(&if holds { margin.clone() } else { margin.opposite() })?;
            let test = Op::Holds(margin);
            expr =
                self.function.exprs.rewrite(expr, |exprs, part| (exprs[part].op == test).then(|| exprs.truth(holds)));
        }
        Ok(expr)
    }

    fn are_same(&mut self, a: Expr, b: Expr) -> bool {
        let (bounds, types) = (self.bounds.clone(), [a, b].map(|side| self.type_of(side)));
        let are_integers = types.into_iter().all(Scalar::is_integer) && types[0].bytes() == types[1].bytes();
        let is_same = a == b || (are_integers && self.difference(a, b).is_ok_and(|error| error.is_zero()));
        self.bounds = bounds;
        is_same
    }

    /// Makes sure that where `level` moves on, one carried value gets what the guess gives it in the `next` turn.
    fn confirm_level(
        &mut self,
        guess: &LoopGuess,
        odometer: &Odometer,
        axes: &[Axis],
        level: usize,
        (at, next): (usize, &Value),
    ) -> Lifted<()> {
        let mut position = Vec::from_iter(axes.iter().map(|axis| Poly::axis(axis.id)));
        let goes_on = self.holds(&(&(&axes[level].extent - &position[level]) + -2));
        if odometer.wraps_late && level == 1 {
            position[0] = axes[0].extent.clone();
        } else {
            position[..level].fill(Poly::default());
            position[level] = &position[level] + 1;
        }
        let claimed = self.value_in(&guess.carried, at, odometer, &position);
        if *next == claimed || matches!(claimed, Value::Unknown(_)) {
            return Ok(());
        }
        let pairs = match (next, claimed) {
            (Value::Pointer(found), Value::Pointer(claimed)) if found.base == claimed.base => {
                vec![(found.offset, claimed.offset), (found.is_null, claimed.is_null)]
            }
            (found, Value::Number(claimed)) => vec![(self.exactly(found, self.type_of(claimed))?, claimed)],
            _ => return Err(MISGUESSED.into()),
        };
        let outer = self.state.clone();
        self.narrow(goes_on);
        for (found, claimed) in pairs {
            if self.function.exprs[found].reads {
                return Err(MISGUESSED.into());
            }
            let found = self.at_ends(found, &axes[..level]);
            let is_possible = self.function.exprs.integer(goes_on) != Some(0);
            if is_possible && found != claimed {
                let [found, claimed] = [self.as_typical(found)?, self.as_typical(claimed)?];
                if !self.are_same(found, claimed) {
                    return Err(MISGUESSED.into());
                }
            }
        }
        self.state = outer;
        Ok(())
    }
}
