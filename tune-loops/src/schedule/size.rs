//! How much code a schedule makes, counted without generating it.
//!
//! The unit is a byte of source. What is short to write and slow to compile counts for more than its text.

use super::point_code::{STATEMENT, Transfer};
use super::{Layout, Shape, Sharing, Store};
use crate::machine::Isa;

/// An accumulator's declaration, or an assignment to it.
const ASSIGNMENT: i64 = 18;
/// One lane of what goes lane by lane.
const LANE: i64 = 45;
/// The loops and tests around a stage's tiles, and those that pack one operand.
const SCAFFOLD: i64 = 1300;
const PACKING: i64 = 700;

fn has(mask: u32, axis: Option<usize>) -> bool {
    axis.is_some_and(|axis| mask >> axis & 1 == 1)
}

impl Layout<'_> {
    /// All of the stage's code but its tiles.
    pub fn scaffold_size(&self) -> i64 {
        match (self.rules.axes(), self.schedule.vector) {
            (0, _) => 0,
            _ if self.rules.sweep.is_some() => 0,
            (_, None) => SCAFFOLD / 2,
            _ => SCAFFOLD + PACKING * self.packed.len() as i64,
        }
    }

    /// The code of one tile. For plain loops, that of one turn of `shape.rows` rows.
    pub fn tile_size(&self, shape: Shape) -> i64 {
        let Self { rules, schedule, .. } = self;
        if let Some(sweep) = &rules.sweep {
            return sweep.size(schedule, self.isa);
        }
        let fixed = &self.fixed[shape.rolled..];
        let (cells, along_lanes) = (shape.rows * shape.vectors, rules.reduces_lanes(schedule));
        let is_looped = !self.looped.is_empty() || shape.rolled > 0;
        // The unrolled turn, and the turns for the steps that remain.
        let turns = match self.sharing() {
            Sharing::Vectors(_) => 3 * shape.unroll - 1,
            _ => shape.unroll + i64::from(shape.has_remainder && (shape.unroll > 1 || along_lanes)),
        };
        let spread = |axes: u32| {
            let side = |axis, count| if has(axes, axis) { count } else { 1 };
            side(schedule.rows, shape.rows) * side(schedule.columns, shape.vectors)
        };
        let steps = |axes: u32| fixed.iter().filter(|it| has(axes, Some(it.0))).map(|it| it.1).product::<i64>();
        let copies = |axes: u32, in_loop: bool| spread(axes) * if in_loop { steps(axes) * turns } else { 1 };
        let lanes = |axes: u32, in_loop: bool| {
            if has(axes, schedule.vector) && (in_loop || !along_lanes) { self.lanes * LANE } else { 0 }
        };

        let mut size = 0;
        for (&(in_loop, axes), work) in &rules.point_code.work {
            size += copies(axes, in_loop) * (work.whole + work.by_lane * lanes(axes, in_loop));
        }
        for transfer in &rules.point_code.transfers {
            let Transfer { axes, in_loop, index, .. } = *transfer;
            let mut count = copies(axes, in_loop);
            if transfer.load.is_some_and(|load| self.packs(load)) {
                size += count * STATEMENT;
                continue;
            }
            let mut pointers =
                spread(axes & !transfer.constant) * if in_loop { steps(axes & !transfer.constant) } else { 1 };
            if let (Sharing::Rows, Some(&(last, taps))) = (self.sharing(), fixed.last())
                && has(axes, schedule.rows)
                && has(axes, Some(last))
                && !shape.clamped
            {
                [count, pointers] =
                    [count, pointers].map(|all| (all * (shape.rows + taps - 1) / (shape.rows * taps)).max(1));
            }
            if schedule.vector.is_none() {
                size += count * (STATEMENT + index);
                continue;
            }
            let is_square = schedule.shuffle_loads
                && shape.rows == self.lanes
                && !shape.masked
                && !shape.clamped
                && transfer.load.is_some()
                && has(transfer.contiguous, schedule.rows);
            let operand = rules.operands.iter().filter(|_| rules.has_quads).find(|it| Some(it.load) == transfer.load);
            let is_transposed = is_square || operand.is_some_and(|it| it.place_in_quartet(schedule.vector).is_some());
            let is_whole = !transfer.is_guarded && (has(transfer.contiguous, schedule.vector) || is_transposed);
            let extra = match transfer.load {
                Some(_) => schedule.prefetch > 0 && has(axes, schedule.vector),
                None => shape.clamped || schedule.store == Store::Streamed || schedule.prefetch_output,
            };
            size += pointers * (STATEMENT + index) + count * STATEMENT * (1 + i64::from(extra));
            size += if is_whole { 0 } else { count * (lanes(axes, in_loop) + index) };
            size += if transfer.is_guarded { count * (2 * STATEMENT + 2 * index) } else { 0 };
        }
        let chains = if along_lanes { shape.unroll } else { 1 };
        let each_accumulator = ASSIGNMENT * (2 + 2 * i64::from(is_looped) * chains)
            + if self.block_depth > 0 { 2 * STATEMENT } else { 0 }
            + if along_lanes { STATEMENT * (5 + chains) } else { 0 }
            + if rules.has_subtotals { 2 * STATEMENT * chains * (rules.axes() - rules.spatial) as i64 } else { 0 };
        size += cells * rules.folds * each_accumulator + if shape.clamped { shape.rows * STATEMENT } else { 0 };
        size *= if schedule.delay_stores && !shape.masked { 2 } else { 1 };
        // Portable vectors are arrays, in which the compiler has to find the vectors again.
        size * if schedule.vector.is_some() && self.isa == Isa::Portable { 2 } else { 1 }
    }
}
