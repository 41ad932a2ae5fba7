//! Joins a prologue or epilogue to its neighbour, and axes that step through memory as one.

use super::Stage;
use super::dependence::{origin, shape};
use crate::expr::MAX_DEPTH;
use crate::ir::{Axis, Function};
use crate::poly::{Poly, Symbol};

/// One stage for two in a row, if both store to the same elements, touch that array nowhere else, and one has no fold.
pub(super) fn stages(first: &Stage, second: &Stage, function: &mut Function) -> Option<Stage> {
    let ([(target, produced)], [(other_target, _)]) = (&first.stores[..], &second.stores[..]) else { return None };
    if first.sweep.is_some() || second.sweep.is_some() {
        return None;
    }
    let stays_put = |stage: &Stage| {
        let is_plain = stage.spatial.iter().all(|axis| !stage.stores[0].0.index.bends_with(axis.id));
        let loads = function.exprs.loads(stage.roots());
        is_plain && loads.iter().all(|load| function.root(load.array) != target.array || *load == stage.stores[0].0)
    };
    let same_place = target.array == other_target.array
        && first.spatial.len() == second.spatial.len()
        && origin(&target.index, &first.spatial) == origin(&other_target.index, &second.spatial);
    if !(same_place && (first.folds.is_empty() || second.folds.is_empty()) && stays_put(first) && stays_put(second)) {
        return None;
    }

    // The second stage's axes are renamed to the first's, and its reducing axes keep clear of those.
    let (ours, mut pairs) = (shape(&target.index, &first.spatial), Vec::new());
    for (axis, theirs) in second.spatial.iter().zip(shape(&other_target.index, &second.spatial)) {
        pairs.push((axis.id, first.spatial[ours.iter().position(|known| *known == theirs)?].id));
    }
    let clashes =
        |a: &Stage, b: &Stage| a.reducing.iter().any(|axis| b.spatial.iter().any(|other| other.id == axis.id));
    if clashes(second, first) {
        return None;
    }
    let exprs = &mut function.exprs;
    let renamed =
        |symbol: &Symbol| pairs.iter().find(|pair| *symbol == Symbol::Axis(pair.0)).map(|pair| Poly::axis(pair.1));
    let rename = |index: &Poly| index.substitute(&renamed);
    let mut fused = second.clone();
    fused.reindex(exprs, &rename);
    fused.map(|expr| exprs.rewrite(expr, |exprs, leaf| (exprs.load(leaf)? == target).then_some(*produced)));
    fused.spatial = first.spatial.clone();
    if fused.folds.is_empty() {
        (fused.reducing, fused.folds, fused.finished) = (first.reducing.clone(), first.folds.clone(), first.finished);
    }
    let is_shallow = fused.roots().all(|root| exprs[root].depth <= MAX_DEPTH);
    is_shallow.then_some(fused)
}

/// Turns spatial axes to run forwards through the output, then merges all axes that can be.
pub(super) fn axes(stage: &mut Stage, function: &mut Function) {
    for axis in stage.spatial.clone() {
        let stride = stage.stores[0].0.index.stride(axis.id);
        if !stride.is_zero() && (-&stride).is_never_negative() {
            let mirrored = &(&axis.extent + -1) - &Symbol::Axis(axis.id).into();
            stage.reindex(&mut function.exprs, &|index| index.at(axis.id, &mirrored));
        }
    }
    while let Some((outer, inner)) = mergeable(stage, function) {
        stage.reindex(&mut function.exprs, &|index| index.at(outer.id, &0.into()));
        for axes in [&mut stage.spatial, &mut stage.reducing] {
            axes.retain(|axis| axis.id != outer.id);
            for axis in axes.iter_mut().filter(|axis| axis.id == inner.id) {
                axis.extent = &outer.extent * &inner.extent;
                axis.name = format!("{}*{}", outer.name, inner.name);
            }
        }
    }
}

/// Two axes where, in every index, one step of the outer is a whole run of the inner.
fn mergeable(stage: &Stage, function: &Function) -> Option<(Axis, Axis)> {
    let indices = stage.positions(&function.exprs);
    let spatial = stage.spatial.iter().flat_map(|outer| stage.spatial.iter().map(move |inner| (outer, inner)));
    // Reducing axes keep their order, so only neighbours merge. Subtotals need each of their loops.
    let reducing = stage.reducing.iter().zip(stage.reducing.iter().skip(1)).filter(|_| !stage.has_subtotals());
    let mut pairs = spatial.chain(reducing);
    let (outer, inner) = pairs.find(|(outer, inner)| {
        let is_whole_run = |index: &&Poly| {
            index.stride(outer.id) == &index.stride(inner.id) * &inner.extent
                && !index.bends_with(outer.id)
                && !index.bends_with(inner.id)
        };
        // Two negative extents would make a positive one.
        let is_solid = function.is_never_negative(&outer.extent) || function.is_never_negative(&inner.extent);
        outer.id != inner.id
            && outer.extent.is_fixed()
            && inner.extent.is_fixed()
            && is_solid
            && indices.iter().all(is_whole_run)
    })?;
    Some((outer.clone(), inner.clone()))
}
