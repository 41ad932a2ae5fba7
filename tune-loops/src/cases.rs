//! Checks a kernel's cases against its signature.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Error, Signature, Type};
use tune_syntax::{Case, Errors, Kernel, is_primitive, mentions, spelling, substitute, suggestion};

use crate::ir::{Function, Holder, Parameter, ParameterKind};
use crate::lower::{argument_name, argument_type};
use crate::sizes::Sizes;

/// Reports the first fault of each case.
pub fn check<'a>(
    cases: impl Iterator<Item = &'a Case>,
    signature: &Signature,
    generics: &[String],
    function: &Function,
) -> syn::Result<()> {
    let mut errors = Errors::default();
    for case in cases {
        errors.keep(check_one(case, signature, generics, function));
    }
    errors.finish()
}

fn check_one(case: &Case, signature: &Signature, generics: &[String], function: &Function) -> syn::Result<()> {
    let arguments: Vec<_> = signature.inputs.iter().map(argument_name).collect();
    let names: Vec<_> = arguments.iter().chain(generics).map(String::as_str).collect();
    for argument in &case.arguments {
        let name = argument.name.unraw().to_string();
        if !names.contains(&name.as_str()) {
            let message = format!("the function has no argument `{name}`; {}", suggestion(&name, &names));
            return Err(Error::new(argument.name.span(), message));
        }
    }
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
                let is_fixed = matches!(slice.holder, Holder::Array | Holder::Number);
                if is_fixed || !function.measured.contains(&number) || settled[0][number] != settled[1][number] {
                    continue;
                }
                match &slice.leaves[..] {
                    [leaf] if leaf.path.is_empty() => {
                        format!("autotune::random::<{}>(…)", function.arrays[leaf.array].element.name())
                    }
                    _ => "vec![…]".to_owned(),
                }
            }
            _ => "…".to_owned(),
        };
        missing.push((format!("`{name}`"), format!("{name} = {example}")));
    }
    let (names, examples): (Vec<_>, Vec<_>) = missing.into_iter().unzip();
    if names.is_empty() {
        return Ok(());
    }
    Err(Error::new(case.span, format!("this case lacks {}; add `{}`", names.join(" and "), examples.join(", "))))
}

/// Makes a type fit to stand outside the scope of its lifetimes.
pub struct Elided;

impl VisitMut for Elided {
    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        *lifetime = syn::parse_quote!('_);
    }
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
        let mut written = argument_type(input).0;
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
            && mentions(&value, &|word| ["collect", "into", "default", "from_fn", "random"].contains(&word));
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
