//! Makes values of operands, and converts, cuts and merges them.

use std::rc::Rc;

use tune_loops::Scalar;
use tune_loops::expr::{Expr, Op};

use super::reasons::{Lifted, unknown_global};
use super::state::{Base, LiftingPass, Part, Pointer, Value};
use crate::llvm::{Operand, Type, Typed};

/// Each access through a pointer that may point into several is made in all of them.
const MAX_BASES: usize = 8;
const ADDRESS_AS_NUMBER: &str = "it computes with an address or stores one; keep indices in place of references";

impl LiftingPass<'_> {
    /// The unsigned integer that is as wide as a pointer.
    pub(super) fn word(&self) -> Scalar {
        if self.module.pointer_bytes == 8 { Scalar::Usize } else { Scalar::U32 }
    }

    /// The type that an integer has until something says which sign it has.
    pub(super) fn integer_of(&self, bytes: i64) -> Option<Scalar> {
        match bytes {
            1 => Some(Scalar::U8),
            2 => Some(Scalar::I16),
            4 => Some(Scalar::I32),
            8 if self.module.pointer_bytes == 8 => Some(Scalar::Usize),
            8 => Some(Scalar::I64),
            _ => None,
        }
    }

    pub(super) fn scalar(&self, ty: &Type) -> Lifted<Scalar> {
        let scalar = match ty {
            Type::Integer(1) => Some(Scalar::Bool),
            Type::Integer(bits) if bits % 8 == 0 => self.integer_of((bits / 8).into()),
            Type::Float => Some(Scalar::F32),
            Type::Double => Some(Scalar::F64),
            Type::Pointer => Some(self.word()),
            _ => None,
        };
        scalar.ok_or_else(|| "it computes with a type other than `f32`, `f64` and integers of up to 64 bits".into())
    }

    pub(super) fn start_of(&mut self, base: Base) -> Value {
        let (word, exprs) = (self.word(), &mut self.function.exprs);
        Value::Pointer(Pointer { base, offset: exprs.whole(0, word), is_null: exprs.truth(false) })
    }

    pub(super) fn moved(&mut self, pointer: &Pointer, bytes: Expr) -> Pointer {
        let (word, bytes) = (self.word(), self.retyped(bytes, self.word()));
        let offset = match self.function.exprs.integer(bytes) {
            Some(0) => pointer.offset,
            _ => self.make(Op::Add, &[pointer.offset, bytes], word),
        };
        Pointer { offset, ..pointer.clone() }
    }

    pub(super) fn moved_by(&mut self, pointer: &Pointer, bytes: i64) -> Pointer {
        let bytes = self.function.exprs.whole(bytes.into(), self.word());
        self.moved(pointer, bytes)
    }

    pub(super) fn value(&mut self, ty: &Type, operand: &Operand) -> Lifted<Value> {
        Ok(match operand {
            Operand::Local(number) => self.values[*number].clone().ok_or("it uses a value that it has not computed")?,
            Operand::Integer(value) => match self.scalar(ty) {
                Ok(scalar) => Value::Number(self.function.exprs.whole(*value, scalar)),
                Err(_) => {
                    let byte = |at: i64| value >> (8 * at).min(127);
                    let bytes = (0..self.module.size(ty)).map(|at| self.function.exprs.whole(byte(at), Scalar::U8));
                    Value::Parts(bytes.map(|byte| Part { bytes: 1, value: Value::Number(byte) }).collect())
                }
            },
            Operand::Float(value) => Value::Number(self.function.exprs.float(*value, self.scalar(ty)?)),
            Operand::Zero => Value::Zero,
            Operand::Undefined => Value::Undefined,
            Operand::Global(name, offset) => {
                match self.module.constant(name).map(|it| self.start_of(Base::Constant(it.into()))) {
                    Some(Value::Pointer(start)) => Value::Pointer(self.moved_by(&start, *offset)),
                    _ => Value::Unknown(unknown_global(name).into()),
                }
            }
            Operand::Parts(parts) => {
                let values = parts.iter().map(|part| self.typed(part)).collect::<Lifted<Vec<_>>>()?;
                match ty {
                    Type::Vector(element, _) => self.vector(element, values),
                    _ => Value::Fields(values),
                }
            }
            Operand::Bytes(_) => Value::unknown("it uses a string as a number"),
        })
    }

    pub(super) fn typed(&mut self, (ty, operand): &Typed) -> Lifted<Value> {
        self.value(ty, operand)
    }

    pub(super) fn pointer(&mut self, value: Value) -> Lifted<Pointer> {
        match value {
            Value::Pointer(pointer) => Ok(pointer),
            Value::Unknown(reason) => Err(reason.to_string()),
            _ => Err("the tuner cannot tell what a pointer points to; pass that memory as a slice".into()),
        }
    }

    pub(super) fn vector(&self, element: &Type, lanes: Vec<Value>) -> Value {
        Value::Parts(lanes.into_iter().map(|value| Part { bytes: self.module.size(element), value }).collect())
    }

    /// A scalar has one lane.
    pub(super) fn lanes(&mut self, value: Value, ty: &Type) -> Vec<Value> {
        let Type::Vector(element, count) = ty else { return vec![value] };
        let bytes = self.module.size(element);
        (0..*count).map(|lane| self.bytes_of(&value, lane * bytes, bytes)).collect()
    }

    /// `value` as a number as wide as `ty`, and a float if that is one. An integer keeps its sign.
    pub(super) fn number(&mut self, value: &Value, ty: Scalar) -> Lifted<Expr> {
        match value {
            Value::Undefined | Value::Zero => Ok(self.function.exprs.whole(0, ty)),
            Value::Number(expr) if self.type_of(*expr).bytes() != ty.bytes() => Err("it misuses a type".into()),
            Value::Number(expr) if self.type_of(*expr).is_integer() && ty.is_integer() => Ok(*expr),
            Value::Number(expr) => Ok(self.retyped(*expr, ty)),
            Value::Parts(parts) => {
                let wide =
                    if ty.is_integer() { ty.unsigned() } else { self.integer_of(ty.bytes()).unwrap_or(ty).unsigned() };
                let (mut whole, mut offset) = (None, 0);
                for Part { bytes, value } in parts {
                    if !matches!(value, Value::Zero | Value::Undefined) {
                        let narrow = self.integer_of(*bytes).ok_or("it computes with part of a number")?.unsigned();
                        let part = self.exactly(value, narrow)?;
                        let (part, count) = (self.resized(part, wide), self.function.exprs.whole(8 * offset, wide));
                        let part = if offset == 0 { part } else { self.make(Op::Shl, &[part, count], wide) };
                        whole = Some(whole.map_or(part, |lower| self.make(Op::Or, &[lower, part], wide)));
                    }
                    offset += i128::from(*bytes);
                }
                self.number(&whole.map_or(Value::Zero, Value::Number), ty)
            }
            Value::Pointer(_) => Err(ADDRESS_AS_NUMBER.into()),
            Value::Fields(_) => Err("it misuses a type".into()),
            Value::Unknown(reason) => Err(reason.to_string()),
        }
    }

    /// `value` as a number of the type `ty`.
    pub(super) fn exactly(&mut self, value: &Value, ty: Scalar) -> Lifted<Expr> {
        let number = self.number(value, ty)?;
        Ok(self.retyped(number, ty))
    }

    /// The `length` bytes of `value` from `start` on.
    pub(super) fn bytes_of(&mut self, value: &Value, start: i64, length: i64) -> Value {
        match value {
            Value::Number(expr) if self.type_of(*expr).bytes() == length => value.clone(),
            Value::Number(expr) if self.integer_of(length).is_some() => self.extracted(*expr, start, length),
            Value::Number(_) => {
                let byte = |at: i64| Part { bytes: 1, value: self.bytes_of(value, start + at, 1) };
                Value::Parts((0..length).map(byte).collect())
            }
            Value::Pointer(_) if length == self.module.pointer_bytes => value.clone(),
            Value::Pointer(_) | Value::Fields(_) => Value::unknown(ADDRESS_AS_NUMBER),
            Value::Parts(parts) => {
                let (mut taken, mut offset) = (Vec::new(), 0);
                for part in parts {
                    let (from, to) = (start.max(offset), (start + length).min(offset + part.bytes));
                    if from < to {
                        match self.bytes_of(&part.value, from - offset, to - from) {
                            Value::Parts(inner) => taken.extend(inner),
                            value => taken.push(Part { bytes: to - from, value }),
                        }
                    }
                    offset += part.bytes;
                }
                Value::of_parts(taken)
            }
            Value::Undefined | Value::Zero | Value::Unknown(_) => value.clone(),
        }
    }

    /// `then` where `condition` holds, and `otherwise` elsewhere.
    pub(super) fn merged(&mut self, condition: Expr, then: &Value, otherwise: &Value) -> Value {
        let is_zero = |this: &Self, value: &Value| match value {
            Value::Number(expr) => this.function.exprs.integer(*expr) == Some(0),
            _ => *value == Value::Zero,
        };
        match (self.function.exprs.integer(condition), then, otherwise) {
            (Some(1), value, _) | (Some(_), _, value) => value.clone(),
            (_, value, Value::Undefined) | (_, Value::Undefined, value) => value.clone(),
            _ if then == otherwise => then.clone(),
            // An iterator's stale item is never used, which shows once the loop is counted.
            (_, pointer @ Value::Pointer(_), other @ (Value::Unknown(_) | Value::Number(_)))
            | (_, other @ (Value::Unknown(_) | Value::Number(_)), pointer @ Value::Pointer(_))
                if self.is_trying() && !is_zero(self, other) =>
            {
                pointer.clone()
            }
            // A vector without memory points nowhere, and nothing may be accessed through that.
            (_, memory @ Value::Pointer(Pointer { base: Base::Heap(_), .. }), &Value::Number(address))
            | (_, &Value::Number(address), memory @ Value::Pointer(Pointer { base: Base::Heap(_), .. }))
                if !self.serves_only_usual_calls()
                    && self.function.exprs.integer(address).is_some_and(|it| it != 0) =>
            {
                memory.clone()
            }
            (_, unknown @ Value::Unknown(_), _) | (_, _, unknown @ Value::Unknown(_)) => unknown.clone(),
            (_, Value::Pointer(a), Value::Pointer(b)) if a.base.all().len() + b.base.all().len() <= MAX_BASES => {
                Value::Pointer(Pointer {
                    base: if a.base == b.base {
                        a.base.clone()
                    } else {
                        Base::Either(condition, Rc::new([a.base.clone(), b.base.clone()]))
                    },
                    offset: self.select(condition, a.offset, b.offset),
                    is_null: self.select(condition, a.is_null, b.is_null),
                })
            }
            (_, Value::Pointer(pointer), null) if is_zero(self, null) => {
                let always = self.function.exprs.truth(true);
                Value::Pointer(Pointer { is_null: self.select(condition, pointer.is_null, always), ..pointer.clone() })
            }
            (_, null, Value::Pointer(_)) if is_zero(self, null) => {
                let opposite = self.not(condition);
                self.merged(opposite, otherwise, then)
            }
            (_, Value::Pointer(_), _) | (_, _, Value::Pointer(_)) => {
                Value::unknown("it chooses among many slices or references; choose an offset into one")
            }
            (_, Value::Fields(a), Value::Fields(b)) => {
                Value::Fields(a.iter().zip(b).map(|(a, b)| self.merged(condition, a, b)).collect())
            }
            (_, Value::Parts(parts), _) | (_, _, Value::Parts(parts)) => {
                let mut offset = 0;
                let mut part = |&Part { bytes, .. }: &Part| {
                    let [a, b] = [then, otherwise].map(|value| self.bytes_of(value, offset, bytes));
                    offset += bytes;
                    Part { bytes, value: self.merged(condition, &a, &b) }
                };
                Value::Parts(parts.iter().map(&mut part).collect())
            }
            (_, &Value::Number(sample), _) | (_, _, &Value::Number(sample)) => {
                let numbers =
                    [then, otherwise].map(|value| if let Value::Number(expr) = value { *expr } else { sample });
                let ty = self.common_type(&numbers);
                let chosen = self.exactly(then, ty).and_then(|a| Ok((a, self.exactly(otherwise, ty)?)));
                let chosen =
                    chosen.map(|(a, b)| self.select(condition, a, b)).and_then(|expr| self.checked_depth(expr));
                chosen.map_or_else(|reason| Value::unknown(&reason), Value::Number)
            }
            _ => Value::unknown("it misuses a type"),
        }
    }
}
