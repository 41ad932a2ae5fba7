//! Works out how a vector of turns does what the turns do one by one, in the narrowest lanes that will serve.

use super::carries::Folds;
use super::narrowing::Narrower;
use super::recurrences::Recurrence;
use super::turn::Turn;
use crate::expr::{Expr, Exprs, Op};
use crate::ir::{ArrayId, Axis, Condition, Function};
use crate::normalise::Exactness;
use crate::normalise::sweep::{Carry, VectorPlan};
use crate::poly::Poly;
use crate::scalar::Scalar;

/// The unsigned integer of each width, and the type by which a stage names such lanes.
const LANES: [(Scalar, Scalar); 4] =
    [(Scalar::U8, Scalar::I8), (Scalar::U16, Scalar::I16), (Scalar::U32, Scalar::F32), (Scalar::U64, Scalar::F64)];

/// The plan, its lanes, and all that it and the turn assume.
pub fn plan(
    mut turn: Turn,
    is_guarded: &dyn Fn(ArrayId) -> bool,
    exactness: Exactness,
    function: &mut Function,
) -> Option<(VectorPlan, Scalar, Vec<Condition>)> {
    let (mut compactions, mut cursors) = (Vec::new(), Vec::new());
    let taken = turn.take_compactions(is_guarded, function)?;
    let mut whole = turn.clone();
    // What only a compaction loads must not meet the other stores either.
    whole.binds.extend(taken.iter().map(|(compaction, _)| (compaction.array, compaction.value)));
    let (max_lanes, mut stores) = (whole.max_lanes(function)?, whole.ordered_stores(function)?);
    let mut direct = |root: Expr| turn.with_gathers(root, is_guarded, function);
    for (mut compaction, when) in taken {
        compaction.value = direct(compaction.value)?;
        cursors.push((compaction.cursor, direct(when)?));
        compactions.push(compaction);
    }
    for (_, value) in &mut stores {
        *value = direct(*value)?;
    }
    let updates = turn.carried.iter().map(|one| direct(one.update)).collect::<Option<Vec<_>>>()?;
    let exit = if let Some(exit) = turn.exit { Some(direct(exit)?) } else { None };
    let others = stores.iter().map(|it| it.1).chain(compactions.iter().map(|it| it.value)).chain(exit).collect();
    let types = Vec::from_iter(updates.iter().map(|&update| function.exprs[update].ty));
    let carries = Folds { exprs: &mut function.exprs, updates, others, cursors, exactness }.carries()?;
    let lag = |(_, carry): &(usize, Carry)| match carry {
        Carry::Delay { echoes, .. } | Carry::Scan { echoes, .. } => echoes.len() as i64 + 1,
        _ => 1,
    };
    let lanes = carries.iter().map(lag).max().unwrap_or(1)..=max_lanes;
    let (mut wide, loops) =
        (VectorPlan { lanes, is_mirrored: false, carries, stores, compactions, exit }, turn.loops());
    mirror(&mut wide, &turn.axis, &mut function.exprs);
    LANES.into_iter().find_map(|(integer, lane)| {
        let mut narrower = Narrower::new(function, &loops, is_guarded, integer);
        let plan = narrowed(wide.clone(), &types, integer, &mut narrower)?;
        Some((plan, lane, [&whole.assumed[..], &narrower.assumed].concat()))
    })
}

/// Mirrors a plan that mostly goes backwards through memory, unless the order of the lanes matters.
fn mirror(plan: &mut VectorPlan, axis: &Axis, exprs: &mut Exprs) {
    let stride = |index: &Poly| index.stride(axis.id).constant().filter(|_| !index.bends_with(axis.id));
    let loads = exprs.loads(plan.roots(|_| true));
    let indices = loads.iter().chain(plan.stores.iter().map(|store| &store.0)).map(|access| &access.index);
    plan.is_mirrored = indices.filter_map(stride).map(i64::signum).sum::<i64>() < 0
        && plan.stores.iter().all(|store| stride(&store.0.index).is_some())
        && plan.carries.iter().all(|(_, carry)| matches!(carry, Carry::Total(_)))
        && plan.compactions.is_empty()
        && plan.exit.is_none();
    if plan.is_mirrored {
        let counter = &(&axis.extent + -1) - &Poly::axis(axis.id);
        plan.stores.iter_mut().for_each(|(to, _)| to.index = to.index.at(axis.id, &counter));
        let totals = plan.carries.iter_mut().flat_map(|(_, carry)| carry.exprs_mut());
        for root in plan.stores.iter_mut().map(|store| &mut store.1).chain(totals) {
            *root = exprs.reindex(*root, &|index| index.at(axis.id, &counter));
        }
    }
}

/// `types` are those of the folds.
fn narrowed(mut plan: VectorPlan, types: &[Scalar], lane: Scalar, narrower: &mut Narrower<'_>) -> Option<VectorPlan> {
    let is_narrow = lane.bytes() < 4;
    for (fold, carry) in &mut plan.carries {
        let is_wide = types[*fold].bytes() > lane.bytes();
        match carry {
            &mut Carry::Total(update) if is_wide => *carry = widened(update, *fold, lane, narrower)?,
            Carry::Latest { value, .. } if narrower.function.exprs[*value].reads => *value = narrower.exact(*value)?,
            Carry::Latest { .. } | Carry::Cursor(_) => {}
            Carry::Serial { folds, .. } if folds.iter().any(|it| types[it.0].bytes() > lane.bytes()) => return None,
            _ if is_wide || (is_narrow && types[*fold].is_float()) => return None,
            _ => {}
        }
        for expr in carry.exprs_mut() {
            *expr = narrower.exact(*expr)?;
        }
    }
    for (to, value) in &mut plan.stores {
        let ty = narrower.function.exprs[*value].ty;
        *value = match narrower.exact(*value) {
            _ if !narrower.can_move(to) => return None,
            // Positions of 64 bits are often stored, and are widened only then.
            None if !is_narrow && ty.is_integer() => narrower.small(*value)?,
            exact => exact?,
        };
    }
    for compaction in &mut plan.compactions {
        let value = compaction.value;
        compaction.value = narrower.exact(value).or_else(|| narrower.small(value)).filter(|_| !is_narrow)?;
    }
    if let Some(exit) = &mut plan.exit {
        *exit = narrower.exact(*exit)?;
    }
    Some(plan)
}

/// The total with this `update`, if it is a sum of terms that differ little.
fn widened(update: Expr, fold: usize, lane: Scalar, narrower: &mut Narrower<'_>) -> Option<Carry> {
    let ty = Some(narrower.function.exprs[update].ty).filter(|ty| ty.is_integer())?;
    let term = Recurrence::new(&mut narrower.function.exprs, fold, ty).sum(update)?;
    let (least, greatest) = narrower.modular_range(term);
    let bytes = [1, 2].into_iter().find(|&bytes| greatest - least < 1 << (8 * bytes) && bytes <= lane.bytes())?;
    let mut rest = None;
    if least < greatest {
        let sides = [narrower.low(term, lane)?, narrower.function.exprs.whole(least, lane)];
        rest = Some(if least == 0 { sides[0] } else { narrower.function.exprs.make(Op::Sub, &sides, lane) });
    }
    Some(Carry::Widened { least: least as i64, rest, bytes })
}
