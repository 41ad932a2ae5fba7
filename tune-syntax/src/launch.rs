//! `block(…)`, `grid(…)` and `shared_bytes(…)`: how a CUDA kernel is launched.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Ident, Token, parenthesized};

/// Expressions over knobs and arguments. An option that is not given has none.
#[derive(Clone, Default)]
pub struct Launch {
    pub block: Vec<Expr>,
    pub grid: Vec<Expr>,
    pub shared_bytes: Vec<Expr>,
}

impl Launch {
    pub(crate) const OPTIONS: [&str; 3] = ["block", "grid", "shared_bytes"];

    /// `option` is one of [`Self::OPTIONS`], and parentheses follow.
    pub(crate) fn parse_option(&mut self, option: &Ident, input: ParseStream<'_>) -> syn::Result<()> {
        let (slot, most, example) = match option.to_string().as_str() {
            "block" => (&mut self.block, 3, "one to three extents: `block(32, ROWS)`"),
            "grid" => (&mut self.grid, 3, "one to three extents: `grid(n.div_ceil(BLOCK))`"),
            _ => (&mut self.shared_bytes, 1, "one number: `shared_bytes(4 * BLOCK)`"),
        };
        let list;
        parenthesized!(list in input);
        slot.extend(list.parse_terminated(Expr::parse, Token![,])?);
        let is_counted = (1..=most).contains(&slot.len());
        is_counted.then_some(()).ok_or_else(|| Error::new(option.span(), format!("`{option}` takes {example}")))
    }
}

/// All its expressions, for keys and for finding what they name.
impl ToTokens for Launch {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { block, grid, shared_bytes } = self;
        tokens.extend(quote!((#(#block),*); (#(#grid),*); (#(#shared_bytes)*)));
    }
}
