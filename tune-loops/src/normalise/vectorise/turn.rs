//! One turn of an innermost loop, as the values that it computes from the state at its start.

use std::collections::BTreeSet;

use crate::expr::{Access, Expr, Exprs, MAX_DEPTH, Op};
use crate::ir::{ArrayId, Assignment, Axis, Condition, Function, Statement, declared};
use crate::normalise::overlap::Overlap;
use crate::poly::Poly;
use crate::scalar::Scalar;

/// The most statements that writing out constant inner loops may give.
const MAX_STATEMENTS: usize = 160;
/// A longer constant loop gets vectors of its own.
const MAX_UNROLLED: i64 = 8;

/// A value that one turn hands to the next.
#[derive(Clone)]
pub struct Carried {
    /// The variable or the element that holds it before and after the loop, if any does.
    pub home: Option<Access>,
    pub init: Expr,
    pub update: Expr,
}

#[derive(Clone)]
pub struct Turn {
    pub axis: Axis,
    pub around: Vec<Axis>,
    /// [`Op::Accumulator`] names these.
    pub carried: Vec<Carried>,
    pub binds: Vec<(ArrayId, Expr)>,
    pub stores: Vec<(Access, Expr)>,
    /// Where the turn takes any exit. The other values hold only where it does not.
    pub exit: Option<Expr>,
    pub assumed: Vec<Condition>,
}

/// `statements` with their short constant loops written out, if there are no others.
fn flattened(statements: &[Statement], exprs: &mut Exprs) -> Option<Vec<Statement>> {
    let mut flat = Vec::new();
    for statement in statements {
        let Statement::Loop(axis, body) = statement else {
            flat.push(statement.clone());
            continue;
        };
        let is_plain = !statement.any(&|inner| matches!(inner, Statement::Leave(..) | Statement::Bind(_)));
        for step in 0..axis.extent.constant().filter(|&count| count <= MAX_UNROLLED && is_plain)? {
            let mut copy = body.clone();
            copy.iter_mut().for_each(|inner| inner.fix(axis.id, &step.into(), exprs));
            flat.extend(flattened(&copy, exprs)?);
        }
    }
    (flat.len() <= MAX_STATEMENTS).then_some(flat)
}

impl Turn {
    /// `None` if the body has loops, or if it cannot be told which accesses of one turn meet.
    pub fn new(axis: &Axis, body: &[Statement], around: &[Axis], function: &mut Function) -> Option<Self> {
        let statements = flattened(body, &mut function.exprs)?;
        let (private, mut targets, mut accesses) = (declared(&statements), BTreeSet::new(), BTreeSet::new());
        for statement in &statements {
            statement.each_assignment(&mut |_, Assignment { to, value, .. }| {
                targets.insert(to.clone());
                accesses.extend(function.exprs.loads([*value]).into_iter().chain([to.clone()]));
            });
        }
        if accesses.iter().any(|access| private.contains(&access.array) && access.index.constant().is_none()) {
            return None;
        }
        let (carried, binds, stores, exit, assumed) = Default::default();
        let mut turn = Self { axis: axis.clone(), around: around.to_vec(), carried, binds, stores, exit, assumed };
        let is_home = |to: &&Access| !private.contains(&to.array) && !to.index.moves_with(axis.id);
        let (homes, mut memory) = (Vec::from_iter(targets.iter().filter(is_home)), Vec::new());
        for (number, &home) in homes.iter().enumerate() {
            for other in accesses.iter().filter(|other| other.array == home.array && *other != home) {
                turn.keep_apart(&home.index, &other.index, false, function)?;
            }
            let ty = function.arrays[home.array].element;
            memory.push((home.clone(), function.exprs.make(Op::Accumulator(number), &[], ty)));
        }
        for statement in &statements {
            turn.run(statement, &mut memory, function)?;
        }
        let exprs = &mut function.exprs;
        let stays = turn.exit.map(|exit| exprs.make(Op::Not, &[exit], Scalar::Bool));
        for (_, value) in &mut memory {
            *value = stays.map_or(*value, |stays| exprs.assuming(*value, stays));
        }
        for home in homes {
            let (_, update) = memory.remove(memory.iter().position(|known| known.0 == *home)?);
            let init = exprs.make(Op::Load(home.clone()), &[], exprs[update].ty);
            turn.carried.push(Carried { home: Some(home.clone()), init, update });
        }
        turn.stores = memory.into_iter().filter(|(to, _)| !private.contains(&to.array)).collect();
        Some(turn)
    }

    fn run(&mut self, statement: &Statement, memory: &mut Vec<(Access, Expr)>, function: &mut Function) -> Option<()> {
        let (Statement::Assign(it) | Statement::Leave(it, _) | Statement::Bind(it)) = statement else { return None };
        for load in function.exprs.loads([it.value]) {
            let later = memory.iter().rev().take_while(|(stored, _)| *stored != load);
            for (stored, _) in later.filter(|(stored, _)| stored.array == load.array) {
                self.keep_apart(&stored.index, &load.index, true, function)?;
            }
        }
        let exprs = &mut function.exprs;
        let value = exprs.rewrite(it.value, |exprs, leaf| {
            let load = exprs.load(leaf)?;
            memory.iter().find(|(stored, _)| stored == load).map(|known| known.1)
        });
        match statement {
            Statement::Leave(..) => {
                self.exit = Some(self.exit.map_or(value, |earlier| exprs.make(Op::Or, &[earlier, value], Scalar::Bool)))
            }
            Statement::Bind(_) => self.binds.push((it.to.array, value)),
            _ => {}
        }
        memory.retain(|(stored, _)| *stored != it.to);
        memory.push((it.to.clone(), value));
        (exprs[value].depth < MAX_DEPTH / 2).then_some(())
    }

    /// Where `ours` in one turn equals `theirs` in another, whose counter is primed.
    pub fn overlap(&self, ours: &Poly, theirs: &Poly, function: &Function) -> Overlap {
        let own = std::slice::from_ref(&self.axis);
        Overlap::new(function, &self.around, (own, ours), (own, theirs))
    }

    /// Makes sure that two indices differ, within one turn or in any two. `None` if they may not.
    pub fn keep_apart(&mut self, a: &Poly, b: &Poly, is_same_turn: bool, function: &Function) -> Option<()> {
        let is_decided = is_same_turn || !a.moves_with(self.axis.id);
        if let Some(gap) = (a - b).constant().filter(|_| is_decided) {
            return (gap != 0).then_some(());
        }
        let overlap = match is_same_turn {
            true => Overlap::new(function, &self.loops(), (&[], a), (&[], b)),
            false => self.overlap(a, b, function),
        };
        (!overlap.is_possible(&[])).then(|| self.assumed.extend(overlap.assumed))
    }

    pub fn loops(&self) -> Vec<Axis> {
        self.around.iter().chain([&self.axis]).cloned().collect()
    }

    pub fn roots(&self) -> Vec<Expr> {
        let values = self.binds.iter().map(|bind| bind.1).chain(self.stores.iter().map(|store| store.1));
        values.chain(self.carried.iter().map(|one| one.update)).chain(self.exit).collect()
    }

    /// Replaces each of its [roots](Self::roots) by what `change` makes of it.
    pub fn map(&mut self, mut change: impl FnMut(Expr) -> Expr) {
        let values = self.binds.iter_mut().map(|bind| &mut bind.1).chain(self.stores.iter_mut().map(|it| &mut it.1));
        for value in values.chain(self.carried.iter_mut().map(|one| &mut one.update)).chain(&mut self.exit) {
            *value = change(*value);
        }
    }
}
