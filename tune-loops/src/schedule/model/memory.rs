//! The cycles of moving data: what each loop's footprint costs in each cache, and packing.

use super::{LINE, SizedStage, Stream, WAY};
use crate::machine::Machine;
use crate::schedule::{Layout, Level, Operand, Packed, Role, Side, Store};

/// Bytes per cycle from the second cache, the third, and memory.
const BANDWIDTH: [f64; 3] = [28.0, 14.0, 6.0];
/// What starting a new run of addresses costs, in bytes, behind the first cache and behind the second.
const RUN_START: [f64; 2] = [48.0, 192.0];

impl SizedStage {
    /// The cycles of one thread's box of `extents`. Arithmetic and transfers overlap, though not wholly.
    pub(super) fn task_cycles(&self, layout: &Layout<'_>, machine: &Machine, extents: &[i64]) -> f64 {
        let (compute, spans) = (self.compute_cycles(layout, extents), spans(layout, extents));
        let total: f64 = self.streams.iter().map(|stream| footprint(stream, extents, WAY[1]).fetched).sum();
        let source = BANDWIDTH[if total < 0.7 * machine.caches[2] as f64 { 1 } else { 2 }];
        let near = self.transfers(layout, &spans, 0, machine.caches[0], BANDWIDTH[0]);
        let far = self.transfers(layout, &spans, 1, machine.caches[1], source) * self.starvation(layout);
        let source = if total < 0.7 * machine.caches[1] as f64 { BANDWIDTH[0] } else { source };
        // A sweep has no tiles that would keep many loads in flight while it computes.
        let exposed = if self.sweep.is_some() { 0.3 * compute.min(near.max(far)) } else { 0.0 };
        compute.max(near).max(far) + exposed + 0.08 * near + 0.25 * far + self.packing_cycles(layout, extents, source)
    }

    /// How much slower than its bandwidth memory is, because the tile has too few lines in flight, or too many rows.
    fn starvation(&self, layout: &Layout<'_>) -> f64 {
        let Layout { rules, schedule, .. } = layout;
        let operands = || self.streams.iter().filter_map(|it| rules.operands.get(it.operand?));
        let direct = operands().filter(|it| !layout.packs(it.load));
        // A panel is one long run, which the core prefetches unasked until a page ends.
        if operands().any(|it| layout.place_in_panels(it.load).is_some()) {
            let runs = (layout.width() as f64 / schedule.panel as f64).ceil();
            return (if schedule.prefetch > 0 { 0.8 } else { 0.9 }) + 0.05 * runs;
        }
        let apart = |operand: &Operand, axis, count: i64| {
            if operand.moves_with(axis) && !operand.is_contiguous(axis) { count as f64 } else { 1.0 }
        };
        let runs =
            |it| apart(it, schedule.rows, schedule.tile_rows) * apart(it, schedule.columns, schedule.tile_columns);
        let runs = direct.filter(|it| it.axes.count_ones() > 1 || rules.axes() == 1).map(runs).sum::<f64>();
        if runs == 0.0 {
            return 1.0;
        }
        let in_flight = runs + if schedule.prefetch > 0 { 3.0 } else { 0.0 };
        (if schedule.spread_rows { 0.7 } else { 0.8 }) + 0.6 / in_flight + 0.05 * (runs - 8.0).max(0.0)
    }

    /// The cycles of the bytes that miss cache `number`, weighted by how hard they are to prefetch.
    fn transfers(&self, layout: &Layout<'_>, spans: &[Vec<i64>], number: usize, capacity: i64, bandwidth: f64) -> f64 {
        let footprint = |stream: &Stream, span: &[i64]| {
            let operand = stream.operand.map(|operand| layout.rules.operands[operand].load);
            if !operand.is_some_and(|load| layout.packs(load)) {
                return footprint(stream, span, WAY[number]);
            }
            let moving = stream.strides.iter().zip(span).filter(|(stride, _)| **stride != 0);
            let accesses = if layout.rules.has_quads { stream.accesses } else { 1.0 };
            let bytes = accesses * stream.bytes * moving.map(|(_, &span)| span as f64).product::<f64>();
            Footprint { fetched: bytes, occupied: bytes, run: bytes }
        };
        let overflows = |span: &&Vec<i64>| {
            self.streams.iter().map(|stream| footprint(stream, span).occupied).sum::<f64>() > 0.8 * capacity as f64
        };
        // Up to the first loop that overflows the cache, each line is fetched once.
        let (Some(span), Some(whole)) = (spans.iter().find(overflows), spans.last()) else { return 0.0 };
        let runs: f64 = whole.iter().zip(span).map(|(&whole, &part)| (whole as f64 / part as f64).ceil()).product();
        let cost = |stream: &Stream| {
            let Footprint { fetched, run, .. } = footprint(stream, span);
            let is_streamed = layout.schedule.store == Store::Streamed;
            let per_byte = if !stream.is_stored {
                1.0 / bandwidth
            } else if is_streamed && number == 1 {
                // These go to memory even where the third cache would hold them.
                1.2 / BANDWIDTH[2]
            } else {
                1.7 / bandwidth
            };
            fetched * per_byte * (1.0 + RUN_START[number] / run)
        };
        runs * self.streams.iter().map(cost).sum::<f64>()
    }

    fn packing_cycles(&self, layout: &Layout<'_>, extents: &[i64], bandwidth: f64) -> f64 {
        let schedule = &layout.schedule;
        let extent = |axis: Option<usize>| axis.map_or(1, |axis| extents[axis]) as f64;
        let blocks = |axis, size: i64| if size == 0 { 1.0 } else { (extent(axis) / size as f64).ceil() };
        let depth: f64 = extents[layout.rules.spatial..].iter().map(|&extent| extent as f64).product();
        let outer: f64 = layout.outer.iter().map(|&axis| extents[axis] as f64).product();
        let cycles = |packed: &Packed<'_>| {
            let mut around = layout.levels.into_iter().take_while(|&level| level != packed.level);
            let (lanes, elements, block, again) = match packed.role {
                Role::Rows if around.any(|level| level == Level::Columns) => {
                    (schedule.rows, depth, layout.block_rows, blocks(schedule.columns, layout.block_columns))
                }
                Role::Columns if around.any(|level| level == Level::Rows) => {
                    (schedule.columns, depth, layout.block_columns, blocks(schedule.rows, layout.block_rows))
                }
                Role::Rows => (schedule.rows, depth, layout.block_rows, 1.0),
                Role::Columns => (schedule.columns, depth, layout.block_columns, 1.0),
                Role::Sheet => (schedule.columns, extent(schedule.rows), layout.block_columns, 1.0),
            };
            let (steps, step_block) = match packed.role {
                Role::Sheet => (schedule.rows, layout.block_rows),
                _ => (layout.looped.last().copied().or(layout.fixed.last().map(|it| it.0)), layout.block_depth),
            };
            let steps = layout.fixed.last().map_or(steps, |it| Some(it.0));
            let bytes = packed.operand.element.bytes() as f64;
            let step_run = extent(steps).min(if step_block == 0 { f64::MAX } else { step_block as f64 });
            let (shuffling, run) = if packed.operand.is_contiguous(lanes) {
                (0.04 * bytes, extent(lanes).min(block as f64))
            } else if packed.operand.is_contiguous(steps) && step_run >= 8.0 {
                (0.08 * bytes, step_run)
            } else {
                (1.5, 1.0)
            };
            let hidden = if schedule.prefetch_packed { 0.5 } else { 1.0 };
            let fetching = (hidden * (bytes + RUN_START[1] / run.max(16.0)) / bandwidth).max(bytes / BANDWIDTH[0]);
            outer
                * again
                * extent(lanes)
                * elements
                * (shuffling + fetching + 30.0 / (step_run * extent(lanes).min(block as f64)))
        };
        layout.packed.iter().map(cycles).sum::<f64>() + if layout.scratch > 0 { 60.0 } else { 0.0 }
    }
}

/// For each loop from the tile outwards, how much of each axis one run of it covers.
fn spans(layout: &Layout<'_>, extents: &[i64]) -> Vec<Vec<i64>> {
    let schedule = &layout.schedule;
    let (mut span, mut spans) = (vec![1; extents.len()], Vec::new());
    let mut widen = |changes: &[(Option<usize>, i64)]| {
        for &(axis, size) in changes {
            if let Some(axis) = axis {
                let parts = if size == 0 { 1 } else { (extents[axis] + size - 1) / size };
                span[axis] = (extents[axis] + parts - 1) / parts;
            }
        }
        spans.push(span.clone());
    };
    let mut tile = vec![(schedule.rows, schedule.tile_rows), (schedule.columns, layout.width())];
    tile.extend(layout.fixed.iter().map(|&(axis, _)| (Some(axis), 0)));
    let mut room = layout.block_depth;
    for &axis in layout.looped.iter().rev() {
        tile.push((Some(axis), room));
        room = room.signum() * (room / extents[axis]).max(1);
    }
    widen(&tile);
    let mut tiles = [(schedule.columns, layout.block_columns), (schedule.rows, layout.block_rows)];
    if schedule.inner_tile == Side::Rows {
        tiles.reverse();
    }
    tiles.into_iter().for_each(|change| widen(&[change]));
    layout.inner.iter().rev().for_each(|&axis| widen(&[(Some(axis), 0)]));
    for level in layout.levels.iter().rev() {
        match level {
            Level::Rows => widen(&[(schedule.rows, 0)]),
            Level::Columns => widen(&[(schedule.columns, 0)]),
            Level::Depth => widen(&layout.looped.iter().map(|&axis| (Some(axis), 0)).collect::<Vec<_>>()),
        }
    }
    layout.outer.iter().rev().for_each(|&axis| widen(&[(Some(axis), 0)]));
    spans.dedup();
    spans
}

/// In bytes.
struct Footprint {
    fetched: f64,
    /// More than `fetched` where strides crowd the lines into few sets.
    occupied: f64,
    /// The length of each contiguous piece.
    run: f64,
}

fn footprint(stream: &Stream, span: &[i64], way: i64) -> Footprint {
    let mut axes: Vec<_> = stream
        .strides
        .iter()
        .copied()
        .zip(span.iter().copied())
        .filter(|&(stride, span)| stride > 0 && span > 1)
        .collect();
    axes.sort_unstable();
    // Axes of one stride, as in `image[y + dy]`, overlap.
    axes.dedup_by(|later, earlier| {
        earlier.1 += if later.0 == earlier.0 { later.1 - 1 } else { 0 };
        later.0 == earlier.0
    });
    let (mut run, mut runs, mut spacing) = (stream.bytes, 1.0, way);
    for (stride, span) in axes {
        if runs == 1.0 && stride as f64 <= run.max(LINE) {
            run += stride as f64 * (span - 1) as f64;
        } else {
            runs *= span as f64;
            spacing = spacing.min(1 << stride.trailing_zeros().min(30));
        }
    }
    let run = (run + LINE / 4.0).max(LINE);
    // A few runs fit in the ways of one set.
    let crowded = if runs > 6.0 { run.max(spacing as f64) } else { run };
    Footprint { fetched: runs * run, occupied: runs * crowded, run }
}
