//! Operators and methods of floats, integers and `bool`.

use quote::ToTokens;
use syn::UnOp;

use super::inference::{BOOL, Variable};
use super::value::{Number, Value};
use super::{Lowered, Lowering, stop};
use crate::expr::{Expr, MOST_DEPTH, Op, Test};
use crate::scalar::Scalar;

/// Methods of floats that generated code calls by name, with the number of their arguments.
const FLOAT_CALLS: [(&[&str], usize); 5] = [
    (&["exp", "exp2", "exp_m1", "ln", "ln_1p", "log2", "log10", "cbrt", "to_degrees", "to_radians"], 0),
    (&["sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"], 0),
    (&["floor", "ceil", "round", "round_ties_even", "trunc", "fract", "signum"], 0),
    (&["powf", "atan2", "hypot", "copysign", "log"], 1),
    (&["rem_euclid", "div_euclid", "midpoint"], 1),
];
/// The same of integers: with no argument, with one of their own type, and with a `u32`.
const UNARY_CALLS: &[&str] = &["signum", "swap_bytes", "reverse_bits", "saturating_abs", "saturating_neg"];
const BINARY_CALLS: &[&str] =
    &["saturating_add", "saturating_sub", "saturating_mul", "midpoint", "div_ceil", "div_euclid", "rem_euclid"];
const ROTATIONS: &[&str] = &["rotate_left", "rotate_right"];
/// These give a `u32`.
const BIT_COUNTS: &[&str] =
    &["count_ones", "count_zeros", "leading_zeros", "trailing_zeros", "leading_ones", "trailing_ones"];
/// Other integers get these only from a trait.
const OF_SIGNED: &[&str] =
    &["abs", "wrapping_abs", "saturating_abs", "unsigned_abs", "saturating_neg", "signum", "cast_unsigned"];
const OF_UNSIGNED: &[&str] = &["div_ceil", "next_multiple_of", "is_multiple_of", "wrapping_add_signed"];
const U32: Variable = Variable::Known(Scalar::U32);

fn listed(names: &[&'static str], name: &str) -> Option<&'static str> {
    names.iter().copied().find(|known| *known == name)
}

impl Lowering<'_> {
    pub(super) fn node(&mut self, op: Op, operands: &[Expr], kind: Variable, at: &dyn ToTokens) -> Lowered<Number> {
        let value = self.function.exprs.make(op, operands, self.learnt.inference.scalar(kind));
        if self.function.exprs[value].depth > MOST_DEPTH {
            return stop(at, format!("this value passes the limit of {MOST_DEPTH} chained operations; use a loop"));
        }
        Ok(Number { value, kind })
    }

    /// An operation whose operands and result have one type.
    pub(super) fn apply(&mut self, op: Op, operands: &[Number], at: &dyn ToTokens) -> Lowered<Number> {
        operands.iter().for_each(|operand| self.learnt.inference.unify(operands[0].kind, operand.kind));
        self.node(op, &operands.iter().map(|operand| operand.value).collect::<Vec<_>>(), operands[0].kind, at)
    }

    pub(super) fn constant(&mut self, value: i128, kind: Variable) -> Number {
        Number { value: self.function.exprs.whole(value, self.learnt.inference.scalar(kind)), kind }
    }

    pub(super) fn real(&mut self, value: f64, kind: Variable) -> Number {
        let scalar = Some(self.learnt.inference.scalar(kind)).filter(|scalar| scalar.is_float());
        Number { value: self.function.exprs.float(value, scalar.unwrap_or(Scalar::F64)), kind }
    }

    pub(super) fn unary(&mut self, op: &UnOp, operand: Value, at: &dyn ToTokens) -> Lowered<Value> {
        if matches!(operand.clone().target(), Value::Fields(..)) {
            let operand = self.load(operand, at)?;
            return self.overloaded(if matches!(op, UnOp::Neg(_)) { "neg" } else { "!" }, vec![operand], at);
        }
        let number = self.number_of(operand, at)?;
        Ok(Value::Number(match op {
            UnOp::Neg(_) => self.apply(Op::Neg, &[number], at)?,
            _ => self.apply(Op::Not, &[number], at)?,
        }))
    }

    /// `left word right`, such as `a + b`.
    pub(super) fn operator(&mut self, word: &str, left: Value, right: Value, at: &dyn ToTokens) -> Lowered<Value> {
        if [&left, &right].into_iter().any(|side| matches!(side.clone().target(), Value::Fields(..))) {
            return self.overloaded(word, vec![left, right], at);
        }
        let (a, b) = (self.number_of(left, at)?, self.number_of(right, at)?);
        let op = match word {
            "+" => return self.apply(Op::Add, &[a, b], at).map(Value::Number),
            "-" => return self.apply(Op::Sub, &[a, b], at).map(Value::Number),
            "*" => return self.apply(Op::Mul, &[a, b], at).map(Value::Number),
            "&" => Op::And,
            "|" => Op::Or,
            "^" => Op::Xor,
            "/" | "%" => {
                self.demand_divisor(a, b, at)?;
                if word == "/" { Op::Div } else { Op::Rem }
            }
            "<<" | ">>" => {
                let op = if word == "<<" { Op::Shl } else { Op::Shr };
                let shifted = self.node(op.clone(), &[a.value, b.value], a.kind, at)?;
                return Ok(Value::Number(shifted));
            }
            _ => return self.comparison(word, a, b, at).map(Value::Number),
        };
        self.apply(op, &[a, b], at).map(Value::Number)
    }

    fn comparison(&mut self, word: &str, a: Number, b: Number, at: &dyn ToTokens) -> Lowered<Number> {
        self.learnt.inference.unify(a.kind, b.kind);
        let (test, left, right) = match word {
            "<" => (Test::Less, a, b),
            ">" => (Test::Less, b, a),
            "<=" => (Test::AtMost, a, b),
            ">=" => (Test::AtMost, b, a),
            _ => (Test::Equal, a, b),
        };
        // The side that moves comes first, which is where a wrapped value is understood.
        let is_integer = self.function.exprs[a.value].kind.is_integer();
        let positional = match word {
            ">" | ">=" if is_integer => {
                let opposite =
                    self.compare_positions(if word == ">" { Test::AtMost } else { Test::Less }, a.value, b.value);
                opposite.map(|opposite| self.logic(Op::Not, &[opposite]))
            }
            _ => self.compare_positions(test, left.value, right.value),
        };
        let value = positional.map_or_else(
            || self.node(Op::Compare(test), &[left.value, right.value], BOOL, at).map(|it| it.value),
            Ok,
        )?;
        Ok(Number { value: if word == "!=" { self.logic(Op::Not, &[value]) } else { value }, kind: BOOL })
    }

    /// Demands that dividing `a` by `b` does not panic.
    fn demand_divisor(&mut self, a: Number, b: Number, at: &dyn ToTokens) -> Lowered<()> {
        self.learnt.inference.unify(a.kind, b.kind);
        let node = &self.function.exprs[b.value];
        if !node.kind.is_integer() || node.range.0 > 0 || node.range.1 < -1 {
            return Ok(());
        }
        let (least, may_be_negative) =
            (node.kind.range().0, node.kind.is_signed() && node.reads && !self.function.is_volatile(a.value));
        let [zero, minus_one, least] = [0, -1, least].map(|value| self.constant(value, b.kind));
        let mut demands = vec![self.comparison(if may_be_negative { "!=" } else { "<" }, zero, b, at)?.value];
        if may_be_negative {
            let either = [self.comparison("!=", a, least, at)?.value, self.comparison("!=", b, minus_one, at)?.value];
            demands.push(self.logic(Op::Or, &either));
        }
        demands.into_iter().for_each(|condition| self.demand(condition));
        Ok(())
    }

    /// `None` if the type has no such method that a kernel may call.
    pub(super) fn number_method(
        &mut self,
        x: Number,
        name: &str,
        arguments: &[Number],
        at: &dyn ToTokens,
    ) -> Lowered<Option<Value>> {
        let kind = self.learnt.inference.scalar(x.kind);
        let is_settled = self.learnt.inference.is_known(x.kind) || self.learnt.inference.is_solved();
        let lacked = if kind.is_signed() { OF_UNSIGNED } else { OF_SIGNED };
        if is_settled && !kind.is_float() && (lacked.contains(&name) || name == "sin_cos") {
            return Ok(None);
        }
        let number = match (name, arguments) {
            ("clone" | "to_owned", []) => x,
            ("min", &[y]) => self.apply(Op::Min, &[x, y], at)?,
            ("max", &[y]) => self.apply(Op::Max, &[x, y], at)?,
            ("abs" | "wrapping_abs", []) => self.apply(Op::Abs, &[x], at)?,
            ("clamp", &[low, high]) => self.clamp(x, low, high, at)?,
            ("into", []) => {
                let target = self.target_of_into();
                self.node(Op::Cast, &[x.value], target, at)?
            }
            ("sin_cos", []) => {
                let [sin, cos] = ["sin", "cos"].map(|name| self.apply(Op::Call(name), &[x], at));
                return Ok(Some(Value::tuple([sin?, cos?].map(Value::Number))));
            }
            _ => {
                // The first pass may not know the type yet, and the names of the two kinds hardly overlap.
                let is_unknown = self.learnt.inference.guess(x.kind).is_none();
                let float = if kind.is_float() { self.float_method(x, name, arguments, at)? } else { None };
                let other = if float.is_none() && (kind.is_integer() || is_unknown) {
                    self.integer_method(x, name, arguments, at)?
                } else {
                    float
                };
                return Ok(other.map(Value::Number));
            }
        };
        Ok(Some(Value::Number(number)))
    }

    fn clamp(&mut self, x: Number, low: Number, high: Number, at: &dyn ToTokens) -> Lowered<Number> {
        self.learnt.inference.unify(x.kind, low.kind);
        let is_ordered = self.comparison("<=", low, high, at)?;
        self.demand(is_ordered.value);
        if !self.learnt.inference.scalar(x.kind).is_float() {
            let raised = self.apply(Op::Max, &[x, low], at)?;
            return self.apply(Op::Min, &[raised, high], at);
        }
        // Unlike `max` and `min`, it keeps a NaN.
        let is_low = self.comparison("<", x, low, at)?;
        let raised = self.node(Op::Select, &[is_low.value, low.value, x.value], x.kind, at)?;
        let is_high = self.comparison("<", high, raised, at)?;
        self.node(Op::Select, &[is_high.value, high.value, raised.value], x.kind, at)
    }

    fn float_method(
        &mut self,
        x: Number,
        name: &str,
        arguments: &[Number],
        at: &dyn ToTokens,
    ) -> Lowered<Option<Number>> {
        Ok(Some(match (name, arguments) {
            ("sqrt", []) => self.apply(Op::Sqrt, &[x], at)?,
            ("mul_add", &[y, z]) => self.apply(Op::MulAdd, &[x, y, z], at)?,
            ("recip", []) => {
                let one = self.real(1.0, x.kind);
                self.apply(Op::Div, &[one, x], at)?
            }
            ("powi", &[exponent]) => {
                self.learnt.inference.unify(exponent.kind, Variable::Known(Scalar::I32));
                match self.function.exprs.integer(exponent.value) {
                    Some(power) => self.power(x, power, at)?,
                    None => self.node(Op::Call("powi"), &[x.value, exponent.value], x.kind, at)?,
                }
            }
            ("to_bits", []) => {
                let bits = self.learnt.inference.derived(x.kind, Scalar::unsigned);
                self.node(Op::Bits, &[x.value], bits, at)?
            }
            ("is_nan", []) => self.comparison("!=", x, x, at)?,
            ("is_finite" | "is_infinite", []) => {
                let (magnitude, infinity) = (self.apply(Op::Abs, &[x], at)?, self.real(f64::INFINITY, x.kind));
                self.comparison(if name == "is_finite" { "<" } else { "==" }, magnitude, infinity, at)?
            }
            ("is_sign_negative" | "is_sign_positive", []) => {
                let bits = Variable::Known(self.learnt.inference.scalar(x.kind).unsigned());
                let sign = self.constant(1 << (self.learnt.inference.scalar(bits).bits() - 1), bits);
                let bits = self.node(Op::Bits, &[x.value], bits, at)?;
                self.comparison(if name == "is_sign_negative" { ">=" } else { "<" }, bits, sign, at)?
            }
            _ => match FLOAT_CALLS
                .iter()
                .filter(|group| group.1 == arguments.len())
                .find_map(|group| listed(group.0, name))
            {
                Some(known) => self.apply(Op::Call(known), &[&[x], arguments].concat(), at)?,
                None => return Ok(None),
            },
        }))
    }

    /// Squares and multiplies, in the order that the compiler's own expansion does.
    fn power(&mut self, base: Number, power: i128, at: &dyn ToTokens) -> Lowered<Number> {
        let (one, mut square, mut product) = (self.constant(1, base.kind), base, None);
        for bit in 0..u128::BITS - power.unsigned_abs().leading_zeros() {
            if power.unsigned_abs() >> bit & 1 == 1 {
                product = Some(product.map_or(Ok(square), |product| self.apply(Op::Mul, &[product, square], at))?);
            }
            square = self.apply(Op::Mul, &[square, square], at)?;
        }
        let product = product.unwrap_or(one);
        if power < 0 { self.apply(Op::Div, &[one, product], at) } else { Ok(product) }
    }

    fn integer_method(
        &mut self,
        x: Number,
        name: &str,
        arguments: &[Number],
        at: &dyn ToTokens,
    ) -> Lowered<Option<Number>> {
        let call = |names| listed(names, name).map(Op::Call);
        Ok(Some(match (name, arguments) {
            ("wrapping_add", &[y]) => self.apply(Op::Add, &[x, y], at)?,
            ("wrapping_sub", &[y]) => self.apply(Op::Sub, &[x, y], at)?,
            ("wrapping_mul", &[y]) => self.apply(Op::Mul, &[x, y], at)?,
            ("wrapping_neg", []) => self.apply(Op::Neg, &[x], at)?,
            ("wrapping_add_signed", &[y]) => {
                let signed = self.learnt.inference.derived(x.kind, Scalar::signed);
                self.learnt.inference.unify(y.kind, signed);
                let y = self.node(Op::Cast, &[y.value], x.kind, at)?;
                self.apply(Op::Add, &[x, y], at)?
            }
            ("unsigned_abs" | "cast_unsigned", []) => {
                let value = if name == "unsigned_abs" { self.apply(Op::Abs, &[x], at)? } else { x };
                let unsigned = self.learnt.inference.derived(x.kind, Scalar::unsigned);
                self.node(Op::Cast, &[value.value], unsigned, at)?
            }
            ("abs_diff", &[y]) => {
                let ends = [self.apply(Op::Max, &[x, y], at)?, self.apply(Op::Min, &[x, y], at)?];
                let gap = self.apply(Op::Sub, &ends, at)?;
                let unsigned = self.learnt.inference.derived(x.kind, Scalar::unsigned);
                self.node(Op::Cast, &[gap.value], unsigned, at)?
            }
            ("next_multiple_of", &[y]) => {
                self.demand_divisor(x, y, at)?;
                let count = self.apply(Op::Call("div_ceil"), &[x, y], at)?;
                self.apply(Op::Mul, &[count, y], at)?
            }
            ("is_multiple_of", &[y]) => {
                self.demand_divisor(x, y, at)?;
                let (rest, zero) = (self.apply(Op::Rem, &[x, y], at)?, self.constant(0, x.kind));
                self.comparison("==", rest, zero, at)?
            }
            ("pow" | "wrapping_pow" | "wrapping_shl" | "wrapping_shr" | "rotate_left" | "rotate_right", &[count]) => {
                self.learnt.inference.unify(count.kind, U32);
                let op = match (name, self.function.exprs.integer(count.value)) {
                    ("pow" | "wrapping_pow", Some(power)) => return self.power(x, power, at).map(Some),
                    ("wrapping_shl", _) => Op::Shl,
                    ("wrapping_shr", _) => Op::Shr,
                    _ => call(ROTATIONS).unwrap_or(Op::Call("wrapping_pow")),
                };
                self.node(op, &[x.value, count.value], x.kind, at)?
            }
            (_, []) => match (call(UNARY_CALLS), call(BIT_COUNTS)) {
                (Some(op), _) => self.apply(op, &[x], at)?,
                (_, Some(op)) => self.node(op, &[x.value], U32, at)?,
                _ => return Ok(None),
            },
            (_, &[y]) => {
                let Some(op) = call(BINARY_CALLS) else { return Ok(None) };
                if name.starts_with("div") || name.starts_with("rem") {
                    self.demand_divisor(x, y, at)?;
                }
                self.apply(op, &[x, y], at)?
            }
            _ => return Ok(None),
        }))
    }
}
