//! The generic parameters that are in scope in a kernel.

use proc_macro2::Ident;
use syn::visit_mut::VisitMut;
use syn::{GenericParam, Generics};
use tune_syntax::Home;

/// The names of type and constant parameters, each with whether it is a constant.
pub fn generic_names(generics: &Generics) -> impl Iterator<Item = (&Ident, bool)> {
    generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(parameter) => Some((&parameter.ident, false)),
        GenericParam::Const(parameter) => Some((&parameter.ident, true)),
        _ => None,
    })
}

/// The [`generic_names`] of the surrounding `impl` or trait.
pub fn outer_names(home: &Home) -> impl Iterator<Item = (&Ident, bool)> {
    let generics = match home {
        Home::Module => None,
        Home::Impl { generics, .. } | Home::Trait { generics, .. } => Some(generics),
    };
    generics.into_iter().flat_map(generic_names)
}

/// Makes a type fit to stand in an expression, outside the scope of its lifetimes.
pub struct InExpression;

impl VisitMut for InExpression {
    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        if lifetime.ident != "static" {
            *lifetime = syn::parse_quote!('_);
        }
    }

    fn visit_angle_bracketed_generic_arguments_mut(&mut self, list: &mut syn::AngleBracketedGenericArguments) {
        list.colon2_token.get_or_insert_default();
        syn::visit_mut::visit_angle_bracketed_generic_arguments_mut(self, list);
    }
}
