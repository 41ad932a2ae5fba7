//! The value that the function returns, as the numbers, arrays and vectors that generated code has to hand back.

use tune_loops::Scalar;
use tune_loops::bounds::Bounds;
use tune_loops::expr::Op;
use tune_loops::ir::{Assignment, Filled, Returned, Statement, Storage};
use tune_loops::poly::Poly;

use super::polynomials::floor;
use super::reasons::{Lifted, STALE};
use super::state::{Base, LiftingPass, Pointer, Value};
use crate::layout::{Field, Layout, Ownership, Shape};

/// The `alloca` that stands for the result is the function's first argument.
const SITE: usize = 0;
const MAX_PARTS: usize = 64;
const REFUSED: &str = "it returns more than numbers, and arrays, vectors and enums of them; write to a `&mut` slice";

impl LiftingPass<'_> {
    pub(super) fn deliver(&mut self, layout: &Layout) -> Lifted<()> {
        self.deliver_part(layout, 0, true)?;
        for offset in std::mem::take(&mut self.raw_results) {
            self.deliver_alias(offset)?;
        }
        Ok(())
    }

    /// A raw pointer to the start of a vector that is returned too, as an `ndarray` array has to its first element.
    fn deliver_alias(&mut self, offset: i64) -> Lifted<()> {
        let allocation = self.heap_start(offset)?.ok_or(REFUSED)?;
        let vector = self.function.results.iter_mut().find(|result| result.array == self.allocations[allocation].array);
        vector.ok_or(REFUSED)?.aliases.push(offset);
        Ok(())
    }

    /// A struct of a raw pointer and numbers, of which `len` counts the elements in use. False if `fields` are no such.
    fn deliver_raw_vector(&mut self, fields: &[Field], offset: i64) -> Lifted<bool> {
        let (numbers, others): (Vec<_>, Vec<_>) =
            fields.iter().partition(|it| matches!(it.layout.shape, Shape::Number(_)));
        let is_length = |field: &&&Field| field.name == "len" && field.layout.bytes == self.module.pointer_bytes;
        let (Some(length), [pointer]) = (numbers.iter().find(is_length), &others[..]) else { return Ok(false) };
        let mut inner = &pointer.layout;
        while let Shape::Struct(fields) = &inner.shape
            && let [only] = &fields[..]
            && only.offset == 0
        {
            inner = &only.layout;
        }
        let Shape::Pointer { target, ownership: Ownership::Raw } = inner.shape else { return Ok(false) };
        let count = self.part(offset + length.offset, length.layout.bytes, None)?;
        let count = self.number(&count, self.word()).and_then(|count| self.exact(count))?;
        let (element, at) = (self.layouts.get(target), offset + pointer.offset);
        let allocation = self.heap_start(at)?.ok_or(REFUSED)?;
        self.require(&(&self.allocations[allocation].bytes - &(&count * element.bytes)))?;
        numbers.iter().try_for_each(|field| self.deliver_part(&field.layout, offset + field.offset, true))?;
        self.deliver_vector(&element, at, Ok(count)).map(|()| true)
    }

    fn address_in_result(&mut self, offset: i64) -> Lifted<Pointer> {
        let start = self.start_of(Base::Stack(SITE));
        let start = self.pointer(start)?;
        Ok(self.moved_by(&start, offset))
    }

    fn part(&mut self, offset: i64, bytes: i64, ty: Option<Scalar>) -> Lifted<Value> {
        let at = self.address_in_result(offset)?;
        self.read(&at, bytes, ty)
    }

    /// The part at `offset`. It `is_sure` unless it belongs to a variant that may be another.
    fn deliver_part(&mut self, layout: &Layout, offset: i64, is_sure: bool) -> Lifted<()> {
        if self.function.results.len() > MAX_PARTS {
            return Err(format!("its result passes the limit of {MAX_PARTS} parts; write to a `&mut` slice"));
        }
        let word = self.module.pointer_bytes;
        match (&layout.shape, layout.uniform()) {
            _ if layout.bytes == 0 => Ok(()),
            (Shape::Number(ty) | Shape::Code(ty), _) => self.deliver_number(*ty, offset, is_sure),
            (Shape::Array(..), Some(ty)) if ty != Scalar::Bool && is_sure => {
                self.deliver_array(ty, offset, layout.bytes)
            }
            (Shape::Array(element, count), _) => {
                (0..*count).try_for_each(|at| self.deliver_part(element, offset + at * element.bytes, is_sure))
            }
            (Shape::Struct(fields), _) if is_sure && self.deliver_raw_vector(fields, offset)? => Ok(()),
            (Shape::Struct(fields), _) => {
                fields.iter().try_for_each(|field| self.deliver_part(&field.layout, offset + field.offset, is_sure))
            }
            (Shape::Enum { tag, variants }, _) => {
                let known = self.known_tag(
                    tag.layout.uniform().ok_or(REFUSED)?,
                    offset + tag.offset,
                    variants.iter().filter_map(|it| it.0).min(),
                )?;
                let chosen = known.and_then(|known| {
                    variants.iter().find(|it| it.0 == Some(known)).or(variants.iter().find(|it| it.0.is_none()))
                });
                if chosen.is_none_or(|chosen| chosen.0.is_some()) {
                    self.deliver_part(&tag.layout, offset + tag.offset, is_sure)?;
                }
                let mut possible =
                    variants.iter().filter(|variant| chosen.is_none_or(|chosen| std::ptr::eq(chosen, *variant)));
                possible.try_for_each(|(_, variant)| {
                    self.deliver_part(&variant.layout, offset, is_sure && chosen.is_some())
                })
            }
            (&Shape::Slice { element, ownership: Ownership::Owned, pointer, length, .. }, _) => {
                let others = Vec::from_iter((0..layout.bytes).step_by(word as usize).filter(|&at| at != pointer));
                let (element, count) = (self.layouts.get(element), self.part(offset + length, word, None)?);
                let count = self.number(&count, self.word()).and_then(|count| self.exact(count));
                if let (Some(capacity), Ok(count)) = (others.iter().find(|&&at| at != length), &count) {
                    self.settle_capacity(&element, offset + pointer, offset + capacity, count)?;
                }
                for &at in &others {
                    self.deliver_number(self.word(), offset + at, is_sure && at == length)?;
                }
                let capacity = others.iter().find(|&&at| at != length);
                match (capacity, count) {
                    (Some(capacity), Ok(count)) if count.has_bound_index() => {
                        self.deliver_filtered(&element, [pointer, length, *capacity].map(|at| offset + at), &count)
                    }
                    (_, count) => self.deliver_vector(&element, offset + pointer, count),
                }
            }
            (&Shape::Pointer { target, ownership: Ownership::Owned }, _) => {
                self.deliver_vector(&self.layouts.get(target), offset, Ok(1.into()))
            }
            _ if self.part(offset, layout.bytes, None)? == Value::Undefined => Ok(()),
            (Shape::Pointer { ownership: Ownership::Raw, .. }, _) if is_sure => {
                self.raw_results.push(offset);
                Ok(())
            }
            _ => Err(REFUSED.into()),
        }
    }

    /// A value that picks the same variant as the tag at `offset` always does. No variant has one below `least`.
    fn known_tag(&mut self, ty: Scalar, offset: i64, least: Option<u64>) -> Lifted<Option<u64>> {
        let tag = self.part(offset, ty.bytes(), Some(ty))?;
        if let Value::Pointer(pointer) = &tag {
            return Ok((self.function.exprs.integer(pointer.is_null) == Some(0)).then_some(u64::MAX));
        }
        let tag = self.exactly(&tag, ty.unsigned())?;
        if let Some(value) = self.function.exprs.integer(tag) {
            return Ok(Some(value as u64));
        }
        // The capacity of a vector is also the tag of an enum around it, whose other variants have huge ones.
        let limit = self.max_size(ty);
        let is_capacity =
            least.is_some_and(|least| least > limit as u64) && self.function.exprs.polynomial(tag).is_some();
        if is_capacity {
            let capacity = self.exact(tag)?;
            self.require(&(&-&capacity + limit))?;
        }
        Ok(is_capacity.then_some(0))
    }

    fn deliver_number(&mut self, ty: Scalar, offset: i64, is_checked: bool) -> Lifted<()> {
        let ty = if ty == Scalar::Bool { Scalar::U8 } else { ty };
        let value = self.part(offset, ty.bytes(), Some(ty))?;
        if value != Value::Undefined {
            let (value, to) = (self.exactly(&value, ty)?, self.function.new_variable("the result", ty));
            self.function.results.push(Returned {
                array: to.array,
                offset,
                is_vector: false,
                aliases: Vec::new(),
                filled: None,
                checked: i64::from(is_checked).into(),
            });
            self.block.push(Statement::Assign(Assignment { to, value, declares: true }));
        }
        Ok(())
    }

    fn deliver_array(&mut self, ty: Scalar, offset: i64, bytes: i64) -> Lifted<()> {
        let length = Poly::from(bytes / ty.bytes());
        let array = self.function.new_array("the result", ty, Storage::Local, length.clone());
        let declaration = self.function.declaration(array);
        self.block.push(declaration);
        self.function.results.push(Returned {
            array,
            offset,
            is_vector: false,
            aliases: Vec::new(),
            filled: None,
            checked: length,
        });
        let start = self.address_in_result(offset)?;
        self.copy_to_array(array, &start, bytes)
    }

    /// Gives the vector whose pointer is at `offset` the capacity of its array, if it has grown.
    fn settle_capacity(&mut self, element: &Layout, offset: i64, capacity: i64, count: &Poly) -> Lifted<()> {
        let word = self.module.pointer_bytes;
        let Value::Pointer(Pointer { base: Base::Heap(number), .. }) = self.part(offset, word, None)? else {
            return Ok(());
        };
        let is_unknown = matches!(self.part(capacity, word, None)?, Value::Unknown(_));
        if element.bytes > 0 && (self.allocations[number].grows || is_unknown) {
            self.make_room(number, &(count * element.bytes))?;
            let room = self.resize(number, element.bytes)?;
            self.require(&(&room - count))?;
            let room = self.make(Op::Integer(room), &[], self.word());
            let at = self.address_in_result(capacity)?;
            self.write(&at, word, &Value::Number(room))?;
            self.allocations[number].grows = false;
        }
        Ok(())
    }

    /// The allocation to whose start the pointer at `offset` points. `None` if that is a mere number.
    fn heap_start(&mut self, offset: i64) -> Lifted<Option<usize>> {
        let Value::Pointer(pointer) = self.part(offset, self.module.pointer_bytes, None)? else { return Ok(None) };
        match (pointer.base, [pointer.offset, pointer.is_null].map(|it| self.function.exprs.integer(it))) {
            (Base::Heap(allocation), [Some(0), Some(0)]) => Ok(Some(allocation)),
            (Base::Stale(header), _) => {
                self.learnt.restoring.insert(header);
                Err(STALE.into())
            }
            _ => Err("it returns memory that it was given; change it in place through a `&mut`".into()),
        }
    }

    /// A vector whose `count` of elements only the loops know, by the offsets of its three words.
    fn deliver_filtered(
        &mut self,
        element: &Layout,
        [pointer, length, capacity]: [i64; 3],
        count: &Poly,
    ) -> Lifted<()> {
        let length = self.function.results.iter().rposition(|result| result.offset == length).ok_or(REFUSED)?;
        let most = Bounds::new(&[], &self.function.lower_bounds).upper(count).ok_or(REFUSED)?;
        self.deliver_vector(element, pointer, Ok(most))?;
        let vector = self.function.results.last_mut().filter(|result| result.is_vector).ok_or(REFUSED)?;
        let numbers = element.bytes / self.function.arrays[vector.array].element.bytes();
        vector.filled = Some(Filled { length, capacity, numbers });
        Ok(())
    }

    /// The memory that the pointer at `offset` owns. `count` of its elements are in use.
    fn deliver_vector(&mut self, element: &Layout, offset: i64, count: Lifted<Poly>) -> Lifted<()> {
        // An empty vector owns none.
        let Some(allocation) = self.heap_start(offset)? else { return self.deliver_number(self.word(), offset, false) };
        let ty = element.uniform().map(|ty| if ty == Scalar::Bool { Scalar::U8 } else { ty }).ok_or(REFUSED)?;
        self.note_type(self.allocations[allocation].site, Some(ty), true);
        let (allocation, count) = (&self.allocations[allocation], count?);
        let array = &self.function.arrays[allocation.array];
        // Generated code allocates it as a vector of its numbers, and the caller frees it as what it is.
        let is_alike = allocation.alignment == array.element.bytes()
            && floor(&allocation.bytes, &array.element.bytes().into()).is_some_and(|length| {
                [length.positive(), length.clone()].contains(&array.length)
                    && &length * array.element.bytes() == allocation.bytes
            });
        if !allocation.lasts
            || allocation.grows
            || !is_alike
            || !count.is_fixed()
            || self.function.is_result(allocation.array)
        {
            return Err("it returns a vector that only some calls make, or whose length comes from data; write to a `&mut` slice".into());
        }
        let checked = &count * (element.bytes / array.element.bytes());
        self.function.results.push(Returned {
            array: allocation.array,
            offset,
            is_vector: true,
            aliases: Vec::new(),
            filled: None,
            checked,
        });
        Ok(())
    }
}
