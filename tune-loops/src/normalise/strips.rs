//! Moves an outer loop without dependences inwards, a strip of iterations at a time, until it joins each stage.
//!
//! That makes a matrix product of one row's products, and runs a recurrence for many rows at once.

use std::collections::BTreeSet;

use super::Normaliser;
use crate::bounds::Bounds;
use crate::expr::Access;
use crate::ir::{ArrayId, Axis, AxisId, Condition, Statement, Storage, declared, retain};
use crate::poly::Poly;

/// A form whose temporary would be larger is not used.
pub(super) const MAX_TEMPORARY_BYTES: i64 = 1 << 30;

impl Normaliser {
    /// The most iterations of `axis`, in terms of the sizes.
    pub(super) fn room(&self, axis: &Axis) -> Option<Poly> {
        let lower_bounds = &self.function.lower_bounds;
        Some(lower_bounds.positive(&Bounds::new(&self.around, lower_bounds).upper(&axis.extent)?))
    }

    /// Gives each iteration of `axis` a copy of `array`. With `interleaves`, the copies of one element are neighbours.
    pub(super) fn expand(
        &mut self,
        statements: &mut Vec<Statement>,
        array: ArrayId,
        axis: &Axis,
        room: &Poly,
        interleaves: bool,
    ) {
        let declared = &mut self.function.arrays[array];
        let (is_local, length) = (declared.storage == Storage::Local, declared.length.clone());
        (declared.storage, declared.length) = (Storage::Local, &length * room);
        let bytes = &declared.length * declared.element.bytes();
        self.function.assume([Condition::NotNegative(&-&bytes + MAX_TEMPORARY_BYTES)]);
        retain(
            statements,
            &|it| !matches!(it, Statement::Assign(it) if is_local && it.declares && it.to.array == array),
        );

        let counter = Poly::axis(axis.id);
        let moved = |access: &Access| {
            let index =
                if interleaves { &(&access.index * room) + &counter } else { &(&counter * &length) + &access.index };
            (access.array == array).then_some(Access { array, index })
        };
        for statement in statements {
            statement.change(&mut |assignment| {
                assignment.value = self.function.exprs.redirect(assignment.value, &moved);
                if let Some(to) = moved(&assignment.to) {
                    (assignment.to, assignment.declares) = (to, false);
                }
            });
        }
    }

    /// The loop over strips, and its body.
    pub(super) fn strips(&mut self, axis: &Axis, body: &[Statement], size: i64) -> (Axis, Vec<Statement>) {
        self.has_strips = true;
        let count = (&self.function.lower_bounds.positive(&axis.extent) + (size - 1)).quotient(&size.into());
        let outer = self.function.new_axis(&format!("strips of {size} {}", axis.name), count);
        let start = if outer.extent.constant() == Some(1) { 0.into() } else { &Poly::axis(outer.id) * size };
        let is_even = axis.extent.constant().is_some_and(|extent| extent % size == 0);
        let length = if is_even { size.into() } else { Poly::from(size).at_most(&(&axis.extent - &start)) };
        let inner = self.function.new_axis(&axis.name, length);

        let mut body = body.to_vec();
        body.iter_mut()
            .for_each(|statement| statement.fix(axis.id, &(&start + &Poly::axis(inner.id)), &mut self.function.exprs));
        let mut strip = Strip {
            room: inner.extent.constant().unwrap_or(size).into(),
            axis: inner,
            private: declared(&body),
            diagonals: BTreeSet::new(),
        };
        self.around.push(outer.clone());
        let sunk = self.sink(&mut strip, body);
        self.around.pop();
        (outer, sunk)
    }

    /// Like [`Self::strips`], with all iterations in one strip.
    pub(super) fn whole_strip(&mut self, axis: &Axis, body: &[Statement]) -> Option<Vec<Statement>> {
        let (room, private) = (self.room(axis).filter(Poly::is_fixed)?, declared(body));
        Some(self.sink(&mut Strip { axis: axis.clone(), room, private, diagonals: BTreeSet::new() }, body.to_vec()))
    }

    /// Statements that do what a loop over the strip around `body` does.
    fn sink(&mut self, strip: &mut Strip, body: Vec<Statement>) -> Vec<Statement> {
        let mut nests = Vec::new();
        for statement in body {
            match (nests.last_mut(), &statement) {
                (Some(Statement::Loop(_, group)), Statement::Assign(_)) if matches!(group[0], Statement::Assign(_)) => {
                    group.push(statement)
                }
                _ => nests.push(Statement::Loop(strip.axis.clone(), vec![statement])),
            }
        }
        let used: Vec<_> = nests.iter().map(|nest| nest.arrays(&self.function.exprs)).collect();
        for array in strip.private.clone() {
            if used.iter().filter(|arrays| arrays.contains(&array)).count() > 1 {
                strip.private.remove(&array);
                self.expand(&mut nests, array, &strip.axis, &strip.room, !self.recipe.is_for_gpu);
            }
        }
        nests.into_iter().flat_map(|nest| self.sink_nest(strip, nest)).collect()
    }

    fn sink_nest(&mut self, strip: &mut Strip, nest: Statement) -> Vec<Statement> {
        let Statement::Loop(_, body) = &nest else { return vec![nest] };
        let [whole @ Statement::Loop(inner, rest)] = &body[..] else { return vec![nest] };
        if inner.is_branch() || self.stage(&nest).is_some() {
            return vec![nest];
        }
        if !self.recipe.is_for_gpu
            && let Some(pieces) = self.cut_triangle(strip, whole)
        {
            return self.sink(strip, pieces);
        }
        if whole.any(&|it| matches!(it, Statement::Loop(axis, _) if strip.diagonals.contains(&axis.id)))
            && rest.len() == 1
            || inner.extent.moves_with(strip.axis.id)
        {
            return vec![nest];
        }
        self.around.push(strip.axis.clone());
        let nests = self.distribute(inner, rest, false).or_else(|| self.distribute(inner, rest, true));
        self.around.pop();
        if let Some(nests) = nests {
            return self.sink(strip, nests);
        }
        self.around.push(inner.clone());
        let sunk = self.sink(strip, rest.clone());
        self.around.pop();
        vec![Statement::Loop(inner.clone(), sunk)]
    }

    /// Cuts the first loop of a perfect nest whose extent moves with the strip into a rectangle and a small triangle.
    fn cut_triangle(&mut self, strip: &mut Strip, nest: &Statement) -> Option<Vec<Statement>> {
        let (Statement::Loop(axis, body), id) = (nest, strip.axis.id) else { return None };
        if !axis.extent.moves_with(id) {
            let [inner] = &body[..] else { return None };
            return Some(vec![Statement::Loop(axis.clone(), self.cut_triangle(strip, inner)?)]);
        }
        let slope = axis
            .extent
            .stride(id)
            .constant()
            .filter(|_| !axis.extent.bends_with(id) && !strip.diagonals.contains(&axis.id))?;
        let least = axis.extent.at(id, &if slope > 0 { 0.into() } else { &strip.axis.extent + -1 });
        let common =
            if Bounds::new(&self.around, &self.function.lower_bounds).prove(&least) { least } else { least.positive() };
        let (rectangle, triangle) = (
            self.function.new_axis(&axis.name, common.clone()),
            self.function.new_axis(&axis.name, &axis.extent - &common),
        );
        strip.diagonals.insert(triangle.id);
        let order = if slope > 0 { [rectangle, triangle] } else { [triangle, rectangle] };
        let starts = [0.into(), order[0].extent.clone()];
        let piece = |(piece, start): (Axis, Poly)| {
            let mut body = body.clone();
            body.iter_mut().for_each(|statement| {
                statement.fix(axis.id, &(&start + &Poly::axis(piece.id)), &mut self.function.exprs)
            });
            super::private::rename_declared(&mut body, &mut self.function, &mut strip.private);
            Statement::Loop(piece, body)
        };
        Some(order.into_iter().zip(starts).map(piece).collect())
    }
}

struct Strip {
    axis: Axis,
    room: Poly,
    /// The arrays that belong to one iteration, and have no copy for each yet.
    private: BTreeSet<ArrayId>,
    /// The loops over what is left of triangles.
    diagonals: BTreeSet<AxisId>,
}
