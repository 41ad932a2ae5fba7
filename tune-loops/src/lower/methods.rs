//! Which method a call or an operator means: a built-in one, or one of the crate's `impl`s.

use std::rc::Rc;

use quote::ToTokens;
use syn::{GenericArgument, Item};
use tune_syntax::spelling;

use super::inference::Variable;
use super::inputs::{argument_name, argument_type};
use super::items::{Found, OwnerTest, Placed};
use super::types::{Type, arguments_of, generic_names, kinds, parts};
use super::value::{Number, Value};
use super::{Binding, Lowered, Lowering, stop};
use crate::expr::Op;
use crate::ir::{Holder, Storage};
use crate::scalar::Scalar;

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

const GROWING: [&str; 4] = ["push", "extend", "extend_from_slice", "resize"];
const CLONING: [&str; 6] = ["clone", "cloned", "to_owned", "to_vec", "fill", "clone_from_slice"];

impl Lowering<'_> {
    /// The members called `name` of the `impl`s for `owner`, each seeing `Self` and the `impl`'s generic parameters.
    pub(super) fn members_of(&mut self, owner: &Type, name: &str) -> Vec<Placed> {
        let guess = |kind| self.learnt.inference.guess(kind).unwrap_or(Scalar::F64);
        let scalar = if let Type::Number(kind) = owner { Some(guess(*kind)) } else { None };
        let record = if let Type::Fields(_, record) = owner { record.clone() } else { None };
        let is_owner = |this: &mut Self, written: &syn::Type| {
            let syn::Type::Path(named) = written else { return false };
            match (this.find(&named.path, true), &record) {
                (Ok(Found::Item(placed)), None) if matches!(*placed.item, Item::Type(_)) => {
                    matches!(this.resolve(written), Ok(Type::Number(Variable::Known(it))) if scalar == Some(it))
                }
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
                let names = arguments_of(&header.path).into_iter().map(spelling);
                let is_generic = |(name, _): &(String, Binding)| {
                    placed.home.iter().flat_map(|it| generic_names(&it.generics)).any(|it| it == name)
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
        let picked = members.into_iter().next()?;
        if let Some((_, Binding::Type(Type::Number(kind)))) = picked.frame.scope.iter().find(|it| it.0 == "Self") {
            self.learnt.inference.rely_on(*kind);
        }
        Some(picked)
    }

    pub(super) fn owner_of(value: &Value) -> Option<Type> {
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
            placed.is_of_trait() && (operands.len() == 1 || self.takes_number(placed, at) == is_number)
        });
        match &found[..] {
            [only] => self.inline(only, &[], operands, at),
            _ => self.unknown(
                at,
                format!("the tuner cannot tell what `{word}` does to these values; write it field by field"),
            ),
        }
    }

    /// Whether the right side in this `impl` of an operator is a number, or generic.
    fn takes_number(&mut self, placed: &Placed, at: &dyn ToTokens) -> bool {
        let Some(syn::ItemImpl { trait_: Some((of_trait, ..)), generics, .. }) = placed.home.as_deref() else {
            return false;
        };
        let Some(GenericArgument::Type(written)) = arguments_of(of_trait).first() else { return false };
        generic_names(generics).any(|name| *name == spelling(written))
            || matches!(self.inside(placed, at, |this| this.resolve(written)), Ok(Type::Number(_)))
    }

    pub(super) fn method(
        &mut self,
        receiver: Value,
        name: &str,
        arguments: Vec<Value>,
        generics: Vec<Binding>,
        at: &dyn ToTokens,
    ) -> Lowered<Value> {
        let own = Self::owner_of(&receiver).map(|owner| self.members_of(&owner, name)).unwrap_or_default();
        let is_number = matches!(receiver.clone().target(), Value::Number(_) | Value::Cell(..));
        let prefers_own = !own.is_empty() && (self.are_numbers_generic() || !is_number);
        let is_contested = self.is_contested(&receiver, name, &own);
        let may_differ = !own.iter().all(|placed| only_forwards(&placed.item, name));
        let is_doubtful =
            may_differ && if prefers_own { self.may_be_concrete(&receiver) } else { self.is_in_generic_helper() };
        if (!prefers_own || (is_doubtful && !name.starts_with("to_")))
            && let Some(value) = self.built_in(receiver.clone(), name, &arguments, &generics, at)?
        {
            if is_doubtful {
                self.obstacle(format!("in generic code, `{name}` may be the number's own or a trait's"));
            } else if is_contested {
                self.obstacle(format!("`{name}` may be the standard library's or a trait's; rename the trait's"));
            }
            if CLONING.contains(&name) {
                [&receiver, &value].into_iter().for_each(|it| self.check_clone(it));
            }
            return Ok(value);
        }
        if let Some(placed) = self.pick(own, name) {
            return self.inline(&placed, &generics, [vec![receiver], arguments].concat(), at);
        }
        let (remedy, may_be_unseen) = match receiver.target() {
            Value::Number(_) | Value::Cell(..) => ("on a number; write it as arithmetic", false),
            Value::Run(_) | Value::List(_) | Value::Repeat(..) if GROWING.contains(&name) => {
                ("to grow a vector; write `vec![0.0; n]` and index it", false)
            }
            Value::Run(_) | Value::List(_) | Value::Repeat(..) => ("on a slice; index it in a loop over `0..n`", false),
            Value::Range(..) | Value::Sequence(_) => ("on an iterator; write a `for` loop", false),
            _ => ("here; write it as a plain function of this crate", true),
        };
        let message = format!("a kernel cannot call `{name}` {remedy}");
        if may_be_unseen || self.are_numbers_generic() { self.unknown(at, message) } else { stop(at, message) }
    }

    /// Whether Rust may call a trait's method `name` in place of the built-in one.
    fn is_contested(&mut self, receiver: &Value, name: &str, own: &[Placed]) -> bool {
        match receiver.clone().target() {
            Value::Number(_) | Value::Cell(..) => {
                let is_generic = self.are_numbers_generic() || self.is_in_generic_helper();
                if is_generic && own.is_empty() && self.has_rival(name, true, &|_, _| false) {
                    return true;
                }
                // A number's own methods take it by value, and so lose to one that takes the reference.
                let mut rivals = own.iter().map(|it| it.item.clone()).chain(self.items.defaults(name));
                let is_borrowed_number = |this: &mut Self, of: &syn::Type| matches!(of, syn::Type::Reference(to) if !this.is_struct(&to.elem));
                matches!(receiver, Value::Reference(_))
                    && (rivals.any(|it| borrows_self(&it) && !only_forwards(&it, name))
                        || self.has_rival(name, false, &is_borrowed_number))
            }
            // Arrays and vectors get most methods from slices, so a trait's come first.
            target @ (Value::Run(_) | Value::List(_) | Value::Repeat(..)) => {
                let is_inherent = matches!(&target, Value::Run(run) if !run.is_copied
                    && (["len", "is_empty"].contains(&name) || run.arrays().iter().all(|&it| self.is_in_slice(it))));
                let may_be_slice =
                    |this: &mut Self, of: &syn::Type| !this.is_struct(of) && Scalar::named(&spelling(of)).is_none();
                self.has_rival(name, !is_inherent, &may_be_slice)
            }
            _ => false,
        }
    }

    /// Whether `written` names a struct or an enum of this crate, or a reference to one.
    fn is_struct(&mut self, written: &syn::Type) -> bool {
        match written {
            syn::Type::Reference(to) => self.is_struct(&to.elem),
            syn::Type::Path(named) => {
                matches!(self.find(&named.path, true), Ok(Found::Item(it)) if !matches!(*it.item, Item::Type(_)))
            }
            _ => false,
        }
    }

    fn is_in_slice(&self, array: usize) -> bool {
        let Storage::Input(number) = self.function.arrays[array].storage else { return false };
        self.function.parameters[number].slice().is_some_and(|slice| slice.holder == Holder::Slice)
    }

    /// Whether a trait gives `name` a meaning of its own, for all types or for one that `fits`.
    pub(super) fn has_rival(&mut self, name: &str, with_defaults: bool, fits: OwnerTest<'_, Self>) -> bool {
        let is_blanket = |placed: &Placed| {
            placed.home.iter().any(|home| generic_names(&home.generics).any(|it| *it == spelling(&home.self_ty)))
        };
        let blankets = self.members(name, &|_, _| true).into_iter().filter(is_blanket);
        (with_defaults && !self.items.defaults(name).is_empty())
            || blankets.chain(self.members(name, fits)).any(|it| it.is_of_trait() && !only_forwards(&it.item, name))
    }

    /// A clone of `value` is taken to be a copy, which a `clone` written by hand need not make.
    pub(super) fn check_clone(&mut self, value: &Value) {
        let own = Self::owner_of(value).map(|owner| self.members_of(&owner, "clone")).unwrap_or_default();
        if own.iter().any(|it| matches!(&*it.item, Item::Fn(it) if spelling(&it.block) != "{*self}")) {
            self.obstacle("it clones a struct whose `clone` is written by hand");
        }
        parts(value).into_iter().for_each(|part| self.check_clone(part));
    }

    /// `None` if the standard library has no such method that a kernel may call.
    fn built_in(
        &mut self,
        receiver: Value,
        name: &str,
        arguments: &[Value],
        generics: &[Binding],
        at: &dyn ToTokens,
    ) -> Lowered<Option<Value>> {
        let (target, is_generic) = (receiver.clone().target(), self.are_numbers_generic());
        match (target, name) {
            (Value::Present(inner), "unwrap" | "expect" | "unwrap_or" | "unwrap_or_default") => {
                arguments.iter().for_each(|other| self.equate(&kinds(&inner), &kinds(other)));
                Ok(Some(*inner))
            }
            (Value::Present(inner), "copied" | "cloned") => {
                Ok(Some(Value::Present(Box::new(self.cloned(inner.target(), at)?))))
            }
            // Traits for numbers convert through an `Option`, which for floats is always `Some`.
            (number @ Value::Number(_), "unwrap" | "expect") if is_generic => Ok(Some(number)),
            (number @ (Value::Number(_) | Value::Cell(..)), _) => {
                let x = self.number_of(number, at)?;
                let converted = name.strip_prefix("to_").and_then(Scalar::named);
                if let Some(to) = converted.filter(|to| is_generic && to.is_float()) {
                    return Ok(Some(Value::Number(self.node(Op::Cast, &[x.value], Variable::Known(to), at)?)));
                }
                let numbers: Lowered<Vec<_>> = arguments.iter().map(|it| self.number_of(it.clone(), at)).collect();
                numbers.map_or(Ok(None), |numbers| self.number_method(x, name, &numbers, at))
            }
            (record @ (Value::Fields(..) | Value::Outer(..)), "clone") => self.cloned(record, at).map(Some),
            (Value::Range(..) | Value::Sequence(_), _)
            | (Value::Run(_) | Value::List(_) | Value::Repeat(..), "zip") => {
                self.iterator_method(receiver, name, arguments, generics, at)
            }
            (Value::Run(_) | Value::List(_) | Value::Repeat(..), _) => self.slice_method(receiver, name, arguments, at),
            _ => Ok(None),
        }
    }

    /// A generic number's methods are its trait's, but inside that trait's `impl` they are the type's own.
    fn are_numbers_generic(&self) -> bool {
        !self.generics.types.is_empty() && !matches!(self.binding("Self"), Some(Binding::Type(Type::Number(_))))
    }

    /// Whether a number in a generic kernel may have its type by name, and so its type's own methods.
    fn may_be_concrete(&mut self, value: &Value) -> bool {
        let Some(Type::Number(kind)) = Self::owner_of(value) else { return false };
        let scalar = self.learnt.inference.scalar(kind);
        // Lengths and counts of bits have these types unnamed.
        matches!(scalar, Scalar::Usize | Scalar::U32)
            || self.generics.kernel.contains(scalar.name())
            || self.items.use_type(scalar.name())
    }

    pub(super) fn is_in_generic_helper(&self) -> bool {
        let is_parameter =
            |(name, it): &(String, Binding)| name != "Self" && matches!(it, Binding::Type(Type::Number(_)));
        self.unfollowed.hides_numbers || self.frame.scope.iter().any(is_parameter)
    }
}

fn borrows_self(method: &Item) -> bool {
    let Item::Fn(function) = method else { return false };
    function.sig.inputs.first().is_some_and(|first| matches!(argument_type(first).0, syn::Type::Reference(_)))
}

/// Whether all that a method does is to hand its arguments to the type's own method `name`.
fn only_forwards(method: &Item, name: &str) -> bool {
    let Item::Fn(function) = method else { return false };
    let names: Vec<_> = function.sig.inputs.iter().map(argument_name).collect();
    let Some((first, others)) = names.split_first() else { return false };
    let body = spelling(&function.block).replace("(*self).", "self.").replace("(*self", "(self");
    let callee = body.strip_suffix(&format!("::{name}({})}}", names.join(","))).and_then(|it| it.strip_prefix('{'));
    body == format!("{{{first}.{name}({})}}", others.join(","))
        || callee.is_some_and(|owner| {
            ["Self", "Vec"].contains(&owner) || owner.starts_with("<[") || Scalar::named(owner).is_some()
        })
}
