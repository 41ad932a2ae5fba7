//! Arithmetic on 128-bit integers, as pairs of 64-bit halves. They mostly hold a product or a sum for a moment.

use tune_loops::Scalar;
use tune_loops::expr::{Expr, Op, Test};

use super::reasons::Lifted;
use super::state::{LiftingPass, Part, Value};
use crate::llvm::Type;

const HALF: Scalar = Scalar::U64;

/// The low half, then the high one.
type Halves = [Expr; 2];

impl LiftingPass<'_> {
    /// The 128-bit result of the operator `name`, whose operands are of the type `from`.
    pub(super) fn of_wide(&mut self, name: &str, from: &Type, values: &[Value]) -> Lifted<Value> {
        let halves = match (name, values) {
            ("sext", [narrow]) if *from != Type::Integer(1) => {
                let narrow = self.number(narrow, self.scalar(from)?)?;
                let [signed] = self.with_sign([narrow], true);
                let low = self.resized(signed, HALF.signed());
                [low, self.shifted(Op::Shr, low, 63)].map(|half| self.retyped(half, HALF))
            }
            (_, [a, b]) => {
                let (a, b) = (self.halves(a)?, self.halves(b)?);
                self.wide_binary(name, a, b).ok_or_else(|| format!("it computes `{name}` in 128 bits; use 64"))?
            }
            _ => return Err("it converts to 128 bits; use 64".into()),
        };
        let part = |half| self.checked_depth(half).map(|half| Part { bytes: 8, value: Value::Number(half) });
        halves.into_iter().map(part).collect::<Lifted<_>>().map(Value::Parts)
    }

    fn halves(&mut self, value: &Value) -> Lifted<Halves> {
        let [low, high] = [0, 8].map(|start| self.bytes_of(value, start, 8));
        Ok([self.exactly(&low, HALF)?, self.exactly(&high, HALF)?])
    }

    fn shifted(&mut self, op: Op, value: Expr, count: i128) -> Expr {
        let count = self.function.exprs.whole(count, Scalar::U32);
        self.make(op, &[value, count], self.type_of(value))
    }

    /// Terms that are zero are left out.
    fn sum(&mut self, terms: &[Expr]) -> Expr {
        let mut terms = terms.to_vec();
        terms.retain(|&term| self.function.exprs[term].range != (0, 0));
        let sum = terms.into_iter().reduce(|sum, term| self.make(Op::Add, &[sum, term], HALF));
        sum.unwrap_or_else(|| self.function.exprs.whole(0, HALF))
    }

    /// One where `a` is less than `b`, and zero elsewhere.
    fn carry(&mut self, a: Expr, b: Expr) -> Expr {
        let is_less = self.compare(Test::Less, a, b);
        self.make(Op::Cast, &[is_less], HALF)
    }

    fn wide_binary(&mut self, name: &str, a: Halves, b: Halves) -> Option<Halves> {
        let each = |this: &mut Self, op: Op| [0, 1].map(|half| this.make(op.clone(), &[a[half], b[half]], HALF));
        Some(match name {
            "and" => each(self, Op::And),
            "or" => each(self, Op::Or),
            "xor" => each(self, Op::Xor),
            "add" => {
                let low = self.sum(&[a[0], b[0]]);
                let carry = self.carry(low, a[0]);
                [low, self.sum(&[a[1], b[1], carry])]
            }
            "sub" => {
                let ([low, high], borrow) = (each(self, Op::Sub), self.carry(a[0], b[0]));
                [low, self.make(Op::Sub, &[high, borrow], HALF)]
            }
            "mul" => {
                let [low, left, right] =
                    [[a[0], b[0]], [a[1], b[0]], [a[0], b[1]]].map(|pair| self.make(Op::Mul, &pair, HALF));
                let carried = self.high_product(a[0], b[0]);
                [low, self.sum(&[carried, left, right])]
            }
            "shl" | "lshr" | "ashr" => {
                let count = self.function.exprs.integer(b[0]).filter(|count| (1..128).contains(count))?;
                self.wide_shift(name, a, count)
            }
            _ => return None,
        })
    }

    fn wide_shift(&mut self, name: &str, [low, high]: Halves, count: i128) -> Halves {
        let zero = self.function.exprs.whole(0, HALF);
        let sign = self.retyped(high, HALF.signed());
        let sign = self.shifted(Op::Shr, sign, 63);
        let above = if name == "ashr" { self.retyped(sign, HALF) } else { zero };
        // Either shift takes 128 bits from within these words.
        let (words, start) =
            ([zero, zero, low, high, above, above], if name == "shl" { 128 - count } else { 128 + count });
        [0, 1].map(|half| {
            let (word, bit) = (start as usize / 64 + half, start % 64);
            if bit == 0 {
                return words[word];
            }
            let parts = [self.shifted(Op::Shr, words[word], bit), self.shifted(Op::Shl, words[word + 1], 64 - bit)];
            self.make(Op::Or, &parts, HALF)
        })
    }
}
