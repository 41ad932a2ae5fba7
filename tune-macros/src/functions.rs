//! Functions made from a kernel's: those of `original = name` and `schedule = name`, and those beside an error.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::quote;
use syn::{FnArg, ItemFn, Pat, Stmt, parse_quote};
use tune_base::AS_WRITTEN;
use tune_syntax::{Kernel, mentions, name_after};

use crate::prepared::{self, PanelCode};

pub fn verbatim(statements: TokenStream) -> Stmt {
    Stmt::Item(syn::Item::Verbatim(statements))
}

pub fn with_body(function: &ItemFn, statements: TokenStream) -> ItemFn {
    let mut copy = function.clone();
    copy.block.stmts = vec![verbatim(statements)];
    copy
}

/// A copy under another name, without the attributes that only one function can have.
pub fn renamed(function: &ItemFn, name: Ident, summary: &str) -> ItemFn {
    let mut copy = function.clone();
    let shared = ["allow", "warn", "deny", "forbid", "cfg", "inline", "target_feature"];
    copy.attrs.retain(|attribute| shared.iter().any(|name| attribute.path().is_ident(name)));
    copy.attrs.splice(0..0, [parse_quote!(#[doc = #summary]), parse_quote!(#[allow(dead_code)])]);
    copy.sig.ident = name;
    copy
}

pub fn original(function: &ItemFn, name: Ident) -> ItemFn {
    renamed(function, name, &format!("`{}` as written, untuned.", function.sig.ident))
}

/// `words` returns early if baked code would run.
pub fn schedule(function: &ItemFn, name: Ident, words: TokenStream) -> ItemFn {
    let summary = format!("Says in words how `{}` would run with these arguments on this CPU.", function.sig.ident);
    let mut copy = renamed(function, name, &summary);
    let patterns = function.sig.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(typed) => Some(&*typed.pat),
        FnArg::Receiver(_) => None,
    });
    let names = patterns.filter_map(|pattern| if let Pat::Ident(named) = pattern { Some(&named.ident) } else { None });
    copy.attrs.push(parse_quote!(#[allow(unused_mut)]));
    copy.sig.output = parse_quote!(-> &'static str);
    *copy.block = parse_quote!({ #(let _ = &#names;)* });
    copy.block.stmts.extend([verbatim(words), Stmt::Expr(parse_quote!(#AS_WRITTEN), None)]);
    copy
}

/// The kernel and its siblings, which stay so that an error is the only one and the editor keeps working.
pub fn beside_error(arguments: &TokenStream, item: TokenStream) -> TokenStream {
    let item = stand_in(item, mentions(arguments, &|word| word == "knobs"));
    let Ok(Kernel { function, .. }) = Kernel::parse(quote!(), item.clone()) else { return item };
    let original = name_after("original", arguments.clone()).map(|name| original(&function, name));
    let schedule = name_after("schedule", arguments.clone()).map(|name| schedule(&function, name, quote!()));
    let option = Vec::from_iter(arguments.clone().into_iter().skip_while(|it| it.to_string() != "prepare").take(2));
    let kernel = Kernel::parse(quote!(#(#option)*), item.clone()).ok();
    let prepared = kernel.map(|kernel| prepared::expand(&kernel, PanelCode::default()));
    quote!(#item #original #schedule #prepared)
}

/// A body would lack its knobs, and a C kernel has none: either would add errors.
fn stand_in(item: TokenStream, has_knobs: bool) -> TokenStream {
    let mut tokens: Vec<_> = item.clone().into_iter().collect();
    let is_bodiless = matches!(tokens.pop(), Some(TokenTree::Punct(_)));
    let hollow = quote!(#[allow(warnings)] #(#tokens)* { loop {} });
    if (has_knobs || is_bodiless) && syn::parse2::<ItemFn>(hollow.clone()).is_ok() { hollow } else { item }
}
