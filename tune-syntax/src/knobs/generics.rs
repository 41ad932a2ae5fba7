//! The generic parameters that are in scope in a kernel.

use crate::Home;
use proc_macro2::Ident;
use syn::{GenericParam, Generics};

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
