//! Loads and stores. Each is cut into the numbers that the memory holds there.

use tune_loops::Scalar;
use tune_loops::expr::{Access, Expr, Op};
use tune_loops::ir::{ArrayId, Assignment, Guard, Statement, Storage};
use tune_loops::poly::{Poly, Symbol};

use super::polynomials::index_of;
use super::reasons::{Lifted, MISALIGNED, STALE};
use super::state::{Base, Content, Edge, LiftingPass, Part, PathState, Pointer, Slot, Value, WantedAccess};
use crate::llvm::{Operand, Type, Typed};

/// The most numbers that one access spans.
const MAX_PARTS: usize = 512;

impl LiftingPass<'_> {
    pub(super) fn load(&mut self, ty: &Type, address: &Operand) -> Lifted<Value> {
        let address = self.value(&Type::Pointer, address)?;
        let (pointer, lane) = (self.pointer(address)?, self.scalar(ty.lane()).ok());
        if matches!(ty, Type::Struct { .. } | Type::Array(..))
            || (lane == Some(Scalar::Bool) && *ty != Type::Integer(1))
        {
            return Err(MISALIGNED.into());
        }
        if *ty == Type::Pointer && self.is_only_guessed(&pointer) {
            return Ok(self.guessed_row(&pointer));
        }
        self.read(&pointer, self.module.size(ty), lane)
    }

    pub(super) fn store(&mut self, value: &Typed, address: &Operand) -> Lifted<()> {
        let (ty, value, address) = (&value.0, self.typed(value)?, self.value(&Type::Pointer, address)?);
        let (pointer, lane) = (self.pointer(address)?, ty.lane());
        if matches!(lane, Type::Struct { .. } | Type::Array(..) | Type::Integer(1)) {
            return Err(MISALIGNED.into());
        }
        self.write(&pointer, self.module.size(ty), &value)
    }

    /// Whether a loop is being tried, and `pointer` is to an element that the try need not follow.
    pub(super) fn is_only_guessed(&self, pointer: &Pointer) -> bool {
        let exprs = &self.function.exprs;
        let is_known = match pointer.base {
            Base::Heap(_) | Base::Stale(_) => false,
            Base::Stack(_) => exprs.integer(pointer.offset).is_some(),
            _ => exprs
                .polynomial(pointer.offset)
                .is_some_and(|offset| !offset.any(&|it| matches!(it, Symbol::Local(..)))),
        };
        !is_known && self.is_trying()
    }

    pub(super) fn slot(&mut self, pointer: &Pointer, wanted: WantedAccess) -> Lifted<Slot> {
        self.count_step()?;
        let offset = self.modular(pointer.offset)?;
        let slot = match &pointer.base {
            Base::Object(object) => self.object_slot(*object, &offset, wanted)?,
            Base::Slice(parameter) => self.slice_slot(*parameter, &offset, wanted)?,
            Base::Stack(site) => self.stack_slot(*site, &offset, wanted)?,
            Base::Heap(allocation) => self.heap_slot(*allocation, &offset, wanted)?,
            Base::Stale(header) => {
                self.learnt.restoring.insert(*header);
                return Err(STALE.into());
            }
            Base::Referent(value) if offset.is_zero() => {
                Slot::of(Content::Value(Value::Number(*value)), self.type_of(*value).bytes())
            }
            Base::Referent(_) => return Err("it goes on from a reference that a loop picked; keep its index".into()),
            Base::Either(..) => unreachable!("each way is taken by itself"),
            Base::Constant(bytes) => self.constant_slot(bytes, &offset, wanted)?,
        };
        self.work += usize::from(
            matches!(slot.content, Content::Element(..)) && (wanted.is_write || offset.constant().is_none()),
        );
        Ok(slot)
    }

    /// The condition on which it depends where `pointer` points, if no index can say that.
    fn choice(&self, pointer: &Pointer) -> Option<Expr> {
        let exprs = &self.function.exprs;
        let mut conditions = exprs
            .reachable([pointer.offset])
            .into_iter()
            .rev()
            .filter(|&part| exprs[part].op == Op::Select)
            .map(|part| exprs[part].operands[0]);
        match pointer.base {
            Base::Either(condition, _) => Some(condition),
            _ => conditions.find(|&condition| self.function.is_volatile(condition)).filter(|_| !self.is_trying()),
        }
    }

    /// Runs `access` for each way in which `condition` may go, as if the body had a branch there.
    fn each_way(
        &mut self,
        condition: Expr,
        pointer: &Pointer,
        access: &dyn Fn(&mut Self, &Pointer) -> Lifted<Value>,
    ) -> Lifted<Value> {
        let (outer, taken, mut edges) = (self.state.clone(), self.taken(), Vec::new());
        for (way, holds) in [condition, self.not(condition)].into_iter().enumerate() {
            let (open, offset) =
                (self.function.exprs.assuming(holds, taken), self.function.exprs.assuming(pointer.offset, holds));
            let base =
                if let Base::Either(_, bases) = &pointer.base { bases[way].clone() } else { pointer.base.clone() };
            if self.function.exprs.integer(open) != Some(0) {
                self.count_step()?;
                self.state = outer.clone();
                self.narrow(holds);
                let values = vec![access(self, &Pointer { base, offset, ..*pointer })?];
                edges.push(Edge { target: 0, state: self.state.clone(), values });
            }
        }
        if edges.is_empty() {
            return Ok(Value::Undefined);
        }
        let mut joined = self.join(edges);
        self.state = PathState { stack: joined.state.stack, ..outer };
        Ok(joined.values.remove(0))
    }

    pub(super) fn read(&mut self, start: &Pointer, bytes: i64, ty: Option<Scalar>) -> Lifted<Value> {
        if let Some(condition) = self.choice(start) {
            return self.each_way(condition, start, &|this, start| this.read(start, bytes, ty));
        }
        if self.is_only_guessed(start) {
            self.work += 1;
            let Some(ty) = ty.filter(|ty| bytes % ty.bytes() == 0) else { return Ok(Value::Undefined) };
            let part = |_| {
                let element = self.unknown_number(ty);
                self.unknown_elements.extend(self.function.exprs.polynomial(element));
                Part { bytes: ty.bytes(), value: Value::Number(element) }
            };
            return Ok(Value::of_parts((0..bytes / ty.bytes()).map(part).collect()));
        }
        let (mut parts, mut done) = (Vec::new(), 0);
        while done < bytes {
            let pointer = self.moved_by(start, done);
            let slot = self.slot(&pointer, WantedAccess { bytes: bytes - done, ty, is_write: false })?;
            let whole = match slot.content {
                Content::Element(access, guard) => self.element(access, guard),
                Content::Value(value) => self.unless_claimed(&value),
                Content::Padding => Value::Undefined,
                Content::Cells(site, offset) => self.cells(site, offset, slot.bytes),
            };
            let length = (slot.bytes - slot.skip).min(bytes - done);
            match self.bytes_of(&whole, slot.skip, length) {
                Value::Parts(inner) => parts.extend(inner),
                value => parts.push(Part { bytes: length, value }),
            }
            done += length;
            if parts.len() > MAX_PARTS || length <= 0 {
                return Err(format!("it copies a value of more than {MAX_PARTS} parts; borrow it"));
            }
        }
        Ok(Value::of_parts(parts))
    }

    /// The value that `access` has now, whatever is written later.
    fn element(&mut self, access: Access, guard: Guard) -> Value {
        let (array, ty) = (access.array, self.function.arrays[access.array].element);
        let is_safe = guard == Guard::Never && !access.index.has_data() && !self.is_trying();
        let mut value = self.make(Op::Load(access), &[], ty);
        if is_safe {
            self.safe_loads.insert(value);
        }
        // A stage without tests of positions does not check its indices, so the tests stay with the load.
        if guard == Guard::ByPosition {
            let (inside, zero) = (self.within_facts(), self.function.exprs.whole(0, ty));
            value = self.make(Op::Select, &[inside, value, zero], ty);
        }
        if self.function.may_change(array) {
            let name = self.function.arrays[array].name.clone();
            value = self.snapshot(&name, value);
        }
        Value::Number(if ty == Scalar::Bool { self.make(Op::Cast, &[value], Scalar::U8) } else { value })
    }

    fn within_facts(&mut self) -> Expr {
        let tests: Vec<_> =
            self.facts().into_iter().map(|fact| self.make(Op::Holds(fact), &[], Scalar::Bool)).collect();
        self.all(&tests)
    }

    /// Stores `value` in a new variable that nothing else assigns to, and returns its load.
    pub(super) fn snapshot(&mut self, name: &str, value: Expr) -> Expr {
        let ty = self.type_of(value);
        let to = self.function.new_variable(name, ty);
        self.block.push(Statement::Assign(Assignment { to: to.clone(), value, declares: true }));
        self.make(Op::Load(to), &[], ty)
    }

    pub(super) fn write(&mut self, start: &Pointer, bytes: i64, value: &Value) -> Lifted<()> {
        if let Some(condition) = self.choice(start) {
            return self
                .each_way(condition, start, &|this, start| this.write(start, bytes, value).map(|()| Value::Undefined))
                .map(drop);
        }
        if self.is_only_guessed(start) {
            self.work += 1;
            return Ok(());
        }
        let mut done = 0;
        while done < bytes {
            let (pointer, rest) = (self.moved_by(start, done), self.bytes_of(value, done, bytes - done));
            let ty = match if let Value::Parts(parts) = &rest { &parts[0].value } else { &rest } {
                &Value::Number(expr)
                    if self.function.exprs.integer(expr).is_none()
                        || (done == 0 && self.type_of(expr).bytes() == bytes) =>
                {
                    Some(self.type_of(expr))
                }
                _ => None,
            };
            let slot = self.slot(&pointer, WantedAccess { bytes: bytes - done, ty, is_write: true })?;
            let length = (slot.bytes - slot.skip).min(bytes - done);
            let part = self.bytes_of(&rest, 0, length);
            match slot.content {
                Content::Cells(site, offset) => self.set_cells(site, offset, length, part),
                Content::Padding => {}
                _ if length <= 0 => return Err(MISALIGNED.into()),
                _ if part == Value::Undefined => {}
                Content::Element(access, guard) if length == slot.bytes => self.assign(access, guard, &part)?,
                Content::Element(..) => return Err(MISALIGNED.into()),
                Content::Value(Value::Unknown(reason)) => return Err(reason.to_string()),
                Content::Value(_) => {
                    return Err(
                        "it changes a reference, an enum or the length of a vector that it was given; do that outside"
                            .into(),
                    );
                }
            }
            done += length.max(1);
        }
        Ok(())
    }

    /// Assigns `value`. Where this point is not reached, the assignment stores the old value.
    fn assign(&mut self, to: Access, guard: Guard, value: &Value) -> Lifted<()> {
        let (ty, taken) = (self.function.arrays[to.array].element, self.taken());
        let new = self.exactly(value, ty)?;
        let new = if ty == Scalar::Bool { self.positional(new) } else { new };
        // Nothing reads an array where it was not declared.
        let is_own = self.function.array_guards.get(&to.array).is_some_and(|declared| declared.taken == taken);
        let condition = if is_own && guard == Guard::Never { self.function.exprs.truth(true) } else { taken };
        let (old, array) = (self.make(Op::Load(to.clone()), &[], ty), &mut self.function.arrays[to.array]);
        array.is_zeroed |= array.storage == Storage::Local && self.function.exprs.integer(condition).is_none();
        let value = self.make(Op::Select, &[condition, new, old], ty);
        self.block.push(Statement::Assign(Assignment { to, value: self.checked_depth(value)?, declares: false }));
        Ok(())
    }

    /// Demands that no margin is negative, and gives the element that they keep in bounds.
    pub(super) fn bounded(&mut self, access: Access, margins: &[Poly], skip: i64) -> Lifted<Slot> {
        let mut guard = Guard::Never;
        for margin in margins {
            guard = guard.max(self.require_for(margin, &[access.array])?);
        }
        let bytes = self.function.arrays[access.array].element.bytes();
        Ok(Slot { content: Content::Element(access, guard), bytes, skip })
    }

    /// The element at `offset` of an array of `bytes`.
    pub(super) fn array_slot(&mut self, array: ArrayId, offset: &Poly, bytes: &Poly) -> Lifted<Slot> {
        let size = self.function.arrays[array].element.bytes();
        let (index, skip) = index_of(offset, size)?;
        let margins = [index.clone(), &(bytes - &(&index * size)) + -size];
        self.bounded(Access { array, index }, &margins, skip)
    }

    fn constant_slot(&mut self, bytes: &[u8], offset: &Poly, wanted: WantedAccess) -> Lifted<Slot> {
        let stride = offset.terms().filter(|(symbols, _)| !symbols.is_empty()).fold(0, |all, (_, by)| all | by);
        let widest = [8, 4, 2, 1].into_iter().find(|&size| size <= wanted.bytes && stride % size == 0).unwrap_or(1);
        let ty = wanted
            .ty
            .filter(|ty| ty.bytes() <= widest && *ty != Scalar::Bool)
            .or(self.integer_of(widest))
            .ok_or(MISALIGNED)?;
        let size = ty.bytes() as usize;
        let mut number = |bytes: &[u8]| {
            let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | i128::from(byte));
            let integer = self.function.exprs.whole(bits, self.integer_of(size as i64).unwrap_or(ty));
            self.retyped(integer, ty)
        };
        let start = offset.constant_term().rem_euclid(size as i64) as usize;
        if let Some(offset) = offset.constant() {
            let found = usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..offset + size));
            let value = found.map_or(Value::Undefined, |bytes| Value::Number(number(bytes)));
            return Ok(Slot::of(Content::Value(value), size as i64));
        }
        let constants: Vec<_> = bytes.get(start..).unwrap_or_default().chunks_exact(size).map(&mut number).collect();
        let bits = |&constant: &Expr| match self.function.exprs[constant].op {
            Op::Constant(bits) => bits,
            _ => f64::NAN.to_bits(),
        };
        let (table, length) = (Storage::Table(constants.iter().map(bits).collect()), constants.len() as i64);
        let known = self.function.arrays.find(|array| array.storage == table && array.element == ty);
        let array = known.unwrap_or_else(|| self.function.new_array("a table", ty, table, length.into()));
        if wanted.is_write {
            return Err("it writes to a constant".into());
        }
        self.array_slot(array, &(offset + -(start as i64)), &(length * size as i64).into())
    }
}
