//! Loads of a tile without folds that are made of other loads, by shuffles.
//!
//! A vector that straddles two cache lines costs two loads, and one across a stride a load for each lane.

use std::collections::HashMap;

use super::Tile;
use crate::expr::Expr;
use crate::schedule::Operand;

impl Tile<'_, '_> {
    /// The loads of `cell` that shuffles give, with their names.
    pub(super) fn shuffled_loads(&mut self, cell: (i64, i64)) -> HashMap<Expr, String> {
        let layout = self.of.layout;
        let mut loads = HashMap::new();
        if !layout.schedule.shuffle_loads || self.shape.masked {
            return loads;
        }
        for operand in &layout.rules.operands {
            let shuffled = self.shifted(operand, cell).or_else(|| self.transposed(operand, cell));
            loads.extend(shuffled.map(|name| (operand.load, name)));
        }
        loads
    }

    /// A neighbour of an element, from that element's vectors in this cell and the one beside it.
    fn shifted(&mut self, operand: &Operand, (row, vector): (i64, i64)) -> Option<String> {
        let layout = self.of.layout;
        let (centre, distance) = layout.rules.centre_of(operand, &layout.schedule, layout.lanes)?;
        let (first, count) = if distance < 0 { (vector - 1, -distance) } else { (vector, layout.lanes - distance) };
        if !(0..self.shape.vectors - 1).contains(&first) {
            return None;
        }
        let [left, right] =
            [first, first + 1].map(|own| self.values.evaluate([centre.load], &self.point((row, own))).remove(0));
        Some(self.values.bind(format!("V::shift_in::<{count}>({left}, {right})")))
    }

    /// One row of a square that lies the other way round in memory.
    fn transposed(&mut self, operand: &Operand, (row, vector): (i64, i64)) -> Option<String> {
        let layout = self.of.layout;
        if !layout.rules.may_transpose(operand, &layout.schedule, layout.lanes)
            || self.shape.rows != layout.lanes
            || self.shape.clamped
        {
            return None;
        }
        let address = self.point((0, vector)).address(&operand.access, self.of.stage, self.of.function);
        let (at, ahead) =
            (self.values.pointer(&address.base, &address.index), layout.schedule.prefetch / operand.element.bytes());
        let square =
            self.values.bind(format!("V::load_transposed::<{}, _>({at}, {}, {ahead})", layout.lanes, address.stride));
        Some(self.values.bind(format!("{square}[{row}]")))
    }
}
