//! Makes statements fit for a closure, by turning each early way out of them into a panic.
//!
//! The entry check refuses a call that would get to a panic. That call runs the statements as they are written.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Stmt};

/// The items that the statements then need.
pub(super) fn items() -> TokenStream {
    quote! {
        trait __AutotuneTry { type Value; fn value(self) -> Self::Value; }
        impl<__T> __AutotuneTry for ::core::option::Option<__T> {
            type Value = __T;
            #[inline(always)]
            fn value(self) -> __T { self.unwrap() }
        }
        impl<__T, __E> __AutotuneTry for ::core::result::Result<__T, __E> {
            type Value = __T;
            #[inline(always)]
            fn value(self) -> __T { self.ok().unwrap() }
        }
    }
}

#[derive(Default)]
struct Stopper {
    open_loops: usize,
    /// Those of the loops and blocks around the expression at hand.
    labels: Vec<Ident>,
}

impl VisitMut for Stopper {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
    fn visit_expr_closure_mut(&mut self, _: &mut syn::ExprClosure) {}
    fn visit_expr_async_mut(&mut self, _: &mut syn::ExprAsync) {}

    fn visit_label_mut(&mut self, label: &mut syn::Label) {
        self.labels.push(label.name.ident.clone());
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let (open_loops, labels) = (self.open_loops, self.labels.len());
        self.open_loops += usize::from(matches!(expr, Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_)));
        visit_mut::visit_expr_mut(self, expr);
        self.open_loops = open_loops;
        self.labels.truncate(labels);
        let (attributes, span) = match &*expr {
            Expr::Try(syn::ExprTry { attrs, expr: inner, question_token }) => {
                let span = Span::mixed_site().located_at(question_token.span);
                return *expr = Expr::Verbatim(quote_spanned!(span=> #(#attrs)* __AutotuneTry::value(#inner)));
            }
            Expr::Return(exit) => (&exit.attrs, exit.return_token.span),
            Expr::Break(syn::ExprBreak { attrs, label, break_token: syn::token::Break { span }, .. })
            | Expr::Continue(syn::ExprContinue { attrs, label, continue_token: syn::token::Continue { span } })
                if label.as_ref().map_or(open_loops == 0, |label| !self.labels.contains(&label.ident)) =>
            {
                (attrs, *span)
            }
            _ => return,
        };
        *expr = Expr::Verbatim(quote_spanned!(Span::mixed_site().located_at(span)=> #(#attributes)* ::core::panic!()));
    }
}

pub(super) fn without_exits(statements: &[Stmt]) -> TokenStream {
    let stopped = |mut statement: Stmt| {
        Stopper::default().visit_stmt_mut(&mut statement);
        statement.into_token_stream()
    };
    statements.iter().cloned().map(stopped).collect()
}
