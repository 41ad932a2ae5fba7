//! Opens and closes the loops that are written down, and says what holds within those that are open.

use tune_loops::expr::Access;
use tune_loops::ir::{ArrayId, Axis, Statement};
use tune_loops::poly::{Poly, Symbol};

use super::polynomials::UNKNOWN;
use super::reasons::Lifted;
use super::state::{Base, HomeBuffers, LiftingPass, LoopGuess, LoopMode, OpenLoop, PathState, RunningLoop, Value};

impl LiftingPass<'_> {
    /// Declares the variables of a loop that is reached in `entry`, and starts its body. `axis` is its innermost.
    pub(super) fn open_run(
        &mut self,
        header: usize,
        guess: &LoopGuess,
        axis: &Axis,
        entry: &PathState,
    ) -> Lifted<Vec<Option<Access>>> {
        let first_array = self.function.arrays.next_id();
        let variables = self.declare_variables(header, guess, entry)?;
        let run = RunningLoop {
            axis: axis.clone(),
            limits: Vec::new(),
            counted: guess.counted.clone(),
            tests_last: guess.tests_last,
            entry: entry.clone(),
            first_array,
            homes: HomeBuffers::default(),
            grows_vector: false,
            conditions: self.state.conditions.len(),
            outer_block: std::mem::take(&mut self.block),
            preamble: Vec::new(),
            breaks: Vec::new(),
            end: None,
        };
        let arrays = variables.iter().flatten().map(|variable| variable.array).collect();
        self.loops.push(OpenLoop { header, mode: LoopMode::Running(Box::new(run)), variables: arrays });
        Ok(variables)
    }

    /// Ends the innermost loop, and writes its body down within `axes`, of which the first is the innermost.
    pub(super) fn close_run(&mut self, axes: &[Axis]) -> RunningLoop {
        let Some(OpenLoop { mode: LoopMode::Running(mut run), .. }) = self.loops.pop() else {
            unreachable!("a loop is running")
        };
        self.axes.truncate(self.axes.len() - axes.len());
        let body = std::mem::replace(&mut self.block, std::mem::take(&mut run.outer_block));
        self.block.append(&mut run.preamble);
        self.block.extend(axes.iter().fold(body, |body, axis| vec![Statement::Loop(axis.clone(), body)]));
        self.state = std::mem::take(&mut run.entry);
        *run
    }

    pub(super) fn run(&mut self) -> &mut RunningLoop {
        match self.loops.last_mut().map(|open| &mut open.mode) {
            Some(LoopMode::Running(run)) => run,
            _ => unreachable!("a loop is running"),
        }
    }

    pub(super) fn is_trying(&self) -> bool {
        self.loops.iter().any(|open| matches!(open.mode, LoopMode::Try { .. }))
    }

    /// Whether `value` may differ between the turns of the innermost loop that is being tried.
    pub(super) fn is_variant(&self, value: &Poly) -> bool {
        let first = self
            .loops
            .iter()
            .rev()
            .find_map(|open| if let LoopMode::Try { first, .. } = open.mode { Some(first) } else { None });
        value.any(&|symbol| matches!(symbol, &Symbol::Local(UNKNOWN, number) if Some(number) >= first))
    }

    pub(super) fn is_carried(&self, array: ArrayId) -> bool {
        self.loops.iter().any(|open| open.variables.contains(&array))
    }

    /// Whether an open loop has been left early, so that not all of its turns get here.
    pub(super) fn may_break(&self) -> bool {
        self.loops.iter().any(|open| matches!(&open.mode, LoopMode::Running(run) if !run.breaks.is_empty()))
    }

    /// The innermost of the open loops that become loops of the function.
    fn running(&self) -> Option<&RunningLoop> {
        self.loops
            .iter()
            .rev()
            .find_map(|open| if let LoopMode::Running(run) = &open.mode { Some(&**run) } else { None })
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
            let claims = |open: &&OpenLoop| matches!(&open.mode, LoopMode::Running(run) if run.homes.contains(base));
            self.loops.iter().find(claims).map_or(base.clone(), |open| Base::Stale(open.header))
        })
    }

    /// Notes that `array` has been made longer.
    pub(super) fn note_growth(&mut self, array: ArrayId) {
        for open in &mut self.loops {
            if let LoopMode::Running(run) = &mut open.mode {
                run.grows_vector |= array < run.first_array;
            }
        }
    }
}
