//! The expansion of a knob kernel.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Stmt};
use tune_syntax::knobs::{KnobFunction, hide_arguments};
use tune_syntax::{Kernel, Part, spelling};

use crate::baked::{self, watched_variables};
use crate::dependency;
use crate::functions::{self, verbatim, with_body};
use crate::hook::Hook;
use crate::prepared::{self, PanelCode};

pub fn expand(mut syntax: Kernel) -> syn::Result<TokenStream> {
    // Clippy sees the default alone, and takes for needless what other values of the knobs need.
    syntax.function.attrs.insert(0, syn::parse_quote!(#[allow(
        clippy::absurd_extreme_comparisons, clippy::assertions_on_constants, clippy::identity_op, clippy::erasing_op,
        clippy::modulo_one, clippy::reversed_empty_ranges, clippy::unnecessary_cast, clippy::useless_conversion
    )]));
    let [name, version] = ["CARGO_PKG_NAME", "CARGO_PKG_VERSION"].map(|name| std::env::var(name).unwrap_or_default());
    let (kernel, runtime) = (KnobFunction::new(syntax, format!("{name} {version}"))?, dependency::runtime());
    let (syntax, function) = (&kernel.syntax, &kernel.syntax.function);
    let [harness, dispatch] = baked::harness_and_code(syntax, &runtime)?;
    let (watched, checks, harness) =
        (watched_variables(), kernel.type_checks(&runtime), hide_arguments(harness, &function.sig));
    let hook = Hook::of(syntax);
    let start = hook.as_ref().map(|hook| hook.start(TokenStream::new()));
    // The body's items stay in a block of their own, where the cases' expressions cannot see them.
    let mut inner = (*function.block).clone();
    inner.stmts = vec![verbatim(kernel.body(Hook::guard(hook.as_ref(), kernel.fill(dispatch)), &runtime))];
    let tuned = with_body(function, quote!(#watched #checks #harness #start #inner));

    let original = syntax.attribute.original.clone().map(|name| {
        let mut plain = with_body(function, kernel.body(TokenStream::new(), &runtime));
        if let Ok(mut block) = syn::parse2(quote::ToTokens::to_token_stream(&plain.block)) {
            Recursion { from: &function.sig.ident, to: &name }.visit_block_mut(&mut block);
            *plain.block = block;
        }
        functions::original(&plain, name)
    });
    let schedule = match syntax.attribute.schedule.clone() {
        Some(name) => {
            let words = baked::code(syntax, Part::Words, &runtime)?.map(|words| kernel.fill(words));
            let default = kernel.default_words(&runtime);
            Some(functions::schedule(function, name, quote!(#words #default)))
        }
        None => None,
    };
    let prepared = prepared::expand(syntax, PanelCode::default());
    Ok(quote!(#tuned #original #schedule #prepared))
}

/// Makes the untuned copy of a recursive kernel call itself.
struct Recursion<'a> {
    from: &'a Ident,
    to: &'a Ident,
}

impl VisitMut for Recursion<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let called = match expr {
            Expr::MethodCall(call) if spelling(&call.receiver) == "self" => Some(&mut call.method),
            Expr::Call(call) => match &mut *call.func {
                Expr::Path(to) if to.path.segments.len() == 1 || to.path.segments[0].ident == "Self" => {
                    to.path.segments.last_mut().map(|last| &mut last.ident)
                }
                _ => None,
            },
            _ => None,
        };
        if let Some(name) = called.filter(|name| *name == self.from) {
            *name = self.to.clone();
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    /// A function in the body may have the kernel's name, and then hides it.
    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        if !block.stmts.iter().any(|it| matches!(it, Stmt::Item(syn::Item::Fn(inner)) if inner.sig.ident == *self.from))
        {
            visit_mut::visit_block_mut(self, block);
        }
    }
}
