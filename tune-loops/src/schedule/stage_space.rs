//! The schedules of one stage for one case.

use super::model::SizedStage;
use super::{BLOCKS, Layout, Role, Rules, Schedule, Shape, Side, Store, TILE_COLUMNS, TILE_ROWS};
use crate::machine::{Isa, Machine};
use crate::normalise::Stage;

const MAX_IRREGULAR_VECTORS: i64 = 3;
/// The most rows in a turn of plain loops.
pub(super) const MAX_PLAIN_ROWS: i64 = 4;
/// The [size](super::size) past which a larger tile gains too little to be worth compiling.
const MAX_TILE_SIZE: i64 = 32_000;
/// A block that is needed but covers the whole case is at least this large, to serve larger calls too.
const AMPLE_BLOCK: i64 = 256;
/// A shorter prefetch only disturbs the core's own, which follows a run to the end of its page.
const PAGE: i64 = 4096;

/// One stage at the sizes of the case.
pub(super) struct StageSpace<'a> {
    pub stage: &'a Stage,
    pub rules: &'a Rules,
    pub workload: SizedStage,
    /// Those that its prepared slices may have.
    pub panel_widths: Vec<i64>,
    pub panel_bytes: f64,
    pub machine: Machine,
}

impl StageSpace<'_> {
    /// The nearest legal schedule, with each knob that does not matter for this case at one fixed value.
    pub fn simplified(&self, mut schedule: Schedule, isa: Isa) -> Option<Layout<'_>> {
        let (rules, s) = (self.rules, &mut schedule);
        if let Some(sweep) = &rules.sweep {
            return Layout::new(rules, sweep.restricted(*s, isa.base()), isa).ok();
        }
        if s.vector.is_none() {
            let can_vectorise = rules.spatial > 0 || (rules.may_regroup && rules.folds > 0);
            return self.simplified_plain(schedule, isa).filter(|_| rules.is_general || !can_vectorise);
        }
        let reduces_lanes = rules.reduces_lanes(s);
        // Along a reducing axis, rows and columns are alike.
        if reduces_lanes && s.columns.is_some() && s.rows.is_none_or(|rows| Some(rows) > s.columns) {
            return None;
        }
        let (rows, columns) = (self.workload.extent(s.rows), self.workload.extent(s.columns));
        let lanes = if reduces_lanes { 1 } else { isa.lanes(rules.lane.bytes()) };
        s.tile_rows = s.tile_rows.min(at_least(TILE_ROWS, rows));
        s.tile_columns = s.tile_columns.min(at_least(TILE_COLUMNS, (columns + lanes - 1) / lanes));
        let (looped, fixed) = rules.depth_axes(s);
        if looped.is_empty() || !fixed.is_empty() || rules.irregular != 0 || rules.diverges || rules.partial_sums > 0 {
            s.unroll = 1;
        }
        // Code that goes lane by lane is slow to compile, and a larger tile does not speed it up.
        if s.vector.is_some_and(|axis| rules.irregular >> axis & 1 == 1) {
            (s.tile_rows, s.tile_columns) = (1, s.tile_columns.min(MAX_IRREGULAR_VECTORS));
        }

        *s = s.on_panels(self.panel(s, s.tile_columns * lanes)?, lanes);
        if s.streams_panels() {
            // Prefetching costs a few percent with warm caches, and gains a third where the weights come from memory.
            let prefetches = s.prefetch > 0 || self.panel_bytes > 2.0 * self.machine.caches[0] as f64;
            (s.block_depth, s.prefetch) = (0, if prefetches { PAGE } else { 0 });
        }

        let roles = |side, wanted: bool| if wanted { rules.packable(s, side).first().map(|it| it.1) } else { None };
        let roles = [roles(Side::Rows, s.pack_rows), roles(Side::Columns, s.pack_columns)];
        (s.pack_rows, s.pack_columns) = (roles[0].is_some(), roles[1].is_some());
        let is_sheet = roles[1] == Some(Role::Sheet);
        let depth = if looped.is_empty() || rules.diverges {
            0
        } else {
            self.workload.points(rules.spatial..rules.axes()) as i64
        };
        s.block_depth = block(s.block_depth, depth, s.pack_rows || s.pack_columns);
        let partials = rules.needs_partials(s);
        s.block_rows = block(s.block_rows, s.rows.map_or(0, |_| rows), s.pack_rows || is_sheet || partials);
        s.block_columns = block(s.block_columns, s.columns.map_or(0, |_| columns), s.pack_columns || partials);

        let cuts = |size: i64, extent: i64| (1..extent).contains(&size);
        let (cuts_rows, cuts_columns) = (cuts(s.block_rows, rows), cuts(s.block_columns, columns));
        if !(cuts_rows && cuts_columns) {
            s.outer_block = if cuts_columns && s.pack_rows { Side::Rows } else { Side::Columns };
        }
        s.depth_last = partials || (s.depth_last && cuts(s.block_depth, depth) && (cuts_rows || cuts_columns));
        if s.rows.is_none() || s.columns.is_none() {
            s.inner_tile = Side::Columns;
        }
        s.spread_rows &= reduces_lanes && s.tile_rows > 1;
        s.delay_stores &= rules.may_delay_stores(s);
        s.shuffle_loads &= isa != Isa::Portable && rules.may_shuffle_loads(s, lanes);
        if !rules.allows(s.store, s, isa) {
            s.store = Store::Plain;
        }
        if !isa.has_cache_hints() {
            s.prefetch = 0;
        }
        s.prefetch_output &= isa.has_cache_hints() && !reduces_lanes && s.store != Store::Streamed;
        let packs = s.pack_rows || s.pack_columns;
        let packs_again =
            (s.pack_rows && cuts_rows) || (s.pack_columns && cuts_columns) || (packs && cuts(s.block_depth, depth));
        s.prefetch_packed &= isa.has_cache_hints() && looped.len() == 1 && s.unroll > 1 && packs_again;
        if !rules.may_split || rules.spatial == 0 {
            s.split = None;
        } else if self.threads(&Layout::new(rules, *s, isa).ok()?) < 2 {
            // The case is too small for threads, but a larger call should have them.
            (s.split, s.tasks_per_thread) = (Some(0), 1);
        }
        if s.split.is_none() {
            s.tasks_per_thread = 1;
        }
        let shape = Shape::full(s);
        let is_least = shape.rows * shape.vectors * shape.unroll == 1;
        // A large block takes this much code for a few rows, and still gains from sharing its unpacking among them.
        let max_size = if rules.has_quads { 2 * MAX_TILE_SIZE } else { MAX_TILE_SIZE };
        Layout::new(rules, schedule, isa).ok().filter(|layout| is_least || layout.tile_size(shape) <= max_size)
    }

    /// The width of the panels for tiles of `width` columns. Where there can be panels, only schedules with them are tried,
    /// so that the winners of all cases can share one layout.
    fn panel(&self, schedule: &Schedule, width: i64) -> Option<i64> {
        let (Some(panels), Some(&narrowest)) = (&self.rules.panels, self.panel_widths.first()) else { return Some(0) };
        let most = if schedule.panel == 0 { width } else { schedule.panel };
        let fitting =
            self.panel_widths.iter().copied().rfind(|&panel| panel <= most && width % panel == 0).or(Some(narrowest));
        fitting.filter(|_| schedule.vector == Some(panels.axis))
    }

    pub fn simplified_plain(&self, from: Schedule, isa: Isa) -> Option<Layout<'_>> {
        let rules = self.rules;
        let is_jammed = from.columns.is_some() && from.tile_rows > 1 && rules.depth_axes(&from).0.is_empty();
        let (rows, split) =
            (from.rows.filter(|_| is_jammed), from.split.or(Some(0)).filter(|_| rules.may_split && rules.spatial > 0));
        let tile_rows = if rows.is_some() { from.tile_rows.min(MAX_PLAIN_ROWS) } else { 1 };
        Layout::new(rules, Schedule { columns: from.columns, rows, tile_rows, split, ..Schedule::SCALAR }, isa).ok()
    }

    fn threads(&self, layout: &Layout<'_>) -> usize {
        if layout.rules.may_split { self.machine.threads.min(self.workload.worth(layout)) } else { 1 }
    }

    pub fn cycles(&self, layout: &Layout<'_>) -> f64 {
        self.workload.cycles(layout, &self.machine, self.threads(layout))
    }
}

/// The first of `values` that is at least `wanted`, or else the last.
pub(super) fn at_least(values: &[i64], wanted: i64) -> i64 {
    values.iter().copied().find(|&value| value >= wanted).unwrap_or(values[values.len() - 1])
}

/// One value for all block sizes that cover `extent`.
fn block(size: i64, extent: i64, is_needed: bool) -> i64 {
    match (size > 0 && size < extent, is_needed && extent > 0) {
        (true, _) => size,
        (false, true) => at_least(BLOCKS, extent.max(AMPLE_BLOCK)),
        (false, false) => 0,
    }
}
