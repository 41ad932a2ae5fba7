//! The known functions that only compute a value.

use tune_loops::Scalar;
use tune_loops::expr::{Expr, Op, Test};

use super::known::KnownFunction;
use super::reasons::{Lifted, OVERFLOW_CHECK};
use super::state::{LiftingPass, Value};
use crate::llvm::Type;

impl LiftingPass<'_> {
    pub(super) fn pure(&mut self, known: KnownFunction, from: &Type, to: &Type, values: &[Value]) -> Lifted<Value> {
        let ty = self.scalar(from)?;
        let number =
            |this: &mut Self, at: usize, ty: Scalar| this.number(values.get(at).ok_or("it misuses a function")?, ty);
        let a = number(self, 0, ty)?;
        let all = |this: &mut Self, count: usize| (0..count).map(|at| number(this, at, ty)).collect::<Lifted<Vec<_>>>();
        let expr = match known {
            KnownFunction::Method(name) | KnownFunction::Libm(name) if ty.is_float() && from == to => {
                let operands = all(self, if ["powf", "atan2", "hypot", "copysign"].contains(&name) { 2 } else { 1 })?;
                self.make(Op::Call(name), &operands, ty)
            }
            KnownFunction::Half { widens: true } if (from, to) == (&Type::Integer(16), &Type::Float) => {
                let bits = self.retyped(a, Scalar::U16);
                self.make(Op::FromHalf, &[bits], Scalar::F32)
            }
            KnownFunction::Half { widens: false } if (from, to) == (&Type::Float, &Type::Integer(16)) => {
                self.make(Op::ToHalf, &[a], Scalar::U16)
            }
            KnownFunction::Intrinsic("expect") => a,
            KnownFunction::Intrinsic("is.constant") => self.function.exprs.truth(false),
            KnownFunction::Intrinsic(name @ ("powi" | "is.fpclass")) if ty.is_float() => {
                let second = number(self, 1, Scalar::I32).map(|second| self.retyped(second, Scalar::I32))?;
                match (name, self.function.exprs.integer(second)) {
                    ("powi", Some(power)) => self.power(a, power),
                    ("powi", None) => self.make(Op::Call("powi"), &[a, second], ty),
                    (_, classes) => self.is_in_classes(a, classes.unwrap_or(-1))?,
                }
            }
            KnownFunction::Intrinsic(name) if ty.is_float() => {
                let operands = all(self, values.len())?;
                self.of_floats(name, &operands, self.scalar(to)?)?
            }
            KnownFunction::Intrinsic(name) if name.ends_with("overflow") && ty.is_integer() => {
                let b = number(self, 1, ty)?;
                return Ok(self.with_overflow(name, a, b));
            }
            KnownFunction::Intrinsic(name @ ("abs" | "ctlz" | "cttz")) if ty.is_integer() => {
                self.of_integers(name, &[a], ty)?
            }
            KnownFunction::Intrinsic(name) if ty.is_integer() => {
                let operands = all(self, values.len())?;
                self.of_integers(name, &operands, self.scalar(to)?)?
            }
            _ => return Err("it misuses a function".into()),
        };
        self.checked_depth(expr).map(Value::Number)
    }

    fn of_floats(&mut self, name: &str, operands: &[Expr], to: Scalar) -> Lifted<Expr> {
        Ok(match (name, operands) {
            ("sqrt", [_]) => self.make(Op::Sqrt, operands, to),
            ("fabs", [_]) => self.make(Op::Abs, operands, to),
            ("fma", [_, _, _]) => self.make(Op::MulAdd, operands, to),
            ("minnum" | "minimumnum", [_, _]) => self.make(Op::Min, operands, to),
            ("maxnum" | "maximumnum", [_, _]) => self.make(Op::Max, operands, to),
            ("fptosi.sat", [_]) if to.is_integer() => self.make(Op::Cast, operands, to.signed()),
            ("fptoui.sat", [_]) if to.is_integer() => self.make(Op::Cast, operands, to.unsigned()),
            // These give their second operand if either is a NaN.
            (_, &[a, b]) if name.starts_with("x86") => {
                let is_first = self.compare_floats(if name.contains("min") { "olt" } else { "ogt" }, a, b)?;
                self.select(is_first, a, b)
            }
            _ => return Err("it misuses a function".into()),
        })
    }

    /// Squares and multiplies, in the order that the compiler's own expansion does.
    fn power(&mut self, base: Expr, power: i128) -> Expr {
        let (ty, mut square, mut product) = (self.type_of(base), base, None);
        for bit in 0..u128::BITS - power.unsigned_abs().leading_zeros() {
            if power.unsigned_abs() >> bit & 1 == 1 {
                product = Some(product.map_or(square, |product| self.make(Op::Mul, &[product, square], ty)));
            }
            square = self.make(Op::Mul, &[square, square], ty);
        }
        let one = self.function.exprs.whole(1, ty);
        if power < 0 { self.make(Op::Div, &[one, product.unwrap_or(one)], ty) } else { product.unwrap_or(one) }
    }

    /// The bits of `classes` are two for NaN, then the negative infinity, normals, subnormals and zero, then the reverse.
    fn is_in_classes(&mut self, value: Expr, classes: i128) -> Lifted<Expr> {
        let ty = self.type_of(value);
        let has = |bit: i128| classes >> bit & 1 == 1;
        if !(0..1024).contains(&classes) || has(0) != has(1) || has(5) != has(6) {
            return Err("it tells the signs of zeros or the kinds of NaN apart".into());
        }
        let (infinity, normal) =
            (f64::INFINITY, if ty == Scalar::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE });
        let tests: [(i128, &[(&str, f64)]); 8] = [
            (0, &[("uno", 0.0)]),
            (2, &[("oeq", -infinity)]),
            (3, &[("ogt", -infinity), ("ole", -normal)]),
            (4, &[("ogt", -normal), ("olt", 0.0)]),
            (5, &[("oeq", 0.0)]),
            (7, &[("ogt", 0.0), ("olt", normal)]),
            (8, &[("oge", normal), ("olt", infinity)]),
            (9, &[("oeq", infinity)]),
        ];
        let mut any = self.function.exprs.truth(false);
        for (_, bounds) in tests.into_iter().filter(|(bit, _)| has(*bit)) {
            let mut all = self.function.exprs.truth(true);
            for &(predicate, bound) in bounds {
                let bound = self.function.exprs.float(bound, ty);
                let holds = self.compare_floats(predicate, value, bound)?;
                all = self.and(all, holds);
            }
            any = self.or(any, all);
        }
        Ok(any)
    }

    fn of_integers(&mut self, name: &'static str, operands: &[Expr], to: Scalar) -> Lifted<Expr> {
        let is_signed = name.starts_with('s') || name == "abs";
        let method = |this: &mut Self, method: &'static str, operands: &[Expr]| {
            this.make(Op::Call(method), operands, this.type_of(operands[0]))
        };
        Ok(match (name, operands) {
            ("abs", &[a]) => {
                let a = self.retyped(a, self.type_of(a).signed());
                self.make(Op::Abs, &[a], self.type_of(a))
            }
            ("ctpop" | "ctlz" | "cttz", &[a]) => {
                let method =
                    [("ctpop", "count_ones"), ("ctlz", "leading_zeros")].into_iter().find(|known| known.0 == name);
                let count = self.make(Op::Call(method.map_or("trailing_zeros", |known| known.1)), &[a], Scalar::U32);
                self.make(Op::Cast, &[count], self.type_of(a))
            }
            ("bswap", [_]) => method(self, "swap_bytes", operands),
            ("bitreverse", [_]) => method(self, "reverse_bits", operands),
            ("smin" | "umin" | "smax" | "umax", &[a, b]) => {
                let [a, b] = self.with_sign([a, b], is_signed);
                match self.whole_chunk(a, b)?.filter(|_| name == "umin") {
                    Some(size) => size,
                    None => self.make(if name.ends_with("min") { Op::Min } else { Op::Max }, &[a, b], self.type_of(a)),
                }
            }
            ("scmp" | "ucmp", &[a, b]) => {
                let [a, b] = self.with_sign([a, b], is_signed);
                let [is_less, is_greater] = [(a, b), (b, a)].map(|(a, b)| self.compare(Test::Less, a, b));
                let [is_less, is_greater] = [is_less, is_greater].map(|test| self.positional(test));
                let [less, equal, greater] = [-1, 0, 1].map(|value| self.function.exprs.whole(value, to.signed()));
                let other = self.select(is_greater, greater, equal);
                self.select(is_less, less, other)
            }
            ("uadd.sat" | "sadd.sat" | "usub.sat" | "ssub.sat", &[a, b]) => {
                let ty = if is_signed { self.type_of(a).signed() } else { self.type_of(a).unsigned() };
                let operands = [a, b].map(|operand| self.retyped(operand, ty));
                method(self, if name.contains("add") { "saturating_add" } else { "saturating_sub" }, &operands)
            }
            ("fshl" | "fshr", &[high, low, count]) => {
                let ty = self.type_of(high).unsigned();
                let [high, low] = [high, low].map(|operand| self.retyped(operand, ty));
                if high == low {
                    let count = self.resized(count, Scalar::U32);
                    return Ok(method(
                        self,
                        if name == "fshl" { "rotate_left" } else { "rotate_right" },
                        &[high, count],
                    ));
                }
                let bits = i128::from(ty.bits());
                let count = self
                    .function
                    .exprs
                    .integer(count)
                    .filter(|count| (1..bits).contains(count))
                    .ok_or("it shifts a pair of numbers by a run-time count")?;
                let left = if name == "fshl" { count } else { bits - count };
                let [left, right] = [left, bits - left].map(|count| self.function.exprs.whole(count, ty));
                let halves = [self.make(Op::Shl, &[high, left], ty), self.make(Op::Shr, &[low, right], ty)];
                self.make(Op::Or, &halves, ty)
            }
            _ => return Err("it misuses a function".into()),
        })
    }

    /// The size of a chunk, if that is what is compared with the rest of its slice. A short last chunk is left to the body.
    fn whole_chunk(&mut self, a: Expr, b: Expr) -> Lifted<Option<Expr>> {
        for (size, rest) in [(a, b), (b, a)] {
            let polynomials = self.function.exprs.polynomial(size).zip(self.function.exprs.polynomial(rest));
            let Some((step, rest)) = polynomials.filter(|(step, _)| step.constant().is_none() && step.is_fixed())
            else {
                continue;
            };
            if self.axes.iter().any(|axis| rest.stride(axis.id) == -&step) && self.is_in_library() {
                self.require(&step)?;
                self.require(&(&rest - &step))?;
                self.require_fits(&rest)?;
                return Ok(Some(size));
            }
        }
        Ok(None)
    }

    /// Whether `op` overflows on data, where it gives `result`.
    fn overflows(&mut self, op: Op, [a, b]: [Expr; 2], result: Expr) -> Lifted<Expr> {
        let ty = self.type_of(a);
        let zero = self.function.exprs.whole(0, ty);
        Ok(match op {
            Op::Add if !ty.is_signed() => self.compare(Test::Less, result, a),
            Op::Add | Op::Sub => {
                let pairs = [[a, result], if op == Op::Add { [b, result] } else { [a, b] }];
                let signs = pairs.map(|pair| self.make(Op::Xor, &pair, ty));
                let both = self.make(Op::And, &signs, ty);
                self.compare(Test::Less, both, zero)
            }
            _ if ty.bytes() == 8 => {
                // The high half of a product that fits only repeats the sign of the low one.
                let mut high = self.high_product(a, b);
                let sign = |this: &mut Self, value: Expr| {
                    let count = this.function.exprs.whole(63, ty);
                    if ty.is_signed() { this.make(Op::Shr, &[value, count], ty) } else { zero }
                };
                if ty.is_signed() {
                    for (factor, other) in [(a, b), (b, a)] {
                        let sign = sign(self, factor);
                        let excess = self.make(Op::And, &[sign, other], ty);
                        high = self.make(Op::Sub, &[high, excess], ty);
                    }
                }
                let sign = sign(self, result);
                let fits = self.compare(Test::Equal, high, sign);
                self.not(fits)
            }
            _ => {
                let wide = self.integer_of(2 * ty.bytes()).ok_or(OVERFLOW_CHECK)?;
                let wide = if ty.is_signed() { wide.signed() } else { wide.unsigned() };
                let [a, b, result] = [a, b, result].map(|narrow| self.make(Op::Cast, &[narrow], wide));
                let product = self.make(Op::Mul, &[a, b], wide);
                let fits = self.compare(Test::Equal, product, result);
                self.not(fits)
            }
        })
    }

    /// The high half of the product of two 64-bit integers that are read as unsigned.
    pub(super) fn high_product(&mut self, a: Expr, b: Expr) -> Expr {
        let (own, ty) = (self.type_of(a), self.type_of(a).unsigned());
        let [count, mask] = [32, u32::MAX].map(|value| self.function.exprs.whole(value.into(), ty));
        let halves = |this: &mut Self, value: Expr| {
            let value = this.retyped(value, ty);
            [this.make(Op::And, &[value, mask], ty), this.make(Op::Shr, &[value, count], ty)]
        };
        let sum = |this: &mut Self, factors: [Expr; 2], carry: Expr| {
            let product = this.make(Op::Mul, &factors, ty);
            this.make(Op::Add, &[product, carry], ty)
        };
        let (a, b) = (halves(self, a), halves(self, b));
        let lowest = self.make(Op::Mul, &[a[0], b[0]], ty);
        let carry = halves(self, lowest)[1];
        let first = sum(self, [a[1], b[0]], carry);
        let first = halves(self, first);
        let second = sum(self, [a[0], b[1]], first[0]);
        let second = halves(self, second);
        let carry = self.make(Op::Add, &[first[1], second[1]], ty);
        let high = sum(self, [a[1], b[1]], carry);
        self.retyped(high, own)
    }

    /// The result and the flag. Arithmetic on sizes is demanded not to overflow.
    fn with_overflow(&mut self, name: &str, a: Expr, b: Expr) -> Value {
        let ty = if name.starts_with('s') { self.type_of(a).signed() } else { self.type_of(a).unsigned() };
        let op = [("add", Op::Add), ("sub", Op::Sub)]
            .into_iter()
            .find(|known| name[1..].starts_with(known.0))
            .map_or(Op::Mul, |known| known.1);
        let operands = [a, b].map(|operand| self.retyped(operand, ty));
        let result = self.make(op.clone(), &operands, ty);
        let never = self.function.exprs.truth(false);
        let is_sized = ty.bytes() >= 4 && operands.iter().all(|&operand| self.is_affine(operand));
        let flag = match op {
            _ if self.function.exprs.exact_range(&op, &operands, ty).is_some() => Ok(never),
            Op::Sub if !ty.is_signed() => Ok(self.compare(Test::Less, operands[0], operands[1])),
            _ if is_sized => {
                operands.into_iter().chain([result]).try_for_each(|value| self.exact(value).map(drop)).map(|()| never)
            }
            _ => self.overflows(op, operands, result).inspect(|&flag| self.overflow_flags.push(flag)),
        };
        Value::Fields(vec![Value::Number(result), flag.map_or_else(|reason| Value::unknown(&reason), Value::Number)])
    }
}
