//! References that a loop picks among, as `iter().max()` does. It carries the number behind each instead.
//!
//! ```text
//! for i { if x[i] > *best { best = &x[i] } }    →    for i { if x[i] > best { best = x[i] } }
//! ```

use tune_loops::Scalar;
use tune_loops::expr::Expr;

use super::reasons::Lifted;
use super::state::{Base, CarriedValue, Edge, LiftingPass, Motion, Value};
use crate::layout::Shape;

impl LiftingPass<'_> {
    /// The type of the numbers in `base`, if they never change.
    fn referent_type(&self, base: &Base) -> Option<Scalar> {
        match base {
            Base::Referent(value) => Some(self.type_of(*value)),
            Base::Either(_, bases) => {
                self.referent_type(&bases[0]).filter(|&ty| self.referent_type(&bases[1]) == Some(ty))
            }
            Base::Slice(parameter) => {
                match (&self.elements[parameter].0.shape, self.function.parameters[*parameter].slice()?) {
                    (&Shape::Number(ty), slice) if !slice.is_written && ty != Scalar::Bool => Some(ty),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Makes data of each pointer to such a number whose motion is not known.
    pub(super) fn carry_referents(&self, carried: &mut [CarriedValue]) {
        for one in carried.iter_mut().filter(|one| matches!(one.motion, Motion::Lost(_))) {
            let Value::Pointer(first) = &one.first else { continue };
            if let Some(ty) = self.referent_type(&first.base) {
                (one.motion, one.ty) = (Motion::Data, ty);
            }
        }
    }

    /// What the variable of `one` holds for `value`.
    pub(super) fn as_variable(&mut self, one: &CarriedValue, value: &Value) -> Lifted<Value> {
        if !matches!(one.first, Value::Pointer(_)) {
            return Ok(value.clone());
        }
        let pointer = self.pointer(value.clone())?;
        let is_null = self.decided(pointer.is_null);
        if self.referent_type(&pointer.base) != Some(one.ty) || self.function.exprs.integer(is_null) != Some(0) {
            return Err("a loop picks among references; keep the number or its index".into());
        }
        self.read(&pointer, one.ty.bytes(), Some(one.ty))
    }

    /// Replaces each such pointer in `next` with its number. `end` is the edge that leaves a loop which tests last.
    pub(super) fn hand_on_referents(
        &mut self,
        carried: &[CarriedValue],
        next: &mut [Value],
        mut end: Option<&mut Edge>,
    ) -> Lifted<()> {
        // The last turn sets the variables too, though it does not go round.
        let latch = end.as_ref().map(|edge| std::mem::replace(&mut self.state, edge.state.clone()));
        let is_referent = |one: &CarriedValue| one.motion == Motion::Data && matches!(one.first, Value::Pointer(_));
        for (one, next) in carried.iter().zip(next).filter(|(one, _)| is_referent(one)) {
            let value = self.as_variable(one, next)?;
            let number = self.exactly(&value, one.ty)?;
            let referent = self.of_variable(one, number);
            end.iter_mut()
                .flat_map(|edge| &mut edge.values)
                .filter(|it| *it == next)
                .for_each(|it| *it = referent.clone());
            *next = Value::Number(number);
        }
        if let Some(latch) = latch {
            self.state = latch;
        }
        Ok(())
    }

    /// The value of `one` where its variable holds `number`.
    pub(super) fn of_variable(&mut self, one: &CarriedValue, number: Expr) -> Value {
        match one.first {
            Value::Pointer(_) => self.start_of(Base::Referent(number)),
            _ => Value::Number(number),
        }
    }
}
