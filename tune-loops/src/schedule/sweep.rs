//! What a sweep's schedule may do, and how much code it makes. Of all knobs it has `unroll`, `store` and `prefetch`.

use std::ops::RangeInclusive;

use super::point_code::STATEMENT;
use super::{Schedule, Store};
use crate::expr::Op;
use crate::ir::Function;
use crate::machine::Isa;
use crate::normalise::{Carry, Scan, Stage, Sweep};

/// The loops and tests around the turns.
const SCAFFOLD: i64 = 900;

#[derive(Clone, Debug)]
pub struct SweepRules {
    /// How many steps a vector may take. `None` if there are no vectors.
    lanes: Option<RangeInclusive<i64>>,
    may_align: bool,
    /// The [code](super::size) of one step on single numbers, and of one vector of steps.
    sizes: [i64; 2],
}

impl SweepRules {
    pub fn new(stage: &Stage, sweep: &Sweep, function: &Function) -> Self {
        let (exprs, axis) = (&function.exprs, stage.reducing[0].id);
        let single = STATEMENT * (exprs.reachable(stage.roots()).len() + sweep.stores.len()) as i64;
        let Some(plan) = &sweep.plan else { return Self { lanes: None, may_align: false, sizes: [single, 0] } };
        let statements = |expr| match (&exprs[expr].op, exprs.position(expr)) {
            _ if exprs.is_uniform(expr, axis) => 0,
            (_, Some(index)) if index.stride(axis).constant() != Some(1) || index.bends_with(axis) => 12,
            (Op::Call(_) | Op::Gather(_) | Op::Div | Op::Rem, _) => 6,
            _ => 1,
        };
        let values: i64 = exprs.reachable(plan.roots(|expr| exprs[expr].reads)).into_iter().map(statements).sum();
        let of_carry = |(_, carry): &(usize, Carry)| {
            if matches!(carry, Carry::Scan { .. } | Carry::Serial { .. }) { 20 } else { 4 }
        };
        let others = plan.carries.iter().map(of_carry).sum::<i64>()
            + 2 * plan.stores.len() as i64
            + 8 * plan.compactions.len() as i64;
        // Which terms share a lane must not depend on where the caller's memory lies.
        let is_regrouped = |(fold, carry): &(usize, Carry)| {
            let rounds = match carry {
                Carry::Total(_) => !stage.folds[*fold].combine.is_some_and(|combine| combine.is_idempotent()),
                Carry::Scan { scan: Scan::Combine { op, .. }, .. } => *op == Op::Add,
                other => matches!(other, Carry::Scan { scan: Scan::Linear { .. }, .. }),
            };
            rounds && exprs[stage.folds[*fold].update].ty.is_float()
        };
        let may_align = plan.leading_access(axis, exprs).is_some() && !plan.carries.iter().any(is_regrouped);
        Self { lanes: Some(plan.lanes.clone()), may_align, sizes: [single, STATEMENT * (values + others)] }
    }

    pub fn has_vectors(&self) -> bool {
        self.lanes.is_some()
    }

    /// The schedule that does what `from` would, as far as a sweep can.
    pub fn restricted(&self, from: Schedule, isa: Isa) -> Schedule {
        if from.vector.is_none() {
            return Schedule::SCALAR;
        }
        let store = if from.store != Store::Plain && self.may_align { Store::Aligned } else { Store::Plain };
        let prefetch = if isa.has_cache_hints() { from.prefetch } else { 0 };
        Schedule { vector: Some(0), unroll: from.unroll, store, prefetch, ..Schedule::SCALAR }
    }

    pub fn check(&self, schedule: &Schedule, isa: Isa, lanes: i64) -> Result<(), &'static str> {
        if *schedule != self.restricted(*schedule, isa) {
            return Err("a loop that keeps its order has no tiles, blocks or threads");
        }
        let fits = schedule.vector.is_none() || self.lanes.as_ref().is_some_and(|allowed| allowed.contains(&lanes));
        if fits { Ok(()) } else { Err("the loop's dependences do not allow vectors of this length") }
    }

    pub fn size(&self, schedule: &Schedule, isa: Isa) -> i64 {
        match schedule.vector {
            None => self.sizes[0],
            Some(_) => SCAFFOLD + (schedule.unroll + 1) * self.sizes[1] * if isa == Isa::Portable { 3 } else { 1 },
        }
    }
}
