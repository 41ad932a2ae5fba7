//! Goes through the blocks of the function or of one loop, each after all that lead to it.

use std::collections::{BTreeMap, BTreeSet};

use tune_loops::expr::{Expr, Node, Op};
use tune_loops::{Calls, Scalar};

use super::known::{KnownFunction, known_function};
use super::reasons::{CAPACITY, COLLECTED, ENDLESS, Lifted, unknown_instruction};
use super::state::{Arm, Edge, LiftingPass, Value};
use crate::flow::Excluded;
use crate::llvm::{Instruction, Operation, Terminator, Type};

/// The target of an edge that returns.
const RETURN: usize = usize::MAX;

/// The edges that go round a loop, and those that leave it.
#[derive(Default)]
pub struct WalkEnds {
    pub latches: Vec<Edge>,
    pub exits: Vec<Edge>,
}

impl LiftingPass<'_> {
    /// Leaves the state in which the function returns.
    pub(super) fn walk_function(&mut self) -> Lifted<()> {
        let returns = self.walk(0)?.exits;
        if returns.is_empty() {
            return Err(ENDLESS.into());
        }
        self.state = self.join(returns).state;
        // Other ways out were excluded by the entry check.
        self.state.conditions.clear();
        Ok(())
    }

    /// `start` is the entry, or the header of the innermost open loop, whose phis have their values.
    pub(super) fn walk(&mut self, start: usize) -> Lifted<WalkEnds> {
        let header = self.loops.last().map(|open| open.header);
        let (mut pending, mut ends) = (BTreeMap::<usize, Vec<Edge>>::new(), WalkEnds::default());
        let mut edges = self.run_block(start)?;
        loop {
            for edge in edges {
                match header {
                    _ if edge.target == RETURN => ends.exits.push(edge),
                    Some(header) if edge.target == header => ends.latches.push(edge),
                    Some(header) if !self.flow.is_inside(edge.target, header) => ends.exits.extend(self.exit(edge)),
                    _ => pending.entry(self.flow.rank[edge.target]).or_default().push(edge),
                }
            }
            let Some((_, incoming)) = pending.pop_first() else { return Ok(ends) };
            let Edge { target, state, values } = self.join(incoming);
            self.state = state;
            edges = if self.flow.is_header(target) {
                let edges = self.run_loop(target, values);
                edges.map_err(|reason| if self.collects_filter(target) { COLLECTED.into() } else { reason })?
            } else {
                self.set_phis(target, values);
                self.run_block(target)?
            };
        }
    }

    fn collects_filter(&self, header: usize) -> bool {
        let mut names = self.module.callers(self.code.blocks[header].location).map(|function| function.text("name"));
        names.any(|name| name.starts_with("from_iter<") && name.contains("::filter"))
    }

    pub(super) fn set_phis(&mut self, block: usize, values: Vec<Value>) {
        for (phi, value) in self.code.blocks[block].phis.iter().zip(values) {
            self.set_value(phi.result, value);
        }
    }

    fn set_value(&mut self, number: usize, value: Value) {
        self.values[number] = Some(if self.late_wraps.is_empty() { value } else { self.without_wraps(&value) });
    }

    fn run_block(&mut self, number: usize) -> Lifted<Vec<Edge>> {
        let block = &self.code.blocks[number];
        for instruction in &block.instructions {
            self.at = (number, instruction.location);
            self.count_step()?;
            let value = self.run_instruction(instruction)?;
            if let Some(result) = instruction.result {
                self.set_value(result, value);
            }
        }
        self.at = (number, block.location);
        self.count_step()?;
        let always = self.function.exprs.truth(true);
        let arms = match &block.terminator {
            Terminator::Return => {
                return Ok(vec![Edge { target: RETURN, state: self.state.clone(), values: Vec::new() }]);
            }
            Terminator::Unreachable => return Ok(Vec::new()),
            Terminator::Jump(target) => vec![(always, *target)],
            Terminator::Branch(condition, then, otherwise) => {
                let condition = self.value(&Type::Integer(1), condition)?;
                // Dropping a vector tests its capacity.
                if condition == Value::unknown(CAPACITY)
                    && let Some(arm) = self.freeing_arm(*then, *otherwise)
                {
                    return self.branch(vec![(always, arm)]);
                }
                let condition = self.number(&condition, Scalar::Bool)?;
                vec![(condition, *then), (self.not(condition), *otherwise)]
            }
            Terminator::Switch(value, cases, rest) => {
                let (ty, value) = (self.scalar(&value.0)?, self.typed(value)?);
                let (value, mut arms, mut is_other) = (self.number(&value, ty)?, Vec::<Arm>::new(), always);
                for &(case, target) in cases {
                    let case = self.function.exprs.whole(case, self.type_of(value));
                    let is_case = self.compare_integers("eq", value, case)?;
                    let is_not = self.not(is_case);
                    is_other = self.and(is_other, is_not);
                    match arms.iter().position(|arm| arm.1 == target) {
                        Some(known) => arms[known].0 = self.or(arms[known].0, is_case),
                        None => arms.push((is_case, target)),
                    }
                }
                arms.push((self.checked_depth(is_other)?, *rest));
                arms
            }
        };
        self.branch(arms)
    }

    fn run_instruction(&mut self, instruction: &Instruction<'_>) -> Lifted<Value> {
        let site = instruction.result.unwrap_or_default();
        Ok(match &instruction.operation {
            Operation::Load(ty, address) => self.load(ty, address)?,
            Operation::Store(value, address) => self.store(value, address).map(|()| Value::Undefined)?,
            Operation::Alloca(bytes) => self.stack_allocation(site, *bytes),
            Operation::Call { function, ty, arguments } => self.call(site, function, ty, arguments)?,
            Operation::Grow(old) => self.grow(site, old)?,
            Operation::Withheld(reason) => Value::unknown(reason),
            Operation::Unknown(opcode) => return Err(unknown_instruction(opcode)),
            pure => self.compute(pure),
        })
    }

    /// The edge from the block at hand.
    pub(super) fn edge(&mut self, target: usize) -> Lifted<Edge> {
        let mut values = Vec::new();
        for phi in &self.code.blocks[target].phis {
            let incoming = phi.incoming.iter().find(|(_, from)| *from == self.at.0);
            values.push(self.value(&phi.ty, &incoming.ok_or("a phi lacks a value")?.0)?);
        }
        Ok(Edge { target, state: self.state.clone(), values })
    }

    /// Demands that `arm` is not taken.
    pub(super) fn avoid(&mut self, (condition, target): Arm) -> Lifted<()> {
        let opposite = self.not(condition);
        self.demand(opposite).map_err(|reason| match &self.excluded[target] {
            Some(Excluded::Unknown(obstacle)) => obstacle.reason.clone(),
            _ => reason,
        })
    }

    /// Exactly one of `all` is taken.
    fn branch(&mut self, all: Vec<Arm>) -> Lifted<Vec<Edge>> {
        let mut arms = Vec::new();
        for arm in all {
            match self.excluded[arm.1] {
                None => arms.push(arm),
                Some(Excluded::Impossible) => {}
                Some(_) => self.avoid(arm)?,
            }
        }
        for unusual in self.unusual(&arms).into_iter().rev() {
            self.avoid(arms.remove(unusual))?;
        }
        let mut is_other = self.function.exprs.truth(true);
        for at in 0..arms.len() {
            arms[at].0 = if at + 1 == arms.len() { is_other } else { self.usual(arms[at].0)? };
            let opposite = self.not(arms[at].0);
            is_other = self.and(is_other, opposite);
        }
        let mut arms = self.without_exits(arms)?;
        arms.retain(|&(condition, _)| self.function.exprs.integer(condition) != Some(0));
        let mut edges = Vec::new();
        for (at, &(condition, target)) in arms.iter().enumerate() {
            let is_last = at + 1 == arms.len() || self.function.exprs.integer(condition) == Some(1);
            if is_last {
                edges.push(self.edge(target)?);
                break;
            }
            let (outer, opposite) = (self.state.clone(), self.not(condition));
            self.narrow(condition);
            edges.push(self.edge(target)?);
            self.state = outer;
            self.narrow(opposite);
        }
        Ok(edges)
    }

    /// Whether the entry check can test `condition`, and may refuse the calls in which it holds.
    pub(super) fn may_rule_out(&mut self, condition: Expr) -> bool {
        let is_beyond_plans = |node: &Node| match &node.op {
            Op::Holds(margin) => !margin.is_fixed(),
            // A plan's numbers are signed.
            Op::Constant(_) | Op::Parameter(_) => node.ty.is_float() || node.range.1 > i64::MAX.into(),
            Op::And | Op::Or | Op::Not => node.ty != Scalar::Bool,
            op => !matches!(op, Op::Compare(_)),
        };
        match self.calls {
            Calls::Usual => !self.function.is_volatile(condition),
            Calls::UsualOnGpu => {
                let condition = self.positional(condition);
                !self.function.exprs.any([condition], is_beyond_plans)
            }
            _ => false,
        }
    }

    /// The positions of the arms that are better left to the body as written: an early return, and an empty vector.
    fn unusual(&mut self, arms: &[Arm]) -> Vec<usize> {
        let is_first = self.loops.is_empty() && !self.has_looped;
        if arms.len() < 2 || !(is_first || self.is_in_library()) {
            return Vec::new();
        }
        if !arms.iter().all(|arm| self.function.exprs.integer(arm.0).is_none() && self.may_rule_out(arm.0)) {
            return Vec::new();
        }
        let allocates = |block: &usize| {
            self.code.blocks[*block].instructions.iter().any(|instruction| {
                matches!(&instruction.operation, Operation::Call { function, .. }
                    if matches!(known_function(self.module, function), Some(KnownFunction::Allocate { .. })))
            })
        };
        let following: Vec<BTreeSet<_>> = arms.iter().map(|arm| self.flow.following(arm.1, &self.excluded)).collect();
        let count = |test: &dyn Fn(&usize) -> bool| {
            following.iter().map(|blocks| blocks.iter().filter(|it| test(it)).count()).collect::<Vec<_>>()
        };
        let (loops, allocations) = (count(&|&block| self.flow.is_header(block)), count(&allocates));
        let is_exit = |at: usize| self.loops.last().is_some_and(|open| !self.flow.is_inside(arms[at].1, open.header));
        if is_first && loops.iter().any(|&count| count > 0) && loops.contains(&0) {
            return (0..arms.len()).filter(|&at| loops[at] == 0).collect();
        }
        let differ = arms.len() == 2 && following[0].symmetric_difference(&following[1]).any(allocates);
        if !differ || !self.is_in_library() || is_exit(0) || is_exit(1) {
            return Vec::new();
        }
        vec![usize::from((allocations[1], loops[1]) < (allocations[0], loops[0]))]
    }
}
