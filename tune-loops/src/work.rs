//! What the entry check demands of the amount of work, where starting generated code has a cost of its own.

use crate::bounds::Bounds;
use crate::expr::{Node, Op};
use crate::ir::{Axis, Condition, Function, Obstacle, Statement};
use crate::poly::{LowerBounds, Poly, Symbol};

/// A region may stand in a hot loop of the body, where fewer turns than this would not repay the entry check.
const MIN_REGION_TURNS: i64 = 32;
/// The body as written does so many operations in the time that the entry check and the dispatch take.
const MIN_OPERATIONS: i64 = 80;
/// How many more it does in a loop that the compiler vectorises, which also leaves generated code less to gain.
const VECTOR_GAIN: i64 = 8;
/// What a division or a function counts for among those.
const SLOW_OPERATION: i64 = 20;
/// Copying rows pays only where there are this many turns for each element.
const MIN_REUSE: i64 = 4;
pub const SELDOM_REUSED: &str = "it uses each element of its rows too seldom to repay copying them into one slice; keep them in one, as in `a[i * n + j]`";

/// The most turns that all innermost loops make together, unless data decides that.
fn turns(statements: &[Statement], around: &[Axis], lower_bounds: &LowerBounds) -> Option<Poly> {
    let mut sum = Poly::default();
    for statement in statements {
        let Statement::Loop(axis, body) = statement else { continue };
        let extent = Bounds::new(around, lower_bounds).upper(&axis.extent).filter(Poly::is_fixed)?;
        let inner = turns(body, &[around, std::slice::from_ref(axis)].concat(), lower_bounds)?;
        sum = &sum + &if inner.is_zero() { extent } else { extent.times(&inner) };
    }
    sum.is_tame().then_some(sum)
}

/// The turns of a call, and how many repay leaving the caller for generated code. `None` if one turn does.
pub fn break_even(function: &Function) -> Option<(Poly, i64)> {
    let weight = |node: &Node| match node.op {
        Op::Call(_) | Op::Div | Op::Rem | Op::MulHigh | Op::Sqrt => SLOW_OPERATION,
        Op::Constant(_) | Op::Parameter(_) | Op::Cast => 0,
        _ => 1,
    };
    let mut heaviest = 1;
    for statement in function.body.iter().filter(|statement| matches!(statement, Statement::Loop(..))) {
        let mut roots = Vec::new();
        statement.each_assignment(&mut |_, assignment| roots.push(assignment.value));
        heaviest =
            heaviest.max(function.exprs.reachable(roots).into_iter().map(|expr| weight(&function.exprs[expr])).sum());
    }
    let gain = if function.body.iter().all(|statement| is_easy(statement, function)) { VECTOR_GAIN } else { 1 };
    Some((turns(&function.body, &[], &function.lower_bounds)?, gain * MIN_OPERATIONS / heaviest)).filter(|it| it.1 > 1)
}

/// Whether it is no loop, or a single one that stores arithmetic on neighbouring elements.
fn is_easy(statement: &Statement, function: &Function) -> bool {
    let Statement::Loop(axis, body) = statement else { return true };
    let is_near = |index: &Poly| matches!(index.stride(axis.id).constant(), Some(0 | 1)) && !index.bends_with(axis.id);
    let is_hard = |node: &Node| match &node.op {
        Op::Load(access) => !is_near(&access.index),
        Op::Cast => node.ty.is_integer() && function.exprs[node.operands[0]].ty.is_float(),
        op => matches!(op, Op::Call(_) | Op::Select | Op::Gather(_) | Op::Div | Op::Rem | Op::MulHigh),
    };
    body.iter().all(|inner| match inner {
        Statement::Assign(it) => {
            let is_element = it.to.index.moves_with(axis.id) && is_near(&it.to.index);
            (is_element || it.declares) && !function.exprs.any([it.value], is_hard)
        }
        _ => false,
    })
}

/// The turns of the entry check's loops over data, unless data decides that.
pub fn inspection_turns(function: &Function) -> Option<Poly> {
    turns(&function.inspection, &[], &function.lower_bounds)
}

pub fn demand_long_loops(function: &mut Function) {
    let turns = turns(&function.body, &[], &function.lower_bounds);
    function.conditions.extend(turns.map(|turns| Condition::NotNegative(&turns + -MIN_REGION_TURNS)));
}

pub fn demand_reuse_of_rows(function: &mut Function) -> Result<(), Obstacle> {
    let copied = function.parameters.ids().filter(|&number| function.parameters[number].is_copied());
    let elements = Poly::collect(copied.map(|number| (vec![Symbol::Size(number)], MIN_REUSE)));
    if !elements.is_zero() {
        if function.parameters.iter().any(|parameter| parameter.raw_ends().is_some()) {
            return Err(Obstacle::new("a raw pointer may lead into the rows that it goes through; use a slice"));
        }
        let turns = turns(&function.body, &[], &function.lower_bounds).ok_or_else(|| Obstacle::new(SELDOM_REUSED))?;
        function.conditions.insert(Condition::NotNegative(&turns - &elements));
    }
    Ok(())
}
