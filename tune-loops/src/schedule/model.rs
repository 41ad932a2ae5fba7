//! Estimates a schedule's cycles from registers, ports and caches. It only has to rank; measuring corrects it.

use std::collections::BTreeMap;

use super::{Layout, Level, Operand, Role, Rules, Sharing, Side, Store};
use crate::expr::{Expr, Op};
use crate::ir::Function;
use crate::machine::{Isa, Machine};
use crate::normalise::Stage;
use crate::poly::{Poly, Symbol};
use crate::sizes::Sizes;

/// Vector operations, and loads, that start in one cycle.
const PORTS: f64 = 2.0;
const INSTRUCTIONS_PER_CYCLE: f64 = 4.5;
const LATENCY: f64 = 4.5;
/// The cycles of a partial store, except on AVX-512, which has cheap masks.
const MASKED_STORE: f64 = 20.0;
const LINE: f64 = 64.0;
/// Bytes per cycle from the second cache, the third, and memory.
const BANDWIDTH: [f64; 3] = [28.0, 14.0, 6.0];
/// What starting a new run of addresses costs, in bytes, behind the first cache and behind the second.
const RUN_START: [f64; 2] = [48.0, 192.0];
/// Addresses this far apart share a set of the first cache, and of the second.
const WAY: [i64; 2] = [4 << 10, 64 << 10];
/// The work that pays for waking one more thread.
const CYCLES_PER_THREAD: f64 = 150_000.0;

/// An arithmetic operation of a stage.
struct Operation {
    expr: Expr,
    axes: u32,
    /// In issue slots of a vector port.
    cost: f64,
    in_loop: bool,
    /// Whether it adds to a product, and so takes no register and no slot of its own.
    fuses: bool,
}

/// Accesses to one array with the same strides, such as a stencil's neighbours.
struct Stream {
    /// In bytes, by axis.
    strides: Vec<i64>,
    bytes: f64,
    /// The first of [`Rules::operands`] in it, unless it is only stored to.
    operand: Option<usize>,
    is_stored: bool,
}

/// A stage at the sizes of one case.
pub struct Workload {
    pub extents: Vec<i64>,
    /// How often the serial loops around it run it.
    repeats: f64,
    operations: Vec<Operation>,
    streams: Vec<Stream>,
    /// The strides in elements of each operand, then of each store.
    strides: Vec<Vec<i64>>,
}

fn operations(stage: &Stage, function: &Function) -> Vec<Operation> {
    let exprs = &function.exprs;
    let (looping, mut axes, mut found) = (exprs.reachable(stage.updates()), BTreeMap::new(), Vec::new());
    for expr in exprs.reachable(stage.roots()) {
        let node = &exprs[expr];
        let moves = |index: &Poly| {
            stage.axes().enumerate().map(|(at, axis)| u32::from(index.mentions(Symbol::Axis(axis.id))) << at).sum()
        };
        let own = if matches!(node.op, Op::Accumulator(_)) { u32::MAX } else { exprs.position(expr).map_or(0, moves) };
        let mask = node.operands.iter().fold(own, |mask, operand| mask | axes[operand]);
        axes.insert(expr, mask);
        let fuses = matches!(node.op, Op::Add | Op::Sub) && node.operands.iter().any(|&term| exprs[term].op == Op::Mul);
        let cost = match node.op {
            Op::Constant(_) | Op::Parameter(_) | Op::Load(_) | Op::Accumulator(_) => continue,
            Op::Call(_) => 200.0,
            Op::Div | Op::Sqrt => 10.0,
            Op::Select(_) | Op::Integer(_) | Op::Cast => 2.0,
            _ => f64::from(u8::from(!fuses)),
        };
        found.push(Operation {
            expr,
            axes: mask,
            cost,
            in_loop: looping.contains(&expr) && mask >> stage.spatial.len() != 0,
            fuses,
        });
    }
    found
}

/// The points of a stage's axes that pay for one thread. It does not depend on the sizes.
pub fn points_per_thread(stage: &Stage, function: &Function, layout: &Layout<'_>) -> i64 {
    let counted = operations(stage, function).into_iter().filter(|it| it.in_loop || stage.folds.is_empty());
    let all_axes = (1 << layout.rules.axes()) - 1;
    let unshared = layout.rules.operands.iter().filter(|operand| operand.axes == all_axes).count();
    let traffic = 4.0 * (unshared + usize::from(stage.folds.is_empty())) as f64;
    let slots = counted.map(|operation| operation.cost).sum::<f64>().max(1.0) + traffic;
    (CYCLES_PER_THREAD * PORTS * layout.lanes as f64 / slots) as i64
}

impl Workload {
    pub fn new(stage: &Stage, function: &Function, rules: &Rules, sizes: &Sizes) -> Self {
        let value = |poly: &Poly| sizes.typical(poly, &stage.around).clamp(-(1 << 40), 1 << 40);
        let accesses =
            rules.operands.iter().map(|operand| &operand.access).chain(stage.stores.iter().map(|store| &store.0));
        let (mut streams, mut all_strides) = (BTreeMap::new(), Vec::new());
        for (number, access) in accesses.enumerate() {
            let strides: Vec<_> = stage.axes().map(|axis| value(&access.index.stride(axis.id))).collect();
            let (bytes, is_stored) = (function.arrays[access.array].element.bytes(), number >= rules.operands.len());
            let stream = streams.entry((access.array, strides.clone())).or_insert_with(|| Stream {
                strides: strides.iter().map(|stride| stride.abs() * bytes).collect(),
                bytes: bytes as f64,
                operand: (!is_stored).then_some(number),
                is_stored,
            });
            stream.is_stored |= is_stored;
            all_strides.push(strides);
        }
        Self {
            extents: stage.axes().map(|axis| value(&axis.extent).max(1)).collect(),
            repeats: sizes.points(stage, &stage.around),
            operations: operations(stage, function),
            streams: streams.into_values().collect(),
            strides: all_strides,
        }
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
            return self.repeats * self.task_cycles(layout, machine, &self.extents);
        };
        let (mut extents, mut tasks) = (self.extents.clone(), threads as i64 * layout.schedule.tasks_per_thread);
        for axis in [split].into_iter().chain((0..layout.rules.spatial).filter(|&axis| axis != split)) {
            let granule = layout.granule(axis);
            let parts = tasks.min((extents[axis] + granule - 1) / granule);
            extents[axis] = extents[axis].min(((extents[axis] + parts - 1) / parts + granule - 1) / granule * granule);
            tasks = (tasks + parts - 1) / parts;
        }
        let busiest = layout.schedule.tasks_per_thread as f64 * self.task_cycles(layout, machine, &extents);
        self.repeats * (busiest + CYCLES_PER_THREAD / 2.0)
    }

    fn task_cycles(&self, layout: &Layout<'_>, machine: &Machine, extents: &[i64]) -> f64 {
        let (compute, spans) = (self.compute_cycles(layout, extents), spans(layout, extents));
        let total: f64 = self.streams.iter().map(|stream| footprint(stream, extents, WAY[1]).fetched).sum();
        let source = BANDWIDTH[if total < 0.7 * machine.caches[2] as f64 { 1 } else { 2 }];
        let near = self.traffic(layout, &spans, 0, machine.caches[0]) / BANDWIDTH[0];
        let far = self.traffic(layout, &spans, 1, machine.caches[1]) / source * self.starvation(layout);
        let source = if total < 0.7 * machine.caches[1] as f64 { BANDWIDTH[0] } else { source };
        compute.max(near).max(far) + 0.08 * near + 0.25 * far + self.packing_cycles(layout, extents, source)
    }

    /// How much slower than its bandwidth memory is, because the tile has too few lines in flight, or too many rows.
    fn starvation(&self, layout: &Layout<'_>) -> f64 {
        let Layout { rules, schedule, .. } = layout;
        let is_packed = |load: Expr| layout.packed.iter().any(|it| it.operand.load == load);
        let direct =
            self.streams.iter().filter_map(|it| rules.operands.get(it.operand?)).filter(|it| !is_packed(it.load));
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

    /// The cycles if all data were in the first cache.
    pub fn compute_cycles(&self, layout: &Layout<'_>, extents: &[i64]) -> f64 {
        let schedule = &layout.schedule;
        let extent = |axis: Option<usize>| axis.map_or(1, |axis| extents[axis]);
        let (full, rows) = (schedule.tile_rows, extent(schedule.rows));
        let row_tiles = (rows + full - 1) / full;
        let short = (row_tiles * full - rows).min(row_tiles);
        let vectors = (extent(schedule.columns) + layout.column_lanes - 1) / layout.column_lanes;
        let others: f64 = layout.outer.iter().chain(&layout.inner).map(|&axis| extents[axis] as f64).product();

        let turn = layout.looped.last().map_or(1.0, |&axis| extents[axis] as f64);
        let depth: f64 = layout.looped.iter().map(|&axis| extents[axis] as f64).product();
        let blocks = if layout.block_depth == 0 { 1.0 } else { (depth / layout.block_depth as f64).ceil() };
        let along = (layout.lanes / layout.column_lanes) as f64;
        let steps = depth / turn * (turn / along).ceil();
        let loops = if layout.looped.is_empty() { 0.0 } else { (depth / turn).max(blocks) };

        let cycles = |height: i64, width: i64| {
            let tile = [height as f64, width as f64];
            steps * self.step_cycles(layout, tile) + blocks * self.end_cycles(layout, tile) + 8.0 * loops
        };
        let (whole, rest) = (vectors / schedule.tile_columns, vectors % schedule.tile_columns);
        let (mut total, mut masked) = (0.0, f64::from(extent(schedule.columns) % layout.column_lanes != 0));
        for (height, tiles) in [(full, row_tiles - short), (full - 1, short)].into_iter().filter(|it| it.0 * it.1 > 0) {
            total += (tiles * whole) as f64 * cycles(height, schedule.tile_columns);
        }
        if rest > 0 {
            total += row_tiles as f64 * cycles(full, rest);
        }
        // Aligning cuts one vector of each row into two partial ones.
        if schedule.store != Store::Plain {
            total += row_tiles as f64 * cycles(full, 1);
            masked = 2.0;
        }
        (total + masked * blocks * rows as f64 * if layout.isa == Isa::Avx512 { 2.0 } else { MASKED_STORE }) * others
    }

    /// The load slots that one vector of access `number` takes, if it is not packed.
    fn load_cost(&self, layout: &Layout<'_>, number: usize) -> f64 {
        match layout.schedule.vector.map_or(0, |axis| self.strides[number][axis].abs()) {
            0 => 1.0,
            // Slices are rarely aligned, so some vectors straddle two lines.
            1 => 1.0 + (layout.lanes * layout.rules.float.bytes()) as f64 / LINE * 0.8,
            _ => 2.0 * layout.lanes as f64,
        }
    }

    /// One step of the innermost reducing loop, with all unrolled axes.
    fn step_cycles(&self, layout: &Layout<'_>, tile: [f64; 2]) -> f64 {
        let Layout { rules, schedule, .. } = layout;
        if rules.folds == 0 {
            return 0.0;
        }
        let fixed: f64 = layout.fixed.iter().map(|&(_, extent)| extent as f64).product();
        let packed = |expr: Expr| layout.packed.iter().any(|it| it.operand.whole == expr);
        let looping = || self.operations.iter().filter(|it| it.in_loop && !packed(it.expr));
        let unfused = f64::from(u8::from(layout.isa == Isa::Portable));
        let cost = |it: &Operation| (it.cost + if it.fuses { unfused } else { 0.0 }) * copies(layout, it.axes, tile);
        let arithmetic: f64 = looping().map(cost).sum();

        let mut conflicts = 0.0;
        let (mut loads, mut held, mut window) = (0.0, [0.0f64; 2], 0.0f64);
        for (number, operand) in rules.operands.iter().enumerate().filter(|(_, it)| it.axes >> rules.spatial != 0) {
            let mut count = copies(layout, operand.axes, tile);
            if layout.packed.iter().any(|it| it.operand.load == operand.load) {
                loads += count;
            } else {
                let (side, steps) = match (layout.sharing(), layout.fixed.last()) {
                    (Sharing::Rows, Some(&(_, taps))) if operand.moves_with(schedule.rows) => (tile[0], taps as f64),
                    (Sharing::Vectors(_), _) if operand.moves_with(schedule.columns) => {
                        (tile[1], schedule.unroll as f64)
                    }
                    _ => (1.0, 1.0),
                };
                count *= (side + steps - 1.0) / (side * steps);
                window = window.max(steps);
                // Rows a multiple of a way apart fight over one set of the first cache.
                let apart = schedule.rows.map_or(0, |rows| self.strides[number][rows] * operand.element.bytes());
                conflicts += if apart != 0 && apart % WAY[0] == 0 { 0.006 * tile[0] } else { 0.0 };
                // Each row needs an address register of its own, and x86 has few.
                let rows = if operand.moves_with(schedule.rows) { tile[0] } else { 0.0 };
                loads += count * self.load_cost(layout, number)
                    + if layout.isa == Isa::Neon { 0.0 } else { (rows - 8.0).max(0.0) };
            }
            match (operand.moves_with(schedule.rows), operand.moves_with(schedule.columns)) {
                (true, false) => held[0] += tile[0],
                (false, true) => held[1] += tile[1],
                _ => {}
            }
        }
        let chains = if rules.reduces_lanes(schedule) { schedule.unroll as f64 } else { 1.0 };
        let is_simple = looping().count() <= 2 && looping().any(|it| it.fuses) && unfused == 0.0;
        let registers = rules.folds as f64 * tile[0] * tile[1] * chains
            + if window > 1.0 { window } else { held[0].min(held[1]) }
            + if is_simple { 1.0 } else { 4.0 };
        // The compiler wants room for temporaries, and spills a little before it must.
        let spills = if is_simple { 3.0 } else { 1.0 } * (registers - layout.isa.registers() as f64).max(0.0);

        let issue = (arithmetic + loads + spills + 4.0 / (schedule.unroll as f64 * fixed)) / INSTRUCTIONS_PER_CYCLE;
        // Without a loop, neighbouring tiles overlap and hide the latency.
        let latency = if layout.looped.is_empty() { 0.0 } else { LATENCY / chains };
        let loads = loads * if schedule.prefetch > 0 { 1.3 } else { 1.0 };
        let bounds = [arithmetic / PORTS, (loads + spills) / PORTS, issue, latency];
        // Two limits that are nearly met together cost more than either.
        (1.0 + conflicts) * fixed * (bounds.iter().map(|bound| bound.powi(8)).sum::<f64>().powf(0.125) + spills / 2.0)
    }

    /// Starting and finishing one tile.
    fn end_cycles(&self, layout: &Layout<'_>, tile: [f64; 2]) -> f64 {
        let (rules, vectors) = (layout.rules, tile[0] * tile[1]);
        let once = self.operations.iter().filter(|it| !it.in_loop);
        let arithmetic: f64 = once.map(|it| it.cost * copies(layout, it.axes, tile)).sum();
        let load = |(number, operand): (usize, &Operand)| {
            let is_packed = layout.packed.iter().any(|it| it.operand.load == operand.load);
            copies(layout, operand.axes, tile) * if is_packed { 1.0 } else { self.load_cost(layout, number) }
        };
        let loads: f64 =
            rules.operands.iter().enumerate().filter(|(_, it)| it.axes >> rules.spatial == 0).map(load).sum();
        let stores: f64 =
            (rules.operands.len()..self.strides.len()).map(|store| vectors * self.load_cost(layout, store)).sum();
        let across_lanes =
            if rules.reduces_lanes(&layout.schedule) { vectors * (5 + layout.schedule.unroll) as f64 } else { 0.0 };
        let overhead = if layout.looped.is_empty() { 1.5 + 0.3 * tile[0] } else { 12.0 + tile[0] };
        ((arithmetic + loads) / PORTS).max(stores) + across_lanes + overhead
    }

    /// The bytes that miss cache `number`, weighted by how hard they are to prefetch.
    fn traffic(&self, layout: &Layout<'_>, spans: &[Vec<i64>], number: usize, capacity: i64) -> f64 {
        let footprint = |stream: &Stream, span: &[i64]| {
            let operand = stream.operand.map(|operand| layout.rules.operands[operand].load);
            if !layout.packed.iter().any(|it| Some(it.operand.load) == operand) {
                return footprint(stream, span, WAY[number]);
            }
            let moving = stream.strides.iter().zip(span).filter(|(stride, _)| **stride != 0);
            let bytes = stream.bytes * moving.map(|(_, &span)| span as f64).product::<f64>();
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
            let written = if !stream.is_stored {
                1.0
            } else if is_streamed && number == 1 {
                1.2
            } else {
                1.7
            };
            fetched * written * (1.0 + RUN_START[number] / run)
        };
        runs * self.streams.iter().map(cost).sum::<f64>()
    }

    fn packing_cycles(&self, layout: &Layout<'_>, extents: &[i64], bandwidth: f64) -> f64 {
        let schedule = &layout.schedule;
        let extent = |axis: Option<usize>| axis.map_or(1, |axis| extents[axis]) as f64;
        let blocks = |axis, size: i64| if size == 0 { 1.0 } else { (extent(axis) / size as f64).ceil() };
        let depth: f64 = extents[layout.rules.spatial..].iter().map(|&extent| extent as f64).product();
        let outer: f64 = layout.outer.iter().map(|&axis| extents[axis] as f64).product();
        let cycles = |packed: &super::Packed<'_>| {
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

/// How many copies a tile has of something that moves with `axes`.
fn copies(layout: &Layout<'_>, axes: u32, tile: [f64; 2]) -> f64 {
    let along =
        |axis: Option<usize>, count: f64| if axis.is_some_and(|axis| axes >> axis & 1 == 1) { count } else { 1.0 };
    along(layout.schedule.rows, tile[0]) * along(layout.schedule.columns, tile[1])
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
