//! Ranks a stage's schedules without enumerating them: axes first, then tiles, then blocks.

use super::stage_space::{MAX_PLAIN_ROWS, StageSpace, at_least};
use super::{BLOCKS, Layout, Schedule, Shape, Side, Store, TILE_COLUMNS, TILE_ROWS};
use crate::machine::Isa;

/// How many choices of axes, and tiles for each, go on to be blocked.
const AXES_KEPT: usize = 4;
const TILES_KEPT: usize = 7;
/// A tile without folds that has this many operations hides its loop's cost.
const AMPLE_OPERATIONS: i64 = 112;
/// A sweep of this [size](super::size) gains nothing from being unrolled further.
const MAX_SWEEP_SIZE: i64 = 10_000;
const MAX_SUGGESTED: usize = 40;
/// How much worse a suggestion ranks for each earlier one with its axes and packing, and with its tile.
const SAME_KIND: f64 = 1.04;
const SAME_TILE: f64 = 1.02;

fn sort(scored: &mut [(Schedule, f64)]) {
    scored.sort_by(|a, b| a.1.total_cmp(&b.1));
}

impl StageSpace<'_> {
    /// Schedules with their cycles, the best first and the rest varied. There is at least one.
    pub fn ranked(&self, isa: Isa) -> Vec<(Schedule, f64)> {
        if self.rules.sweep.is_some() {
            return varied(self.sweeps(isa));
        }
        let mut by_axes: Vec<_> = self.axes().into_iter().map(|axes| self.tiles(axes, isa)).collect();
        by_axes.retain(|tiles| !tiles.is_empty());
        // The tiles' own cost is blind to memory, so the best of each is weighed whole.
        let mut blocked: Vec<_> = by_axes.iter().map(|tiles| (tiles, self.blocked(tiles[0], isa))).collect();
        blocked.retain(|(_, scored)| !scored.is_empty());
        blocked.sort_by(|a, b| a.1[0].1.total_cmp(&b.1[0].1));
        let mut scored = Vec::new();
        for (tiles, first) in blocked.into_iter().take(AXES_KEPT) {
            scored.extend(first);
            scored.extend(tiles[1..].iter().take(TILES_KEPT - 1).flat_map(|&tile| self.blocked(tile, isa)));
        }
        if scored.is_empty() || self.rules.is_general {
            scored.extend(self.plain(isa));
        }
        varied(scored)
    }

    /// The schedules of a sweep, with its cycles under each.
    fn sweeps(&self, isa: Isa) -> Vec<(Schedule, f64)> {
        let mut scored = self.plain(isa);
        for (unroll, store) in
            [1, 2, 4, 8].into_iter().flat_map(|unroll| [(unroll, Store::Plain), (unroll, Store::Aligned)])
        {
            let layout = self.simplified(Schedule { vector: Some(0), unroll, store, ..Schedule::SCALAR }, isa);
            let is_wanted = |it: &Layout<'_>| {
                it.schedule.store == store && (unroll == 1 || it.tile_size(Shape::full(&it.schedule)) <= MAX_SWEEP_SIZE)
            };
            scored.extend(layout.filter(is_wanted).map(|it| (it.schedule, self.cycles(&it))));
        }
        scored
    }

    /// The stage as plain loops in each order, the best first. There is at least one.
    pub fn plain(&self, isa: Isa) -> Vec<(Schedule, f64)> {
        let (spatial, mut scored) = (|| (0..self.rules.spatial).map(Some), Vec::new());
        for columns in spatial().chain([None]) {
            let jammed = spatial().flat_map(|rows| [2, MAX_PLAIN_ROWS].map(|tile_rows| (rows, tile_rows)));
            for (rows, tile_rows) in [(None, 1)].into_iter().chain(jammed) {
                let layout = self.simplified_plain(Schedule { columns, rows, tile_rows, ..Schedule::SCALAR }, isa);
                scored.extend(
                    layout
                        .filter(|it| scored.iter().all(|known: &(_, _)| known.0 != it.schedule))
                        .map(|it| (it.schedule, self.cycles(&it))),
                );
            }
        }
        sort(&mut scored);
        scored
    }

    fn axes(&self) -> Vec<Schedule> {
        let spatial = || [None].into_iter().chain((0..self.rules.spatial).map(Some));
        let mut choices = Vec::new();
        for vector in 0..self.rules.axes() {
            for rows in spatial() {
                let choice = |columns| Schedule { vector: Some(vector), rows, columns, ..Schedule::SCALAR };
                if vector < self.rules.spatial {
                    choices.push(choice(Some(vector)));
                } else {
                    choices.extend(spatial().map(choice));
                }
            }
        }
        choices
    }

    /// The best register tiles on these axes, by their cost with all data at hand.
    fn tiles(&self, axes: Schedule, isa: Isa) -> Vec<Schedule> {
        let reduces_lanes = self.rules.reduces_lanes(&axes);
        let room = match self.rules.folds {
            0 => (AMPLE_OPERATIONS / self.rules.operations).clamp(2, 8),
            folds => (isa.registers() - 1) / (folds + self.rules.partial_sums),
        };
        let mut scored = Vec::new();
        for &unroll in if reduces_lanes { &[1, 2, 4, 8][..] } else { &[4] } {
            for &tile_columns in TILE_COLUMNS.iter().filter(|&&columns| columns == 1 || axes.columns.is_some()) {
                let fits = |rows: i64| rows * tile_columns * if reduces_lanes { unroll } else { 1 } <= room.max(1);
                let heights = TILE_ROWS.iter().filter(|&&rows| (rows == 1 || axes.rows.is_some()) && fits(rows));
                let weighed = heights.rev().filter_map(|&tile_rows| {
                    let tile = Schedule { tile_rows, tile_columns, unroll, ..axes };
                    let packed = Schedule { pack_rows: tile_rows > 8, pack_columns: true, ..tile };
                    let tries = [packed, tile, Schedule { unroll: 1, ..packed }, Schedule { unroll: 1, ..tile }];
                    let layout = tries.into_iter().find_map(|schedule| self.simplified(schedule, isa))?;
                    let Schedule { tile_rows, tile_columns, unroll, .. } = layout.schedule;
                    let cycles = self.workload.compute_cycles(&layout, &self.workload.extents);
                    Some((Schedule { tile_rows, tile_columns, unroll, ..axes }, cycles))
                });
                // Among many registers the tallest tiles run out of address registers first.
                scored.extend(weighed.take(if reduces_lanes || isa.registers() > 16 { 6 } else { 3 }));
            }
        }
        sort(&mut scored);
        scored.dedup_by_key(|scored| scored.0);
        scored.into_iter().map(|(schedule, _)| schedule).collect()
    }

    /// The usual ways to block, pack and split one tile, the best first.
    fn blocked(&self, tile: Schedule, isa: Isa) -> Vec<(Schedule, f64)> {
        let mut scored: Vec<(Schedule, f64)> = Vec::new();
        for plan in self.block_plans(tile, isa).into_iter().map(|plan| Schedule { prefetch_packed: true, ..plan }) {
            if let Some(layout) = self.simplified(plan, isa)
                && scored.iter().all(|known| known.0 != layout.schedule)
            {
                let splits = (0..self.rules.spatial).filter(|_| self.rules.may_split);
                let splits =
                    splits.filter_map(|axis| self.simplified(Schedule { split: Some(axis), ..layout.schedule }, isa));
                let options = splits.map(|split| (split.schedule, self.cycles(&split)));
                let serial = (layout.schedule, self.cycles(&layout));
                scored.push(options.fold(serial, |best, option| if option.1 < best.1 { option } else { best }));
            }
        }
        sort(&mut scored);
        scored
    }

    fn block_plans(&self, tile: Schedule, isa: Isa) -> Vec<Schedule> {
        let [first, second, _] = self.machine.caches.map(|bytes| bytes / self.rules.lane.bytes());
        let near = |size: i64| at_least(BLOCKS, (size * 3 / 4).max(1));
        let mut plans = vec![tile];
        if self.rules.depth_axes(&tile).0.is_empty() {
            plans.extend([
                Schedule { prefetch: 2048, shuffle_loads: isa.base() == Isa::Avx512, ..tile },
                Schedule { prefetch: 512, ..tile },
                Schedule { block_columns: near(first / 8), ..tile },
            ]);
            for (block_rows, block_columns) in [(64, 64), (256, 128), (near(second / 512), 256)] {
                plans.push(Schedule { block_rows, block_columns, pack_columns: true, ..tile });
            }
            // Streamed stores are quick only where a few lines of each row follow each other.
            let (lanes, block_columns) = (isa.lanes(self.rules.lane.bytes()), 256 / self.rules.lane.bytes());
            let square = Schedule {
                tile_rows: lanes,
                tile_columns: 64 / isa.bytes(),
                block_columns,
                shuffle_loads: true,
                ..tile
            };
            if self.rules.operands.iter().any(|operand| self.rules.may_transpose(operand, &square, lanes)) {
                plans.extend([square, Schedule { prefetch: 128, ..square }]);
            }
            let stored = |store| {
                plans.iter().map(move |&plan| Schedule {
                    store,
                    delay_stores: store == Store::Streamed && !plan.pack_columns && !plan.shuffle_loads,
                    ..plan
                })
            };
            return [Store::Plain, Store::Aligned, Store::Streamed].into_iter().flat_map(stored).collect();
        }
        if self.rules.reduces_lanes(&tile) {
            let block_columns =
                near(second / 2 / self.workload.points(self.rules.spatial..self.rules.axes()).min(4096.0) as i64);
            plans.extend([0, 4096].map(|block_depth| Schedule { block_columns, block_depth, ..tile }));
            plans.push(Schedule { inner_tile: Side::Rows, block_rows: block_columns, ..tile });
            plans.extend([0, 256].map(|prefetch| Schedule { spread_rows: true, prefetch, ..tile }));
            return plans;
        }

        let width = tile.tile_columns * isa.lanes(self.rules.lane.bytes());
        let deep = self.workload.points(self.rules.spatial..self.rules.axes()).min(4096.0) as i64;
        let shallow = near((first * 3 / 4 / (width + tile.tile_rows)).max(192));
        // Few long rows at once suit an operand that is read once.
        plans.push(Schedule { block_depth: 16, block_columns: near(first / 2), ..tile });
        plans.push(Schedule { inner_tile: Side::Rows, ..tile });
        // Weights that are read in one run, and seldom again, mostly come from memory.
        if self.rules.has_quads || self.rules.panels.is_some() {
            let sides = [Side::Rows, Side::Columns];
            plans.extend(sides.map(|inner_tile| Schedule { inner_tile, prefetch: 2048, ..tile }));
        }
        for block_depth in [shallow, 2 * shallow, 4 * shallow].map(|depth| at_least(BLOCKS, depth.min(deep))) {
            let half_cache = near(second / 2 / block_depth);
            // Tiles sweep either a block of columns or a block of rows, which then stays in the second cache.
            let across = Schedule { block_depth, block_columns: half_cache, ..tile };
            let down =
                Schedule { block_depth, block_rows: half_cache, block_columns: 2048, inner_tile: Side::Rows, ..tile };
            plans.extend([
                across,
                Schedule { pack_columns: true, ..across },
                Schedule { pack_columns: true, pack_rows: true, block_rows: 48, ..across },
                Schedule { pack_columns: true, pack_rows: true, block_rows: 1024, outer_block: Side::Rows, ..across },
                Schedule { pack_columns: true, pack_rows: true, ..down },
                Schedule { pack_columns: true, block_rows: 0, block_columns: 64, ..down },
                Schedule { pack_rows: true, ..down },
            ]);
        }
        plans
    }

    /// Changes of several knobs at once: another good tile, or the same cache footprint in another shape.
    pub fn leaps(&self, from: Schedule, isa: Isa) -> Vec<Schedule> {
        if self.rules.sweep.is_some() {
            return self.sweeps(isa).into_iter().map(|(schedule, _)| schedule).collect();
        }
        if from.vector.is_none() {
            return self.plain(isa).into_iter().map(|(schedule, _)| schedule).collect();
        }
        let axes = Schedule { vector: from.vector, rows: from.rows, columns: from.columns, ..Schedule::SCALAR };
        let retiled = self.tiles(axes, isa).into_iter().take(TILES_KEPT).map(|tile| Schedule {
            tile_rows: tile.tile_rows,
            tile_columns: tile.tile_columns,
            unroll: if self.rules.reduces_lanes(&from) { tile.unroll } else { from.unroll },
            ..from
        });
        let scaled = |size: i64, by: f64| at_least(BLOCKS, (size as f64 * by) as i64);
        let reshaped = [0.5, 2.0].map(|by| {
            let deeper = Schedule { block_depth: scaled(from.block_depth, by), ..from };
            match from.inner_tile {
                Side::Columns => Schedule { block_columns: scaled(from.block_columns, 1.0 / by), ..deeper },
                Side::Rows => Schedule { block_rows: scaled(from.block_rows, 1.0 / by), ..deeper },
            }
        });
        retiled.chain(reshaped).collect()
    }
}

/// Orders schedules by cycles, but holds back those that resemble earlier ones.
fn varied(scored: Vec<(Schedule, f64)>) -> Vec<(Schedule, f64)> {
    let ty = |it: &Schedule| (it.vector, it.rows, it.columns, it.pack_rows, it.pack_columns, it.inner_tile, it.store);
    let tile = |it: &Schedule| (it.vector, it.rows, it.tile_rows, it.tile_columns);
    let mut rest: Vec<_> = scored.into_iter().map(|scored| (scored.1, scored)).collect();
    let mut ordered = Vec::new();
    while ordered.len() < MAX_SUGGESTED
        && let Some(best) = (0..rest.len()).min_by(|&a, &b| rest[a].0.total_cmp(&rest[b].0))
    {
        let (_, picked) = rest.remove(best);
        for (rank, (other, _)) in &mut rest {
            *rank *= if ty(other) == ty(&picked.0) { SAME_KIND } else { 1.0 };
            *rank *= if tile(other) == tile(&picked.0) { SAME_TILE } else { 1.0 };
        }
        ordered.push(picked);
    }
    ordered
}
