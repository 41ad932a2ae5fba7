//! Cursors: the integers that a loop moves one way, by a step that data decides but that has a bound.
//!
//! ```text
//! k = 3; for i { y[k] = x[i]; k += c }    →    k = 3; for i { bind d = k - 3, at most i; y[3 + d] = x[i]; k += c }
//! ```
//!
//! A turn needs the step at its start and shows it only at its end, so each pass assumes what the one before found.

use tune_loops::bounds::Bounds;
use tune_loops::expr::{Access, Expr, Op};
use tune_loops::ir::{ArrayId, Condition};
use tune_loops::poly::Poly;

use super::reasons::Lifted;
use super::state::{BoundCursor, Cursor, LiftingPass, Step, Value};

/// A greater amount belongs to a sum.
const MAX_AMOUNT: i128 = 1 << 16;

/// An integer that is `start` plus an amount from `least` to `most`, modulo the size of its type and under any guard.
struct Offset {
    start: Expr,
    least: Poly,
    most: Poly,
}

impl Offset {
    fn plus(self, (least, most): (Poly, Poly)) -> Self {
        Self { start: self.start, least: &self.least + &least, most: &self.most + &most }
    }
}

impl LiftingPass<'_> {
    /// Binds each of the `variables` of the innermost loop that may be a cursor. Those that index nothing are dropped later.
    pub(super) fn open_cursors(&mut self, header: usize, variables: &[Option<Access>], turn: &Poly) {
        for (at, variable) in variables.iter().enumerate() {
            let Some(variable) = variable.clone().filter(|_| self.allowed.feedback) else { continue };
            let (array, ty) = (variable.array, self.function.arrays[variable.array].element);
            let is_wide_enough = ty.is_integer() && (4..=self.module.pointer_bytes).contains(&ty.bytes());
            let step = self.learnt.steps.get(&(header, at)).cloned().unwrap_or(Some(Step::default()));
            if let Some(step) = step.filter(|_| is_wide_enough) {
                let load = self.make(Op::Load(variable), &[], ty);
                self.cursors
                    .insert(array, Cursor { first: self.carried_variables[&load].0, step, turns: turn.clone() });
                self.bound_cursor(load);
            }
        }
    }

    /// Learns the steps from the `next` values. If one is greater than was assumed, there is another pass.
    pub(super) fn close_cursors(&mut self, header: usize, variables: &[Option<Access>], next: &[Value]) -> Lifted<()> {
        let turns = self.function.lower_bounds.positive(&self.axes[self.axes.len() - 1].extent);
        for (at, variable) in variables.iter().enumerate() {
            let Some(array) = variable.as_ref().map(|variable| variable.array) else { continue };
            let Some(cursor) = self.cursors.remove(&array) else { continue };
            let next = self.exactly(&next[at], self.function.arrays[array].element)?;
            let step = self.offset(next, Some(array)).and_then(|offset| self.covering(&cursor.step, &offset));
            if step.as_ref() != Some(&cursor.step) {
                self.learnt.steps.insert((header, at), step.clone());
            }
            self.cursors.extend(step.map(|step| (array, Cursor { step, turns: turns.clone(), ..cursor })));
        }
        Ok(())
    }

    /// A step that is as long as `assumed`, and as `offset` in any turn. `None` if it goes both ways.
    fn covering(&self, assumed: &Step, offset: &Offset) -> Option<Step> {
        let lower_bounds = &self.function.lower_bounds;
        let covering = |assumed: &Poly, amount: &Poly| {
            let most = Bounds::new(&self.axes, lower_bounds).upper(amount).filter(Poly::is_fixed)?;
            let most = lower_bounds.positive(&most);
            Some(lower_bounds.greater(assumed, &most)).filter(Poly::is_tame)
        };
        let step =
            Step { fall: covering(&assumed.fall, &-&offset.least)?, rise: covering(&assumed.rise, &offset.most)? };
        (step.fall.is_zero() || step.rise.is_zero()).then_some(step)
    }

    /// The integer `expr` modulo the size of its type, if it follows a cursor.
    pub(super) fn cursor_value(&mut self, expr: Expr) -> Lifted<Option<Poly>> {
        let Some(BoundCursor { start, moved, greatest }) = self.bound_cursor(expr) else { return Ok(None) };
        // The symbol is computed as a difference in the cursor's own type.
        self.function.assume([match self.type_of(expr).bytes() {
            4 => Condition::NotNegative(&-&greatest + i64::from(i32::MAX)),
            _ => Condition::Fits(greatest),
        }]);
        Ok(Some(&self.modular(start)? + &moved))
    }

    pub(super) fn bound_cursor(&mut self, expr: Expr) -> Option<BoundCursor> {
        if self.cursors.is_empty() || self.is_trying() || !self.function.is_volatile(expr) {
            return None;
        }
        let ty = self.type_of(expr);
        let key = self.retyped(expr, ty.unsigned());
        if let Some(known) = self.state.cursors.get(&key) {
            return Some(known.clone());
        }
        let Offset { start, least, most } = self.offset(expr, None).filter(|_| ty.bytes() >= 4)?;
        let bounds = Bounds::new(&self.axes, &self.function.lower_bounds);
        let (sign, limit) = match (bounds.prove(&least), bounds.prove(&-&most)) {
            (true, _) => (1, most),
            (_, true) => (-1, -&least),
            _ => return None,
        };
        let greatest = self.function.lower_bounds.positive(&bounds.upper(&limit).filter(Poly::is_fixed)?);
        let first = self.retyped(start, ty);
        let distance = match sign {
            1 if self.function.exprs.integer(first) == Some(0) => expr,
            1 => self.make(Op::Sub, &[expr, first], ty),
            _ => self.make(Op::Sub, &[first, expr], ty),
        };
        let bound = BoundCursor { start, moved: &self.bind(distance, limit, greatest.clone()) * sign, greatest };
        self.state.cursors.insert(key, bound.clone());
        Some(bound)
    }

    /// `expr` as an offset from the variable `base`, or without one from a value that never changes.
    fn offset(&mut self, expr: Expr, base: Option<ArrayId>) -> Option<Offset> {
        self.count_step().ok()?;
        let node = self.function.exprs[expr].clone();
        let is_start = match base {
            Some(base) => self.function.exprs.load(expr).is_some_and(|load| load.array == base),
            None => !self.function.is_volatile(expr),
        };
        let offset = match (&node.op, &node.operands[..]) {
            _ if !node.ty.is_integer() => return None,
            _ if is_start => Offset { start: expr, least: 0.into(), most: 0.into() },
            (Op::Load(load), _) => {
                let Cursor { first, step, turns } = self.cursors.get(&load.array)?.clone();
                self.offset(first, base)?.plus((-&step.fall.times(&turns), step.rise.times(&turns)))
            }
            (Op::Cast, &[same]) if self.type_of(same).bytes() == node.ty.bytes() => self.offset(same, base)?,
            (Op::Add, &[a, b]) => [(a, b), (b, a)].into_iter().find_map(|(cursor, amount)| {
                let amount = self.amount(amount)?;
                Some(self.offset(cursor, base)?.plus(amount))
            })?,
            (Op::Sub, &[a, b]) => {
                let (least, most) = self.amount(b)?;
                self.offset(a, base)?.plus((-&most, -&least))
            }
            (Op::Select, &[_, a, b]) => {
                let (a, b, lower_bounds) = (self.offset(a, base)?, self.offset(b, base)?, &self.function.lower_bounds);
                if a.start != b.start {
                    return None;
                }
                let (least, most) = (lower_bounds.lesser(&a.least, &b.least), lower_bounds.greater(&a.most, &b.most));
                Offset { start: a.start, least, most }
            }
            _ => return None,
        };
        (offset.least.is_tame() && offset.most.is_tame()).then_some(offset)
    }

    /// The least and the greatest value that adding `expr` comes to.
    fn amount(&self, expr: Expr) -> Option<(Poly, Poly)> {
        let (exprs, node) = (&self.function.exprs, &self.function.exprs[expr]);
        // A negative constant has a huge range in an unsigned type.
        let signed = |constant: Expr| exprs.integer(constant).map(|value| node.ty.signed().wrap(value));
        let (least, most) = match (&node.op, &node.operands[..]) {
            (Op::Integer(value), _) => return Some((value.clone(), value.clone())),
            (Op::Select, &[_, a, b]) => signed(a).zip(signed(b)).map_or(node.range, |(a, b)| (a.min(b), a.max(b))),
            _ => signed(expr).map_or(node.range, |amount| (amount, amount)),
        };
        (-MAX_AMOUNT <= least && most <= MAX_AMOUNT).then(|| ((least as i64).into(), (most as i64).into()))
    }
}
