//! Turns a nest of loops into a stage, by running its assignments on symbols.

use std::collections::BTreeSet;

use super::dependence::{disentangle, independent};
use super::stage::{Fold, Stage, perfect_nest};
use super::{Exactness, Normaliser, combine, fuse, lanes};
use crate::expr::{Access, Expr, Exprs, MAX_DEPTH, Op};
use crate::ir::{ArrayId, Assignment, Axis, Condition, Function, Statement};
use crate::poly::Poly;
use crate::scalar::Scalar;

/// The most assignments that unrolling constant inner loops may give.
const MAX_UNROLLED: usize = 128;
/// A form that splits loops leaves one of this length whole, for vectors to run along.
const MIN_KEPT_WHOLE: i64 = 16;

/// Runs assignments on symbols: the value that each assigned element has so far.
#[derive(Clone, Default)]
struct SymbolicMemory(Vec<(Access, Expr)>);

impl SymbolicMemory {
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
            if exprs[value].depth > MAX_DEPTH {
                return None;
            }
            self.set(&assignment.to, value);
        }
        Some(())
    }
}

/// The statements as a flat list, if all their loops are of constant length, and none is longer than `longest`.
pub(super) fn unrolled(
    statements: &[Statement],
    longest: i64,
    max_count: usize,
    exprs: &mut Exprs,
) -> Option<Vec<Assignment>> {
    let mut flat = Vec::new();
    for statement in statements {
        match statement {
            Statement::Assign(assignment) => flat.push(assignment.clone()),
            Statement::Loop(axis, body) => {
                let count = axis.extent.constant().filter(|&count| count <= longest)?;
                let body = unrolled(body, longest, max_count, exprs)?;
                let room = (max_count.saturating_sub(flat.len()) / body.len().max(1)) as i64;
                if count > room {
                    return None;
                }
                for step in 0..count {
                    let fix = |index: &Poly| index.at(axis.id, &step.into());
                    flat.extend(body.iter().map(|Assignment { to, value, declares }| Assignment {
                        to: Access { array: to.array, index: fix(&to.index) },
                        value: exprs.reindex(*value, &fix),
                        declares: *declares,
                    }));
                }
            }
            _ => return None,
        }
    }
    Some(flat)
}

fn declared(assignments: &[Assignment]) -> BTreeSet<ArrayId> {
    assignments.iter().filter(|assignment| assignment.declares).map(|assignment| assignment.to.array).collect()
}

impl Normaliser {
    /// The stage that does what `nest` does, with what it assumes, if there is one.
    pub(super) fn stage(&mut self, nest: &Statement) -> Option<(Stage, Vec<Condition>)> {
        self.stage_with_subtotals(nest).or_else(|| self.plain_stage(nest))
    }

    pub(super) fn plain_stage(&mut self, nest: &Statement) -> Option<(Stage, Vec<Condition>)> {
        self.stage_until(nest, None)
    }

    /// The same, where a reducing loop has no more effect once `flag` is set.
    pub(super) fn stage_until(&mut self, nest: &Statement, flag: Option<&Access>) -> Option<(Stage, Vec<Condition>)> {
        let (outer, body) = perfect_nest(std::slice::from_ref(nest));
        let (mut private, mut written) = (BTreeSet::new(), Vec::new());
        nest.each_assignment(&mut |_, assignment| {
            private.extend(assignment.declares.then_some(assignment.to.array));
            written.extend((!private.contains(&assignment.to.array)).then_some(&assignment.to.index));
        });
        let moves = |axis: &Axis| written.iter().any(|index| index.moves_with(axis.id));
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
            // A short loop that only picks among a fold's accumulators is unrolled inside it.
            for at in 0..body.len() {
                let (axes, inner) = perfect_nest(&body[at..=at]);
                if let (Statement::Loop(first, rest), [_, _, ..]) = (&body[at], &axes[..])
                    && !inner.is_empty()
                {
                    splits.push((&body[..at], vec![first.clone()], rest, &body[at + 1..]));
                }
            }
        }
        let longest = if self.recipe.strip.is_some() { MIN_KEPT_WHOLE - 1 } else { i64::MAX };
        splits.into_iter().find_map(|(before, reducing, step, after)| {
            let mut flat = |part| unrolled(part, longest, MAX_UNROLLED, &mut self.function.exprs);
            let mut parts = [flat(before)?, flat(step)?, flat(after)?];
            let mut stage = Stage { spatial: spatial.clone(), reducing, ..Stage::empty(&self.around) };
            let assumed = stage.assumptions(&mut parts, &mut self.function)?;
            stage.execute(&parts, flag, &mut self.function)?;
            Some((stage, assumed))
        })
    }
}

/// Whether a store puts back what is there.
fn is_idle_store((to, value): &(Access, Expr), exprs: &Exprs) -> bool {
    exprs.load(*value) == Some(to)
}

impl Stage {
    fn assumptions(&self, parts: &mut [Vec<Assignment>; 3], function: &mut Function) -> Option<Vec<Condition>> {
        if self.axes().any(|axis| self.axes().any(|other| axis.extent.moves_with(other.id))) {
            return None;
        }
        let assignments = parts.concat();
        let (loads, private) = (function.exprs.loads(assignments.iter().map(|it| it.value)), declared(&assignments));
        let targets = || assignments.iter().map(|assignment| &assignment.to);
        let mut assumed = Vec::new();
        for array in targets().map(|to| to.array).collect::<BTreeSet<_>>() {
            let accesses: Vec<_> = targets().chain(&loads).filter(|access| access.array == array).collect();
            if private.contains(&array) {
                // It becomes so many values, which takes knowing which element each access means.
                if accesses.iter().any(|access| access.index.constant().is_none()) {
                    return None;
                }
                continue;
            }
            let stays =
                accesses.iter().all(|access| self.reducing.iter().all(|axis| !access.index.moves_with(axis.id)));
            let plainly = stays.then(|| independent(&accesses, &self.spatial)).flatten();
            assumed.extend(plainly.or_else(|| disentangle(self, array, parts, function))?);
        }
        Some(assumed)
    }

    fn execute(
        &mut self,
        [before, step, after]: &[Vec<Assignment>; 3],
        flag: Option<&Access>,
        function: &mut Function,
    ) -> Option<()> {
        let (exprs, mut memory) = (&mut function.exprs, SymbolicMemory::default());
        memory.run(before, exprs)?;

        let temporary = declared(step);
        let carried = step.iter().map(|assignment| &assignment.to).filter(|to| !temporary.contains(&to.array));
        let carried: BTreeSet<_> = carried.collect();
        self.finished = carried.iter().position(|&access| Some(access) == flag);
        let mut inits = Vec::new();
        for (number, &access) in carried.iter().enumerate() {
            let element = function.arrays[access.array].element;
            inits.push(memory.get(access).unwrap_or_else(|| exprs.make(Op::Load(access.clone()), &[], element)));
            memory.set(access, exprs.make(Op::Accumulator(number), &[], element));
        }
        let mut stepped = memory.clone();
        stepped.run(step, exprs)?;
        for (access, init) in carried.into_iter().zip(inits) {
            self.folds.push(Fold { init, update: stepped.get(access)?, combine: None, has_subtotals: false });
        }

        memory.run(after, exprs)?;
        let private = &declared(before) | &declared(after);
        self.stores = memory.0.into_iter().filter(|(access, _)| !private.contains(&access.array)).collect();
        if self.folds.is_empty() {
            self.reducing.clear();
        }
        (!self.stores.is_empty()).then_some(())
    }

    /// Drops folds that never change, and stores of what is there already.
    pub(super) fn drop_idle_parts(&mut self, exprs: &mut Exprs) {
        if self.idle_folds(exprs) == self.folds.len() {
            let folds = std::mem::take(&mut self.folds);
            self.reducing.clear();
            self.finished = None;
            self.map(|root| {
                exprs.rewrite(root, |exprs, leaf| {
                    if let Op::Accumulator(number) = exprs[leaf].op { Some(folds[number].init) } else { None }
                })
            });
        }
        // Another store may be to the same element.
        let stores = self.stores.clone();
        let is_alone = |to: &Access| stores.iter().filter(|store| store.0.array == to.array).count() == 1;
        let is_idle = |store: &_| is_idle_store(store, exprs);
        self.stores.retain(|store| {
            !is_idle(store)
                || !(is_alone(&store.0) || stores.iter().all(|it| it.0.array != store.0.array || is_idle(it)))
        });
    }

    /// How many folds leave their accumulator as it is.
    fn idle_folds(&self, exprs: &Exprs) -> usize {
        self.folds.iter().enumerate().filter(|&(number, fold)| exprs[fold.update].op == Op::Accumulator(number)).count()
    }

    /// Simplifies the axes, and works out what scheduling needs to know.
    pub(super) fn finish(&mut self, function: &mut Function, exactness: Exactness) {
        if self.sweep.is_some() {
            return self.name_axes();
        }
        fuse::axes(self, function);
        self.exactness = exactness;
        let (lane, assumed) =
            if self.axes().next().is_some() { lanes::width(self, function) } else { (Scalar::F64, Vec::new()) };
        self.lane = lane;
        function.assume(assumed);
        // A store or a fold whose guard has turned out false puts back what it read, perhaps from beyond the slice.
        self.has_guards = self.tests_positions(&function.exprs)
            || self.stores.iter().any(|store| is_idle_store(store, &function.exprs))
            || self.idle_folds(&function.exprs) > 0;
        let (copy, mut assumed) = (self.clone(), Vec::new());
        let mut is_small =
            |expr| lanes::smallness(expr, &copy, function).map(|conditions| assumed.extend(conditions)).is_some();
        combine::classify(self, &function.exprs, exactness, &mut is_small);
        function.assume(assumed);
        self.name_axes();
    }

    /// Schedules name axes, so the names must differ, from each other and from the word for no axis.
    fn name_axes(&mut self) {
        let mut taken = vec!["none".to_owned()];
        for axis in self.spatial.iter_mut().chain(&mut self.reducing) {
            while taken.contains(&axis.name) {
                axis.name.push('\'');
            }
            taken.push(axis.name.clone());
        }
    }
}
