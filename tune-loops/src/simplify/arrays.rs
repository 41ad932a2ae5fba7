//! Removes the local arrays that only stand for other memory, as rustc makes for each value that is moved.

use std::collections::{BTreeMap, BTreeSet};

use crate::expr::{Access, Expr, Op};
use crate::ir::{ArrayId, Assignment, Axis, Function, Guard, Statement, Storage, retain};
use crate::liveness::assignments;
use crate::poly::Poly;

/// Turns a local array into a table if it is filled with constants as soon as it is declared, and never written again.
pub fn make_tables(statements: &mut Vec<Statement>, function: &mut Function) {
    let mut tables = BTreeMap::<ArrayId, Vec<Option<u64>>>::new();
    let mut others = BTreeSet::new();
    for statement in statements.iter() {
        statement.each_assignment(&mut |_, Assignment { to, value, declares }| {
            let array = &function.arrays[to.array];
            let length = array.length.constant().filter(|&length| array.storage == Storage::Local && length <= 1 << 12);
            let table = tables.entry(to.array).or_insert_with(|| vec![None; length.unwrap_or(0) as usize]);
            let slot = to.index.constant().and_then(|index| table.get_mut(usize::try_from(index).ok()?));
            match (slot, &function.exprs[*value].op) {
                _ if *declares && length.is_some() => {}
                // With one value for each element, it is right wherever the body may read it.
                (Some(slot), &Op::Constant(bits)) if slot.is_none_or(|known| known == bits) => *slot = Some(bits),
                _ => _ = others.insert(to.array),
            }
        });
    }
    tables.retain(|array, _| !others.contains(array) && !function.is_result(*array));
    for (&array, table) in &tables {
        function.arrays[array].storage = Storage::Table(table.iter().map(|bits| bits.unwrap_or(0)).collect());
    }
    retain(statements, &|statement| !matches!(statement, Statement::Assign(it) if tables.contains_key(&it.to.array)));
}

/// Whether `value` is a constant, or an element that never changes and is in bounds wherever it is computed.
fn is_plain(value: Expr, function: &Function) -> bool {
    let is_steady =
        |load: &Access| !function.may_change(load.array) && function.arrays[load.array].guard == Guard::Never;
    !function.exprs[value].reads && matches!(function.exprs[value].op, Op::Constant(_))
        || function.exprs.load(value).is_some_and(is_steady)
}

/// Makes a loop of the assignments that fill or copy consecutive elements.
pub fn roll_up(statements: &mut Vec<Statement>, function: &mut Function) {
    let mut rest = &std::mem::take(statements)[..];
    while let Some(first) = rest.first() {
        let (mut statement, count) = rolled(rest, function).unwrap_or_else(|| (first.clone(), 1));
        if let (Statement::Loop(_, body), 1) = (&mut statement, count) {
            roll_up(body, function);
        }
        statements.push(statement);
        rest = &rest[count..];
    }
}

/// The loop for the first few of `statements`, and how many those are.
fn rolled(statements: &[Statement], function: &mut Function) -> Option<(Statement, usize)> {
    let [Statement::Assign(first @ Assignment { declares: false, .. }), Statement::Assign(second), ..] = statements
    else {
        return None;
    };
    let (exprs, target) = (&function.exprs, &function.arrays[first.to.array]);
    let stride = match (exprs.load(first.value), exprs.load(second.value)) {
        (Some(a), Some(b)) if target.storage == Storage::Local => (&b.index - &a.index).constant()?,
        (None, _) => 0,
        _ => return None,
    };
    if !is_plain(first.value, function) || target.storage == Storage::Variable || target.guard != Guard::Never {
        return None;
    }
    let at_step = |step: &Poly, function: &mut Function| {
        let value = function.exprs.reindex(first.value, &|index| index + &(step * stride));
        Statement::Assign(Assignment {
            to: Access { array: first.to.array, index: &first.to.index + step },
            value,
            declares: false,
        })
    };
    let count =
        (0..).zip(statements).take_while(|(step, statement)| at_step(&(*step).into(), function) == **statement).count();
    if count <= 1 {
        return None;
    }
    let axis = function.new_axis("i", (count as i64).into());
    let body = vec![at_step(&Poly::axis(axis.id), function)];
    Some((Statement::Loop(axis, body), count))
}

/// The axis and the value, if `statement` is a loop that sets each element of a local array in turn.
fn filling<'a>(statement: &'a Statement, function: &Function) -> Option<(&'a Axis, &'a Assignment)> {
    let Statement::Loop(axis, body) = statement else { return None };
    let [Statement::Assign(assignment)] = &body[..] else { return None };
    let array = &function.arrays[assignment.to.array];
    let is_whole = assignment.to.index == Poly::axis(axis.id) && axis.extent == array.length;
    (is_whole && array.storage == Storage::Local && !assignment.declares).then_some((axis, assignment))
}

/// Reads from the source in place of a local array that is filled once, with a constant or with a copy.
pub fn forward_copies(statements: &mut [Statement], function: &mut Function) {
    let counts = assignments(statements);
    forward_within(statements, &counts, function);
}

fn forward_within(statements: &mut [Statement], counts: &BTreeMap<ArrayId, usize>, function: &mut Function) {
    for at in 0..statements.len() {
        let (this, later) = statements[at..].split_first_mut().expect("it is in range");
        let Some((axis, Assignment { to, value, .. })) = filling(this, function) else {
            if let Statement::Loop(_, body) = this {
                forward_within(body, counts, function);
            }
            continue;
        };
        // Its other assignment is its declaration.
        let is_linear = function.exprs.position(*value).is_none_or(|index| !index.bends_with(axis.id));
        if counts[&to.array] != 2
            || !is_plain(*value, function)
            || !is_linear
            || function.arrays[to.array].guard != Guard::Never
        {
            continue;
        }
        for statement in later {
            statement.change(&mut |assignment| {
                assignment.value = function.exprs.rewrite(assignment.value, |exprs, leaf| {
                    let position = exprs.load(leaf).filter(|load| load.array == to.array)?.index.clone();
                    Some(exprs.reindex(*value, &|index| index.at(axis.id, &position)))
                });
            });
        }
    }
}

/// Where a local array is copied to a new one and never used again, lets it be that one.
pub fn return_in_place(statements: &mut Vec<Statement>, function: &mut Function) {
    while let Some((at, from, to)) = (0..statements.len()).find_map(|at| last_copy(statements, at, function)) {
        statements.remove(at);
        statements.retain(|statement| !declares(statement, to));
        let renamed =
            |access: &Access| (access.array == to).then(|| Access { array: from, index: access.index.clone() });
        for statement in statements.iter_mut() {
            statement.change(&mut |assignment| {
                assignment.value = function.exprs.redirect(assignment.value, &renamed);
                assignment.to = renamed(&assignment.to).unwrap_or_else(|| assignment.to.clone());
            });
        }
        function.results.iter_mut().filter(|result| result.array == to).for_each(|result| result.array = from);
        let (guard, is_zeroed) = (function.arrays[to].guard, function.arrays[to].is_zeroed);
        let kept = &mut function.arrays[from];
        (kept.guard, kept.is_zeroed) = (kept.guard.max(guard), kept.is_zeroed || is_zeroed);
    }
}

fn declares(statement: &Statement, array: ArrayId) -> bool {
    matches!(statement, Statement::Assign(it) if it.declares && it.to.array == array)
}

/// If the statement at `at` is such a copy, that position, the old array and the new one.
fn last_copy(statements: &[Statement], at: usize, function: &Function) -> Option<(usize, ArrayId, ArrayId)> {
    let (_, Assignment { to, value, .. }) = filling(&statements[at], function)?;
    let from = function.exprs.load(*value).filter(|load| load.index == to.index && load.array != to.array)?.array;
    let (old, new) = (&function.arrays[from], &function.arrays[to.array]);
    let uses = |statement: &Statement, array: ArrayId| statement.arrays(&function.exprs).contains(&array);
    let is_alike = (&old.storage, &old.length, old.element) == (&new.storage, &new.length, new.element);
    let is_unguarded = !function.array_guards.contains_key(&from) && !function.is_result(from);
    let (before, after) = (&statements[..at], &statements[at + 1..]);
    let is_new = before.iter().all(|statement| declares(statement, to.array) || !uses(statement, to.array));
    (is_alike && is_unguarded && is_new && !after.iter().any(|statement| uses(statement, from)))
        .then_some((at, from, to.array))
}
