//! Splits one loop around several statements into one loop around each.

use std::collections::{BTreeMap, BTreeSet};

use super::dependence::{Shape, distinct, origin, shape};
use crate::ir::{Axis, Condition, Function, Statement};
use crate::poly::{Poly, Symbol};

/// How the statements of a loop's body use one array.
#[derive(Default)]
struct Usage {
    statements: BTreeSet<usize>,
    written: bool,
    /// The region that each access covers in one iteration.
    regions: BTreeSet<(Poly, Shape)>,
}

/// At least two nests that together do what the loop does, with what that assumes.
pub(super) fn distribute(
    axis: &Axis,
    body: &[Statement],
    function: &Function,
) -> Option<(Vec<Statement>, Vec<Condition>)> {
    let (mut statements, mut assumed) = (Vec::new(), Vec::new());
    for statement in body {
        if let Statement::Loop(inner, body) = statement
            && let Some((nests, conditions)) = distribute(inner, body, function)
        {
            statements.extend(nests);
            assumed.extend(conditions);
        } else {
            statements.push(statement.clone());
        }
    }

    let mut may_cut_before = vec![true; statements.len()];
    for (array, usage) in usages(&statements, function) {
        let (Some(&first), Some(&last)) = (usage.statements.first(), usage.statements.last()) else { continue };
        if usage.written && first < last {
            match own_region(axis, &usage).filter(|_| function.arrays[array].parameter.is_some()) {
                Some(conditions) => assumed.extend(conditions),
                None => may_cut_before[first + 1..=last].fill(false),
            }
        }
    }

    let mut groups: Vec<Vec<Statement>> = Vec::new();
    for (statement, may_cut) in statements.into_iter().zip(may_cut_before) {
        match groups.last_mut() {
            Some(group) if !may_cut => group.push(statement),
            _ => groups.push(vec![statement]),
        }
    }
    (groups.len() > 1).then(|| (groups.into_iter().map(|body| Statement::Loop(axis.clone(), body)).collect(), assumed))
}

fn usages(statements: &[Statement], function: &Function) -> BTreeMap<usize, Usage> {
    let mut usages = BTreeMap::<usize, Usage>::new();
    for (position, statement) in statements.iter().enumerate() {
        statement.each_assignment(&mut |loops, assignment| {
            for access in function.exprs.loads([assignment.value]).iter().chain([&assignment.to]) {
                let mut region = shape(&access.index, loops.iter().copied());
                region.retain(|(stride, _)| !stride.is_zero());
                region.sort();
                let usage = usages.entry(access.array).or_default();
                usage.statements.insert(position);
                usage.written |= access.array == assignment.to.array;
                usage.regions.insert((origin(&access.index, loops.iter().copied()), region));
            }
        });
    }
    usages
}

/// What must be checked for each iteration of `axis` to have a region of the array to itself.
fn own_region(axis: &Axis, usage: &Usage) -> Option<Vec<Condition>> {
    let (start, region) = usage.regions.first().filter(|_| usage.regions.len() == 1)?;
    let is_ragged = |extent: &Poly| extent.symbols().any(|symbol| matches!(symbol, Symbol::Axis(id) if id >= axis.id));
    if region.iter().any(|(_, extent)| is_ragged(extent)) {
        return None;
    }
    distinct([shape(start, [axis]), region.clone()].concat())
}
