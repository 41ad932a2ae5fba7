//! Which instance of a generic function each case names.

use crate::{Case, CaseArgument, Home, mentions, spelling, substitute};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::Expr;

use crate::knobs::function::KnobFunction;
use crate::knobs::generics::{generic_names, outer_names};

impl KnobFunction {
    /// The generic parameters that `case` gives.
    pub fn generic_arguments<'a>(&'a self, case: &'a Case) -> impl Iterator<Item = &'a CaseArgument> {
        case.arguments.iter().filter(|argument| self.signature.position(&argument.name).is_none())
    }

    /// A key that all cases of one instance of a generic function share.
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
    pub fn instantiate(&self, tokens: impl ToTokens, case: &Case) -> TokenStream {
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
    pub fn turbofish(&self, case: &Case) -> TokenStream {
        let argument = |(name, is_constant): (&Ident, bool)| match case.argument(&name.to_string()) {
            Some(CaseArgument { value, .. }) if is_constant => quote!({ #value }),
            Some(CaseArgument { value, .. }) => quote!(#value),
            None => quote!(_),
        };
        let arguments = generic_names(&self.syntax.function.sig.generics).map(argument);
        quote!(#(#arguments),*)
    }

    /// Whether `case` leaves it to its receiver's type to say which instance of the surrounding block it means.
    pub fn infers_owner(&self, case: &Case, home: &Home) -> bool {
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
