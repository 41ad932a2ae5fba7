//! Turns a loop into one that counts from zero, and proves or demands that it does what was guessed of it.
//!
//! ```text
//! loop { head; if done { break } body }    →    for t in 0..count { head; body }  head
//! ```
//!
//! Where `body` is empty, the last `head` is one more turn.

use tune_loops::expr::{Expr, Op};
use tune_loops::poly::Poly;
use tune_loops::{Calls, Scalar};

use super::polynomials::{TURN, floor};
use super::reasons::{BROKEN_OFF, Lifted, MISGUESSED, UNCOUNTED};
use super::state::{
    Approach, Base, CarriedValue, Edge, LiftingPass, LoopGuess, LoopMode, Motion, OpenLoop, PathState, Pointer, Value,
};

const MAX_DEPTH: usize = 12;
const MAX_UNROLLED: usize = 32;
const MAX_SHORT: i64 = 9;

fn at_turn(limit: &Poly, turn: &Poly) -> Poly {
    limit.with(&TURN, turn).reduced()
}

impl LiftingPass<'_> {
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
            _ if self.learnt.endless.contains(&header) && self.may_be_endless() => self.run_endless(header, guess)?,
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

    /// Whether `header` starts the loop of an integer's `pow`, which makes a turn for each bit of a `u32`.
    fn is_power(&self, header: usize) -> bool {
        let own = self.module.callers(self.code.blocks[header].location).next();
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
            self.loops.push(OpenLoop::new(header, LoopMode::Unrolled));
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
        if self.may_be_endless() && self.asks_for_feedback() {
            self.learnt.endless.insert(header);
        }
        Err(UNCOUNTED.into())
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

    fn run_counted(&mut self, header: usize, guess: &mut LoopGuess) -> Lifted<Vec<Edge>> {
        self.at.1 = self.code.blocks[guess.counted[0]].location;
        let mut count = self.count(guess)?;
        if self.calls == Calls::Idle && !self.is_trying() && !guess.tests_last {
            self.require(&-&count)?;
            count = Poly::default();
        }
        if self.is_trying() || (count.constant().is_some_and(|count| count <= 0) && !guess.tests_last) {
            let turns = if guess.tests_last { count } else { self.positive(&count) };
            let mut value = |one: &CarriedValue| match one.motion {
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
    pub(super) fn count(&mut self, guess: &mut LoopGuess) -> Lifted<Poly> {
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
            let own = match floor(&room, &fall) {
                Some(_) => self.quotient(&room, &fall)?,
                None => self.quotient(&self.positive(&room), &fall)?,
            };
            self.require_fits(&own)?;
            count = Some(count.map_or(own.clone(), |known| self.lesser(&known, &own)));
        }
        count.filter(Poly::is_tame).ok_or_else(|| MISGUESSED.into())
    }

    /// The value that the guess gives `one` in `turn`.
    pub(super) fn value_at(&mut self, one: &CarriedValue, turn: &Poly) -> Value {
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
        guess: &LoopGuess,
        turns: &Poly,
        values: Vec<Value>,
    ) -> Lifted<Vec<Edge>> {
        let ended = self.ended(guess, turns);
        self.enter(header, &guess.carried, values);
        self.loops
            .push(OpenLoop::new(header, LoopMode::Finish { last: guess.counted[guess.counted.len() - 1], ended }));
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
    fn ended(&mut self, guess: &LoopGuess, turns: &Poly) -> Expr {
        let mut ended = self.function.exprs.truth(false);
        for limit in &guess.limits {
            let is_negative = self.make(Op::Holds(at_turn(limit, turns).opposite().reduced()), &[], Scalar::Bool);
            ended = self.or(ended, is_negative);
        }
        self.learn(ended);
        ended
    }

    fn run_turns(&mut self, header: usize, guess: &LoopGuess, count: &Poly) -> Lifted<Vec<Edge>> {
        if guess.tests_last {
            self.require(count)?;
        }
        let homes = self.claim_homes(header, guess);
        let entry = self.state.clone();
        let axis = self.new_axis(&self.loop_name(header, guess.counted[0]), count + i64::from(guess.tests_last));
        let (turn, taken) = (Poly::axis(axis.id), self.taken());
        let variables = self.open_run(header, guess, &axis, &entry)?;
        let values_at = |this: &mut Self, turn: &Poly| {
            let mut values = Vec::from_iter(guess.carried.iter().map(|one| this.value_at(one, turn)));
            this.read_variables(guess, &variables, &mut values);
            values
        };

        let limits: Vec<_> = guess.limits.iter().map(|limit| at_turn(limit, &turn)).collect();
        if !guess.tests_last {
            limits.iter().for_each(|limit| self.state.learn(limit));
        }
        (self.run().limits, self.run().homes) = (limits, homes.clone());
        self.axes.push(axis.clone());
        self.open_cursors(header, &variables, &turn);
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
        self.close_cursors(header, &variables, &next)?;
        let end = self.hand_on(header, &variables, &next, taken)?;
        if guess.tests_last && end.is_none() {
            return Err(MISGUESSED.into());
        }

        let run = self.close_run(std::slice::from_ref(&axis));
        if run.grows_vector && !run.breaks.is_empty() {
            return Err(BROKEN_OFF.into());
        }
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
            let state = PathState { stack: edge.state.stack, ..self.state.clone() };
            return Ok(edges.into_iter().chain([Edge { state, ..edge }]).collect());
        }
        let values = values_at(self, &turns);
        strays.retain(|(_, strays)| *strays);
        if strays.is_empty() {
            let values = self.restored(header, values, &moves, is_odd);
            edges.extend(self.finish_loop(header, guess, &turns, values)?);
            return Ok(edges);
        }
        // These values depart from the guess in the last turn, if there was one.
        let (outer, has_turned) = (self.state.clone(), self.holds(&(count + -1)));
        for (condition, turns) in [(has_turned, count.clone()), (self.not(has_turned), Poly::default())] {
            if self.function.exprs.integer(condition) != Some(0) {
                self.state = outer.clone();
                self.narrow(condition);
                let mut values = values_at(self, &turns);
                if condition == has_turned {
                    for &(at, _) in &strays {
                        let in_last_turn = |value: &Poly| value.at(axis.id, &(count + -1));
                        values[at] = next[at].map(&mut |expr| self.function.exprs.reindex(expr, &in_last_turn));
                    }
                }
                let values = self.restored(header, values, &moves, is_odd);
                edges.extend(self.finish_loop(header, guess, &turns, values)?);
            }
        }
        Ok(edges)
    }

    /// Runs the body of the innermost loop, which was reached in the state `entry`. It gives the edge that goes round.
    pub(super) fn run_turn(&mut self, header: usize, guess: &LoopGuess, entry: &PathState) -> Lifted<Edge> {
        let latches = self.walk(header)?.latches;
        self.at = (header, self.code.blocks[*guess.counted.first().unwrap_or(&header)].location);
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

    /// Makes sure that `next` is what the guess gives `one` in the next turn. True if that may fail in the last turn.
    fn confirm(&mut self, one: &CarriedValue, next: &Value, guess: &LoopGuess, count: &Poly) -> Lifted<bool> {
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
}
