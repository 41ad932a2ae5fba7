//! Estimates a schedule's cycles from registers, ports and caches. It only has to rank; measuring corrects it.

mod compute;
mod costs;
mod memory;
mod plain;
mod sweep;

use std::collections::BTreeMap;

use self::sweep::SweepWork;
use super::{Layout, Rules};
use crate::expr::{Expr, Op};
use crate::ir::Function;
use crate::machine::{Isa, Machine};
use crate::normalise::Stage;
use crate::poly::Poly;
use crate::sizes::Sizes;

/// Vector operations, and loads, that start in one cycle.
const PORTS: f64 = 2.0;
const LATENCY: f64 = 4.5;
const LINE: f64 = 64.0;
/// Addresses this far apart share a set of the first cache, and of the second.
const WAY: [i64; 2] = [4 << 10, 64 << 10];
/// What an index is taken to move by where it has no stride.
const UNSEEN_STRIDE: i64 = 17;
/// The compiler picks apart interleaved elements up to this stride.
const MAX_INTERLEAVED: i64 = 4;
/// A table of this length stays in the first cache.
const MAX_TABLE_LENGTH: i64 = 4096;
/// A stage that only other sizes reach counts for next to nothing, but its schedules are still told apart.
const MIN_REPEATS: f64 = 1e-9;
/// The work that pays for one more thread that is awake, in a stage with folds and in one without. The data of the
/// second is mostly in the caller's cache, and has to move to the other core and back.
const CYCLES_PER_THREAD: [f64; 2] = [3_000.0, 25_000.0];
/// Offering a call to other threads, and seeing them finish.
const SHARING_CYCLES: f64 = 2_000.0;

/// An arithmetic operation of a stage.
struct Operation {
    expr: Expr,
    axes: u32,
    /// In issue slots of a vector port.
    cost: f64,
    /// The same for one number.
    scalar_cost: f64,
    /// Whether it is a call, which keeps the compiler from vectorising.
    is_scalar: bool,
    in_loop: bool,
    /// Whether it adds to a product, and so takes no register and no slot of its own.
    fuses: bool,
    /// For a dot product of bytes, its quads on each side and their limits.
    dot: Option<(usize, [u8; 2])>,
}

impl Operation {
    /// Its cost in a tile.
    fn slots(&self, level: Isa) -> f64 {
        self.dot.map_or(self.cost, |(quads, limits)| costs::dot_slots(quads, limits, level))
    }
}

/// Accesses to one array with the same strides, such as a stencil's neighbours.
struct Stream {
    /// In bytes, by axis.
    strides: Vec<i64>,
    bytes: f64,
    accesses: f64,
    /// The first of [`Rules::operands`] in it, unless it is only stored to.
    operand: Option<usize>,
    is_stored: bool,
}

/// A stage at the sizes of one case.
pub struct SizedStage {
    pub extents: Vec<i64>,
    /// How often the serial loops around it run it.
    repeats: f64,
    is_threaded: bool,
    operations: Vec<Operation>,
    sweep: Option<SweepWork>,
    /// The cycles from one step of the folds to the next.
    latency: f64,
    streams: Vec<Stream>,
    /// The strides in elements of each operand, then of each store.
    strides: Vec<Vec<i64>>,
}

fn operations(stage: &Stage, function: &Function) -> Vec<Operation> {
    let (exprs, fused_products) = (&function.exprs, stage.fused_products(&function.exprs));
    let (looping, mut axes, mut found) = (exprs.reachable(stage.updates()), BTreeMap::new(), Vec::new());
    for expr in exprs.reachable(stage.roots()) {
        let node = &exprs[expr];
        let moves =
            |index: &Poly| stage.axes().enumerate().map(|(at, axis)| u32::from(index.moves_with(axis.id)) << at).sum();
        let own = if matches!(node.op, Op::Accumulator(_)) { u32::MAX } else { exprs.position(expr).map_or(0, moves) };
        let mask = node.operands.iter().fold(own, |mask, operand| mask | axes[operand]);
        axes.insert(expr, mask);
        let fuses = fused_products.contains_key(&expr);
        let Some((cost, scalar_cost)) = costs::slots(exprs, expr).filter(|_| mask != 0) else { continue };
        let cost = if fuses { 0.0 } else { cost };
        found.push(Operation {
            expr,
            axes: mask,
            cost,
            scalar_cost,
            is_scalar: cost >= costs::LANE_BY_LANE,
            in_loop: looping.contains(&expr) && mask >> stage.spatial.len() != 0,
            fuses,
            dot: match node.op {
                Op::DotBytes { unsigned, signed } => Some((node.operands.len() / 2, [unsigned, signed])),
                _ => None,
            },
        });
    }
    found
}

/// The points of a stage's axes that pay for one thread. It does not depend on the sizes.
pub fn points_per_thread(stage: &Stage, function: &Function, layout: &Layout<'_>) -> i64 {
    points_paying(&operations(stage, function), layout)
}

fn points_paying(operations: &[Operation], layout: &Layout<'_>) -> i64 {
    let (rules, has_no_folds) = (layout.rules, layout.rules.folds == 0);
    let counted = operations.iter().filter(|it| it.in_loop || has_no_folds);
    let all_axes = (1 << rules.axes()) - 1;
    let unshared = rules.operands.iter().filter(|operand| operand.axes == all_axes).count();
    let traffic = 4.0 * (unshared + usize::from(has_no_folds)) as f64;
    let slots = counted.map(|operation| operation.slots(layout.level)).sum::<f64>().max(1.0) + traffic;
    (CYCLES_PER_THREAD[usize::from(has_no_folds)] * PORTS * layout.isa.lanes(rules.lane.bytes()) as f64 / slots) as i64
}

impl SizedStage {
    pub fn new(stage: &Stage, function: &Function, rules: &Rules, sizes: &Sizes) -> Self {
        let value = |poly: &Poly| sizes.typical(poly, &stage.around).clamp(-(1 << 40), 1 << 40);
        let accesses =
            rules.operands.iter().map(|operand| &operand.access).chain(stage.all_stores().map(|store| &store.0));
        let is_small_table = |array| value(&function.arrays[array].length) <= MAX_TABLE_LENGTH;
        let (mut streams, mut all_strides) = (BTreeMap::new(), Vec::new());
        for (number, access) in accesses.enumerate() {
            let run = rules.operands.get(number).map_or(1, |operand| operand.run);
            let stride = |axis: &crate::ir::Axis| match access.index.bends_with(axis.id) {
                true if stage.sweep.is_some() && is_small_table(access.array) => 0,
                true if stage.sweep.is_some() && access.index.has_bound_index() => 1,
                true => value(&access.index.stride(axis.id)).abs().max(UNSEEN_STRIDE),
                false => match (value(&access.index.stride(axis.id)), access.index.stride(axis.id).constant()) {
                    // Only a stride that is known beforehand can be picked apart by shuffles.
                    (2..=MAX_INTERLEAVED, None) => MAX_INTERLEAVED + 1,
                    (odd, _) if odd % run != 0 && odd.abs() < 2 * run => 2 * odd,
                    (whole, _) => whole / run,
                },
            };
            let strides: Vec<_> = stage.axes().map(stride).collect();
            let (bytes, is_stored) =
                (run * function.arrays[access.array].element.bytes(), number >= rules.operands.len());
            let stream = streams.entry((access.array, strides.clone())).or_insert_with(|| Stream {
                strides: strides.iter().map(|stride| stride.abs() * bytes).collect(),
                bytes: bytes as f64,
                accesses: 0.0,
                operand: (!is_stored).then_some(number),
                is_stored,
            });
            stream.is_stored |= is_stored;
            stream.accesses += 1.0;
            all_strides.push(strides);
        }
        Self {
            extents: stage.axes().map(|axis| sizes.extent(axis, &stage.around).clamp(1, 1 << 40)).collect(),
            repeats: (sizes.points(stage, &stage.around) * sizes.points(stage, &stage.spatial).min(1.0))
                .max(MIN_REPEATS),
            is_threaded: stage.is_threaded,
            operations: operations(stage, function),
            sweep: stage.sweep.as_ref().map(|sweep| SweepWork::new(stage, sweep, function)),
            latency: match stage.finished {
                Some(_) => costs::latency(
                    &function.exprs,
                    &Vec::from_iter(stage.updates()),
                    &Vec::from_iter(0..stage.folds.len()),
                ),
                None if rules.reduces_integers => costs::dot_latency(&function.exprs, stage.updates()),
                None => LATENCY,
            },
            streams: streams.into_values().collect(),
            strides: all_strides,
        }
    }

    /// How many threads its work pays for.
    pub fn worth(&self, layout: &Layout<'_>) -> usize {
        (self.points(0..layout.rules.axes()) / points_paying(&self.operations, layout) as f64) as usize
    }

    /// Whether it stores to fields of structs, or to every few elements.
    pub fn is_interleaved(&self) -> bool {
        let is_scattered = |stream: &Stream| {
            stream.strides.iter().filter(|&&it| it != 0).min().is_some_and(|&it| it as f64 > stream.bytes)
        };
        self.streams.iter().any(|stream| stream.is_stored && is_scattered(stream))
    }

    pub fn extent(&self, axis: Option<usize>) -> i64 {
        axis.map_or(1, |axis| self.extents[axis])
    }

    /// The number of points of `axes`.
    pub fn points(&self, axes: impl IntoIterator<Item = usize>) -> f64 {
        axes.into_iter().map(|axis| self.extents[axis] as f64).product()
    }

    /// The cycles of the whole stage, on `threads` threads if it is split.
    pub fn cycles(&self, layout: &Layout<'_>, machine: &Machine, threads: usize) -> f64 {
        let Some(split) = layout.schedule.split.filter(|_| threads > 1) else {
            let sharing = if self.is_threaded { machine.threads as f64 } else { 1.0 };
            return self.repeats * self.task_cycles(layout, machine, &self.extents) / sharing;
        };
        let (mut extents, mut tasks) = (self.extents.clone(), threads as i64 * layout.schedule.tasks_per_thread);
        for axis in [split].into_iter().chain((0..layout.rules.spatial).filter(|&axis| axis != split)) {
            let granule = layout.granule(axis);
            let parts = tasks.min((extents[axis] + granule - 1) / granule);
            extents[axis] = extents[axis].min(((extents[axis] + parts - 1) / parts + granule - 1) / granule * granule);
            tasks = (tasks + parts - 1) / parts;
        }
        let busiest = layout.schedule.tasks_per_thread as f64 * self.task_cycles(layout, machine, &extents);
        self.repeats * (busiest + SHARING_CYCLES)
    }
}
