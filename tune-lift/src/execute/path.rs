//! The conditions under which a point of the body is reached, and how they are joined where branches meet.

use std::collections::{BTreeMap, BTreeSet};

use tune_loops::Scalar;
use tune_loops::expr::{Expr, Op};
use tune_loops::ir::Reached;
use tune_loops::poly::Poly;

use super::state::{Edge, LiftingPass, PathState};

/// More facts would make proofs slow, and without them a proof is only stricter.
const MAX_FACTS: usize = 8;
/// Deciding a formula takes time that doubles with each of its tests.
const MAX_ATOMS: usize = 10;

impl LiftingPass<'_> {
    pub(super) fn not(&mut self, condition: Expr) -> Expr {
        self.make(Op::Not, &[condition], Scalar::Bool)
    }

    pub(super) fn and(&mut self, a: Expr, b: Expr) -> Expr {
        self.make(Op::And, &[a, b], Scalar::Bool)
    }

    pub(super) fn or(&mut self, a: Expr, b: Expr) -> Expr {
        self.make(Op::Or, &[a, b], Scalar::Bool)
    }

    pub(super) fn all(&mut self, conditions: &[Expr]) -> Expr {
        let always = self.function.exprs.truth(true);
        conditions.iter().fold(always, |all, &condition| self.and(all, condition))
    }

    pub(super) fn select(&mut self, condition: Expr, then: Expr, otherwise: Expr) -> Expr {
        let opposite = self.not(condition);
        for (condition, variable, first) in [(condition, then, otherwise), (opposite, otherwise, then)] {
            // A loop that is not reached leaves its variable as it was.
            let Some((_, needed)) = self.carried_variables.get(&variable).filter(|known| known.0 == first) else {
                continue;
            };
            if self.function.exprs.conjuncts(condition).iter().all(|conjunct| needed.contains(conjunct)) {
                return variable;
            }
        }
        let (ty, exprs) = (self.type_of(then), &self.function.exprs);
        match (ty, exprs.integer(then), exprs.integer(otherwise)) {
            _ if then == otherwise => then,
            (Scalar::Bool, Some(1), _) => self.or(condition, otherwise),
            (Scalar::Bool, _, Some(0)) => self.and(condition, then),
            (Scalar::Bool, Some(0), _) => self.and(opposite, otherwise),
            (Scalar::Bool, _, Some(1)) => self.or(opposite, then),
            _ => self.make(Op::Select, &[condition, then, otherwise], ty),
        }
    }

    /// Whether this point is reached.
    pub(super) fn taken(&mut self) -> Expr {
        self.all(&self.state.conditions.clone())
    }

    /// The conditions that lead here, each as small as it can be.
    fn conjuncts(&mut self) -> Vec<Expr> {
        self.state.conditions.iter().flat_map(|&condition| self.function.exprs.conjuncts(condition)).collect()
    }

    /// True wherever this point is reached, and made of memory that never changes, so that it can be tested beforehand.
    pub(super) fn seen(&mut self) -> Expr {
        let mut conjuncts = self.conjuncts();
        conjuncts.retain(|&conjunct| !self.function.is_volatile(conjunct));
        self.all(&conjuncts)
    }

    /// The tests of positions that lead here.
    pub(super) fn facts(&mut self) -> Vec<Poly> {
        let margins = self.conjuncts().into_iter().filter_map(|conjunct| self.margin(conjunct));
        margins.filter(|margin| !margin.has_data()).take(MAX_FACTS).collect()
    }

    pub(super) fn margin(&self, condition: Expr) -> Option<Poly> {
        if let Op::Holds(margin) = &self.function.exprs[condition].op { Some(margin.clone()) } else { None }
    }

    /// `None` if this point is always reached.
    pub(super) fn guard(&mut self) -> Option<Reached> {
        let taken = self.taken();
        let without_loads = (!self.function.exprs[taken].reads).then_some(taken);
        (!self.state.conditions.is_empty()).then_some(Reached { taken, without_loads })
    }

    /// Goes on only where `condition` holds.
    pub(super) fn narrow(&mut self, condition: Expr) {
        if self.function.exprs.integer(condition) != Some(1) {
            self.state.conditions.push(condition);
            self.learn(condition);
        }
    }

    /// Notes that `condition` holds here.
    pub(super) fn learn(&mut self, condition: Expr) {
        for conjunct in self.function.exprs.conjuncts(condition) {
            if let Some(margin) = self.margin(conjunct) {
                self.state.learn(&margin);
            }
        }
    }

    /// Whether `formula` is true whatever its tests give.
    pub(super) fn is_tautology(&mut self, formula: Expr) -> bool {
        let (mut atoms, mut open, mut seen) = (Vec::new(), vec![formula], BTreeSet::new());
        while let Some(expr) = open.pop() {
            let node = &self.function.exprs[expr];
            match node.op {
                _ if !seen.insert(expr) => {}
                Op::And | Op::Or | Op::Not => open.extend(&node.operands),
                Op::Constant(_) => {}
                _ => atoms.push((expr, self.not(expr))),
            }
        }
        let mut distinct = Vec::<(Expr, Expr)>::new();
        for (atom, opposite) in atoms {
            if distinct.iter().all(|known| known.0 != opposite) {
                distinct.push((atom, opposite));
            }
        }
        let exprs = &self.function.exprs;
        let is_true = |assignment: usize| {
            let mut truths = BTreeMap::new();
            for (bit, &(atom, opposite)) in distinct.iter().enumerate() {
                truths.extend([(atom, assignment >> bit & 1 == 1), (opposite, assignment >> bit & 1 == 0)]);
            }
            for &expr in &seen {
                let mut operands = exprs[expr].operands.iter().map(|operand| truths[operand]);
                let truth = match exprs[expr].op {
                    Op::And => operands.all(|truth| truth),
                    Op::Or => operands.any(|truth| truth),
                    Op::Not => !operands.all(|truth| truth),
                    Op::Constant(bits) => bits != 0,
                    _ => continue,
                };
                truths.insert(expr, truth);
            }
            truths[&formula]
        };
        distinct.len() <= MAX_ATOMS && (0..1 << distinct.len()).all(is_true)
    }

    /// One edge in place of `edges`, of which at most one is taken.
    pub(super) fn join(&mut self, mut edges: Vec<Edge>) -> Edge {
        if edges.len() == 1 {
            return edges.remove(0);
        }
        let first = edges[0].state.conditions.clone();
        let is_shared = |&at: &usize| edges.iter().all(|edge| edge.state.conditions.get(at) == Some(&first[at]));
        let shared = (0..first.len()).take_while(is_shared).count();
        // Edges that parted last are joined first, so that each choice has the condition of its own branch.
        let (ours, theirs): (Vec<_>, Vec<_>) = edges.into_iter().enumerate().partition(|(at, edge)| {
            *at == 0 || (shared < first.len() && edge.state.conditions.get(shared) == first.get(shared))
        });
        let [a, b] = [ours, theirs].map(|group| self.join(group.into_iter().map(|(_, edge)| edge).collect()));

        let rests = [&a, &b].map(|edge| edge.state.conditions[shared..].to_vec());
        let [rest_a, rest_b] = [self.all(&rests[0]), self.all(&rests[1])];
        let has_parted = matches!((rests[0].first(), rests[1].first()), (Some(&x), Some(&y)) if self.not(x) == y);
        let condition = if has_parted { rests[0][0] } else { rest_a };
        let either = self.or(rest_a, rest_b);

        let mut conditions = first[..shared].to_vec();
        if !self.is_tautology(either) {
            conditions.push(either);
        }
        let lesser = |(value, least): (&Poly, &i64)| Some((value.clone(), *least.min(b.state.least.get(value)?)));
        let least = a.state.least.iter().filter_map(lesser).collect();
        let stack = self.merged_stacks(condition, &a.state.stack, &b.state.stack);
        let values = a.values.iter().zip(&b.values).map(|(a, b)| self.merged(condition, a, b)).collect();
        let (mut indices, mut cursors) = (a.state.indices, a.state.cursors);
        indices.retain(|expr, index| b.state.indices.get(expr) == Some(index));
        cursors.retain(|expr, cursor| b.state.cursors.get(expr) == Some(cursor));
        Edge { target: a.target, state: PathState { conditions, least, stack, indices, cursors }, values }
    }
}
