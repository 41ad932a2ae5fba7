//! Splits one loop around several statements into one loop around each, and finds loops that carry no dependence.

use std::collections::{BTreeMap, BTreeSet};

use super::Normaliser;
use super::dependence::{Shape, distinct, origin, shape};
use super::overlap::{Overlap, primed};
use crate::expr::{Access, Exprs};
use crate::ir::{ArrayId, Axis, Condition, Function, Statement, Storage, declared};
use crate::poly::{Poly, Symbol};

/// One access, with the loops around it within its statement.
#[derive(PartialEq)]
struct Use {
    statement: usize,
    loops: Vec<Axis>,
    index: Poly,
    is_written: bool,
}

/// Those of `loops` that `index` depends on. A fold over the others stores its element even if they are empty.
fn loops_moving(loops: &[&Axis], index: &Poly) -> Vec<Axis> {
    let mut kept = Vec::<Axis>::new();
    for &axis in loops.iter().rev() {
        if index.moves_with(axis.id) || kept.iter().any(|inner| inner.extent.moves_with(axis.id)) {
            kept.insert(0, axis.clone());
        }
    }
    kept
}

/// Each access of `statements`, with the loops around it among them and whether it is written.
pub(super) fn accesses(statements: &[Statement], exprs: &Exprs) -> Vec<(Access, Vec<Axis>, bool)> {
    let mut all = Vec::new();
    for statement in statements {
        statement.each_assignment(&mut |loops, assignment| {
            let loads = exprs.loads([assignment.value]).into_iter().filter(|load| *load != assignment.to);
            let own = loads.map(|load| (load, false)).chain([(assignment.to.clone(), true)]);
            all.extend(own.map(|(access, is_written)| (access, loops.iter().copied().cloned().collect(), is_written)));
        });
    }
    all
}

/// The uses of each array that `statements` write.
fn uses(statements: &[Statement], function: &Function) -> BTreeMap<ArrayId, Vec<Use>> {
    let mut uses = BTreeMap::<ArrayId, Vec<Use>>::new();
    for (position, statement) in statements.iter().enumerate() {
        statement.each_assignment(&mut |loops, assignment| {
            for access in function.exprs.loads([assignment.value]).iter().chain([&assignment.to]) {
                let is_written = *access == assignment.to;
                let loops = if is_written {
                    loops_moving(loops, &access.index)
                } else {
                    loops.iter().copied().cloned().collect()
                };
                let (found, known) = (
                    Use { statement: position, loops, index: access.index.clone(), is_written },
                    uses.entry(access.array).or_default(),
                );
                known.extend((!known.contains(&found)).then_some(found));
            }
        });
    }
    uses.retain(|_, uses| uses.iter().any(|it| it.is_written));
    uses
}

impl Normaliser {
    /// What must be checked for no iteration of `axis` to touch at `early` what a later one touches at `late`.
    fn never_meet(&self, axis: &Axis, early: &Use, late: &Use) -> Option<Vec<Condition>> {
        if !early.is_written && !late.is_written {
            return Some(Vec::new());
        }
        let [ours, theirs] = [early, late].map(|it| [std::slice::from_ref(axis), &it.loops].concat());
        let overlap = Overlap::new(&self.function, &self.around, (&ours, &early.index), (&theirs, &late.index));
        (!overlap.is_possible(&[&(&primed(axis) - &Poly::axis(axis.id)) + -1])).then_some(overlap.assumed)
    }

    /// What must be checked for the loop's iterations to run in any order, or else what stands in the way, in words.
    pub(super) fn independence(&self, axis: &Axis, body: &[Statement]) -> Result<Vec<Condition>, Option<String>> {
        if body.iter().any(Statement::has_leave) {
            return Err(Some(format!("the loop over `{}`, or one inside it, may be left early", axis.name)));
        }
        let (private, mut assumed) = (declared(body), Vec::new());
        for (&array, uses) in uses(body, &self.function).iter().filter(|(array, _)| !private.contains(array)) {
            let carried = || {
                format!("each `{}` depends on earlier ones through `{}`", axis.name, self.function.array_name(array))
            };
            for (early, late) in uses.iter().flat_map(|early| uses.iter().map(move |late| (early, late))) {
                assumed.extend(self.never_meet(axis, early, late).ok_or_else(|| Some(carried()))?);
            }
        }
        Ok(assumed)
    }

    /// At least two nests that together do what the loop does.
    ///
    /// With `may_expand`, a variable that several of them use gets an element for each iteration.
    pub(super) fn distribute(&mut self, axis: &Axis, body: &[Statement], may_expand: bool) -> Option<Vec<Statement>> {
        let (mut nests, assumed, crossing) = self.cut(axis, body, may_expand)?;
        let room = self.room(axis);
        if !crossing.is_empty() && room.is_none() {
            return None;
        }
        crossing
            .into_iter()
            .zip(room.iter().cycle())
            .for_each(|(array, room)| self.expand(&mut nests, array, axis, room, false));
        self.function.assume(assumed);
        Some(nests)
    }

    /// The nests, what they assume, and the variables to expand.
    fn cut(
        &mut self,
        axis: &Axis,
        body: &[Statement],
        may_expand: bool,
    ) -> Option<(Vec<Statement>, Vec<Condition>, Vec<ArrayId>)> {
        if body.iter().any(|statement| statement.has_leave() || statement.has_bind()) {
            return None;
        }
        let (mut statements, mut assumed) = (Vec::new(), Vec::new());
        self.around.push(axis.clone());
        for statement in body {
            if let Statement::Loop(inner, body) = statement
                && self.stage(statement).is_none()
                && let Some((nests, conditions, _)) = self.cut(inner, body, false)
            {
                statements.extend(nests);
                assumed.extend(conditions);
            } else {
                statements.push(statement.clone());
            }
        }
        self.around.pop();

        let is_loop = |at: usize| matches!(statements[at], Statement::Loop(..));
        // Expansion costs memory, so it only parts loops from their neighbours.
        let mut may_cut_before: Vec<_> =
            (0..statements.len()).map(|at| !may_expand || is_loop(at) || (at > 0 && is_loop(at - 1))).collect();
        let (private, uses) = (declared(&statements), uses(&statements, &self.function));
        for (array, uses) in &uses {
            let (first, last) = (uses[0].statement, uses[uses.len() - 1].statement);
            let is_memory = !private.contains(array) && self.function.arrays[*array].storage != Storage::Variable;
            if first == last || (may_expand && private.contains(array)) {
                continue;
            }
            if let Some(conditions) = own_region(axis, uses)
                && is_memory
            {
                assumed.extend(conditions);
                continue;
            }
            for (before, after) in
                uses.iter().flat_map(|a| uses.iter().map(move |b| (a, b))).filter(|(a, b)| a.statement < b.statement)
            {
                let between = before.statement + 1..=after.statement;
                let is_open = may_cut_before[between.clone()].contains(&true);
                match (is_memory && is_open).then(|| self.never_meet(axis, after, before)).flatten() {
                    Some(conditions) => assumed.extend(conditions),
                    None => may_cut_before[between].fill(false),
                }
            }
        }

        let is_cut =
            |uses: &[Use]| may_cut_before[uses[0].statement + 1..=uses[uses.len() - 1].statement].contains(&true);
        let crossing = uses
            .iter()
            .filter(|(array, uses)| private.contains(array) && is_cut(uses))
            .map(|(array, _)| *array)
            .collect();
        let mut groups: Vec<Vec<Statement>> = Vec::new();
        for (statement, may_cut) in statements.into_iter().zip(may_cut_before) {
            match groups.last_mut() {
                Some(group) if !may_cut => group.push(statement),
                _ => groups.push(vec![statement]),
            }
        }
        (groups.len() > 1)
            .then(|| (groups.into_iter().map(|body| Statement::Loop(axis.clone(), body)).collect(), assumed, crossing))
    }
}

/// What must be checked for each iteration of `axis` to have a region of the array to itself.
fn own_region(axis: &Axis, uses: &[Use]) -> Option<Vec<Condition>> {
    let region = |it: &Use| {
        let mut region: Shape = shape(&it.index, &it.loops);
        region.retain(|(stride, _)| !stride.is_zero());
        region.sort();
        let bends = it.loops.iter().chain([axis]).any(|each| it.index.bends_with(each.id));
        let is_own = |symbol: &Symbol| it.loops.iter().chain([axis]).any(|each| *symbol == Symbol::Axis(each.id));
        (!bends && !region.iter().any(|(_, extent)| extent.any(&is_own)))
            .then(|| (origin(&it.index, &it.loops), region))
    };
    let regions = uses.iter().map(region).collect::<Option<BTreeSet<_>>>()?;
    if regions.len() != 1 {
        return None;
    }
    let (start, region) = regions.first()?;
    distinct([shape(start, [axis]), region.clone()].concat())
}
