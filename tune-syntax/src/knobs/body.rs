//! What the macro makes of the function's body.

use crate::{mentions, substitute};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::visit::Visit;
use syn::{Item, Stmt};
use tune_base::AS_WRITTEN;

use super::foreign::DEFAULT_LEVEL;
use super::inputs::hide_arguments;
use super::tokens::{BODY, EXAMPLE, RECEIVER, RENAMED_BODY, unlinted};
use crate::knobs::constraint::Point;
use crate::knobs::function::KnobFunction;

/// The names of the items that a body declares, other than statics.
struct DeclaredNames(Vec<String>);

impl Visit<'_> for DeclaredNames {
    fn visit_item(&mut self, item: &Item) {
        let name = match item {
            Item::Const(item) => Some(&item.ident),
            Item::Enum(item) => Some(&item.ident),
            Item::Fn(item) => Some(&item.sig.ident),
            Item::Macro(item) => item.ident.as_ref(),
            Item::Mod(item) => Some(&item.ident),
            Item::Struct(item) => Some(&item.ident),
            Item::Type(item) => Some(&item.ident),
            _ => None,
        };
        self.0.extend(name.map(Ident::to_string));
    }
}

impl KnobFunction {
    /// The statements that each variant repeats. Statics that depend on no knob stay out, so that all share them.
    fn repeated(&self) -> TokenStream {
        let block = &self.syntax.function.block;
        let mut own = DeclaredNames(self.knobs().iter().map(|knob| knob.name.to_string()).collect());
        own.visit_block(block);
        let is_shared = |statement: &Stmt| {
            let is_static = match statement {
                Stmt::Item(item) => matches!(item, Item::Static(_)),
                Stmt::Macro(call) => call.mac.path.segments.last().is_some_and(|it| it.ident == "thread_local"),
                _ => false,
            };
            is_static && !mentions(statement, &|word| own.0.iter().any(|name| name == word))
        };
        block.stmts.iter().filter(|statement| !is_shared(statement)).map(ToTokens::to_token_stream).collect()
    }

    /// Fills the placeholders in what the build script wrote.
    pub fn fill(&self, baked: TokenStream) -> TokenStream {
        let (repeated, receiver) = (self.repeated(), Ident::new(RECEIVER, Span::call_site()));
        let rename = |word: &Ident, starts_path: bool| (word == "self" && !starts_path).then(|| quote!(#receiver));
        substitute(baked, &|word, _| match word.to_string().as_str() {
            BODY => Some(repeated.clone()),
            RENAMED_BODY => Some(substitute(&repeated, &rename)),
            word => {
                let case = self.syntax.attribute.cases.get(word.strip_prefix(EXAMPLE)?.parse::<usize>().ok()?)?;
                let example = self.instantiate(&case.argument("self")?.value, case);
                Some(hide_arguments(example, &self.syntax.function.sig))
            }
        })
    }

    /// The function's statements: `dispatch`, which may return, then the first default that suits the call.
    pub fn body(&self, dispatch: TokenStream, runtime: &syn::Path) -> TokenStream {
        let (is_c, first) = (self.syntax.attribute.c.is_some(), &self.defaults[0]);
        let run = |point: &Point, statements: TokenStream| {
            if is_c {
                return self.c_call(DEFAULT_LEVEL, point);
            }
            let items = self.items(point);
            quote!(#items #statements)
        };
        let others = self.guard(first, runtime).map(|suits_first| {
            let others = self.defaults[1..].iter().map(|point| {
                let (suits, run) = (self.guard(point, runtime).unwrap_or(quote!(true)), run(point, self.repeated()));
                quote!(if #suits { return { #run }; })
            });
            let (name, constraints) = (self.syntax.function.sig.ident.to_string(), self.constraints.of_calls());
            let unlinted = unlinted();
            quote!(#unlinted { if !#suits_first { #(#others)* #runtime::knobs::refuse(#name, #constraints); } })
        });
        let written = run(first, self.syntax.function.block.stmts.iter().map(ToTokens::to_token_stream).collect());
        quote!(#dispatch #others #written)
    }

    /// Statements that return the words for the first default that suits the call.
    pub fn default_words(&self, runtime: &syn::Path) -> TokenStream {
        let choices = self.defaults.iter().map(|point| {
            let (suits, words) = (self.guard(point, runtime).unwrap_or(quote!(true)), self.words(AS_WRITTEN, point));
            quote!(if #suits { return #words; })
        });
        let unlinted = unlinted();
        quote!(#unlinted { #(#choices)* })
    }
}
