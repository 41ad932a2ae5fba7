//! The load of a stage's operand: from panels, as one of four quads that are transposed together, or as it lies.

use super::values::{Address, Point, STEP, Values};
use crate::expr::{Access, Expr};
use crate::poly::{Poly, Symbol};
use crate::schedule::{LINE, Operand, Place};

impl Values<'_> {
    /// The name of the value of `load`, which reads `access`.
    pub fn operand(&mut self, load: Expr, access: &Access, point: &Point) -> String {
        let (layout, address) = (self.layout, point.address(access, self.stage, self.function));
        if let Some(place) = layout.place_in_panels(load) {
            // Vectors that share a cache line need one prefetch.
            let lane = point.locate(&place.row).constant_term() % layout.schedule.panel;
            let starts_line = lane * address.element.bytes() * address.run % LINE == 0;
            return self.load_with(&self.in_panels(place, address, point), point, starts_line);
        }
        let operand = layout.rules.operands.iter().find(|operand| operand.load == load);
        let lanes = self.stage.axes().position(|axis| Some(axis.id) == point.lanes.axis);
        if let Some(position) = operand.and_then(|operand| operand.place_in_quartet(lanes)) {
            return self.one_of_four(address, position, point);
        }
        // Of a stencil's rows, only the last comes from memory.
        self.load_with(&address, point, !matches!(operand, Some(Operand { is_trailing: true, .. })))
    }

    fn load_with(&mut self, address: &Address, point: &Point, may_prefetch: bool) -> String {
        let own = if may_prefetch { self.prefetch } else { 0 };
        let usual = std::mem::replace(&mut self.prefetch, own);
        let name = self.load(address, &point.lanes);
        self.prefetch = usual;
        name
    }

    /// Where the elements at `address` lie in their panel. The last panel is filled up, so all lanes may be read.
    fn in_panels(&self, Place { matrix, row, offset }: &Place, address: Address, point: &Point) -> Address {
        let (panels, width) = (self.layout.rules.panels.as_ref(), self.layout.schedule.panel);
        let (matrix, size) = (&panels.expect("it has a place in one").matrices[*matrix], address.element.bytes());
        let row = point.locate(row);
        let panel = &(&row.quotient(&width.into()) * &matrix.row_bytes) * width;
        let start = &panel + &(&row.remainder(&width.into()) * (size * address.run));
        let base = format!("start{}.wrapping_offset({start}).cast::<{}>()", matrix.parameter, address.element.stored());
        let index = &point.locate(offset) * (width / size);
        Address { run: address.run, ..Address::plain(base, index, address.run.into(), address.element, true) }
    }

    /// The word at `address`, which has `position` among four that follow each other in each lane.
    fn one_of_four(&mut self, address: Address, position: i64, point: &Point) -> String {
        let first = Address { index: &address.index + -(position * address.run), ..address };
        if position == 0 && self.prefetch > 0 {
            self.prefetch_rows(&first);
        }
        let (at, count) = (self.pointer(&first.base, &first.index), point.lanes.count.unwrap_or("V::LANES"));
        let four = self.bind(format!("V::gather_four_quads({at}, {}, {count})", first.stride));
        self.bind(format!("{four}[{position}]"))
    }

    /// Prefetches as many bytes as a step reads of all lanes, from front to back of the rows that a later tile reads.
    ///
    /// The processor does not see that so many short runs make one long one.
    fn prefetch_rows(&mut self, address: &Address) {
        let (layout, size) = (self.layout, address.element.bytes());
        let Some(&last) = layout.looped.last() else { return };
        let counter = Symbol::Local(STEP, self.stage.axis(last).id.0);
        let Some(step) = address.index.coefficient(&counter).constant().filter(|step| (1..=8 * LINE).contains(step))
        else {
            return;
        };
        let origin = &address.index + -address.index.constant_term().rem_euclid(step);
        let (index, count) = match layout.column_lanes {
            1 => (&origin + self.prefetch / size, step * layout.lanes),
            lanes => {
                let ahead = &address.stride * (layout.width() * if self.prefetch >= 2048 { 2 } else { 1 });
                (&(&origin + &ahead) + &(&Poly::from(counter) * (step * (lanes - 1))), step * lanes)
            }
        };
        for offset in (0..count * size).step_by(LINE as usize) {
            self.prefetch(&Address { index: index.clone(), ..address.clone() }, offset);
        }
    }
}
