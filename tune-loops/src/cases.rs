//! Checks a kernel's cases against its signature.

use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::Error;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use tune_syntax::{Case, Errors, suggestion};

use crate::ir::{Function, ParameterKind};

/// Reports the first fault of each case.
pub fn check(cases: &[Case], function: &Function) -> syn::Result<()> {
    let mut errors = Errors::default();
    for case in cases {
        errors.keep(check_one(case, function));
    }
    errors.finish()
}

fn check_one(case: &Case, function: &Function) -> syn::Result<()> {
    let names: Vec<_> = function.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
    for argument in &case.arguments {
        let name = argument.name.unraw().to_string();
        if !names.contains(&name.as_str()) {
            let message = format!("the function has no argument `{name}`; {}", suggestion(&name, &names));
            return Err(Error::new(argument.name.span(), message));
        }
    }
    let mut missing = Vec::new();
    for (number, parameter) in function.parameters.iter().enumerate() {
        let example = match parameter.kind {
            _ if case.argument(&parameter.name).is_some() => continue,
            ParameterKind::Integer(_) => "…".to_owned(),
            ParameterKind::Float(_) => "1.5".to_owned(),
            ParameterKind::Slice { element, .. } if function.measured.contains(&number) => {
                format!("autotune::random::<{}>(…)", element.name())
            }
            ParameterKind::Slice { .. } => continue,
        };
        missing.push((format!("`{}`", parameter.name), format!("{} = {example}", parameter.name)));
    }
    let (names, examples): (Vec<_>, Vec<_>) = missing.into_iter().unzip();
    if names.is_empty() {
        return Ok(());
    }
    Err(Error::new(case.span, format!("this case lacks {}; add `{}`", names.join(" and "), examples.join(", "))))
}

/// Statements that make rustc check each expression's type at its own tokens. `vec` is the path of `Vec`.
pub fn type_checks(cases: &[Case], function: &Function, vec: &TokenStream) -> TokenStream {
    let mut checks = TokenStream::new();
    for (case, parameter) in cases.iter().flat_map(|case| function.parameters.iter().map(move |it| (case, it))) {
        let Some(value) = case.argument(&parameter.name).map(|argument| &argument.value) else { continue };
        let (name, container) = match parameter.kind {
            ParameterKind::Integer(name) => (name, None),
            ParameterKind::Float(float) => (float.name(), None),
            ParameterKind::Slice { element, .. } => (element.name(), Some(vec)),
        };
        let name = syn::Ident::new(name, proc_macro2::Span::call_site());
        let wanted = container.map_or_else(|| quote::quote!(#name), |vec| quote::quote!(#vec<#name>));
        let generated = proc_macro2::Span::call_site().located_at(value.span());
        checks.extend(quote_spanned!(generated=> let _: #wanted = #value;));
    }
    checks
}
