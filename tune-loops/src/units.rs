//! Versions of a kernel in which strides behind raw pointers are one, so that vectors can be loaded whole.
//!
//! A view such as `ndarray`'s has a stride for each axis, and only a call shows which of them is one.

use std::collections::{BTreeMap, BTreeSet};

use crate::ir::{Condition, Function, ParameterId, Statement, Storage};
use crate::poly::{Poly, Symbol};

/// Each stride that may be one doubles the number of versions.
const MAX_STRIDES: usize = 8;

/// For each raw pointer, the parameters that are strides of its accesses, in the order of their names.
pub fn strides(function: &Function) -> Vec<Vec<ParameterId>> {
    let mut found = BTreeMap::<ParameterId, BTreeSet<_>>::new();
    for statement in &function.body {
        statement.each_assignment(&mut |loops, assignment| {
            for access in function.exprs.loads([assignment.value]).iter().chain([&assignment.to]) {
                let (Storage::Input(slice), true) =
                    (&function.arrays[access.array].storage, function.is_raw(access.array))
                else {
                    continue;
                };
                for stride in loops.iter().map(|axis| access.index.stride(axis.id)) {
                    if let [([Symbol::Size(number)], _)] = stride.terms().collect::<Vec<_>>()[..] {
                        found.entry(*slice).or_default().insert((function.parameters[*number].name(), *number));
                    }
                }
            }
        });
    }
    let mut all: Vec<Vec<_>> =
        found.into_values().map(|own| own.into_iter().map(|(_, number)| number).collect()).collect();
    while all.concat().len() > MAX_STRIDES {
        all.pop();
    }
    all
}

/// `function` for the calls in which each of `units` is one.
pub fn specialised(function: &Function, units: &[ParameterId]) -> Function {
    fn replace(statement: &mut Statement, change: &dyn Fn(&Poly) -> Poly, function: &mut Function) {
        if let Statement::Loop(axis, body) = statement {
            axis.extent = change(&axis.extent);
            return body.iter_mut().for_each(|inner| replace(inner, change, function));
        }
        statement.change(&mut |assignment| {
            assignment.to.index = change(&assignment.to.index);
            assignment.value = function.exprs.reindex(assignment.value, change);
        });
    }
    let change = |value: &Poly| {
        value.substitute(&|symbol| matches!(symbol, Symbol::Size(number) if units.contains(number)).then(|| 1.into()))
    };
    let (mut new, mut body) = (function.clone(), function.body.clone());
    body.iter_mut().for_each(|statement| replace(statement, &change, &mut new));
    new.body = body;
    let sizes = units.iter().map(|&number| Poly::from(Symbol::Size(number)));
    new.assume(sizes.flat_map(|size| [&size + -1, &-&size + 1]).map(Condition::NotNegative));
    new
}
