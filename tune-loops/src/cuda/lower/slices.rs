//! Indexing, and the methods of slices, arrays and vectors.

use std::rc::Rc;

use quote::ToTokens;
use tune_syntax::RUNTIME;

use super::inference::{BOOL, USIZE};
use super::iterators::{Sequence, Source};
use super::value::{Number, Run, Value};
use super::{Lowered, Lowering};
use crate::expr::Op;
use crate::ir::{Holder, Storage, has_effects};
use crate::poly::Poly;
use crate::scalar::Scalar;

/// Whether this method of slices takes `&mut self`.
pub(super) fn borrows_mutably(method: &str) -> bool {
    method.ends_with("_mut")
        || ["as_mut_slice", "fill", "copy_from_slice", "clone_from_slice", "swap", "swap_with_slice"].contains(&method)
}

impl Lowering<'_> {
    pub(super) fn size(&mut self, value: Poly) -> Value {
        Value::Number(Number { value: self.function.exprs.make(Op::Integer(value), &[], Scalar::Usize), kind: USIZE })
    }

    pub(super) fn length(value: &Value) -> Option<Poly> {
        match value.clone().target() {
            Value::Run(Run { length, .. }) | Value::Repeat(_, length) => Some(length),
            Value::List(elements) => Some((elements.len() as i64).into()),
            _ => None,
        }
    }

    /// `of[index]`, where `index` is a number or a range.
    pub(super) fn index(&mut self, of: Value, index: Value, at: &dyn ToTokens) -> Lowered<Value> {
        let Value::Range(start, end, is_closed) = index else {
            let number = self.number_of(index, at)?;
            self.learnt.inference.unify(number.kind, USIZE);
            // The checks below cover a polynomial's own.
            let index = self.function.exprs.polynomial(number.value).unwrap_or_else(|| self.affine(number.value));
            return self.element(of, &index, at);
        };
        let run = self.run(of, at)?;
        let mut position =
            |bound: Option<Number>| bound.map(|bound| self.position_of(Value::Number(bound), at)).transpose();
        let (start, end) = (position(start)?.unwrap_or_default(), position(end)?);
        let end = end.map_or(run.length.clone(), |end| &end + i64::from(is_closed));
        Ok(Value::Run(self.subslice(&run, &start, &end)))
    }

    fn subslice(&mut self, run: &Run, start: &Poly, end: &Poly) -> Run {
        for margin in [start, &(end - start), &(&run.length - end)] {
            self.require(margin, &run.arrays());
        }
        run.part(start, end - start)
    }

    pub(super) fn element(&mut self, of: Value, index: &Poly, at: &dyn ToTokens) -> Lowered<Value> {
        if let (Value::List(elements), Some(position)) = (of.clone().target(), index.constant())
            && let Some(element) = usize::try_from(position).ok().and_then(|position| elements.get(position))
        {
            return Ok(element.clone());
        }
        let run = self.run(of, at)?;
        self.require(index, &run.arrays());
        self.require(&(&(&run.length - index) + -1), &run.arrays());
        Ok(run.at(index))
    }

    pub(super) fn swap(&mut self, a: Value, b: Value, at: &dyn ToTokens) -> Lowered<Value> {
        if let (Value::Run(a), Value::Run(b)) = (&a, &b) {
            self.require_equal(&a.length, &b.length, &[a.arrays(), b.arrays()].concat());
            self.repeat("i", a.length.clone(), None, at, &mut |this, index| {
                this.swap(a.at(index), b.at(index), at).map(drop)
            })?;
            return Ok(Value::UNIT);
        }
        let swapped = self.load(Value::tuple([b.clone(), a.clone()]), at)?;
        self.assign(Value::tuple([a, b]), swapped, at).map(|()| Value::UNIT)
    }

    /// A trait of the user's can take over `len` on a `&mut` slice, so the program confirms that none has.
    fn confirm_length(&mut self, of: &Value) {
        let Some(&array) = of.clone().target().arrays().first() else { return };
        if let Storage::Input(number) = self.function.arrays[array].storage
            && let parameter = &self.function.parameters[number]
            && parameter.is_argument()
            && parameter.slice().is_some_and(|slice| matches!(slice.holder, Holder::Slice { .. }))
        {
            let name = &parameter.source.name;
            self.assumed.insert(format!("{RUNTIME}::types::is_same({name}.len(), <[_]>::len({name}))"));
        }
    }

    /// `None` if it is no method that a kernel may call.
    pub(super) fn slice_method(
        &mut self,
        of: Value,
        name: &str,
        arguments: &[Value],
        at: &dyn ToTokens,
    ) -> Lowered<Option<Value>> {
        let length = Self::length(&of).unwrap_or_default();
        let name = name.strip_suffix("_mut").unwrap_or(name);
        Ok(Some(match (name, arguments) {
            ("len", []) => {
                self.confirm_length(&of);
                self.size(length)
            }
            ("is_empty", []) => Value::Number(Number { value: self.logic(Op::Holds(-&length), &[]), kind: BOOL }),
            ("iter", []) => Value::Sequence(self.sequence(of.target().borrowed(), at)?),
            ("into_iter", []) => {
                let of = self.load(of, at)?;
                Value::Sequence(self.sequence(of, at)?)
            }
            ("as_slice" | "as_mut_slice" | "as_ref" | "as", []) => of.target().borrowed(),
            ("get_unchecked", [index]) => self.index(of, index.clone(), at)?.borrowed(),
            ("first" | "last", []) => {
                let index = if name == "first" { 0.into() } else { &length + -1 };
                Value::Present(Box::new(self.element(of, &index, at)?.borrowed()))
            }
            ("to_vec" | "to_owned" | "clone", []) => {
                let source = self.run(of, at)?;
                let is_copied = name != "to_vec" && source.is_copied;
                self.function.allocates |= !is_copied;
                Value::Run(Run { is_copied, ..self.copy(source, at)? })
            }
            ("fill", [value]) => {
                self.has_loop = true;
                self.write(of.target(), Value::Repeat(Box::new(value.clone()), length), false, at)?;
                Value::UNIT
            }
            ("copy_from_slice" | "clone_from_slice", [from]) => {
                self.has_loop = true;
                self.assign(of.target(), from.clone().target(), at)?;
                Value::UNIT
            }
            ("swap_with_slice", [other]) => self.swap(of.target(), other.clone().target(), at)?,
            ("swap", [a, b]) => {
                let [a, b] = [a, b].map(|index| self.index(of.clone(), index.clone(), at));
                self.swap(a?, b?, at)?
            }
            ("split_at", [middle]) => {
                let (run, middle) = (self.run(of, at)?, self.position_of(middle.clone(), at)?);
                Value::tuple(
                    [(&0.into(), &middle), (&middle, &length)]
                        .map(|(start, end)| Value::Run(self.subslice(&run, start, end)).borrowed()),
                )
            }
            ("as_flattened", []) => {
                let Value::Run(inner) = *self.run(of, at)?.first else { return Ok(None) };
                Value::Run(Run { length: &length * &inner.length, is_copied: false, ..inner }).borrowed()
            }
            ("chunks" | "chunks_exact" | "windows", [size]) => {
                let (run, size) = (self.run(of, at)?, self.position_of(size.clone(), at)?);
                self.require(&(&size + -1), &run.arrays());
                let (step, count) = match name {
                    "chunks" => (size.clone(), (&(&length + &size) + -1).quotient(&size)),
                    "chunks_exact" => (size.clone(), length.quotient(&size)),
                    _ => (1.into(), &(&length - &size) + 1),
                };
                // All chunks are taken to be whole, which makes their loops rectangular.
                if name == "chunks" && size.constant().is_none() {
                    self.require(&-&length.remainder(&size), &[]);
                }
                let is_ragged = name == "chunks" && size.constant().is_some() && !length.remainder(&size).is_zero();
                let count = if name == "chunks" && !is_ragged { length.quotient(&size) } else { count };
                Value::Sequence(Rc::new(Sequence {
                    count: Some(count),
                    source: Source::Chunks { run, size, step, is_ragged },
                }))
            }
            ("map", [function]) => {
                let Some(count) = length.constant().filter(|count| *count <= 64) else { return Ok(None) };
                let mut element = |position: i64| self.element(of.clone(), &position.into(), at);
                let elements = (0..count).map(&mut element).collect::<Lowered<Vec<_>>>()?;
                // The array is taken by value, so the closure may assign to the one that it came from.
                let elements = elements.into_iter().map(|it| self.load(it, at)).collect::<Lowered<Vec<_>>>()?;
                let mark = self.block.len();
                let mapped = |element| {
                    let element = if has_effects(&self.block[mark..]) { self.hold(element, mark) } else { element };
                    let value = self.invoke(function, vec![element], at)?;
                    Ok(self.settle("an element", value))
                };
                Value::List(elements.into_iter().map(mapped).collect::<Lowered<_>>()?)
            }
            _ => return Ok(None),
        }))
    }
}
