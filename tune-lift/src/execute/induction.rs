//! Guesses how a loop's values move and how often it goes round, by trying one turn on unknowns.
//!
//! Nothing rests on a guess: `loops` runs the body on it, and demands whatever it cannot prove of it.

use std::collections::BTreeMap;

use tune_loops::Scalar;
use tune_loops::expr::{Expr, Op};
use tune_loops::poly::{Poly, Symbol};

use super::polynomials::{TURN, UNKNOWN};
use super::reasons::Lifted;
use super::state::{
    Approach, CarriedValue, ExitTest, LiftingPass, LoopGuess, LoopMode, Motion, OpenLoop, PathState, Pointer,
    TriedTurn, Value, bias,
};

const MAX_TRIES: usize = 6;

/// What a turn is tried with for a value that starts as a constant, as an enum's tag does. The first that fits is taken.
#[derive(Clone, Copy, PartialEq)]
enum Freedom {
    /// Its first value, which rules out the other variants.
    Constant,
    /// 0 or 1, as for an `Option` that shares its tag with an enum around it.
    Flag,
    Any,
}

impl LiftingPass<'_> {
    pub(super) fn unknown_symbol(&mut self) -> Symbol {
        self.unknowns += 1;
        Symbol::Local(UNKNOWN, self.unknowns - 1)
    }

    /// A number of which nothing is known.
    pub(super) fn unknown_number(&mut self, ty: Scalar) -> Expr {
        if ty.is_integer() {
            let value = self.unknown_symbol().into();
            return self.make(Op::Integer(value), &[], ty);
        }
        let variable = self.function.new_variable("an unknown", ty);
        self.make(Op::Load(variable), &[], ty)
    }

    pub(super) fn guess(&mut self, header: usize, phis: &[Value]) -> Lifted<LoopGuess> {
        let (entry, block) = (self.state.clone(), std::mem::take(&mut self.block));
        let (mut guess, mut freedoms) = (None, BTreeMap::new());
        for _ in 0..MAX_TRIES {
            let carried = self.carried(header, phis);
            let mode = LoopMode::Try { first: self.unknowns, tests: Vec::new(), conditions: entry.conditions.len() };
            self.loops.push(OpenLoop::new(header, mode));
            guess = self.try_turn(header, carried, &entry, &mut freedoms)?;
            self.loops.pop();
            self.state = entry.clone();
            if guess.is_some() {
                break;
            }
        }
        self.block = block;
        guess.ok_or_else(|| "the tuner cannot follow what a loop keeps on the stack".into())
    }

    fn first_freedom(&self, one: &CarriedValue) -> Freedom {
        let is_constant = matches!(one.first, Value::Number(first) if self.function.exprs.integer(first).is_some());
        if is_constant && self.approach == Approach::AssumeLayouts { Freedom::Constant } else { Freedom::Any }
    }

    /// `None` if the loop carries more than was known, or if a value has needed more of the `freedoms`.
    fn try_turn(
        &mut self,
        header: usize,
        mut carried: Vec<CarriedValue>,
        entry: &PathState,
        freedoms: &mut BTreeMap<(usize, i64), Freedom>,
    ) -> Lifted<Option<LoopGuess>> {
        let symbols: Vec<_> = carried.iter().map(|_| self.unknown_symbol()).collect();
        let value = |(one, symbol): (&CarriedValue, &Symbol)| match freedoms
            .entry((one.slot, one.offset))
            .or_insert(self.first_freedom(one))
        {
            Freedom::Constant => one.first.clone(),
            Freedom::Flag => {
                let is_set = self.make(Op::Holds(&Poly::from(symbol.clone()) + (-1 - bias(one))), &[], Scalar::Bool);
                Value::Number(self.make(Op::Cast, &[is_set], one.ty))
            }
            Freedom::Any => self.stand_for(one, symbol),
        };
        let values: Vec<_> = carried.iter().zip(&symbols).map(value).collect();
        self.enter(header, &carried, values.clone());
        let start = self.work;
        let latches = self.walk(header)?.latches;
        self.at = (header, self.code.blocks[header].location);
        if latches.is_empty() {
            return Err("a loop never goes round".into());
        }
        let latch = self.join(latches);
        self.state = latch.state.clone();
        let changed = self.changed_cells(header, entry);
        if !changed.is_empty() {
            self.carried_cells.entry(header).or_default().extend(changed);
            return Ok(None);
        }
        let next: Vec<_> =
            self.handed_on(&latch, &carried).iter().map(|value| value.map(&mut |expr| self.decided(expr))).collect();
        let is_flag = |value: &Value| matches!(*value, Value::Number(it) if self.function.exprs.fits(it, Scalar::Bool));
        let needed = |((one, now), next): ((&CarriedValue, &Value), &Value)| {
            let freedom = match freedoms[&(one.slot, one.offset)] {
                Freedom::Constant if next == now => Freedom::Constant,
                Freedom::Constant | Freedom::Flag if one.ty.is_integer() && is_flag(now) && is_flag(next) => {
                    Freedom::Flag
                }
                _ => Freedom::Any,
            };
            ((one.slot, one.offset), freedom)
        };
        let needed = Vec::from_iter(carried.iter().zip(&values).zip(&next).map(needed));
        if needed.iter().any(|(key, freedom)| freedoms[key] != *freedom) {
            freedoms.extend(needed);
            return Ok(None);
        }
        self.classify(&mut carried, &symbols, &values, &next);
        self.steady_lengths(&mut carried, &symbols, &next);

        let Some(LoopMode::Try { tests, .. }) = self.loops.last_mut().map(|open| &mut open.mode) else {
            unreachable!("it is being tried")
        };
        let tests = std::mem::take(tests);
        let raised = self.end_flags(&mut carried, &symbols, &values, &next, &tests);
        let later = self.later_values(&carried, &symbols)?;
        let (mut limits, mut counted, mut tests_last) = (Vec::new(), Vec::new(), false);
        for test in tests.iter().filter(|test| test.is_in_every_turn) {
            let conjuncts = self.function.exprs.conjuncts(test.stays);
            let mut found: Vec<_> = conjuncts.into_iter().filter_map(|conjunct| self.limit(conjunct, &later)).collect();
            if let Some(&goes_on) = raised.get(&test.block).filter(|_| found.is_empty()) {
                let limits = self
                    .function
                    .exprs
                    .conjuncts(goes_on)
                    .into_iter()
                    .filter_map(|conjunct| self.limit(conjunct, &later));
                found.extend(limits.map(|limit| limit.with(&TURN, &(&Poly::from(TURN) + -1))));
            }
            if found.is_empty()
                && let Some(limit) = self.hidden_limit(test.stays, &later)
            {
                // An earlier test of the same counter is passed whenever this one is.
                limits.retain(|known: &Poly| {
                    !(&(known - &limit) + 1).is_never_negative() || (known - &limit).mentions(&TURN)
                });
                self.lower_flags(&mut carried, &values, &next, &tests);
                found.push(limit);
            }
            if !found.is_empty() {
                tests_last = tests.len() == 1
                    && test.work > start
                    && test.work == self.work
                    && !self.function.exprs[test.stays].reads;
                limits.extend(found);
                counted.push(test.block);
            }
        }
        self.at.1 = tests.first().map_or(self.at.1, |test| self.code.blocks[test.block].location);
        let odometer =
            self.odometer_guess(&TriedTurn { carried: &carried, symbols: &symbols, next: &next, tests: &tests });
        Ok(odometer.or(Some(LoopGuess { carried, limits, counted, tests_last, odometer: None })))
    }

    /// Takes a flag that one turn raises to end the loop for steady. For each test of one, it gives when it stays down.
    fn end_flags(
        &mut self,
        carried: &mut [CarriedValue],
        symbols: &[Symbol],
        values: &[Value],
        next: &[Value],
        tests: &[ExitTest],
    ) -> BTreeMap<usize, Expr> {
        let mut found = BTreeMap::new();
        for (at, one) in carried.iter_mut().enumerate().filter(|(_, one)| one.bytes == 1 && one.motion == Motion::Data)
        {
            let (&Value::Number(now), &Value::Number(next), exprs) = (&values[at], &next[at], &self.function.exprs)
            else {
                continue;
            };
            let test = tests
                .iter()
                .find(|test| exprs.positions([test.stays]).iter().any(|value| value.mentions(&symbols[at])));
            let (Some(test), Op::Select, &[condition, then, otherwise]) =
                (test, &exprs[next].op, &exprs[next].operands[..])
            else {
                continue;
            };
            if !exprs[next].reads && [then, otherwise].contains(&now) {
                one.motion = Motion::Steady;
                found.insert(test.block, if then == now { condition } else { self.not(condition) });
            }
        }
        found
    }

    /// A limit without which `stays` is false, though it is no conjunct of that, as after a `match` on `cmp`.
    fn hidden_limit(&mut self, stays: Expr, later: &BTreeMap<Symbol, Poly>) -> Option<Poly> {
        let mut tests = self.function.exprs.reachable([stays]);
        tests.retain(|&test| self.margin(test).is_some() && !self.function.exprs[stays].reads);
        let tests = Vec::from_iter(tests.into_iter().flat_map(|test| [test, self.not(test)]));
        tests.into_iter().find_map(|test| {
            let (outer, fails) = (self.state.clone(), self.not(test));
            self.state.least.clear();
            self.learn(fails);
            let decided = self.decided(stays);
            self.state = outer;
            self.limit(test, later).filter(|_| self.function.exprs.integer(decided) == Some(0))
        })
    }

    /// Takes each flag that ends the loop for one that only its last turn raises, as `..=` does under `step_by`.
    fn lower_flags(&mut self, carried: &mut [CarriedValue], values: &[Value], next: &[Value], tests: &[ExitTest]) {
        let needed = Vec::from_iter(tests.iter().flat_map(|test| self.function.exprs.conjuncts(test.stays)));
        for (at, one) in carried.iter_mut().enumerate().filter(|(_, one)| one.ty == Scalar::Bool) {
            if let (&Value::Number(now), &Value::Number(next), Motion::Data) = (&values[at], &next[at], &one.motion)
                && !self.function.exprs[next].reads
                && needed.contains(&self.not(now))
            {
                one.motion = Motion::Steady;
            }
        }
    }

    /// The value of `one` in some turn.
    fn stand_for(&mut self, one: &CarriedValue, symbol: &Symbol) -> Value {
        let own = &Poly::from(symbol.clone()) + -bias(one);
        match &one.first {
            Value::Pointer(pointer) => {
                Value::Pointer(Pointer { offset: self.make(Op::Integer(own), &[], self.word()), ..pointer.clone() })
            }
            Value::Number(_) if one.ty == Scalar::Bool => Value::Number(self.make(Op::Holds(&own + -1), &[], one.ty)),
            Value::Number(_) if one.ty.is_integer() => Value::Number(self.make(Op::Integer(own), &[], one.ty)),
            Value::Number(_) => Value::Number(self.unknown_number(one.ty)),
            other => other.clone(),
        }
    }

    /// The value of each symbol that has one in terms of [`TURN`], from the second turn on.
    fn later_values(&mut self, carried: &[CarriedValue], symbols: &[Symbol]) -> Lifted<BTreeMap<Symbol, Poly>> {
        let mut values = BTreeMap::new();
        for (one, symbol) in carried.iter().zip(symbols) {
            let (first, moved) = match (&one.first, &one.motion) {
                (_, Motion::Settles(later)) => (*later, Poly::default()),
                (Value::Number(first) | Value::Pointer(Pointer { offset: first, .. }), motion) => match motion {
                    Motion::Linear { step, jump } => (*first, &(step * &TURN.into()) + jump),
                    Motion::Steady => (*first, Poly::default()),
                    _ => continue,
                },
                _ => continue,
            };
            values.extend(self.as_polynomial(first).map(|first| (symbol.clone(), &(&first + &moved) + bias(one))));
        }
        Ok(values)
    }

    /// A margin that makes `stays` true, and falls by the same step in each turn.
    fn limit(&mut self, stays: Expr, later: &BTreeMap<Symbol, Poly>) -> Option<Poly> {
        let leaves = self.not(stays);
        let failures = self.function.exprs.conjuncts(leaves);
        let margins = failures.into_iter().map(|failure| self.margin(failure)).collect::<Option<Vec<_>>>()?;
        let margins = Vec::from_iter(
            margins.iter().map(|failure| failure.opposite().substitute(&|symbol| later.get(symbol).cloned())),
        );
        // One that always holds, as in a test for overflow, keeps the loop going whatever the others do.
        let is_size = |margin: &Poly| !margin.mentions(&TURN) && !self.is_variant(margin) && *margin != (-1).into();
        if margins.iter().any(|margin| is_size(margin) && (margin + 1).is_never_negative()) {
            return None;
        }
        margins.into_iter().find_map(|margin| {
            let fall = -&margin.coefficient(&TURN);
            let is_linear = !fall.mentions(&TURN)
                && margin.symbols().all(|symbol| *symbol == TURN || !symbol.any(&|it| *it == TURN));
            (is_linear && !fall.is_zero() && fall.is_never_negative() && !self.is_variant(&margin)).then_some(margin)
        })
    }
}
