//! Checks a kernel's cases against its signature.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Error, Signature, Type};
use tune_syntax::{Case, Errors, Kernel, is_primitive, mentions, spelling, substitute, suggestion};

use crate::instance::{Elided, argument_name, argument_type, generic_names};
use crate::ir::{Function, Holder, Parameter, ParameterKind};
use crate::sizes::Sizes;

/// Reports the first fault of each case that its text shows.
pub fn check_cases(kernel: &Kernel) -> syn::Result<()> {
    let mut errors = Errors::default();
    for case in &kernel.attribute.cases {
        errors.keep(check_names(case, &kernel.function.sig));
    }
    errors.finish()
}

fn lacking(missing: Vec<(String, String)>) -> Result<(), String> {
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

/// Says what else `case` must give, now that the body is known.
pub(crate) fn check_given(case: &Case, signature: &Signature, function: &Function) -> Result<(), String> {
    let arguments: Vec<_> = signature.inputs.iter().map(argument_name).collect();
    // A slice whose length steers the loops may be left out if the other sizes settle it, whatever those are.
    let is_given = |parameter: &Parameter| {
        !parameter.is_argument() || parameter.is_size() || case.argument(&parameter.name()).is_some()
    };
    let settled = [64, 4096].map(|size| {
        let each = |it: &Parameter| is_given(it).then_some(if it.is_size() { size } else { size * size * size });
        Sizes::complete(function, &function.parameters.iter().map(each).collect::<Vec<_>>()).values
    });
    let mut missing = Vec::new();
    for name in arguments.iter().filter(|name| case.argument(name).is_none()) {
        let number = function.parameters.iter().position(|it| it.is_argument() && it.name() == *name);
        let example = match number.map(|number| (number, &function.parameters[number].kind)) {
            Some((_, ParameterKind::Number { kind, .. })) if kind.is_float() => "1.5".to_owned(),
            Some((number, ParameterKind::Slice(slice))) => {
                let is_fixed = matches!(slice.holder, Holder::Inline(_));
                if is_fixed || !function.measured.contains(&number) || settled[0][number] != settled[1][number] {
                    continue;
                }
                match &slice.leaves[..] {
                    [leaf] if leaf.shape.is_empty() && function.array_name(leaf.array) == name => {
                        format!("autotune::random::<{}>(…)", function.arrays[leaf.array].element.name())
                    }
                    _ => "vec![…]".to_owned(),
                }
            }
            _ => "…".to_owned(),
        };
        missing.push((name.clone(), example));
    }
    lacking(missing)
}

/// The same where only a region is known. A slice may be left out unless its length steers that.
pub(crate) fn check_given_for_region(case: &Case, signature: &Signature, function: &Function) -> Result<(), String> {
    let missing = signature.inputs.iter().filter_map(|input| {
        let name = argument_name(input);
        let steers = function.measured.iter().any(|&number| function.parameters[number].name() == name);
        let is_slice = matches!(argument_type(input), Type::Reference(to) if matches!(*to.elem, Type::Slice(_)));
        let example = if is_slice { "autotune::random(…)" } else { "…" };
        (case.argument(&name).is_none() && (steers || !is_slice)).then(|| (name, example.to_owned()))
    });
    lacking(missing.collect())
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
