//! The cycles of a sweep, with all data in the first cache.

use super::costs::{SCALAR_RATE, latency, slots};
use crate::expr::{Expr, Exprs, Op};
use crate::ir::{AxisId, Function};
use crate::machine::Isa;
use crate::normalise::{Carry, Scan, Stage, Sweep, VectorPlan};
use crate::poly::Poly;
use crate::schedule::{Layout, Store};

/// Vector operations, and operations on single numbers, that start in one cycle.
const VECTOR_RATE: f64 = 2.5;
/// The cycles from one vector of a scan to the next, and from one term of a float sum to the next.
const SCAN_LATENCY: f64 = 4.0;
const SUM_LATENCY: f64 = 4.0;
/// A branch that goes either way.
const MISPREDICTION: f64 = 6.0;

/// What one vector of steps takes. Costs are in issue slots.
#[derive(Default)]
struct VectorWork {
    whole: f64,
    /// For each lane, and for each round of a scan.
    by_lane: f64,
    by_round: f64,
    /// The loads and stores of whole vectors, which cost more where they straddle cache lines.
    transfers: f64,
    /// What AVX-512 has one instruction for, and other levels many.
    rare: f64,
    /// The cycles from one vector to the next, and from one to the next of its chain.
    latency: f64,
    chain_latency: f64,
    /// What is left to do for each total when the loop ends.
    ending: f64,
}

pub struct SweepWork {
    /// The cycles of one step on single numbers.
    single: f64,
    vector: VectorWork,
}

fn single_slots(exprs: &Exprs, roots: impl IntoIterator<Item = Expr>, axis: AxisId) -> f64 {
    let moving = exprs.reachable(roots).into_iter().filter(|&expr| !exprs.is_uniform(expr, axis));
    let own = |expr: Expr| f64::from(u8::from(matches!(exprs[expr].op, Op::Load(_) | Op::Gather(_))));
    moving.map(|expr| slots(exprs, expr).map_or(own(expr), |slots| slots.1)).sum()
}

impl VectorWork {
    fn new(stage: &Stage, plan: &VectorPlan, function: &Function) -> Self {
        let (exprs, axis, mut work) = (&function.exprs, stage.reducing[0].id, Self::default());
        let all = exprs.reachable(plan.roots(|expr| exprs[expr].reads));
        for expr in all.into_iter().filter(|&expr| !exprs.is_uniform(expr, axis)) {
            match &exprs[expr].op {
                Op::Load(access) => work.transfer(&access.index, axis, function.is_dense(access.array)),
                Op::Gather(_) if stage.lane.bytes() == 1 => {
                    (work.whole, work.rare) = (work.whole + 18.0, work.rare + 24.0)
                }
                Op::Gather(_) => work.by_lane += 2.5,
                _ => work.whole += slots(exprs, expr).map_or(0.0, |slots| slots.0),
            }
        }
        plan.stores.iter().for_each(|(to, _)| work.transfer(&to.index, axis, false));
        work.whole += 8.0 * plan.compactions.len() as f64 + 2.0 * f64::from(u8::from(plan.exit.is_some()));
        work.rare += 16.0 * plan.compactions.len() as f64;
        plan.carries
            .iter()
            .for_each(|(fold, carry)| work.carry(carry, exprs[stage.folds[*fold].update].ty.is_float(), stage, exprs));
        work
    }

    fn transfer(&mut self, index: &Poly, axis: AxisId, may_shuffle: bool) {
        match index.stride(axis).constant().filter(|_| !index.bends_with(axis)) {
            Some(1) => self.transfers += 1.0,
            Some(-1) => (self.transfers, self.whole) = (self.transfers + 1.0, self.whole + 1.0),
            Some(stride @ 2..=4) if may_shuffle => self.whole += 2.0 * stride as f64,
            _ => self.by_lane += 2.5,
        }
    }

    fn carry(&mut self, carry: &Carry, is_float: bool, stage: &Stage, exprs: &Exprs) {
        let shift = if stage.lane.bytes() < 4 { 3.0 } else { 1.0 };
        match carry {
            Carry::Total(_) => {
                self.chain_latency = self.chain_latency.max(if is_float { SUM_LATENCY } else { 2.0 });
                self.ending += 12.0;
            }
            Carry::Widened { rest: None, .. } => {}
            Carry::Widened { bytes, .. } => {
                self.whole += if *bytes == 1 { 2.0 } else { 7.0 };
                self.chain_latency = self.chain_latency.max(2.0);
                self.ending += 8.0;
            }
            Carry::Latest { .. } | Carry::Cursor(_) | Carry::Guess(_) => self.whole += 3.0,
            Carry::Delay { echoes, .. } => self.whole += shift * (1 + echoes.len()) as f64,
            Carry::Scan { scan, .. } => {
                self.by_round += shift + if matches!(scan, Scan::Combine { .. }) { 1.0 } else { 3.0 };
                (self.whole, self.latency) = (self.whole + 3.0 * shift, SCAN_LATENCY);
            }
            Carry::Serial { folds, is_seldom, .. } => {
                let (own, updates): (Vec<_>, Vec<_>) = folds.iter().copied().unzip();
                let cycles = latency(exprs, &updates, &own).max(1.0 + folds.len() as f64);
                self.by_lane += VECTOR_RATE * cycles * if *is_seldom { 0.02 } else { 1.0 };
                self.whole += if *is_seldom { 4.0 } else { 30.0 };
            }
        }
    }
}

impl SweepWork {
    pub fn new(stage: &Stage, sweep: &Sweep, function: &Function) -> Self {
        let (exprs, axis) = (&function.exprs, stage.reducing[0].id);
        let issue = (single_slots(exprs, stage.updates().chain(sweep.roots()), axis) + sweep.stores.len() as f64 + 1.0)
            / SCALAR_RATE;
        let waits = stage.updates().enumerate().map(|(fold, update)| latency(exprs, &[update], &[fold]));
        let vector = sweep.plan.as_ref().map(|plan| VectorWork::new(stage, plan, function)).unwrap_or_default();
        let branches = sweep.plan.as_ref().map_or(0, |plan| plan.compactions.len());
        Self { single: waits.fold(issue, f64::max) + MISPREDICTION * branches as f64 / 4.0, vector }
    }

    pub fn cycles(&self, layout: &Layout<'_>, steps: i64) -> f64 {
        let (schedule, work, steps) = (&layout.schedule, &self.vector, steps as f64);
        if schedule.vector.is_none() {
            return 3.0 + steps * self.single;
        }
        let (lanes, unroll) = (layout.lanes as f64, schedule.unroll as f64);
        let straddling = if schedule.store == Store::Aligned { 0.3 } else { 0.8 } * layout.isa.bytes() as f64 / 64.0;
        let rare = if layout.isa == Isa::Avx512 { 0.0 } else { work.rare };
        let slots = work.whole
            + rare
            + work.by_lane * lanes
            + work.by_round * lanes.log2()
            + work.transfers * (1.0 + straddling);
        // The compiler has to find the vectors again in portable arrays, and seldom finds the shuffles.
        let slots =
            slots * if layout.isa == Isa::Portable { 3.0 } else { 1.0 } + f64::from(u8::from(schedule.prefetch > 0));
        let vector = ((slots + 2.0 / unroll) / VECTOR_RATE).max(work.latency).max(work.chain_latency / unroll);
        let masked = (unroll + 1.0) / 2.0 + f64::from(u8::from(schedule.store == Store::Aligned));
        let masking = if layout.isa == Isa::Avx512 { 4.0 } else { 6.0 + 6.0 * work.transfers };
        steps / lanes * vector + masked.min(1.0 + steps / lanes) * (masking + vector / 2.0) + work.ending + unroll + 6.0
    }
}
