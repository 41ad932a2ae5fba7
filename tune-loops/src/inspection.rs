//! Parts the checks on data from the body, into loops of their own that run before the first write.

use std::collections::BTreeSet;

use crate::expr::{Expr, Exprs};
use crate::ir::{ArrayId, Function, ParameterId, Statement, Storage, retain};
use crate::liveness::feeding;
use crate::poly::{Poly, Symbol};

/// An error says why the checks cannot run beforehand.
pub fn separate(function: &mut Function) -> Result<(), String> {
    let mut inspection = function.body.clone();
    retain(&mut function.body, &|statement| !matches!(statement, Statement::Check(_)));

    let needed = feeding(&inspection, BTreeSet::new(), function);
    let is_foreseeable = |&array: &ArrayId| {
        function.arrays[array].storage == Storage::Variable && !inspection.iter().any(Statement::has_leave)
    };
    let unforeseen = needed.iter().find(|array| !is_foreseeable(array)).map(|&array| function.array_name(array));
    let fault = unforeseen.map(|name| format!("whether it panics depends on `{name}`, which the loops change"));
    retain(&mut inspection, &|statement| match statement {
        Statement::Assign(assignment) => needed.contains(&assignment.to.array),
        Statement::Check(check) => function.exprs.integer(check.when) != Some(0),
        _ => false,
    });
    function.inspection = hoisted(inspection, &function.exprs);

    let fault = unforeseeable(function).map(str::to_owned).or(fault);

    crate::simplify::remove_dead(function);
    function.measured = measured(function);
    fault.map_or(Ok(()), Err)
}

/// What the inspection cannot go through.
fn unforeseeable(function: &Function) -> Option<&'static str> {
    let is_bound = |roots: &[Expr]| function.exprs.positions(roots.to_vec()).into_iter().any(Poly::has_bound_index);
    let has_bound_index = |statement: &Statement| match statement {
        Statement::Loop(axis, _) => axis.extent.has_bound_index(),
        Statement::Assign(it) | Statement::Leave(it, _) | Statement::Bind(it) => is_bound(&[it.value]),
        Statement::Check(check) => is_bound(&[check.when, check.test]),
    };
    let has = |test: &dyn Fn(&Statement) -> bool| function.inspection.iter().any(|statement| statement.any(test));
    if has(&Statement::is_endless) {
        return Some("it may panic in a loop that cannot be counted");
    }
    has(&has_bound_index).then_some("whether it panics depends on an index that the loops compute")
}

/// Moves each check out of the loops that it does not depend on, and drops repeats.
fn hoisted(statements: Vec<Statement>, exprs: &Exprs) -> Vec<Statement> {
    let mut all = Vec::new();
    for statement in statements {
        let Statement::Loop(axis, body) = statement else {
            let mut checks = all.iter().rev().take_while(|earlier| matches!(earlier, Statement::Check(_)));
            let is_repeat = checks.any(|earlier| *earlier == statement);
            all.extend((!is_repeat).then_some(statement));
            continue;
        };
        let body = hoisted(body, exprs);
        let mut state = BTreeSet::new();
        body.iter().for_each(|it| it.each_assignment(&mut |_, assignment| state.extend([assignment.to.array])));
        let is_invariant = |statement: &Statement| {
            let Statement::Check(check) = statement else { return false };
            let parts = [check.when, check.test];
            parts.iter().all(|&part| !exprs.moves_with(part, axis.id))
                && exprs.loads(parts).iter().all(|load| !state.contains(&load.array))
        };
        let (outside, inside): (Vec<_>, Vec<_>) = body.into_iter().partition(is_invariant);
        all.extend(outside);
        all.extend((!inside.is_empty()).then_some(Statement::Loop(axis, inside)));
    }
    all
}

/// The slices whose lengths are part of a bound, an index or a value.
fn measured(function: &Function) -> BTreeSet<ParameterId> {
    let mut found = BTreeSet::new();
    let mut note = |value: &Poly| {
        value.each_symbol(&mut |symbol| {
            if let &Symbol::Size(number) = symbol {
                found.extend(function.parameters[number].slice().map(|_| number));
            }
        })
    };
    for statement in &function.body {
        statement.each_assignment(&mut |loops, assignment| {
            let extents = loops.iter().map(|axis| &axis.extent);
            extents
                .chain(function.exprs.positions([assignment.value]))
                .chain([&assignment.to.index])
                .for_each(&mut note);
        });
    }
    found
}
