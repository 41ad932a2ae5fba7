//! Checks a kernel's cases against its signature, and says which instance of a generic function each names.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::visit_mut::VisitMut;
use syn::{Error, Expr, GenericParam, Generics, WherePredicate};
use tune_syntax::{Case, CaseArgument, Errors, Home, Kernel, mentions, spelling, substitute, suggestion};

use crate::KnobKernel;
use crate::signature::Signature;

/// The names of type and constant parameters, each with whether it is a constant.
pub fn generic_names(generics: &Generics) -> impl Iterator<Item = (&Ident, bool)> {
    generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(parameter) => Some((&parameter.ident, false)),
        GenericParam::Const(parameter) => Some((&parameter.ident, true)),
        _ => None,
    })
}

/// The same for the surrounding block.
pub fn outer_names(home: &Home) -> impl Iterator<Item = (&Ident, bool)> {
    let generics = match home {
        Home::Module => None,
        Home::Impl { generics, .. } | Home::Trait { generics, .. } => Some(generics),
    };
    generics.into_iter().flat_map(generic_names)
}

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

impl KnobKernel {
    /// The generic parameters that `case` gives.
    pub(crate) fn generic_arguments<'a>(&'a self, case: &'a Case) -> impl Iterator<Item = &'a CaseArgument> {
        case.arguments.iter().filter(|argument| self.signature.position(&argument.name).is_none())
    }

    /// The same for all cases of one instance of a generic function.
    pub fn instance(&self, case: &Case) -> String {
        let receiver = case.argument("self").map(|it| spelling(&it.value)).unwrap_or_default();
        // `Table::<u32>::new(9)` names its instance before the first argument.
        let named = receiver.split('(').next().and_then(|path| path.rfind('>').map(|end| path[..end].to_owned()));
        let mut given: Vec<_> =
            self.generic_arguments(case).map(|it| format!("{}={}", it.name, spelling(&it.value))).collect();
        given.sort();
        given.into_iter().chain(named).collect::<Vec<_>>().join(",")
    }

    /// `tokens` with the case's value for each generic parameter that it gives.
    pub(crate) fn instantiate(&self, tokens: impl ToTokens, case: &Case) -> TokenStream {
        substitute(tokens, &|word, starts_path| {
            let value = &self.generic_arguments(case).find(|argument| argument.name == *word)?.value;
            Some(match value {
                Expr::Verbatim(_) if starts_path => quote!(<#value>),
                Expr::Verbatim(_) | Expr::Lit(_) => quote!(#value),
                _ => quote!({ #value }),
            })
        })
    }

    /// The function's own generic arguments for `case`, without their brackets.
    pub(crate) fn turbofish(&self, case: &Case) -> TokenStream {
        let argument = |(name, is_constant): (&Ident, bool)| match case.argument(&name.to_string()) {
            Some(CaseArgument { value, .. }) if is_constant => quote!({ #value }),
            Some(CaseArgument { value, .. }) => quote!(#value),
            None => quote!(_),
        };
        let arguments = generic_names(&self.syntax.function.sig.generics).map(argument);
        quote!(#(#arguments),*)
    }

    /// Whether `case` leaves it to its receiver's type to say which instance of the surrounding block it means.
    pub(crate) fn infers_owner(&self, case: &Case, home: &Home) -> bool {
        let mut names = outer_names(home);
        let is_open =
            matches!(home, Home::Trait { .. }) || names.any(|(name, _)| case.argument(&name.to_string()).is_none());
        is_open && case.argument("Self").is_none()
    }

    /// Checks what the macro cannot: the cases against the generic parameters of the surrounding block.
    pub fn check_in(&self, home: &Home) -> Result<(), String> {
        let all = outer_names(home).chain(generic_names(&self.syntax.function.sig.generics));
        let known: Vec<_> = all.map(|(name, _)| name.to_string()).collect();
        for case in &self.syntax.attribute.cases {
            let is_known = |name: &Ident| known.contains(&name.to_string()) || name == "Self";
            if let Some(unknown) = self.generic_arguments(case).find(|argument| !is_known(&argument.name)) {
                return Err(format!(
                    "a case gives `{}`, which is no argument or generic parameter; remove it",
                    unknown.name
                ));
            }
            let names_owner = case.argument("self").is_some_and(|it| !mentions(&it.value, &|word| word == "Self"));
            if self.infers_owner(case, home) && !names_owner {
                let lacking = known.iter().find(|name| case.argument(name).is_none()).map_or("Self", String::as_str);
                return Err(format!("the case `{}` lacks `{lacking}`; add `{lacking} = …`", case.label()));
            }
        }
        Ok(())
    }
}
