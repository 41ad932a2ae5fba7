//! Expressions: which kind each is, and names, literals, casts and slices.

use syn::{Expr, ExprCast, ExprIndex, ExprPath, Lit, RangeLimits, Stmt, UnOp};

use super::types::{Scalar, USIZE, Variable};
use super::{Binding, Integer, Lowered, Lowering, Real, Slice, Stop, Value, bare, stop, variable};
use crate::expr::{Access, Float, Op};
use crate::poly::Poly;

impl Lowering {
    pub(super) fn value(&mut self, expr: &Expr) -> Lowered<Value> {
        match bare(expr) {
            Expr::Lit(literal) => self.literal(&literal.lit),
            Expr::Path(path) => self.path(path),
            Expr::Index(index) => match bare(&index.index) {
                Expr::Range(range) => self.subslice(index, range).map(Value::Slice),
                _ => {
                    let (access, kind) = self.element(index)?;
                    Ok(Value::Real(self.read(access, kind)))
                }
            },
            Expr::Reference(reference) => match self.value(&reference.expr)? {
                slice @ Value::Slice(_) => Ok(slice),
                _ => {
                    stop(expr, "a kernel cannot borrow a number; use the value, or index the slice where it is needed")
                }
            },
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => match self.value(&unary.expr)? {
                Value::Integer(operand) => self.checked(-&operand.value, operand.kind, expr).map(Value::Integer),
                Value::Real(operand) => self.negate(operand, expr).map(Value::Real),
                Value::Slice(_) => stop(expr, "a slice cannot be negated; index it"),
            },
            Expr::Binary(binary) => match (self.value(&binary.left)?, self.value(&binary.right)?) {
                (Value::Integer(left), Value::Integer(right)) => {
                    self.integer_op(binary, left, right).map(Value::Integer)
                }
                (Value::Real(left), Value::Real(right)) => {
                    self.float_op(&binary.op, left, right, expr).map(Value::Real)
                }
                _ => stop(expr, "both sides must be integers or both floats; convert one with `as`"),
            },
            Expr::Cast(cast) => self.cast(cast),
            Expr::MethodCall(call) => {
                let receiver = self.value(&call.receiver)?;
                self.method(receiver, &call.method, &call.args.iter().collect::<Vec<_>>(), expr)
            }
            Expr::Call(call) => self.call(call),
            Expr::If(choice) => self.choice(choice).map(Value::Real),
            Expr::Block(block) if block.label.is_none() => self.value_block(&block.block),
            Expr::Field(_) => stop(expr, "a kernel cannot read fields; pass the value as an argument"),
            Expr::Array(_) | Expr::Repeat(_) | Expr::Macro(_) => {
                stop(expr, "a kernel cannot make arrays or expand macros; pass a slice as an argument")
            }
            _ => stop(
                expr,
                "a kernel cannot use this expression; write arithmetic on floats, integers and `slice[index]`",
            ),
        }
    }

    pub(super) fn integer(&mut self, expr: &Expr) -> Lowered<Integer> {
        match self.value(expr)? {
            Value::Integer(integer) => Ok(integer),
            _ => stop(expr, "expected an integer made of sizes and loop counters"),
        }
    }

    pub(super) fn real(&mut self, expr: &Expr) -> Lowered<Real> {
        match self.value(expr)? {
            Value::Real(real) => Ok(real),
            _ => stop(expr, "expected a float here; a kernel uses integers only as sizes and indices"),
        }
    }

    fn position(&mut self, expr: &Expr) -> Lowered<Poly> {
        let position = self.integer(expr)?;
        self.types.unify(position.kind, USIZE);
        Ok(position.value)
    }

    fn slice(&mut self, expr: &Expr) -> Lowered<Slice> {
        match self.value(expr)? {
            Value::Slice(slice) => Ok(slice),
            _ => stop(expr, "only a slice of floats can be indexed; flatten the index, as in `a[i * n + j]`"),
        }
    }

    pub(super) fn element(&mut self, indexed: &ExprIndex) -> Lowered<(Access, Variable)> {
        let (slice, index) = (self.slice(&indexed.expr)?, self.position(&indexed.index)?);
        self.require(index.clone(), indexed)?;
        self.require(&(&slice.length - &index) + -1, indexed)?;
        let kind = Variable::Known(Scalar::Float(self.function.arrays[slice.array].element));
        Ok((Access { array: slice.array, index: &slice.start + &index }, kind))
    }

    fn subslice(&mut self, indexed: &ExprIndex, range: &syn::ExprRange) -> Lowered<Slice> {
        let slice = self.slice(&indexed.expr)?;
        let start = range.start.as_ref().map_or(Ok(0.into()), |start| self.position(start))?;
        let end = match &range.end {
            Some(end) => &self.position(end)? + i64::from(matches!(range.limits, RangeLimits::Closed(_))),
            None => slice.length.clone(),
        };
        let length = &end - &start;
        for margin in [start.clone(), length.clone(), &slice.length - &end] {
            self.require(margin, indexed)?;
        }
        Ok(Slice { array: slice.array, start: &slice.start + &start, length })
    }

    fn literal(&mut self, literal: &Lit) -> Lowered<Value> {
        let (digits, suffix) = match literal {
            Lit::Int(integer) => (integer.base10_digits(), integer.suffix()),
            Lit::Float(float) => (float.base10_digits(), float.suffix()),
            _ => return stop(literal, "a kernel can use only number literals"),
        };
        let scalar = Scalar::named(suffix);
        if scalar.is_none() && !suffix.is_empty() {
            return stop(literal, format!("a kernel cannot use `{suffix}`; use `usize`, `f32` or `f64`"));
        }
        let kind = scalar.map_or_else(|| self.types.open(), Variable::Known);
        if matches!(literal, Lit::Int(_)) && !matches!(scalar, Some(Scalar::Float(_))) {
            return self.checked(digits.parse().unwrap_or(i64::MAX).into(), kind, literal).map(Value::Integer);
        }
        // Parsing as `f64` and narrowing would round twice.
        let (float, unreadable) = (self.types.float(kind), |error| super::refuse(literal, error));
        let number = if float == Float::F32 { digits.parse::<f32>().map(f64::from) } else { digits.parse() };
        Ok(Value::Real(Real { value: self.function.exprs.constant(number.map_err(unreadable)?, float), kind }))
    }

    fn path(&mut self, path: &ExprPath) -> Lowered<Value> {
        match path.path.get_ident().and_then(|name| self.binding(name)).cloned() {
            Some(Binding::Value(value)) => Ok(value),
            Some(Binding::Variable(array, kind)) => Ok(Value::Real(self.read(variable(array), kind))),
            Some(Binding::Tainted) => Err(Stop::Tainted),
            None => self.named_constant(path).map(Value::Real),
        }
    }

    fn cast(&mut self, cast: &ExprCast) -> Lowered<Value> {
        let Some(target) = Scalar::of(&cast.ty) else {
            return stop(&cast.ty, "a kernel can cast only to `f32`, `f64` or an integer type, named in full");
        };
        let value = self.value(&cast.expr)?;
        // Rust gives a bare literal the type that it is cast to, but not a variable or a sum.
        let unsigned = match bare(&cast.expr) {
            Expr::Unary(negated) => bare(&negated.expr),
            other => other,
        };
        match (unsigned, &value, target) {
            (Expr::Lit(_), Value::Integer(Integer { kind, .. }), Scalar::Integer(_))
            | (Expr::Lit(_), Value::Real(Real { kind, .. }), Scalar::Float(_)) => {
                self.types.unify(*kind, Variable::Known(target));
            }
            _ => {}
        }
        self.convert(value, target, cast)
    }

    pub(super) fn convert(&mut self, value: Value, target: Scalar, at: &dyn quote::ToTokens) -> Lowered<Value> {
        let kind = Variable::Known(target);
        match (value, target) {
            (Value::Integer(integer), Scalar::Integer(_)) => self.checked(integer.value, kind, at).map(Value::Integer),
            (Value::Integer(integer), Scalar::Float(float)) => {
                self.require_fits(&integer.value, at)?;
                Ok(Value::Real(self.leaf(Op::Integer(integer.value), float)))
            }
            (Value::Real(real), Scalar::Float(float)) if self.types.float(real.kind) == float => {
                Ok(Value::Real(Real { kind, ..real }))
            }
            (Value::Real(real), Scalar::Float(_)) => self.node(Op::Cast, &[real.value], kind, at).map(Value::Real),
            _ => stop(at, "integers in a kernel cannot depend on floats; compute this outside and pass it in"),
        }
    }

    /// A block of `let`s with a final value. Other statements could change what its neighbours have read.
    pub(super) fn value_block(&mut self, block: &syn::Block) -> Lowered<Value> {
        let Some((Stmt::Expr(last, None), leading)) = block.stmts.split_last() else {
            return stop(block, "this block must end in a value");
        };
        self.scoped(|this| {
            for statement in leading {
                match statement {
                    Stmt::Local(local) => this.local(local),
                    other => {
                        return stop(other, "a block that gives a value can hold only `let`s; move this before it");
                    }
                }
            }
            this.value(last)
        })
    }
}
