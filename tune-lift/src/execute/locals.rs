//! The body's own memory. What is indexed at run time becomes an array, and the rest of the stack is kept as values.

use std::collections::{BTreeMap, BTreeSet};

use tune_loops::Scalar;
use tune_loops::bounds::Bounds;
use tune_loops::expr::Expr;
use tune_loops::ir::{ArrayId, Condition, Storage};
use tune_loops::poly::Poly;

use super::polynomials::{floor, index_of};
use super::reasons::{Lifted, MISALIGNED};
use super::state::{Allocation, ArrayRange, Base, Content, LiftingPass, Part, Slot, Stack, Value, WantedAccess};
use crate::llvm::{Operand, Operation};

impl LiftingPass<'_> {
    pub(super) fn stack_allocation(&mut self, site: usize, bytes: i64) -> Value {
        self.stack_bytes.insert(site, bytes);
        let starts_later = self.code.blocks.iter().flat_map(|block| &block.instructions).any(|instruction| {
            matches!(&instruction.operation, Operation::Call { function, arguments, .. }
                if function.starts_with("llvm.lifetime.start") && arguments.last().is_some_and(|it| it.1 == Operand::Local(site)))
        });
        if !starts_later {
            self.start_life(site);
        }
        self.start_of(Base::Stack(site))
    }

    pub(super) fn start_life(&mut self, site: usize) {
        self.end_life(site);
        if let Some(range) = self.learnt.array_ranges.get(&site).cloned() {
            let array = self.local_array(site, &(range.end - range.start).into());
            self.state.stack.arrays.insert(site, array);
        }
    }

    pub(super) fn end_life(&mut self, site: usize) {
        self.state.stack.cells.retain(|key, _| key.0 != site);
        self.state.stack.arrays.remove(&site);
    }

    pub(super) fn element_at(&self, site: usize) -> Option<Scalar> {
        self.learnt.array_ranges.get(&site)?.element
    }

    /// Declares an array of up to `bytes` here.
    fn local_array(&mut self, site: usize, bytes: &Poly) -> ArrayId {
        let element = self.element_at(site).unwrap_or(Scalar::U8);
        let size = element.bytes().into();
        let length = floor(bytes, &size).unwrap_or_else(|| bytes.positive().quotient(&size));
        let length = if self.is_trying() { 0.into() } else { self.function.lower_bounds.positive(&length) };
        let array = self.function.new_array(&self.allocation_name(site), element, Storage::Local, length);
        let (guard, declaration) = (self.guard(), self.function.declaration(array));
        self.function.array_guards.extend(guard.map(|guard| (array, guard)));
        self.block.push(declaration);
        array
    }

    pub(super) fn allocate(&mut self, site: usize, size: Expr, alignment: Expr) -> Lifted<Value> {
        let (bytes, alignment) = (self.exact(size)?, self.function.exprs.integer(alignment).ok_or(MISALIGNED)? as i64);
        let most = Bounds::new(&self.axes, &self.function.lower_bounds).upper(&bytes).filter(Poly::is_fixed);
        let most = most.or(self.is_trying().then(Poly::default));
        let most = most.ok_or("the length of a local vector is read from data; compute it from the sizes")?;
        if !self.is_trying() {
            if most.constant().is_none() {
                self.function.assume([Condition::Fits(most.clone())]);
            }
            self.function.allocates = true;
        }
        self.learnt.array_ranges.entry(site).or_insert(ArrayRange { start: 0, end: 0, element: None, has_sign: false });
        let (array, lasts) = (self.local_array(site, &most), self.loops.is_empty() && self.state.conditions.is_empty());
        self.allocations.push(Allocation {
            site,
            array,
            bytes,
            alignment,
            lasts,
            grows: false,
            ends: vec![most],
            is_moved: false,
        });
        Ok(self.start_of(Base::Heap(self.allocations.len() - 1)))
    }

    /// Notes that the array of `site` is used with numbers of the type `ty`. The narrowest wins, and then a float.
    pub(super) fn note_type(&mut self, site: usize, ty: Option<Scalar>, has_sign: bool) {
        let (Some(range), Some(ty)) = (self.learnt.array_ranges.get_mut(&site), ty.filter(|ty| *ty != Scalar::Bool))
        else {
            return;
        };
        let rank = |ty: Scalar, has_sign: bool| (-ty.bytes(), ty.is_float(), has_sign);
        if range.element.is_none_or(|known| rank(ty, has_sign || ty.is_float()) > rank(known, range.has_sign)) {
            (range.element, range.has_sign) = (Some(ty), has_sign || ty.is_float());
        }
    }

    /// Changes an array's type at once, so that a pass which has learnt it can go on to learn more.
    fn note_access(&mut self, site: usize, array: ArrayId, offset: &Poly, wanted: WantedAccess) -> Scalar {
        self.note_type(site, wanted.ty, wanted.is_write);
        // LLVM stores neighbouring fields as one integer, which may be wider than the stride allows.
        let strides = offset.terms().filter(|(symbols, _)| !symbols.is_empty()).fold(8, |all, (_, by)| all | by);
        if self.element_at(site).is_some_and(|ty| ty.is_integer() && strides % ty.bytes() != 0) {
            self.note_type(site, self.integer_of(1 << strides.trailing_zeros()), false);
        }
        let (element, declared) = (self.element_at(site).unwrap_or(Scalar::U8), &mut self.function.arrays[array]);
        declared.element = element;
        // A copy may move what was never written.
        declared.is_zeroed |= wanted.ty.is_none() && !wanted.is_write;
        element
    }

    pub(super) fn heap_slot(&mut self, allocation: usize, offset: &Poly, wanted: WantedAccess) -> Lifted<Slot> {
        let Allocation { site, array, grows, mut bytes, .. } = self.allocations[allocation].clone();
        let size = self.note_access(site, array, offset, wanted).bytes();
        if grows {
            bytes = self.make_room(allocation, &(&(&index_of(offset, size)?.0 + 1) * size))?;
        }
        self.array_slot(array, offset, &bytes)
    }

    /// Makes the array of an `alloca` hold at least the bytes from `start` to `end`.
    pub(super) fn widen_range(&mut self, site: usize, start: i64, end: i64) {
        let (start, end) = (start.max(0), end.min(self.stack_bytes[&site]));
        let range =
            self.learnt.array_ranges.entry(site).or_insert(ArrayRange { start, end, element: None, has_sign: false });
        (range.start, range.end) = (range.start.min(start), range.end.max(end));
        if !self.state.stack.arrays.contains_key(&site)
            && self.first_learnt.array_ranges.get(&site) != self.learnt.array_ranges.get(&site)
        {
            let array = self.local_array(site, &(end - start).into());
            self.state.stack.arrays.insert(site, array);
        }
    }

    pub(super) fn stack_slot(&mut self, site: usize, offset: &Poly, wanted: WantedAccess) -> Lifted<Slot> {
        let range = self.learnt.array_ranges.get(&site).map_or(0..0, |range| range.start..range.end);
        match offset.constant() {
            Some(offset) if !range.contains(&offset) => {
                let room = if offset < range.start { range.start - offset } else { wanted.bytes };
                return Ok(Slot::of(Content::Cells(site, offset), room.min(wanted.bytes)));
            }
            Some(_) => {}
            None => {
                let bounds = Bounds::new(&self.axes, &self.function.lower_bounds);
                let [least, most] = [bounds.lower(offset), bounds.upper(offset)].map(|bound| bound?.constant());
                self.widen_range(site, least.unwrap_or(0), most.map_or(i64::MAX, |most| most + wanted.bytes));
            }
        }
        let ArrayRange { start, end, .. } = self.learnt.array_ranges[&site];
        let array =
            *self.state.stack.arrays.get(&site).ok_or("the tuner cannot tell where a local array starts its life")?;
        self.note_access(site, array, offset, wanted);
        self.array_slot(array, &(offset + -start), &(end - start).into())
    }

    pub(super) fn cells(&mut self, site: usize, offset: i64, bytes: i64) -> Value {
        let stack = std::mem::take(&mut self.state.stack);
        let value = self.cells_of(&stack, site, offset, bytes);
        self.state.stack = stack;
        value
    }

    pub(super) fn cells_of(&mut self, stack: &Stack, site: usize, offset: i64, bytes: i64) -> Value {
        let first = stack.cells.range((site, i64::MIN)..=(site, offset)).next_back().map_or(offset, |(key, _)| key.1);
        let (mut parts, mut end) = (Vec::new(), first);
        for (&(_, start), cell) in stack.cells.range((site, first)..(site, offset + bytes.max(1))) {
            parts.extend([Part { bytes: start - end, value: Value::Undefined }, cell.clone()]);
            end = start + cell.bytes;
        }
        parts.push(Part { bytes: (offset + bytes - end).max(0), value: Value::Undefined });
        self.bytes_of(&Value::Parts(parts), offset - first, bytes)
    }

    pub(super) fn set_cells(&mut self, site: usize, offset: i64, bytes: i64, value: Value) {
        let overlapping = self.state.stack.cells.range((site, i64::MIN)..(site, offset + bytes)).rev();
        let overlapping: Vec<_> = overlapping
            .take_while(|(key, cell)| key.1 + cell.bytes > offset)
            .map(|(key, cell)| (key.1, cell.clone()))
            .collect();
        let mut new = vec![(offset, Part { bytes, value })];
        for (start, cell) in overlapping {
            self.state.stack.cells.remove(&(site, start));
            for (from, to) in
                [(start, offset), (offset + bytes, start + cell.bytes)].into_iter().filter(|(from, to)| from < to)
            {
                new.push((from, Part { bytes: to - from, value: self.bytes_of(&cell.value, from - start, to - from) }));
            }
        }
        insert(&mut self.state.stack, site, new);
    }

    pub(super) fn merged_stacks(&mut self, condition: Expr, then: &Stack, otherwise: &Stack) -> Stack {
        let mut merged = Stack { cells: BTreeMap::new(), arrays: then.arrays.clone() };
        for (&site, &array) in &otherwise.arrays {
            if *merged.arrays.entry(site).or_insert(array) != array {
                merged.arrays.remove(&site);
            }
        }
        if then.cells == otherwise.cells {
            return Stack { cells: then.cells.clone(), ..merged };
        }
        let ends = then
            .cells
            .iter()
            .chain(&otherwise.cells)
            .flat_map(|(&(site, start), cell)| [(site, start), (site, start + cell.bytes)]);
        let ends = BTreeSet::from_iter(ends);
        for (&(site, start), &(_, end)) in ends.iter().zip(ends.iter().skip(1)).filter(|(a, b)| a.0 == b.0) {
            let [a, b] = [then, otherwise].map(|stack| self.cells_of(stack, site, start, end - start));
            insert(
                &mut merged,
                site,
                vec![(start, Part { bytes: end - start, value: self.merged(condition, &a, &b) })],
            );
        }
        merged
    }

    /// Whether each array of `entry` that is still alive is the same one.
    pub(super) fn keeps_arrays(&self, entry: &Stack) -> bool {
        self.state.stack.arrays.iter().all(|(site, array)| entry.arrays.get(site) == Some(array))
    }
}

/// Adds `cells` to the stack, so that none there has parts or is undefined.
fn insert(stack: &mut Stack, site: usize, mut cells: Vec<(i64, Part)>) {
    while let Some((mut offset, cell)) = cells.pop() {
        match cell.value {
            Value::Undefined => {}
            Value::Parts(parts) => {
                for part in parts {
                    offset += part.bytes;
                    cells.push((offset - part.bytes, part));
                }
            }
            _ => {
                stack.cells.insert((site, offset), cell);
            }
        }
    }
}
