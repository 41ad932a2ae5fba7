//! The shapes of a stage's tiles: the full one, and those for leftover rows and columns. Each is code of its own.
//!
//! Leftover columns get narrower, masked tiles. For leftover rows a few tiles give up one row each, since a tile of one
//! or two rows would wait on latency.

use tune_runtime::tiles;

use super::{LINE, Layout, Role, Schedule, Store};
use crate::ir::Axis;
use crate::normalise::Stage;
use crate::sizes::Sizes;

/// The most vectors in a tile for the columns that remain after the last full one.
const MAX_TAIL_VECTORS: i64 = 4;
/// An edge is unrolled until a turn has so many updates, which hides their latency and the loop's cost.
const AMPLE_UPDATES: i64 = 12;
/// Where the extents are known, a shape with less than this share of the work counts as an edge.
const MINOR_SHARE: f64 = 0.125;
/// A larger edge or border keeps loops over its constant reducing axes.
const MAX_UNROLLED_SIZE: i64 = 6_000;

/// The code of a tile is made for one shape.
#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub rows: i64,
    pub vectors: i64,
    /// The steps in a turn of the innermost reducing loop.
    pub unroll: i64,
    /// Whether steps may remain after the last whole turn.
    pub has_remainder: bool,
    /// How many of the axes that the layout unrolls whole stay loops, from the outermost.
    pub rolled: usize,
    /// Whether only `height` rows exist. The others repeat the last, and are not stored.
    pub clamped: bool,
    /// Whether the last vector has only `tail` lanes.
    pub masked: bool,
}

impl Shape {
    /// The shape of a full tile, with all unrolled.
    pub fn full(&Schedule { tile_rows: rows, tile_columns: vectors, unroll, .. }: &Schedule) -> Self {
        Self { rows, vectors, unroll, has_remainder: true, rolled: 0, clamped: false, masked: false }
    }
}

/// The tiles that one shape takes, once the shapes before it have passed them on.
#[derive(Clone, Copy)]
pub enum Extent {
    /// Those of full width, with more rows than this.
    Taller(i64),
    /// Those with just so many columns.
    Columns(i64),
    /// Those of less than full width, with more columns than this.
    Wider(i64),
}

/// A layout with what is known of its sizes.
#[derive(Clone)]
pub struct Tiling<'a> {
    pub layout: Layout<'a>,
    /// By axis, the extent if the code serves only one.
    extents: Vec<Option<i64>>,
    /// Whether one shape serves all leftover rows, and one all leftover columns.
    pub is_compact: bool,
}

impl<'a> Tiling<'a> {
    pub fn new(stage: &Stage, layout: Layout<'a>, case: Option<&Sizes>) -> Self {
        let extent = |axis: &Axis| {
            let given = case.filter(|_| axis.extent.is_fixed()).map(|sizes| sizes.typical(&axis.extent, &[]));
            given.or(axis.extent.constant())
        };
        Self { layout, extents: stage.axes().map(extent).collect(), is_compact: false }
    }

    /// Without a reducing loop, small tiles do not wait on latency, so one small shape serves each edge.
    fn has_small_tails(&self) -> bool {
        self.layout.looped.is_empty() && self.layout.column_lanes > 1
    }

    /// Whether leftover rows are taken one at a time. Panels of rows have the heights of [`tiles::height`].
    pub fn has_single_rows(&self) -> bool {
        self.layout.looped.is_empty() && self.layout.packed.iter().all(|packed| packed.role != Role::Rows)
    }

    /// The most vectors in a tile that is narrower than a full one.
    pub fn widest_tail(&self) -> i64 {
        match (self.has_small_tails() || self.is_compact, self.layout.schedule.store) {
            (false, _) => MAX_TAIL_VECTORS,
            (true, Store::Plain) => 1,
            // One tile must reach the start of a line, and a line is streamed whole.
            (true, _) => LINE / (self.layout.lanes * self.layout.rules.lane.bytes()),
        }
    }

    /// This tiling, with one shape for each edge.
    pub fn compact(&self) -> Self {
        Self { is_compact: true, ..self.clone() }
    }

    /// Whether a fold may take several blocks of depth.
    pub fn has_depth_blocks(&self) -> bool {
        let mut extents = self.layout.looped.iter().map(|&axis| self.extents[axis]);
        let steps = extents.try_fold(1i64, |steps, extent| steps.checked_mul(extent?.max(1)));
        self.layout.block_depth > 0 && steps.is_none_or(|steps| steps > self.layout.block_depth)
    }

    /// Whether turns of `unroll` steps may leave some over in a block of the innermost reducing loop.
    fn has_remainder(&self, unroll: i64) -> bool {
        let layout = &self.layout;
        let turn = unroll * layout.lanes / layout.column_lanes;
        let extent = layout.looped.last().and_then(|&axis| self.extents[axis]);
        extent.is_none_or(|extent| extent % turn != 0)
            || (self.has_depth_blocks() && layout.depth_granule() % turn != 0)
    }

    fn shape(&self, rows: i64, vectors: i64, clamped: bool, masked: bool) -> Shape {
        let unroll = if masked { 1 } else { self.layout.schedule.unroll };
        Shape { rows, vectors, unroll, has_remainder: true, rolled: 0, clamped, masked }
    }

    /// The shapes of full width, the tallest first.
    fn wide_shapes(&self) -> Vec<(Shape, Extent)> {
        let (rows, vectors) = (self.layout.schedule.tile_rows, self.layout.schedule.tile_columns);
        // Latency makes a tile of fewer rows no cheaper, until it is much smaller.
        let mut heights = match self.has_single_rows() {
            true => vec![rows, 1, 0],
            false => vec![rows, rows - 1, if rows >= 5 && !self.is_compact { rows / 3 } else { 0 }, 0],
        };
        heights.dedup();
        let shape = |pair: &[i64]| {
            let clamped = !self.has_single_rows() && pair[0] > pair[1] + 1;
            (self.shape(pair[0], vectors, clamped, false), Extent::Taller(pair[1]))
        };
        heights.windows(2).map(shape).collect()
    }

    /// The shapes for leftover columns, the widest first.
    fn narrow_shapes(&self) -> Vec<(Shape, Extent)> {
        let (schedule, lanes, tail) = (&self.layout.schedule, self.layout.column_lanes, self.widest_tail());
        let narrow =
            |vectors: i64, masked: bool| self.shape(schedule.tile_rows, vectors, schedule.tile_rows > 1, masked);
        let whole = self.has_whole_tail().then(|| (narrow(tail, false), Extent::Columns(tail * lanes)));
        let widest = if lanes > 1 { schedule.tile_columns } else { schedule.tile_columns - 1 }.min(tail);
        let parts =
            (1..=widest).rev().map(|vectors| (narrow(vectors, lanes > 1), Extent::Wider((vectors - 1) * lanes)));
        whole.into_iter().chain(parts).collect()
    }

    /// Whether the widest narrow tile has a shape without masks, whose stores are far quicker.
    fn has_whole_tail(&self) -> bool {
        self.has_small_tails() && !self.is_compact && self.widest_tail() < self.layout.schedule.tile_columns
    }

    /// The share of the work that `shape` does, if the extents tell. It is 0 only if the shape is never reached.
    fn share(&self, shape: Shape, extent: Extent) -> Option<f64> {
        let (schedule, width) = (&self.layout.schedule, self.layout.width());
        let known = |axis: Option<usize>| axis.map_or(Some(1), |axis| self.extents[axis].filter(|&it| it > 0));
        let (columns, is_ragged) = (known(schedule.columns), schedule.store != Store::Plain);
        Some(match extent {
            Extent::Taller(_) if !is_ragged && columns.is_some_and(|columns| columns < width) => 0.0,
            // Squares are aligned by single rows.
            Extent::Taller(0) if schedule.shuffle_loads && shape.rows < schedule.tile_rows => return None,
            Extent::Taller(least) => self.share_of_rows(least + 1..=shape.rows, known(schedule.rows)?),
            _ if is_ragged => width.min(columns?) as f64 / columns? as f64,
            _ if self.leaves_columns_for(shape, columns? % width) => (columns? % width) as f64 / columns? as f64,
            _ => 0.0,
        })
    }

    fn leaves_columns_for(&self, shape: Shape, leftover: i64) -> bool {
        let (lanes, tail) = (self.layout.column_lanes, self.widest_tail());
        let vectors = |columns: i64| (columns + lanes - 1) / lanes;
        let is_whole = shape.vectors == tail && !(self.has_whole_tail() && shape.masked);
        (is_whole && leftover >= tail * lanes)
            || (shape.masked || lanes == 1) && shape.vectors == vectors(leftover % (tail * lanes))
    }

    /// The share of `rows` that lies in tiles of these heights.
    fn share_of_rows(&self, heights: std::ops::RangeInclusive<i64>, rows: i64) -> f64 {
        let (layout, full) = (&self.layout, self.layout.schedule.tile_rows);
        // Blocks, threads' shares and spread rows are whole tiles, but for what comes last.
        let lasts = match (layout.schedule.split.is_some() || layout.schedule.spread_rows, layout.block_rows) {
            (true, _) => Vec::from_iter((0..full).map(|tiles| rows % full + tiles * full).filter(|&it| it <= rows)),
            (false, 0) => vec![rows],
            (false, most) => vec![rows % tiles::block(rows as isize, most as isize, full as isize) as i64],
        };
        let covered = |last: i64| {
            let (mut rest, mut covered) = (last, 0);
            while rest % full != 0 {
                let height =
                    if self.has_single_rows() { 1 } else { tiles::height(rest as isize, full as isize) as i64 };
                covered += if heights.contains(&height) { height } else { 0 };
                rest -= height;
            }
            covered
        };
        if heights.contains(&full) {
            1.0
        } else {
            lasts.into_iter().map(covered).max().unwrap_or(0) as f64 / rows as f64
        }
    }

    /// `shape` with no more unrolled than its work repays.
    fn trimmed(&self, mut shape: Shape, is_edge: bool) -> Shape {
        let layout = &self.layout;
        while is_edge && shape.unroll > 1 && shape.rows * shape.vectors * (shape.unroll / 2) >= AMPLE_UPDATES {
            shape.unroll /= 2;
        }
        shape.has_remainder = self.has_remainder(shape.unroll);
        // The cells share their loads along the last axis.
        let most = match (layout.rules.irregular != 0, is_edge) {
            (true, _) => layout.fixed.len(),
            (false, true) => layout.fixed.len().saturating_sub(1),
            (false, false) => 0,
        };
        while shape.rolled < most && layout.tile_size(shape) > MAX_UNROLLED_SIZE {
            shape = Shape { rolled: shape.rolled + 1, unroll: 1, has_remainder: false, ..shape };
        }
        shape
    }

    /// The shape of a full tile, or of a turn of plain loops.
    pub fn full_shape(&self) -> Shape {
        self.trimmed(Shape::full(&self.layout.schedule), false)
    }

    /// The tiles in the order in which they are tested for, each with its shape unless that is never reached.
    pub fn shapes(&self) -> Vec<(Extent, Option<Shape>)> {
        let all = [self.wide_shapes(), self.narrow_shapes()].concat().into_iter().enumerate();
        let entry = |(number, (shape, extent)): (usize, (Shape, Extent))| {
            let share = self.share(shape, extent);
            let is_edge = number > 0 && share.is_none_or(|share| share < MINOR_SHARE);
            (extent, (share != Some(0.0)).then(|| self.trimmed(shape, is_edge)))
        };
        all.map(entry).collect()
    }

    /// The stage's [code](super::size) but for its edges.
    pub fn core_size(&self) -> i64 {
        self.layout.scaffold_size() + self.layout.tile_size(self.full_shape())
    }

    /// All of the stage's [code](super::size).
    pub fn size(&self) -> i64 {
        let (layout, full) = (&self.layout, self.full_shape());
        let shapes = match layout.schedule.vector {
            _ if layout.rules.sweep.is_some() => vec![full],
            Some(_) => self.shapes().into_iter().filter_map(|(_, shape)| shape).collect(),
            None => Vec::from_iter([full].into_iter().chain((full.rows > 1).then_some(Shape { rows: 1, ..full }))),
        };
        layout.scaffold_size() + shapes.into_iter().map(|shape| layout.tile_size(shape)).sum::<i64>()
    }
}
