//! Changes tokens, mostly to others of their kind, so that much of what comes out still parses.

use fastrand::Rng;
use proc_macro2::{Group, TokenStream, TokenTree};

#[rustfmt::skip]
const LITERALS: [&str; 24] = [
    "0", "1", "2", "7", "64", "255u8", "(-1)", "65536", "4294967296", "9223372036854775807", "18446744073709551615",
    "340282366920938463463374607431768211456", "usize::MAX", "i64::MIN", "(1 << 62)", "(1 << 200)", "(1 / 0)", "(0 - 1)",
    "0.0", "1e999", "true", "\"é\"", "\"\"", "'x'",
];
const OPERATORS: [&str; 16] = ["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "<", "==", "&&", "..", "..=", "!"];

/// All tokens at any depth, with groups both whole and opened.
pub fn parts(tokens: TokenStream) -> Vec<TokenTree> {
    let with_inner = |token: TokenTree| {
        let inner = if let TokenTree::Group(group) = &token { parts(group.stream()) } else { Vec::new() };
        [token].into_iter().chain(inner)
    };
    tokens.into_iter().flat_map(with_inner).collect()
}

/// `tokens` after up to three changes. New parts come from themselves, or from `donors`.
pub fn mutated(mut tokens: TokenStream, donors: &[TokenTree], rng: &mut Rng) -> TokenStream {
    for _ in 0..[1, 1, 2, 3][rng.usize(..4)] {
        let own = parts(tokens.clone());
        let (mut place, donors) =
            (rng.usize(..own.len().max(1)) as isize, if rng.u8(..4) == 0 { donors } else { &own });
        tokens = changed_at(tokens, &mut place, &mut |token| replacement(token, donors, rng));
    }
    tokens
}

/// `place` counts down in the order of [`parts`].
fn changed_at(tokens: TokenStream, place: &mut isize, change: &mut dyn FnMut(TokenTree) -> TokenStream) -> TokenStream {
    let visit = |token| {
        *place -= 1;
        match token {
            token if *place == -1 => change(token),
            TokenTree::Group(group) => {
                TokenTree::from(Group::new(group.delimiter(), changed_at(group.stream(), place, change))).into()
            }
            token => token.into(),
        }
    };
    tokens.into_iter().map(visit).collect()
}

fn replacement(token: TokenTree, donors: &[TokenTree], rng: &mut Rng) -> TokenStream {
    let one_of = |texts: &[&str], rng: &mut Rng| texts[rng.usize(..texts.len())].parse::<TokenStream>().unwrap();
    let is_alike = |other: &&TokenTree| match (&token, other) {
        (TokenTree::Group(a), TokenTree::Group(b)) => a.delimiter() == b.delimiter(),
        _ => std::mem::discriminant(&token) == std::mem::discriminant(other),
    };
    let alike = rng.choice(donors.iter().filter(is_alike).collect::<Vec<_>>());
    let (literal, operator) = (one_of(&LITERALS, rng), one_of(&OPERATORS, rng));
    match (&token, rng.u8(..10)) {
        (_, 0) => TokenStream::new(),
        (_, 1) => rng.choice(donors).cloned().into_iter().collect(),
        (TokenTree::Punct(_), _) => operator,
        (TokenTree::Literal(_), 2..7) | (TokenTree::Ident(_), 2) => literal,
        (TokenTree::Group(group), 2 | 3) => {
            TokenTree::from(Group::new(group.delimiter(), [group.stream(), group.stream()].into_iter().collect()))
                .into()
        }
        (TokenTree::Ident(_) | TokenTree::Literal(_), 3..5 | 7) => quote::quote!((#token #operator #literal)),
        (TokenTree::Ident(_), 5) => quote::quote!((#token #operator #alike)),
        _ => quote::quote!(#alike),
    }
}
