//! Written types, with aliases, structs and generic parameters resolved.

use std::rc::Rc;

use syn::{GenericArgument, Generics, Item, PathArguments};
use tune_syntax::spelling;

use super::calls::Callable;
use super::inference::Variable;
use super::items::{Found, Placed};
use super::value::{Number, Value};
use super::{Binding, Lowered, Lowering, Stop, words};
use crate::scalar::Scalar;
use tune_syntax::loops::generic_names;

#[derive(Clone)]
pub(super) enum Type {
    Number(Variable),
    /// With whether it is mutable.
    Reference(Box<Type>, bool),
    Slice(Box<Type>),
    Vector(Box<Type>),
    Array(Box<Type>),
    /// A tuple or a struct.
    Fields(Vec<(String, Type)>, Option<Rc<Record>>),
    /// One that a kernel cannot compute with, by name.
    Other(String),
}

/// An instance of a struct.
pub(super) struct Record {
    pub item: Rc<Item>,
    pub arguments: Vec<Binding>,
}

pub(super) fn arguments_of(path: &syn::Path) -> Vec<&GenericArgument> {
    let Some(PathArguments::AngleBracketed(list)) = path.segments.last().map(|last| &last.arguments) else {
        return Vec::new();
    };
    list.args.iter().filter(|argument| !matches!(argument, GenericArgument::Lifetime(_))).collect()
}

/// Whether a [`Type::Other`] of this name may stand for any type.
fn is_left_open(name: &str) -> bool {
    ["", "_"].contains(&name)
        || ["impl ", "dyn ", "Self::"].iter().any(|start| name.starts_with(start))
        || ["::Output", "::Item"].iter().any(|end| name.ends_with(end))
}

/// The types of the numbers in `value`, in an order that depends only on its own type.
pub(super) fn kinds(value: &Value) -> Vec<Variable> {
    match value {
        Value::Number(Number { kind, .. }) | Value::Cell(_, kind) => vec![*kind],
        Value::Range(start, end, _) => Vec::from_iter(start.or(*end).map(|bound| bound.kind)),
        Value::Fields(_, Some(record)) => {
            let kind = |it: &Binding| if let Binding::Type(Type::Number(kind)) = it { Some(*kind) } else { None };
            record.arguments.iter().filter_map(kind).collect()
        }
        Value::Sequence(sequence) => sequence.kinds(),
        Value::Callable(callable) => match &**callable {
            Callable::Closure(.., signature) => signature.get().map(|it| it.concat()).unwrap_or_default(),
            _ => Vec::new(),
        },
        other => parts(other).into_iter().flat_map(kinds).collect(),
    }
}

/// The fields of `value`, one of its elements, or what it leads to.
pub(super) fn parts(value: &Value) -> Vec<&Value> {
    match value {
        Value::Fields(members, _) => members.iter().map(|(_, member)| member).collect(),
        Value::Run(run) => vec![&run.first],
        Value::List(elements) => Vec::from_iter(elements.first()),
        Value::Repeat(inner, _) | Value::Reference(inner) | Value::Present(inner) => vec![inner],
        _ => Vec::new(),
    }
}

impl Lowering<'_> {
    pub(super) fn resolve(&mut self, written: &syn::Type) -> Lowered<Type> {
        self.count_step(written)?;
        Ok(match written {
            syn::Type::Paren(inner) => self.resolve(&inner.elem)?,
            syn::Type::Group(inner) => self.resolve(&inner.elem)?,
            syn::Type::Reference(to) => Type::Reference(Box::new(self.resolve(&to.elem)?), to.mutability.is_some()),
            syn::Type::Slice(slice) => Type::Slice(Box::new(self.resolve(&slice.elem)?)),
            syn::Type::Array(array) => Type::Array(Box::new(self.resolve(&array.elem)?)),
            syn::Type::Tuple(tuple) => {
                let members = tuple.elems.iter().enumerate().map(|(at, it)| Ok((at.to_string(), self.resolve(it)?)));
                Type::Fields(members.collect::<Lowered<_>>()?, None)
            }
            syn::Type::Path(path) if path.qself.is_none() => self.named_type(&path.path)?,
            other => Type::Other(spelling(other)),
        })
    }

    pub(super) fn named_type(&mut self, path: &syn::Path) -> Lowered<Type> {
        match (self.binding(&words(path)[0]), path.segments.len()) {
            (Some(Binding::Type(known)), 1) => return Ok(known.clone()),
            (Some(Binding::Type(owner)), _) => return self.associated_type(&owner.clone(), path),
            _ => {}
        }
        let arguments = self.generic_arguments(path)?;
        let placed = match self.find(path, true)? {
            Found::Item(placed) => placed,
            Found::Standard(words) => {
                let last = words.last().map_or("", String::as_str);
                return Ok(match (Scalar::named(last), last, &arguments[..]) {
                    (Some(scalar), ..) => Type::Number(Variable::Known(scalar)),
                    (_, "Vec", [Binding::Type(element)]) => Type::Vector(Box::new(element.clone())),
                    (_, "Box", [Binding::Type(Type::Slice(element))]) => Type::Vector(element.clone()),
                    (_, "Option" | "Result" | "String" | "str" | "char" | "u128" | "i128" | "Vec", _) => {
                        Type::Other(last.into())
                    }
                    _ if self.items.is_partial => return self.unknown(path, ""),
                    _ => Type::Other(spelling(path)),
                });
            }
        };
        match &*placed.item {
            Item::Type(alias) => self.inside(&placed, path, |this| {
                this.bind_generics(&alias.generics, &arguments);
                this.resolve(&alias.ty)
            }),
            Item::Struct(_) => self.record(&placed, arguments, path),
            _ => Ok(Type::Other(spelling(path))),
        }
    }

    fn associated_type(&mut self, owner: &Type, path: &syn::Path) -> Lowered<Type> {
        if let [_, name] = &words(path)[..]
            && let members = self.members_of(owner, name)
            && members.len() == 1
            && let Some(placed) = self.pick(members, name)
            && let Item::Type(alias) = &*placed.item
            && let Ok(resolved) = self.inside(&placed, path, |this| this.resolve(&alias.ty))
        {
            return Ok(resolved);
        }
        Ok(Type::Other(spelling(path)))
    }

    pub(super) fn generic_arguments(&mut self, path: &syn::Path) -> Lowered<Vec<Binding>> {
        arguments_of(path).into_iter().map(|argument| self.generic_argument(argument)).collect()
    }

    pub(super) fn generic_argument(&mut self, argument: &GenericArgument) -> Lowered<Binding> {
        match argument {
            GenericArgument::Const(value) => Ok(Binding::Value(self.rvalue(value)?)),
            // A constant's name reads as a type.
            GenericArgument::Type(syn::Type::Path(named)) if self.is_constant(&named.path) => {
                Ok(Binding::Value(self.named_value(&named.path)?))
            }
            GenericArgument::Type(written) => Ok(Binding::Type(self.resolve(written)?)),
            other => Ok(Binding::Type(Type::Other(spelling(other)))),
        }
    }

    fn is_constant(&mut self, path: &syn::Path) -> bool {
        let name = &words(path)[0];
        (name.starts_with(char::is_uppercase) && matches!(self.binding(name), Some(Binding::Value(_))))
            || matches!(self.find(path, false), Ok(Found::Item(placed)) if matches!(*placed.item, Item::Const(_)))
    }

    /// Gives generic parameters their arguments. A type without one is left to inference.
    pub(super) fn bind_generics(&mut self, generics: &Generics, arguments: &[Binding]) {
        for (position, name) in generic_names(generics).enumerate() {
            let given =
                arguments.get(position).filter(|it| !matches!(it, Binding::Type(Type::Other(name)) if name == "_"));
            if let Some(Binding::Value(value)) = given
                && let Some(parameter) = generics.const_params().find(|it| it.ident == *name)
                && let Ok(declared) = self.resolve(&parameter.ty)
            {
                self.conform(value, &declared);
            }
            match (given, generics.type_params().find(|it| it.ident == *name)) {
                (Some(binding), _) => self.name(name, binding.clone()),
                (None, Some(parameter)) => {
                    let open = self.learnt.inference.open(None);
                    self.unfollowed.kinds.extend(parameter.default.is_some().then_some(open));
                    self.name(name, Binding::Type(Type::Number(open)));
                }
                (None, None) => self.name(name, Binding::Uninferred),
            }
        }
    }

    pub(super) fn record(&mut self, placed: &Placed, arguments: Vec<Binding>, at: &syn::Path) -> Lowered<Type> {
        let Item::Struct(declared) = &*placed.item else { return Ok(Type::Other(spelling(at))) };
        self.inside(placed, at, |this| {
            this.bind_generics(&declared.generics, &arguments);
            let names = generic_names(&declared.generics);
            let arguments =
                names.map(|name| this.binding(&name.to_string()).cloned().unwrap_or(Binding::Tainted)).collect();
            let mut fields = Vec::new();
            for (position, field) in declared.fields.iter().enumerate() {
                // A struct may hold itself, or anything else that the kernel never touches.
                let is_recursive = tune_syntax::mentions(&field.ty, &|word| declared.ident == word || word == "Self");
                let is_optional = field.attrs.iter().any(|attribute| attribute.path().is_ident("cfg"));
                let resolved = match (!is_recursive && !is_optional).then(|| this.resolve(&field.ty)) {
                    Some(Ok(resolved)) => resolved,
                    Some(Err(Stop::Tainted)) => return Err(Stop::Tainted),
                    _ => Type::Other(spelling(&field.ty)),
                };
                fields.push((field.ident.as_ref().map_or(position.to_string(), ToString::to_string), resolved));
            }
            Ok(Type::Fields(fields, Some(Rc::new(Record { item: placed.item.clone(), arguments }))))
        })
    }

    /// Learns the types of the numbers in `value` from a type that is written for it.
    pub(super) fn conform(&mut self, value: &Value, written: &Type) {
        match (value, written) {
            (Value::Number(Number { kind, .. }) | Value::Cell(_, kind), Type::Number(other)) => {
                self.learnt.inference.unify(*kind, *other)
            }
            (Value::Reference(inner), _) => self.conform(inner, written),
            (_, Type::Reference(inner, _)) => self.conform(value, inner),
            (Value::Number(_) | Value::Cell(..), Type::Other(name)) if !is_left_open(name) => {
                self.obstacle(format!("it computes with `{name}`; use a plain number type of up to 64 bits"))
            }
            // `into`, `sum` and `default` are taken to make numbers.
            (Value::Number(_) | Value::Cell(..), Type::Fields(..) | Type::Vector(_) | Type::Array(..)) => {
                self.obstacle("a trait makes a struct or an array here; call a plain function")
            }
            // `collect` is taken to make a `Vec`.
            (Value::Run(run), Type::Other(name)) if !run.is_copied && !is_left_open(name) => {
                self.obstacle(format!("it makes a `{name}`, which is no `Vec`"))
            }
            (Value::Fields(members, _), Type::Fields(types, _)) => {
                for (name, member) in members {
                    types
                        .iter()
                        .filter(|(known, _)| known == name)
                        .for_each(|(_, written)| self.conform(member, written));
                }
            }
            (_, Type::Slice(element) | Type::Vector(element) | Type::Array(element)) => match value {
                Value::Run(run) => self.conform(&run.first, element),
                Value::Repeat(first, _) => self.conform(first, element),
                Value::List(all) => all.iter().for_each(|each| self.conform(each, element)),
                _ => {}
            },
            (Value::Never, _) => {}
            // Bounds, such as `F: Fn(u8) -> u64`, are not read.
            (_, Type::Number(parameter)) => {
                self.unfollowed.parameters.push(*parameter);
                self.unfollowed.values.push(value.clone());
            }
            (_, Type::Other(name)) if name != "_" => {
                self.unfollowed.hides_numbers |= matches!(value, Value::Number(_) | Value::Cell(..));
                self.unfollowed.values.push(value.clone());
            }
            _ => {}
        }
    }

    /// The type that `into` makes. In generic code a bound may be all that tells it.
    pub(super) fn target_of_into(&mut self) -> Variable {
        let target = self.learnt.inference.open(None);
        if self.is_in_generic_helper() {
            let texts = self.items.spellings();
            let mut named = texts.flat_map(|text| text.split("Into<").skip(1)).map(|rest| rest.split('>').next());
            let only = named.next().filter(|first| named.all(|other| other == *first));
            match only.flatten().and_then(Scalar::named) {
                Some(scalar) => self.learnt.inference.presume(target, scalar),
                None => self.unfollowed.kinds.push(target),
            }
        }
        target
    }

    /// Learns that two values have one type, from their [`kinds`].
    pub(super) fn equate(&mut self, left: &[Variable], right: &[Variable]) {
        if left.len() == right.len() {
            left.iter().zip(right).for_each(|(left, right)| self.learnt.inference.unify(*left, *right));
        }
    }

    pub(super) fn are_types_in_doubt(&self) -> bool {
        let (inference, unfollowed) = (&self.learnt.inference, &self.unfollowed);
        let is_left_to_fallback = |kind| !inference.is_known(kind) && inference.guess(kind).is_some();
        inference.is_in_doubt(unfollowed.values.is_empty())
            || unfollowed.values.iter().flat_map(kinds).chain(unfollowed.kinds.clone()).any(is_left_to_fallback)
            || unfollowed.parameters.iter().any(|&parameter| inference.guess(parameter).is_some())
    }
}
