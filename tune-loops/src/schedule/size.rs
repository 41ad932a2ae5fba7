//! How much code a schedule makes, counted without generating it.
//!
//! The unit is a byte of source. What is short to write and slow to compile counts for more than its text.

use std::collections::BTreeMap;

use super::{Layout, Shape, Sharing, Store};
use crate::expr::{Access, Expr, Op, VECTOR_FUNCTIONS};
use crate::ir::{AxisId, Function};
use crate::machine::Isa;
use crate::normalise::{Stage, is_positional};
use crate::poly::Poly;

/// One operation, load or store of a vector.
const STATEMENT: i64 = 46;
/// An accumulator's declaration, or an assignment to it.
const ASSIGNMENT: i64 = 18;
/// One variable in an index.
const SYMBOL: i64 = 9;
/// A polynomial such as `exp`.
const FUNCTION: i64 = 250;
/// One lane of what goes lane by lane.
const LANE: i64 = 45;
/// The loops and tests around a stage's tiles, and those that pack one operand.
const SCAFFOLD: i64 = 1300;
const PACKING: i64 = 700;

/// Operations that move with the same axes.
#[derive(Clone, Copy, Debug, Default)]
struct Work {
    whole: i64,
    /// How many of them go lane by lane.
    by_lane: i64,
}

/// A load or a store. Each mask has a bit for each axis.
#[derive(Clone, Debug)]
struct Transfer {
    load: Option<Expr>,
    in_loop: bool,
    axes: u32,
    /// The axes along which whole vectors are moved at once.
    contiguous: u32,
    /// The axes whose steps share one pointer, since their stride is constant.
    constant: u32,
    is_guarded: bool,
    /// The text of its index.
    index: i64,
}

/// What one point of a stage consists of.
#[derive(Clone, Debug)]
pub struct Parts {
    /// By whether it is in the reducing loops, and by its axes.
    work: BTreeMap<(bool, u32), Work>,
    transfers: Vec<Transfer>,
}

fn text_of(index: &Poly) -> i64 {
    let mut size = 0;
    index.each_symbol(&mut |symbol| size += if symbol.compound().is_some() { 2 * SYMBOL } else { SYMBOL });
    size
}

impl Parts {
    pub fn new(stage: &Stage, function: &Function) -> Self {
        let exprs = &function.exprs;
        let mask = |test: &dyn Fn(AxisId) -> bool| {
            stage.axes().enumerate().map(|(position, axis)| u32::from(test(axis.id)) << position).sum::<u32>()
        };
        let transfer = |Access { array, index }: &Access, load, in_loop| {
            let stride = |id| index.stride(id).constant().filter(|_| !index.bends_with(id));
            let unit = 1 + i64::from(function.root(*array) != *array && function.arrays[*array].element.bytes() < 4);
            Transfer {
                load,
                in_loop,
                axes: mask(&|id| index.moves_with(id)),
                contiguous: mask(&|id| stride(id).is_some_and(|stride| (0..=unit).contains(&stride))),
                constant: mask(&|id| stride(id).is_some()),
                is_guarded: stage.guards(*array, function),
                index: text_of(index),
            }
        };
        let stores = stage.stores.iter().map(|store| transfer(&store.0, None, false));
        let mut parts = Self { work: BTreeMap::new(), transfers: stores.collect() };
        let fused = stage.fused_products(exprs);
        let ends = stage.folds.iter().map(|fold| fold.init).chain(stage.stores.iter().map(|store| store.1));
        for (in_loop, all) in [(true, exprs.reachable(stage.updates())), (false, exprs.reachable(ends))] {
            let mut axes = BTreeMap::new();
            for expr in all {
                let node = &exprs[expr];
                let own = match node.op {
                    Op::Accumulator(_) => u32::MAX,
                    _ => exprs.position(expr).map_or(0, |index| mask(&|id| index.moves_with(id))),
                };
                let moves = node.operands.iter().fold(own, |mask, operand| mask | axes[operand]);
                axes.insert(expr, moves);
                let (whole, by_lane) = match &node.op {
                    Op::Load(access) => {
                        parts.transfers.push(transfer(access, Some(expr), in_loop));
                        continue;
                    }
                    Op::Accumulator(_) => continue,
                    Op::Mul if fused.values().any(|&product| product == expr) => continue,
                    _ if is_positional(exprs, expr) => (3 * STATEMENT + exprs.position(expr).map_or(0, text_of), 1),
                    Op::Call(name) if VECTOR_FUNCTIONS.contains(&(name, true)) => (2 * STATEMENT, 0),
                    Op::Call(name) if VECTOR_FUNCTIONS.contains(&(name, false)) => (FUNCTION, 0),
                    Op::Call(_) | Op::Rem => (3 * STATEMENT, 1),
                    Op::Div if !node.ty.is_float() => (3 * STATEMENT, 1),
                    // It may have to be brought back to its type's width.
                    _ if node.ty.bytes() < stage.lane.bytes() => (2 * STATEMENT, 0),
                    _ => (STATEMENT, 0),
                };
                let work = parts.work.entry((in_loop, moves)).or_default();
                *work = Work { whole: work.whole + whole, by_lane: work.by_lane + by_lane };
            }
        }
        parts
    }
}

fn has(mask: u32, axis: Option<usize>) -> bool {
    axis.is_some_and(|axis| mask >> axis & 1 == 1)
}

impl Layout<'_> {
    /// All of the stage's code but its tiles.
    pub fn scaffold_size(&self) -> i64 {
        match (self.rules.axes(), self.schedule.vector) {
            (0, _) => 0,
            (_, None) => SCAFFOLD / 2,
            _ => SCAFFOLD + PACKING * self.packed.len() as i64,
        }
    }

    /// The code of one tile. For plain loops, that of one turn of `shape.rows` rows.
    pub fn tile_size(&self, shape: Shape) -> i64 {
        let Self { rules, schedule, .. } = self;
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
        for (&(in_loop, axes), work) in &rules.parts.work {
            size += copies(axes, in_loop) * (work.whole + work.by_lane * lanes(axes, in_loop));
        }
        for transfer in &rules.parts.transfers {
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
            let is_whole = !transfer.is_guarded && has(transfer.contiguous, schedule.vector);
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
