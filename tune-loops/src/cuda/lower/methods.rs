//! Which method a call or an operator means: a built-in one, or one of the crate's `impl`s.

use std::rc::Rc;

use quote::ToTokens;
use syn::{GenericArgument, Item};
use tune_syntax::spelling;

use super::inference::Variable;
use super::items::{Found, Placed};
use super::rivals::only_forwards;
use super::types::{Type, arguments_of, kinds};
use super::value::{Number, Value};
use super::{Binding, Lowered, Lowering, stop};
use crate::scalar::Scalar;
use tune_syntax::loops::generic_names;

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
        let prefers_own = !own.is_empty() && !is_number;
        let is_contested = self.is_contested(&receiver, name, &own);
        let may_differ = !own.iter().all(|placed| only_forwards(&placed.item, name));
        let is_doubtful = may_differ && self.is_in_generic_helper();
        if !prefers_own && let Some(value) = self.built_in(receiver.clone(), name, &arguments, &generics, at)? {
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
        if may_be_unseen { self.unknown(at, message) } else { stop(at, message) }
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
        match (receiver.clone().target(), name) {
            (Value::Present(inner), "unwrap" | "expect" | "unwrap_or" | "unwrap_or_default") => {
                arguments.iter().for_each(|other| self.equate(&kinds(&inner), &kinds(other)));
                Ok(Some(*inner))
            }
            (Value::Present(inner), "copied" | "cloned") => {
                Ok(Some(Value::Present(Box::new(self.cloned(inner.target(), at)?))))
            }
            (number @ (Value::Number(_) | Value::Cell(..)), _) => {
                let x = self.number_of(number, at)?;
                let numbers: Lowered<Vec<_>> = arguments.iter().map(|it| self.number_of(it.clone(), at)).collect();
                numbers.map_or(Ok(None), |numbers| self.number_method(x, name, &numbers, at))
            }
            (record @ Value::Fields(..), "clone") => self.cloned(record, at).map(Some),
            (Value::Range(..) | Value::Sequence(_), _)
            | (Value::Run(_) | Value::List(_) | Value::Repeat(..), "zip") => {
                self.iterator_method(receiver, name, arguments, generics, at)
            }
            (Value::Run(_) | Value::List(_) | Value::Repeat(..), _) => self.slice_method(receiver, name, arguments, at),
            _ => Ok(None),
        }
    }
}
