//! Guesses how a loop's values move and how often it goes round, by trying one turn on unknowns.
//!
//! Nothing rests on a guess: `loops` runs the body on it, and demands whatever it cannot prove of it.

use std::collections::BTreeMap;

use tune_loops::Scalar;
use tune_loops::expr::{Expr, Node, Op};
use tune_loops::poly::{Poly, Symbol};

use super::loops::{Mode, OpenLoop};
use super::odometer::Odometer;
use super::odometer_guess::Turn;
use super::path::Edge;
use super::value::{Base, Part, Pointer, Value};
use super::{Approach, Lifted, Lifter};
use crate::llvm::Type;

/// Stands for a value of one turn while its loop is tried.
pub const UNKNOWN: &str = "unknown";
/// The number of the turn, in a limit.
pub const TURN: Symbol = Symbol::Local("turn", 0);
/// Taken from an unknown, since symbols are never negative and counters may be.
pub const BIAS: i64 = 1 << 20;
/// Each clamp or test in a counter's step doubles the ways to read it.
const MAX_CHOICES: usize = 4;
const MAX_TRIES: usize = 6;
pub const UNEVEN: &str = "a pointer does not move by the same step in each turn; use an index";

/// Memory on the stack that a loop changes.
#[derive(Clone)]
pub struct CarriedCell {
    site: usize,
    offset: i64,
    bytes: i64,
    ty: Option<Scalar>,
}

#[derive(Clone, PartialEq)]
pub enum Motion {
    Steady,
    /// It has this value from the second turn on, as a flag for the first does.
    Settles(Expr),
    /// It moves by `step` in each turn, and in the first by `jump` more.
    Linear {
        step: Poly,
        jump: Poly,
    },
    /// A pointer that goes on to other memory. See [`exchanges`](super::exchanges).
    Exchanged,
    /// It becomes a variable.
    Data,
    /// It is an obstacle if it is used.
    Lost(String),
}

/// A number or a pointer that one turn hands to the next.
#[derive(Clone)]
pub struct Carried {
    /// Which phi it is in, counting cells after phis.
    pub slot: usize,
    pub offset: i64,
    pub bytes: i64,
    pub ty: Scalar,
    pub first: Value,
    pub motion: Motion,
}

/// A branch out of a loop, as one turn met it.
pub struct ExitTest {
    pub block: usize,
    /// Where the loop goes on.
    pub stays: Expr,
    pub is_in_every_turn: bool,
    /// How much the turn had done by then.
    pub work: usize,
}

pub struct Guess {
    pub carried: Vec<Carried>,
    /// The loop goes on while none is negative. Each falls with [`TURN`]. There are none if it cannot be counted.
    pub limits: Vec<Poly>,
    /// The blocks that test those.
    pub counted: Vec<usize>,
    /// Whether its one test comes after its work, as in `do … while`.
    pub tests_last: bool,
    /// If it goes through several dimensions, how. Its counters are then marked as steady, and `limits` are the outermost's.
    pub odometer: Option<Odometer>,
}

/// What a turn is tried with for a value that starts as a constant, as an enum's tag does. The first that fits is taken.
#[derive(Clone, Copy, PartialEq)]
enum Freedom {
    /// Its first value, which rules out the other variants.
    Constant,
    /// 0 or 1, as for an `Option` that shares its tag with an enum around it.
    Flag,
    Any,
}

/// How the tests and clamps in a step are taken to go in all but the last turn.
type Choices = BTreeMap<Expr, Expr>;

impl Lifter<'_> {
    pub(super) fn is_trying(&self) -> bool {
        self.loops.iter().any(|open| matches!(open.mode, Mode::Try { .. }))
    }

    /// Whether `value` may differ between the turns of the innermost loop that is being tried.
    pub(super) fn is_variant(&self, value: &Poly) -> bool {
        let first = self
            .loops
            .iter()
            .rev()
            .find_map(|open| if let Mode::Try { first, .. } = open.mode { Some(first) } else { None });
        value.any(&|symbol| matches!(symbol, &Symbol::Local(UNKNOWN, number) if Some(number) >= first))
    }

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

    /// `phis` are the values with which the loop is entered.
    fn carried(&mut self, header: usize, phis: &[Value]) -> Vec<Carried> {
        let mut slots = Vec::new();
        for (phi, value) in self.code.blocks[header].phis.iter().zip(phis) {
            let (lane, bytes) = (super::operators::lane_type(&phi.ty), self.module.size(&phi.ty));
            let whole = match &phi.ty {
                Type::Vector(element, _) => {
                    let lanes = self.lanes(value.clone(), &phi.ty);
                    self.vector(element, lanes)
                }
                _ => value.clone(),
            };
            slots.push((whole, bytes, self.scalar(lane).ok()));
        }
        for CarriedCell { site, offset, bytes, ty } in self.carried_cells.get(&header).cloned().unwrap_or_default() {
            slots.push((self.cells(site, offset, bytes), bytes, ty));
        }
        let mut carried = Vec::new();
        for (slot, (whole, bytes, ty)) in slots.into_iter().enumerate() {
            let (parts, mut offset) =
                (if let Value::Parts(parts) = whole { parts } else { vec![Part { bytes, value: whole }] }, 0);
            for Part { bytes, value } in parts {
                let own = if let Value::Number(expr) = value { Some(self.type_of(expr)) } else { None };
                let ty = own.or(ty.filter(|ty| ty.bytes() == bytes)).or(self.integer_of(bytes));
                let first = match (&value, ty) {
                    (Value::Pointer(_), _) => value,
                    (_, Some(ty)) => {
                        self.number(&value, ty).map_or_else(|reason| Value::unknown(&reason), Value::Number)
                    }
                    _ => Value::unknown("a loop carries a value that is no number"),
                };
                carried.push(Carried {
                    slot,
                    offset,
                    bytes,
                    ty: ty.unwrap_or(Scalar::U8),
                    first,
                    motion: Motion::Data,
                });
                offset += bytes;
            }
        }
        carried
    }

    /// Starts a turn with a value for each of `carried`.
    pub(super) fn enter(&mut self, header: usize, carried: &[Carried], values: Vec<Value>) {
        let cells = self.carried_cells.get(&header).cloned().unwrap_or_default();
        let phis = self.code.blocks[header].phis.len();
        let mut slots = vec![Vec::new(); phis + cells.len()];
        carried.iter().zip(values).for_each(|(one, value)| slots[one.slot].push(Part { bytes: one.bytes, value }));
        let mut values: Vec<_> = slots.into_iter().map(Value::of_parts).collect();
        for (cell, value) in cells.iter().zip(values.split_off(phis)) {
            self.set_cells(cell.site, cell.offset, cell.bytes, value);
        }
        self.set_phis(header, values);
    }

    /// What `latch` hands on for each of `carried`. Its state is the one at hand.
    pub(super) fn handed_on(&mut self, latch: &Edge, carried: &[Carried]) -> Vec<Value> {
        let mut slots = latch.values.clone();
        for cell in self.carried_cells.get(&latch.target).cloned().unwrap_or_default() {
            slots.push(self.cells(cell.site, cell.offset, cell.bytes));
        }
        carried.iter().map(|one| self.bytes_of(&slots[one.slot], one.offset, one.bytes)).collect()
    }

    /// The cells that differ from those of `entry`, and that the loop is not known to carry.
    pub(super) fn changed_cells(&mut self, header: usize, entry: &super::path::State) -> Vec<CarriedCell> {
        let known = self.carried_cells.get(&header).cloned().unwrap_or_default();
        let mut changed = Vec::new();
        for ((site, offset), Part { bytes, value }) in self.state.stack.cells.clone() {
            let covers = |at: i64| {
                known.iter().any(|cell| cell.site == site && (cell.offset..cell.offset + cell.bytes).contains(&at))
            };
            if !(offset..offset + bytes).all(covers) && self.cells_of(&entry.stack, site, offset, bytes) != value {
                let ty = if let Value::Number(expr) = value { Some(self.type_of(expr)) } else { None };
                changed.push(CarriedCell { site, offset, bytes, ty });
            }
        }
        changed
    }

    pub(super) fn guess(&mut self, header: usize, phis: &[Value]) -> Lifted<Guess> {
        let (entry, block) = (self.state.clone(), std::mem::take(&mut self.block));
        let (mut guess, mut freedoms) = (None, BTreeMap::new());
        for _ in 0..MAX_TRIES {
            let carried = self.carried(header, phis);
            let mode = Mode::Try { first: self.unknowns, tests: Vec::new(), conditions: entry.conditions.len() };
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

    fn first_freedom(&self, one: &Carried) -> Freedom {
        let is_constant = matches!(one.first, Value::Number(first) if self.function.exprs.integer(first).is_some());
        if is_constant && self.approach == Approach::AssumeLayouts { Freedom::Constant } else { Freedom::Any }
    }

    /// `None` if the loop carries more than was known, or if a value has needed more of the `freedoms`.
    fn try_turn(
        &mut self,
        header: usize,
        mut carried: Vec<Carried>,
        entry: &super::path::State,
        freedoms: &mut BTreeMap<(usize, i64), Freedom>,
    ) -> Lifted<Option<Guess>> {
        let symbols: Vec<_> = carried.iter().map(|_| self.unknown_symbol()).collect();
        let value = |(one, symbol): (&Carried, &Symbol)| match freedoms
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
        let needed = |((one, now), next): ((&Carried, &Value), &Value)| {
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

        let Some(Mode::Try { tests, .. }) = self.loops.last_mut().map(|open| &mut open.mode) else {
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
        let odometer = self.odometer_guess(&Turn { carried: &carried, symbols: &symbols, next: &next, tests: &tests });
        Ok(odometer.or(Some(Guess { carried, limits, counted, tests_last, odometer: None })))
    }

    /// Takes a flag that one turn raises to end the loop for steady. For each test of one, it gives when it stays down.
    fn end_flags(
        &mut self,
        carried: &mut [Carried],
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
    fn lower_flags(&mut self, carried: &mut [Carried], values: &[Value], next: &[Value], tests: &[ExitTest]) {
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
    fn stand_for(&mut self, one: &Carried, symbol: &Symbol) -> Value {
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

    /// `values` are those of `carried` in one turn, in terms of `symbols`, and `next` those in the following one.
    fn classify(&mut self, carried: &mut [Carried], symbols: &[Symbol], values: &[Value], next: &[Value]) {
        let (mut moving, mut settled) = (Vec::new(), BTreeMap::new());
        for (at, one) in carried.iter_mut().enumerate() {
            let lost = |reason: &str| Motion::Lost(reason.to_owned());
            one.motion =
                match (&values[at], &next[at]) {
                    (now, then) if now == then => Motion::Steady,
                    (Value::Pointer(now), Value::Pointer(then)) if now.base == then.base => {
                        moving.push((at, now.offset, then.offset));
                        lost(UNEVEN)
                    }
                    (
                        Value::Pointer(Pointer { base: Base::Heap(_) | Base::Slice(_), .. }),
                        Value::Pointer(Pointer { base: Base::Heap(_) | Base::Slice(_) | Base::Stale(_), .. }),
                    ) => Motion::Exchanged,
                    (Value::Unknown(reason), _) | (_, Value::Unknown(reason)) => lost(reason),
                    (Value::Pointer(_), _) | (_, Value::Pointer(_)) => {
                        lost("a loop goes from one slice to another; choose an offset into one")
                    }
                    (&Value::Number(now), then) => match (self.number(then, one.ty), &one.first) {
                        (Err(reason), _) => lost(&reason),
                        (Ok(then), _) if one.ty.is_float() || self.type_of(then).is_float() => Motion::Data,
                        (Ok(then), &Value::Number(first)) if self.settles(first, then) => {
                            let then = self.retyped(then, one.ty);
                            let [first, later] = [first, then].map(|value| self.as_polynomial(value));
                            settled.extend(first.zip(later).map(|values| {
                                (symbols[at].clone(), [values.0, values.1].map(|value| &value + bias(one)))
                            }));
                            Motion::Settles(then)
                        }
                        (Ok(then), _) => {
                            moving.push((at, now, then));
                            Motion::Data
                        }
                    },
                    _ => lost("a loop carries a value that is no number"),
                };
        }
        // What takes over a lost value, as a swapped vector does a capacity, is lost too.
        for (at, next) in next.iter().enumerate() {
            let source = values.iter().position(|value| value == next).map(|source| carried[source].motion.clone());
            if let (Some(lost @ Motion::Lost(_)), Motion::Data) = (source, &carried[at].motion) {
                carried[at].motion = lost;
                moving.retain(|one| one.0 != at);
            }
        }
        // A counter that stops at its end shows how the tests go, and the others follow it.
        let mut choices = Choices::new();
        for may_choose in [true, false] {
            for &(at, now, then) in &moving {
                let own = may_choose.then_some(&symbols[at]);
                let is_open = matches!(carried[at].motion, Motion::Data | Motion::Lost(_));
                let is_pointer = matches!(carried[at].first, Value::Pointer(_));
                if let Some(motion) =
                    is_open.then(|| self.motion(now, then, own, is_pointer, &settled, &mut choices)).flatten()
                {
                    carried[at].motion = motion;
                }
            }
        }
    }

    /// Whether a value goes from `first` to a constant, or from zero to a size, as the items that `step_by` skips do.
    fn settles(&self, first: Expr, then: Expr) -> bool {
        let exprs = &self.function.exprs;
        let is_size = exprs.polynomial(then).is_some_and(|size| !size.any(&|it| matches!(it, Symbol::Local(..))));
        (exprs.integer(then).is_some() && !exprs[first].reads) || (is_size && exprs.integer(first) == Some(0))
    }

    pub(super) fn as_polynomial(&mut self, value: Expr) -> Option<Poly> {
        match self.function.exprs.integer(value) {
            Some(constant) if self.type_of(value) == Scalar::Bool => Some((constant as i64).into()),
            _ => {
                (self.type_of(value).is_integer() && self.is_affine(value)).then(|| self.modular(value).ok()).flatten()
            }
        }
    }

    /// With `own`, it may choose how the tests and clamps of that symbol go.
    fn motion(
        &mut self,
        now: Expr,
        next: Expr,
        own: Option<&Symbol>,
        is_pointer: bool,
        settled: &BTreeMap<Symbol, [Poly; 2]>,
        choices: &mut Choices,
    ) -> Option<Motion> {
        let exprs = &mut self.function.exprs;
        let mut open = Vec::new();
        for part in exprs.reachable([next]).into_iter().filter(|part| !choices.contains_key(part)) {
            let is_own = own.is_some_and(|own| exprs.positions([part]).iter().any(|value| value.mentions(own)));
            match exprs[part].op {
                Op::Holds(_) if is_own && part != now => open.push((part, [exprs.truth(true), exprs.truth(false)])),
                Op::Call("saturating_sub") if is_own => {
                    let Node { operands, ty, .. } = exprs[part].clone();
                    open.push((part, [exprs.make(Op::Sub, &operands, ty), exprs.whole(0, ty)]));
                }
                Op::Min | Op::Max if is_own => open.push((part, [exprs[part].operands[0], exprs[part].operands[1]])),
                _ => {}
            }
        }
        for combination in 0..1usize << if open.len() <= MAX_CHOICES { open.len() } else { 0 } {
            let mut chosen = choices.clone();
            chosen.extend(open.iter().enumerate().map(|(bit, (part, ways))| (*part, ways[combination >> bit & 1])));
            let next = self.function.exprs.rewrite(next, |_, part| chosen.get(&part).copied());
            if next == now && own.is_none() {
                return Some(Motion::Steady);
            }
            let Some(step) = self.step(now, next, is_pointer).filter(|step| !step.is_zero()) else { continue };
            let [first, step] = [0, 1].map(|turn| step.substitute(&|symbol| Some(settled.get(symbol)?[turn].clone())));
            if !self.is_variant(&first) && !self.is_variant(&step) {
                *choices = chosen;
                return Some(Motion::Linear { jump: &first - &step, step });
            }
        }
        None
    }

    fn step(&mut self, now: Expr, next: Expr, is_pointer: bool) -> Option<Poly> {
        let (exprs, ty) = (&self.function.exprs, self.type_of(now));
        // A step from data or from a wide argument belongs to a sum, and may be negative or huge.
        let is_data = |node: &Node| match node.op {
            Op::Parameter(_) => ty.bytes() != self.module.pointer_bytes || matches!(node.ty, Scalar::U64 | Scalar::I64),
            _ => node.reads,
        };
        if ty.bytes() < 4 || ty.bytes() > self.module.pointer_bytes || (!is_pointer && exprs.any([next], is_data)) {
            return None;
        }
        Some(&self.as_polynomial(next)? - &self.as_polynomial(now)?)
    }

    /// The value of each symbol that has one in terms of [`TURN`], from the second turn on.
    fn later_values(&mut self, carried: &[Carried], symbols: &[Symbol]) -> Lifted<BTreeMap<Symbol, Poly>> {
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

/// Flags have none, so that tests of them stay simple.
pub fn bias(one: &Carried) -> i64 {
    if one.bytes < 4 || matches!(one.first, Value::Pointer(_)) { 0 } else { BIAS }
}
