//! Which arrays a body assigns to, and which of them it needs.

use std::collections::{BTreeMap, BTreeSet};

use crate::ir::{ArrayId, Function, Statement};

/// `arrays`, and all changing arrays that they or the checks are computed from.
pub fn feeding(statements: &[Statement], mut arrays: BTreeSet<ArrayId>, function: &Function) -> BTreeSet<ArrayId> {
    fn roots(statement: &Statement, arrays: &BTreeSet<ArrayId>) -> Vec<crate::expr::Expr> {
        match statement {
            Statement::Loop(_, body) => body.iter().flat_map(|inner| roots(inner, arrays)).collect(),
            Statement::Assign(it) | Statement::Leave(it, _) | Statement::Bind(it) => {
                Vec::from_iter(arrays.contains(&it.to.array).then_some(it.value))
            }
            Statement::Check(check) => vec![check.when, check.test],
        }
    }
    loop {
        let (before, loads) = (arrays.len(), function.exprs.loads(statements.iter().flat_map(|it| roots(it, &arrays))));
        arrays.extend(loads.iter().map(|load| load.array).filter(|&array| function.may_change(array)));
        if arrays.len() == before {
            return arrays;
        }
    }
}

/// How often each array is assigned to.
pub fn assignments(statements: &[Statement]) -> BTreeMap<ArrayId, usize> {
    let mut counts = BTreeMap::new();
    statements.iter().for_each(|it| it.each_assignment(&mut |_, it| *counts.entry(it.to.array).or_default() += 1));
    counts
}
