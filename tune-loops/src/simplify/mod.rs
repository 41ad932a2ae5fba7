//! Turns what the lifter wrote down, with a variable for each load and each phi, into loops as a person writes them.
//!
//! ```text
//! for i { let t = s; for j { let v = y[j]; t = t + v } s = t }    →    for i { for j { s = s + y[j] } }
//! ```

mod angles;
mod arrays;
mod division;
mod nans;

use std::collections::{BTreeMap, BTreeSet};

pub use self::angles::method_of;
use crate::expr::{Access, Expr, Exprs, MAX_DEPTH, Op};
use crate::ir::{ArrayId, Assignment, AxisId, Function, Guard, Statement, Storage, retain};
use crate::liveness::{assignments, feeding};

type Pass = fn(&mut Vec<Statement>, &mut Function);

pub fn simplify(function: &mut Function) {
    let passes: [(&str, Pass); 14] = [
        ("inline_single_turns", inline_single_turns),
        ("reload_stored", |statements, function| reload_stored(statements, BTreeMap::new(), function)),
        ("hoist_invariants", hoist_invariants),
        ("substitute", |statements, function| substitute(statements, function)),
        ("coalesce", coalesce),
        ("advance_uses", |statements, function| advance_uses(statements, function)),
        ("substitute", |statements, function| substitute(statements, function)),
        ("make_tables", arrays::make_tables),
        ("roll_up", arrays::roll_up),
        ("forward_copies", |statements, function| arrays::forward_copies(statements, function)),
        ("substitute", |statements, function| substitute(statements, function)),
        ("roll_up", arrays::roll_up),
        ("return_in_place", arrays::return_in_place),
        ("prune_choices", prune_choices),
    ];
    for (name, pass) in passes {
        let mut body = std::mem::take(&mut function.body);
        pass(&mut body, function);
        function.body = body;
        remove_dead(function);
        function.verify(name);
    }
}

/// What suits only a CPU.
pub fn simplify_for_cpu(function: &mut Function) {
    let mut body = std::mem::take(&mut function.body);
    division::divide_by_reciprocals(&mut body, function);
    angles::keep_angles_exact(&mut body, function);
    nans::drop_quieting(&mut body, function);
    function.body = body;
    function.verify("simplify_for_cpu");
}

/// Drops the assignments to memory of the body's own on which nothing else depends.
pub fn remove_dead(function: &mut Function) {
    remove_dead_assignments(function);
    while function.remove_unused_indices() {
        remove_dead_assignments(function);
    }
}

fn remove_dead_assignments(function: &mut Function) {
    let mut live: BTreeSet<_> = function.arrays.ids().filter(|&array| !function.is_internal(array)).collect();
    fn flags(statements: &[Statement], live: &mut BTreeSet<ArrayId>) {
        for statement in statements {
            match statement {
                Statement::Loop(_, body) => flags(body, live),
                Statement::Leave(flag, _) | Statement::Bind(flag) => _ = live.insert(flag.to.array),
                _ => {}
            }
        }
    }
    flags(&function.body, &mut live);
    let live = feeding(&function.body, live, function);
    retain(
        &mut function.body,
        &|statement| !matches!(statement, Statement::Assign(it) if !live.contains(&it.to.array)),
    );
}

fn inline_single_turns(statements: &mut Vec<Statement>, function: &mut Function) {
    for mut statement in std::mem::take(statements) {
        let is_left = statement.any(&|inner| matches!(inner, Statement::Leave(..)));
        let Statement::Loop(axis, body) = &mut statement else {
            statements.push(statement);
            continue;
        };
        inline_single_turns(body, function);
        if axis.extent.constant() == Some(1) && !is_left {
            body.iter_mut().for_each(|inner| inner.fix(axis.id, &0.into(), &mut function.exprs));
            statements.append(body);
        } else {
            statements.push(statement);
        }
    }
}

/// Reads a value back from the element that it was stored in, so that its uses can become loops of their own.
///
/// `stored` has that element for each value.
fn reload_stored(statements: &mut [Statement], mut stored: BTreeMap<Expr, Access>, function: &mut Function) {
    for statement in statements {
        let (exprs, written) = (&mut function.exprs, assignments(std::slice::from_ref(statement)));
        let computed = if let Statement::Assign(assignment) = statement { Some(assignment.value) } else { None };
        if let Statement::Assign(Assignment { value, .. }) = statement {
            *value = exprs.rewrite(*value, |exprs, part| {
                Some(exprs.make(Op::Load(stored.get(&part)?.clone()), &[], exprs[part].ty))
            });
        }
        let is_intact = |value: Expr| exprs.loads([value]).iter().all(|load| !written.contains_key(&load.array));
        stored.retain(|&value, to| !written.contains_key(&to.array) && is_intact(value));
        match (statement, computed) {
            (Statement::Loop(_, body), _) => reload_stored(body, stored.clone(), function),
            (Statement::Assign(Assignment { to, declares: false, .. }), Some(value)) => {
                let (array, is_computed) =
                    (&function.arrays[to.array], exprs[value].reads && !exprs[value].operands.is_empty());
                if array.storage != Storage::Variable && array.guard == Guard::Never && is_computed && is_intact(value)
                {
                    stored.insert(value, to.clone());
                }
            }
            _ => {}
        }
    }
}

/// Moves the update of a variable up to the load that it uses, past a store that keeps that load in a variable of its own.
fn advance_uses(statements: &mut [Statement], function: &mut Function) {
    for at in 0..statements.len() {
        let Statement::Assign(update) = &statements[at] else {
            if let Statement::Loop(_, body) = &mut statements[at] {
                advance_uses(body, function);
            }
            continue;
        };
        let read = BTreeSet::from_iter(function.exprs.loads([update.value]).into_iter().map(|load| load.array));
        let is_independent = |other: &Statement| {
            matches!(other, Statement::Assign(it) if !read.contains(&it.to.array))
                && !other.arrays(&function.exprs).contains(&update.to.array)
        };
        let first = statements[..at].iter().rposition(|other| !is_independent(other)).map_or(0, |last| last + 1);
        let is_used_load = |other: &Statement| matches!(other, Statement::Assign(it) if it.declares && read.contains(&it.to.array) && function.exprs.load(it.value).is_some());
        if function.arrays[update.to.array].storage == Storage::Variable
            && !update.declares
            && statements[..first].last().is_some_and(is_used_load)
        {
            statements[first..=at].rotate_right(1);
        }
    }
}

/// Computes before a loop what it would compute in each turn from variables that it leaves alone.
fn hoist_invariants(statements: &mut Vec<Statement>, function: &mut Function) {
    for mut statement in std::mem::take(statements) {
        if matches!(&statement, Statement::Loop(axis, _) if !axis.is_branch()) {
            let (written, mut axes, mut hoisted) =
                (assignments(std::slice::from_ref(&statement)), BTreeSet::new(), BTreeMap::new());
            statement.each_assignment(&mut |loops, _| axes.extend(loops.iter().map(|axis| axis.id)));
            statement.change(&mut |assignment| {
                for part in invariant_parts(assignment.value, &written, &axes, function) {
                    hoisted.entry(part).or_insert_with(|| {
                        let to = function.new_variable("a value", function.exprs[part].ty);
                        statements.push(Statement::Assign(Assignment { to: to.clone(), value: part, declares: true }));
                        function.exprs.make(Op::Load(to), &[], function.exprs[part].ty)
                    });
                }
                assignment.value = function.exprs.rewrite(assignment.value, |_, part| hoisted.get(&part).copied());
            });
        }
        if let Statement::Loop(_, body) = &mut statement {
            hoist_invariants(body, function);
        }
        statements.push(statement);
    }
}

/// The largest operations in `root` that read only variables other than `written`, and do not move with `axes`.
fn invariant_parts(
    root: Expr,
    written: &BTreeMap<ArrayId, usize>,
    axes: &BTreeSet<AxisId>,
    function: &Function,
) -> BTreeSet<Expr> {
    let (exprs, mut invariant, mut parts) = (&function.exprs, BTreeSet::new(), BTreeSet::new());
    for expr in exprs.reachable([root]) {
        let is_steady = match (exprs.load(expr), exprs.position(expr)) {
            (Some(load), _) => {
                function.arrays[load.array].storage == Storage::Variable && !written.contains_key(&load.array)
            }
            // A test of positions must stay with the loads that it guards.
            (_, Some(value)) => {
                !matches!(exprs[expr].op, Op::Holds(_)) && axes.iter().all(|&axis| !value.moves_with(axis))
            }
            _ => exprs[expr].operands.iter().all(|operand| invariant.contains(operand)),
        };
        if is_steady {
            invariant.insert(expr);
        } else {
            parts.extend(exprs[expr].operands.iter().filter(|operand| invariant.contains(operand)));
        }
    }
    parts.extend(invariant.get(&root));
    parts.retain(|&part: &Expr| exprs[part].reads && !exprs[part].operands.is_empty());
    parts
}

/// Replaces a variable that is assigned once by its value, where nothing that this reads has changed since.
fn substitute(statements: &mut [Statement], function: &mut Function) {
    let counts = assignments(statements);
    substitute_within(statements, BTreeMap::new(), &counts, function);
}

/// `known` has each variable's value, with the arrays that this reads.
fn substitute_within(
    statements: &mut [Statement],
    mut known: BTreeMap<ArrayId, (Expr, BTreeSet<ArrayId>)>,
    counts: &BTreeMap<ArrayId, usize>,
    function: &mut Function,
) {
    for statement in statements {
        if !matches!(statement, Statement::Loop(..)) {
            statement.change(&mut |assignment| {
                let new = function
                    .exprs
                    .rewrite(assignment.value, |exprs, leaf| Some(known.get(&exprs.load(leaf)?.array)?.0));
                assignment.value = if function.exprs[new].depth <= MAX_DEPTH { new } else { assignment.value };
            });
        }
        let written = assignments(std::slice::from_ref(statement));
        known.retain(|_, (_, read)| read.iter().all(|array| !written.contains_key(array)));
        let (exprs, arrays) = (&function.exprs, &function.arrays);
        match statement {
            // Only a load is as cheap inside a loop.
            Statement::Loop(_, body) => {
                let is_copy = |value: Expr| !exprs[value].reads || exprs.load(value).is_some();
                let inner = known
                    .iter()
                    .filter(|(_, (value, _))| is_copy(*value))
                    .map(|(array, known)| (*array, known.clone()));
                substitute_within(body, inner.collect(), counts, function);
            }
            Statement::Assign(Assignment { to, value, .. })
                if arrays[to.array].storage == Storage::Variable && counts[&to.array] == 1 =>
            {
                known.insert(to.array, (*value, exprs.loads([*value]).into_iter().map(|load| load.array).collect()));
            }
            _ => {}
        }
    }
}

/// The variables that `statement` copies to and from.
fn copy(statement: &Statement, function: &Function) -> Option<(ArrayId, ArrayId)> {
    let Statement::Assign(Assignment { to, value, .. }) = statement else { return None };
    let both = (to.array, function.exprs.load(*value)?.array);
    [both.0, both.1].iter().all(|&array| function.arrays[array].storage == Storage::Variable).then_some(both)
}

/// Lets a loop go on in the variable that it starts from, if that is not needed again or gets its result.
fn coalesce(statements: &mut Vec<Statement>, function: &mut Function) {
    statements.iter_mut().for_each(|it| {
        if let Statement::Loop(_, body) = it {
            coalesce(body, function)
        }
    });
    let mut at = 0;
    while at < statements.len() {
        let declares = |statement: &Statement, array: ArrayId| matches!(statement, Statement::Assign(it) if it.declares && it.to.array == array);
        let Some((new, old)) = copy(&statements[at], function)
            .filter(|&(new, _)| declares(&statements[at], new) && !function.is_result(new))
        else {
            at += 1;
            continue;
        };
        let later =
            || (at + 1..statements.len()).map(|position| (position, statements[position].arrays(&function.exprs)));
        let is_local = statements[..at].iter().any(|statement| declares(statement, old)) && !function.is_result(old);
        let end = match later().find(|(_, arrays)| arrays.contains(&old)).map(|(position, _)| position) {
            None => is_local.then_some(statements.len()),
            Some(back) => {
                let is_last = later().all(|(position, arrays)| position <= back || !arrays.contains(&new));
                let is_whole = !statements[at..back].iter().any(Statement::has_leave);
                (copy(&statements[back], function) == Some((old, new)) && is_last && is_whole).then_some(back)
            }
        };
        let Some(end) = end else {
            at += 1;
            continue;
        };
        statements.drain(end..statements.len().min(end + 1));
        statements.remove(at);
        let renamed = |access: &Access| (access.array == new).then(|| Access { array: old, index: 0.into() });
        for statement in &mut statements[at..] {
            statement.change(&mut |assignment| {
                assignment.value = function.exprs.redirect(assignment.value, &renamed);
                assignment.to = renamed(&assignment.to).unwrap_or_else(|| assignment.to.clone());
            });
        }
    }
}

/// Drops the tests within a choice that its own condition has answered.
fn prune_choices(statements: &mut Vec<Statement>, function: &mut Function) {
    for statement in statements {
        statement.change(&mut |assignment| assignment.value = pruned(assignment.value, &mut function.exprs));
    }
}

fn pruned(root: Expr, exprs: &mut Exprs) -> Expr {
    let mut done = BTreeMap::new();
    for expr in exprs.reachable([root]) {
        let mut operands: Vec<_> = exprs[expr].operands.iter().map(|operand| done[operand]).collect();
        if exprs[expr].op == Op::Select {
            let opposite = exprs.make(Op::Not, &operands[..1], crate::scalar::Scalar::Bool);
            operands[1] = exprs.assuming(operands[1], operands[0]);
            operands[2] = exprs.assuming(operands[2], opposite);
        }
        done.insert(expr, exprs.with_operands(expr, &operands));
    }
    done[&root]
}
