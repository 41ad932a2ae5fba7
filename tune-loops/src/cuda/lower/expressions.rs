//! Expressions: which kind each is, and names, literals and casts.

use std::rc::Rc;

use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::{BinOp, Expr, ExprBinary, ExprCast, ExprMethodCall, GenericArgument, Item, Lit, RangeLimits, Token, UnOp};
use tune_syntax::spelling;

use super::calls::Callable;
use super::inference::{BOOL, USIZE, Variable};
use super::items::{Found, Placed};
use super::ownership::Passing;
use super::types::Type;
use super::value::{Number, Value};
use super::{Binding, Lowered, Lowering, Stop, bare, stop, words};
use crate::expr::Op;
use crate::ir::has_effects;
use crate::poly::Poly;
use crate::scalar::Scalar;

/// What messages call a `Vec` until a `let` names it.
pub(super) const UNNAMED_VECTOR: &str = "a vector";

impl Lowering<'_> {
    /// The value or the place that `expr` stands for.
    pub(super) fn value(&mut self, expr: &Expr) -> Lowered<Value> {
        let (depth, value) = (self.frame.scope.len(), self.evaluate(expr)?);
        if !is_place(expr) {
            self.replace_temporaries(depth, &value);
        }
        Ok(value)
    }

    fn evaluate(&mut self, expr: &Expr) -> Lowered<Value> {
        self.count_step(expr)?;
        match bare(expr) {
            Expr::Lit(literal) => self.literal(&literal.lit).map(Value::Number),
            Expr::Path(path) if path.qself.is_none() => self.named_value(&path.path),
            Expr::Index(indexed) => {
                let (of, mark) = (self.value(&indexed.expr)?, self.block.len());
                let index = self.rvalue(&indexed.index)?;
                let of = if has_effects(&self.block[mark..]) { self.hold(of, mark) } else { of };
                self.index(of, index, indexed)
            }
            Expr::Field(field) => {
                let of = self.value(&field.base)?;
                self.field(of, &spelling(&field.member), expr)
            }
            Expr::Reference(reference) => match self.value(&reference.expr)? {
                Value::Sequence(_) => stop(expr, "a kernel uses an iterator once, by value; remove the `&mut`"),
                value if reference.mutability.is_some() && self.is_in_temporary(&reference.expr) => {
                    self.writable(value, expr).map(Value::borrowed)
                }
                place => Ok(place.borrowed()),
            },
            Expr::Unary(unary) => match (&unary.op, self.value(&unary.expr)?) {
                (UnOp::Deref(_), Value::Reference(target)) => Ok(*target),
                (UnOp::Deref(_), vector) => Ok(vector),
                (op, operand) => self.unary(op, operand, expr),
            },
            Expr::Binary(binary) => self.binary(binary),
            Expr::Assign(assign) => self.assignment(assign).map(|()| Value::UNIT),
            Expr::Cast(cast) => self.cast(cast).map(Value::Number),
            Expr::MethodCall(call) => self.method_call(call),
            Expr::Call(call) => self.call(call),
            Expr::Closure(closure) => self.closure(closure).inspect(|_| self.own_captures(closure)),
            Expr::If(choice) => self.choice(choice),
            Expr::ForLoop(for_loop) => self.for_loop(for_loop),
            Expr::Block(block) if block.label.is_none() => self.block_value(&block.block),
            Expr::Unsafe(syn::ExprUnsafe { block, .. }) | Expr::Const(syn::ExprConst { block, .. }) => {
                self.block_value(block)
            }
            Expr::Tuple(tuple) => self.in_order(&tuple.elems).map(Value::tuple),
            Expr::Array(list) => self.list(&list.elems),
            Expr::Repeat(repeat) => self.repetition(&repeat.expr, &repeat.len),
            Expr::Struct(record) if record.rest.is_none() => {
                let (of, values) =
                    (self.named_type(&record.path)?, self.in_order(record.fields.iter().map(|it| &it.expr))?);
                self.construct(of, record.fields.iter().map(|it| spelling(&it.member)).zip(values).collect(), expr)
            }
            Expr::Range(range) => {
                let mut values = self.in_order(range.start.iter().chain(&range.end).map(Box::as_ref))?.into_iter();
                let mut bound = |bound: &Option<Box<Expr>>| {
                    bound.as_ref().and_then(|at| Some(self.number_of(values.next()?, at))).transpose()
                };
                let (start, end) = (bound(&range.start)?, bound(&range.end)?);
                start.zip(end).into_iter().for_each(|(start, end)| self.learnt.inference.unify(start.kind, end.kind));
                Ok(Value::Range(start, end, matches!(range.limits, RangeLimits::Closed(_))))
            }
            Expr::Macro(call) => self.macro_value(&call.mac),
            Expr::Continue(skip) => self.skip(skip),
            Expr::Break(exit) => self.break_out(exit),
            Expr::Return(exit) => self.early_return(exit),
            Expr::Verbatim(nothing) if nothing.is_empty() => Ok(Value::UNIT),
            Expr::While(syn::ExprWhile { while_token: syn::token::While { span }, .. })
            | Expr::Loop(syn::ExprLoop { loop_token: syn::token::Loop { span }, .. }) => {
                Err(syn::Error::new(*span, "the tuner must know how often a loop runs; write `for i in 0..n`").into())
            }
            Expr::Match(choice) => stop(choice.match_token, "a kernel cannot use `match`; write `if` and `else`"),
            _ => stop(expr, "a kernel cannot use this expression; write arithmetic on numbers and `slice[index]`"),
        }
    }

    pub(super) fn rvalue(&mut self, expr: &Expr) -> Lowered<Value> {
        let (depth, value) = (self.frame.scope.len(), self.value(expr)?);
        // Only a place is copied. Anything else is new already.
        if !is_place(expr) {
            return Ok(value);
        }
        let value = self.load(value, expr)?;
        self.replace_temporaries(depth, &value);
        Ok(value)
    }

    /// The values of `exprs`, each as it was before the next had its effects.
    pub(super) fn in_order<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Lowered<Vec<Value>> {
        let marked =
            exprs.into_iter().map(|expr| Ok((self.rvalue(expr)?, self.block.len()))).collect::<Lowered<Vec<_>>>()?;
        let mut values: Vec<_> = marked.into_iter().rev().map(|(value, mark)| self.hold(value, mark)).collect();
        values.reverse();
        Ok(values)
    }

    pub(super) fn number(&mut self, expr: &Expr) -> Lowered<Number> {
        let value = self.value(expr)?;
        self.number_of(value, expr)
    }

    pub(super) fn number_of(&mut self, value: Value, at: &dyn ToTokens) -> Lowered<Number> {
        match value.target() {
            Value::Number(number) => Ok(number),
            Value::Cell(access, kind) => Ok(self.read(access, kind)),
            _ => stop(at, "expected a number here"),
        }
    }

    pub(super) fn position_of(&mut self, value: Value, at: &dyn ToTokens) -> Lowered<Poly> {
        let number = self.number_of(value, at)?;
        self.learnt.inference.unify(number.kind, USIZE);
        Ok(self.exact(number.value))
    }

    fn method_call(&mut self, call: &ExprMethodCall) -> Lowered<Value> {
        let name = call.method.to_string();
        let receiver = self.value(&call.receiver)?;
        let passing = self.passing(&receiver, &name);
        let receiver = match receiver {
            value if passing == Passing::Mutable && self.is_in_temporary(&call.receiver) => {
                self.writable(value, call)?
            }
            cell @ Value::Cell(..) if passing != Passing::Mutable => self.load(cell, call)?,
            other => other,
        };
        let (mark, known) = (self.block.len(), self.known.clone());
        // What `expect` would print is no argument of the computation.
        let arguments = self.in_order(call.args.iter().filter(|_| name != "expect"))?;
        let receiver = if passing == Passing::ByValue && has_effects(&self.block[mark..]) {
            self.earlier_copy(receiver.target(), mark, known, call)?
        } else {
            self.hold(receiver, mark)
        };
        let generics =
            call.turbofish.iter().flat_map(|list| &list.args).filter(|it| !matches!(it, GenericArgument::Lifetime(_)));
        let generics = generics.map(|argument| self.generic_argument(argument)).collect::<Lowered<_>>()?;
        self.method(receiver, &name, arguments, generics, &call.method)
    }

    fn list(&mut self, elements: &Punctuated<Expr, Token![,]>) -> Lowered<Value> {
        let values = self.in_order(elements)?;
        if let Some(first) = values.first().map(|first| self.type_of(first)) {
            values.iter().for_each(|value| self.conform(value, &first));
        }
        Ok(Value::List(values))
    }

    fn type_of(&self, value: &Value) -> Type {
        match value {
            Value::Number(number) => Type::Number(number.kind),
            Value::Fields(members, _) => {
                Type::Fields(members.iter().map(|(name, it)| (name.clone(), self.type_of(it))).collect(), None)
            }
            Value::List(elements) if !elements.is_empty() => Type::Slice(Box::new(self.type_of(&elements[0]))),
            Value::Repeat(element, _) => Type::Slice(Box::new(self.type_of(element))),
            _ => Type::Other(String::new()),
        }
    }

    fn repetition(&mut self, element: &Expr, length: &Expr) -> Lowered<Value> {
        let [element, count] = &self.in_order([element, length])?[..] else { return Err(Stop::Tainted) };
        Ok(Value::Repeat(Box::new(element.clone()), self.position_of(count.clone(), length)?))
    }

    pub(super) fn construct(&mut self, of: Type, members: Vec<(String, Value)>, at: &dyn ToTokens) -> Lowered<Value> {
        let Type::Fields(_, record) = &of else {
            return stop(at, "the tuner cannot see this struct's fields; use a tuple");
        };
        let value = Value::Fields(members, record.clone());
        self.conform(&value, &of);
        Ok(value)
    }

    pub(super) fn macro_value(&mut self, call: &syn::Macro) -> Lowered<Value> {
        if !call.path.is_ident("vec") {
            return self.assertion(call);
        }
        let tokens = &call.tokens;
        let elements = self.value(&syn::parse2(quote::quote!([#tokens]))?)?;
        if matches!(elements, Value::Repeat(..)) {
            self.check_clone(&elements);
        }
        self.function.allocates = true;
        let vector = self.variable(UNNAMED_VECTOR, elements, call)?;
        Ok(Value::Run(super::value::Run { is_copied: false, ..self.run(vector, call)? }))
    }

    fn literal(&mut self, literal: &Lit) -> Lowered<Number> {
        let (digits, suffix, fallback) = match literal {
            Lit::Int(integer) => (integer.base10_digits(), integer.suffix(), Scalar::I32),
            Lit::Float(float) => (float.base10_digits(), float.suffix(), Scalar::F64),
            Lit::Bool(truth) => return Ok(self.constant(truth.value.into(), BOOL)),
            Lit::Byte(byte) => return Ok(self.constant(byte.value().into(), Variable::Known(Scalar::U8))),
            _ => return stop(literal, "a kernel can use only number literals"),
        };
        let kind = match (Scalar::named(suffix), suffix) {
            (Some(scalar), _) => Variable::Known(scalar),
            (None, "") => self.learnt.inference.open(Some(fallback)),
            _ => return stop(literal, format!("a kernel cannot use `{suffix}`; use a type of up to 64 bits")),
        };
        // Parsing as `f64` and narrowing would round twice.
        let number = match self.learnt.inference.scalar(kind) {
            Scalar::F32 => digits.parse::<f32>().map(f64::from),
            Scalar::F64 => digits.parse(),
            _ => return Ok(self.constant(digits.parse().unwrap_or(i128::MAX), kind)),
        };
        Ok(self.real(number.map_err(|error| super::refuse(literal, error))?, kind))
    }

    pub(super) fn named_value(&mut self, path: &syn::Path) -> Lowered<Value> {
        let words = words(path);
        match self.binding(&words[0]).filter(|_| words.len() == 1) {
            Some(Binding::Value(value)) => return Ok(value.clone()),
            Some(Binding::Type(of)) => return Ok(Value::Callable(Rc::new(Callable::Constructor(of.clone())))),
            _ => {}
        }
        let arguments = self.generic_arguments(path)?;
        match self.find(path, false)? {
            Found::Item(placed) => self.item_value(placed, arguments, path),
            Found::Standard(full) => self.associated(path, &full, arguments),
        }
    }

    pub(super) fn item_value(&mut self, placed: Placed, arguments: Vec<Binding>, path: &syn::Path) -> Lowered<Value> {
        let (written, expr) = match &*placed.item {
            Item::Const(it) => (&it.ty, &it.expr),
            Item::Static(it) if matches!(it.mutability, syn::StaticMutability::None) => (&it.ty, &it.expr),
            Item::Struct(_) => {
                return Ok(Value::Callable(Rc::new(Callable::Constructor(self.record(&placed, arguments, path)?))));
            }
            Item::Fn(_) => return Ok(Value::Callable(Rc::new(Callable::Function(placed, arguments)))),
            _ => return self.unknown(path, "the tuner cannot see this name's value; pass it as an argument"),
        };
        let of = self.inside(&placed, path, |this| this.resolve(written))?;
        match self.inside(&placed, path, |this| this.rvalue(expr)) {
            Ok(value) => {
                self.conform(&value, &of);
                Ok(value)
            }
            Err(Stop::Refused(_)) => stop(
                path,
                format!("the tuner cannot work out the value of `{}`; pass it as an argument", spelling(path)),
            ),
            Err(stop) => Err(stop),
        }
    }

    fn cast(&mut self, cast: &ExprCast) -> Lowered<Number> {
        let number = self.number(&cast.expr)?;
        let target = match self.resolve(&cast.ty)? {
            Type::Number(kind) => kind,
            Type::Other(name) if name == "_" => self.learnt.inference.open(None),
            _ => return stop(&cast.ty, "a kernel can cast only to numbers of up to 64 bits"),
        };
        let is_float = |kind: Variable| self.learnt.inference.scalar(kind).is_float();
        if takes_type_of_cast(&cast.expr) && is_float(number.kind) == is_float(target) {
            self.learnt.inference.unify(number.kind, target);
        }
        self.node(Op::Cast, &[number.value], target, cast)
    }

    fn binary(&mut self, binary: &ExprBinary) -> Lowered<Value> {
        let truth = |this: &mut Self, truth: bool| Ok(Value::Number(this.constant(truth.into(), BOOL)));
        let right = &mut |this: &mut Self| this.number(&binary.right).map(Value::Number);
        match binary.op {
            BinOp::And(_) => {
                let left = self.condition(&binary.left)?;
                return self.choose(left, right, Some(&mut |this| truth(this, false)), binary);
            }
            BinOp::Or(_) => {
                let left = self.condition(&binary.left)?;
                return self.choose(left, &mut |this| truth(this, true), Some(right), binary);
            }
            _ => {}
        }
        let word = spelling(binary.op);
        let Some(word) = word.strip_suffix('=').filter(|start| !["=", "!", "<", ">"].contains(start)) else {
            let [left, right] = &self.in_order([&*binary.left, &*binary.right])?[..] else { return Err(Stop::Tainted) };
            return self.operator(&word, left.clone(), right.clone(), binary);
        };
        self.compound_assignment(word, binary)
    }
}

fn is_place(expr: &Expr) -> bool {
    matches!(bare(expr), Expr::Path(_) | Expr::Index(_) | Expr::Field(_) | Expr::Unary(_))
}

/// Rust gives a literal the type that it is cast to, through signs and blocks, but not a variable or a sum.
fn takes_type_of_cast(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Lit(_) => true,
        Expr::Unary(signed) => takes_type_of_cast(&signed.expr),
        Expr::Block(syn::ExprBlock { block, .. })
        | Expr::Unsafe(syn::ExprUnsafe { block, .. })
        | Expr::Const(syn::ExprConst { block, .. }) => {
            matches!(block.stmts.last(), Some(syn::Stmt::Expr(last, None)) if takes_type_of_cast(last))
        }
        _ => false,
    }
}
