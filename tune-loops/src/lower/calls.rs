//! Calls of helpers, closures and methods. All are inlined.

use std::rc::Rc;

use quote::ToTokens;
use syn::{ExprCall, ExprClosure, ExprMethodCall, FnArg, GenericArgument, Item, ReturnType};

use super::inference::{USIZE, Variable};
use super::inputs::argument_type;
use super::items::{Found, Placed};
use super::types::{Type, arguments_of};
use super::value::{Number, Value};
use super::{Binding, Frame, Lowered, Lowering, Survey, stop};
use crate::scalar::Scalar;

pub(super) enum Callable {
    Closure(ExprClosure, Frame),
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

const OPERATORS: [(&str, &str); 10] = [
    ("+", "add"),
    ("-", "sub"),
    ("*", "mul"),
    ("/", "div"),
    ("neg", "neg"),
    ("!", "not"),
    ("+=", "add_assign"),
    ("-=", "sub_assign"),
    ("*=", "mul_assign"),
    ("/=", "div_assign"),
];

impl Lowering<'_> {
    pub(super) fn closure(&mut self, closure: &ExprClosure) -> Lowered<Value> {
        let is_changing = |word: &str| matches!(self.binding(word), Some(Binding::Value(place)) if place.arrays().iter().any(|&it| self.function.may_change(it)));
        if closure.capture.is_some() && tune_syntax::mentions(&closure.body, &is_changing) {
            return stop(closure.capture, "this would copy a variable that changes; remove `move`");
        }
        let frame = Frame { scope: self.frame.scope.clone(), module: self.frame.module, ..Frame::default() };
        Ok(Value::Callable(Rc::new(Callable::Closure(closure.clone(), frame))))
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
            (Callable::Closure(closure, frame), _) => {
                self.within(Frame { depth: self.frame.depth + 1, ..frame.clone() }, at, |this| {
                    closure
                        .inputs
                        .iter()
                        .zip(arguments)
                        .try_for_each(|(pattern, argument)| this.bind(pattern, argument))?;
                    this.returning(&closure.output, at, &mut |this| this.rvalue(&closure.body))
                })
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
                self.node(crate::expr::Op::Cast, &[from.value], *target, at).map(Value::Number)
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

    fn inline(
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
                this.infer_lengths(&argument_type(input).0, argument, &function.sig.generics);
            }
            for (input, argument) in function.sig.inputs.iter().zip(arguments) {
                let (written, is_assigned) = argument_type(input);
                let of = this.resolve(&written)?;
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

    /// The members called `name` of the `impl`s for `owner`, each seeing `Self` and the `impl`'s generic parameters.
    pub(super) fn members_of(&mut self, owner: &Type, name: &str) -> Vec<Placed> {
        let scalar = if let Type::Number(kind) = owner { Some(self.learnt.inference.scalar(*kind)) } else { None };
        let record = if let Type::Fields(_, record) = owner { record.clone() } else { None };
        let is_owner = |this: &mut Self, written: &syn::Type| {
            let syn::Type::Path(written) = written else { return false };
            match (this.find(&written.path, true), &record) {
                (Ok(Found::Item(placed)), Some(record)) => Rc::ptr_eq(&placed.item, &record.item),
                (Ok(Found::Standard(words)), None) => scalar.is_some_and(|scalar| words == [scalar.name()]),
                _ => false,
            }
        };
        let mut found = self.members(name, &is_owner);
        for placed in &mut found {
            placed.frame.scope.push(("Self".into(), Binding::Type(owner.clone())));
            if let (Some(syn::Type::Path(header)), Some(record)) =
                (placed.home.as_ref().map(|it| &*it.self_ty), &record)
            {
                let names = arguments_of(&header.path).into_iter().map(tune_syntax::spelling);
                let is_generic = |(name, _): &(String, Binding)| {
                    placed.home.iter().flat_map(|it| super::generic_names(&it.generics)).any(|it| it == name)
                };
                let bound: Vec<_> = names.zip(record.arguments.iter().cloned()).filter(is_generic).collect();
                placed.frame.scope.extend(bound);
            }
        }
        found
    }

    /// The one of [`Self::members_of`] that is meant. Only types that are not followed here could tell rivals apart.
    pub(super) fn pick(&mut self, members: Vec<Placed>, name: &str) -> Option<Placed> {
        if let [first, second, ..] = &members[..]
            && first.is_of_trait() == second.is_of_trait()
        {
            self.obstacle(format!("several `impl`s of one type have a `{name}`"));
        }
        members.into_iter().next()
    }

    fn owner_of(value: &Value) -> Option<Type> {
        match value.clone().target() {
            Value::Outer(_, of, _) => Some(of),
            Value::Number(Number { kind, .. }) | Value::Cell(_, kind) => Some(Type::Number(kind)),
            Value::Fields(members, record @ Some(_)) => {
                let member = |(name, member): &(String, Value)| {
                    (name.clone(), Self::owner_of(member).unwrap_or(Type::Other(String::new())))
                };
                Some(Type::Fields(members.iter().map(member).collect(), record))
            }
            _ => None,
        }
    }

    /// An operator on a struct, through the `impl` that takes this kind of right side.
    pub(super) fn overloaded(&mut self, word: &str, operands: Vec<Value>, at: &dyn ToTokens) -> Lowered<Value> {
        let name = OPERATORS.iter().find(|known| known.0 == word).map_or("", |known| known.1);
        let mut found = Self::owner_of(&operands[0]).map(|owner| self.members_of(&owner, name)).unwrap_or_default();
        let is_number = matches!(operands.last().and_then(Self::owner_of), Some(Type::Number(_)));
        found.retain(|placed| {
            let Some((of_trait, ..)) = placed.home.as_ref().and_then(|home| home.trait_.as_ref()) else { return false };
            let argument = arguments_of(of_trait).first().map(tune_syntax::spelling);
            operands.len() == 1 || argument.is_some_and(|it| Scalar::named(&it).is_some() || it.len() == 1) == is_number
        });
        match &found[..] {
            [only] => self.inline(only, &[], operands, at),
            _ => self.unknown(
                at,
                format!("the tuner cannot tell what `{word}` does to these values; write it field by field"),
            ),
        }
    }

    pub(super) fn method_call(&mut self, call: &ExprMethodCall) -> Lowered<Value> {
        let name = call.method.to_string();
        let receiver = match self.value(&call.receiver)? {
            cell @ Value::Cell(..) => self.load(cell, call)?,
            other => other,
        };
        // What `expect` would print is no argument of the computation.
        let (mark, arguments) = (self.block.len(), self.in_order(call.args.iter().filter(|_| name != "expect"))?);
        let receiver = self.hold(receiver, mark);
        let generics =
            call.turbofish.iter().flat_map(|list| &list.args).filter(|it| !matches!(it, GenericArgument::Lifetime(_)));
        let generics = generics.map(|argument| self.generic_argument(argument)).collect::<Lowered<_>>()?;
        self.method(receiver, &name, arguments, generics, &call.method)
    }

    fn method(
        &mut self,
        receiver: Value,
        name: &str,
        arguments: Vec<Value>,
        generics: Vec<Binding>,
        at: &dyn ToTokens,
    ) -> Lowered<Value> {
        let (target, owner) = (receiver.clone().target(), Self::owner_of(&receiver));
        // A generic number's methods are its trait's, but inside that trait's `impl` they are the type's own.
        let is_generic =
            !self.generics.0.is_empty() && !matches!(self.binding("Self"), Some(Binding::Type(Type::Number(_))));
        let own = owner.map(|owner| self.members_of(&owner, name)).unwrap_or_default();
        let (found, what) = match target {
            _ if !own.is_empty() && (is_generic || !matches!(target, Value::Number(_) | Value::Cell(..))) => (None, ""),
            Value::Present(inner) if ["unwrap", "expect", "unwrap_or", "unwrap_or_default"].contains(&name) => {
                (Some(*inner), "")
            }
            Value::Present(inner) if ["copied", "cloned"].contains(&name) => {
                (Some(Value::Present(Box::new(self.cloned(inner.target(), at)?))), "")
            }
            // Traits for numbers convert through an `Option`, which for floats is always `Some`.
            Value::Number(_) if is_generic && ["unwrap", "expect"].contains(&name) => (Some(target), ""),
            Value::Number(_) | Value::Cell(..) => {
                let (x, numbers) = (
                    self.number_of(target, at)?,
                    arguments.iter().map(|it| self.number_of(it.clone(), at)).collect::<Lowered<Vec<_>>>(),
                );
                let converted =
                    name.strip_prefix("to_").and_then(Scalar::named).filter(|to| is_generic && to.is_float());
                let found = match converted {
                    Some(to) => {
                        Some(Value::Number(self.node(crate::expr::Op::Cast, &[x.value], Variable::Known(to), at)?))
                    }
                    None => {
                        numbers.ok().map(|numbers| self.number_method(x, name, &numbers, at)).transpose()?.flatten()
                    }
                };
                (found, "on a number; write it as arithmetic")
            }
            Value::Fields(..) | Value::Outer(..) if name == "clone" => (Some(self.cloned(target, at)?), ""),
            Value::Run(_) | Value::List(_) | Value::Repeat(..) if name != "zip" => (
                self.slice_method(receiver.clone(), name, &arguments, at)?,
                match name {
                    "push" | "extend" | "extend_from_slice" | "resize" => {
                        "to grow a vector; write `vec![0.0; n]` and index it"
                    }
                    _ => "on a slice; index it in a loop over `0..n`",
                },
            ),
            Value::Range(..) | Value::Sequence(_) | Value::Run(_) => (
                self.iterator_method(receiver.clone(), name, &arguments, &generics, at)?,
                "on an iterator; write a `for` loop",
            ),
            _ if self.items.is_partial => return self.unknown(at, ""),
            _ => (None, "here; write it as a plain function of this crate"),
        };
        if let Some(value) = found {
            if self.is_in_generic_helper() && !own.iter().all(|placed| only_forwards(&placed.item, name)) {
                self.obstacle(format!("in a generic helper, `{name}` may be the number's own or a trait's"));
            }
            return Ok(value);
        }
        match self.pick(own, name) {
            Some(placed) => self.inline(&placed, &generics, [vec![receiver], arguments].concat(), at),
            None if is_generic => self.unknown(at, format!("a kernel cannot call `{name}` {what}")),
            None => stop(at, format!("a kernel cannot call `{name}` {what}")),
        }
    }

    fn is_in_generic_helper(&self) -> bool {
        self.frame
            .scope
            .iter()
            .any(|(name, binding)| name != "Self" && matches!(binding, Binding::Type(Type::Number(_))))
    }
}

/// Whether all that a method does is to hand its arguments to the type's own method `name`.
fn only_forwards(method: &Item, name: &str) -> bool {
    let Item::Fn(function) = method else { return false };
    let names: Vec<_> = function.sig.inputs.iter().map(crate::cases::argument_name).collect();
    let Some((first, others)) = names.split_first() else { return false };
    let body = tune_syntax::spelling(&function.block);
    let callee = body.strip_suffix(&format!("::{name}({})}}", names.join(","))).and_then(|it| it.strip_prefix('{'));
    body == format!("{{{first}.{name}({})}}", others.join(","))
        || callee.is_some_and(|owner| owner == "Self" || Scalar::named(owner).is_some())
}
