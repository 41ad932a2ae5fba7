//! The branches that leave a loop: its counted tests, and each `break` or early return.

use tune_loops::expr::{Expr, Op};
use tune_loops::ir::{Assignment, Axis, Statement};
use tune_loops::poly::Poly;
use tune_loops::{Calls, Scalar};

use super::reasons::{Lifted, MISGUESSED};
use super::state::{Arm, Edge, ExitTest, LiftingPass, LoopMode, Steering, Value};

impl LiftingPass<'_> {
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
            if let Some(last) = arms.last_mut() {
                last.0 = this.function.exprs.truth(true);
            }
            Ok(arms)
        };
        match &mut self.loops.last_mut().expect("it is open").mode {
            LoopMode::Try { tests, conditions: outer, .. } => {
                tests.push(ExitTest { block, stays, is_in_every_turn: conditions == *outer, work });
                self.learn(stays);
                only(self, inside)
            }
            &mut LoopMode::Finish { last, ended } if last == block => {
                self.demand_given(ended, leaves)?;
                only(self, outside)
            }
            LoopMode::Finish { .. } | LoopMode::Unrolled => Ok(arms),
            LoopMode::Running(run) if run.tests_last => {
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
            LoopMode::Running(run) => {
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
        // An early return that the inputs decide is rare, and the loop is simpler without it.
        let (taken, following) = (self.taken(), self.flow.following(target, &self.excluded));
        let is_return = following.iter().all(|&block| self.flow.innermost(block).is_none());
        if is_return && self.may_rule_out(stays) && self.may_rule_out(taken) && !self.is_search(stays, taken) {
            return self.demand(stays);
        }
        let (outer, leaves) = (self.state.clone(), self.not(stays));
        self.narrow(leaves);
        let (mut edge, homes) = (self.edge(target)?, self.run().homes.clone());
        if self.calls == Calls::Usual {
            edge.values.iter_mut().for_each(|value| *value = self.answered(value));
        }
        self.take_along(self.loops[self.loops.len() - 1].header, &homes, &mut edge)?;
        self.exit(edge);
        self.state = outer;
        Ok(())
    }

    /// `value` as a constant if it is a test of positions that is decided here, as `all` returns its test for the end.
    fn answered(&mut self, value: &Value) -> Value {
        let &Value::Number(test) = value else { return value.clone() };
        if self.type_of(test) != Scalar::Bool || self.function.exprs[test].reads {
            return value.clone();
        }
        let answer = self.positional(test);
        Value::Number(if self.function.exprs.integer(answer).is_some() { answer } else { test })
    }

    /// Whether the early return that `stays` avoids becomes an exit, since checking for it would take as many turns.
    fn is_search(&self, stays: Expr, taken: Expr) -> bool {
        if self.axes.iter().any(Axis::is_endless) {
            return true;
        }
        let (exprs, header) = (&self.function.exprs, self.loops[self.loops.len() - 1].header);
        let is_innermost =
            self.flow.blocks_of(header).iter().all(|&block| block == header || !self.flow.is_header(block));
        let loads = exprs.loads([stays, taken]);
        let is_read_anew = |axis: &Axis| loads.iter().any(|load| load.index.moves_with(axis.id));
        let is_search = is_innermost && self.axes.iter().all(is_read_anew) && self.allowed.searches;
        if is_search {
            self.wanted.set(Steering { searches: true, ..self.wanted.get() });
        }
        is_search
    }

    /// Leaves the innermost loop where `condition` holds.
    pub(super) fn leave(&mut self, condition: Expr) {
        let (to, axis) = (self.function.new_variable("a condition", Scalar::Bool), self.run().axis.id);
        self.block.push(Statement::Leave(Assignment { to, value: condition, declares: true }, Some(axis)));
    }

    /// Takes an edge that leaves the innermost loop. It is given back if it leads on from here.
    pub(super) fn exit(&mut self, edge: Edge) -> Option<Edge> {
        match self.loops.last()?.mode {
            LoopMode::Try { .. } => return None,
            LoopMode::Finish { .. } | LoopMode::Unrolled => return Some(edge),
            LoopMode::Running(_) => {}
        }
        let (taken, axis) = (self.all(&edge.state.conditions), self.run().axis.id);
        let afterwards = |this: &mut Self, expr: Expr| {
            let is_steady = !this.function.exprs[expr].reads && !this.function.exprs.moves_with(expr, axis);
            if is_steady { expr } else { this.kept(expr) }
        };
        let (edge, is_taken) = (self.after_loop(edge, &afterwards), self.last_value(taken));
        self.leave(taken);
        self.run().breaks.push((is_taken, edge));
        None
    }

    /// Demands `condition`, unless it follows from `axiom` and the branches that lead here.
    pub(super) fn demand_given(&mut self, axiom: Expr, condition: Expr) -> Lifted<()> {
        let (taken, condition) = (self.taken(), self.positional(condition));
        let premise = self.and(axiom, taken);
        let is_void = self.not(premise);
        let follows = self.or(is_void, condition);
        if self.is_tautology(follows) { Ok(()) } else { self.demand(condition) }
    }
}
