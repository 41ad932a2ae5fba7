//! How the terms of a fold may be regrouped.

use super::stage::Combine;
use super::{Exactness, Stage};
use crate::expr::{Expr, Exprs, Op, Test};
use crate::scalar::Scalar;

/// Whether `expr` is accumulator `number`, combined once with terms that use no accumulator.
pub(super) fn regroups(exprs: &Exprs, expr: Expr, number: usize, combine: Combine) -> bool {
    regroups_terms(exprs, expr, number, combine, &|term| {
        !exprs.any([term], |node| matches!(node.op, Op::Accumulator(_)))
    })
}

/// How the terms of `update` may be regrouped, if other folds' accumulators are terms like any other.
pub(super) fn free_combination(exprs: &Exprs, update: Expr, number: usize, exactness: Exactness) -> Option<Combine> {
    use Combine::{And, Max, Min, Or, Product, Sum, Xor};
    let node = &exprs[update];
    let is_extreme = matches!(node.op, Op::Min | Op::Max) && exactness == Exactness::Deciding;
    let all: &[_] = match node.ty {
        Scalar::Bool => &[And, Or, Xor],
        ty if ty.is_float() && exactness.keeps_rounding() && !is_extreme => &[],
        _ => &[Sum, Product, Min, Max, And, Or, Xor],
    };
    let is_term = |term: Expr| !exprs.any([term], |node| node.op == Op::Accumulator(number));
    all.iter().copied().find(|&combine| regroups_terms(exprs, update, number, combine, &is_term))
}

fn regroups_terms(exprs: &Exprs, expr: Expr, number: usize, combine: Combine, is_term: &dyn Fn(Expr) -> bool) -> bool {
    let leads = |chain: Expr, term: Expr| is_term(term) && regroups_terms(exprs, chain, number, combine, is_term);
    let is_own = |expr: Expr| exprs[expr].op == Op::Accumulator(number);
    match (&exprs[expr].op, combine, &exprs[expr].operands[..]) {
        (&Op::Accumulator(found), ..) => found == number,
        (Op::Add, Combine::Sum, &[a, b])
        | (Op::Mul, Combine::Product, &[a, b])
        | (Op::And, Combine::And, &[a, b])
        | (Op::Or, Combine::Or, &[a, b])
        | (Op::Xor, Combine::Xor, &[a, b]) => leads(a, b) || leads(b, a),
        // A comparison keeps a NaN that `min` would replace, so the two do not mix.
        (Op::Min, Combine::Min, &[a, b]) | (Op::Max, Combine::Max, &[a, b]) => {
            [(a, b), (b, a)].into_iter().any(|(chain, term)| exprs[chain].op != Op::Select && leads(chain, term))
        }
        (Op::Sub, Combine::Sum, &[a, b]) => leads(a, b),
        (Op::MulAdd, Combine::Sum, &[a, b, c]) => is_term(a) && leads(c, b),
        (Op::DotBytes { .. }, Combine::Sum, &[start, ref quads @ ..]) => {
            quads.iter().all(|&quad| is_term(quad)) && leads(start, quads[0])
        }
        // A step that is skipped.
        (Op::Select, _, &[condition, a, b]) if is_term(condition) => {
            (is_own(b) && leads(a, condition)) || (is_own(a) && leads(b, condition))
        }
        // `if x < best { best = x }` skips a NaN term, as `min` does. With the branches swapped it would not.
        (Op::Select, Combine::Min | Combine::Max, &[condition, term, chain]) => {
            let compared = if combine == Combine::Min { [term, chain] } else { [chain, term] };
            matches!(exprs[condition].op, Op::Compare(Test::Less | Test::AtMost))
                && exprs[condition].operands == compared
                && !exprs.any([chain], |node| {
                    matches!(node.op, Op::Min | Op::Max) && !node.operands.iter().all(|&it| is_term(it))
                })
                && leads(chain, term)
        }
        _ => false,
    }
}

/// The fold whose improvements make fold `number` take the counter, with the polynomial that it takes.
fn position(stage: &Stage, exprs: &Exprs, number: usize) -> Option<(usize, bool, Expr)> {
    let update = &exprs[stage.folds[number].update];
    let (Op::Select, &[condition, taken, kept], [axis]) = (&update.op, &update.operands[..], &stage.reducing[..])
    else {
        return None;
    };
    let counter = if exprs[taken].op == Op::Cast { exprs[taken].operands[0] } else { taken };
    let Op::Integer(value) = &exprs[counter].op else { return None };
    let rises = value.stride(axis.id).constant().is_some_and(|stride| stride > 0) && !value.bends_with(axis.id);
    let is_wide = [taken, counter].iter().all(|&it| exprs[it].ty.is_integer() && exprs[it].ty.bytes() >= 4);
    let is_best = |(other, fold): (usize, &super::Fold)| {
        let [same, _, old] = exprs[fold.update].operands[..] else { return false };
        same == condition
            && exprs[old].op == Op::Accumulator(other)
            && exprs[same].operands.contains(&old)
            && matches!(fold.combine, Some(Combine::Min | Combine::Max))
    };
    let best = stage.folds.iter().enumerate().position(is_best)?;
    let is_last = exprs[condition].op == Op::Compare(Test::AtMost);
    let compares = is_last || exprs[condition].op == Op::Compare(Test::Less);
    (rises && is_wide && compares && exprs[kept].op == Op::Accumulator(number)).then_some((best, is_last, counter))
}

/// Sets each fold's `combine`. `is_small` says whether an integer always fits an `i32`.
pub(super) fn classify(stage: &mut Stage, exprs: &Exprs, exactness: Exactness, is_small: &mut dyn FnMut(Expr) -> bool) {
    use Combine::{And, Max, Min, Or, Product, Sum, Xor};
    for (number, fold) in stage.folds.iter_mut().enumerate() {
        let ty = exprs[fold.update].ty;
        // Lanes compare as signed integers, and hold `true` as -1.
        let is_ordered = ty != Scalar::Bool && (ty.is_float() || ty.is_signed() || ty.bytes() < stage.lane.bytes());
        let mut all =
            [Sum, Product, Min, Max, And, Or, Xor].into_iter().filter(|it| is_ordered || !matches!(it, Min | Max));
        fold.combine = all.find(|&combine| regroups(exprs, fold.update, number, combine));
    }
    let mut located = Vec::new();
    for number in 0..stage.folds.len() {
        if let Some((best, is_last, counter)) = position(stage, exprs, number).filter(|it| !located.contains(&it.0))
            && is_small(counter)
        {
            stage.folds[number].combine = Some(Combine::Position { of: best, is_last });
            located.push(best);
        }
    }
    for (number, fold) in stage.folds.iter_mut().enumerate().filter(|(_, fold)| exprs[fold.update].ty.is_float()) {
        // An extreme is the same in any order, but for the sign of a zero, which its position settles.
        let is_extreme = matches!(exprs[fold.update].op, Op::Min | Op::Max) || located.contains(&number);
        let is_free = !exactness.keeps_rounding() || (exactness == Exactness::Deciding && is_extreme);
        if !is_free {
            fold.combine = None;
        }
    }
}
