//! Signs and widths. LLVM's integers have no sign and the loop IR's do, so each gets the one that spares most casts.

use std::collections::HashMap;

use tune_loops::Scalar;
use tune_loops::expr::{Expr, Op, Test};

use super::state::{LiftingPass, Value};

impl LiftingPass<'_> {
    /// The same bits as a number of the type `ty`, which is as wide.
    pub(super) fn retyped(&mut self, expr: Expr, ty: Scalar) -> Expr {
        let (node, exprs) = (self.function.exprs[expr].clone(), &mut self.function.exprs);
        let bits = if ty.bytes() == 4 { Scalar::U32 } else { Scalar::U64 };
        match (&node.op, node.ty) {
            (_, from) if from == ty => expr,
            (Op::Bits, _) => self.retyped(node.operands[0], ty),
            (&Op::Constant(value), Scalar::F32) => exprs.whole((f64::from_bits(value) as f32).to_bits().into(), ty),
            (&Op::Constant(value), Scalar::F64) => exprs.whole(value.into(), ty),
            // Widening would change the bits of a NaN.
            (&Op::Constant(value), _) if ty == Scalar::F32 && !f32::from_bits(value as u32).is_nan() => {
                exprs.float(f32::from_bits(value as u32).into(), ty)
            }
            (&Op::Constant(value), _) if ty == Scalar::F64 => exprs.make(Op::Constant(value), &[], ty),
            (_, from) if from.is_float() => {
                let unsigned = exprs.make(Op::Bits, &[expr], bits);
                if ty == bits { unsigned } else { exprs.make(Op::Cast, &[unsigned], ty) }
            }
            _ if ty.is_float() => {
                let unsigned = self.retyped(expr, bits);
                self.make(Op::Bits, &[unsigned], ty)
            }
            _ if ty == Scalar::Bool => self.is_nonzero(expr),
            (_, Scalar::Bool) => self.resized(expr, ty),
            _ => self.resigned(expr, ty, &mut HashMap::new()),
        }
    }

    /// Moves the cast in through the operations that ignore signs, so that casts stand at the leaves.
    fn resigned(&mut self, expr: Expr, ty: Scalar, done: &mut HashMap<Expr, Expr>) -> Expr {
        let node = self.function.exprs[expr].clone();
        if let Some(&known) = done.get(&expr).or((node.ty == ty).then_some(&expr)) {
            return known;
        }
        let retyped = match &node.op {
            Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::And | Op::Or | Op::Xor | Op::Not => 0..node.operands.len(),
            Op::Shl => 0..1,
            Op::Select => 1..3,
            Op::Integer(_) => 0..0,
            Op::Cast if !self.type_of(node.operands[0]).is_float() => 0..0,
            _ => return self.make(Op::Cast, &[expr], ty),
        };
        let mut operands = node.operands;
        operands[retyped].iter_mut().for_each(|operand| *operand = self.resigned(*operand, ty, done));
        let new = self.make(node.op, &operands, ty);
        done.insert(expr, new);
        new
    }

    /// Whether it has the same value with either sign.
    fn is_small(&self, expr: Expr) -> bool {
        let node = &self.function.exprs[expr];
        node.range.0 >= 0 && node.range.1 <= node.ty.signed().range().1
    }

    /// `operands` in one type, in which their values are those of signed or of unsigned integers.
    pub(super) fn with_sign<const N: usize>(&mut self, operands: [Expr; N], is_signed: bool) -> [Expr; N] {
        let common = self.common_type(&operands);
        let ty = match is_signed {
            _ if operands.iter().all(|&operand| self.is_small(operand)) => common,
            true => common.signed(),
            false => common.unsigned(),
        };
        operands.map(|operand| self.retyped(operand, ty))
    }

    /// The type of the operand that has most say. Data has more than a variable, whose type follows what it is given.
    pub(super) fn common_type(&self, operands: &[Expr]) -> Scalar {
        let say = |&&operand: &&Expr| match &self.function.exprs[operand] {
            node if matches!(node.op, Op::Constant(_)) => 0,
            node if matches!(node.op, Op::Integer(_)) => 1,
            node if matches!(&node.op, Op::Load(from) if self.is_carried(from.array)) => 2,
            node => 3 + u8::from(node.reads),
        };
        operands.iter().rev().max_by_key(say).map_or(Scalar::U8, |&operand| self.type_of(operand))
    }

    /// `expr as ty`, between integers.
    pub(super) fn resized(&mut self, expr: Expr, ty: Scalar) -> Expr {
        let node = self.function.exprs[expr].clone();
        match (&node.op, node.ty) {
            (_, Scalar::Bool) => {
                let condition = self.positional(expr);
                self.make(Op::Cast, &[condition], ty)
            }
            (Op::Cast, _) if self.function.exprs.fits(node.operands[0], node.ty) => self.resized(node.operands[0], ty),
            _ => self.make(Op::Cast, &[expr], ty),
        }
    }

    pub(super) fn is_nonzero(&mut self, expr: Expr) -> Expr {
        let zero = self.function.exprs.whole(0, self.type_of(expr));
        let is_zero = self.compare(Test::Equal, expr, zero);
        self.not(is_zero)
    }

    /// The `length` bytes of `expr` from `start` on. It takes apart what shifts and `or` have put together.
    pub(super) fn extracted(&mut self, expr: Expr, start: i64, length: i64) -> Value {
        let node = self.function.exprs[expr].clone();
        let (Some(narrow), Some(wide)) = (self.integer_of(length), self.integer_of(node.ty.bytes())) else {
            return Value::unknown("it computes with part of a number");
        };
        if length == node.ty.bytes() {
            return Value::Number(expr);
        }
        let bytes = |operand: Expr| {
            self.function
                .exprs
                .integer(operand)
                .filter(|bits| (0..64).contains(bits) && bits % 8 == 0)
                .map(|bits| bits as i64 / 8)
        };
        match (&node.op, &node.operands[..]) {
            (Op::Shl, &[_, count]) if bytes(count).is_some_and(|by| start + length <= by) => return Value::Zero,
            (Op::Shl, &[value, count]) if bytes(count).is_some_and(|by| by <= start) => {
                return self.extracted(value, start - bytes(count).unwrap_or(0), length);
            }
            (Op::Cast, &[from]) if self.type_of(from).is_integer() => {
                let source = self.type_of(from);
                if start + length <= source.bytes() {
                    return self.extracted(from, start, length);
                } else if start >= source.bytes() && !source.is_signed() {
                    return Value::Zero;
                }
            }
            (Op::Or, &[a, b]) if self.is_zero_at(a, start, length) => return self.extracted(b, start, length),
            (Op::Or, &[a, b]) if self.is_zero_at(b, start, length) => return self.extracted(a, start, length),
            _ => {}
        }
        let wide = if node.ty.is_integer() { node.ty } else { wide.unsigned() };
        let (value, count) = (self.retyped(expr, wide), self.function.exprs.whole((8 * start).into(), wide));
        let shifted = if start == 0 { value } else { self.make(Op::Shr, &[value, count], wide) };
        Value::Number(self.resized(shifted, narrow))
    }

    /// A sufficient test that the `length` bytes of an integer from `start` on are zero.
    fn is_zero_at(&self, expr: Expr, start: i64, length: i64) -> bool {
        let (exprs, node) = (&self.function.exprs, &self.function.exprs[expr]);
        let is_below = node.range.0 >= 0 && node.range.1 >> (8 * start) == 0;
        let shift = if node.op == Op::Shl { exprs.integer(node.operands[1]) } else { None };
        is_below
            || shift.is_some_and(|bits| {
                let (first, end) = (i128::from(8 * start), i128::from(8 * (start + length)));
                let (least, greatest) = exprs[node.operands[0]].range;
                (0..node.ty.bits().into()).contains(&bits)
                    && (end <= bits || (bits <= first && least >= 0 && greatest >> (first - bits) == 0))
            })
    }
}
