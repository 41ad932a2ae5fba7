//! LLVM's operators, casts and comparisons.

use std::collections::BTreeSet;

use tune_loops::Scalar;
use tune_loops::expr::{Expr, Op, Test};

use super::reasons::Lifted;
use super::state::{LiftingPass, Part, Value};
use crate::llvm::{Operand, Operation, Type, Typed};

impl LiftingPass<'_> {
    /// The result of an operation that has no effect. One that cannot be followed is an obstacle only where it is used.
    pub(super) fn compute(&mut self, operation: &Operation<'_>) -> Value {
        let value = match operation {
            Operation::Apply { name: "bitcast" | "freeze", ty, operands, .. } => self.reinterpreted(&operands[0], ty),
            Operation::Apply { name, flags, ty, operands } => self.each_lane(ty, operands, &mut |this, values| {
                this.apply(name, flags, operands[0].0.lane(), ty.lane(), values)
            }),
            Operation::Address(base, offset, indices) => self.address(base, *offset, indices),
            Operation::Field(position, operands) => self.field(*position, operands),
            Operation::Lanes(name, operands) => self.rearranged(name, operands),
            _ => unreachable!("it has an effect"),
        };
        value.unwrap_or_else(|reason| Value::unknown(&reason))
    }

    fn reinterpreted(&mut self, operand: &Typed, to: &Type) -> Lifted<Value> {
        let has_bits = |ty: &Type| matches!(ty, Type::Vector(element, _) if **element == Type::Integer(1));
        if operand.0 != *to && (has_bits(&operand.0) || has_bits(to)) {
            return Err("it uses a mask of lanes as a number; write the loop over single numbers".into());
        }
        self.typed(operand)
    }

    /// A scalar operand beside vectors serves every lane.
    pub(super) fn each_lane(
        &mut self,
        ty: &Type,
        operands: &[Typed],
        apply: &mut dyn FnMut(&mut Self, &[Value]) -> Lifted<Value>,
    ) -> Lifted<Value> {
        let values = operands.iter().map(|operand| self.typed(operand)).collect::<Lifted<Vec<_>>>()?;
        let Type::Vector(element, count) = ty else { return apply(self, &values) };
        let lanes: Vec<_> = values.into_iter().zip(operands).map(|(value, (of, _))| self.lanes(value, of)).collect();
        let mut lane = |lane: usize| {
            let values: Vec<_> = lanes.iter().filter_map(|all| all.get(lane).or(all.first()).cloned()).collect();
            apply(self, &values).unwrap_or_else(|reason| Value::unknown(&reason))
        };
        let results = (0..*count as usize).map(&mut lane).collect();
        Ok(self.vector(element, results))
    }

    fn apply(&mut self, name: &str, flags: &[&str], from: &Type, to: &Type, values: &[Value]) -> Lifted<Value> {
        let is_whole = self.module.size(from) == self.module.size(to);
        let expr = match (name, values) {
            ("select", [condition, then, otherwise]) => {
                let condition = self.number(condition, Scalar::Bool)?;
                if *to == Type::Integer(1) {
                    let [a, b] = [self.number(then, Scalar::Bool)?, self.number(otherwise, Scalar::Bool)?];
                    return Ok(Value::Number(self.select(condition, a, b)));
                }
                let condition = self.usual(condition)?;
                return Ok(self.merged(condition, then, otherwise));
            }
            ("ptrtoint" | "ptrtoaddr" | "inttoptr", [value]) if is_whole => return Ok(value.clone()),
            (_, [Value::Pointer(_), _] | [_, Value::Pointer(_)]) => return self.of_pointers(name, flags, values),
            _ if values.iter().any(|value| matches!(value, Value::Parts(_)))
                || self.scalar(from).is_err()
                || self.scalar(to).is_err() =>
            {
                match self.of_parts(name, flags, from, to, values) {
                    Some(value) => return Ok(value),
                    None if *to == Type::Integer(128) => return self.of_wide(name, from, values),
                    None => self.of_numbers(name, flags, from, to, values)?,
                }
            }
            ("trunc", [value]) if *to != Type::Integer(1) => return Ok(self.bytes_of(value, 0, self.module.size(to))),
            _ => self.of_numbers(name, flags, from, to, values)?,
        };
        self.checked_depth(expr).map(Value::Number)
    }

    fn of_numbers(&mut self, name: &str, flags: &[&str], from: &Type, to: &Type, values: &[Value]) -> Lifted<Expr> {
        let (from, to) = (self.scalar(from)?, self.scalar(to)?);
        let numbers = values.iter().map(|value| self.number(value, from)).collect::<Lifted<Vec<_>>>()?;
        match (name, &numbers[..]) {
            ("fneg", &[a]) => Ok(self.make(Op::Neg, &[a], to)),
            (_, &[a]) => self.cast(name, flags, a, to),
            ("fcmp", &[a, b]) => self.compare_floats(flags[0], a, b),
            ("icmp", &[a, b]) => self.compare_integers(flags[0], a, b),
            (_, &[a, b]) if to == Scalar::Bool => self.logic(name, a, b),
            (_, &[a, b]) => Ok(self.binary(name, flags, a, b)),
            _ => Err("it misuses an operator".into()),
        }
    }

    pub(super) fn binary(&mut self, name: &str, flags: &[&str], a: Expr, b: Expr) -> Expr {
        let (ty, exprs) = (self.common_type(&[a, b]), &self.function.exprs);
        let is_minus_one = ty.is_integer() && exprs.integer(b).is_some_and(|value| ty.signed().wrap(value) == -1);
        let op = match name {
            "add" | "fadd" => Op::Add,
            "or" if flags.contains(&"disjoint") && !exprs[a].reads && !exprs[b].reads => Op::Add,
            "xor" if is_minus_one && !exprs[a].reads => {
                let [a, b] = [a, b].map(|operand| self.retyped(operand, ty));
                return self.make(Op::Sub, &[b, a], ty);
            }
            "sub" | "fsub" => Op::Sub,
            "mul" | "fmul" => Op::Mul,
            "fdiv" => Op::Div,
            "frem" => Op::Rem,
            "and" => Op::And,
            "or" => Op::Or,
            "xor" => Op::Xor,
            "shl" => return self.make(Op::Shl, &[a, b], self.type_of(a)),
            "lshr" | "ashr" => {
                let [a] = self.with_sign([a], name == "ashr");
                return self.make(Op::Shr, &[a, b], self.type_of(a));
            }
            _ => {
                let [a, b] = self.with_sign([a, b], name.starts_with('s'));
                return self.make(if name.ends_with("div") { Op::Div } else { Op::Rem }, &[a, b], self.type_of(a));
            }
        };
        let operands = [a, b].map(|operand| self.retyped(operand, ty));
        self.make(op, &operands, ty)
    }

    fn logic(&mut self, name: &str, a: Expr, b: Expr) -> Lifted<Expr> {
        Ok(match name {
            "and" => self.and(a, b),
            "or" => self.or(a, b),
            "xor" => {
                let opposite = self.not(a);
                self.select(b, opposite, a)
            }
            _ => return Err("it computes with single bits".into()),
        })
    }

    fn cast(&mut self, name: &str, flags: &[&str], value: Expr, to: Scalar) -> Lifted<Expr> {
        let from = self.type_of(value);
        Ok(match name {
            "trunc" if flags.contains(&"nuw") || self.function.exprs.fits(value, Scalar::Bool) => {
                self.is_nonzero(value)
            }
            "trunc" => {
                let one = self.function.exprs.whole(1, from);
                let lowest = self.make(Op::And, &[value, one], from);
                self.is_nonzero(lowest)
            }
            "zext" | "uitofp" if from == Scalar::Bool => self.resized(value, to),
            "sext" | "sitofp" if from == Scalar::Bool => {
                let (condition, [yes, no]) =
                    (self.positional(value), [-1, 0].map(|it| self.function.exprs.whole(it, to)));
                self.select(condition, yes, no)
            }
            "zext" | "sext" | "uitofp" | "sitofp" => {
                // With `nneg` the sign makes no difference.
                let [value] =
                    if flags.contains(&"nneg") { [value] } else { self.with_sign([value], name.starts_with('s')) };
                match name {
                    "zext" => self.resized(value, to),
                    "sext" => self.resized(value, to.signed()),
                    _ => self.make(Op::Cast, &[value], to),
                }
            }
            "fptosi" if to.is_integer() => self.make(Op::Cast, &[value], to.signed()),
            "fptoui" if to.is_integer() => self.make(Op::Cast, &[value], to.unsigned()),
            "fpext" | "fptrunc" => self.make(Op::Cast, &[value], to),
            _ => return Err("it makes a pointer of a number".into()),
        })
    }

    pub(super) fn compare_floats(&mut self, predicate: &str, a: Expr, b: Expr) -> Lifted<Expr> {
        // An unordered test is the opposite of an ordered one.
        let opposites = [
            ("ult", "oge"),
            ("ule", "ogt"),
            ("ugt", "ole"),
            ("uge", "olt"),
            ("une", "oeq"),
            ("ueq", "one"),
            ("uno", "ord"),
        ];
        if let Some((_, ordered)) = opposites.iter().find(|(unordered, _)| *unordered == predicate) {
            let opposite = self.compare_floats(ordered, a, b)?;
            return Ok(self.not(opposite));
        }
        let mut test = |test: Test, a: Expr, b: Expr| self.make(Op::Compare(test), &[a, b], Scalar::Bool);
        Ok(match predicate {
            "olt" => test(Test::Less, a, b),
            "ogt" => test(Test::Less, b, a),
            "ole" => test(Test::AtMost, a, b),
            "oge" => test(Test::AtMost, b, a),
            "oeq" => test(Test::Equal, a, b),
            "one" => {
                let sides = [test(Test::Less, a, b), test(Test::Less, b, a)];
                self.or(sides[0], sides[1])
            }
            "ord" => {
                let sides = [test(Test::Equal, a, a), test(Test::Equal, b, b)];
                self.and(sides[0], sides[1])
            }
            _ => return Err(format!("it compares floats by `{predicate}`, which the tuner does not know")),
        })
    }

    pub(super) fn compare_integers(&mut self, predicate: &str, a: Expr, b: Expr) -> Lifted<Expr> {
        let [a, b] = [a, b].map(|side| {
            if self.type_of(side) == Scalar::Bool && predicate.len() == 2 {
                self.resized(side, Scalar::U8)
            } else {
                side
            }
        });
        if predicate == "eq" || predicate == "ne" {
            let ty = self.common_type(&[a, b]);
            let [a, b] = [a, b].map(|side| self.retyped(side, ty));
            let is_equal = self.compare_in_layout(Test::Equal, a, b)?;
            return Ok(if predicate == "eq" { is_equal } else { self.not(is_equal) });
        }
        let unknown = || format!("it compares by `{predicate}`, which the tuner does not know");
        let (sign, order) =
            predicate.split_at_checked(1).filter(|_| self.type_of(a).is_integer()).ok_or_else(unknown)?;
        let [a, b] = self.with_sign([a, b], sign == "s");
        match order {
            "lt" => self.compare_in_layout(Test::Less, a, b),
            "gt" => self.compare_in_layout(Test::Less, b, a),
            "le" => self.compare_in_layout(Test::AtMost, a, b),
            "ge" => self.compare_in_layout(Test::AtMost, b, a),
            _ => Err(unknown()),
        }
    }

    fn of_pointers(&mut self, name: &str, flags: &[&str], values: &[Value]) -> Lifted<Value> {
        let word = self.word();
        Ok(Value::Number(match (name, values) {
            ("sub", [Value::Pointer(a), Value::Pointer(b)]) if a.shares_base(b) => {
                self.make(Op::Sub, &[a.offset, b.offset], word)
            }
            // Neither is null, or a test would have come first. Offsets within one allocation do not wrap.
            ("icmp", [Value::Pointer(a), Value::Pointer(b)]) if a.shares_base(b) && a.is_null == b.is_null => {
                self.compare_integers(&flags[0].replace('u', "s"), a.offset, b.offset)?
            }
            ("icmp", [Value::Pointer(pointer), other]) if ["eq", "ne"].contains(&flags[0]) => {
                let other = self.number(other, word)?;
                if self.function.exprs.integer(other) != Some(0) {
                    return Err("it compares an address with a number".into());
                }
                if flags[0] == "eq" { pointer.is_null } else { self.not(pointer.is_null) }
            }
            ("add", [Value::Pointer(pointer), other] | [other, Value::Pointer(pointer)]) => {
                let bytes = self.number(other, word)?;
                return Ok(Value::Pointer(self.moved(pointer, bytes)));
            }
            _ => return Err("it computes with an address; keep indices in place of pointers".into()),
        }))
    }

    /// Moves whole bytes about, which is how LLVM copies small structs and arrays. `None` if it is arithmetic.
    fn of_parts(&mut self, name: &str, flags: &[&str], from: &Type, to: &Type, values: &[Value]) -> Option<Value> {
        let is_bytes = |ty: &Type| matches!(ty, Type::Integer(bits) if bits % 8 == 0);
        let (bytes, wanted) = (self.module.size(from), self.module.size(to));
        let zeros = |bytes: i64| Part { bytes, value: Value::Zero };
        let joined = |this: &mut Self, parts: Vec<Part>, start: i64| this.bytes_of(&Value::Parts(parts), start, wanted);
        if !is_bytes(from) || !(is_bytes(to) || name == "icmp") {
            return None;
        }
        Some(match (name, values) {
            ("trunc", [value]) => self.bytes_of(value, 0, wanted),
            ("zext", [value]) => joined(self, vec![Part { bytes, value: value.clone() }, zeros(wanted - bytes)], 0),
            ("shl" | "lshr", [value, count]) => {
                let count = self.bytes_of(count, 0, 1);
                let count = self.exactly(&count, Scalar::U8).ok()?;
                let by = self.function.exprs.integer(count).filter(|bits| bits % 8 == 0)? as i64 / 8;
                let all = vec![zeros(by), Part { bytes, value: value.clone() }, zeros(by)];
                joined(self, all, if name == "shl" { 0 } else { 2 * by })
            }
            ("or", [a, b]) => {
                let mut parts = Vec::new();
                for (start, bytes) in boundaries(a, b, bytes) {
                    let value = match [a, b].map(|side| self.bytes_of(side, start, bytes)) {
                        [Value::Zero, value] | [value, Value::Zero] => value,
                        _ => return None,
                    };
                    parts.push(Part { bytes, value });
                }
                Value::of_parts(parts)
            }
            ("icmp", [a, b]) if ["eq", "ne"].contains(&flags[0]) => {
                let is_equal = self.are_equal(a, b, bytes).ok()?;
                Value::Number(if flags[0] == "eq" { is_equal } else { self.not(is_equal) })
            }
            _ => return None,
        })
    }

    /// Whether two values have the same `bytes`.
    pub(super) fn are_equal(&mut self, a: &Value, b: &Value, bytes: i64) -> Lifted<Expr> {
        let mut all = self.function.exprs.truth(true);
        for (start, bytes) in boundaries(a, b, bytes) {
            let ty = self.integer_of(bytes).ok_or("it compares part of a number")?;
            let [a, b] = [a, b].map(|side| self.bytes_of(side, start, bytes));
            let (a, b) = (self.number(&a, ty)?, self.number(&b, ty)?);
            let is_equal = self.compare_integers("eq", a, b)?;
            all = self.and(all, is_equal);
        }
        self.checked_depth(all)
    }

    fn address(&mut self, base: &Operand, offset: i64, indices: &[(Typed, i64)]) -> Lifted<Value> {
        let (base, word) = (self.value(&Type::Pointer, base)?, self.word());
        let mut bytes = self.function.exprs.whole(offset.into(), word);
        for (index, stride) in indices {
            let (value, ty) = (self.typed(index)?, self.scalar(&index.0)?);
            let mut term = self.number(&value, ty)?;
            if ty.bytes() != word.bytes() {
                let [signed] = self.with_sign([term], true);
                term = self.resized(signed, word);
            }
            let (term, stride) = (self.retyped(term, word), self.function.exprs.whole((*stride).into(), word));
            let term = self.make(Op::Mul, &[term, stride], word);
            bytes = if self.function.exprs.integer(bytes) == Some(0) {
                term
            } else {
                self.make(Op::Add, &[bytes, term], word)
            };
        }
        if let Value::Number(address) = base {
            return Ok(Value::Number(self.binary("add", &[], address, bytes)));
        }
        let (base, bytes) = (self.pointer(base)?, self.checked_depth(bytes)?);
        let moved = self.moved(&base, bytes);
        self.checked_depth(moved.offset)?;
        Ok(Value::Pointer(moved))
    }

    fn field(&mut self, position: usize, operands: &[Typed]) -> Lifted<Value> {
        let Type::Struct { fields, .. } = &operands[0].0 else { return Err("it misuses a type".into()) };
        let mut values = match self.typed(&operands[0])? {
            Value::Fields(values) => values,
            whole => vec![whole; fields.len()],
        };
        let field = values.get_mut(position).ok_or("it misuses a type")?;
        let Some(new) = operands.get(1) else { return Ok(field.clone()) };
        *field = self.typed(new)?;
        Ok(Value::Fields(values))
    }

    fn rearranged(&mut self, name: &str, operands: &[Typed]) -> Lifted<Value> {
        let mut lanes = Vec::new();
        for operand in operands {
            let value = self.typed(operand)?;
            lanes.push(self.lanes(value, &operand.0));
        }
        let positions = lanes.pop().unwrap_or_default();
        let position = |this: &Self, value: &Value| match value {
            Value::Number(expr) => this.function.exprs.integer(*expr).and_then(|it| usize::try_from(it).ok()),
            _ => Some(0),
        };
        let (mut all, element) = (lanes.concat(), operands[0].0.lane());
        let positions = positions.iter().map(|value| position(self, value).filter(|&at| at < all.len()));
        let positions = positions.collect::<Option<Vec<_>>>().ok_or("it picks a lane at run time")?;
        Ok(match (name, &positions[..]) {
            ("extractelement", &[at]) => all.swap_remove(at),
            ("insertelement", &[at]) => {
                all.swap_remove(at);
                self.vector(element, all)
            }
            _ => self.vector(element, positions.iter().map(|&at| all[at].clone()).collect()),
        })
    }
}

/// The start and the length of each run of bytes that lies within one part of both values.
fn boundaries(a: &Value, b: &Value, bytes: i64) -> Vec<(i64, i64)> {
    let mut ends = BTreeSet::from([0, bytes]);
    for value in [a, b] {
        if let Value::Parts(parts) = value {
            ends.extend(parts.iter().scan(0, |end, part| Some(std::mem::replace(end, *end + part.bytes))));
        }
    }
    ends.iter().zip(ends.iter().skip(1)).map(|(start, end)| (*start, end - start)).collect()
}
