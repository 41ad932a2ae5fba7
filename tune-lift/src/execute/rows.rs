//! Slices in the elements of a slice, as in a `Vec<Vec<T>>`.
//!
//! A row whose index is the same throughout a call is a parameter of its own. Where loops go from row to row, one
//! parameter stands for a copy of all rows, end to end.

use std::rc::Rc;

use tune_loops::expr::Op;
use tune_loops::ir::{Condition, Holder, Hop, ParameterId, Source};
use tune_loops::poly::{Poly, Symbol};

use super::polynomials::index_of;
use super::reasons::{Lifted, NESTED, RESIZED};
use super::state::{Base, Content, LiftingPass, Object, Pointer, Slot, Value, WantedAccess};
use crate::layout::{Layout, Ownership, Shape};

impl LiftingPass<'_> {
    /// The pointer at `header`, while a loop is only tried. All that is read through it is unknown.
    pub(super) fn guessed_row(&mut self, header: &Pointer) -> Value {
        if !matches!(header.base, Base::Slice(parameter) if self.elements[&parameter].0.has_slices()) {
            return Value::unknown(NESTED);
        }
        let (offset, is_null) = (self.unknown_number(self.word()), self.function.exprs.truth(false));
        Value::Pointer(Pointer { base: Base::Constant(Rc::new([])), offset, is_null })
    }

    /// What lies `skip` bytes into the header of a row, which is `offset` bytes into the slice `outer`.
    pub(super) fn row_slot(
        &mut self,
        outer: ParameterId,
        offset: &Poly,
        header: &Rc<Layout>,
        skip: i64,
        wanted: WantedAccess,
    ) -> Lifted<Slot> {
        let (parameter, is_writable) = (self.function.parameters[outer].clone(), self.elements[&outer].1);
        let slice =
            parameter.slice().filter(|_| !wanted.is_write && parameter.raw_ends().is_none() && !parameter.is_copied());
        let slice = slice.ok_or(NESTED)?;
        let (index, start) = index_of(&(offset + -skip), slice.bytes).map_err(|_| NESTED)?;
        let row = |this: &Self, index: &Poly, spelt: &str| {
            let element = Hop::Element { holder: slice.holder.clone(), bytes: slice.bytes, index: index.clone() };
            let name = format!("{}[{spelt}]{}", parameter.name(), this.elements[&outer].0.path_to(start, header));
            let route = [&parameter.source.route[..], &[element, Hop::Offset(start)]].concat();
            let source = Source { name, route, is_whole: false, ..parameter.source.clone() };
            Object { source, layout: header.clone(), is_unique: is_writable, is_writable: false }
        };
        let is_steady = index.is_fixed() && !index.any(&|symbol| matches!(symbol, Symbol::Local(..)));
        if !is_steady && !parameter.may_alias() {
            self.learnt.copied.insert(parameter.name());
        }
        match self.learnt.copied.contains(&parameter.name()) {
            true => self.copied_row_slot(outer, &row(self, &0.into(), ".."), &index, start, skip),
            false if is_steady => self.leaf_slot(&row(self, &index, &self.function.spelt_value(&index)), skip, wanted),
            false => Err(NESTED.into()),
        }
    }

    /// [`Self::row_slot`] for row `index` of a copy. `first` is the header of row 0, `start` bytes into its element.
    fn copied_row_slot(
        &mut self,
        outer: ParameterId,
        first: &Object,
        index: &Poly,
        start: i64,
        skip: i64,
    ) -> Lifted<Slot> {
        let Shape::Slice { element, ownership, pointer, length, .. } = first.layout.shape else {
            unreachable!("it is a header")
        };
        let (element, word, ty) = (self.layouts.get(element), self.module.pointer_bytes, self.word());
        // The copy is aligned to a cache line.
        if !element.is_plain() || !(1..=64).contains(&element.alignment) {
            return Err(NESTED.into());
        }
        let width = self.number_parameter(&first.hop(Hop::Offset(length), "len", &first.layout), ty, true)?;
        let each = self.exact(width)?;
        // No other parameter is this memory, so the route of the copy picks no element.
        let route = [&self.function.parameters[outer].source.route[..], &[Hop::Follow, Hop::Offset(start)]].concat();
        let all = Object { source: Source { route, ..first.source.clone() }, ..first.clone() };
        let (holder, bytes) = (Holder::Rows { outer, pointer: start + pointer, length: start + length }, element.bytes);
        let copy = self.slice_parameter(&all, holder, element, first.is_unique && ownership != Ownership::Shared)?;
        let total = Poly::from(Symbol::Size(outer)).times(&each);
        self.function.assume([Condition::NotNegative(&Poly::from(Symbol::Size(copy)) - &total)]);
        let value = match skip - skip % word {
            at if at == length => Value::Number(width),
            at if at == pointer => {
                let (origin, offset) = (self.start_of(Base::Slice(copy)), &index.times(&each) * bytes);
                let (origin, offset) = (self.pointer(origin)?, self.make(Op::Integer(offset), &[], ty));
                Value::Pointer(self.moved(&origin, offset))
            }
            _ => Value::unknown(RESIZED),
        };
        Ok(Slot { content: Content::Value(value), bytes: word, skip: skip % word })
    }
}
