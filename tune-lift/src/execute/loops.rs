//! Turns a loop into one that counts from zero, and proves or demands that it does what was guessed of it.
//!
//! ```text
//! loop { head; if done { break } body }    →    for t in 0..count { head; body }  head
//! ```
//!
//! Where `body` is empty, the last `head` is one more turn.

use tune_loops::expr::{Access, Expr, Op, Test};
use tune_loops::ir::{ArrayId, Assignment, Axis, Statement, Storage};
use tune_loops::poly::Poly;
use tune_loops::{Calls, Scalar};

use super::exchanges::Homes;
use super::induction::{Carried, ExitTest, Guess, Motion, TURN};
use super::names::callers;
use super::path::{Edge, State};
use super::value::{Base, Pointer, Value};
use super::walk::Arm;
use super::{Approach, Lifted, Lifter};

const MAX_DEPTH: usize = 12;
const MAX_UNROLLED: usize = 32;
const MAX_SHORT: i64 = 9;
pub const MISGUESSED: &str =
    "the tuner cannot follow the counters of this loop; write it as a `for` over a range or a slice";

pub struct OpenLoop {
    pub header: usize,
    pub mode: Mode,
    /// The arrays of the values that it carries as data.
    pub variables: Vec<ArrayId>,
}

pub enum Mode {
    /// One turn on unknowns, which are those from `first` on.
    Try {
        first: usize,
        tests: Vec<ExitTest>,
        conditions: usize,
    },
    Run(Box<Run>),
    /// The last `head`. By the block `last` it leaves, since `ended` is true.
    Finish {
        last: usize,
        ended: Expr,
    },
    /// One turn, as code without a loop.
    Unrolled,
}

pub struct Run {
    axis: Axis,
    /// Those of the turn at hand.
    limits: Vec<Poly>,
    counted: Vec<usize>,
    tests_last: bool,
    entry: State,
    /// The arrays before this one were made before the loop.
    first_array: ArrayId,
    homes: Homes,
    /// Whether it makes a vector longer that was made before it.
    grows_vector: bool,
    /// How many conditions lead to the start of a turn.
    conditions: usize,
    /// What has to be declared before the loop.
    preamble: Vec<Statement>,
    /// Each `break`, with the flag that says afterwards whether it was taken.
    breaks: Vec<(Expr, Edge)>,
    /// If it tests last, where it leaves and by which edge.
    end: Option<(Expr, Edge)>,
}

impl Run {
    pub fn new(axis: Axis, guess: &Guess, entry: State, first_array: ArrayId, conditions: usize) -> Self {
        Self {
            axis,
            limits: Vec::new(),
            counted: guess.counted.clone(),
            tests_last: guess.tests_last,
            entry,
            first_array,
            homes: Homes::default(),
            grows_vector: false,
            conditions,
            preamble: Vec::new(),
            breaks: Vec::new(),
            end: None,
        }
    }
}

impl OpenLoop {
    pub fn new(header: usize, mode: Mode) -> Self {
        Self { header, mode, variables: Vec::new() }
    }
}

fn assignment(to: &Access, value: Expr, declares: bool) -> Statement {
    Statement::Assign(Assignment { to: to.clone(), value, declares })
}

fn at_turn(limit: &Poly, turn: &Poly) -> Poly {
    limit.with(&TURN, turn).reduced()
}

impl Lifter<'_> {
    /// The edges that leave the loop, which is entered with `phis`.
    pub(super) fn run_loop(&mut self, header: usize, phis: Vec<Value>) -> Lifted<Vec<Edge>> {
        self.at = (header, self.code.blocks[header].location);
        if self.loops.len() == MAX_DEPTH {
            return Err(format!("loops nest deeper than the limit of {MAX_DEPTH}; merge some"));
        }
        let (mut guess, bounds) = (self.guess(header, &phis)?, self.bounds.clone());
        if self.approach == Approach::CarryReferents {
            self.carry_referents(&mut guess.carried);
        }
        let is_short = |limit: &Poly| {
            limit
                .with(&TURN, &0.into())
                .constant()
                .is_some_and(|last| last < MAX_SHORT * -limit.coefficient(&TURN).constant_term())
        };
        let is_unrolled = guess.limits.is_empty()
            || (self.approach >= Approach::UnrollShortLoops && guess.limits.iter().any(is_short))
            || self.swaps_words(header, &guess, MAX_UNROLLED as i64);
        let edges = match guess.odometer.take() {
            _ if is_unrolled => self.unroll(header, phis)?,
            Some(odometer) => self.run_odometer(header, &mut guess, odometer)?,
            None => self.run_counted(header, &mut guess)?,
        };
        (self.bounds, self.has_looped, self.work) = (bounds, true, self.work + 1);
        for block in self.flow.blocks_of(header).iter().map(|&block| &self.code.blocks[block]) {
            let results = block.instructions.iter().filter_map(|instruction| instruction.result);
            results.chain(block.phis.iter().map(|phi| phi.result)).for_each(|result| self.values[result] = None);
        }
        Ok(edges)
    }

    /// Whether it is the loop of an integer's `pow`, which makes a turn for each bit of a `u32`.
    fn is_power(&self, header: usize) -> bool {
        let own = callers(self.module, self.code.blocks[header].location).next();
        own.is_some_and(|function| {
            let is_library = self.module.namespace(&function).starts_with("core::num::");
            is_library && ["pow", "wrapping_pow"].contains(&&*function.text("name"))
        })
    }

    /// Runs a short loop turn by turn, for as long as constants decide that it goes on.
    fn unroll(&mut self, header: usize, mut phis: Vec<Value>) -> Lifted<Vec<Edge>> {
        let (start, conditions, mut exits) = (self.at, self.state.conditions.len(), Vec::new());
        let is_power = self.is_power(header);
        for turn in 0..=MAX_UNROLLED {
            self.set_phis(header, phis);
            self.loops.push(OpenLoop::new(header, Mode::Unrolled));
            let ends = self.walk(header)?;
            self.loops.pop();
            exits.extend(ends.exits);
            if is_power && (ends.latches.is_empty() || turn + 1 == u32::BITS as usize) {
                return Ok(self.sure_exit(exits, conditions));
            } else if ends.latches.is_empty() {
                return Ok(exits);
            }
            Edge { state: self.state, values: phis, .. } = self.join(ends.latches);
            if self.state.conditions.len() != conditions && !is_power {
                break;
            }
        }
        self.at = start;
        Err("the tuner cannot tell beforehand how often this loop goes round; write it as a `for` over a range or a slice".into())
    }

    /// `exits`, of which one is sure to be taken after the first so many `conditions`, as one if they lead to one block.
    fn sure_exit(&mut self, exits: Vec<Edge>, conditions: usize) -> Vec<Edge> {
        if exits.is_empty() || exits.iter().any(|exit| exit.target != exits[0].target) {
            return exits;
        }
        let mut exit = self.join(exits);
        exit.state.conditions.truncate(conditions);
        vec![exit]
    }

    fn run_counted(&mut self, header: usize, guess: &mut Guess) -> Lifted<Vec<Edge>> {
        self.at.1 = self.code.blocks[guess.counted[0]].location;
        let mut count = self.count(guess)?;
        if self.calls == Calls::Idle && !self.is_trying() && !guess.tests_last {
            self.require(&-&count)?;
            count = Poly::default();
        }
        if self.is_trying() || (count.constant().is_some_and(|count| count <= 0) && !guess.tests_last) {
            let turns = if guess.tests_last { count } else { self.positive(&count) };
            let mut value = |one: &Carried| match one.motion {
                // So the loop that is being tried sees that it hands on other contents.
                Motion::Exchanged if self.is_trying() => one.first.rebased(&|_| Base::Stale(header)),
                _ => self.value_at(one, &turns),
            };
            let values = guess.carried.iter().map(&mut value).collect();
            return self.finish_loop(header, guess, &turns, values);
        }
        self.run_turns(header, guess, &count)
    }

    /// The first turn at which a limit is negative. It may itself be negative, and then counts as zero.
    pub(super) fn count(&mut self, guess: &mut Guess) -> Lifted<Poly> {
        for one in &mut guess.carried {
            if let Motion::Linear { step, jump } = &mut one.motion {
                (*step, *jump) = (self.resolved(step)?, self.resolved(jump)?);
            }
        }
        let mut count = None::<Poly>;
        for limit in &mut guess.limits {
            *limit = self.resolved(limit)?.reduced();
            let fall = -&limit.coefficient(&TURN);
            let room = &limit.with(&TURN, &0.into()) + &fall;
            let own = match super::affine::floor(&room, &fall) {
                Some(_) => self.quotient(&room, &fall)?,
                None => self.quotient(&self.positive(&room), &fall)?,
            };
            self.require_fits(&own)?;
            count = Some(count.map_or(own.clone(), |known| self.lesser(&known, &own)));
        }
        count.filter(Poly::is_tame).ok_or_else(|| MISGUESSED.into())
    }

    /// The value that the guess gives `one` in `turn`.
    pub(super) fn value_at(&mut self, one: &Carried, turn: &Poly) -> Value {
        match (&one.motion, &one.first) {
            (Motion::Steady | Motion::Exchanged, first) => first.clone(),
            (Motion::Lost(reason), _) => Value::unknown(reason),
            (Motion::Data, _) if self.is_trying() => {
                let number = self.unknown_number(one.ty);
                self.of_variable(one, number)
            }
            (&Motion::Settles(later), first) => {
                let is_first = self.make(Op::Holds(-turn), &[], Scalar::Bool);
                self.merged(is_first, first, &Value::Number(later))
            }
            (Motion::Linear { step, jump }, first) => {
                let is_later = &Poly::from(1) - &(&-turn + 1).positive();
                let moved = &step.times(turn) + &(jump * &is_later);
                let ty = if let Value::Pointer(_) = first { self.word() } else { one.ty };
                let moved = self.make(Op::Integer(moved), &[], ty);
                match first {
                    Value::Pointer(pointer) => Value::Pointer(self.moved(pointer, moved)),
                    _ => first.map(&mut |first| self.make(Op::Add, &[first, moved], ty)),
                }
            }
            (Motion::Data, first) => first.clone(),
        }
    }

    /// Runs the last `head`, after `turns` whole turns.
    pub(super) fn finish_loop(
        &mut self,
        header: usize,
        guess: &Guess,
        turns: &Poly,
        values: Vec<Value>,
    ) -> Lifted<Vec<Edge>> {
        let ended = self.ended(guess, turns);
        self.enter(header, &guess.carried, values);
        self.loops.push(OpenLoop::new(header, Mode::Finish { last: guess.counted[guess.counted.len() - 1], ended }));
        let ends = self.walk(header)?;
        self.loops.pop();
        for latch in ends.latches {
            self.state = latch.state;
            let never = self.function.exprs.truth(false);
            self.demand(never)?;
        }
        Ok(ends.exits)
    }

    /// That some limit is negative after `turns`, which is true by the way they were counted.
    fn ended(&mut self, guess: &Guess, turns: &Poly) -> Expr {
        let mut ended = self.function.exprs.truth(false);
        for limit in &guess.limits {
            let is_negative = self.make(Op::Holds(at_turn(limit, turns).opposite().reduced()), &[], Scalar::Bool);
            ended = self.or(ended, is_negative);
        }
        self.learn(ended);
        ended
    }

    fn run_turns(&mut self, header: usize, guess: &Guess, count: &Poly) -> Lifted<Vec<Edge>> {
        if guess.tests_last {
            self.require(count)?;
        }
        let homes = self.claim_homes(header, guess);
        let entry = self.state.clone();
        let axis = self.new_axis(&self.loop_name(header, guess.counted[0]), count + i64::from(guess.tests_last));
        let (turn, taken, first_array) = (Poly::axis(axis.id), self.taken(), self.function.arrays.next_id());
        let variables = self.declare_variables(header, guess, &entry)?;
        let values_at = |this: &mut Self, turn: &Poly| {
            let mut values = Vec::from_iter(guess.carried.iter().map(|one| this.value_at(one, turn)));
            this.read_variables(guess, &variables, &mut values);
            values
        };

        let limits: Vec<_> = guess.limits.iter().map(|limit| at_turn(limit, &turn)).collect();
        limits.iter().filter(|_| !guess.tests_last).for_each(|limit| self.state.learn(limit));
        let run = Run::new(axis.clone(), guess, entry.clone(), first_array, self.state.conditions.len());
        let run = Run { limits, homes: homes.clone(), ..run };
        let arrays = variables.iter().flatten().map(|variable| variable.array).collect();
        self.loops.push(OpenLoop { variables: arrays, ..OpenLoop::new(header, Mode::Run(Box::new(run))) });
        self.axes.push(axis.clone());
        let outer = std::mem::take(&mut self.block);
        let values = values_at(self, &turn);
        self.enter(header, &guess.carried, values);

        let latch = self.run_turn(header, guess, &entry)?;
        let mut next = self.handed_on(&latch, &guess.carried);
        let moves = self.exchange(header, &homes, &guess.carried, &mut next)?;
        let mut strays = Vec::new();
        for (at, one) in guess.carried.iter().enumerate().filter(|(at, _)| variables[*at].is_none()) {
            strays.push((at, self.confirm(one, &next[at], guess, count)?));
        }
        let mut end = self.run().end.take();
        self.hand_on_referents(&guess.carried, &mut next, end.as_mut().map(|(_, edge)| edge))?;
        self.run().end = end;
        let end = self.hand_on(header, &variables, &next, taken)?;
        if guess.tests_last && end.is_none() {
            return Err(MISGUESSED.into());
        }

        let body = std::mem::replace(&mut self.block, outer);
        self.axes.pop();
        let Some(OpenLoop { mode: Mode::Run(run), .. }) = self.loops.pop() else { unreachable!("it was opened above") };
        if run.grows_vector && !run.breaks.is_empty() {
            return Err(super::growth::BROKEN_OFF.into());
        }
        self.block.extend(run.preamble.into_iter().chain([Statement::Loop(axis.clone(), body)]));
        self.state = entry;
        let (mut edges, is_whole) = (Vec::new(), run.breaks.is_empty() && !guess.tests_last);
        for (is_taken, mut edge) in run.breaks {
            edge.state.conditions = [&self.state.conditions[..], &[is_taken]].concat();
            edges.push(edge);
            let opposite = self.not(is_taken);
            self.narrow(opposite);
        }

        let turns = self.positive(count);
        let is_odd = self.restore(homes, &moves, is_whole.then_some(&turns))?;
        if let Some((leaves, edge)) = end {
            let ended = self.ended(guess, &turns);
            self.demand_given(ended, leaves)?;
            let state = State { stack: edge.state.stack, ..self.state.clone() };
            return Ok(edges.into_iter().chain([Edge { state, ..edge }]).collect());
        }
        let values = values_at(self, &turns);
        strays.retain(|(_, strays)| *strays);
        if strays.is_empty() {
            let values = self.restored(header, values, &moves, is_odd);
            edges.extend(self.finish_loop(header, guess, &turns, values)?);
            return Ok(edges);
        }
        // These left their line in the last turn, if there was one.
        let (outer, has_turned) = (self.state.clone(), self.holds(&(count + -1)));
        for (condition, turns) in [(has_turned, count.clone()), (self.not(has_turned), Poly::default())] {
            if self.function.exprs.integer(condition) != Some(0) {
                self.state = outer.clone();
                self.narrow(condition);
                let mut values = values_at(self, &turns);
                for &(at, _) in strays.iter().filter(|_| condition == has_turned) {
                    let in_last_turn = |value: &Poly| value.at(axis.id, &(count + -1));
                    values[at] = next[at].map(&mut |expr| self.function.exprs.reindex(expr, &in_last_turn));
                }
                let values = self.restored(header, values, &moves, is_odd);
                edges.extend(self.finish_loop(header, guess, &turns, values)?);
            }
        }
        Ok(edges)
    }

    /// Runs the body of the innermost loop, which was reached in the state `entry`. It gives the edge that goes round.
    pub(super) fn run_turn(&mut self, header: usize, guess: &Guess, entry: &State) -> Lifted<Edge> {
        let latches = self.walk(header)?.latches;
        self.at = (header, self.code.blocks[guess.counted[0]].location);
        if latches.is_empty() {
            return Err(MISGUESSED.into());
        }
        let latch = self.join(latches);
        self.state = latch.state.clone();
        if !self.changed_cells(header, entry).is_empty() || !self.keeps_arrays(&entry.stack) {
            return Err("the tuner cannot follow what a loop keeps on the stack".into());
        }
        Ok(latch)
    }

    /// Replaces each of `values` that has one of `variables` by what that holds.
    pub(super) fn read_variables(&mut self, guess: &Guess, variables: &[Option<Access>], values: &mut [Value]) {
        for (at, variable) in variables.iter().enumerate() {
            let Some(variable) = variable else { continue };
            let number = self.make(Op::Load(variable.clone()), &[], self.function.arrays[variable.array].element);
            values[at] = self.of_variable(&guess.carried[at], number);
        }
    }

    /// A variable for each value that is carried as data.
    pub(super) fn declare_variables(
        &mut self,
        header: usize,
        guess: &Guess,
        entry: &State,
    ) -> Lifted<Vec<Option<Access>>> {
        let mut variables = vec![None; guess.carried.len()];
        for (at, one) in guess.carried.iter().enumerate().filter(|(_, one)| one.motion == Motion::Data) {
            let ty = self
                .learnt
                .carried_types
                .get(&(header, at))
                .copied()
                .filter(|ty| ty.bytes() == one.ty.bytes())
                .unwrap_or(one.ty);
            let first = self.as_variable(one, &one.first)?;
            let (first, variable) =
                (self.exactly(&first, ty)?, self.function.new_variable(&self.variable_name(header, one.slot), ty));
            self.block.push(assignment(&variable, first, true));
            let load = self.make(Op::Load(variable.clone()), &[], ty);
            let conditions =
                entry.conditions.iter().flat_map(|&condition| self.function.exprs.conjuncts(condition)).collect();
            self.carried_variables.insert(load, (first, conditions));
            variables[at] = Some(variable);
        }
        Ok(variables)
    }

    /// Makes sure that `next` is what the guess gives `one` in the next turn. True if that may fail in the last turn.
    fn confirm(&mut self, one: &Carried, next: &Value, guess: &Guess, count: &Poly) -> Lifted<bool> {
        let turn = Poly::axis(self.axes[self.axes.len() - 1].id);
        let (found, claimed) = match (next, self.value_at(one, &(&turn + 1))) {
            (_, Value::Unknown(_)) => return Ok(false),
            (Value::Pointer(found), Value::Pointer(Pointer { base, offset, is_null }))
                if found.base == base && self.decided(found.is_null) == is_null =>
            {
                (found.offset, offset)
            }
            (found, Value::Number(claimed)) => (self.exactly(found, self.type_of(claimed))?, claimed),
            _ => return Err(MISGUESSED.into()),
        };
        let (ty, bounds) = (self.type_of(found), self.bounds.clone());
        let is_same = found == claimed
            || (ty.is_integer() && {
                let error = self.difference(found, claimed)?;
                error.is_zero() || (one.motion == Motion::Steady && self.proves(&error) && self.proves(&-&error))
            });
        self.bounds = bounds;
        if is_same {
            return Ok(false);
        }
        let outer = self.state.clone();
        if !guess.tests_last {
            let goes_on = self.make(Op::Holds((&(count - &turn) + -2).reduced()), &[], Scalar::Bool);
            self.narrow(goes_on);
            guess.limits.iter().for_each(|limit| self.state.learn(&at_turn(limit, &(&turn + 1))));
        }
        let decided = self.decided(found);
        if decided != claimed && ty == Scalar::Bool && self.function.exprs.integer(claimed) == Some(0) {
            let stays_down = self.not(decided);
            self.demand(stays_down)?;
        } else if decided != claimed {
            if !ty.is_integer() {
                return Err(MISGUESSED.into());
            }
            let (bounds, error) = (self.bounds.clone(), self.difference(decided, claimed)?);
            self.require(&error)?;
            self.require(&-&error)?;
            self.bounds = bounds;
        }
        self.state = outer;
        if self.function.exprs[found].reads { Err(MISGUESSED.into()) } else { Ok(true) }
    }

    /// Assigns the variables at the end of a turn. If the loop tests last, it gives its test and its edge as seen after it.
    pub(super) fn hand_on(
        &mut self,
        header: usize,
        variables: &[Option<Access>],
        next: &[Value],
        taken: Expr,
    ) -> Lifted<Option<(Expr, Edge)>> {
        let mut updates = Vec::new();
        for (at, variable) in variables.iter().enumerate() {
            let Some(variable) = variable else { continue };
            let ty = self.function.arrays[variable.array].element;
            let own = if let Value::Number(expr) = next[at] { expr } else { self.number(&next[at], ty)? };
            if self.type_of(own) != ty && self.type_of(own).bytes() == ty.bytes() {
                let own_type = self.type_of(own);
                self.learnt.carried_types.entry((header, at)).or_insert(own_type);
            }
            updates.push((variable, own, self.exactly(&next[at], ty)?, self.make(Op::Load(variable.clone()), &[], ty)));
        }
        updates.iter_mut().for_each(|update| update.2 = self.with_change_first(update.2, update.3));
        let others: Vec<_> = updates.iter().map(|update| update.2).collect();
        updates.iter_mut().for_each(|update| update.2 = self.as_choice(update.2, &others));
        let (last, end) = (&self.run().axis.extent + -1, self.run().end.take());
        let axis = self.run().axis.id;
        let afterwards = |this: &mut Self, expr: Expr| match updates.iter().find(|update| update.1 == expr) {
            Some(&(.., variable)) if this.function.exprs[expr].reads => this.retyped(variable, this.type_of(expr)),
            _ if this.function.exprs[expr].reads => this.kept(expr),
            _ => this.function.exprs.reindex(expr, &|value| value.at(axis, &last)),
        };
        let end = end.map(|(leaves, edge)| (afterwards(self, leaves), self.after_loop(edge, &afterwards)));
        // All are read before any is written.
        let values: Vec<_> = updates.iter().map(|&(_, _, value, old)| self.select(taken, value, old)).collect();
        let values: Vec<_> = values
            .into_iter()
            .map(|value| if updates.len() > 1 { self.snapshot("a value", value) } else { value })
            .collect();
        self.block.extend(updates.iter().zip(values).map(|(update, value)| assignment(update.0, value, false)));
        Ok(end)
    }

    /// A choice between a variable's `old` value and another as `if … { new } else { old }`, where LLVM has turned it round.
    fn with_change_first(&mut self, value: Expr, old: Expr) -> Expr {
        let exprs = &self.function.exprs;
        let (Op::Select, &[test, then, new]) = (&exprs[value].op, &exprs[value].operands[..]) else { return value };
        let (&Op::Compare(order @ (Test::Less | Test::AtMost)), &[a, b]) = (&exprs[test].op, &exprs[test].operands[..])
        else {
            return value;
        };
        if then != old || !exprs[a].ty.is_integer() {
            return value;
        }
        let opposite = self.compare(if order == Test::Less { Test::AtMost } else { Test::Less }, b, a);
        self.select(opposite, new, old)
    }

    /// A least or greatest integer as a choice by the comparison that `others` make of its operands, as for its position.
    fn as_choice(&mut self, value: Expr, others: &[Expr]) -> Expr {
        let (exprs, node) = (&self.function.exprs, self.function.exprs[value].clone());
        let is_of_both = |test: &Expr| {
            matches!(exprs[*test].op, Op::Compare(Test::Less | Test::AtMost))
                && node.operands.iter().all(|it| exprs[*test].operands.contains(it))
        };
        let is_extreme =
            matches!(node.op, Op::Min | Op::Max) && node.ty.is_integer() && node.operands[0] != node.operands[1];
        let Some(test) = is_extreme.then(|| exprs.reachable(others.to_vec()).into_iter().find(is_of_both)).flatten()
        else {
            return value;
        };
        let (lesser, greater) = (exprs[test].operands[0], exprs[test].operands[1]);
        if node.op == Op::Min { self.select(test, lesser, greater) } else { self.select(test, greater, lesser) }
    }

    /// Whether an open loop has been left early, so that not all of its turns get here.
    pub(super) fn may_break(&self) -> bool {
        self.loops.iter().any(|open| matches!(&open.mode, Mode::Run(run) if !run.breaks.is_empty()))
    }

    pub(super) fn may_break_innermost(&mut self) -> bool {
        !self.run().breaks.is_empty()
    }

    /// The innermost of the open loops that become loops of the function.
    fn running(&self) -> Option<&Run> {
        self.loops.iter().rev().find_map(|open| if let Mode::Run(run) = &open.mode { Some(&**run) } else { None })
    }

    /// Whether `base` is a vector that was made in the turn at hand, or outside of all loops if none is running.
    pub(super) fn is_new(&self, base: &Base) -> bool {
        let first = self.running().map_or(ArrayId(0), |run| run.first_array);
        base.allocation().is_some_and(|number| self.allocations[number].array >= first)
    }

    /// Whether neither the caller nor a later turn can reach `base`, but through pointers that are at hand.
    pub(super) fn is_own(&self, base: &Base) -> bool {
        self.is_new(base) || self.running().is_some_and(|run| run.homes.owns(base))
    }

    /// `value`, which is read from an argument, as stale if it points to a home of a running loop.
    pub(super) fn unless_claimed(&self, value: &Value) -> Value {
        value.rebased(&|base| {
            let claims = |open: &&OpenLoop| matches!(&open.mode, Mode::Run(run) if run.homes.contains(base));
            self.loops.iter().find(claims).map_or(base.clone(), |open| Base::Stale(open.header))
        })
    }

    /// Notes that `array` has been made longer.
    pub(super) fn note_growth(&mut self, array: ArrayId) {
        for open in &mut self.loops {
            if let Mode::Run(run) = &mut open.mode {
                run.grows_vector |= array < run.first_array;
            }
        }
    }

    fn run(&mut self) -> &mut Run {
        match self.loops.last_mut().map(|open| &mut open.mode) {
            Some(Mode::Run(run)) => run,
            _ => unreachable!("a loop is running"),
        }
    }

    /// What still has the latest value of `expr` after the innermost loop.
    fn kept(&mut self, expr: Expr) -> Expr {
        let (axis, first_array) = (self.run().axis.id, self.run().first_array);
        let is_outer =
            |load: &Access| load.array < first_array && self.function.arrays[load.array].storage == Storage::Variable;
        let exprs = &self.function.exprs;
        if exprs[expr].reads && !exprs.moves_with(expr, axis) && exprs.loads([expr]).iter().all(is_outer) {
            return expr;
        }
        self.last_value(expr)
    }

    /// The same, as a variable that is zero if the loop is empty.
    fn last_value(&mut self, expr: Expr) -> Expr {
        let ty = self.type_of(expr);
        let (variable, zero) = (self.function.new_variable("a last value", ty), self.function.exprs.whole(0, ty));
        self.run().preamble.push(assignment(&variable, zero, true));
        self.block.push(assignment(&variable, expr, false));
        self.make(Op::Load(variable), &[], ty)
    }

    /// `edge` with what `afterwards` makes of each number that the loop has computed.
    fn after_loop(&mut self, edge: Edge, afterwards: &dyn Fn(&mut Self, Expr) -> Expr) -> Edge {
        let (entry, mut stack) = (self.run().entry.clone(), edge.state.stack);
        for (_, cell) in stack.cells.iter_mut().filter(|(key, cell)| entry.stack.cells.get(key) != Some(cell)) {
            cell.value = cell.value.map(&mut |expr| afterwards(self, expr));
        }
        stack.arrays.retain(|site, array| entry.stack.arrays.get(site) == Some(array));
        let mut values: Vec<_> =
            edge.values.iter().map(|value| value.map(&mut |expr| afterwards(self, expr))).collect();
        // The arrays of a turn end with it.
        let header = self.loops[self.loops.len() - 1].header;
        for value in values.iter_mut().chain(stack.cells.values_mut().map(|cell| &mut cell.value)) {
            *value = value.rebased(&|base| if self.is_new(base) { Base::Stale(header) } else { base.clone() });
        }
        Edge { target: edge.target, state: State { stack, ..entry }, values }
    }

    /// Takes an edge that leaves the innermost loop. It is given back if it leads on from here.
    pub(super) fn exit(&mut self, edge: Edge) -> Option<Edge> {
        match self.loops.last()?.mode {
            Mode::Try { .. } => return None,
            Mode::Finish { .. } | Mode::Unrolled => return Some(edge),
            Mode::Run(_) => {}
        }
        let (taken, axis) = (self.all(&edge.state.conditions), self.run().axis.id);
        let afterwards = |this: &mut Self, expr: Expr| {
            let is_steady = !this.function.exprs[expr].reads && !this.function.exprs.moves_with(expr, axis);
            if is_steady { expr } else { this.kept(expr) }
        };
        let (edge, is_taken) = (self.after_loop(edge, &afterwards), self.last_value(taken));
        let flag =
            Assignment { to: self.function.new_variable("a condition", Scalar::Bool), value: taken, declares: true };
        self.block.push(Statement::Leave(flag, Some(axis)));
        self.run().breaks.push((is_taken, edge));
        None
    }

    /// Demands `condition`, unless it follows from `axiom` and the branches that lead here.
    fn demand_given(&mut self, axiom: Expr, condition: Expr) -> Lifted<()> {
        let (taken, condition) = (self.taken(), self.positional(condition));
        let premise = self.and(axiom, taken);
        let is_void = self.not(premise);
        let follows = self.or(is_void, condition);
        if self.is_tautology(follows) { Ok(()) } else { self.demand(condition) }
    }

    /// Deals with those of a branch's `arms` that leave the innermost loop, and gives the ones that are left to follow.
    pub(super) fn without_exits(&mut self, arms: Vec<Arm>) -> Lifted<Vec<Arm>> {
        let (Some(open), block) = (self.loops.last(), self.at.0) else { return Ok(arms) };
        let (inside, outside): (Vec<Arm>, Vec<Arm>) =
            arms.iter().partition(|arm| self.flow.is_inside(arm.1, open.header));
        if outside.is_empty() {
            return Ok(arms);
        }
        let leaves = outside[1..].iter().fold(outside[0].0, |any, arm: &Arm| self.or(any, arm.0));
        let (stays, work, conditions) = (self.not(leaves), self.work, self.state.conditions.len());
        let only = |this: &mut Self, mut arms: Vec<Arm>| {
            arms.last_mut().into_iter().for_each(|last| last.0 = this.function.exprs.truth(true));
            Ok(arms)
        };
        match &mut self.loops.last_mut().expect("it is open").mode {
            Mode::Try { tests, conditions: outer, .. } => {
                tests.push(ExitTest { block, stays, is_in_every_turn: conditions == *outer, work });
                self.learn(stays);
                only(self, inside)
            }
            &mut Mode::Finish { last, ended } if last == block => {
                self.demand_given(ended, leaves)?;
                only(self, outside)
            }
            Mode::Finish { .. } | Mode::Unrolled => Ok(arms),
            Mode::Run(run) if run.tests_last => {
                let (limits, goes_on) =
                    (run.limits.clone(), (&(&run.axis.extent - &Poly::axis(run.axis.id)) + -2).reduced());
                let is_whole = outside.len() == 1 && conditions == run.conditions && !self.function.exprs[leaves].reads;
                let edge = self
                    .edge(outside[0].1)
                    .and_then(|edge| if is_whole { Ok(edge) } else { Err(MISGUESSED.into()) })?;
                self.run().end = Some((leaves, edge));
                let goes_on = self.make(Op::Holds(goes_on), &[], Scalar::Bool);
                self.narrow(goes_on);
                limits.iter().for_each(|limit| self.state.learn(limit));
                self.demand(stays)?;
                only(self, inside)
            }
            Mode::Run(run) => {
                let is_counted = run.counted.contains(&block);
                for arm in outside {
                    self.break_out(arm, is_counted)?;
                }
                only(self, inside)
            }
        }
    }

    /// Makes `arm` a `break`, but for the part of its condition that the count or the entry check rules out.
    fn break_out(&mut self, (condition, target): Arm, is_counted: bool) -> Lifted<()> {
        let stays = self.not(condition);
        let (limits, others): (Vec<_>, Vec<_>) = self
            .function
            .exprs
            .conjuncts(stays)
            .into_iter()
            .partition(|&test| is_counted && !self.function.exprs[test].reads);
        limits.into_iter().try_for_each(|limit| self.demand(limit))?;
        let stays = self.all(&others);
        if self.function.exprs.integer(stays) == Some(1) {
            return Ok(());
        }
        // An early return that the inputs decide is rare, and would keep the loop from being scheduled.
        let (taken, following) = (self.taken(), self.flow.following(target, &self.excluded));
        let is_return = following.iter().all(|&block| self.flow.innermost(block).is_none());
        if is_return && self.may_rule_out(stays) && self.may_rule_out(taken) {
            return self.demand(stays);
        }
        let (outer, leaves) = (self.state.clone(), self.not(stays));
        self.narrow(leaves);
        let (mut edge, homes) = (self.edge(target)?, self.run().homes.clone());
        self.take_along(self.loops[self.loops.len() - 1].header, &homes, &mut edge)?;
        self.exit(edge);
        self.state = outer;
        Ok(())
    }
}
