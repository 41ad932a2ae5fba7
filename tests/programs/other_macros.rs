//! Macros of a crate that knows nothing of `autotune`.

use proc_macro::{Delimiter, Group, Literal, TokenStream, TokenTree};

/// Counts the calls of a function in `CALLS`.
#[proc_macro_attribute]
pub fn counted(_: TokenStream, function: TokenStream) -> TokenStream {
    let mut tokens = Vec::from_iter(function);
    let mut body: TokenStream = "CALLS.fetch_add(1, Ordering::Relaxed);".parse().unwrap();
    body.extend(tokens.pop());
    tokens.into_iter().chain([Group::new(Delimiter::Brace, body).into()]).collect()
}

/// Another number in each compilation.
#[proc_macro]
pub fn secret(_: TokenStream) -> TokenStream {
    TokenTree::from(Literal::u32_suffixed(std::process::id())).into()
}
