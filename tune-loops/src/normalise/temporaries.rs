//! Removes passes over memory: a fill that the next stage overwrites, and a temporary that its readers can compute.

use super::Stage;
use super::dependence::{covered, origin};
use super::program::{Step, each_stage};
use crate::bounds::Bounds;
use crate::expr::{Access, Expr, MAX_DEPTH};
use crate::ir::{ArrayId, Axis, Condition, Function, Storage};
use crate::poly::{Poly, Symbol};

/// Inlining repeats the producer's work for each load, so it stops at readers of this many operations.
const MAX_INLINED: usize = 400;

fn touches(stage: &Stage, array: ArrayId, function: &Function) -> bool {
    stage.accesses(&function.exprs).iter().any(|access| function.root(access.array) == array)
}

/// Where a stage only fills with a constant, the next one that writes all of those elements starts from it.
pub(super) fn absorb_fills(steps: &mut Vec<Step<Stage>>, function: &mut Function) {
    for at in (0..steps.len()).rev() {
        let (this, later) = steps[at..].split_first_mut().expect("it is in range");
        let fill = match this {
            Step::Stage(stage) if !stage.spatial.is_empty() => stage,
            Step::Loop(_, body, _) => {
                absorb_fills(body, function);
                continue;
            }
            _ => continue,
        };
        let [(to, constant)] = &fill.stores[..] else { continue };
        let is_passed =
            |step: &&mut Step<Stage>| matches!(step, Step::Stage(stage) if !touches(stage, to.array, function));
        let Some(Step::Stage(next)) = later.iter_mut().find(|step| !is_passed(step)) else { continue };
        let Some((target, _)) = next.stores.iter().find(|store| store.0.array == to.array).cloned() else { continue };
        let start = origin(&to.index, &fill.spatial);
        let region = |index: &Poly, axes: &[Axis]| {
            let has_points = axes.iter().all(|axis| function.is_never_negative(&axis.extent));
            covered(&(index - &start), axes).filter(|_| has_points)
        };
        let is_overwritten = next.sweep.is_none()
            && function.exprs[*constant].operands.is_empty()
            && function.exprs.position(*constant).is_none()
            && fill.folds.is_empty()
            && region(&to.index, &fill.spatial)
                .is_some_and(|filled| Some(filled) == region(&target.index, &next.spatial))
            && next
                .accesses(&function.exprs)
                .iter()
                .all(|access| function.root(access.array) != to.array || *access == target);
        if is_overwritten {
            next.map(|expr| {
                function.exprs.rewrite(expr, |exprs, leaf| (*exprs.load(leaf)? == target).then_some(*constant))
            });
            steps.remove(at);
        }
    }
}

/// Has the readers of each local array that one stage without folds makes compute its elements. False if none can.
pub(super) fn inline(steps: &mut Vec<Step<Stage>>, function: &mut Function) -> bool {
    let mut has_changed = false;
    for at in (0..steps.len()).rev() {
        let Step::Stage(producer) = &steps[at] else { continue };
        let [(Access { array, .. }, _)] = producer.stores[..] else { continue };
        let reads = |stage: &&Stage| sources(stage, function).contains(&array);
        let is_read_before = steps[..=at].iter().flat_map(Step::stages).any(|stage| reads(&stage));
        if !is_temporary(array, function) || !producer.folds.is_empty() || is_read_before {
            continue;
        }
        let sources = [sources(producer, function), vec![array]].concat();
        let last = steps.iter().rposition(|step| step.stages().iter().any(reads)).unwrap_or(at).max(at);
        let is_disturbed = |stage: &Stage| sources.iter().any(|&source| stage.writes(source));
        if steps[at + 1..=last].iter().flat_map(Step::stages).any(is_disturbed) {
            continue;
        }
        let (mut assumed, mut is_possible) = (Vec::new(), true);
        let readers = each_stage(steps[at + 1..=last].to_vec(), &mut |mut stage| {
            is_possible &= substitute(producer, &mut stage, function, &mut assumed).is_some();
            vec![Step::Stage(stage)]
        });
        if is_possible {
            function.assume(assumed);
            steps.splice(at..=last, readers);
            has_changed = true;
        }
    }
    // A fill of such an array has lost its last reader.
    drop_unread(steps, function);
    has_changed
}

/// The arrays whose memory `stage` reads.
fn sources(stage: &Stage, function: &Function) -> Vec<ArrayId> {
    function.exprs.loads(stage.roots()).iter().map(|load| function.root(load.array)).collect()
}

fn is_temporary(array: ArrayId, function: &Function) -> bool {
    function.arrays[array].storage == Storage::Local && !function.is_result(array)
}

fn drop_unread(steps: &mut Vec<Step<Stage>>, function: &Function) {
    let read: Vec<_> = steps.iter().flat_map(Step::stages).flat_map(|stage| sources(stage, function)).collect();
    let is_dead = |array: ArrayId| is_temporary(array, function) && !read.contains(&array);
    steps.retain(|step| !matches!(step, Step::Stage(stage) if stage.stores.iter().all(|store| is_dead(store.0.array))));
}

fn substitute(
    producer: &Stage,
    reader: &mut Stage,
    function: &mut Function,
    assumed: &mut Vec<Condition>,
) -> Option<()> {
    let (to, value) = &producer.stores[0];
    let mut values: Vec<(Access, Expr)> = Vec::new();
    let mut loads = function.exprs.loads(reader.roots());
    loads.retain(|load| function.root(load.array) == to.array);
    for load in loads {
        let (counters, loops) = (locate(&load.index, &to.index, &producer.spatial)?, reader.loops_around(&load.index));
        for (axis, counter) in &counters {
            for margin in [counter.clone(), &(&axis.extent - counter) + -1] {
                assumed.push(Condition::NotNegative(Bounds::inside(&loops, &function.lower_bounds).lower(&margin)?));
            }
        }
        let replace =
            |symbol: &Symbol| counters.iter().find(|(axis, _)| *symbol == Symbol::Axis(axis.id)).map(|it| it.1.clone());
        values.push((load, function.exprs.reindex(*value, &|index| index.substitute(&replace))));
    }
    let known = |load: &Access| values.iter().find(|it| it.0 == *load).map(|it| it.1);
    reader.map(|expr| function.exprs.rewrite(expr, |exprs, leaf| known(exprs.load(leaf)?)));
    let is_small = function.exprs.reachable(reader.roots()).len() <= MAX_INLINED;
    (values.is_empty() || (is_small && reader.roots().all(|root| function.exprs[root].depth <= MAX_DEPTH)))
        .then_some(())
}

/// The counters at which `stored` equals `index`.
fn locate<'a>(index: &Poly, stored: &Poly, axes: &'a [Axis]) -> Option<Vec<(&'a Axis, Poly)>> {
    let mut axes: Vec<_> = axes.iter().collect();
    axes.sort_by_key(|axis| std::cmp::Reverse(stored.stride(axis.id).evaluate(&|_| 1 << 10)));
    let (mut rest, mut counters) = (index - &origin(stored, axes.iter().copied()), Vec::new());
    for axis in axes {
        if stored.bends_with(axis.id) {
            return None;
        }
        let (counter, left) = rest.divide(&stored.stride(axis.id));
        counters.push((axis, counter));
        rest = left;
    }
    rest.is_zero().then_some(counters)
}
