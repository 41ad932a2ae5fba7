//! One operation on vectors.
//!
//! Integers share the floats' registers. Each is extended to the lane's width, and a `bool` is a mask of all bits.

use super::values::{Point, Values, is_number};
use crate::expr::{Expr, Op, Test};
use crate::scalar::Scalar;
use crate::scalar_code::{VECTOR_FUNCTIONS, operation};

impl Values<'_> {
    /// `value`, which has the right low bits, extended from the width of `ty`. A float is rounded to it.
    pub fn narrowed(&self, v: &str, value: &str, ty: Scalar) -> String {
        let spare = self.lane.bits().saturating_sub(ty.bits());
        match ty {
            _ if spare == 0 || ty == Scalar::Bool => value.to_owned(),
            Scalar::F32 => {
                format!("{{ let wide = {value}; {v}::from_fn(|lane| {v}::lane(wide, lane) as f32 as f64) }}")
            }
            _ if ty.is_signed() => format!("{v}::shift_right({v}::shift_left({value}, {spare}), {spare})"),
            _ => format!("{v}::and({value}, {v}::int_splat({}))", ty.range().1),
        }
    }

    pub fn operation(&self, expr: Expr, operands: &[String], point: &Point) -> String {
        let (exprs, v) = (&self.function.exprs, point.lanes.rust_type());
        let node = &exprs[expr];
        let source = exprs[node.operands[0]].ty;
        let whole = match (&node.op, source.is_float()) {
            (Op::Select, _) => Some(format!("{v}::blend({})", operands.join(", "))),
            (_, true) => self.of_floats(expr, operands, point),
            _ => self.of_integers(expr, operands, point),
        };
        let may_wrap = match node.op {
            _ if node.ty.is_float() => matches!(node.op, Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Sqrt | Op::Cast),
            Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::Abs | Op::Not | Op::Shl | Op::Cast => {
                !source.is_float() && exprs.exact_range(&node.op, &node.operands, node.ty).is_none()
            }
            _ => false,
        };
        match whole {
            // An `f32` operation in `f64` lanes, rounded, gives exactly the `f32` result.
            Some(whole) if may_wrap => self.narrowed(v, &whole, node.ty),
            Some(whole) => whole,
            None => {
                let scalar = |(&operand, name): (&Expr, &String)| match exprs[operand].op {
                    Op::Constant(bits) => exprs[operand].ty.literal(bits),
                    _ => Self::lane_of(name, exprs[operand].ty, &point.lanes),
                };
                let scalars: Vec<_> = node.operands.iter().zip(operands).map(scalar).collect();
                let each = operation(exprs, expr, &scalars.iter().map(String::as_str).collect::<Vec<_>>(), false);
                self.lane_by_lane(&each, node.ty, &super::values::Lanes { count: None, ..point.lanes }, true)
            }
        }
    }

    /// A choice by a comparison of floats, which takes no mask in between.
    pub fn compared_choice(&self, expr: Expr, point: &Point) -> Option<(String, Vec<Expr>)> {
        let (exprs, v) = (&self.function.exprs, point.lanes.rust_type());
        let (Op::Select, &[condition, c, d]) = (&exprs[expr].op, &exprs[expr].operands[..]) else { return None };
        let (Op::Compare(test), &[a, b]) = (&exprs[condition].op, &exprs[condition].operands[..]) else { return None };
        let (method, operands) = match test {
            _ if !exprs[a].ty.is_float() => return None,
            Test::Less if (a, b) == (c, d) => ("lesser", vec![a, b]),
            Test::Less if (a, b) == (d, c) => ("greater", vec![b, a]),
            Test::Less => ("if_less", vec![a, b, c, d]),
            Test::AtMost => ("if_at_most", vec![a, b, c, d]),
            Test::Equal => ("if_equal", vec![a, b, c, d]),
        };
        Some((format!("{v}::{method}"), operands))
    }

    fn of_floats(&self, expr: Expr, operands: &[String], point: &Point) -> Option<String> {
        let (exprs, v, lane) = (&self.function.exprs, point.lanes.rust_type(), self.lane.name());
        let (node, first) = (&exprs[expr], &operands[0]);
        let method = match (&node.op, &node.operands[..]) {
            (Op::Cast, _) if node.ty.is_float() => return Some(first.clone()),
            (Op::Cast, _) if node.ty.bytes() < self.lane.bytes() && node.ty != Scalar::U32 => {
                let [least, greatest] = <[_; 2]>::from(node.ty.range()).map(|limit| format!("{v}::splat({limit}.0)"));
                let number = format!("{v}::and({first}, {v}::equal({first}, {first}))");
                return Some(format!(
                    "{v}::float_to_small_int({v}::lesser({v}::greater({number}, {least}), {greatest}))"
                ));
            }
            (Op::Cast, _) if node.ty.bytes() < self.lane.bytes() => {
                let (least, greatest) = node.ty.range();
                return Some(format!(
                    "{v}::int_min({v}::int_max({v}::float_to_int({first}), {v}::int_splat({least})), {v}::int_splat({greatest}))"
                ));
            }
            (Op::Cast, _) if node.ty.is_signed() => "float_to_int",
            (Op::Cast, _) => "float_to_unsigned",
            (Op::Bits, _) if node.ty.bytes() == self.lane.bytes() => return Some(first.clone()),
            (Op::ToHalf, _) => "float_to_half",
            (Op::Sqrt, _) => return Some(format!("{v}::sqrt({first}, Math::sqrt_{lane})")),
            (Op::Call(name), _) => {
                let is_allowed = |&(known, is_exact): &(&str, bool)| {
                    known == *name && (is_exact || (!self.exact && node.ty == self.lane))
                };
                let is_native = node.ty == self.lane && VECTOR_FUNCTIONS.iter().any(is_allowed);
                // Without a fused multiply-add, vectors lose to the library there.
                let is_slow = *name == "powf" && !self.isa.has_fma();
                let scalar = if *name == "erf" { String::new() } else { format!(", Math::{name}_{lane}") };
                return (is_native && !is_slow).then(|| format!("{v}::{name}({}{scalar})", operands.join(", ")));
            }
            (Op::MulAdd, _) if !self.isa.has_fma() || v == "S" || node.ty != self.lane => return None,
            (Op::Min | Op::Max, &[left, right]) => {
                let (method, second) = (if node.op == Op::Min { "min" } else { "max" }, &operands[1]);
                return Some(match [left, right].map(|operand| is_number(exprs, operand, &point.numbers)) {
                    [true, _] => format!("{v}::{method}_number({second}, {first})"),
                    [_, true] => format!("{v}::{method}_number({first}, {second})"),
                    _ => format!("{v}::{method}({first}, {second})"),
                });
            }
            (Op::Compare(Test::Less), _) => "less",
            (Op::Compare(Test::AtMost), _) => "at_most",
            (Op::Compare(Test::Equal), _) => "equal",
            (Op::MulAdd, _) => "mul_add",
            (Op::Add, _) => "add",
            (Op::Sub, _) => "sub",
            (Op::Mul, _) => "mul",
            (Op::Div, _) => "div",
            (Op::Neg, _) => "neg",
            (Op::Abs, _) => "abs",
            _ => return None,
        };
        Some(format!("{v}::{method}({})", operands.join(", ")))
    }

    fn saturated(&self, name: &str, ty: Scalar, [a, b]: [&String; 2], v: &str) -> Option<String> {
        let (is_sum, (least, greatest)) = (name == "saturating_add", ty.range());
        Some(match (ty.bytes() < self.lane.bytes(), self.lane.is_float()) {
            (true, _) => {
                let whole = format!("{v}::int_{}({a}, {b})", if is_sum { "add" } else { "sub" });
                format!("{v}::int_min({v}::int_max({whole}, {v}::int_splat({least})), {v}::int_splat({greatest}))")
            }
            (_, false) => format!("{v}::{name}::<{}>({a}, {b})", ty.name()),
            _ if ty.is_signed() => return None,
            _ if is_sum => format!("{v}::int_add({v}::unsigned_min({a}, {v}::xor({b}, {v}::int_splat(-1))), {b})"),
            _ => format!("{v}::int_sub({v}::unsigned_max({a}, {b}), {b})"),
        })
    }

    fn of_integers(&self, expr: Expr, operands: &[String], point: &Point) -> Option<String> {
        let (exprs, node, v) = (&self.function.exprs, &self.function.exprs[expr], point.lanes.rust_type());
        let (source, a, b) = (exprs[node.operands[0]].ty, &operands[0], &operands[operands.len() - 1]);
        let (signed, fills_lane) = (self.lane.signed_integer(), source.bytes() == self.lane.bytes());
        // Lanes compare as signed integers.
        let is_ordered =
            source != Scalar::Bool && (source.is_signed() || node.operands.iter().all(|&it| exprs.fits(it, signed)));
        let (splat, not) = (
            |value: i128| format!("{v}::int_splat({value})"),
            |value: &str| format!("{v}::xor({value}, {v}::int_splat(-1))"),
        );
        let less = |a: &str, b: &str| match is_ordered {
            true => format!("{v}::int_less({a}, {b})"),
            false => format!("{v}::int_less({v}::xor({a}, {0}), {v}::xor({b}, {0}))", splat(signed.range().0)),
        };
        let method = match &node.op {
            Op::Cast => {
                let value = if source == Scalar::Bool { format!("{v}::and({a}, {})", splat(1)) } else { a.clone() };
                let is_exact = exprs.fits(node.operands[0], Scalar::I32)
                    || (node.ty == self.lane && exprs.fits(node.operands[0], signed));
                return if node.ty.is_float() {
                    is_exact.then(|| format!("{v}::int_to_float({value})"))
                } else {
                    Some(value)
                };
            }
            Op::Bits => return (source.bytes() == self.lane.bytes()).then(|| a.clone()),
            Op::FromHalf => return Some(format!("{v}::half_to_float({a})")),
            Op::Neg => return Some(format!("{v}::int_sub({}, {a})", splat(0))),
            Op::Abs => return Some(format!("{v}::int_max({a}, {v}::int_sub({}, {a}))", splat(0))),
            Op::Not => return Some(not(a)),
            Op::Compare(Test::Less) => return Some(less(a, b)),
            Op::Compare(Test::AtMost) => return Some(not(&less(b, a))),
            Op::Call(name @ ("saturating_add" | "saturating_sub")) => return self.saturated(name, node.ty, [a, b], v),
            Op::MulHigh if !fills_lane => {
                return Some(format!("{v}::shift_right_unsigned({v}::int_mul({a}, {b}), 32)"));
            }
            Op::Shl | Op::Shr if point.lanes.axis.is_none_or(|axis| exprs.is_uniform(node.operands[1], axis)) => {
                let method = match (&node.op, source.is_signed()) {
                    (Op::Shl, _) => "shift_left",
                    (_, true) => "shift_right",
                    _ => "shift_right_unsigned",
                };
                return Some(format!("{v}::{method}({a}, {v}::int_lane({b}, 0) as u32 & {})", source.bits() - 1));
            }
            Op::Pair if self.lane == Scalar::F32 => {
                return Some(format!("{v}::or({v}::and({a}, {}), {v}::shift_left({b}, 16))", splat(0xffff)));
            }
            Op::LookUp(table) => return Some(format!("{v}::look_up_nibbles({a}, {table:#x})")),
            Op::Dot if self.lane == Scalar::F32 => "dot_pairs",
            Op::Compare(Test::Equal) => "int_equal",
            Op::Min if is_ordered => "int_min",
            Op::Max if is_ordered => "int_max",
            Op::Min if fills_lane => "unsigned_min",
            Op::Max if fills_lane => "unsigned_max",
            Op::MulHigh => "mul_high",
            Op::Add => "int_add",
            Op::Sub => "int_sub",
            Op::Mul => "int_mul",
            Op::And => "and",
            Op::Or => "or",
            Op::Xor => "xor",
            _ => return None,
        };
        Some(format!("{v}::{method}({a}, {b})"))
    }
}
