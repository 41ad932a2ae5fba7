//! The values that one turn of a loop hands to the next, in phis and on the stack.

use tune_loops::Scalar;

use super::state::{CarriedCell, CarriedValue, Edge, LiftingPass, Motion, Part, PathState, Value};
use crate::llvm::Type;

impl LiftingPass<'_> {
    /// `phis` are the values with which the loop is entered.
    pub(super) fn carried(&mut self, header: usize, phis: &[Value]) -> Vec<CarriedValue> {
        let mut slots = Vec::new();
        for (phi, value) in self.code.blocks[header].phis.iter().zip(phis) {
            let (lane, bytes) = (phi.ty.lane(), self.module.size(&phi.ty));
            let whole = match &phi.ty {
                Type::Vector(element, _) => {
                    let lanes = self.lanes(value.clone(), &phi.ty);
                    self.vector(element, lanes)
                }
                _ => value.clone(),
            };
            slots.push((whole, bytes, self.scalar(lane).ok()));
        }
        for CarriedCell { site, offset, bytes, ty } in self.carried_cells.get(&header).cloned().unwrap_or_default() {
            slots.push((self.cells(site, offset, bytes), bytes, ty));
        }
        let mut carried = Vec::new();
        for (slot, (whole, bytes, ty)) in slots.into_iter().enumerate() {
            let (parts, mut offset) =
                (if let Value::Parts(parts) = whole { parts } else { vec![Part { bytes, value: whole }] }, 0);
            for Part { bytes, value } in parts {
                let own = if let Value::Number(expr) = value { Some(self.type_of(expr)) } else { None };
                let ty = own.or(ty.filter(|ty| ty.bytes() == bytes)).or(self.integer_of(bytes));
                let first = match (&value, ty) {
                    (Value::Pointer(_), _) => value,
                    (_, Some(ty)) => {
                        self.number(&value, ty).map_or_else(|reason| Value::unknown(&reason), Value::Number)
                    }
                    _ => Value::unknown("a loop carries a value that is no number"),
                };
                carried.push(CarriedValue {
                    slot,
                    offset,
                    bytes,
                    ty: ty.unwrap_or(Scalar::U8),
                    first,
                    motion: Motion::Data,
                });
                offset += bytes;
            }
        }
        carried
    }

    /// Starts a turn with a value for each of `carried`.
    pub(super) fn enter(&mut self, header: usize, carried: &[CarriedValue], values: Vec<Value>) {
        let cells = self.carried_cells.get(&header).cloned().unwrap_or_default();
        let phis = self.code.blocks[header].phis.len();
        let mut slots = vec![Vec::new(); phis + cells.len()];
        carried.iter().zip(values).for_each(|(one, value)| slots[one.slot].push(Part { bytes: one.bytes, value }));
        let mut values: Vec<_> = slots.into_iter().map(Value::of_parts).collect();
        for (cell, value) in cells.iter().zip(values.split_off(phis)) {
            self.set_cells(cell.site, cell.offset, cell.bytes, value);
        }
        self.set_phis(header, values);
    }

    /// What `latch` hands on for each of `carried`. Its state is the one at hand.
    pub(super) fn handed_on(&mut self, latch: &Edge, carried: &[CarriedValue]) -> Vec<Value> {
        let mut slots = latch.values.clone();
        for cell in self.carried_cells.get(&latch.target).cloned().unwrap_or_default() {
            slots.push(self.cells(cell.site, cell.offset, cell.bytes));
        }
        carried.iter().map(|one| self.bytes_of(&slots[one.slot], one.offset, one.bytes)).collect()
    }

    /// The cells that differ from those of `entry`, and that the loop is not known to carry.
    pub(super) fn changed_cells(&mut self, header: usize, entry: &PathState) -> Vec<CarriedCell> {
        let known = self.carried_cells.get(&header).cloned().unwrap_or_default();
        let mut changed = Vec::new();
        for ((site, offset), Part { bytes, value }) in self.state.stack.cells.clone() {
            let covers = |at: i64| {
                known.iter().any(|cell| cell.site == site && (cell.offset..cell.offset + cell.bytes).contains(&at))
            };
            if !(offset..offset + bytes).all(covers) && self.cells_of(&entry.stack, site, offset, bytes) != value {
                let ty = if let Value::Number(expr) = value { Some(self.type_of(expr)) } else { None };
                changed.push(CarriedCell { site, offset, bytes, ty });
            }
        }
        changed
    }
}
