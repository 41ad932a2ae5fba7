//! The variables for the values that a loop carries as data, and for those that are needed after it.

use tune_loops::expr::{Access, Expr, Op, Test};
use tune_loops::ir::{Assignment, Statement, Storage};

use super::reasons::Lifted;
use super::state::{Base, Edge, LiftingPass, LoopGuess, Motion, PathState, Value};

fn assignment(to: &Access, value: Expr, declares: bool) -> Statement {
    Statement::Assign(Assignment { to: to.clone(), value, declares })
}

impl LiftingPass<'_> {
    /// A variable for each value that is carried as data.
    pub(super) fn declare_variables(
        &mut self,
        header: usize,
        guess: &LoopGuess,
        entry: &PathState,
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

    /// Replaces each of `values` that has one of `variables` by what that holds.
    pub(super) fn read_variables(&mut self, guess: &LoopGuess, variables: &[Option<Access>], values: &mut [Value]) {
        for (at, variable) in variables.iter().enumerate() {
            let Some(variable) = variable else { continue };
            let number = self.make(Op::Load(variable.clone()), &[], self.function.arrays[variable.array].element);
            values[at] = self.of_variable(&guess.carried[at], number);
        }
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
        if !is_extreme {
            return value;
        }
        let Some(test) = exprs.reachable(others.to_vec()).into_iter().find(is_of_both) else {
            return value;
        };
        let (lesser, greater) = (exprs[test].operands[0], exprs[test].operands[1]);
        if node.op == Op::Min { self.select(test, lesser, greater) } else { self.select(test, greater, lesser) }
    }

    /// What still has the latest value of `expr` after the innermost loop.
    pub(super) fn kept(&mut self, expr: Expr) -> Expr {
        let (axis, first_array) = (self.run().axis.id, self.run().first_array);
        let is_outer =
            |load: &Access| load.array < first_array && self.function.arrays[load.array].storage == Storage::Variable;
        let exprs = &self.function.exprs;
        if exprs[expr].reads && !exprs.moves_with(expr, axis) && exprs.loads([expr]).iter().all(is_outer) {
            return expr;
        }
        self.last_value(expr)
    }

    /// The latest value of `expr`, as a variable that is zero if the innermost loop is empty.
    pub(super) fn last_value(&mut self, expr: Expr) -> Expr {
        let ty = self.type_of(expr);
        let (variable, zero) = (self.function.new_variable("a last value", ty), self.function.exprs.whole(0, ty));
        self.run().preamble.push(assignment(&variable, zero, true));
        self.block.push(assignment(&variable, expr, false));
        self.make(Op::Load(variable), &[], ty)
    }

    /// `edge` with what `afterwards` makes of each number that the loop has computed.
    pub(super) fn after_loop(&mut self, edge: Edge, afterwards: &dyn Fn(&mut Self, Expr) -> Expr) -> Edge {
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
        Edge { target: edge.target, state: PathState { stack, ..entry }, values }
    }
}
