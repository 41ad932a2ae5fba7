//! What the entry check demands of the amount of work, where starting generated code has a cost of its own.

use crate::bounds::Bounds;
use crate::ir::{Axis, Condition, Function, Obstacle, Statement};
use crate::poly::{LowerBounds, Poly, Symbol};

/// A region may stand in a hot loop of the body, where fewer turns than this would not repay the entry check.
const MIN_REGION_TURNS: i64 = 32;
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
