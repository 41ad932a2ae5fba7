//! `memcpy`, `memset` and `bcmp`, as single values where they are short and as loops where they are long.

use tune_loops::Scalar;
use tune_loops::expr::{Access, Expr, Op};
use tune_loops::ir::{ArrayId, Assignment, Axis, Condition, Statement};
use tune_loops::poly::Poly;

use super::polynomials::{floor, index_of};
use super::reasons::{Lifted, MISALIGNED};
use super::state::{Base, LiftingPass, Part, PathState, Pointer, Value};

/// A copy of up to this many elements is so many values.
const MAX_LISTED: i64 = 16;
/// Memory that no loop indexes is kept as values, up to this size.
const MAX_CELL_BYTES: i64 = 512;

impl LiftingPass<'_> {
    /// The size of the elements at `pointer`, if it points into an array, and their type if they are all numbers of one.
    pub(super) fn unit(&self, pointer: &Pointer, bytes: &Poly) -> Option<(i64, Option<Scalar>)> {
        let local = |site: usize| self.element_at(site).map(|ty| (ty.bytes(), Some(ty)));
        match &pointer.base {
            Base::Slice(parameter) => self.unit_of(&self.elements[parameter].0, bytes),
            Base::Object(object) => self.unit_in_object(*object, pointer.offset, bytes),
            Base::Heap(allocation) => local(self.allocations[*allocation].site),
            Base::Stack(site) => {
                let (range, start) = (self.learnt.array_ranges.get(site)?, self.function.exprs.integer(pointer.offset));
                let span = start.zip(bytes.constant()).map(|(start, bytes)| (start as i64, start as i64 + bytes));
                local(*site).filter(|_| span.is_none_or(|(start, end)| range.start <= start && end <= range.end))
            }
            Base::Either(_, bases) => {
                bases.iter().find_map(|base| self.unit(&Pointer { base: base.clone(), ..*pointer }, bytes))
            }
            Base::Constant(_) | Base::Referent(_) | Base::Stale(_) => None,
        }
    }

    /// Runs `each` on the offset of every `size` of `bytes`.
    pub(super) fn repeat(
        &mut self,
        bytes: &Poly,
        size: i64,
        each: &mut dyn FnMut(&mut Self, Expr) -> Lifted<()>,
    ) -> Lifted<()> {
        self.work += 1;
        if self.is_trying() {
            return Ok(());
        }
        let count = floor(bytes, &size.into()).filter(|count| count * size == *bytes).ok_or(MISALIGNED)?;
        let state = self.state.clone();
        let axis = self.new_axis("i", count);
        let (outer, offset) = (std::mem::take(&mut self.block), &Poly::axis(axis.id) * size);
        let offset = self.make(Op::Integer(offset), &[], self.word());
        self.axes.push(axis.clone());
        each(self, offset)?;
        self.axes.pop();
        let body = std::mem::replace(&mut self.block, outer);
        self.block.push(Statement::Loop(axis, body));
        self.state = PathState { stack: std::mem::take(&mut self.state.stack), ..state };
        Ok(())
    }

    /// A loop that is reached here. A test of whether it is empty is dropped, since its extent says as much.
    pub(super) fn new_axis(&mut self, name: &str, extent: Poly) -> Axis {
        let is_entered = self.make(Op::Holds((&extent + -1).reduced()), &[], Scalar::Bool);
        self.state.conditions.retain(|&condition| condition != is_entered);
        // Generated code may then assume that the loop is not empty. One over a remainder often is.
        let is_plain =
            extent.constant().is_none() && extent.is_fixed() && extent.symbols().all(|it| it.compound().is_none());
        let is_reached = self.state.conditions.is_empty()
            && self.axes.iter().all(|axis| axis.extent.has_axes() || self.function.is_sure(&axis.extent));
        if is_plain && is_reached && self.serves_only_usual_calls() {
            self.function.assume([Condition::NotNegative(&extent + -1)]);
        }
        let (axis, guard) = (self.function.new_axis(name, extent), self.guard());
        self.function.loop_guards.extend(guard.map(|guard| (axis.id, guard)));
        self.function.positions.extend(self.position().map(|position| (axis.id, position)));
        axis
    }

    pub(super) fn copy(&mut self, to: &Pointer, from: &Pointer, bytes: &Poly, may_overlap: bool) -> Lifted<()> {
        let units = [self.unit(from, bytes), self.unit(to, bytes)];
        let (size, ty) = units.into_iter().flatten().max().unwrap_or((1, None));
        let ty = ty.or(units.into_iter().flatten().find_map(|unit| unit.1));
        // An array takes the type of what is copied to or from it.
        for (pointer, other) in [(to, units[0]), (from, units[1])] {
            if let Some(site) = self.site_of(pointer) {
                self.note_type(site, other.and_then(|unit| unit.1), false);
            }
        }
        let is_short = |bytes: i64| {
            bytes <= size * MAX_LISTED
                || (units.contains(&None) && bytes <= MAX_CELL_BYTES && !matches!(from.base, Base::Constant(_)))
        };
        if let Some(bytes) =
            bytes.constant().filter(|&bytes| is_short(bytes) || units == [None; 2] && bytes <= MAX_CELL_BYTES)
        {
            let value = self.read(from, bytes, ty.filter(|_| matches!(from.base, Base::Constant(_))))?;
            return self.write(to, bytes, &value);
        }
        if may_overlap && to.base.all().iter().any(|base| from.base.all().contains(base)) {
            return Err("it moves elements within one slice; write that as a loop".into());
        }
        self.repeat(bytes, size, &mut |this, offset| {
            let (to, from) = (this.moved(to, offset), this.moved(from, offset));
            let value = this.read(&from, size, ty.filter(|_| matches!(from.base, Base::Constant(_))))?;
            this.write(&to, size, &value)
        })
    }

    /// Fills a new `array` of `bytes` from `from`.
    pub(super) fn copy_to_array(&mut self, array: ArrayId, from: &Pointer, bytes: i64) -> Lifted<()> {
        let ty = self.function.arrays[array].element;
        let mut each = |this: &mut Self, offset: Expr| {
            let (from, index) = (this.moved(from, offset), index_of(&this.modular(offset)?, ty.bytes())?.0);
            let value = this.read(&from, ty.bytes(), Some(ty))?;
            let value = this.exactly(&value, ty)?;
            this.block.push(Statement::Assign(Assignment { to: Access { array, index }, value, declares: false }));
            Ok(())
        };
        if bytes > MAX_LISTED * ty.bytes() || self.unit(from, &bytes.into()).is_some() {
            return self.repeat(&bytes.into(), ty.bytes(), &mut each);
        }
        (0..bytes).step_by(ty.bytes() as usize).try_for_each(|offset| {
            let offset = self.function.exprs.whole(offset.into(), self.word());
            each(self, offset)
        })
    }

    fn site_of(&self, pointer: &Pointer) -> Option<usize> {
        match pointer.base {
            Base::Stack(site) => Some(site),
            Base::Heap(allocation) => Some(self.allocations[allocation].site),
            _ => None,
        }
    }

    pub(super) fn fill(&mut self, to: &Pointer, byte: Expr, bytes: &Poly) -> Lifted<()> {
        let repeated = |this: &Self, count: i64| match this.function.exprs.integer(byte) {
            Some(0) => Value::Zero,
            _ => Value::of_parts(vec![Part { bytes: 1, value: Value::Number(byte) }; count as usize]),
        };
        let (unit, is_zero) = (self.unit(to, bytes), self.function.exprs.integer(byte) == Some(0));
        let is_kept = matches!(to.base, Base::Stack(site) if !self.learnt.array_ranges.contains_key(&site)) && is_zero;
        let size = unit.map_or(1, |unit| unit.0);
        match bytes.constant() {
            Some(bytes) if bytes <= size || (unit.is_none() && (bytes <= MAX_CELL_BYTES || is_kept)) => {
                self.write(to, bytes, &repeated(self, bytes))
            }
            _ => self.repeat(bytes, size, &mut |this, offset| {
                let to = this.moved(to, offset);
                this.write(&to, size, &repeated(this, size))
            }),
        }
    }

    /// Whether the `bytes` at two addresses differ.
    pub(super) fn differ(&mut self, a: &Pointer, b: &Pointer, bytes: &Poly) -> Lifted<Expr> {
        let bytes = bytes
            .constant()
            .filter(|&bytes| bytes <= MAX_CELL_BYTES)
            .ok_or("it compares two slices; write that as a loop")?;
        if self.is_only_guessed(a) || self.is_only_guessed(b) {
            return Ok(self.unknown_number(Scalar::Bool));
        }
        let (a, b) = (self.read(a, bytes, None)?, self.read(b, bytes, None)?);
        let is_equal = self.are_equal(&a, &b, bytes)?;
        Ok(self.not(is_equal))
    }
}
