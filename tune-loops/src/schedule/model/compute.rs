//! The cycles of the register tiles: ports, latency and registers.

use super::{LINE, Operation, PORTS, SizedStage, WAY};
use crate::expr::Expr;
use crate::machine::Isa;
use crate::schedule::{Layout, Operand, Sharing, Store, is_channel};

const INSTRUCTIONS_PER_CYCLE: f64 = 4.5;
/// The cycles of a partial store, except on AVX-512, which has cheap masks.
const MASKED_STORE: f64 = 20.0;

impl SizedStage {
    /// The cycles if all data were in the first cache.
    pub fn compute_cycles(&self, layout: &Layout<'_>, extents: &[i64]) -> f64 {
        let schedule = &layout.schedule;
        if let Some(sweep) = &self.sweep {
            return sweep.cycles(layout, extents[0]);
        }
        if schedule.vector.is_none() {
            return self.plain_cycles(layout, extents);
        }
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
        let Layout { rules, schedule, lanes, .. } = layout;
        let shuffled = rules.operands.get(number).filter(|_| schedule.shuffle_loads);
        match schedule.vector.map_or(0, |axis| self.strides[number][axis].abs()) {
            _ if shuffled.is_some_and(|it| rules.may_transpose(it, schedule, *lanes)) => 1.5 + (*lanes as f64).log2(),
            _ if shuffled.is_some_and(|it| rules.centre_of(it, schedule, *lanes).is_some())
                && layout.isa == Isa::Avx512 =>
            {
                0.8
            }
            0 if rules.operands.get(number).is_some_and(|it| it.element.bytes() < 4 && it.run != 4) => 3.0,
            _ if rules.operands.get(number).is_some_and(|it| it.place_in_quartet(schedule.vector).is_some()) => {
                *lanes as f64 / 4.0 + 2.0
            }
            0 => 1.0,
            // Slices are rarely aligned, so some vectors straddle two lines.
            1 => 1.0 + (layout.lanes * layout.rules.lane.bytes()) as f64 / LINE * 0.8,
            // Neighbouring stores share cache lines, and the compiler joins them where they leave no gaps.
            2..=4 if number >= layout.rules.operands.len() => 0.7 * layout.lanes as f64,
            _ if number >= layout.rules.operands.len() => 2.5 * layout.lanes as f64,
            stride => {
                let (operand, lane) = (&layout.rules.operands[number], layout.rules.lane);
                let is_x86 = matches!(layout.isa, Isa::Avx2 | Isa::Avx512);
                match stride {
                    _ if operand.is_readable && is_channel(operand.element, stride, lane) && is_x86 => 3.0,
                    2..=4 if operand.is_dense && operand.element.bytes() == lane.bytes() && is_x86 => {
                        2.0 * stride as f64
                    }
                    _ => 2.0 * layout.lanes as f64,
                }
            }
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
        let unfused = f64::from(u8::from(!layout.isa.has_fma()));
        let cost = |it: &Operation| {
            (it.slots(layout.level) + if it.fuses { unfused } else { 0.0 }) * copies(layout, it.axes, tile)
        };
        let arithmetic: f64 = looping().map(cost).sum();

        let mut conflicts = 0.0;
        let (mut loads, mut held, mut window) = (0.0, [0.0f64; 2], 0.0f64);
        for (number, operand) in rules.operands.iter().enumerate().filter(|(_, it)| it.axes >> rules.spatial != 0) {
            let mut count = copies(layout, operand.axes, tile);
            if layout.packs(operand.load) {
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
        let is_simple =
            looping().count() <= 2 && (looping().any(|it| it.fuses) || rules.reduces_integers) && unfused == 0.0;
        // The quads of a block take turns, but four that are transposed arrive together.
        if rules.has_quads {
            let is_transposed = |it: &Operand| it.place_in_quartet(schedule.vector).is_some() && !layout.packs(it.load);
            held = [tile[1] * if rules.operands.iter().any(is_transposed) { 4.0 } else { 1.0 }; 2];
        }
        let registers = (rules.folds + rules.partial_sums) as f64 * tile[0] * tile[1] * chains
            + if window > 1.0 { window } else { held[0].min(held[1]) }
            + if is_simple { 1.0 + f64::from(u8::from(rules.reduces_integers)) } else { 4.0 };
        // The compiler wants room for temporaries, and spills a little before it must.
        let spills = if is_simple { 3.0 } else { 1.0 } * (registers - layout.isa.registers() as f64).max(0.0);

        let issue = (arithmetic + loads + spills + 4.0 / (schedule.unroll as f64 * fixed)) / INSTRUCTIONS_PER_CYCLE;
        // Without a loop, neighbouring tiles overlap and hide the latency.
        let latency = if layout.looped.is_empty() {
            0.0
        } else if rules.reduces_integers && layout.level == layout.isa {
            1.0
        } else {
            self.latency / chains
        };
        let loads = loads * if schedule.prefetch > 0 { 1.3 } else { 1.0 };
        let bounds = [arithmetic / PORTS, (loads + spills) / PORTS, issue, latency];
        // Two limits that are nearly met together cost more than either.
        (1.0 + conflicts) * fixed * (bounds.iter().map(|bound| bound.powi(8)).sum::<f64>().powf(0.125) + spills / 2.0)
    }

    /// Starting and finishing one tile.
    fn end_cycles(&self, layout: &Layout<'_>, tile: [f64; 2]) -> f64 {
        let (rules, vectors) = (layout.rules, tile[0] * tile[1]);
        let once = self.operations.iter().filter(|it| !it.in_loop);
        let arithmetic: f64 = once.map(|it| it.slots(layout.level) * copies(layout, it.axes, tile)).sum();
        let load = |(number, operand): (usize, &Operand)| {
            let is_packed = layout.packs(operand.load);
            copies(layout, operand.axes, tile) * if is_packed { 1.0 } else { self.load_cost(layout, number) }
        };
        let loads: f64 =
            rules.operands.iter().enumerate().filter(|(_, it)| it.axes >> rules.spatial == 0).map(load).sum();
        let stores: f64 =
            (rules.operands.len()..self.strides.len()).map(|store| vectors * self.load_cost(layout, store)).sum();
        let across_lanes =
            if rules.reduces_lanes(&layout.schedule) { vectors * (5 + layout.schedule.unroll) as f64 } else { 0.0 };
        let overhead = if layout.looped.is_empty() { 1.5 + 0.3 * tile[0] } else { 12.0 + tile[0] };
        // Rows a multiple of a way apart fight over one set of the first cache, and their stores hold up their loads.
        let is_crowded = |rows: usize| self.streams.iter().any(|it| it.is_stored && it.strides[rows] % WAY[0] == 0);
        let crowding = if rules.folds == 0 && layout.schedule.rows.is_some_and(is_crowded) { 1.2 } else { 1.0 };
        crowding * ((arithmetic + loads) / PORTS).max(stores) + across_lanes + overhead
    }
}

/// How many copies a tile has of something that moves with `axes`.
fn copies(layout: &Layout<'_>, axes: u32, tile: [f64; 2]) -> f64 {
    let along =
        |axis: Option<usize>, count: f64| if axis.is_some_and(|axis| axes >> axis & 1 == 1) { count } else { 1.0 };
    along(layout.schedule.rows, tile[0]) * along(layout.schedule.columns, tile[1])
}
