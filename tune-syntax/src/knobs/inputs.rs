//! A case's expressions as variables, and the items through which every build checks their types.

use crate::{Case, Knob, Values, mentions, spelling};
use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, FnArg, Pat};

use super::tokens::unlinted;
use crate::knobs::function::KnobFunction;
use crate::knobs::generics::generic_names;
use crate::knobs::signature::{Parameter, Passing, Shape};

/// Makes `tokens`, which go into the body, mean what they would beside the function: in `case(keys = keys())` the
/// second `keys` is not the argument.
pub fn hide_arguments(tokens: TokenStream, sig: &syn::Signature) -> TokenStream {
    let is_argument = |word: &str| {
        let is_named = |pattern: &Pat| matches!(pattern, Pat::Ident(named) if named.ident == word);
        sig.inputs.iter().any(|input| matches!(input, FnArg::Typed(typed) if is_named(&typed.pat)))
    };
    if mentions(&tokens, &is_argument) { without_locals(tokens) } else { tokens }
}

fn without_locals(tokens: TokenStream) -> TokenStream {
    let hide = |mut token: TokenTree| {
        let span = token.span().resolved_at(Span::mixed_site());
        if let TokenTree::Group(group) = &token {
            token = Group::new(group.delimiter(), without_locals(group.stream())).into();
        }
        token.set_span(span);
        token
    };
    tokens.into_iter().map(hide).collect()
}

/// Whether the expression takes its type from where it is used.
fn is_open_ended(expr: &Expr) -> bool {
    match expr {
        Expr::MethodCall(call) => call.turbofish.is_none() && (call.method == "collect" || call.method == "into"),
        Expr::Call(call) => spelling(&call.func) == "Default::default",
        _ => false,
    }
}

impl Parameter {
    /// What `case` gives, less any `&` that the call adds anyway.
    pub fn given<'a>(&self, case: &'a Case) -> &'a Expr {
        match &case.argument(&self.name.unraw().to_string()).expect("cases were checked").value {
            Expr::Reference(borrowed) if self.passing != Passing::Value => &borrowed.expr,
            value => value,
        }
    }

    /// The type of the variable that holds what `case` gives, where that needs saying.
    pub fn annotation(&self, case: &Case, runtime: &TokenStream) -> Option<TokenStream> {
        match self.shape {
            Shape::Slice => Some(quote!(: #runtime::inputs::Vec<_>)),
            Shape::Text => Some(quote!(: #runtime::inputs::String)),
            _ => None,
        }
        .filter(|_| is_open_ended(self.given(case)))
    }

    /// `variable` as the kernel takes it. `range` is the part of a slice that it gets.
    pub fn passed(&self, variable: &Ident, range: TokenStream) -> TokenStream {
        let part = match self.shape {
            Shape::Slice => Some(quote!([#range])),
            Shape::Text => Some(quote!([..])),
            _ => None,
        };
        match self.passing {
            Passing::Value => quote!(#variable),
            Passing::Shared => quote_spanned!(variable.span()=> &#variable #part),
            Passing::Mutable => quote_spanned!(variable.span()=> &mut #variable #part),
        }
    }
}

impl KnobFunction {
    /// Statements that make no code. With them rustc checks the attribute, and finds a use for what only it mentions.
    pub fn type_checks(&self, runtime: &syn::Path) -> TokenStream {
        let (attribute, sig) = (&self.syntax.attribute, &self.syntax.function.sig);
        let values = self.knobs().iter().filter_map(|knob| self.values_check(knob));
        let (mut apart, mut within) = (TokenStream::new(), TokenStream::new());
        for case in &attribute.cases {
            self.case_check(case, &runtime.to_token_stream(), &mut apart, &mut within);
        }
        within.extend(attribute.check.as_ref().map(|check| hide_arguments(quote!(let _ = #check;), sig)));
        let unlinted = unlinted();
        quote! {
            #(#values)*
            #runtime::if_std! { { #unlinted const _: fn() = || { #apart }; #unlinted { if false { #within } } } else {} }
        }
    }

    fn values_check(&self, knob: &Knob) -> Option<TokenStream> {
        let last = knob.values.count() - 1;
        let positions: Vec<_> =
            if matches!(knob.values, Values::Listed(_)) { (0..=last).collect() } else { vec![0, last] };
        let at_name = |token: TokenTree| match (token, &knob.values) {
            (mut token, Values::Stepped { .. }) => {
                token.set_span(knob.name.span());
                token
            }
            (token, Values::Listed(_)) => token,
        };
        let values =
            positions.into_iter().map(|at| knob.values.tokens(at).into_iter().map(at_name).collect::<TokenStream>());
        // In C, a word is C's.
        let is_c =
            self.syntax.attribute.foreign_file().is_some() && matches!(knob.values.value(0), crate::KnobValue::Word(_));
        (!is_c).then(|| match &knob.constant {
            Some(declared) => quote!(#(const _: #declared = #values;)*),
            None => quote!(#(const _: ::core::marker::PhantomData<#values> = ::core::marker::PhantomData;)*),
        })
    }

    /// Passes the expressions to a function with the kernel's signature. An item cannot see `Self` or the parameters
    /// of an `impl`, so types that may mention them are left out, and expressions with `Self` go `within` the body.
    fn case_check(&self, case: &Case, runtime: &TokenStream, apart: &mut TokenStream, within: &mut TokenStream) {
        let sig = &self.syntax.function.sig;
        let is_own = |word: &str| generic_names(&sig.generics).any(|(name, _)| name == word);
        let mut outer = case.clone();
        outer.arguments.retain(|argument| !is_own(&argument.name.to_string()));
        let is_hidden =
            |word: &str| word == "Self" || (word.len() == 1 && word.starts_with(char::is_uppercase) && !is_own(word));
        let (generics, clause) = (&sig.generics, &sig.generics.where_clause);
        let [generics, clause] = [quote!(#generics), quote!(#clause)].map(|tokens| self.instantiate(tokens, &outer));
        let can_declare = !mentions(quote!(#generics #clause), &is_hidden);

        let (mut bindings, mut types, mut arguments) = (TokenStream::new(), Vec::new(), Vec::new());
        for (number, parameter) in self.signature.parameters.iter().enumerate() {
            let (given, mut declared) = (parameter.given(case), parameter.declared.clone());
            let value = hide_arguments(self.instantiate(given, case), sig);
            syn::visit_mut::VisitMut::visit_type_mut(&mut OuterLifetimes(&sig.generics), &mut declared);
            let declared = self.instantiate(declared, &outer);
            if mentions(&value, &|word| word == "Self") {
                within.extend(quote!(let _ = #value;));
            } else if can_declare && !mentions(&declared, &is_hidden) {
                let variable = Ident::new(&format!("__autotune_{number}"), Span::call_site().located_at(given.span()));
                let annotation = parameter.annotation(case, runtime);
                bindings.extend(quote!(let mut #variable #annotation = #value;));
                types.push(declared);
                arguments.push(parameter.passed(&variable, quote!(..)));
            } else if !is_open_ended(given) {
                bindings.extend(quote!(let _ = #value;));
            }
        }
        let turbofish = self.turbofish(case);
        let call = can_declare.then(|| {
            quote!(fn __autotune_case #generics(#(_: #types),*) #clause {} __autotune_case::<#turbofish>(#(#arguments),*);)
        });
        apart.extend(quote!({ #bindings #call }));
    }
}

/// Elides the lifetimes of the surrounding block.
struct OuterLifetimes<'a>(&'a syn::Generics);

impl syn::visit_mut::VisitMut for OuterLifetimes<'_> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        if self.0.lifetimes().all(|own| own.lifetime.ident != lifetime.ident) {
            *lifetime = syn::parse_quote!('_);
        }
    }

    fn visit_type_param_bound_mut(&mut self, _: &mut syn::TypeParamBound) {}
}
