//! The end of a tile: its epilogue and its stores.
//!
//! Stores come after all loads, since a load stalls behind a store whose address merely ends in the same bits.
//! Large slices start at the same place in a page, so in a stencil nearly every address does.

use super::Tile;
use crate::emit::stage_code::local;
use crate::emit::values::{Address, Point, STEP};
use crate::expr::Op;
use crate::ir::AxisId;
use crate::schedule::{LINE, Store};

impl Tile<'_, '_> {
    /// The values to store, cell by cell.
    fn results(&mut self) -> Vec<String> {
        let mut results = Vec::new();
        for cell in self.cells.clone() {
            let (point, mut done) = (self.point(cell), self.shuffled_loads(cell));
            results.extend(self.of.stage.stores.iter().map(|store| self.values.value(store.1, &point, &mut done)));
        }
        results
    }

    fn outputs(&self, point: &Point) -> Vec<Address> {
        self.of.stage.stores.iter().map(|store| point.address(&store.0, self.of.stage, self.of.function)).collect()
    }

    /// Stores `values`, cell by cell, at the addresses that `places` gives for each cell.
    fn store(&mut self, values: &[String], places: fn(&Self, &Point) -> Vec<Address>) {
        let (layout, float, mut values) = (&self.of.layout, self.of.stage.lane, values.iter());
        for cell @ (row, vector) in self.cells.clone() {
            let point = self.point(cell);
            for (address, value) in places(self, &point).iter().zip(&mut values) {
                let mut store = self.values.store(address, &point.lanes, value);
                let is_plain_vector = address.stride.constant() == Some(1)
                    && address.element.bytes() == float.bytes()
                    && address.gather_index.is_none()
                    && address.length.is_none();
                if layout.schedule.store == Store::Streamed && is_plain_vector {
                    // A line that is streamed in part and stored in part is very slow.
                    let line = LINE / float.bytes();
                    let needed = if self.shape.masked { (vector * layout.lanes / line + 1) * line } else { 0 };
                    let at = self.values.pointer(&address.base, &address.index);
                    store =
                        format!("if stream && width >= {needed} {{ V::stream({value}, {at}); }} else {{ {store} }}");
                }
                let is_guarded = self.shape.clamped && row > 0;
                self.values.code.line(if is_guarded { format!("if {row} < height {{ {store} }}") } else { store });
            }
        }
    }

    pub(super) fn finish(&mut self) {
        let (layout, stage) = (&self.of.layout, self.of.stage);
        let stores_fold = matches!(self.of.function.exprs[stage.stores[0].1].op, Op::Accumulator(_));
        let may_pause = self.of.tiling.has_depth_blocks() && !(layout.partials.is_none() && stores_fold);
        if may_pause {
            let unfinished: Vec<_> = self.cells.iter().flat_map(|&cell| self.accumulators(cell, None)).collect();
            self.values.barrier("if !last {");
            self.store(&unfinished, |tile, point| {
                (0..tile.of.stage.folds.len()).map(|fold| tile.partial(fold, point)).collect()
            });
            self.values.barrier("} else {");
        }
        let results = self.results();
        self.store(&results, Self::outputs);
        self.values.barrier(if may_pause { "}" } else { "" });
    }

    /// Runs all full tiles that are left along the axis `columns`, and stores each after the next one's loads.
    pub(super) fn finish_row_with_delay(&mut self, columns: AxisId) {
        let (width, step) = (self.of.layout.width(), local(STEP, columns));
        let first = self.results();
        let held: Vec<_> = (0..first.len()).map(|number| format!("held{number}")).collect();
        held.iter().zip(first).for_each(|(name, value)| self.values.barrier(format!("let mut {name} = {value};")));

        self.values.barrier(format!(
            "let mut {step} = 0isize;\nwhile {step} + {} <= end{columns} - axis{columns} {{",
            2 * width
        ));
        self.shift = &step + width;
        let next = self.results();
        self.shift = step.clone();
        self.store(&held, Self::outputs);
        held.iter().zip(next).for_each(|(name, value)| self.values.barrier(format!("{name} = {value};")));
        self.values.barrier(format!("{step} += {width};\n}}"));
        self.store(&held, Self::outputs);
        self.values.barrier(format!("axis{columns} += {step};"));
    }
}
