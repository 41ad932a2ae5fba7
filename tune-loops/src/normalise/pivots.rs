//! Splits a loop around one iteration: that which writes what all the others read, as in Floyd–Warshall, or a first one
//! whose indices differ.

use std::collections::BTreeSet;

use super::Normaliser;
use super::private::rename_declared;
use crate::bounds::Bounds;
use crate::ir::{Axis, Statement};
use crate::poly::{Poly, Symbol};

impl Normaliser {
    /// The first iteration of an innermost loop and then the others, if only that keeps an index from having a stride.
    pub(super) fn peeled(&mut self, axis: &Axis, body: &[Statement]) -> Option<Vec<Statement>> {
        let (exprs, mut indices) = (&mut self.function.exprs, Vec::new());
        for statement in body {
            let Statement::Assign(assignment) = statement else { return None };
            indices.extend(exprs.positions([assignment.value]).into_iter().chain([&assignment.to.index]).cloned());
        }
        let is_first = Symbol::first_turn(axis.id);
        let has_strides = indices.iter().all(|index| !index.with(&is_first, &0.into()).bends_with(axis.id));
        if !(has_strides
            && indices.iter().any(|index| index.mentions(&is_first))
            && self.function.is_sure(&axis.extent))
        {
            return None;
        }
        let [mut first, later] = [0.into(), &Poly::axis(axis.id) + 1].map(|counter| {
            let mut turn = body.to_vec();
            turn.iter_mut().for_each(|statement| statement.fix(axis.id, &counter, &mut self.function.exprs));
            turn
        });
        rename_declared(&mut first, &mut self.function, &mut BTreeSet::new());
        first.push(Statement::Loop(Axis { extent: &axis.extent + -1, ..axis.clone() }, later));
        Some(first)
    }

    /// The iterations before that one, that one, and those after it, if the first and the last are stages.
    pub(super) fn around_pivot(&mut self, axis: &Axis, body: &[Statement]) -> Option<Vec<Statement>> {
        let (exprs, mut stores, mut loads) = (&self.function.exprs, Vec::new(), Vec::new());
        for statement in body {
            let Statement::Assign(assignment) = statement else { return None };
            stores.extend((assignment.to.index.stride(axis.id).constant() == Some(1)).then_some(&assignment.to));
            loads.extend(exprs.loads([assignment.value]).into_iter().filter(|load| !load.index.moves_with(axis.id)));
        }
        let bounds = Bounds::inside(&self.around, &self.function.lower_bounds);
        let pairs = stores
            .iter()
            .flat_map(|store| loads.iter().filter(|load| load.array == store.array).map(move |load| (store, load)));
        let mut meetings = pairs.map(|(store, load)| &load.index - &store.index.at(axis.id, &0.into()));
        let pivot = meetings.find(|at| bounds.prove(at) && bounds.prove(&(&(&axis.extent - at) + -1)))?;

        let mut part = |first: Poly, count: Option<Poly>| {
            let own = count.map(|count| self.function.new_axis(&axis.name, count));
            let counter = own.as_ref().map_or(first.clone(), |own| &first + &Poly::axis(own.id));
            let mut body = body.to_vec();
            body.iter_mut().for_each(|statement| statement.fix(axis.id, &counter, &mut self.function.exprs));
            own.map_or(body.clone(), |own| vec![Statement::Loop(own, body)])
        };
        let parts = [
            part(0.into(), Some(pivot.clone())),
            part(pivot.clone(), None),
            part(&pivot + 1, Some(&(&axis.extent - &pivot) + -1)),
        ];
        [&parts[0][0], &parts[2][0]].iter().all(|nest| self.stage(nest).is_some()).then(|| parts.concat())
    }
}
