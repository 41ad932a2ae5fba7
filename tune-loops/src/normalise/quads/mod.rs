//! Reads bytes four at a time, and turns sums of their products into dot products.
//!
//! ```text
//! for t in 0..16 { dot += ((w[t] & 15) - 8) * x[t] + ((w[t] >> 4) - 8) * x[t + 16] }
//!     →  dot = -8 * Σ x + dot_bytes(w[0..4] & 0x0f0f0f0f, x[0..4]) + dot_bytes(w[0..4] >> 4 & 0x0f0f0f0f, x[16..20]) + …
//! ```
//!
//! No format is known here. A block's loops are unrolled, and each factor is traced to the bits of memory that it is made
//! of. A quad lies within one lane, so vectors may run along the outputs, and a block's scales then cost one operation for
//! all lanes. Integer sums wrap, so every regrouping is exact.

mod fields;
mod hoist;
mod products;
mod sums;
mod unroll;
mod words;

pub(super) use self::hoist::hoist;
use self::sums::Rewriter;
pub use self::unroll::{has_blocks, unroll_blocks};
use super::program::Step;
use super::{Stage, lanes};
use crate::expr::{Access, MAX_DEPTH, Op};
use crate::ir::Function;
use crate::poly::Poly;
use crate::scalar::Scalar;

/// The suffix of each form's name, and how many steps of a loop over single bytes become one in it.
pub(super) const STRIPS: [(&str, i64); 2] = [("quads", 4), ("quads-32", 32)];
/// Bytes that lie closer than this from one output to the next are better read as whole vectors, as in a filter.
const MIN_PITCH: i64 = 4;

/// The stage with quads, if it can have any. Where its loop takes `strip` steps at once, the stage as it is serves the
/// sizes that leave a remainder.
pub(super) fn with_quads(stage: Stage, strip: i64, function: &mut Function) -> Vec<Step<Stage>> {
    let Some(axis) = stage.reducing.last().filter(|_| is_suitable(&stage, function)) else {
        return vec![Step::Stage(stage)];
    };
    let is_near =
        |load: &Access| load.index.bends_with(axis.id) || matches!(load.index.stride(axis.id).constant(), Some(1..=3));
    let is_flat = byte_loads(&stage, function).iter().any(is_near);
    let steps = if is_flat { strip } else { 1 };
    let remainder = function.lower_bounds.positive(&axis.extent).remainder(&steps.into());
    let new = stripped(&stage, steps, function).and_then(|stage| rewritten(stage, function));
    match (new, if is_flat { remainder.constant() } else { Some(0) }) {
        (Some(new), Some(0)) => vec![Step::Stage(new)],
        (Some(new), None) => [(-&remainder, new), (&remainder + -1, stage)]
            .map(|(margin, stage)| Step::provided(&margin, stage, function, |stage, _| vec![Step::Stage(stage)]))
            .into(),
        _ => vec![Step::Stage(stage)],
    }
}

/// The loads of single bytes in the stage's loops, but for those from tables.
fn byte_loads(stage: &Stage, function: &Function) -> Vec<Access> {
    let mut loads = function.exprs.loads(stage.updates());
    loads.retain(|load| unroll::is_byte(load, function));
    loads
}

fn is_suitable(stage: &Stage, function: &Function) -> bool {
    let (loads, column) = (byte_loads(stage, function), stage.column());
    let is_window = |load: &Access| {
        column.and_then(|axis| load.index.stride(axis.id).constant()).is_some_and(|it| it != 0 && it.abs() < MIN_PITCH)
    };
    !loads.is_empty()
        && !loads.iter().any(is_window)
        && !stage.has_subtotals()
        && stage.finished.is_none()
        && !stage.tests_positions(&function.exprs)
}

/// The stage with `steps` steps of its innermost loop as one.
fn stripped(stage: &Stage, steps: i64, function: &mut Function) -> Option<Stage> {
    let (mut new, axis, exprs) = (stage.clone(), stage.reducing.last()?, &mut function.exprs);
    if steps == 1 {
        return Some(new);
    }
    let mut values: Option<Vec<_>> = None;
    for step in 0..steps {
        let counter = &(&Poly::axis(axis.id) * steps) + step;
        let mut next = |update| {
            let moved = exprs.reindex(update, &|index| index.at(axis.id, &counter));
            exprs.rewrite(moved, |exprs, leaf| match exprs[leaf].op {
                Op::Accumulator(fold) => Some(values.as_ref()?[fold]),
                _ => None,
            })
        };
        values = Some(stage.updates().map(&mut next).collect());
    }
    new.folds.iter_mut().zip(values?).for_each(|(fold, update)| fold.update = update);
    new.reducing.last_mut()?.extent = function.lower_bounds.positive(&axis.extent).quotient(&steps.into());
    let is_shallow = new.updates().all(|update| function.exprs[update].depth <= MAX_DEPTH);
    is_shallow.then_some(new)
}

fn rewritten(mut stage: Stage, function: &mut Function) -> Option<Stage> {
    let mut rewriter = Rewriter::new(&stage, function);
    let updates = Vec::from_iter(stage.updates().map(|update| rewriter.rewritten(update)));
    stage.folds.iter_mut().zip(updates).for_each(|(fold, update)| fold.update = update);
    let is_shallow = stage.updates().all(|update| function.exprs[update].depth <= MAX_DEPTH);
    // Without dot products, quads only spare the loads of a block that is too short for vectors of its own.
    let is_gain = stage.has_byte_dots(&function.exprs) || (stage.reads_quads(function) && !stage.spatial.is_empty());
    (is_gain && is_shallow && lanes::width(&stage, function).0 == Scalar::F32).then_some(stage)
}
