//! Loops that cannot be counted. All that changes in one is a variable, and only its exits end it.
//!
//! ```text
//! if c { while x > 1 { x /= 2 } }    →    loop { if !c { break } if !(x > 1) { break } x = x / 2 }
//! ```

use tune_loops::Scalar;
use tune_loops::expr::Expr;
use tune_loops::ir::{Axis, Statement, Storage};

use super::reasons::{Lifted, UNCOUNTED, UNEVEN};
use super::state::{Edge, LiftingPass, LoopGuess, LoopMode, Motion, OpenLoop, Value};

impl LiftingPass<'_> {
    /// Such a loop gains only by running in lanes, so it must stand in another. Its counter must never overflow.
    pub(super) fn may_be_endless(&self) -> bool {
        self.module.pointer_bytes == 8 && (self.is_trying() || !self.axes.is_empty())
    }

    pub(super) fn run_endless(&mut self, header: usize, mut guess: LoopGuess) -> Lifted<Vec<Edge>> {
        for one in &mut guess.carried {
            match (&one.motion, &one.first) {
                (Motion::Exchanged, _) => return Err(UNCOUNTED.into()),
                (Motion::Lost(_), _) => {}
                (_, Value::Number(_)) => one.motion = Motion::Data,
                (Motion::Linear { .. }, _) => one.motion = Motion::Lost(UNEVEN.into()),
                _ => {}
            }
        }
        let guess = LoopGuess { limits: Vec::new(), counted: Vec::new(), tests_last: false, ..guess };
        let values = guess.carried.iter().map(|one| self.value_at(one, &0.into())).collect();
        let start = self.at;
        let exits = if self.is_trying() {
            self.try_last_turn(header, &guess, values)?
        } else {
            self.run_endless_turns(header, &guess, values)?
        };
        self.at = start;
        self.one_of(exits)
    }

    /// The exits of a turn on unknowns, each with an unknown for whether it is taken.
    fn try_last_turn(&mut self, header: usize, guess: &LoopGuess, values: Vec<Value>) -> Lifted<Vec<(Expr, Edge)>> {
        let entry = self.state.clone();
        self.enter(header, &guess.carried, values);
        self.loops.push(OpenLoop::new(header, LoopMode::Unrolled));
        let mut exits = self.walk(header)?.exits;
        self.loops.pop();
        exits.iter_mut().for_each(|edge| edge.state.least = entry.least.clone());
        self.state = entry;
        Ok(exits.into_iter().map(|edge| (self.unknown_number(Scalar::Bool), edge)).collect())
    }

    fn run_endless_turns(
        &mut self,
        header: usize,
        guess: &LoopGuess,
        mut values: Vec<Value>,
    ) -> Lifted<Vec<(Expr, Edge)>> {
        let (entry, taken, axis) = (self.state.clone(), self.taken(), self.function.endless_axis("turn"));
        self.function.positions.extend(self.position().map(|position| (axis.id, position)));
        let variables = self.open_run(header, guess, &axis, &entry)?;
        // Exits come before the variables are assigned, so those need no copy to be used after the loop.
        self.run().first_array = self.function.arrays.next_id();
        self.axes.push(axis.clone());
        if self.function.exprs.integer(taken) != Some(1) {
            let is_skipped = self.not(taken);
            self.leave(is_skipped);
        }
        self.read_variables(guess, &variables, &mut values);
        self.enter(header, &guess.carried, values);

        let latch = self.run_turn(header, guess, &entry)?;
        let mut next = self.handed_on(&latch, &guess.carried);
        let has_moved = |(at, next): (usize, &Value)| {
            let one = &guess.carried[at];
            one.motion == Motion::Steady && !matches!(one.first, Value::Unknown(_)) && *next != one.first
        };
        if next.iter().enumerate().any(has_moved) {
            return Err(UNCOUNTED.into());
        }
        self.hand_on_referents(&guess.carried, &mut next, None)?;
        let always = self.function.exprs.truth(true);
        self.hand_on(header, &variables, &next, always)?;
        let has_sweeps = self.block.iter().any(|statement| self.is_sweep(statement));
        let run = self.close_run(&[axis]);
        // A sweep that is repeated until it converges is better tuned by itself, as a region.
        if has_sweeps || run.grows_vector {
            return Err(UNCOUNTED.into());
        }
        Ok(run.breaks)
    }

    /// Whether `statement` is a counted loop that writes to an array.
    fn is_sweep(&self, statement: &Statement) -> bool {
        let is_store = |inner: &Statement| matches!(inner, Statement::Assign(it) if self.function.arrays[it.to.array].storage != Storage::Variable);
        let is_long = |axis: &Axis| axis.extent.constant().is_none() && !axis.is_endless();
        matches!(statement, Statement::Loop(axis, _) if is_long(axis)) && statement.any(&is_store)
    }

    /// The edges of `exits`, of which the last is taken unless another is.
    fn one_of(&mut self, mut exits: Vec<(Expr, Edge)>) -> Lifted<Vec<Edge>> {
        exits.last_mut().ok_or(UNCOUNTED)?.0 = self.function.exprs.truth(true);
        let mut edges = Vec::new();
        for (is_taken, mut edge) in exits {
            edge.state.conditions = self.state.conditions.clone();
            if self.function.exprs.integer(is_taken).is_none() {
                edge.state.conditions.push(is_taken);
                let opposite = self.not(is_taken);
                self.narrow(opposite);
            }
            edges.push(edge);
        }
        Ok(edges)
    }
}
