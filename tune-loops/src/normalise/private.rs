//! Finds variables and local arrays that each iteration of a loop overwrites before it reads them.

use std::collections::{BTreeMap, BTreeSet};

use super::dependence::covered;
use crate::bounds::Bounds;
use crate::ir::{ArrayId, Axis, Function, Guard, Statement, Storage, declared, retain};

/// Declares each such array inside its loop, which frees that loop of the dependence.
pub(super) fn localise(body: &mut Vec<Statement>, function: &mut Function) {
    let everywhere = readers(body, function);
    within(body, &mut Vec::new(), &everywhere, function);
    let read = readers(body, function);
    let is_dead = |array: ArrayId| function.is_internal(array) && !read.contains_key(&array);
    retain(body, &|statement| !matches!(statement, Statement::Assign(it) if is_dead(it.to.array)));
}

/// How many assignments read each array.
pub(super) fn readers(statements: &[Statement], function: &Function) -> BTreeMap<ArrayId, usize> {
    let mut counts = BTreeMap::new();
    for statement in statements {
        statement.each_assignment(&mut |_, assignment| {
            function
                .exprs
                .loads([assignment.value])
                .iter()
                .for_each(|load| *counts.entry(load.array).or_default() += 1);
        });
    }
    counts
}

fn within(
    statements: &mut [Statement],
    around: &mut Vec<Axis>,
    everywhere: &BTreeMap<ArrayId, usize>,
    function: &mut Function,
) {
    for statement in statements {
        let Statement::Loop(axis, body) = statement else { continue };
        around.push(axis.clone());
        within(body, around, everywhere, function);
        let own = declared(body);
        for (array, count) in readers(body, function) {
            if function.is_internal(array)
                && !own.contains(&array)
                && everywhere.get(&array) == Some(&count)
                && is_overwritten(array, body, around, function)
            {
                declare(array, body, function);
            }
        }
        around.pop();
    }
}

/// Whether `body` reads only those elements of `array` that it has written before.
fn is_overwritten(array: ArrayId, body: &[Statement], around: &[Axis], function: &Function) -> bool {
    let mut accesses = Vec::new();
    for (position, statement) in body.iter().enumerate() {
        statement.each_assignment(&mut |loops, assignment| {
            let loads = function.exprs.loads([assignment.value]).into_iter().map(|load| (load, false));
            let all = loads.chain([(assignment.to.clone(), true)]).filter(|(access, _)| access.array == array);
            let loops: Vec<_> = loops.iter().copied().cloned().collect();
            accesses.extend(all.map(|(access, is_written)| (position, loops.clone(), access.index, is_written)));
        });
    }
    let Some(((first, loops, index, true), later)) = accesses.split_first() else { return false };
    let Some(written) = covered(index, loops) else { return false };
    let is_covered = |(position, inner, other, _): &(usize, Vec<Axis>, _, bool)| {
        if position == first {
            return other == index;
        }
        Bounds::inside(&[around, inner].concat(), &function.lower_bounds).prove(&(&(&written - other) + -1))
    };
    function.arrays[array].guard == Guard::Never
        && !body.iter().any(Statement::has_leave)
        && !loops.iter().any(Axis::is_branch)
        && later.iter().all(is_covered)
}

/// Gives `body` an array of its own in place of `array`.
pub(super) fn declare(array: ArrayId, body: &mut Vec<Statement>, function: &mut Function) {
    let own = rename(array, body, function);
    let first = body.iter().position(|statement| statement.arrays(&function.exprs).contains(&own)).unwrap_or_default();
    match (&function.arrays[own].storage, &mut body[first]) {
        (Storage::Variable, Statement::Assign(assignment)) => assignment.declares = true,
        _ => body.insert(first, function.declaration(own)),
    }
}

fn rename(array: ArrayId, body: &mut [Statement], function: &mut Function) -> ArrayId {
    let own = function.arrays.push(function.arrays[array].clone());
    for statement in body {
        statement.rename(&|known| if known == array { own } else { known }, &mut function.exprs);
    }
    own
}

/// Gives a copy of a loop's body variables of its own, and adds those to `private`.
pub(super) fn rename_declared(body: &mut [Statement], function: &mut Function, private: &mut BTreeSet<ArrayId>) {
    private.extend(declared(body).into_iter().map(|array| rename(array, body, function)));
}
