//! The placeholders, paths and attributes that all generated code shares.

use crate::RUNTIME;
use proc_macro2::TokenStream;
use quote::quote;

/// Stands for the statements of the body.
pub const BODY: &str = "__AUTOTUNE_BODY";
/// Stands for those statements with [`RECEIVER`] for `self`.
pub const RENAMED_BODY: &str = "__AUTOTUNE_RENAMED_BODY";
pub const RECEIVER: &str = "__autotune_self";
/// With a case's number, stands for the expression that it gives for `self`.
pub const EXAMPLE: &str = "__AUTOTUNE_EXAMPLE_";

/// What the harness of a CUDA kernel calls in its place.
pub const HOST_FUNCTION: &str = "__autotune_on_host";

/// The default's copy of the body is the one that is linted. In others, a branch that a knob rules out may overflow.
pub fn unlinted() -> TokenStream {
    quote!(#[allow(warnings, unconditional_panic, arithmetic_overflow, overflowing_literals, clippy::all)])
}

pub fn runtime() -> TokenStream {
    RUNTIME.parse().expect("a path")
}

/// `tokens` as text, in which the macro can find the runtime's path by its spelling.
pub fn text(tokens: TokenStream) -> String {
    tokens.to_string().replace(&runtime().to_string(), RUNTIME)
}
