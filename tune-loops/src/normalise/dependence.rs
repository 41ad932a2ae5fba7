//! When different iterations are sure to touch different elements.

use super::Stage;
use super::overlap::{Overlap, primed};
use crate::expr::Access;
use crate::ir::{ArrayId, Assignment, Axis, Condition, Function, Storage};
use crate::poly::Poly;

/// Each pair of accesses is solved for on its own.
const MAX_PAIRS: usize = 200;

/// `(stride, extent)` for each axis of a box.
pub(super) type Shape = Vec<(Poly, Poly)>;

pub(super) fn shape<'a>(index: &Poly, axes: impl IntoIterator<Item = &'a Axis>) -> Shape {
    axes.into_iter().map(|axis| (index.stride(axis.id), axis.extent.clone())).collect()
}

/// The index at the first iteration of `axes`.
pub(super) fn origin<'a>(index: &Poly, axes: impl IntoIterator<Item = &'a Axis>) -> Poly {
    axes.into_iter().fold(index.clone(), |index, axis| index.at(axis.id, &0.into()))
}

/// What must be checked at run time for the points of `shape` to have distinct offsets. `None` if they may not.
pub(super) fn distinct(shape: Shape) -> Option<Vec<Condition>> {
    if is_distinct(&shape) {
        return Some(Vec::new());
    }
    let checkable = shape.iter().all(|(stride, extent)| !stride.is_zero() && stride.is_fixed() && extent.is_fixed());
    // Two strides in a fixed ratio, as in `out[i + j]`, overlap for all but tiny sizes.
    let symbols = |stride: &Poly| stride.terms().map(|(symbols, _)| symbols.to_vec()).collect::<Vec<_>>();
    let in_ratio = |a: &Poly, b: &Poly| symbols(a) == symbols(b);
    let overlaps = shape.iter().enumerate().any(|(at, a)| shape[..at].iter().any(|b| in_ratio(&a.0, &b.0)));
    (checkable && !overlaps).then(|| vec![Condition::Distinct(shape)])
}

/// Proves it for all sizes, by finding an order in which each stride passes the span of those before it.
fn is_distinct(shape: &Shape) -> bool {
    let magnitude = |stride: &Poly| [stride.clone(), -stride].into_iter().find(Poly::is_never_negative);
    let magnitudes = shape.iter().map(|(stride, extent)| Some((magnitude(stride)?, extent)));
    let Some(mut rest) = magnitudes.collect::<Option<Vec<_>>>() else { return false };
    let mut span = Poly::default();
    while !rest.is_empty() {
        let is_least = |stride: &Poly| rest.iter().all(|other| !(&(stride - &other.0) + -1).is_never_negative());
        let passes = |(stride, _): &(Poly, _)| (&(stride - &span) + -1).is_never_negative() && is_least(stride);
        let Some(next) = rest.iter().position(passes) else { return false };
        let (stride, extent) = rest.swap_remove(next);
        span = &span + &(&stride * &(extent + -1));
    }
    true
}

/// What must be checked for the iterations of `spatial` to be independent, given all `accesses` to a written array.
///
/// It then also holds that accesses with different indices never meet within one iteration.
pub(super) fn independent(accesses: &[&Access], spatial: &[Axis]) -> Option<Vec<Condition>> {
    if accesses.iter().any(|access| spatial.iter().any(|axis| access.index.bends_with(axis.id))) {
        return None;
    }
    let first = &accesses[0].index;
    let mut shape = shape(first, spatial);
    let mut gaps: Vec<_> = accesses.iter().map(|access| &access.index - first).collect();
    if gaps.iter().all(Poly::is_zero) {
        return distinct(shape);
    }
    if gaps.iter().any(|gap| spatial.iter().any(|axis| !gap.stride(axis.id).is_zero())) {
        return None;
    }
    // The gaps between the indices count as further axes.
    let constants: Vec<_> = gaps.iter().filter_map(Poly::constant).collect();
    let spread = constants.iter().max()? - constants.iter().min()?;
    shape.extend((spread > 0).then(|| (1.into(), (spread + 1).into())));
    gaps.retain(|gap| gap.constant().is_none());
    gaps.sort();
    gaps.dedup();
    shape.extend(gaps.into_iter().map(|gap| (gap, 2.into())));
    is_distinct(&shape).then(Vec::new)
}

/// How many elements from zero on `index` visits over `axes`, if it visits each of them once.
pub(super) fn covered(index: &Poly, axes: &[Axis]) -> Option<Poly> {
    let is_plain =
        |axis: &Axis| !index.bends_with(axis.id) && axes.iter().all(|other| !axis.extent.moves_with(other.id));
    let (mut rest, mut count) = (shape(index, axes), Poly::from(1));
    while let Some(next) = rest.iter().position(|(stride, _)| *stride == count) {
        count = &count * &rest.swap_remove(next).1;
    }
    (rest.is_empty() && axes.iter().all(is_plain) && origin(index, axes).is_zero()).then_some(count)
}

/// Like [`independent`], by solving for where accesses meet. Loads that meet no store are made from an alias.
///
/// `parts` are the assignments before the folds, in them, and after them.
pub(super) fn disentangle(
    stage: &Stage,
    array: ArrayId,
    parts: &mut [Vec<Assignment>; 3],
    function: &mut Function,
) -> Option<Vec<Condition>> {
    const STEP: usize = 1;
    // Each index, with when it is first written or last read.
    let (mut stores, mut loads) = (Vec::<(Poly, (usize, usize))>::new(), std::collections::BTreeMap::new());
    for (part, assignments) in parts.iter().enumerate() {
        for (at, Assignment { to, value, .. }) in assignments.iter().enumerate() {
            let read = function.exprs.loads([*value]).into_iter().filter(|load| load.array == array);
            loads.extend(read.map(|load| (load.index, (part, at))));
            stores.extend(
                (to.array == array && stores.iter().all(|it| it.0 != to.index)).then(|| (to.index.clone(), (part, at))),
            );
        }
    }
    let moves = |index: &Poly| stage.reducing.iter().any(|axis| index.moves_with(axis.id));
    if stores.iter().any(|(index, _)| moves(index)) || stores.len() * (stores.len() + loads.len()) > MAX_PAIRS {
        return None;
    }
    let all: Vec<_> = stage.axes().cloned().collect();
    let overlap = |store: &Poly, other: &Poly| {
        Overlap::new(
            function,
            &stage.around,
            (&stage.spatial, store),
            (if moves(other) { &all } else { &stage.spatial }, other),
        )
    };
    let meets_elsewhere = |overlap: &Overlap| {
        let gaps: Vec<_> = stage.spatial.iter().map(|axis| &primed(axis) - &Poly::axis(axis.id)).collect();
        gaps.iter().any(|gap| [gap + -1, gap.opposite()].into_iter().any(|apart| overlap.is_possible(&[apart])))
    };

    let (mut assumed, mut apart) = (Vec::new(), Vec::new());
    for (index, read) in &loads {
        let mut is_apart = true;
        for (store, written) in &stores {
            let overlap = overlap(store, index);
            if store == index || overlap.is_possible(&[]) {
                // A load sees memory as it was before the stage.
                let is_stale = store != index && (written < read || written.0 == STEP || moves(index));
                if is_stale || meets_elsewhere(&overlap) {
                    return None;
                }
                is_apart = false;
            }
            assumed.extend(overlap.assumed);
        }
        apart.extend(is_apart.then_some(index));
    }
    // A fold starts from its own element alone and is stored at its end, so only later stores may meet it.
    let is_folded = |index: &Poly| parts[STEP].iter().any(|it| it.to.array == array && it.to.index == *index);
    for (at, (store, _)) in stores.iter().enumerate() {
        for (other, later) in &stores[at..] {
            let overlap = overlap(store, other);
            let may_race = store != other && later.0 <= STEP && (is_folded(store) || is_folded(other));
            let is_raced = may_race && overlap.is_possible(&[]);
            if is_raced || meets_elsewhere(&overlap) {
                return None;
            }
            assumed.extend(overlap.assumed);
        }
    }
    let alias = function.view(array, Storage::Alias(array));
    let moved = |access: &Access| {
        (access.array == array && apart.contains(&&access.index))
            .then(|| Access { array: alias, index: access.index.clone() })
    };
    parts
        .iter_mut()
        .flatten()
        .for_each(|assignment| assignment.value = function.exprs.redirect(assignment.value, &moved));
    Some(assumed)
}
