//! When different iterations are sure to touch different elements.

use crate::expr::Access;
use crate::ir::{Axis, Condition};
use crate::poly::Poly;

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
    let checkable = shape.iter().all(|(stride, extent)| !stride.is_zero() && !extent.has_axes());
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
