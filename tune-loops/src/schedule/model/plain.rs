//! The cycles of a stage as plain loops, which the compiler vectorises where it can.

use super::costs::SCALAR_RATE;
use super::{MAX_INTERLEAVED, PORTS, SizedStage};
use crate::machine::Isa;
use crate::schedule::Layout;

/// What the compiler's own vector code costs over a register tile's.
const SLACK: f64 = 1.2;
/// Entering a vector loop, with its checks for overlap and its remainder.
const LOOP_START: f64 = 25.0;

impl SizedStage {
    pub(super) fn plain_cycles(&self, layout: &Layout<'_>, extents: &[i64]) -> f64 {
        let Layout { rules, schedule, looped, .. } = layout;
        let points = |axes: std::ops::Range<usize>| extents[axes].iter().map(|&extent| extent as f64).product::<f64>();
        let (outputs, steps) = (points(0..rules.spatial), points(rules.spatial..rules.axes()));
        let is_stripped = schedule.columns.is_some() && !looped.is_empty() && !rules.diverges;
        let inner = match looped.last() {
            Some(&last) if !is_stripped => rules.reduces_integers.then_some(last),
            _ => schedule.columns.or(rules.spatial.checked_sub(1)),
        };
        let is_vectorised = |&axis: &usize| {
            let is_near = self.strides.iter().all(|strides| strides[axis].abs() <= MAX_INTERLEAVED);
            // Without AVX2, picking elements apart gains nothing.
            let is_near = is_near && (layout.isa != Isa::Portable || self.strides.iter().all(|it| it[axis].abs() <= 1));
            is_near && rules.irregular >> axis & 1 == 0 && !self.operations.iter().any(|it| it.is_scalar)
        };
        let vector = inner.filter(is_vectorised);
        let lanes = vector.map_or(1, |axis| (layout.isa.bytes() / rules.widest).min(extents[axis].max(1))) as f64;

        let access = |number: usize| vector.map_or(1.0, |axis| self.strides[number][axis].abs().max(1).pow(2) as f64);
        let cost = |in_loop: bool| {
            let own = self.operations.iter().filter(|it| it.in_loop == in_loop);
            let arithmetic: f64 = own.map(|it| if vector.is_some() { it.cost.max(1.0) } else { it.scalar_cost }).sum();
            let loads = rules.operands.iter().enumerate().filter(|(_, it)| (it.axes >> rules.spatial != 0) == in_loop);
            let stores = (rules.operands.len()..self.strides.len()).filter(|_| !in_loop);
            let memory: f64 = loads.map(|(number, _)| number).chain(stores).map(access).sum();
            let kept = if in_loop && is_stripped { 2.0 * rules.folds as f64 } else { 0.0 };
            let (all, checks) = (arithmetic + memory + kept + 1.0, if rules.irregular != 0 { 2.0 } else { 1.0 });
            checks * if vector.is_some() { SLACK * all / (PORTS + 1.0) / lanes } else { all / SCALAR_RATE }
        };
        let waits = !looped.is_empty() && !is_stripped && !rules.reduces_integers;
        let step = if rules.folds == 0 { 0.0 } else { cost(true).max(if waits { self.latency - 1.0 } else { 0.0 }) };
        // Rows of a stencil share loads.
        let shared = if schedule.tile_rows > 1 && rules.operands.len() > 4 {
            0.9
        } else {
            1.0 + 0.01 * schedule.tile_rows as f64
        };
        let runs =
            inner.map_or(0.0, |axis| outputs * if looped.is_empty() { 1.0 } else { steps } / extents[axis] as f64);
        outputs * (steps * step + cost(false)) * shared + runs * if vector.is_some() { LOOP_START } else { 3.0 }
    }
}
