//! Cuts a stage's folds into parts for different blocks. A second stage joins those, so no result depends on timing.

use super::folds::{joining, neutral};
use super::writer::{pieces, points_of};
use crate::cuda::form::Work;
use crate::cuda::pattern::{Operand, depth};
use crate::cuda::schedule::MAX_PARTS_BYTES;
use crate::cuda::variant::Variant;
use crate::expr::{Access, Op};
use crate::ir::{Condition, Function, Storage};
use crate::normalise::{Fold, Stage};
use crate::poly::Poly;

/// That the results of all parts of `variant` fit their limit, unless they always do.
pub fn condition(variant: &Variant<'_>) -> Option<Condition> {
    let mut room = Poly::from(MAX_PARTS_BYTES);
    for (launch, schedule) in variant.form.launches.iter().zip(&variant.schedules) {
        if let (Work::Stage(stage, pattern), 2..) = (&launch.work, schedule.parts) {
            room = &room - &(&points_of(&stage.spatial) * (schedule.parts * pattern.fold_bytes));
        }
    }
    (!room.is_never_negative()).then_some(Condition::NotNegative(room))
}

/// The stage with one more spatial axis, at the end, and the one that joins its results.
///
/// Each part has a multiple of `granule` steps. The results lie in order along the axis at position `fastest`.
/// `operands` become those of the first stage.
pub fn cut(
    stage: &Stage,
    function: &mut Function,
    parts: i64,
    granule: i64,
    fastest: Option<usize>,
    operands: &mut [Operand],
) -> [Stage; 2] {
    let (depth, part) = (depth(stage).expect("only a depth is cut").clone(), function.new_axis("part", parts.into()));
    let mut order = stage.spatial.clone();
    fastest.into_iter().for_each(|fastest| order[fastest..].rotate_left(1));
    let index = order.iter().fold(Poly::axis(part.id), |index, axis| &(&index * &axis.extent) + &Poly::axis(axis.id));

    let (mut first, mut second) = (stage.clone(), stage.clone());
    let length = &pieces(&depth.extent, parts * granule) * granule;
    let start = &length * &Poly::axis(part.id);
    let moved = |index: &Poly| index.at(depth.id, &(&start + &Poly::axis(depth.id)));
    first.reindex(&mut function.exprs, &moved);
    operands.iter_mut().for_each(|operand| operand.expr = function.exprs.reindex(operand.expr, &moved));
    for axis in first.reducing.iter_mut().filter(|axis| axis.id == depth.id) {
        axis.extent = length.at_most(&(&depth.extent - &start));
    }
    first.spatial.push(part.clone());
    (first.stores, second.reducing) = (Vec::new(), vec![part]);

    for (number, Fold { update, combine, .. }) in stage.folds.iter().enumerate() {
        let ty = function.exprs[*update].ty;
        let array = function.new_array("parts", ty, Storage::Local, &points_of(&order) * parts);
        let (exprs, place) = (&mut function.exprs, Access { array, index: index.clone() });
        if let Some(bits) = neutral(*combine, ty) {
            first.folds[number].init = exprs.make(Op::Constant(bits), &[], ty);
        }
        let operands = [Op::Accumulator(number), Op::Load(place.clone())].map(|leaf| exprs.make(leaf, &[], ty));
        first.stores.push((place, operands[0]));
        second.folds[number].update = exprs.make(joining(*combine), &operands, ty);
    }
    [first, second]
}
