//! What is borrowed and what is moved, and who owns a vector then.
//!
//! A temporary or a closure that owns a vector stands in the scope without a name for as long as it may be alive.

use syn::visit::{self, Visit};
use syn::{Expr, ExprClosure, Item};
use tune_syntax::spelling;

use super::slices::borrows_mutably;
use super::value::Value;
use super::{Binding, Lowering, bare, words};
use tune_syntax::loops::argument_type;

/// How a method takes its receiver.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Passing {
    ByValue,
    Shared,
    Mutable,
}

impl Lowering<'_> {
    pub(super) fn passing(&mut self, receiver: &Value, method: &str) -> Passing {
        let Some(owner) = Self::owner_of(receiver) else {
            return match method {
                _ if borrows_mutably(method) => Passing::Mutable,
                _ if matches!(receiver, Value::Sequence(_)) => Passing::ByValue,
                "map" | "into_iter" => Passing::ByValue,
                _ => Passing::Shared,
            };
        };
        let written = self.members_of(&owner, method).first().and_then(|placed| match &*placed.item {
            Item::Fn(function) => function.sig.inputs.first().map(argument_type),
            _ => None,
        });
        match written {
            Some(syn::Type::Reference(to)) if to.mutability.is_some() => Passing::Mutable,
            Some(syn::Type::Reference(_)) => Passing::Shared,
            None if method == "clone" => Passing::Shared,
            _ => Passing::ByValue,
        }
    }

    /// Whether `expr` is, or is indexed out of, a value that no variable holds.
    pub(super) fn is_in_temporary(&self, expr: &Expr) -> bool {
        match bare(expr) {
            Expr::Index(syn::ExprIndex { expr: whole, .. }) | Expr::Field(syn::ExprField { base: whole, .. }) => {
                self.is_in_temporary(whole)
            }
            Expr::Unary(unary) => !matches!(unary.op, syn::UnOp::Deref(_)),
            other => self.named_place(other).is_none(),
        }
    }

    /// What `expr` stands for, if it is a variable or a field of one.
    fn named_place(&self, expr: &Expr) -> Option<&Value> {
        match bare(expr) {
            Expr::Path(path) => match self.binding(&words(&path.path).join("::"))? {
                Binding::Value(value) => Some(value),
                _ => None,
            },
            Expr::Field(field) => {
                let Value::Fields(members, _) = self.named_place(&field.base)? else { return None };
                members.iter().find(|(name, _)| *name == spelling(&field.member)).map(|(_, member)| member)
            }
            _ => None,
        }
    }

    /// Ends the temporaries from `depth` on, but for those that `value`, which was made from them, may borrow.
    pub(super) fn end_temporaries(&mut self, depth: usize, value: &Value) {
        let ended = self.frame.scope.split_off(depth);
        if value.may_borrow() {
            let moved = value.vectors();
            let is_kept = |(_, binding): &(String, Binding)| matches!(binding, Binding::Value(it) if it.vectors().iter().any(|array| !moved.contains(array)));
            self.frame.scope.extend(ended.into_iter().filter(is_kept));
        }
    }

    /// Like [`Self::end_temporaries`], where `value` is itself one.
    pub(super) fn replace_temporaries(&mut self, depth: usize, value: &Value) {
        self.end_temporaries(depth, value);
        self.own(value);
    }

    /// Ends the names from `depth` on. The value of their block may still borrow its temporaries.
    pub(super) fn end_names(&mut self, depth: usize) {
        let ended = self.frame.scope.split_off(depth);
        self.frame.scope.extend(ended.into_iter().filter(|(name, _)| name.is_empty()));
    }

    fn own(&mut self, value: &Value) {
        if !value.vectors().is_empty() {
            self.frame.scope.push((String::new(), Binding::Value(value.clone())));
        }
    }

    /// A closure takes what its body moves when it is made.
    pub(super) fn own_captures(&mut self, closure: &ExprClosure) {
        let depth = self.frame.scope.len();
        closure.inputs.iter().for_each(|parameter| self.visit_pat(parameter));
        Moves { lowering: self, takes_all: closure.capture.is_some() }.visit_expr(&closure.body);
        self.end_names(depth);
    }

    /// A vector is assigned to in place, which would also change any that was moved out of it before.
    pub(super) fn check_owners(&mut self, place: &Value, value: &Value) {
        let is_shared = |array: &usize| {
            let owns = |(_, binding): &&(String, Binding)| matches!(binding, Binding::Value(it) if it.vectors().contains(array));
            self.frame.scope.iter().filter(owns).count() > 1
        };
        if place.vectors() != value.vectors()
            && let Some(array) = place.vectors().into_iter().find(is_shared)
        {
            let name = self.function.array_name(array);
            self.obstacle(format!("`{name}` is moved and then assigned to; `std::mem::swap` would be tuned"));
        }
    }
}

/// Gives one more owner to each variable that is used by value.
struct Moves<'a, 'b> {
    lowering: &'a mut Lowering<'b>,
    /// Whether the closure is `move`.
    takes_all: bool,
}

impl Visit<'_> for Moves<'_, '_> {
    fn visit_expr(&mut self, expr: &Expr) {
        let place = |expr| self.lowering.named_place(expr).cloned();
        if let Some(moved) = place(expr) {
            return self.lowering.own(&moved);
        }
        match expr {
            _ if self.takes_all => visit::visit_expr(self, expr),
            Expr::Index(indexed) if place(&indexed.expr).is_some() => self.visit_expr(&indexed.index),
            Expr::Assign(assign) if place(&assign.left).is_some() => self.visit_expr(&assign.right),
            Expr::Reference(reference) if place(&reference.expr).is_some() => {}
            Expr::MethodCall(call) => {
                let (receiver, method) = (place(&call.receiver), call.method.to_string());
                if receiver.is_none_or(|receiver| self.lowering.passing(&receiver, &method) == Passing::ByValue) {
                    self.visit_expr(&call.receiver);
                }
                call.args.iter().for_each(|argument| self.visit_expr(argument));
            }
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_macro(&mut self, syn::Macro { tokens, .. }: &syn::Macro) {
        if let Ok(arguments) = syn::parse2::<Expr>(quote::quote!([#tokens])) {
            self.visit_expr(&arguments);
        }
    }
}
