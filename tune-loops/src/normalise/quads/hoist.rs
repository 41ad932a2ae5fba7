//! Computes beforehand what a stage with quads would compute again for each column, such as the sum of a block's inputs.

use std::collections::BTreeMap;

use crate::expr::{Access, Expr, Op};
use crate::ir::{Axis, Condition, Function};
use crate::normalise::combine::regroups;
use crate::normalise::dots::{shared_axes, temporary};
use crate::normalise::program::Step;
use crate::normalise::{Combine, Fold, Stage};
use crate::scalar::Scalar;

pub fn hoist(mut stage: Stage, function: &mut Function) -> Vec<Step<Stage>> {
    let mut earlier = Vec::new();
    if stage.has_quads(function) {
        // Without an output, the body would read nothing.
        let extents = stage.spatial.iter().map(|axis| &axis.extent).filter(|extent| extent.is_fixed());
        function.assume(extents.map(|extent| Condition::NotNegative(extent + -1)).collect::<Vec<_>>());
        earlier.extend((0..stage.folds.len()).filter_map(|fold| hoist_total(&mut stage, fold, function)));
        earlier.extend(hoist_parts(&mut stage, function));
    }
    earlier.into_iter().chain([stage]).map(Step::Stage).collect()
}

/// The axes that `expr` moves with, if it is more than a load and all columns share it.
fn axes_of(expr: Expr, stage: &Stage, function: &Function) -> Option<Vec<Axis>> {
    let (exprs, node) = (&function.exprs, &function.exprs[expr]);
    let is_load = exprs.load(expr).is_some()
        || (node.op == Op::Cast && exprs[node.operands[0]].ty.bytes() == 4 && exprs.load(node.operands[0]).is_some());
    if is_load || node.ty.bytes() != 4 || !node.reads || exprs.moves_with(expr, stage.column()?.id) {
        return None;
    }
    shared_axes(expr, stage, function)
}

/// Where an integer sum adds such a term in every step, the stage that adds all those up. The fold then starts from that.
fn hoist_total(stage: &mut Stage, number: usize, function: &mut Function) -> Option<Stage> {
    let (exprs, Fold { init, update, .. }) = (&function.exprs, stage.folds[number].clone());
    let (ty, mut sum) = (exprs[update].ty, update);
    while matches!(exprs[sum].op, Op::DotBytes { .. }) {
        sum = exprs[sum].operands[0];
    }
    let (Op::Add, &[term, running]) = (&exprs[sum].op, &exprs[sum].operands[..]) else { return None };
    let is_read_by_others = |other: usize| {
        other != number && exprs.any([stage.folds[other].update], |node| node.op == Op::Accumulator(number))
    };
    let is_free = ty.is_integer()
        && exprs[running].op == Op::Accumulator(number)
        && regroups(exprs, update, number, Combine::Sum)
        && !(0..stage.folds.len()).any(is_read_by_others);
    let mut spatial = axes_of(term, stage, function).filter(|_| is_free)?;
    spatial.retain(|axis| stage.spatial.contains(axis));
    let to = temporary("totals", ty, &spatial, 1, function);

    let exprs = &mut function.exprs;
    let (total, own) = (exprs.make(Op::Load(to.clone()), &[], ty), exprs.make(Op::Accumulator(0), &[], ty));
    stage.folds[number].init = exprs.make(Op::Add, &[init, total], ty);
    stage.folds[number].update = exprs.rewrite(update, |_, part| (part == sum).then_some(running));
    let (init, update) = (exprs.whole(0, ty), exprs.make(Op::Add, &[own, term], ty));
    let folds = vec![Fold { init, update, combine: None, has_subtotals: false }];
    Some(Stage {
        spatial,
        reducing: stage.reducing.clone(),
        folds,
        stores: vec![(to, own)],
        ..Stage::empty(&stage.around)
    })
}

/// The stage that stores the largest such parts. Those of one step lie side by side, so that a row needs one pointer.
fn hoist_parts(stage: &mut Stage, function: &mut Function) -> Option<Stage> {
    let (mut parts, mut open) = (BTreeMap::new(), Vec::from_iter(stage.updates()));
    while let Some(expr) = open.pop() {
        parts.entry(expr).or_insert_with(|| {
            let axes = axes_of(expr, stage, function);
            open.extend(if axes.is_none() { &function.exprs[expr].operands[..] } else { &[] });
            axes
        });
    }
    parts.retain(|_, axes| axes.is_some());
    let mut spatial = Vec::from_iter(stage.axes().cloned());
    spatial.retain(|axis| parts.values().flatten().any(|axes| axes.contains(axis)));
    if spatial.is_empty() {
        return None;
    }
    let first = temporary("shared parts", Scalar::U32, &spatial, parts.len() as i64, function);

    let (exprs, mut stores, mut loads) = (&mut function.exprs, Vec::new(), BTreeMap::new());
    for (part, slot) in parts.into_keys().zip(0..) {
        let (to, ty) = (Access { array: first.array, index: &first.index + slot }, exprs[part].ty);
        let (op, load) =
            (if ty.is_float() { Op::Bits } else { Op::Cast }, exprs.make(Op::Load(to.clone()), &[], Scalar::U32));
        stores.push((to, exprs.make(op.clone(), &[part], Scalar::U32)));
        loads.insert(part, exprs.make(op, &[load], ty));
    }
    for fold in &mut stage.folds {
        fold.update = exprs.rewrite(fold.update, |_, part| loads.get(&part).copied());
    }
    Some(Stage { spatial, stores, ..Stage::empty(&stage.around) })
}
