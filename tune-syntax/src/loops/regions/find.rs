//! Finds the statements that may be regions, and offers each to generated code before it runs.
//!
//! ```text
//! for … { … }    →    'region: { if let Some(value) = offer(|| done(for … { … })) { break 'region value; } for … { … } }
//! ```
//!
//! The closure is never called in a program. It makes rustc gather what the statement uses, and the statement itself
//! stays as it is written. Syntax only picks candidates here: one that rustc rejects or that cannot be lifted is dropped.

use std::ops::RangeInclusive;

use crate::mentions;
use proc_macro2::{Delimiter, Group, Literal, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Lifetime, Stmt};

use super::exits::without_exits;

/// Each is compiled once more for every region around it.
const MAX_REGIONS: usize = 48;
/// The methods of iterators that stand for a loop.
#[rustfmt::skip]
const CONSUMERS: [&str; 16] = [
    "all", "any", "collect", "count", "fold", "for_each", "max_by", "max_by_key", "min_by", "min_by_key", "position",
    "product", "reduce", "sum", "mapv_inplace", "unzip",
];

/// One statement with loops, or a run of such.
pub struct Candidate {
    /// Its position among the body's, each before those within it.
    pub number: usize,
    pub lines: RangeInclusive<usize>,
    /// Whether it calls a macro, whose errors rustc reports where that is defined.
    pub has_macros: bool,
}

#[derive(Default)]
struct Survey {
    has_loop: bool,
    has_macros: bool,
    /// Whether it awaits, or has a `break` or a `continue` that a labelled block around it would catch.
    escapes: bool,
    open_loops: usize,
}

impl<'a> Visit<'a> for Survey {
    fn visit_item(&mut self, _: &'a syn::Item) {}

    fn visit_macro(&mut self, call: &'a syn::Macro) {
        self.has_macros |= !["assert", "assert_eq", "debug_assert", "vec"].iter().any(|name| call.path.is_ident(name));
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        let is_loop = matches!(expr, Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_));
        match expr {
            Expr::MethodCall(call) => self.has_loop |= CONSUMERS.iter().any(|name| call.method == name),
            Expr::Await(_) => self.escapes = true,
            Expr::Break(syn::ExprBreak { label: None, .. }) | Expr::Continue(syn::ExprContinue { label: None, .. }) => {
                self.escapes |= self.open_loops == 0
            }
            _ => self.has_loop |= is_loop,
        }
        self.open_loops += usize::from(is_loop);
        visit::visit_expr(self, expr);
        self.open_loops -= usize::from(is_loop);
    }
}

fn is_candidate(expr: &Expr) -> bool {
    let (mut survey, first) = (Survey::default(), expr.to_token_stream().into_iter().next());
    survey.visit_expr(expr);
    // An attribute such as `cfg` belongs to the statement.
    survey.has_loop && !survey.escapes && !matches!(first, Some(TokenTree::Punct(mark)) if mark.as_char() == '#')
}

struct Wrapper<'a> {
    is_wanted: &'a dyn Fn(&Candidate) -> bool,
    found: usize,
    /// The innermost wrapped region around the statement at hand.
    parent: Option<usize>,
    is_in_closure: bool,
}

impl Wrapper<'_> {
    /// `descend` wraps the regions within it.
    fn region(&mut self, written: &[Stmt], descend: impl FnOnce(&mut Self) -> TokenStream) -> Expr {
        let (spans, mut survey) =
            (Vec::from_iter(quote!(#(#written)*).into_iter().map(|token| token.span())), Survey::default());
        written.iter().for_each(|statement| survey.visit_stmt(statement));
        let (first, number, parent) = (spans[0], self.found, self.parent);
        let candidate = Candidate {
            number,
            lines: first.start().line..=spans[spans.len() - 1].end().line,
            has_macros: survey.has_macros,
        };
        self.found += 1;
        if number >= MAX_REGIONS || !(self.is_wanted)(&candidate) {
            return Expr::Verbatim(descend(self));
        }
        self.parent = Some(number);
        let inner = descend(self);
        self.parent = parent;

        let span = Span::mixed_site().located_at(first);
        let label = Lifetime::new(&format!("'region{number}"), span);
        // A closure of the user's must capture just what it did.
        let instance = if self.is_in_closure { quote!(0) } else { super::instance_variable().into_token_stream() };
        let place = [number, parent.unwrap_or(number), *candidate.lines.start()].map(Literal::usize_unsuffixed);
        let (original, written) = (quote!(#(#written)*).to_string(), without_exits(written));
        // A value may have been made only to be returned.
        let lints = (written.to_string() != original)
            .then(|| quote!(#[allow(unused_variables, unused_mut, unused_assignments)]));
        let offer = quote_spanned! {span=>
            #lints
            if let ::core::option::Option::Some(__value) =
                __autotune_offer(#instance, #(#place,)* || __autotune_done({ #written }))
            {
                break #label __value;
            }
        };
        // The edition of the braces decides when the statement's temporaries are dropped.
        let mut block = Group::new(Delimiter::Brace, quote!(#offer #inner));
        block.set_span(first);
        Expr::Verbatim(quote_spanned!(span=> #label: #block))
    }

    /// The expression of a statement.
    fn whole(&mut self, expr: &mut Expr) {
        if let Expr::Return(syn::ExprReturn { expr: Some(value), .. }) = expr {
            return self.whole(value);
        } else if !is_candidate(expr) {
            return self.visit_expr_mut(expr);
        }
        let mut inner = expr.clone();
        *expr = self.region(&[Stmt::Expr(expr.clone(), None)], |this| {
            this.visit_expr_mut(&mut inner);
            inner.to_token_stream()
        });
    }
}

impl VisitMut for Wrapper<'_> {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
    fn visit_type_mut(&mut self, _: &mut syn::Type) {}
    fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}
    fn visit_expr_const_mut(&mut self, _: &mut syn::ExprConst) {}
    fn visit_expr_async_mut(&mut self, _: &mut syn::ExprAsync) {}

    fn visit_expr_repeat_mut(&mut self, repeat: &mut syn::ExprRepeat) {
        self.visit_expr_mut(&mut repeat.expr);
    }

    fn visit_expr_closure_mut(&mut self, closure: &mut syn::ExprClosure) {
        let outer = std::mem::replace(&mut self.is_in_closure, true);
        // A closure that names its result's type must have a block.
        match &mut *closure.body {
            Expr::Block(body) => self.visit_block_mut(&mut body.block),
            body => self.whole(body),
        }
        self.is_in_closure = outer;
    }

    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        match statement {
            Stmt::Expr(expr, _) => self.whole(expr),
            // A `ref` would bind to a copy of the place, and `else` cannot follow a brace.
            Stmt::Local(syn::Local { pat, init: Some(syn::LocalInit { expr, diverge: None, .. }), .. })
                if !mentions(&*pat, &|word| word == "ref") =>
            {
                self.whole(expr)
            }
            _ => visit_mut::visit_stmt_mut(self, statement),
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        let is_nest = |statement: &Stmt| matches!(statement, Stmt::Expr(expr, _) if is_candidate(expr) && !matches!(expr, Expr::Return(_)));
        let mut statements = Vec::new();
        for run in block.stmts.chunk_by_mut(|a, b| is_nest(a) && is_nest(b)) {
            if let [statement] = run {
                self.visit_stmt_mut(statement);
                statements.push(statement.clone());
                continue;
            }
            let written = run.to_vec();
            let wrapped = self.region(&written, |this| {
                run.iter_mut().for_each(|statement| this.visit_stmt_mut(statement));
                quote!(#(#run)*)
            });
            statements.push(Stmt::Expr(wrapped, None));
        }
        block.stmts = statements;
    }
}

/// `body` with each candidate that `is_wanted` offered to the items of [`super::probe_items`] or their kin.
pub fn with_regions(body: &Block, is_wanted: &dyn Fn(&Candidate) -> bool) -> Block {
    let mut body = body.clone();
    Wrapper { is_wanted, found: 0, parent: None, is_in_closure: false }.visit_block_mut(&mut body);
    body
}

/// Whether any statement of `body` has a loop.
pub fn has_loops(body: &Block) -> bool {
    let mut survey = Survey::default();
    survey.visit_block(body);
    survey.has_loop
}
