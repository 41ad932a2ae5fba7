//! Whether a trait of the crate may stand where lowering would take a built-in method.

use syn::Item;
use tune_syntax::spelling;

use super::items::{Found, OwnerTest, Placed};
use super::types::{Type, parts};
use super::value::Value;
use super::{Binding, Lowering};
use crate::ir::{Holder, Storage};
use crate::scalar::Scalar;
use tune_syntax::loops::{argument_name, argument_type, generic_names};

impl Lowering<'_> {
    /// Whether Rust may call a trait's method `name` in place of the built-in one.
    pub(super) fn is_contested(&mut self, receiver: &Value, name: &str, own: &[Placed]) -> bool {
        match receiver.clone().target() {
            Value::Number(_) | Value::Cell(..) => {
                let is_generic = self.is_in_generic_helper();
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
        self.function.parameters[number].slice().is_some_and(|slice| matches!(slice.holder, Holder::Slice { .. }))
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

    pub(super) fn is_in_generic_helper(&self) -> bool {
        let is_parameter =
            |(name, it): &(String, Binding)| name != "Self" && matches!(it, Binding::Type(Type::Number(_)));
        self.unfollowed.hides_numbers || self.frame.scope.iter().any(is_parameter)
    }
}

fn borrows_self(method: &Item) -> bool {
    let Item::Fn(function) = method else { return false };
    function.sig.inputs.first().is_some_and(|first| matches!(argument_type(first), syn::Type::Reference(_)))
}

/// Whether all that a method does is to hand its arguments to the type's own method `name`.
pub(super) fn only_forwards(method: &Item, name: &str) -> bool {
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
