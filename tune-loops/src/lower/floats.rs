//! Float arithmetic, methods and constants.

use quote::ToTokens;
use syn::{BinOp, Expr, ExprCall, ExprPath, Ident};

use super::types::{Scalar, Variable};
use super::{Lowered, Lowering, Real, Value, bare, stop};
use crate::expr::{self, Float, MOST_DEPTH, Op, Test};

/// Methods without a vector instruction, with the number of their arguments. Each lane calls the method itself.
const CALLS: [(&[&str], usize); 4] = [
    (&["exp", "exp2", "exp_m1", "ln", "ln_1p", "log2", "log10", "cbrt"], 0),
    (&["sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"], 0),
    (&["floor", "ceil", "round", "round_ties_even", "trunc", "fract", "signum"], 0),
    (&["powf", "atan2", "hypot", "copysign"], 1),
];

macro_rules! constants {
    ($($name:ident),*; $($math:ident),*) => {
        &[
            $((stringify!($name), f32::$name, f64::$name),)*
            $((concat!("consts::", stringify!($math)), std::f32::consts::$math, std::f64::consts::$math),)*
        ]
    };
}

const CONSTANTS: &[(&str, f32, f64)] = constants!(
    INFINITY, NEG_INFINITY, NAN, MAX, MIN, MIN_POSITIVE, EPSILON;
    PI, TAU, E, SQRT_2, LN_2, LN_10, LOG2_E, LOG10_E, FRAC_1_PI, FRAC_2_PI, FRAC_PI_2, FRAC_PI_3, FRAC_PI_4,
    FRAC_1_SQRT_2, FRAC_2_SQRT_PI
);

/// Splits a path such as `std::f32::consts::PI` into its type and the rest.
fn associated(path: &ExprPath) -> Option<(Scalar, String)> {
    let words: Vec<_> = path.path.segments.iter().map(|segment| segment.ident.to_string()).collect();
    let words = if ["std", "core"].contains(&words.first()?.as_str()) { &words[1..] } else { &words };
    let (first, rest) = words.split_first().filter(|_| path.qself.is_none())?;
    Some((Scalar::named(first)?, rest.join("::")))
}

impl Lowering {
    pub(super) fn node(&mut self, op: Op, operands: &[expr::Expr], kind: Variable, at: impl ToTokens) -> Lowered<Real> {
        let value = self.function.exprs.make(op, operands, self.types.float(kind));
        if self.function.exprs[value].depth > MOST_DEPTH {
            return stop(at, format!("this value passes the limit of {MOST_DEPTH} chained operations; use a loop"));
        }
        Ok(Real { value, kind })
    }

    /// An operation whose operands and result have one type.
    fn apply(&mut self, op: Op, operands: &[Real], at: impl ToTokens) -> Lowered<Real> {
        operands.iter().for_each(|operand| self.types.unify(operands[0].kind, operand.kind));
        self.node(op, &operands.iter().map(|operand| operand.value).collect::<Vec<_>>(), operands[0].kind, at)
    }

    pub(super) fn number(&mut self, value: f64, kind: Variable) -> Real {
        Real { value: self.function.exprs.constant(value, self.types.float(kind)), kind }
    }

    pub(super) fn negate(&mut self, operand: Real, at: &Expr) -> Lowered<Real> {
        match self.function.exprs.number(operand.value) {
            Some(number) => Ok(self.number(-number, operand.kind)),
            None => self.apply(Op::Neg, &[operand], at),
        }
    }

    /// Serves `a + b` and `a += b` alike.
    pub(super) fn float_op(&mut self, op: &BinOp, left: Real, right: Real, at: &Expr) -> Lowered<Real> {
        let op = match op {
            BinOp::Add(_) | BinOp::AddAssign(_) => Op::Add,
            BinOp::Sub(_) | BinOp::SubAssign(_) => Op::Sub,
            BinOp::Mul(_) | BinOp::MulAssign(_) => Op::Mul,
            BinOp::Div(_) | BinOp::DivAssign(_) => Op::Div,
            _ => {
                return stop(op, "floats in a kernel take `+`, `-`, `*` and `/`, and are compared directly in an `if`");
            }
        };
        self.apply(op, &[left, right], at)
    }

    pub(super) fn named_constant(&mut self, path: &ExprPath) -> Lowered<Real> {
        if let Some((Scalar::Float(float), name)) = associated(path)
            && let Some(&(_, narrow, wide)) = CONSTANTS.iter().find(|known| known.0 == name)
        {
            let value = if float == Float::F32 { narrow.into() } else { wide };
            return Ok(self.number(value, Variable::Known(Scalar::Float(float))));
        }
        stop(path, "the tuner cannot see this name's value; pass it as an argument, or define it inside the function")
    }

    /// `f32::max(a, b)`, `f64::from(x)` and the like.
    pub(super) fn call(&mut self, call: &ExprCall) -> Lowered<Value> {
        let arguments: Vec<_> = call.args.iter().collect();
        if let Expr::Path(path) = bare(&call.func)
            && let (Some((scalar, name)), [first, rest @ ..]) = (associated(path), &arguments[..])
            && let Some(method) = path.path.segments.last().filter(|last| last.ident == name)
        {
            let receiver = self.value(first)?;
            if name == "from" && rest.is_empty() {
                return self.convert(receiver, scalar, call);
            }
            match &receiver {
                Value::Real(Real { kind, .. }) => self.types.unify(*kind, Variable::Known(scalar)),
                Value::Integer(integer) => self.types.unify(integer.kind, Variable::Known(scalar)),
                Value::Slice(_) => {}
            }
            return self.method(receiver, &method.ident, rest, &Expr::Call(call.clone()));
        }
        stop(&call.func, "the tuner cannot see inside this function; write its arithmetic in the loop")
    }

    pub(super) fn method(&mut self, receiver: Value, name: &Ident, arguments: &[&Expr], at: &Expr) -> Lowered<Value> {
        match receiver {
            Value::Real(real) => self.float_method(real, name, arguments, at).map(Value::Real),
            Value::Integer(integer) => self.integer_method(integer, name, arguments, at).map(Value::Integer),
            Value::Slice(slice) if name == "len" && arguments.is_empty() => Ok(Value::Integer(self.length(slice))),
            Value::Slice(_) => {
                stop(name, format!("a kernel cannot call `{name}` on a slice; index it in a loop over `0..n`"))
            }
        }
    }

    fn float_method(&mut self, x: Real, name: &Ident, arguments: &[&Expr], at: &Expr) -> Lowered<Real> {
        let word = name.to_string();
        let op = match (word.as_str(), arguments) {
            ("powi", [exponent]) => return self.power(x, exponent),
            ("clamp", [low, high]) => return self.clamp(x, [low, high], at),
            ("recip", []) => {
                let one = self.number(1.0, x.kind);
                return self.apply(Op::Div, &[one, x], at);
            }
            ("abs", []) => Op::Abs,
            ("sqrt", []) => Op::Sqrt,
            ("min", [_]) => Op::Min,
            ("max", [_]) => Op::Max,
            ("mul_add", [_, _]) => Op::MulAdd,
            _ => {
                let mut calls = CALLS.iter().filter(|group| group.1 == arguments.len()).flat_map(|group| group.0);
                let Some(known) = calls.find(|known| **known == word) else {
                    return stop(name, format!("a kernel cannot call `{name}` on a float; write it as arithmetic"));
                };
                Op::Call(known)
            }
        };
        let mut operands = vec![x];
        for argument in arguments {
            operands.push(self.real(argument)?);
        }
        self.apply(op, &operands, at)
    }

    /// Squares and multiplies, in the order that the compiler's own expansion does.
    fn power(&mut self, base: Real, exponent: &Expr) -> Lowered<Real> {
        let Some(power) = self.integer(exponent)?.value.constant() else {
            return stop(exponent, "`powi` in a kernel needs a constant exponent; use `powf`");
        };
        let (one, mut square, mut product) = (self.number(1.0, base.kind), base, None);
        for bit in 0..u64::BITS - power.unsigned_abs().leading_zeros() {
            if power.unsigned_abs() >> bit & 1 == 1 {
                product =
                    Some(product.map_or(Ok(square), |product| self.apply(Op::Mul, &[product, square], exponent))?);
            }
            square = self.apply(Op::Mul, &[square, square], exponent)?;
        }
        let product = product.unwrap_or(one);
        if power < 0 { self.apply(Op::Div, &[one, product], exponent) } else { Ok(product) }
    }

    fn clamp(&mut self, x: Real, bounds: [&Expr; 2], at: &Expr) -> Lowered<Real> {
        let (low, high) = (self.real(bounds[0])?, self.real(bounds[1])?);
        let numbers = self.function.exprs.number(low.value).zip(self.function.exprs.number(high.value));
        if !numbers.is_some_and(|(low, high)| low <= high) {
            return stop(
                at,
                "`clamp` can panic, so a kernel needs constant, ordered bounds; write `.max(low).min(high)`",
            );
        }
        let raised = self.apply(Op::Select(Test::Less), &[x, low, low, x], at)?;
        self.apply(Op::Select(Test::Less), &[high, raised, high, raised], at)
    }
}
