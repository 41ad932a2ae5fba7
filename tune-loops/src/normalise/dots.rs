//! Sums of products of narrow integers take two terms at a time, and operands that are used often are converted once.
//!
//! On x86 each pair is one `pmaddwd`. Factors that fit in a byte also have the forms of [`quads`](super::quads).

use std::collections::BTreeMap;

use super::Stage;
use super::program::Step;
use super::strips::MAX_TEMPORARY_BYTES;
use crate::expr::{Access, Expr, Node, Op};
use crate::ir::{Axis, AxisId, Condition, Function, Storage};
use crate::poly::Poly;
use crate::scalar::Scalar;

/// More copies than this, as of each byte of a block, cost more than they save.
const MAX_WIDENED: usize = 12;

/// The stage with a dot product of pairs as each fold's step, and the stage as it is for an odd number of terms.
pub(super) fn pair(stage: Stage, function: &mut Function) -> Vec<Step<Stage>> {
    let Some(paired) = paired(&stage, function) else { return vec![Step::Stage(stage)] };
    let odd = function.lower_bounds.positive(&stage.reducing[stage.reducing.len() - 1].extent).remainder(&2.into());
    match odd.constant() {
        Some(odd) => vec![Step::Stage(if odd == 0 { paired } else { stage })],
        None => [(-&odd, paired), (&odd + -1, stage)]
            .map(|(margin, stage)| Step::provided(&margin, stage, function, |stage, _| vec![Step::Stage(stage)]))
            .into(),
    }
}

fn paired(stage: &Stage, function: &mut Function) -> Option<Stage> {
    let (mut paired, axis) = (stage.clone(), stage.reducing.last()?);
    for (number, fold) in paired.folds.iter_mut().enumerate() {
        let exprs = &mut function.exprs;
        let (ty, &[a, b]) = (exprs[fold.update].ty, &exprs[fold.update].operands[..]) else { return None };
        let (sum, term) = if exprs[a].op == Op::Accumulator(number) { (a, b) } else { (b, a) };
        let is_sum = exprs[fold.update].op == Op::Add
            && exprs[sum].op == Op::Accumulator(number)
            && matches!(ty, Scalar::I32 | Scalar::U32);
        let factors = match (&exprs[term].op, &exprs[term].operands[..]) {
            (Op::Mul, &[a, b]) => [a, b],
            _ => [term, exprs.whole(1, ty)],
        };
        let is_plain = !exprs.any([term], |node| matches!(node.op, Op::Accumulator(_) | Op::Holds(_)));
        if !(is_sum && is_plain && factors.iter().all(|&factor| exprs.fits(factor, Scalar::I16))) {
            return None;
        }
        let pairs = factors.map(|factor| both(factor, axis.id, function));
        let dot = function.exprs.make(Op::Dot, &pairs, ty);
        fold.update = function.exprs.make(Op::Add, &[sum, dot], ty);
    }
    paired.reducing.last_mut()?.extent = function.lower_bounds.positive(&axis.extent).quotient(&2.into());
    Some(paired)
}

/// The values of `factor` at an even step and at the next.
fn both(factor: Expr, axis: AxisId, function: &mut Function) -> Expr {
    let (exprs, mut inner) = (&mut function.exprs, factor);
    while exprs[inner].op == Op::Cast && exprs[exprs[inner].operands[0]].range == exprs[inner].range {
        inner = exprs[inner].operands[0];
    }
    let step = |offset: i64| move |index: &Poly| index.at(axis, &(&(&Poly::axis(axis) * 2) + offset));
    if let Some(Access { array, index }) = exprs.load(inner).cloned()
        && index.stride(axis).constant() == Some(1)
        && !index.bends_with(axis)
        && matches!(exprs[inner].ty, Scalar::I8 | Scalar::U8 | Scalar::I16)
    {
        let array = function.view(array, Storage::Pairs(array));
        return function.exprs.make(Op::Load(Access { array, index: step(0)(&index) }), &[], Scalar::I32);
    }
    let halves = [0, 1].map(|offset| exprs.reindex(factor, &step(offset)));
    exprs.make(Op::Pair, &halves, Scalar::I32)
}

/// Computes beforehand each part of the folds that is narrow or slow, and that several outputs share.
pub(super) fn widen(mut stage: Stage, function: &mut Function) -> Vec<Step<Stage>> {
    let (mut steps, mut open, mut loads) = (Vec::new(), Vec::from_iter(stage.updates()), BTreeMap::new());
    let has_guards = stage.tests_positions(&function.exprs);
    while !has_guards && let Some(expr) = open.pop() {
        if loads.contains_key(&expr) {
            continue;
        }
        let axes = shared_axes(expr, &stage, function).filter(|_| is_costly(expr, function));
        let made = axes.map(|axes| precomputed(expr, axes, &stage, function));
        open.extend(made.is_none().then(|| &function.exprs[expr].operands).into_iter().flatten());
        loads.insert(expr, made.as_ref().map(|(_, load)| *load));
        steps.extend(made.map(|(stage, _)| Step::Stage(stage)));
    }
    if steps.len() > MAX_WIDENED {
        return vec![Step::Stage(stage)];
    }
    for fold in &mut stage.folds {
        fold.update = function.exprs.rewrite(fold.update, |_, part| *loads.get(&part)?);
    }
    steps.push(Step::Stage(stage));
    steps
}

fn is_costly(expr: Expr, function: &Function) -> bool {
    let is_slow = |node: &Node| match &node.op {
        Op::Load(access) => function.arrays[access.array].element.bytes() < 4,
        Op::Pair | Op::Call(_) | Op::Div | Op::Sqrt => node.reads,
        _ => false,
    };
    function.exprs[expr].ty.bytes() >= 4 && function.exprs.any([expr], is_slow)
}

/// The axes that `expr` moves with, if several outputs share it and it can be computed for those axes alone.
pub(super) fn shared_axes(expr: Expr, stage: &Stage, function: &Function) -> Option<Vec<Axis>> {
    let exprs = &function.exprs;
    let is_tied = |node: &Node| {
        matches!(node.op, Op::Accumulator(_)) || matches!(&node.op, Op::Load(it) if stage.writes(it.array))
    };
    let (moving, still): (Vec<_>, Vec<_>) = stage.axes().cloned().partition(|axis| exprs.moves_with(expr, axis.id));
    let is_shared = stage.spatial.iter().any(|axis| still.contains(axis))
        && stage.reducing.iter().any(|axis| moving.contains(axis));
    // Were one of the other loops empty, the body would not have made these loads.
    let is_safe =
        still.iter().all(|axis| function.is_sure(&axis.extent)) && moving.iter().all(|axis| axis.extent.is_fixed());
    (is_shared && is_safe && !exprs.any([expr], is_tied)).then_some(moving)
}

/// The first of `slots` elements that a new array has for each point of `axes`.
pub(super) fn temporary(name: &str, ty: Scalar, axes: &[Axis], slots: i64, function: &mut Function) -> Access {
    let (mut index, mut length) = (Poly::default(), Poly::from(slots));
    for axis in axes.iter().rev() {
        index = &index + &(&length * &Poly::axis(axis.id));
        length = &length * &function.lower_bounds.positive(&axis.extent);
    }
    function.assume([Condition::NotNegative(&(&length * -ty.bytes()) + MAX_TEMPORARY_BYTES)]);
    Access { array: function.new_array(name, ty, Storage::Local, length), index }
}

/// The stage that stores `expr` for each point of `axes`, and the load that replaces it.
fn precomputed(expr: Expr, mut axes: Vec<Axis>, stage: &Stage, function: &mut Function) -> (Stage, Expr) {
    let (ty, source) = (function.exprs[expr].ty, function.exprs.loads([expr]).remove(0));
    // It is laid out like its source, so that both are contiguous along one axis.
    axes.sort_by_key(|axis| source.index.stride(axis.id).constant().is_some_and(|stride| (1..=4).contains(&stride)));
    let to = temporary(&format!("widened {}", function.array_name(source.array)), ty, &axes, 1, function);
    let load = function.exprs.make(Op::Load(to.clone()), &[], ty);
    (Stage { spatial: axes, stores: vec![(to, expr)], ..Stage::empty(&stage.around) }, load)
}
