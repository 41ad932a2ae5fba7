//! The functions that `original = name` and `schedule = name` put beside a kernel.

use proc_macro2::{Ident, TokenStream};
use syn::{FnArg, ItemFn, Pat, parse_quote};
use tune_loops::AS_WRITTEN;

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
    copy.sig.output = parse_quote!(-> &'static str);
    *copy.block = parse_quote!({ #(let _ = &#names;)* });
    copy.block
        .stmts
        .extend([syn::Stmt::Item(syn::Item::Verbatim(words)), syn::Stmt::Expr(parse_quote!(#AS_WRITTEN), None)]);
    copy
}
