//! The shapes of a stage's tiles: the full one, and those for leftover rows and columns. Each is code of its own.

use super::StageCode;
use super::code::{Code, emit};
use super::tile::{Shape, tile};
use crate::schedule::{LINE, Role, Store};

/// The most vectors in a tile for the columns that remain after the last full one.
const WIDEST_TAIL: i64 = 4;
/// The most steps in a turn of a tile of leftover rows, in code for any sizes.
const MAX_EDGE_UNROLL: i64 = 2;

impl StageCode<'_> {
    /// Without a reducing loop, small tiles do not wait on latency, so one small shape serves each edge.
    fn has_small_tails(&self) -> bool {
        self.layout.looped.is_empty() && self.layout.column_lanes > 1
    }

    /// Whether leftover rows are taken one at a time. Panels of rows have the heights of `rt::tiles::height`.
    fn has_single_rows(&self) -> bool {
        self.layout.looped.is_empty() && self.layout.packed.iter().all(|packed| packed.role != Role::Rows)
    }

    /// The most vectors in a tile that is narrower than a full one.
    pub(super) fn widest_tail(&self) -> i64 {
        match (self.has_small_tails(), self.layout.schedule.store) {
            (false, _) => WIDEST_TAIL,
            (true, Store::Plain) => 1,
            // One tile must reach the start of a line, and a line is streamed whole.
            (true, _) => LINE / (self.layout.lanes * self.stage.lane.bytes()),
        }
    }

    /// Rust for the height of the next tile when `rest` rows are left.
    pub(super) fn height(&self, rest: &str) -> String {
        let full = self.layout.schedule.tile_rows;
        if self.has_single_rows() {
            format!("if {rest} >= {full} {{ {full}isize }} else {{ 1 }}")
        } else {
            format!("rt::tiles::height({rest}, {full})")
        }
    }

    /// The shapes of full width, each with the test that picks it once those before it have failed.
    fn wide_shapes(&self) -> Vec<(Shape, String)> {
        let (layout, schedule) = (&self.layout, &self.layout.schedule);
        let (rows, vectors) = (schedule.tile_rows, schedule.tile_columns);
        let is_full = if schedule.columns.is_some() { format!("width == {}", layout.width()) } else { "true".into() };
        // Latency makes a tile of fewer rows no cheaper, until it is much smaller.
        let mut heights = if self.has_single_rows() {
            vec![rows, 1, 0]
        } else {
            vec![rows, rows - 1, if rows >= 5 { rows / 3 } else { 0 }, 0]
        };
        heights.dedup();
        let shape = |pair: &[i64]| {
            let is_edge = pair[0] < rows && self.only_for.is_none() && layout.column_lanes > 1;
            let unroll = if is_edge { schedule.unroll.min(MAX_EDGE_UNROLL) } else { schedule.unroll };
            let clamped = !self.has_single_rows() && pair[0] > pair[1] + 1;
            let test = if rows > 1 { format!("{is_full} && height > {}", pair[1]) } else { is_full.clone() };
            (Shape { rows: pair[0], vectors, unroll, clamped, masked: false }, test)
        };
        heights.windows(2).map(shape).collect()
    }

    /// The same for leftover columns, widest first.
    fn narrow_shapes(&self) -> Vec<(Shape, String)> {
        let (layout, schedule) = (&self.layout, &self.layout.schedule);
        let (rows, lanes, tail) = (schedule.tile_rows, layout.column_lanes, self.widest_tail());
        let narrow = |vectors: i64, masked: bool| Shape {
            rows,
            vectors,
            unroll: if masked { 1 } else { schedule.unroll },
            clamped: rows > 1,
            masked,
        };
        let whole = (self.has_small_tails() && tail < schedule.tile_columns)
            .then(|| (narrow(tail, false), format!("width == {}", tail * lanes)));
        let widest = if lanes > 1 { schedule.tile_columns } else { schedule.tile_columns - 1 }.min(tail);
        let test = |vectors: i64| format!("width > {} && width < {}", (vectors - 1) * lanes, layout.width());
        whole.into_iter().chain((1..=widest).rev().map(|vectors| (narrow(vectors, lanes > 1), test(vectors)))).collect()
    }

    /// Whether the one case that this code is for can reach `shape`.
    fn is_needed(&self, shape: Shape) -> bool {
        let (layout, schedule) = (&self.layout, &self.layout.schedule);
        let extent = |axis: Option<usize>| {
            let extent = axis.map_or(1.into(), |axis| self.stage.axis(axis).extent.clone());
            self.only_for.filter(|_| extent.is_fixed()).map(|sizes| sizes.typical(&extent, &[]))
        };
        let (Some(rows), Some(columns)) = (extent(schedule.rows), extent(schedule.columns)) else { return true };
        let is_ragged = schedule.store != Store::Plain;
        if shape.masked || shape.vectors < schedule.tile_columns {
            return is_ragged || self.leaves_columns_for(shape, columns % layout.width());
        }
        (is_ragged || columns >= layout.width()) && self.leaves_rows_for(shape, rows)
    }

    fn leaves_columns_for(&self, shape: Shape, leftover: i64) -> bool {
        let (lanes, tail) = (self.layout.column_lanes, self.widest_tail());
        let vectors = |columns: i64| (columns + lanes - 1) / lanes;
        let is_whole = shape.vectors == tail && !(self.has_small_tails() && shape.masked);
        (is_whole && leftover >= tail * lanes)
            || (shape.masked || lanes == 1) && shape.vectors == vectors(leftover % (tail * lanes))
    }

    fn leaves_rows_for(&self, shape: Shape, rows: i64) -> bool {
        let (layout, schedule) = (&self.layout, &self.layout.schedule);
        let is_cut = layout.block_rows > 0 || schedule.split.is_some() || schedule.spread_rows;
        let short = (schedule.tile_rows - rows % schedule.tile_rows) % schedule.tile_rows;
        match schedule.tile_rows - shape.rows {
            0 => true,
            given_up if given_up == 1 || self.has_single_rows() => short > 0,
            _ => short > 1 && (is_cut || rows < short * (schedule.tile_rows - 1)),
        }
    }

    /// One tile of `height` and `width`.
    pub(super) fn choose_shape(&self, code: &mut Code) {
        for (number, [across, along]) in self.lookaheads() {
            let unroll = self.layout.schedule.unroll;
            emit!(code, "let ahead{number} = lookahead{number}.advance({across}, {along}, {unroll});");
        }
        let mut keyword = "if";
        for (shape, test) in [self.wide_shapes(), self.narrow_shapes()].concat() {
            emit!(code, "{keyword} {test} {{");
            if !self.is_needed(shape) {
                code.line("rt::tiles::unreached();");
            } else {
                if shape.masked {
                    emit!(code, "let tail = width - {};", (shape.vectors - 1) * self.layout.lanes);
                }
                code.lines(&tile(self, shape));
            }
            keyword = "} else if";
        }
        code.line("}");
    }
}
