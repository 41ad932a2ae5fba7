//! What follows from a schedule: whether it is legal, its real block sizes, and its scratch memory.

use tune_runtime::pack::SLACK;

use super::panels::WIDTHS;
use super::{Operand, Place, Role, Rules, Schedule, Side, Store};
use crate::expr::Expr;
use crate::machine::Isa;

const MAX_SCRATCH: i64 = 16 << 20;
/// Bounds the time that one variant takes to compile.
const MAX_TILE_OPERATIONS: i64 = 2048;
/// The bytes of a cache line.
pub const LINE: i64 = 64;

/// A block loop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Rows,
    Columns,
    Depth,
}

/// A packed operand.
#[derive(Clone)]
pub struct Packed<'a> {
    pub operand: &'a Operand,
    pub role: Role,
    /// Where the packed operand lies in scratch memory, in bytes.
    pub offset: i64,
    /// The elements from one step of a panel, or one row of a sheet, to the next.
    pub pitch: i64,
    /// The block loop at whose start it is packed.
    pub level: Level,
}

/// How the cells of a tile share the loads of a sliding window, such as `image[x + dx]`.
#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    None,
    /// The next row reads what this one reads a step of the last unrolled axis later.
    Rows,
    /// The next vector reads what this one reads `lanes` steps later, or earlier for -1. A turn takes steps so far apart.
    Vectors(i64),
}

/// A legal schedule, worked out.
#[derive(Clone)]
pub struct Layout<'a> {
    pub rules: &'a Rules,
    pub schedule: Schedule,
    /// The base of `level`, which decides all but how bytes are multiplied.
    pub isa: Isa,
    pub level: Isa,
    pub lanes: i64,
    /// The columns in one vector: `lanes`, or 1 where lanes run along a reducing axis.
    pub column_lanes: i64,
    /// What a block of columns is a multiple of.
    pub column_granule: i64,
    /// The block sizes, rounded to whole tiles. That of depth counts only steps of `looped`.
    pub block_rows: i64,
    pub block_columns: i64,
    pub block_depth: i64,
    pub looped: Vec<usize>,
    pub fixed: Vec<(usize, i64)>,
    pub levels: [Level; 3],
    /// The spatial axes besides rows and columns, outside and inside the block loops.
    pub outer: Vec<usize>,
    pub inner: Vec<usize>,
    pub packed: Vec<Packed<'a>>,
    /// Where unfinished folds wait in scratch memory, if not in the output.
    pub partials: Option<i64>,
    pub scratch: i64,
}

fn round_up(value: i64, multiple: i64) -> i64 {
    (value + multiple - 1) / multiple * multiple
}

impl<'a> Layout<'a> {
    pub fn new(rules: &'a Rules, schedule: Schedule, level: Isa) -> Result<Self, &'static str> {
        let isa = level.base();
        let (looped, fixed) = rules.depth_axes(&schedule);
        let steps: i64 = fixed.iter().map(|&(_, extent)| extent).product();
        let lanes = if schedule.vector.is_some() { isa.lanes(rules.lane.bytes()) } else { 1 };
        match &rules.sweep {
            Some(_) if schedule.panel > 0 => return Err("a loop that keeps its order has no panels"),
            Some(sweep) => sweep.check(&schedule, isa, lanes)?,
            None => check(rules, &schedule, isa, looped.len(), steps)?,
        }
        let column_lanes = if rules.reduces_lanes(&schedule) { 1 } else { lanes };
        let width = schedule.tile_columns * column_lanes;
        let whole_lines = (1..).map(|tiles| tiles * width).find(|columns| columns % (LINE / 4) == 0).unwrap_or(width);
        let column_granule = if schedule.store == Store::Plain { width } else { whole_lines };
        let nearest = |size: i64, granule: i64| size.signum() * ((size + granule / 2) / granule).max(1) * granule;
        let depth_granule = if rules.reduces_lanes(&schedule) { lanes * schedule.unroll } else { steps };
        let (first, second) = match schedule.outer_block {
            Side::Rows => (Level::Rows, Level::Columns),
            Side::Columns => (Level::Columns, Level::Rows),
        };
        let mut layout = Self {
            rules,
            schedule,
            isa,
            level,
            lanes,
            column_lanes,
            column_granule,
            block_rows: nearest(schedule.block_rows, schedule.tile_rows),
            block_columns: nearest(schedule.block_columns, column_granule),
            block_depth: nearest(schedule.block_depth, depth_granule) / steps,
            looped,
            fixed,
            levels: if schedule.depth_last { [first, second, Level::Depth] } else { [first, Level::Depth, second] },
            outer: Vec::new(),
            inner: Vec::new(),
            packed: Vec::new(),
            partials: None,
            scratch: 0,
        };
        layout.place_scratch(steps)?;
        layout.place_other_axes();
        Ok(layout)
    }

    /// The columns of a full tile.
    pub fn width(&self) -> i64 {
        self.schedule.tile_columns * self.column_lanes
    }

    /// What the blocks of the innermost reducing loop are multiples of, but for the last.
    pub fn depth_granule(&self) -> i64 {
        let turn = self.schedule.unroll * self.lanes / self.column_lanes;
        if self.block_depth % turn == 0 { turn } else { 1 }
    }

    /// The layout within a tile that has loops for the first `count` of the unrolled axes.
    pub fn rolled(&self, count: usize) -> Self {
        let mut layout = self.clone();
        layout.looped.extend(layout.fixed.drain(..count).map(|(axis, _)| axis));
        if count > 0 {
            (layout.schedule.unroll, layout.schedule.prefetch_packed) = (1, false);
        }
        layout
    }

    /// Whether `load` is read in one run, from scratch memory or from prepared panels.
    pub fn packs(&self, load: Expr) -> bool {
        self.packed.iter().any(|packed| packed.operand.load == load) || self.place_in_panels(load).is_some()
    }

    pub fn place_in_panels(&self, load: Expr) -> Option<&'a Place> {
        self.rules.place_in_panels(load, &self.schedule)
    }

    pub fn sharing(&self) -> Sharing {
        let Self { rules, schedule, .. } = self;
        if rules.has_quads {
            return Sharing::None;
        }
        if let Some(&(last, _)) = self.fixed.last() {
            let slides = !schedule.pack_rows && rules.overlap(schedule.rows, last) == Some(1);
            return if slides { Sharing::Rows } else { Sharing::None };
        }
        // With several rows, each load is shared already.
        let is_single =
            schedule.tile_rows == 1 && schedule.unroll > 1 && self.packed.is_empty() && self.column_lanes > 1;
        let sign = self.looped.last().and_then(|&last| rules.overlap(schedule.columns, last));
        match sign {
            Some(sign) if is_single && rules.may_reorder => Sharing::Vectors(sign),
            _ => Sharing::None,
        }
    }

    /// What a thread's share of a spatial axis is a multiple of.
    pub fn granule(&self, axis: usize) -> i64 {
        match Some(axis) {
            axis if axis == self.schedule.rows => self.schedule.tile_rows,
            axis if axis == self.schedule.columns => self.column_granule,
            _ => 1,
        }
    }

    fn place_scratch(&mut self, steps: i64) -> Result<(), &'static str> {
        let Self { rules, schedule, .. } = *self;
        let depth = if self.looped.is_empty() { steps } else { self.block_depth * steps };
        let rows = if schedule.rows.is_some() { self.block_rows } else { 1 };
        let columns = if schedule.columns.is_some() { self.block_columns } else { 1 };
        let unbounded = "what is packed or kept between blocks needs a block size for each of its axes";
        for (side, is_packed) in [(Side::Rows, schedule.pack_rows), (Side::Columns, schedule.pack_columns)] {
            let operands = if is_packed { rules.packable(&schedule, side) } else { continue };
            if operands.is_empty() {
                return Err("no operand can be packed on that side");
            }
            for (operand, role) in operands {
                // An odd number of lines in a sheet's row spreads a column over all sets of the cache.
                let line = LINE / operand.element.bytes();
                let (pitch, panels, length, spans) = match role {
                    Role::Rows => (schedule.tile_rows, rows / schedule.tile_rows, depth, [Level::Rows, Level::Depth]),
                    Role::Columns => (self.width(), columns / self.width(), depth, [Level::Columns, Level::Depth]),
                    Role::Sheet => (
                        ((round_up(columns, line) / line) | 1) * line,
                        columns.signum(),
                        rows,
                        [Level::Rows, Level::Columns],
                    ),
                };
                if panels * length == 0 {
                    return Err(unbounded);
                }
                let level = self.levels.into_iter().rfind(|level| spans.contains(level)).unwrap_or(Level::Depth);
                self.packed.push(Packed { operand, role, offset: self.scratch, pitch, level });
                self.scratch +=
                    panels * (round_up(pitch * length, SLACK as i64) + SLACK as i64) * operand.element.bytes();
            }
        }
        if rules.needs_partials(&schedule) {
            if !(rules.may_allocate && schedule.depth_last) {
                return Err(
                    "the output cannot hold unfinished results, so depth must be the last block, with scratch memory",
                );
            }
            if rows * columns == 0 {
                return Err(unbounded);
            }
            self.partials = Some(self.scratch);
            self.scratch += rules.folds * rows * columns * rules.lane.bytes();
        }
        if self.scratch > MAX_SCRATCH { Err("it needs more than 16 MiB of scratch memory") } else { Ok(()) }
    }

    /// An axis goes inside the blocks if that lets its iterations share data, and nothing in scratch moves with it.
    fn place_other_axes(&mut self) {
        let Self { rules, schedule, .. } = *self;
        for axis in (0..rules.spatial).filter(|&axis| ![schedule.rows, schedule.columns].contains(&Some(axis))) {
            let mut reducing = rules.operands.iter().filter(|operand| operand.axes >> rules.spatial != 0);
            let is_batch = rules.folds > 0 && reducing.all(|operand| operand.moves_with(Some(axis)));
            let moves_scratch =
                self.partials.is_some() || self.packed.iter().any(|it| it.operand.moves_with(Some(axis)));
            if is_batch || moves_scratch { &mut self.outer } else { &mut self.inner }.push(axis);
        }
    }
}

fn check(rules: &Rules, schedule: &Schedule, isa: Isa, loops: usize, fixed_steps: i64) -> Result<(), &'static str> {
    let Schedule { rows, columns, tile_rows, tile_columns, unroll, split, .. } = *schedule;
    let reduces_lanes = rules.reduces_lanes(schedule);
    let tile = tile_rows * tile_columns;
    let accumulators = rules.folds.max(1) * tile * if reduces_lanes { unroll } else { 1 };
    // A block's unpacking is shared by the rows, so it is not repeated for each cell.
    let operations = if rules.has_quads { rules.operations / 3 } else { rules.operations };
    let is_small = accumulators <= isa.registers() && tile * unroll * fixed_steps * operations <= MAX_TILE_OPERATIONS;
    let has_panels = rules.panels.as_ref().is_some_and(|panels| schedule.vector == Some(panels.axis));
    let faults = [
        (
            [rows, columns, split].iter().flatten().any(|&axis| axis >= rules.spatial),
            "a reducing axis cannot be tiled or split",
        ),
        (rows.is_some() && rows == columns, "rows and columns must be different axes"),
        (reduces_lanes && !rules.may_regroup, "these folds must keep their order, so lanes cannot run along them"),
        (rows.is_none() && (tile_rows > 1 || schedule.block_rows > 0), "there are no rows to tile"),
        (columns.is_none() && (tile_columns > 1 || schedule.block_columns > 0), "there are no columns to tile"),
        (
            rules.has_subtotals
                && loops > 1
                && schedule.block_depth > 0
                && (schedule.pack_rows || schedule.pack_columns),
            "a subtotal stays whole, so its terms cannot be packed in blocks",
        ),
        (loops == 0 && (unroll > 1 || schedule.block_depth > 0), "there is no reducing loop to unroll or block"),
        (rules.diverges && schedule.block_depth > 0, "a loop with an exit has no blocks"),
        (tile * unroll > 1 && !is_small, "the tile is too large"),
        (schedule.spread_rows && !(reduces_lanes && tile_rows > 1), "only rows beside a reducing vector can be spread"),
        (
            schedule.delay_stores && !rules.may_delay_stores(schedule),
            "only a row of tiles without folds can delay its stores",
        ),
        (!rules.allows(schedule.store, schedule, isa), "the stores cannot be aligned or streamed"),
        (*schedule != schedule.effective(), "plain loops have no blocks, packing or prefetching"),
        (
            schedule.panel > 0 && !(has_panels && WIDTHS.contains(&schedule.panel)),
            "only prepared slices have panels, of 16, 32 or 64 of the rows that vectors run across",
        ),
        (split.is_some() && !rules.may_split, "threads need `parallel`"),
    ];
    faults.into_iter().find(|fault| fault.0).map_or(Ok(()), |fault| Err(fault.1))
}
