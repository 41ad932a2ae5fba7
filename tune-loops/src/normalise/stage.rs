//! A stage: `for each point of the spatial axes { folds over the reducing axes; stores }`.
//!
//! No two spatial points touch the same written element, so they may run in any order.

use std::collections::BTreeSet;

use super::dependence::independent;
use super::fuse;
use crate::expr::{Access, Expr, Exprs, Float, MOST_DEPTH, Op, Test};
use crate::ir::{Assignment, Axis, Condition, Function, Statement};
use crate::poly::{Poly, Symbol};

/// The most assignments that unrolling constant inner loops may give.
const MOST_UNROLLED: usize = 128;

/// How the terms of a fold may be regrouped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Combine {
    Sum,
    Product,
    Min,
    Max,
}

#[derive(Clone, Debug)]
pub struct Fold {
    pub init: Expr,
    /// The next value, from [`Op::Accumulator`]s and loads. Loads see memory as it was before the stage.
    pub update: Expr,
    /// `None` if the steps must keep their order.
    pub combine: Option<Combine>,
}

#[derive(Clone, Debug)]
pub struct Stage {
    /// The serial loops around it.
    pub around: Vec<Axis>,
    pub spatial: Vec<Axis>,
    pub reducing: Vec<Axis>,
    pub folds: Vec<Fold>,
    /// All values are computed before any is stored.
    pub stores: Vec<(Access, Expr)>,
    /// The widest type in it, which its vectors have.
    pub float: Float,
}

/// Runs assignments on symbols: the value that each assigned element has so far.
#[derive(Clone, Default)]
struct Memory(Vec<(Access, Expr)>);

impl Memory {
    fn get(&self, access: &Access) -> Option<Expr> {
        self.0.iter().find(|(known, _)| known == access).map(|&(_, value)| value)
    }

    fn set(&mut self, access: &Access, value: Expr) {
        self.0.retain(|(known, _)| known != access);
        self.0.push((access.clone(), value));
    }

    fn run(&mut self, assignments: &[Assignment], exprs: &mut Exprs) -> Option<()> {
        for assignment in assignments {
            let value = exprs.rewrite(assignment.value, |exprs, leaf| self.get(exprs.load(leaf)?));
            (exprs[value].depth <= MOST_DEPTH).then(|| self.set(&assignment.to, value))?;
        }
        Some(())
    }
}

/// The loops that nest with nothing between them, and what the innermost holds.
fn perfect_nest(mut body: &[Statement]) -> (Vec<Axis>, &[Statement]) {
    let mut axes = Vec::new();
    while let [Statement::Loop(axis, inner)] = body {
        axes.push(axis.clone());
        body = inner;
    }
    (axes, body)
}

/// The statements as a flat list, if all their loops are short and of constant length.
fn unrolled(statements: &[Statement], exprs: &mut Exprs) -> Option<Vec<Assignment>> {
    let mut flat = Vec::new();
    for statement in statements {
        match statement {
            Statement::Assign(assignment) => flat.push(assignment.clone()),
            Statement::Loop(axis, body) => {
                let body = unrolled(body, exprs)?;
                let room = (MOST_UNROLLED.saturating_sub(flat.len()) / body.len().max(1)) as i64;
                for step in 0..axis.extent.constant().filter(|&count| count <= room)? {
                    let fix = |index: &Poly| index.at(axis.id, &step.into());
                    flat.extend(body.iter().map(|Assignment { to, value, declares }| Assignment {
                        to: Access { array: to.array, index: fix(&to.index) },
                        value: exprs.reindex(*value, &fix),
                        declares: *declares,
                    }));
                }
            }
        }
    }
    Some(flat)
}

fn declared(assignments: &[Assignment]) -> BTreeSet<usize> {
    assignments.iter().filter(|assignment| assignment.declares).map(|assignment| assignment.to.array).collect()
}

impl Stage {
    pub(super) fn scalar(assignment: &Assignment, around: &[Axis]) -> Self {
        let stores = vec![(assignment.to.clone(), assignment.value)];
        Self { around: around.to_vec(), spatial: vec![], reducing: vec![], folds: vec![], stores, float: Float::F32 }
    }

    /// The stage that does what `nest` does, with what it assumes, if there is one.
    pub(super) fn of_nest(
        nest: &Statement,
        around: &[Axis],
        function: &mut Function,
    ) -> Option<(Self, Vec<Condition>)> {
        let (outer, body) = perfect_nest(std::slice::from_ref(nest));
        let (mut private, mut written) = (BTreeSet::new(), Vec::new());
        nest.each_assignment(&mut |_, assignment| {
            private.extend(assignment.declares.then_some(assignment.to.array));
            written.extend((!private.contains(&assignment.to.array)).then_some(&assignment.to.index));
        });
        let moves = |axis: &Axis| written.iter().any(|index| index.mentions(Symbol::Axis(axis.id)));
        let (spatial, reducing): (Vec<_>, Vec<_>) = outer.into_iter().partition(moves);

        // Either the outer nest reduces, or one loop of the body does, or every loop of the body is unrolled.
        let mut splits = vec![(&body[..0], reducing.clone(), body, &body[..0])];
        if reducing.is_empty() {
            let loops = (0..body.len()).filter(|&at| matches!(body[at], Statement::Loop(..)));
            let around_loop = |at: usize| {
                let (axes, inner) = perfect_nest(&body[at..=at]);
                (&body[..at], axes, inner, &body[at + 1..])
            };
            splits = loops.map(around_loop).chain([(body, Vec::new(), &body[..0], &body[..0])]).collect();
        }
        splits.into_iter().find_map(|(before, reducing, step, after)| {
            let exprs = &mut function.exprs;
            let parts = [unrolled(before, exprs)?, unrolled(step, exprs)?, unrolled(after, exprs)?];
            let (around, spatial) = (around.to_vec(), spatial.clone());
            let mut stage = Self { around, spatial, reducing, folds: vec![], stores: vec![], float: Float::F32 };
            let assumed = stage.assumptions(&parts.concat(), function)?;
            stage.execute(&parts, function)?;
            Some((stage, assumed))
        })
    }

    fn assumptions(&self, assignments: &[Assignment], function: &Function) -> Option<Vec<Condition>> {
        let moves_with = |value: &Poly, axes: &[Axis]| axes.iter().any(|axis| value.mentions(Symbol::Axis(axis.id)));
        if self.axes().any(|axis| moves_with(&axis.extent, &self.spatial) || moves_with(&axis.extent, &self.reducing)) {
            return None;
        }
        let loads = function.exprs.loads(assignments.iter().map(|assignment| assignment.value));
        let targets = || assignments.iter().map(|assignment| &assignment.to);
        let mut assumed = Vec::new();
        for &array in targets().map(|to| to.array).collect::<BTreeSet<_>>().difference(&declared(assignments)) {
            let accesses: Vec<_> = targets().chain(&loads).filter(|access| access.array == array).collect();
            if accesses.iter().any(|access| moves_with(&access.index, &self.reducing)) {
                return None;
            }
            assumed.extend(independent(&accesses, &self.spatial)?);
        }
        Some(assumed)
    }

    fn execute(&mut self, [before, step, after]: &[Vec<Assignment>; 3], function: &mut Function) -> Option<()> {
        let (exprs, mut memory) = (&mut function.exprs, Memory::default());
        memory.run(before, exprs)?;

        let temporary = declared(step);
        let carried = step.iter().map(|assignment| &assignment.to).filter(|to| !temporary.contains(&to.array));
        let carried: BTreeSet<_> = carried.collect();
        let mut inits = Vec::new();
        for (number, &access) in carried.iter().enumerate() {
            let element = function.arrays[access.array].element;
            inits.push(memory.get(access).unwrap_or_else(|| exprs.make(Op::Load(access.clone()), &[], element)));
            memory.set(access, exprs.make(Op::Accumulator(number), &[], element));
        }
        let mut stepped = memory.clone();
        stepped.run(step, exprs)?;
        for (access, init) in carried.into_iter().zip(inits) {
            self.folds.push(Fold { init, update: stepped.get(access)?, combine: None });
        }

        memory.run(after, exprs)?;
        let private = &declared(before) | &declared(after);
        self.stores = memory.0.into_iter().filter(|(access, _)| !private.contains(&access.array)).collect();
        if self.folds.is_empty() {
            self.reducing.clear();
        }
        (!self.stores.is_empty()).then_some(())
    }

    /// Simplifies the axes, and works out what scheduling needs to know.
    pub(super) fn finish(&mut self, function: &mut Function) {
        fuse::axes(self, &mut function.exprs);
        let exprs = &function.exprs;
        self.float =
            exprs.reachable(self.roots()).into_iter().map(|expr| exprs[expr].float).max().unwrap_or(Float::F32);
        for (number, fold) in self.folds.iter_mut().enumerate() {
            fold.combine = [Combine::Sum, Combine::Product, Combine::Min, Combine::Max]
                .into_iter()
                .find(|&combine| regroups(exprs, fold.update, number, combine));
        }
        // Schedules name axes, so the names must differ, from each other and from the word for no axis.
        let mut taken = vec!["none".to_owned()];
        for axis in self.spatial.iter_mut().chain(&mut self.reducing) {
            while taken.contains(&axis.name) {
                axis.name.push('\'');
            }
            taken.push(axis.name.clone());
        }
    }

    /// The spatial axes, then the reducing ones. Schedules refer to axes by their position here.
    pub fn axes(&self) -> impl Iterator<Item = &Axis> {
        self.spatial.iter().chain(&self.reducing)
    }

    pub fn axis(&self, position: usize) -> &Axis {
        self.spatial.get(position).unwrap_or_else(|| &self.reducing[position - self.spatial.len()])
    }

    pub fn updates(&self) -> impl Iterator<Item = Expr> {
        self.folds.iter().map(|fold| fold.update)
    }

    /// What is evaluated once for each spatial point.
    pub fn ends(&self) -> impl Iterator<Item = Expr> {
        self.folds.iter().map(|fold| fold.init).chain(self.stores.iter().map(|&(_, value)| value))
    }

    pub fn roots(&self) -> impl Iterator<Item = Expr> {
        self.updates().chain(self.ends())
    }

    pub fn writes(&self, array: usize) -> bool {
        self.stores.iter().any(|(access, _)| access.array == array)
    }

    /// Replaces every expression by what `change` makes of it.
    pub(super) fn map(&mut self, mut change: impl FnMut(Expr) -> Expr) {
        for fold in &mut self.folds {
            (fold.init, fold.update) = (change(fold.init), change(fold.update));
        }
        self.stores.iter_mut().for_each(|(_, value)| *value = change(*value));
    }

    pub(super) fn reindex(&mut self, exprs: &mut Exprs, change: &dyn Fn(&Poly) -> Poly) {
        self.map(|expr| exprs.reindex(expr, change));
        self.stores.iter_mut().for_each(|(access, _)| access.index = change(&access.index));
    }
}

/// Whether `expr` is accumulator `number`, combined once with terms that use no accumulator.
pub(super) fn regroups(exprs: &Exprs, expr: Expr, number: usize, combine: Combine) -> bool {
    let is_term =
        |expr: Expr| !exprs.reachable([expr]).iter().any(|&part| matches!(exprs[part].op, Op::Accumulator(_)));
    let leads = |chain: Expr, term: Expr| is_term(term) && regroups(exprs, chain, number, combine);
    match (&exprs[expr].op, combine, &exprs[expr].operands[..]) {
        (&Op::Accumulator(found), ..) => found == number,
        (Op::Add, Combine::Sum, &[a, b]) | (Op::Mul, Combine::Product, &[a, b]) => leads(a, b) || leads(b, a),
        // A comparison keeps a NaN that `min` would replace, so the two do not mix.
        (Op::Min, Combine::Min, &[a, b]) | (Op::Max, Combine::Max, &[a, b]) => [(a, b), (b, a)]
            .into_iter()
            .any(|(chain, term)| !matches!(exprs[chain].op, Op::Select(_)) && leads(chain, term)),
        (Op::Sub, Combine::Sum, &[a, b]) => leads(a, b),
        (Op::MulAdd, Combine::Sum, &[a, b, c]) => is_term(a) && leads(c, b),
        // `if x < best { best = x }` skips a NaN term, as `min` does. With the branches swapped it would not.
        (Op::Select(Test::Less | Test::AtMost), Combine::Min, &[term, chain, then, otherwise])
        | (Op::Select(Test::Less | Test::AtMost), Combine::Max, &[chain, term, then, otherwise]) => {
            (then, otherwise) == (term, chain) && !matches!(exprs[chain].op, Op::Min | Op::Max) && leads(chain, term)
        }
        _ => false,
    }
}
