//! Comparisons: as tests of positions, and as what the entry check demands.

use std::collections::HashMap;

use tune_loops::bounds::Bounds;
use tune_loops::expr::{Expr, Op, Test};
use tune_loops::ir::{ArrayId, Check, Guard, Statement};
use tune_loops::poly::{Compound, Poly, Symbol};
use tune_loops::proofs::Proofs;
use tune_loops::{Calls, Scalar};

use super::polynomials::moves;
use super::reasons::{Lifted, OVERFLOW_CHECK};
use super::state::LiftingPass;
use crate::flow::Excluded;

impl LiftingPass<'_> {
    /// `a` and `b` are integers of one type. It becomes a test of positions only where it is used as one.
    pub(super) fn compare(&mut self, test: Test, a: Expr, b: Expr) -> Expr {
        let exprs = &self.function.exprs;
        let ((least_a, greatest_a), (least_b, greatest_b)) = (exprs[a].range, exprs[b].range);
        let known = match test {
            _ if a == b => Some(test != Test::Less),
            _ if least_a > greatest_b => Some(false),
            _ if greatest_a < least_b => Some(test != Test::Equal),
            Test::Less if least_a == greatest_b => Some(false),
            Test::AtMost if greatest_a == least_b => Some(true),
            _ => None,
        };
        if let Some(truth) = known {
            return self.function.exprs.truth(truth);
        }
        // A choice between constants is how an `Option` or a `bool` travels.
        let (node, is_constant) = (exprs[a].clone(), |expr: Expr| exprs.integer(expr).is_some());
        match (&node.op, &node.operands[..]) {
            (Op::Cast, &[flag]) if self.type_of(flag) == Scalar::Bool && is_constant(b) => {
                let [yes, no] = [1, 0].map(|value| self.function.exprs.whole(value, node.ty));
                let [yes, no] = [yes, no].map(|value| self.compare(test, value, b));
                self.select(flag, yes, no)
            }
            (Op::Select, &[condition, yes, no])
                if is_constant(b) && (is_constant(yes) || is_constant(no)) && test == Test::Equal =>
            {
                let [yes, no] = [yes, no].map(|value| self.compare(test, value, b));
                self.select(condition, yes, no)
            }
            _ => self.make(Op::Compare(test), &[a, b], Scalar::Bool),
        }
    }

    pub(super) fn proofs<T>(&mut self, prove: impl FnOnce(&mut Proofs<'_>) -> Lifted<T>) -> Lifted<T> {
        let (facts, seen) = (self.facts(), self.seen());
        prove(&mut Proofs {
            function: &mut self.function,
            loops: &self.axes,
            facts: &facts,
            seen,
            block: &mut self.block,
        })
    }

    /// Demands that `margin` is not negative wherever this point is reached.
    pub(super) fn require(&mut self, margin: &Poly) -> Lifted<()> {
        let margin = margin.reduced();
        if !self.is_trying() && !self.state.implies(&margin) {
            self.require_for(&margin, &[])?;
            self.state.learn(&margin);
        }
        Ok(())
    }

    /// Demands `margin` for an access to `arrays`, which generated code also computes where this point is not reached.
    pub(super) fn require_for(&mut self, margin: &Poly, arrays: &[ArrayId]) -> Lifted<Guard> {
        if self.is_trying() {
            return Ok(Guard::Never);
        }
        self.proofs(|proofs| proofs.require(&margin.reduced(), arrays))
    }

    pub(super) fn require_fits(&mut self, value: &Poly) -> Lifted<()> {
        if self.is_trying() { Ok(()) } else { self.proofs(|proofs| proofs.require_fits(value)) }
    }

    /// A sufficient test that `margin` is not negative here.
    pub(super) fn proves(&self, margin: &Poly) -> bool {
        let margin = margin.reduced();
        self.state.implies(&margin) || Bounds::new(&self.axes, &self.function.lower_bounds).prove(&margin)
    }

    /// `margin`, or zero where that is greater.
    pub(super) fn positive(&self, margin: &Poly) -> Poly {
        match (self.state.implies(&margin.reduced()), self.proves(&-margin)) {
            (true, _) => margin.clone(),
            (_, true) => Poly::default(),
            _ => self.function.lower_bounds.positive(margin),
        }
    }

    /// `min(a, b)`. A slice that a case leaves out gets a length that makes the two equal, as for `zip`.
    pub(super) fn lesser(&mut self, a: &Poly, b: &Poly) -> Poly {
        if !self.is_trying() {
            let bounds = Bounds::new(&self.axes, &self.function.lower_bounds);
            let length_hints = [b - a, a - b].map(|margin| bounds.lower(&margin).filter(Poly::is_fixed));
            self.function.length_hints.extend(length_hints.into_iter().flatten());
        }
        a - &self.positive(&(a - b))
    }

    pub(super) fn holds(&mut self, margin: &Poly) -> Expr {
        match (self.proves(margin), self.proves(&margin.opposite())) {
            (false, false) => self.make(Op::Holds(margin.reduced()), &[], Scalar::Bool),
            (truth, _) => self.function.exprs.truth(truth),
        }
    }

    /// `expr` with each test of positions that is decided here replaced by its answer.
    pub(super) fn decided(&mut self, expr: Expr) -> Expr {
        let state = &self.state;
        self.function.exprs.rewrite(expr, |exprs, part| match &exprs[part].op {
            Op::Holds(margin) if state.implies(&margin.reduced()) => Some(exprs.truth(true)),
            Op::Holds(margin) if state.implies(&margin.opposite().reduced()) => Some(exprs.truth(false)),
            _ => None,
        })
    }

    /// `condition`, with its comparisons of sizes and counters as tests of polynomials.
    pub(super) fn positional(&mut self, condition: Expr) -> Expr {
        self.with_tests(condition, &mut HashMap::new())
    }

    fn with_tests(&mut self, condition: Expr, done: &mut HashMap<Expr, Expr>) -> Expr {
        if let Some(&known) = done.get(&condition) {
            return known;
        }
        let node = self.function.exprs[condition].clone();
        let new = match (&node.op, &node.operands[..]) {
            (Op::And | Op::Or | Op::Not | Op::Select, operands) => {
                let operands: Vec<_> = operands.iter().map(|&operand| self.with_tests(operand, done)).collect();
                self.make(node.op.clone(), &operands, Scalar::Bool)
            }
            (Op::Holds(margin), _) => self.holds(margin),
            // What was demanded on the way to a failure only makes the entry check stricter.
            (&Op::Compare(test), &[a, b]) if self.are_positions(a, b) => {
                let positional = self.test_positions(test, a, b).unwrap_or(condition);
                let exprs = &self.function.exprs;
                let is_element =
                    |side: Expr| exprs.polynomial(side).is_some_and(|it| self.unknown_elements.contains(&it));
                // A symbol is never negative or huge, but the element that it stands for may be.
                let is_misjudged = exprs.integer(positional).is_some()
                    && [(a, b), (b, a)]
                        .into_iter()
                        .any(|(one, other)| is_element(one) && exprs.integer(other).is_some());
                if is_misjudged { self.unknown_number(Scalar::Bool) } else { positional }
            }
            _ => condition,
        };
        done.insert(condition, new);
        new
    }

    /// An argument that is only compared is often negative or huge, and must then not be taken for a size.
    fn are_positions(&mut self, a: Expr, b: Expr) -> bool {
        let (exprs, parameters) = (&self.function.exprs, &self.function.parameters);
        let is_other = |node: &tune_loops::expr::Node| matches!(node.op, Op::Parameter(number) if !self.learnt.sizes.contains(&parameters[number].source.name));
        let is_data = exprs.any([a, b], is_other) && !exprs.positions([a, b]).into_iter().any(moves);
        !is_data && self.type_of(a).is_integer() && self.is_affine(a) && self.is_affine(b)
    }

    /// No size reaches this, so a comparison with a larger constant is decided by demanding that.
    pub(super) fn max_size(&self, ty: Scalar) -> i64 {
        1 << (ty.bits().min(self.word().bits()) - 2).min(46)
    }

    fn test_positions(&mut self, test: Test, a: Expr, b: Expr) -> Lifted<Expr> {
        let ty = self.type_of(a);
        let limit = i128::from(self.max_size(ty));
        let is_huge = |this: &Self, side: Expr| {
            this.function
                .exprs
                .integer(side)
                .is_some_and(|value| ty.bytes() >= 4 && ty.signed().wrap(value).abs() > limit)
        };
        if let Some(huge) = [a, b].iter().position(|&side| is_huge(self, side)) {
            let value = self.modular([b, a][huge])?;
            self.require(&(&-&value + limit as i64))?;
            self.require(&(&value + if ty.is_signed() || test == Test::Equal { limit as i64 } else { 0 }))?;
            let mut sides = [a, b];
            sides[1 - huge] = self.function.exprs.whole(0, ty);
            return Ok(self.make(Op::Compare(test), &sides, Scalar::Bool));
        }
        // Wide integers are read as signed, since `i - 1` is more often meant as -1 than as the greatest value.
        let reading = if ty.bytes() >= 4 { ty.signed() } else { ty };
        let (left, right) = (self.in_range(a, reading)?, self.in_range(b, reading)?);
        let room = &right - &left;
        self.require_fits(&room)?;
        if test == Test::Equal {
            let sides = [self.holds(&room), self.holds(&-&room)];
            return Ok(self.and(sides[0], sides[1]));
        }
        let is_ordered = self.holds(&(&room + if test == Test::Less { -1 } else { 0 }));
        if reading == ty {
            return Ok(is_ordered);
        }
        // As unsigned, a negative value is greater than any other. Only one that moves is expected to be negative.
        let mut is_natural = [self.holds(&left), self.holds(&right)];
        for (side, value) in [&left, &right].into_iter().enumerate() {
            let is_open = is_natural.map(|test| self.function.exprs.integer(test).is_none());
            if is_open[side] && (!moves(value) || (side == 1 && is_open[0])) {
                self.require(value)?;
                is_natural[side] = self.function.exprs.truth(true);
            }
        }
        let is_right_negative = self.not(is_natural[1]);
        let (both, either) = (self.and(is_right_negative, is_ordered), self.or(is_right_negative, is_ordered));
        Ok(match self.function.exprs.integer(is_natural[1]) {
            Some(0) => self.or(is_natural[0], is_ordered),
            _ => self.select(is_natural[0], either, both),
        })
    }

    /// `condition` as a branch uses it. The library's tests for an empty slice are left to the entry check.
    pub(super) fn usual(&mut self, condition: Expr) -> Lifted<Expr> {
        let condition = self.positional(condition);
        let Some(margin) = self.margin(condition).filter(|margin| margin.is_fixed() && !moves(margin)) else {
            return Ok(condition);
        };
        let is_size = |symbol: &Symbol| match (symbol, symbol.compound()) {
            (&Symbol::Size(number), _) => !self.function.parameters[number].is_flag(),
            (_, compound) => matches!(compound, Some(Compound::Quotient(..))),
        };
        let is_usual = |margin: &Poly| (margin + 1).is_never_negative() && margin.symbols().all(is_size);
        let Some(usual) = [margin.clone(), margin.opposite()]
            .into_iter()
            .find(is_usual)
            .filter(|_| self.is_in_library() && self.serves_only_usual_calls())
        else {
            return Ok(condition);
        };
        self.require(&usual)?;
        Ok(self.function.exprs.truth(usual == margin))
    }

    /// Makes generated code run only if `condition` is true wherever this point is reached.
    pub(super) fn demand(&mut self, condition: Expr) -> Lifted<()> {
        if self.is_trying() {
            return Ok(());
        }
        for conjunct in self.function.exprs.conjuncts(condition) {
            if !self.demand_order(conjunct)? {
                let conjunct = self.positional(conjunct);
                self.function.exprs.conjuncts(conjunct).into_iter().try_for_each(|test| self.demand_test(test))?;
            }
        }
        Ok(())
    }

    /// A bounds check needs fewer conditions than a test that may go either way. False if it is none.
    fn demand_order(&mut self, condition: Expr) -> Lifted<bool> {
        let exprs = &self.function.exprs;
        let (is_negated, compared) = match exprs[condition].op {
            Op::Not => (true, &exprs[exprs[condition].operands[0]]),
            _ => (false, &exprs[condition]),
        };
        let (Op::Compare(test @ (Test::Less | Test::AtMost)), &[a, b]) = (&compared.op, &compared.operands[..]) else {
            return Ok(false);
        };
        let (low, high) = if is_negated { (b, a) } else { (a, b) };
        let (gap, ty) = (i64::from((*test == Test::Less) != is_negated), self.type_of(a));
        if self.function.is_volatile(low) || self.function.is_volatile(high) {
            return Ok(ty.is_integer() && self.asks_for_feedback() && self.require_order(low, high, gap).is_ok());
        }
        let is_huge = exprs.integer(high).is_some_and(|value| value > self.max_size(ty).into());
        if ty.is_signed()
            || ty.is_float()
            || ty.bytes() != self.module.pointer_bytes
            || is_huge
            || exprs.integer(low).is_some_and(|value| value > self.max_size(ty).into())
        {
            return Ok(false);
        }
        let (low, high) = (self.modular(low)?, self.in_range(high, ty.signed())?);
        self.require(&low)?;
        self.require(&(&(&high - &low) + -gap))?;
        Ok(true)
    }

    /// Demands that `high` exceeds `low` by `gap`, for all values that their bound indices may take.
    fn require_order(&mut self, low: Expr, high: Expr, gap: i64) -> Lifted<()> {
        let (low, high) = (self.exact(low)?, self.exact(high)?);
        self.require(&(&(&high - &low) + -gap))
    }

    fn demand_test(&mut self, test: Expr) -> Lifted<()> {
        if let Some(truth) =
            self.function.exprs.integer(test).filter(|_| self.facts().len() == self.state.conditions.len())
        {
            return if truth == 1 { Ok(()) } else { self.require(&(-1).into()) };
        }
        // One of several tests must hold, so the likeliest must where the others do not.
        let opposite = self.not(test);
        let failures = self.function.exprs.conjuncts(opposite);
        if let Some(mut margins) = failures.iter().map(|&failure| self.margin(failure)).collect::<Option<Vec<_>>>() {
            margins.sort_by_key(|margin| {
                self.axes.iter().any(|axis| margin.stride(axis.id).terms().any(|(_, by)| by > 0))
            });
            let (likeliest, outer) = (margins.pop().unwrap_or_default().opposite(), self.state.clone());
            for margin in &margins {
                let fails = self.make(Op::Holds(margin.clone()), &[], Scalar::Bool);
                self.narrow(fails);
            }
            let required = self.require(&likeliest);
            if !margins.is_empty() {
                self.state = outer;
            }
            return required;
        }
        if self.function.exprs.integer(test) == Some(1) {
            return Ok(());
        }
        // Where the data cannot be read beforehand, the other tests must do. So `d != -1` serves for `x[i] / d`.
        let is_hidden = |&failure: &Expr| match self.calls {
            Calls::Usual => self.function.is_volatile(failure),
            _ => self.function.exprs[failure].reads,
        };
        let (hidden, open): (Vec<_>, Vec<_>) = failures.into_iter().partition(is_hidden);
        if hidden.is_empty() || open.is_empty() {
            return self.check(test);
        }
        let fails = self.all(&open);
        let stricter = self.not(fails);
        self.demand(stricter)
    }

    /// Has the entry check read the data, and find `test` true wherever this point is reached.
    pub(super) fn check(&mut self, test: Expr) -> Lifted<()> {
        let is_foreseen = !self.function.is_volatile(test) && self.function.exprs.integer(test).is_none();
        let when = if is_foreseen { self.seen() } else { self.taken() };
        // Testing for overflow beforehand would take as long as the body does.
        let parts = self.function.exprs.reachable([test]);
        if self.overflow_flags.iter().any(|flag| {
            parts.contains(flag)
                || self.function.exprs[*flag].op == Op::Not && parts.contains(&self.function.exprs[*flag].operands[0])
        }) {
            return Err(OVERFLOW_CHECK.into());
        }
        // The entry check can follow the variables of loops, but not memory that they write.
        let is_memory = |array: ArrayId| self.function.may_change(array) && !self.is_carried(array);
        if self
            .function
            .exprs
            .loads([when, test])
            .iter()
            .any(|load| is_memory(load.array) || load.index.has_bound_index())
        {
            return Err(self.unforeseen_branch());
        }
        self.block.push(Statement::Check(Check { when, test, margin: None }));
        Ok(())
    }

    /// Why a branch to an excluded block cannot be checked beforehand.
    fn unforeseen_branch(&self) -> String {
        let targets = self.code.blocks[self.at.0].terminator.successors();
        let unknown = targets.into_iter().find_map(|target| match &self.excluded[target] {
            Some(Excluded::Unknown(obstacle)) => Some(obstacle.reason.clone()),
            _ => None,
        });
        unknown.unwrap_or_else(|| {
            "whether it panics depends on values that its loops write; clamp the index, or move the check out".into()
        })
    }
}
