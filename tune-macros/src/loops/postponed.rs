//! A loop kernel is expanded after its other attributes, since generated code must stand for the final body.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use tune_syntax::Kernel;

use crate::dependency;

/// The function with this attribute last. Its arguments start with `@` and the function as it is now.
pub fn again(arguments: &TokenStream, kernel: &Kernel) -> TokenStream {
    let (package, first) = (dependency::runtime().segments[0].clone(), &kernel.function);
    let mut function = first.clone();
    function.attrs.push(syn::parse_quote!(#[::#package::autotune(@ { #first } #arguments)]));
    quote!(#function)
}

/// The function that [`again`] put among the arguments, and the user's own.
pub fn split(arguments: TokenStream) -> (Option<TokenStream>, TokenStream) {
    let mut tokens = arguments.clone().into_iter();
    match (tokens.next(), tokens.next()) {
        (Some(TokenTree::Punct(mark)), Some(TokenTree::Group(first))) if mark.as_char() == '@' => {
            (Some(first.stream()), tokens.collect())
        }
        _ => (None, arguments),
    }
}
