//! The arguments, and the parameters that the numbers and slices in them become.

use std::rc::Rc;

use tune_loops::Scalar;
use tune_loops::bounds::Bounds;
use tune_loops::expr::{Access, Expr, Op};
use tune_loops::ir::{Condition, Holder, Hop, Leaf, Parameter, ParameterId, ParameterType, Slice, Source, Storage};
use tune_loops::poly::{Poly, Symbol};

use super::polynomials::index_of;
use super::reasons::{Lifted, MISALIGNED, NESTED, RESIZED};
use super::state::{Base, Content, LiftingPass, Object, Slot, Value, WantedAccess};
use crate::layout::{Field, Layout, Ownership, Shape};

const MAX_LEAVES: usize = 64;
const MAX_PARAMETERS: usize = 256;
/// A tag up to this is a size, so that the entry check can depend on the variant.
const MAX_TAG: u64 = 1 << 16;
const OPAQUE: &str =
    "it reads a cell, a union, a packed struct, a trait object or a 128-bit integer; pass the numbers themselves";

/// The elements that lie side by side in `count` values of `layout`, and how many those are.
fn flattened(mut layout: &Rc<Layout>, mut count: Poly) -> (&Rc<Layout>, Poly) {
    loop {
        (layout, count) = match &layout.shape {
            Shape::Array(element, length) => (element, &count * *length),
            Shape::Struct(fields) if fields.len() == 1 && fields[0].layout.bytes == layout.bytes => {
                (&fields[0].layout, count)
            }
            _ => return (layout, count),
        };
    }
}

impl LiftingPass<'_> {
    /// An argument that the harness can make up is a parameter even if it is not used.
    pub(super) fn argument(&mut self, position: usize, name: &str, layout: Rc<Layout>) -> Lifted<usize> {
        let source =
            Source { argument: position, name: name.to_owned(), route: Vec::new(), is_whole: true, is_tag: false };
        let mut object = Object { source, layout, is_unique: true, is_writable: false };
        self.objects.push(object.clone());
        let number = self.objects.len() - 1;
        if let Shape::Pointer { target, ownership: ownership @ (Ownership::Shared | Ownership::Borrowed) } =
            object.layout.shape
        {
            object = self.followed(&object, target, ownership);
        }
        if self.is_whole(&object) {
            self.leaf_slot(&object, 0, WantedAccess { bytes: 1, ty: None, is_write: false })?;
        }
        Ok(number)
    }

    fn is_whole(&self, Object { source, layout, .. }: &Object) -> bool {
        source.is_whole
            && match &layout.shape {
                Shape::Number(_) => true,
                Shape::Array(element, _) => element.is_plain(),
                Shape::Slice { element, ownership, is_vector, .. } => {
                    let is_borrowed = if source.route.is_empty() { *ownership != Ownership::Owned } else { *is_vector };
                    is_borrowed && self.layouts.get(*element).is_plain()
                }
                _ => false,
            }
    }

    fn followed(&self, pointer: &Object, target: u32, ownership: Ownership) -> Object {
        let is_unique = pointer.is_unique && ownership != Ownership::Shared;
        let mut object =
            Object { is_unique, is_writable: is_unique, ..pointer.hop(Hop::Follow, "", &self.layouts.get(target)) };
        object.source.is_whole = pointer.source.route.is_empty() && ownership != Ownership::Owned;
        object
    }

    /// The least that `offset` can be on this path. Under `if i >= 4`, `field[i - 4]` is no byte of the field before.
    fn lowest(&mut self, offset: &Poly) -> i64 {
        let least = offset.constant().or_else(|| {
            let facts = self.facts();
            let mut bounds = Bounds::new(&self.axes, &self.function.lower_bounds);
            let anywhere = bounds.lower(offset).and_then(|least| least.constant());
            bounds.facts = facts;
            anywhere.max(bounds.lower(offset).and_then(|least| least.constant()))
        });
        least.unwrap_or(offset.constant_term())
    }

    pub(super) fn object_slot(&mut self, object: usize, offset: &Poly, wanted: WantedAccess) -> Lifted<Slot> {
        let (mut object, mut offset) = (self.objects[object].clone(), offset.clone());
        loop {
            let (layout, lowest) = (object.layout.clone(), self.lowest(&offset));
            let field = match &layout.shape {
                Shape::Struct(fields) => match fields.iter().find(|field| field.contains(lowest)) {
                    Some(field) => field,
                    None => return padding(fields, &layout, &offset),
                },
                Shape::Enum { tag, variants } if tag.contains(lowest) && offset.constant().is_some() => {
                    return self.tag_slot(&object, tag, variants, lowest - tag.offset);
                }
                Shape::Enum { tag, variants } => match variant_at(tag, variants, lowest) {
                    Ok(Some((hop, name, field))) => {
                        object = Object { is_writable: false, ..object.hop(hop, name, &layout) };
                        field
                    }
                    Ok(None) if offset.constant().is_some() => return Ok(Slot::of(Content::Padding, 1)),
                    _ => return Ok(Slot::of(Content::Value(Value::unknown(NESTED)), 1)),
                },
                Shape::Array(element, count)
                    if offset.constant().is_some() && self.is_header(&object, element, wanted) =>
                {
                    self.header_lengths.insert(object.source.name.clone(), *count);
                    let position = lowest.div_euclid(element.bytes).clamp(0, count - 1);
                    &Field { name: position.to_string(), offset: position * element.bytes, layout: element.clone() }
                }
                Shape::Array(..) => {
                    let parameter = self.inline(&object, wanted)?;
                    return self.slice_slot(parameter, &offset, wanted);
                }
                _ if offset.constant().is_some_and(|offset| (0..layout.bytes).contains(&offset)) => {
                    return self.leaf_slot(&object, lowest, wanted);
                }
                _ => return Err(MISALIGNED.into()),
            };
            (object, offset) = (object.field(field), &offset + -field.offset);
        }
    }

    /// Whether the elements of an array in a struct are sizes or slices, as the shape of an `ndarray` is.
    fn is_header(&self, array: &Object, element: &Layout, wanted: WantedAccess) -> bool {
        let is_size =
            matches!(element.shape, Shape::Number(ty) if ty.is_integer() && ty.bytes() == self.module.pointer_bytes);
        let is_written = wanted.is_write || self.learnt.written.contains(&array.source.name);
        (is_size && !is_written && !self.is_whole(array)) || (!element.is_plain() && element.uniform().is_none())
    }

    /// What lies `skip` bytes into a number, a pointer or the header of a slice.
    pub(super) fn leaf_slot(&mut self, object: &Object, skip: i64, wanted: WantedAccess) -> Lifted<Slot> {
        let (layout, word) = (object.layout.clone(), self.module.pointer_bytes);
        let is_memory = wanted.is_write
            || self.learnt.written.contains(&object.source.name)
            || (self.is_whole(object) && !object.source.route.is_empty());
        let value = match layout.shape {
            Shape::Number(ty) | Shape::Code(ty) if !is_memory => {
                let is_size =
                    layout.is_size || matches!(layout.shape, Shape::Code(ty) if ty.bytes() == 1 && !ty.is_signed());
                let value = self.number_parameter(object, ty, is_size)?;
                Value::Number(if ty == Scalar::Bool { self.make(Op::Cast, &[value], Scalar::U8) } else { value })
            }
            Shape::Number(_) | Shape::Code(_) | Shape::Array(..) => {
                let parameter = self.inline(object, wanted)?;
                return self.slice_slot(parameter, &skip.into(), wanted);
            }
            Shape::Pointer { target, ownership: Ownership::Raw } => {
                let parameter =
                    self.slice_parameter(object, Holder::Raw(Vec::new()), self.layouts.get(target), true)?;
                self.start_of(Base::Slice(parameter))
            }
            Shape::Pointer { target, ownership } => {
                let target = self.followed(object, target, ownership);
                let known = self.objects.iter().position(|known| known.source == target.source);
                if known.is_none() {
                    self.objects.push(target);
                }
                self.start_of(Base::Object(known.unwrap_or(self.objects.len() - 1)))
            }
            Shape::Slice { element, ownership, is_vector, pointer, length } => {
                let is_writable = object.is_unique && ownership != Ownership::Shared;
                let parameter = self.slice_parameter(
                    object,
                    Holder::Slice { pointer, length, is_vector },
                    self.layouts.get(element),
                    is_writable,
                )?;
                let value = match skip - skip % word {
                    offset if offset == pointer => self.start_of(Base::Slice(parameter)),
                    offset if offset == length => {
                        Value::Number(self.make(Op::Integer(Symbol::Size(parameter).into()), &[], self.word()))
                    }
                    _ => Value::unknown(RESIZED),
                };
                return Ok(Slot { content: Content::Value(value), bytes: word, skip: skip % word });
            }
            Shape::Cursor { element, ownership, start, end } if self.layouts.get(element).bytes > 0 => {
                let (element, is_writable) =
                    (self.layouts.get(element), object.is_unique && ownership != Ownership::Shared);
                let (bytes, is_end) = (element.bytes, skip - skip % word == end);
                let parameter =
                    self.slice_parameter(object, Holder::Cursor { start, end, bytes }, element, is_writable)?;
                let offset = &Poly::from(Symbol::Size(parameter)) * if is_end { bytes } else { 0 };
                let (first, offset) =
                    (self.start_of(Base::Slice(parameter)), self.make(Op::Integer(offset), &[], self.word()));
                let first = self.pointer(first)?;
                let value = Value::Pointer(self.moved(&first, offset));
                return Ok(Slot { content: Content::Value(value), bytes: word, skip: skip % word });
            }
            _ => Value::unknown(OPAQUE),
        };
        Ok(Slot { content: Content::Value(value), bytes: layout.bytes, skip })
    }

    /// The size of the elements that a copy of `bytes` moves, and their type if they are all numbers of one.
    pub(super) fn unit_of(&self, element: &Rc<Layout>, bytes: &Poly) -> Option<(i64, Option<Scalar>)> {
        let (mut layout, _) = flattened(element, 1.into());
        // A copy may also fill an array within an element.
        while let Shape::Struct(fields) = &layout.shape
            && let Some(field) = fields.iter().find(|field| bytes.constant() == Some(field.layout.bytes))
        {
            layout = flattened(&field.layout, 1.into()).0;
        }
        let is_whole = layout.bytes > 0 && bytes.terms().all(|(_, by)| by % layout.bytes == 0);
        is_whole.then(|| (layout.bytes, layout.uniform()))
    }

    /// [`Self::unit_of`] for the array of an object in which `offset` lies.
    pub(super) fn unit_in_object(&self, object: usize, offset: Expr, bytes: &Poly) -> Option<(i64, Option<Scalar>)> {
        let (mut layout, mut offset) =
            (&self.objects[object].layout, self.function.exprs.polynomial(offset)?.constant_term());
        while let Shape::Struct(fields) = &layout.shape {
            let field = fields.iter().find(|field| field.contains(offset))?;
            (layout, offset) = (&field.layout, offset - field.offset);
        }
        let is_inside = matches!(layout.shape, Shape::Array(..))
            && bytes.constant().is_none_or(|bytes| offset + bytes <= layout.bytes);
        is_inside.then(|| self.unit_of(layout, bytes)).flatten()
    }

    fn tag_slot(&mut self, object: &Object, tag: &Field, variants: &[(Option<u64>, Field)], skip: i64) -> Lifted<Slot> {
        let ty = tag.layout.uniform().ok_or(MISALIGNED)?;
        let is_small = variants.iter().all(|(value, _)| value.is_some_and(|value| value <= MAX_TAG));
        let mut own = object.hop(Hop::Offset(tag.offset), "", &tag.layout);
        own.source.is_tag = true;
        let value = match variants {
            // The tag of an `Option` of a reference or a vector lies in a field of `Some`.
            [(Some(absent), _), (None, present)] | [(None, present), (Some(absent), _)] => {
                let hop = Hop::Variant { offset: tag.offset, ty, values: vec![*absent], is_negated: true };
                let variant = Object { is_writable: false, ..object.hop(hop, &present.name, &present.layout) };
                let is_present = self.number_parameter(&variant, Scalar::Bool, true)?;
                self.objects.push(variant);
                let wanted = WantedAccess { bytes: ty.bytes(), ty: Some(ty), is_write: false };
                let payload = match self.object_slot(self.objects.len() - 1, &tag.offset.into(), wanted)?.content {
                    Content::Value(pointer @ Value::Pointer(_)) => pointer,
                    _ => Value::Number(self.number_parameter(&own, ty, false)?),
                };
                let absent = Value::Number(self.function.exprs.whole((*absent).into(), ty));
                self.merged(is_present, &payload, &absent)
            }
            _ => Value::Number(self.number_parameter(&own, ty, is_small)?),
        };
        Ok(Slot { content: Content::Value(value), bytes: ty.bytes(), skip })
    }

    fn add_parameter(&mut self, object: &Object, ty: ParameterType) -> Lifted<ParameterId> {
        if self.function.parameters.len() == MAX_PARAMETERS {
            return Err(format!(
                "it reads more than the limit of {MAX_PARAMETERS} numbers and slices from its arguments"
            ));
        }
        let is_tag = object.source.is_tag || matches!(object.layout.shape, Shape::Code(_));
        let source = Source { is_whole: self.is_whole(object), is_tag, ..object.source.clone() };
        Ok(self.function.parameters.push(Parameter { source, ty }))
    }

    fn known_parameter(&self, object: &Object, is_slice: bool) -> Option<ParameterId> {
        let is_same = |known: &Parameter| {
            (known.source.argument, &known.source.route, known.slice().is_some())
                == (object.source.argument, &object.source.route, is_slice)
        };
        self.function.parameters.find(is_same)
    }

    pub(super) fn number_parameter(&mut self, object: &Object, ty: Scalar, is_size: bool) -> Lifted<Expr> {
        let number = match self.known_parameter(object, false) {
            Some(number) => number,
            None => self.add_parameter(object, ParameterType::Number { ty, is_size })?,
        };
        let size = Poly::from(Symbol::Size(number));
        let op = match ty {
            Scalar::Bool => Op::Holds(&size + -1),
            _ if is_size => Op::Integer(size),
            _ => Op::Parameter(number),
        };
        Ok(self.make(op, &[], ty))
    }

    /// A number or an array that lies in the object itself, as a slice of fixed length.
    fn inline(&mut self, object: &Object, wanted: WantedAccess) -> Lifted<ParameterId> {
        let (element, count) = match &object.layout.shape {
            Shape::Array(element, count) => (element.clone(), *count),
            _ => (object.layout.clone(), 1),
        };
        if wanted.is_write && !object.is_writable {
            return Err("it changes an enum that it was given; do that outside".into());
        }
        let is_new = self.known_parameter(object, true).is_none();
        let parameter = self.slice_parameter(object, Holder::Inline(count), element, object.is_writable)?;
        let length = Poly::from(Symbol::Size(parameter));
        if is_new {
            self.function.assume([&length + -count, &-&length + count].map(Condition::NotNegative));
        }
        Ok(parameter)
    }

    pub(super) fn slice_parameter(
        &mut self,
        object: &Object,
        holder: Holder,
        element: Rc<Layout>,
        is_writable: bool,
    ) -> Lifted<ParameterId> {
        if let Some(number) = self.known_parameter(object, true) {
            return Ok(number);
        }
        let (number, name, mut found) = (self.function.parameters.next_id(), &object.source.name, Vec::new());
        leaves(&element, name.clone(), 0, &[], &mut found);
        found.retain(|leaf| element.bytes % leaf.1.bytes() == 0);
        let mut leaves = Vec::new();
        for (name, ty, offset, shape) in found.into_iter().take(MAX_LEAVES) {
            let shape: Vec<_> = shape.into_iter().map(|(bytes, count)| (bytes / ty.bytes(), count)).collect();
            let (step, span) =
                (element.bytes / ty.bytes(), shape.iter().map(|(by, count)| by * (count - 1)).sum::<i64>());
            let length = &(&(&Poly::from(Symbol::Size(number)) + -1) * step) + (span + 1);
            leaves.push(Leaf {
                array: self.function.new_array(&name, ty, Storage::Input(number), length),
                offset,
                shape,
            });
        }
        let is_written = self.learnt.written.contains(name);
        let slice = Slice { holder, is_written, bytes: element.bytes, alignment: element.alignment, leaves };
        self.elements.insert(number, (element, is_writable));
        self.add_parameter(object, ParameterType::Slice(slice))
    }

    pub(super) fn slice_slot(&mut self, parameter: ParameterId, offset: &Poly, wanted: WantedAccess) -> Lifted<Slot> {
        let (element, is_writable) = self.elements[&parameter].clone();
        let Parameter { source, ty: ParameterType::Slice(slice) } = &mut self.function.parameters[parameter] else {
            unreachable!("it has elements")
        };
        if wanted.is_write && !slice.leaves.is_empty() {
            if !is_writable {
                return Err("it writes through a shared reference".into());
            }
            slice.is_written = true;
            self.learnt.written.insert(source.name.clone());
        }
        let slice = slice.clone();
        let count =
            if let Holder::Inline(count) = slice.holder { count.into() } else { Poly::from(Symbol::Size(parameter)) };
        let (mut part, mut rest, mut start, mut margins) = (flattened(&element, count), offset.clone(), 0, Vec::new());
        let skip = loop {
            let (layout, count) = &part;
            if layout.bytes == 0 {
                return Err(MISALIGNED.into());
            }
            let inner = rest.only(|symbols| {
                symbols.is_empty() || rest.terms().any(|(known, by)| known == symbols && by % layout.bytes != 0)
            });
            let whole = self.lowest(&inner).div_euclid(layout.bytes);
            let index = &index_of(&(&rest - &inner), layout.bytes)?.0 + whole;
            rest = &inner + -(whole * layout.bytes);
            margins.extend([&(count - &index) + -1, index]);
            match (&layout.shape, rest.constant()) {
                (Shape::Number(_) | Shape::Code(_), Some(skip)) => break skip,
                (Shape::Number(_) | Shape::Code(_), None) => return Err(MISALIGNED.into()),
                (Shape::Struct(fields), _) => {
                    let lowest = self.lowest(&rest);
                    let Some(field) = fields.iter().find(|field| field.contains(lowest)) else {
                        return padding(fields, layout, &rest);
                    };
                    (rest, start) = (&rest + -field.offset, start + field.offset);
                    part = flattened(&field.layout, 1.into());
                }
                (Shape::Slice { .. }, Some(skip)) => return self.row_slot(parameter, offset, layout, skip, wanted),
                (Shape::Opaque, _) => {
                    return Ok(Slot::of(Content::Value(Value::unknown(OPAQUE)), layout.bytes.min(wanted.bytes)));
                }
                _ => return Ok(Slot::of(Content::Value(Value::unknown(NESTED)), layout.bytes.min(wanted.bytes))),
            }
        };
        let leaf = slice.leaves.iter().find(|leaf| leaf.offset == start);
        let array = leaf
            .ok_or_else(|| format!("its elements pass the limit of {MAX_LEAVES} fields; pass those that it needs"))?
            .array;
        let (index, _) = index_of(&(offset + -(start + skip)), self.function.arrays[array].element.bytes())?;
        if let Holder::Raw(_) = slice.holder {
            self.reach_raw(parameter, offset, &index)?;
            margins.remove(0);
        }
        self.bounded(Access { array, index }, &margins, skip)
    }

    /// Nothing says how much memory lies behind a raw pointer, so generated code may touch only what the body does.
    fn reach_raw(&mut self, parameter: ParameterId, offset: &Poly, index: &Poly) -> Lifted<()> {
        if self.is_trying() {
            return Ok(());
        }
        let is_reached = self.axes.iter().all(|axis| self.function.is_sure(&axis.extent) || index.moves_with(axis.id));
        let end = Bounds::new(&self.axes, &self.function.lower_bounds)
            .upper(offset)
            .filter(|end| end.is_fixed() && !offset.has_data());
        let is_reached = is_reached && self.state.conditions.is_empty() && !self.may_break();
        let ParameterType::Slice(Slice { holder: Holder::Raw(ends), .. }) = &mut self.function.parameters[parameter].ty
        else {
            unreachable!("it is raw")
        };
        match end {
            Some(end) if is_reached => {
                if !ends.contains(&end) {
                    ends.push(end);
                }
                Ok(())
            }
            Some(_) => Err("only some turns go through a raw pointer, so vectors cannot; move the access out of the `if`, or use a slice".into()),
            None => Err("it indexes a raw pointer by data; use a slice".into()),
        }
    }
}

/// The bytes from `offset` to the next of `fields`.
fn padding(fields: &[Field], layout: &Layout, offset: &Poly) -> Lifted<Slot> {
    let offset = offset.constant().filter(|offset| (0..layout.bytes).contains(offset)).ok_or(MISALIGNED)?;
    let end = fields.iter().map(|field| field.offset).filter(|&start| start > offset).min().unwrap_or(layout.bytes);
    Ok(Slot::of(Content::Padding, end - offset))
}

/// The field at `offset`, with the test for the variants that have it. It is an error if others have something else there.
fn variant_at<'a>(
    tag: &Field,
    variants: &'a [(Option<u64>, Field)],
    offset: i64,
) -> Result<Option<(Hop, &'a str, &'a Field)>, ()> {
    let fields = |variant: &'a Field| match &variant.layout.shape {
        Shape::Struct(fields) => Ok(&fields[..]),
        _ => Err(()),
    };
    let all = variants
        .iter()
        .map(|(value, variant)| Ok((*value, &*variant.name, fields(variant)?)))
        .collect::<Result<Vec<_>, ()>>()?;
    let Some((name, field)) =
        all.iter().find_map(|(_, name, fields)| Some((*name, fields.iter().find(|field| field.contains(offset))?)))
    else {
        return Ok(None);
    };
    let (mut having, mut lacking) = (Vec::new(), Vec::new());
    for (value, _, fields) in all {
        match fields.iter().find(|other| other.contains(field.offset) || field.contains(other.offset)) {
            Some(other) if (other.offset, &other.layout) == (field.offset, &field.layout) => having.push(value),
            Some(_) => return Err(()),
            None => lacking.push(value),
        }
    }
    let is_negated = having.contains(&None);
    let values = if is_negated { lacking } else { having }.into_iter().flatten().collect();
    Ok(Some((
        Hop::Variant { offset: tag.offset, ty: tag.layout.uniform().ok_or(())?, values, is_negated },
        name,
        field,
    )))
}

/// A name, a type, the offset of the first number, and the stride in bytes and the length of each array around it.
type FoundLeaf = (String, Scalar, i64, Vec<(i64, i64)>);

fn leaves(layout: &Layout, name: String, offset: i64, shape: &[(i64, i64)], found: &mut Vec<FoundLeaf>) {
    match &layout.shape {
        _ if found.len() > MAX_LEAVES => {}
        Shape::Number(ty) | Shape::Code(ty) => found.push((name, *ty, offset, shape.to_vec())),
        Shape::Array(element, count) => {
            leaves(element, name, offset, &[shape, &[(element.bytes, *count)]].concat(), found)
        }
        Shape::Struct(fields) => {
            for field in fields {
                leaves(&field.layout, format!("{name}.{}", field.name), offset + field.offset, shape, found);
            }
        }
        _ => {}
    }
}
