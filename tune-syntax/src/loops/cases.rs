//! Checks a loop kernel's cases against its signature.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Error, Signature, Type};

use super::instance::{Elided, generic_names};
use crate::arguments::{argument_name, argument_type};
use crate::{Case, Errors, Kernel, is_primitive, mentions, spelling, substitute, suggestion};

/// Reports the first fault of each case that its text shows.
pub fn check_cases(kernel: &Kernel) -> syn::Result<()> {
    let mut errors = Errors::default();
    for case in &kernel.attribute.cases {
        errors.keep(check_names(case, &kernel.function.sig));
    }
    errors.finish()
}

/// The error for a case without these arguments, each of which comes with an example.
pub fn lacking(missing: Vec<(String, String)>) -> Result<(), String> {
    let (names, examples): (Vec<_>, Vec<_>) =
        missing.into_iter().map(|(name, example)| (format!("`{name}`"), format!("{name} = {example}"))).unzip();
    if names.is_empty() {
        Ok(())
    } else {
        Err(format!("this case lacks {}; add `{}`", names.join(" and "), examples.join(", ")))
    }
}

fn check_names(case: &Case, signature: &Signature) -> syn::Result<()> {
    let arguments = signature.inputs.iter().map(argument_name);
    let known: Vec<_> = arguments.chain(generic_names(&signature.generics).map(ToString::to_string)).collect();
    let names: Vec<_> = known.iter().map(String::as_str).filter(|name| !name.is_empty()).collect();
    // A pattern has no name, and a capital may start a generic parameter of the `impl`, which a macro cannot see.
    for argument in case.arguments.iter().filter(|_| names.len() == known.len()) {
        let name = argument.name.unraw().to_string();
        if !names.contains(&name.as_str()) && !name.starts_with(char::is_uppercase) {
            let message = format!("the function has no argument `{name}`; {}", suggestion(&name, &names));
            return Err(Error::new(argument.name.span(), message));
        }
    }
    let missing = signature.inputs.iter().filter_map(|input| {
        let (name, written) = (argument_name(input), spelling(argument_type(input)));
        let is_missing = is_primitive(&written) && !name.is_empty() && case.argument(&name).is_none();
        is_missing.then(|| (name, if written.starts_with('f') { "1.5" } else { "…" }.to_owned()))
    });
    lacking(missing.collect()).map_err(|message| Error::new(case.span, message))
}

/// Statements that make rustc check each expression at its own tokens. `vec` is the path of `Vec`.
pub fn type_checks(kernel: &Kernel, vec: &TokenStream) -> TokenStream {
    let (mut checks, inputs) = (TokenStream::new(), &kernel.function.sig.inputs);
    for (case, input) in kernel.attribute.cases.iter().flat_map(|case| inputs.iter().map(move |input| (case, input))) {
        let Some(given) = case.argument(&argument_name(input)).map(|argument| &argument.value) else { continue };
        let instance = |tokens: &dyn ToTokens| {
            substitute(tokens, &|word, starts_path| {
                let value = &case
                    .argument(&word.to_string())
                    .filter(|_| word.to_string().starts_with(char::is_uppercase))?
                    .value;
                Some(match value {
                    syn::Expr::Verbatim(_) if starts_path => quote!(<#value>),
                    syn::Expr::Verbatim(_) | syn::Expr::Lit(_) => quote!(#value),
                    _ => quote!({ #value }),
                })
            })
        };
        let mut written = argument_type(input);
        Elided.visit_type_mut(&mut written);
        let target = if let Type::Reference(to) = &written { &*to.elem } else { &written };
        let wanted = match target {
            Type::Slice(slice) => Some(instance(&slice.elem)).map(|element| quote!(#vec<#element>)),
            Type::Path(_) if is_primitive(&spelling(instance(target))) || spelling(target).starts_with("Vec<") => {
                Some(instance(target))
            }
            _ => None,
        };
        let value = instance(given);
        // An item cannot see `Self`. Without a type, an expression such as `….collect()` is open-ended.
        let is_open = wanted.is_none()
            && mentions(&value, &|word| {
                ["collect", "into", "default", "from_fn", "random", "random_in"].contains(&word)
            });
        if !is_open && !mentions(quote!(#wanted #value), &|word| word == "Self") {
            let (generated, wanted) = (Span::call_site().located_at(given.span()), wanted.unwrap_or(quote!(_)));
            checks.extend(quote_spanned!(generated=> let _: #wanted = #value;));
        } else if !mentions(&value, &|word| word == "Self")
            && matches!(given, syn::Expr::Call(_) | syn::Expr::Struct(_))
            && !mentions(&value, &|word| word == "from_fn")
            && !spelling(&value).starts_with("Default")
        {
            checks.extend(quote!(let _ = #value;));
        }
    }
    checks
}
