//! Checks a kernel's cases against its signature.

use crate::{Case, CaseArgument, Errors, Kernel, mentions, spelling, suggestion};
use proc_macro2::Ident;
use syn::ext::IdentExt;
use syn::{Error, Generics, WherePredicate};

use crate::knobs::generics::generic_names;
use crate::knobs::signature::Signature;

/// Whether the parameter stands for a closure, whose type nobody can write.
fn is_closure(name: &Ident, generics: &Generics) -> bool {
    let is_call = |word: &str| ["Fn", "FnMut", "FnOnce"].contains(&word);
    let mut clauses = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    generics.type_params().any(|it| it.ident == *name && mentions(&it.bounds, &is_call))
        || clauses.any(|it| {
            matches!(it, WherePredicate::Type(it) if *name == spelling(&it.bounded_ty) && mentions(&it.bounds, &is_call))
        })
}

/// Reports the first fault of each case.
pub fn check(kernel: &Kernel, signature: &Signature) -> syn::Result<()> {
    let generics = &kernel.function.sig.generics;
    let needed = generic_names(generics).map(|(name, _)| name).filter(|name| !is_closure(name, generics));
    let names = signature.parameters.iter().map(|parameter| &parameter.name).chain(needed);
    let names: Vec<_> = names.map(|name| name.unraw().to_string()).collect();
    let check_one = |case: &Case| {
        // A name in capitals may be a parameter of the `impl`, which the macro cannot see.
        let is_known = |name: &str| names.iter().any(|known| known == name) || name.starts_with(char::is_uppercase);
        if let Some(CaseArgument { name, .. }) =
            case.arguments.iter().find(|it| !is_known(&it.name.unraw().to_string()))
        {
            let hint = suggestion(&name.to_string(), &names.iter().map(String::as_str).collect::<Vec<_>>());
            return Err(Error::new(name.span(), format!("the function has no argument `{name}`; {hint}")));
        }
        match names.iter().find(|name| case.argument(name).is_none()) {
            Some(name) => Err(Error::new(case.span, format!("this case lacks `{name}`; add `{name} = …`"))),
            None => Ok(()),
        }
    };
    let mut errors = Errors::default();
    kernel.attribute.cases.iter().filter_map(|case| check_one(case).err()).for_each(|error| errors.push(error));
    errors.finish()
}
