//! The code of one point of a stage, which is the same under all schedules. Its unit is that of [`size`](super::size).

use std::collections::BTreeMap;

use crate::expr::{Access, Expr, Op};
use crate::ir::{AxisId, Function};
use crate::normalise::{Stage, is_positional};
use crate::poly::Poly;
use crate::scalar_code::VECTOR_FUNCTIONS;

/// One operation, load or store of a vector.
pub const STATEMENT: i64 = 46;

/// One variable in an index.
const SYMBOL: i64 = 9;
/// A polynomial such as `exp`.
const FUNCTION: i64 = 250;

/// Operations that move with the same axes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub whole: i64,
    /// How many of them go lane by lane.
    pub by_lane: i64,
}

/// A load or a store. Each mask has a bit for each axis.
#[derive(Clone, Debug)]
pub struct Transfer {
    pub load: Option<Expr>,
    pub in_loop: bool,
    pub axes: u32,
    /// The axes along which whole vectors are moved at once.
    pub contiguous: u32,
    /// The axes whose steps share one pointer, since their stride is constant.
    pub constant: u32,
    pub is_guarded: bool,
    /// The text of its index.
    pub index: i64,
}

/// What one point of a stage consists of.
#[derive(Clone, Debug)]
pub struct PointCode {
    /// The operations, by whether they are in the reducing loops, and by their axes.
    pub work: BTreeMap<(bool, u32), Work>,
    pub transfers: Vec<Transfer>,
}

fn text_of(index: &Poly) -> i64 {
    let mut size = 0;
    index.each_symbol(&mut |symbol| size += if symbol.compound().is_some() { 2 * SYMBOL } else { SYMBOL });
    size
}

impl PointCode {
    pub fn new(stage: &Stage, function: &Function) -> Self {
        let exprs = &function.exprs;
        let mask = |test: &dyn Fn(AxisId) -> bool| {
            stage.axes().enumerate().map(|(position, axis)| u32::from(test(axis.id)) << position).sum::<u32>()
        };
        let transfer = |Access { array, index }: &Access, load, in_loop| {
            let stride = |id| index.stride(id).constant().filter(|_| !index.bends_with(id));
            let unit = function.arrays[*array].storage.run();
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
                    Op::DotBytes { .. } => (node.operands.len() as i64 * 2 * STATEMENT / 3, 0),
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
