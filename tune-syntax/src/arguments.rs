//! The names and types of a function's arguments.

use syn::ext::IdentExt;
use syn::{FnArg, Ident, Pat, Type};

use crate::tokens::spelling;

/// An argument's type as it is written.
pub fn argument_type(input: &FnArg) -> Type {
    let receiver = match input {
        FnArg::Typed(typed) => return (*typed.ty).clone(),
        FnArg::Receiver(receiver) => spelling(syn::Receiver { attrs: Vec::new(), ..receiver.clone() }),
    };
    let written = match receiver.split_once("self:") {
        Some((_, written)) => written,
        None if !receiver.starts_with('&') => "Self",
        None if receiver.contains("mut ") => "&mut Self",
        None => "&Self",
    };
    syn::parse_str(written).unwrap_or_else(|_| syn::parse_quote!(Self))
}

/// The name by which the body knows all of an argument. `None` if it is a pattern.
pub fn argument_ident(input: &FnArg) -> Option<Ident> {
    match input {
        FnArg::Receiver(receiver) => Some(Ident::new("self", receiver.self_token.span)),
        FnArg::Typed(typed) => match &*typed.pat {
            Pat::Ident(named) if named.by_ref.is_none() && named.subpat.is_none() => Some(named.ident.clone()),
            _ => None,
        },
    }
}

/// Empty if the argument is a pattern.
pub fn argument_name(input: &FnArg) -> String {
    argument_ident(input).map(|ident| ident.unraw().to_string()).unwrap_or_default()
}
