//! Calls of helpers and closures. All are inlined.

use std::cell::OnceCell;
use std::rc::Rc;

use quote::ToTokens;
use syn::{ExprCall, ExprClosure, FnArg, Item, ReturnType};
use tune_syntax::spelling;

use super::inference::{USIZE, Variable};
use super::items::Placed;
use super::types::{Type, kinds};
use super::value::{Number, Value};
use super::{Binding, Frame, Lowered, Lowering, Survey, stop};
use crate::expr::Op;
use crate::scalar::Scalar;
use tune_syntax::loops::argument_type;

pub(super) enum Callable {
    /// With the [`kinds`] of the arguments and the result of its first call, which all calls share.
    Closure(Box<ExprClosure>, Frame, OnceCell<Vec<Vec<Variable>>>),
    /// With its generic arguments, as far as they are written.
    Function(Placed, Vec<Binding>),
    Constructor(Type),
    /// A method or a function by name, of this number type if the path says so.
    Method(Option<Variable>, String),
    /// `T::from`, with the type that the bounds of `T` convert from.
    Conversion(Option<Scalar>, Variable),
    Constant(Number),
    Swap,
}

impl Lowering<'_> {
    pub(super) fn closure(&mut self, closure: &ExprClosure) -> Lowered<Value> {
        let is_changing = |word: &str| {
            let Some(Binding::Value(place)) = self.binding(word) else { return false };
            place.arrays().iter().any(|&array| self.function.may_change(array))
        };
        if closure.capture.is_some() && tune_syntax::mentions(&closure.body, &is_changing) {
            return stop(closure.capture, "this would copy a variable that changes; remove `move`");
        }
        let frame = Frame { scope: self.frame.scope.clone(), module: self.frame.module, ..Frame::default() };
        Ok(Value::Callable(Rc::new(Callable::Closure(closure.clone().into(), frame, OnceCell::new()))))
    }

    pub(super) fn call(&mut self, call: &ExprCall) -> Lowered<Value> {
        let (callee, arguments) = (self.value(&call.func)?, self.in_order(&call.args)?);
        self.invoke(&callee, arguments, &call.func)
    }

    pub(super) fn invoke(&mut self, callee: &Value, mut arguments: Vec<Value>, at: &dyn ToTokens) -> Lowered<Value> {
        let Value::Callable(callable) = callee.clone().target() else {
            return stop(at, "a kernel can call only functions and closures that it can see");
        };
        match (&*callable, &arguments[..]) {
            (Callable::Closure(closure, frame, signature), _) => {
                let mut own: Vec<_> = arguments.iter().map(kinds).collect();
                let result = self.within(Frame { depth: self.frame.depth + 1, ..frame.clone() }, at, |this| {
                    closure
                        .inputs
                        .iter()
                        .zip(arguments)
                        .try_for_each(|(pattern, argument)| this.bind(pattern, argument))?;
                    this.returning(&closure.output, at, &mut |this| this.rvalue(&closure.body))
                })?;
                own.push(kinds(&result));
                signature.get_or_init(|| own.clone()).iter().zip(&own).for_each(|(first, own)| self.equate(first, own));
                // Their own closures have not run yet.
                if matches!(result, Value::Sequence(_) | Value::Callable(_)) {
                    self.unfollowed.values.push(result.clone());
                }
                Ok(result)
            }
            (Callable::Function(placed, generics), _) => self.inline(placed, generics, arguments, at),
            (Callable::Constructor(of), _) => {
                self.construct(of.clone(), (0..).map(|at: usize| at.to_string()).zip(arguments).collect(), at)
            }
            (Callable::Constant(number), _) => Ok(Value::Number(*number)),
            (Callable::Swap, [Value::Reference(a), Value::Reference(b)]) => self.swap((**a).clone(), (**b).clone(), at),
            (Callable::Conversion(source, target), [from]) => {
                let from = self.number_of(from.clone(), at)?;
                let is_like = |source: &Scalar| source.is_float() == self.learnt.inference.scalar(from.kind).is_float();
                source
                    .filter(is_like)
                    .into_iter()
                    .for_each(|it| self.learnt.inference.unify(from.kind, Variable::Known(it)));
                self.node(Op::Cast, &[from.value], *target, at).map(Value::Number)
            }
            (Callable::Method(owner, name), [first, ..]) => {
                if let Some(owner) = *owner {
                    let from = self.number_of(first.clone(), at)?;
                    if let Some(converted) = self.conversion(owner, name, from, at)? {
                        return Ok(Value::Number(converted));
                    }
                    self.learnt.inference.unify(from.kind, owner);
                }
                let receiver = arguments.remove(0);
                self.method(receiver, name, arguments, Vec::new(), at)
            }
            _ => self.unknown(
                at,
                "the tuner cannot see inside this function; write its arithmetic in a plain function of this crate",
            ),
        }
    }

    pub(super) fn inline(
        &mut self,
        placed: &Placed,
        generics: &[Binding],
        arguments: Vec<Value>,
        at: &dyn ToTokens,
    ) -> Lowered<Value> {
        let Item::Fn(function) = &*placed.item else { return stop(at, "this is no function") };
        let placed = Placed { frame: Frame { depth: self.frame.depth + 1, ..placed.frame.clone() }, ..placed.clone() };
        self.inside(&placed, at, |this| {
            let mut survey = Survey::default();
            syn::visit::Visit::visit_block(&mut survey, &function.block);
            survey.errors.finish()?;
            this.bind_generics(&function.sig.generics, generics);
            for (input, argument) in function.sig.inputs.iter().zip(&arguments) {
                this.infer_lengths(&argument_type(input), argument, &function.sig.generics);
            }
            for (input, argument) in function.sig.inputs.iter().zip(arguments) {
                let is_assigned = matches!(input, FnArg::Receiver(own) if spelling(own).starts_with("mut "));
                let of = this.resolve(&argument_type(input))?;
                this.conform(&argument, &of);
                match input {
                    FnArg::Typed(typed) => this.bind(&typed.pat, argument)?,
                    FnArg::Receiver(_) => {
                        let own = if matches!(of, Type::Reference(..)) {
                            argument.target().borrowed()
                        } else {
                            this.load(argument.target(), input)?
                        };
                        let own =
                            if is_assigned { this.variable("self", own, input)? } else { this.settle("self", own) };
                        this.frame.scope.push(("self".into(), Binding::Value(own)));
                    }
                }
            }
            this.returning(&function.sig.output, at, &mut |this| this.block_value(&function.block))
        })
    }

    /// Gives a helper's constant parameters the lengths of the arrays that it is called with.
    fn infer_lengths(&mut self, written: &syn::Type, value: &Value, generics: &syn::Generics) {
        let (first, length) = match value.clone().target() {
            Value::Run(run) => (Some(*run.first), run.length),
            Value::Repeat(first, length) => (Some(*first), length),
            Value::List(all) => (all.first().cloned(), (all.len() as i64).into()),
            _ => return,
        };
        let element = match written {
            syn::Type::Reference(to) => return self.infer_lengths(&to.elem, value, generics),
            syn::Type::Slice(slice) => &slice.elem,
            syn::Type::Array(array) => {
                let name = generics.const_params().find(|it| it.ident == tune_syntax::spelling(&array.len));
                if let Some((parameter, length)) = name.zip(length.constant()) {
                    let length = Value::Number(self.constant(length.into(), USIZE));
                    self.name(&parameter.ident, Binding::Value(length));
                }
                &array.elem
            }
            _ => return,
        };
        first.iter().for_each(|first| self.infer_lengths(element, first, generics));
    }

    /// The value of a helper's or a closure's body, with those of its `return`s.
    fn returning(
        &mut self,
        output: &ReturnType,
        at: &dyn ToTokens,
        body: &mut dyn FnMut(&mut Self) -> Lowered<Value>,
    ) -> Lowered<Value> {
        let (branch, depth) = (self.branch.clone(), self.loops.len());
        self.frame.loops = depth;
        let last = body(self);
        self.branch = branch;
        let mut value = last?;
        for (taken, returned) in std::mem::take(&mut self.frame.returns).into_iter().rev() {
            value = self.merge(taken, returned, value, at)?;
        }
        if let ReturnType::Type(_, written) = output {
            let of = self.resolve(written)?;
            self.conform(&value, &of);
        }
        Ok(value)
    }
}
