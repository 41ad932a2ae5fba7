//! Writes out the constant loops over a block of bytes, so that one step of the loop around them does the whole block.

use std::collections::{BTreeMap, BTreeSet};

use crate::expr::{Access, Op};
use crate::ir::{ArrayId, Assignment, Axis, Function, Guard, Statement, Storage, declared};
use crate::normalise::private::{declare, readers};
use crate::normalise::recognise::unrolled;

/// The most turns of one nest in a block, and the most assignments of the whole block.
const MAX_TURNS: i64 = 256;
const MAX_ASSIGNMENTS: usize = 2048;

/// Whether it reads a byte of a slice, or of a vector that the body has filled.
pub(super) fn is_byte(load: &Access, function: &Function) -> bool {
    let array = &function.arrays[load.array];
    array.element.is_integer()
        && array.element.bytes() == 1
        && matches!(array.storage, Storage::Input(_) | Storage::Local)
}

/// Whether any loop reduces products of bytes.
pub fn has_blocks(function: &Function) -> bool {
    let is_block = |it: &Statement| matches!(it, Statement::Loop(axis, body) if reduces_bytes(axis, body, function));
    function.body.iter().any(|statement| statement.any(&is_block))
}

/// Unrolls what lies in each such loop.
pub fn unroll_blocks(body: &mut [Statement], function: &mut Function) {
    let everywhere = readers(body, function);
    within(body, &everywhere, function);
}

fn within(statements: &mut [Statement], everywhere: &BTreeMap<ArrayId, usize>, function: &mut Function) {
    for statement in statements {
        let Statement::Loop(axis, body) = statement else { continue };
        let is_block = turns(body).is_some_and(|turns| turns <= MAX_TURNS) && reduces_bytes(axis, body, function);
        match is_block.then(|| unrolled(body, MAX_TURNS, MAX_ASSIGNMENTS, &mut function.exprs)).flatten() {
            Some(flat) => {
                let (own, scratch) = (readers(body, function), scratch(&flat, function));
                *body = flat.into_iter().map(Statement::Assign).collect();
                for array in scratch.into_iter().filter(|array| everywhere.get(array) == own.get(array)) {
                    declare(array, body, function);
                }
            }
            None => within(body, everywhere, function),
        }
    }
}

/// The turns of the longest nest, if all loops are constant.
fn turns(statements: &[Statement]) -> Option<i64> {
    statements.iter().try_fold(1, |longest, statement| match statement {
        Statement::Loop(axis, body) => Some(axis.extent.constant()?.saturating_mul(turns(body)?).max(longest)),
        _ => Some(longest),
    })
}

/// Whether the loop multiplies, reads bytes as it goes, and stores to the same places in every turn.
fn reduces_bytes(axis: &Axis, body: &[Statement], function: &Function) -> bool {
    let (mut values, mut stays, own) = (Vec::new(), true, declared(body));
    for statement in body {
        statement.each_assignment(&mut |_, Assignment { to, value, .. }| {
            stays &= own.contains(&to.array) || !to.index.moves_with(axis.id);
            values.push(*value);
        });
    }
    let is_streamed = |load: &Access| is_byte(load, function) && load.index.moves_with(axis.id);
    stays
        && function.exprs.loads(values.iter().copied()).iter().any(is_streamed)
        && function.exprs.any(values, |node| matches!(node.op, Op::Mul | Op::MulAdd) && node.reads)
}

/// The local arrays from outside of which `assignments` read only what they have written.
fn scratch(assignments: &[Assignment], function: &Function) -> BTreeSet<ArrayId> {
    let (mut written, mut carried) = (BTreeSet::new(), BTreeSet::new());
    for Assignment { to, value, declares } in assignments {
        let loads = function.exprs.loads([*value]);
        carried.extend(loads.iter().filter(|load| !written.contains(load)).map(|load| load.array));
        carried.extend((*declares || to.index.constant().is_none()).then_some(to.array));
        written.insert(to);
    }
    let is_scratch = |&array: &ArrayId| {
        let declared = &function.arrays[array];
        declared.storage == Storage::Local && declared.guard == Guard::Never && function.is_internal(array)
    };
    written.iter().map(|to| to.array).filter(|array| is_scratch(array) && !carried.contains(array)).collect()
}
