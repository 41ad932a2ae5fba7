//! One register tile: start the accumulators, run the reducing loops, finish and store.
//!
//! Tiles and `exp` are inlined by force. As functions of their own they compile sooner, but run far slower once baked.

mod reduce;
mod shuffle;
mod store;

use super::stage_code::{StageCode, local, numbered};
use super::values::{Address, Lanes, Point, Values};
use crate::poly::{Poly, Symbol};
use crate::scalar::Scalar;
use crate::schedule::{Role, Shape, Side};

struct Tile<'a, 'b> {
    of: &'a StageCode<'b>,
    shape: Shape,
    values: Values<'b>,
    /// Each `(row, vector)`, in the order that keeps the fewest operands in registers.
    cells: Vec<(i64, i64)>,
    reduces_lanes: bool,
    /// How many columns the cells lie past the tile's first.
    shift: Poly,
}

pub fn tile(of: &StageCode<'_>, shape: Shape) -> String {
    let mut cells: Vec<_> =
        (0..shape.rows).flat_map(|row| (0..shape.vectors).map(move |vector| (row, vector))).collect();
    if shape.vectors > shape.rows {
        cells.sort_by_key(|&(_, vector)| vector);
    }
    let values = Values::new(of);
    let reduces_lanes = of.layout.rules.reduces_lanes(&of.layout.schedule);
    let mut tile = Tile { of, shape, values, cells, reduces_lanes, shift: Poly::default() };
    tile.prefetch_output();
    tile.values.prefetch = if of.stage.folds.is_empty() { of.layout.schedule.prefetch } else { 0 };
    if !of.stage.folds.is_empty() {
        tile.start();
        tile.reduce();
    }
    let is_full = shape.vectors == of.layout.schedule.tile_columns && !shape.clamped && !shape.masked;
    match of.id(of.layout.schedule.columns).filter(|_| is_full && of.layout.schedule.delay_stores) {
        Some(columns) => tile.finish_row_with_delay(columns),
        None => tile.finish(),
    }

    let mut rows = String::new();
    if let Some(axis) = of.id(of.layout.schedule.rows)
        && shape.clamped
    {
        rows.extend(
            (1..shape.rows)
                .map(|row| format!("let row{row} = axis{axis} + lesser({row}, height - 1) * {};\n", of.row_step())),
        );
    }
    rows + &tile.values.finish()
}

/// The accumulator of `fold` in one cell. Along a reducing axis, each unrolled step has a `chain` of its own.
fn accumulator(fold: usize, (row, vector): (i64, i64), chain: Option<i64>) -> String {
    chain.map_or_else(|| format!("acc{fold}_{row}_{vector}"), |chain| format!("acc{fold}_{row}_{vector}_{chain}"))
}

impl Tile<'_, '_> {
    fn accumulators(&self, cell: (i64, i64), chain: Option<i64>) -> Vec<String> {
        (0..self.of.stage.folds.len()).map(|fold| accumulator(fold, cell, chain)).collect()
    }

    /// A cell outside the reducing loops.
    fn point(&self, cell @ (row, vector): (i64, i64)) -> Point {
        let (of, schedule) = (self.of, &self.of.layout.schedule);
        let axis = of.id(schedule.vector).filter(|_| !self.reduces_lanes);
        let count = (self.shape.masked && vector == self.shape.vectors - 1).then_some("tail");
        let mut point = Point { accumulators: self.accumulators(cell, None), ..Point::new(Lanes { axis, count }) };
        if let Some(axis) = of.id(schedule.rows) {
            let is_clamped = self.shape.clamped && row > 0;
            let counter = if is_clamped {
                numbered("row", row as usize)
            } else {
                &Poly::from(Symbol::Axis(axis)) + &(&of.row_step() * &row.into())
            };
            point.counters.push((axis, counter));
        }
        if let Some(axis) = of.id(schedule.columns) {
            point
                .counters
                .push((axis, &(&Poly::from(Symbol::Axis(axis)) + &self.shift) + vector * of.layout.column_lanes));
        }
        for (number, packed) in of.layout.packed.iter().enumerate().filter(|(_, it)| it.role == Role::Sheet) {
            let index = self.in_block(&point, packed.pitch);
            point.packed.push((
                packed.operand.load,
                self.scratch(format!("packed{number}"), index, packed.operand.element, false),
            ));
        }
        point
    }

    /// A cell's position in a block whose rows lie `pitch` apart.
    fn in_block(&self, point: &Point, pitch: i64) -> Poly {
        let rows = self.of.id(self.of.layout.schedule.rows);
        point.counters.iter().fold(Poly::default(), |index, (axis, counter)| {
            let scale = if Some(*axis) == rows { pitch } else { 1 };
            &index + &(&(counter - &local("start", *axis)) * &scale.into())
        })
    }

    fn scratch(&self, base: String, index: Poly, element: Scalar, is_padded: bool) -> Address {
        Address::plain(base, index, i64::from(!self.reduces_lanes).into(), element, is_padded)
    }

    /// Where `fold` waits between blocks of depth.
    fn partial(&self, fold: usize, point: &Point) -> Address {
        let (layout, stage) = (&self.of.layout, self.of.stage);
        if layout.partials.is_none() {
            return point.address(&stage.stores[0].0, stage, self.of.function);
        }
        let pitch = layout.block_columns.max(1);
        let index = &self.in_block(point, pitch) + fold as i64 * layout.block_rows.max(1) * pitch;
        self.scratch("partials".into(), index, stage.lane, false)
    }

    fn prefetch_output(&mut self) {
        let layout = &self.of.layout;
        if !layout.schedule.prefetch_output {
            return;
        }
        // A tile with a reducing loop lasts long enough for the next tile's lines to arrive.
        let ahead = if layout.looped.is_empty() { 8 } else { 1 };
        for (row, vector) in self.cells.clone() {
            let point = self.point((row, vector));
            for (access, _) in &self.of.stage.stores {
                let mut address = point.address(access, self.of.stage, self.of.function);
                let (axis, by) = match layout.schedule.inner_tile {
                    Side::Columns => (layout.schedule.columns, layout.width()),
                    Side::Rows => (layout.schedule.rows, layout.schedule.tile_rows),
                };
                let stride = self.of.id(axis).map_or_else(Poly::default, |axis| access.index.stride(axis));
                address.index = &address.index + &(&stride * &(by * ahead).into());
                self.values.prefetch(&address, 0);
            }
        }
    }

    fn start(&mut self) {
        let stage = self.of.stage;
        let all: Vec<_> = self.cells.iter().flat_map(|&cell| self.accumulators(cell, None)).collect();
        let reads_output = self.of.function.exprs.load(stage.folds[0].init) == Some(&stage.stores[0].0);
        let may_resume = self.of.tiling.has_depth_blocks() && !(self.of.layout.partials.is_none() && reads_output);
        let keyword = if may_resume { "" } else { "let mut " };
        if may_resume {
            all.iter().for_each(|name| self.values.barrier(format!("let mut {name};")));
        }
        for resumes in [false, true].into_iter().take(1 + usize::from(may_resume)) {
            if may_resume {
                self.values.barrier(if resumes { "} else {" } else { "if first {" });
            }
            for cell in self.cells.clone() {
                let point = self.point(cell);
                let starts = if resumes {
                    (0..stage.folds.len())
                        .map(|fold| self.values.load(&self.partial(fold, &point), &point.lanes))
                        .collect()
                } else {
                    self.values.evaluate(stage.folds.iter().map(|fold| fold.init), &point)
                };
                for (fold, (name, mut value)) in point.accumulators.iter().zip(starts).enumerate() {
                    // A lane that is not in use holds anything, on which the loop might never end.
                    if let Some(count) = point.lanes.count.filter(|_| stage.finished == Some(fold)) {
                        value = format!("V::first({value}, {count}, V::int_splat(-1))");
                    }
                    self.values.code.line(format!("{keyword}{name} = {value};"));
                }
            }
        }
        self.values.barrier(if may_resume { "}" } else { "" });
    }
}
