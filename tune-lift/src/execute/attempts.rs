//! Lifts a function in each way that may suit it, and picks the one that makes the best loops.

use std::collections::BTreeMap;

use tune_loops::Calls;
use tune_loops::ir::{Function, Obstacle, Statement};

use super::passes::run_passes;
use super::state::{Approach, ArrayOrders, PassInputs, Steering};
use super::strides;

type Attempt = Result<Function, Obstacle>;
/// The blocks that no attempt can lift.
type Unknown = BTreeMap<usize, Obstacle>;

/// How many parts are left to the body as written.
pub fn skipped(lifted: &Attempt) -> usize {
    lifted.as_ref().map_or(usize::MAX, |function| function.skipped.len())
}

fn is_complete(lifted: &Attempt, unknown: &Unknown) -> bool {
    lifted.as_ref().is_ok_and(|function| function.skipped.iter().all(|it| unknown.values().any(|known| known == it)))
}

/// Feedback comes last, since an approach may count the same loop, or make constants of the same indices.
pub fn best(inputs: PassInputs<'_>, unknown: &Unknown) -> Attempt {
    if inputs.calls != Calls::Usual {
        return best_approach(inputs, unknown);
    }
    let without = searching_or_inspecting(inputs, unknown, false);
    if is_complete(&without, unknown) || !inputs.wanted.get().feedback {
        return without;
    }
    let with = searching_or_inspecting(inputs, unknown, true);
    if skipped(&with) < skipped(&without) || without.is_err() { with } else { without }
}

fn searching_or_inspecting(inputs: PassInputs<'_>, unknown: &Unknown, feedback: bool) -> Attempt {
    let attempt = |searches| best_approach(PassInputs { allowed: Steering { searches, feedback }, ..inputs }, unknown);
    let searching = attempt(true);
    if !inputs.wanted.get().searches {
        return searching;
    }
    let inspecting = attempt(false);
    let prefers_inspection = match (&searching, &inspecting) {
        (Ok(searching), Ok(inspecting)) if searching.skipped.len() == inspecting.skipped.len() => {
            // Before a deeper nest the inspection costs little, and spares that nest a guard.
            depth(&inspecting.inspection) < depth(&inspecting.body) || tune_loops::loses_leeway(inspecting, searching)
        }
        _ => skipped(&inspecting) < skipped(&searching),
    };
    if prefers_inspection { inspecting } else { searching }
}

/// How deep the loops nest whose extents are not constant.
fn depth(statements: &[Statement]) -> usize {
    let own = |statement: &Statement| match statement {
        Statement::Loop(axis, body) => usize::from(axis.extent.constant().is_none()) + depth(body),
        _ => 0,
    };
    statements.iter().map(own).max().unwrap_or(0)
}

fn best_approach(inputs: PassInputs<'_>, unknown: &Unknown) -> Attempt {
    let attempt =
        |approach, orders: &ArrayOrders| run_passes(PassInputs { approach, orders, ..inputs }, unknown.clone());
    let (mut lifted, mut chosen) = (attempt(Approach::Plain, &ArrayOrders::new()), Approach::Plain);
    for approach in [Approach::CarryReferents, Approach::UnrollShortLoops, Approach::AssumeLayouts] {
        if is_complete(&lifted, unknown) {
            break;
        }
        let better = attempt(approach, &ArrayOrders::new());
        if skipped(&better) < skipped(&lifted) {
            (lifted, chosen) = (better, approach);
        }
    }
    let mut function = lifted?;
    if chosen == Approach::AssumeLayouts {
        for other in strides::other_orders(&function).iter().filter_map(|orders| attempt(chosen, orders).ok()) {
            let is_new = [&function]
                .into_iter()
                .chain(&function.other_layouts)
                .all(|known| known.to_string() != other.to_string());
            if is_new && other.skipped.len() <= function.skipped.len() {
                function.other_layouts.push(other);
            }
        }
    }
    Ok(function)
}
