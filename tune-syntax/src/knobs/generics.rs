//! The generic parameters that are in scope in a kernel.

use crate::{Home, Kernel};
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

/// The [`outer_names`] and the kernel's own. In a trait, `Self` is one.
pub fn all_names(kernel: &Kernel, home: &Home) -> Vec<(String, bool)> {
    let names = outer_names(home).chain(generic_names(&kernel.function.sig.generics));
    let of_trait = matches!(home, Home::Trait { .. }).then(|| ("Self".to_owned(), false));
    names.map(|(name, is_constant)| (name.to_string(), is_constant)).chain(of_trait).collect()
}
