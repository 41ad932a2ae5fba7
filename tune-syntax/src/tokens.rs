//! Tokens as data: one spelling for all layouts, and limits on size.

use proc_macro2::{Delimiter, Group, Ident, Spacing, TokenStream, TokenTree};
use quote::ToTokens;

/// The most tokens in a kernel.
const MAX_TOKENS: usize = 8192;
/// The deepest nesting of brackets in a kernel.
const MAX_NESTING: usize = 48;
/// The longest run of operators without a bracket or a statement's end. The parser nests once for each.
const MAX_OPERATORS: usize = 512;

/// The text of `tokens`, less all that rustfmt may change and less doc comments.
///
/// Unlike `to_string`, it is the same in a macro and in a build script.
pub fn spelling(tokens: impl ToTokens) -> String {
    let mut text = String::new();
    spell(tokens.into_token_stream(), &mut text);
    text
}

fn spell(tokens: TokenStream, text: &mut String) {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    for token in tokens {
        let TokenTree::Group(group) = token else {
            let word = token.to_string();
            if word == ";" && text.ends_with([';', '}']) {
                continue;
            }
            if text.ends_with(is_word) && word.starts_with(is_word) {
                text.push(' ');
            }
            text.push_str(&word);
            continue;
        };
        let (open, close) = match group.delimiter() {
            Delimiter::Parenthesis => ("(", ")"),
            Delimiter::Brace => ("{", "}"),
            Delimiter::Bracket => ("[", "]"),
            Delimiter::None => ("", ""),
        };
        let inner = spelling(group.stream());
        let mut members = group.stream().into_iter();
        let only_member = members.next().filter(|_| members.next().is_none());
        if open == "[" && inner.starts_with("doc=") && text.ends_with('#') {
            text.pop();
        } else if open == "(" && matches!(only_member, Some(TokenTree::Group(_))) && inner.starts_with('(') {
            text.push_str(&inner);
        } else {
            text.extend([open, inner.trim_end_matches([',', ';']), close]);
        }
    }
}

/// Whether any word of `tokens`, at any depth, passes `test`.
pub fn mentions(tokens: impl ToTokens, test: &dyn Fn(&str) -> bool) -> bool {
    tokens.into_token_stream().into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), test),
        TokenTree::Ident(word) => test(&word.to_string()),
        _ => false,
    })
}

/// Replaces words at any depth. `replacement` is told whether `::` follows, and is not asked about members of others.
pub fn substitute(tokens: impl ToTokens, replacement: &dyn Fn(&Ident, bool) -> Option<TokenStream>) -> TokenStream {
    let tokens: Vec<_> = tokens.into_token_stream().into_iter().collect();
    let mark = |at: usize| match tokens.get(at) {
        Some(TokenTree::Punct(mark)) => Some((mark.as_char(), mark.spacing())),
        _ => None,
    };
    let is_separator = |at: usize| mark(at) == Some((':', Spacing::Joint)) && matches!(mark(at + 1), Some((':', _)));
    let replace = |(at, token): (usize, &TokenTree)| match token {
        TokenTree::Group(group) => {
            let mut copy = Group::new(group.delimiter(), substitute(group.stream(), replacement));
            copy.set_span(group.span());
            copy.into_token_stream()
        }
        TokenTree::Ident(word) if at < 2 || !is_separator(at - 2) => {
            replacement(word, is_separator(at + 1)).unwrap_or_else(|| word.to_token_stream())
        }
        _ => token.to_token_stream(),
    };
    tokens.iter().enumerate().map(replace).collect()
}

/// Refuses a kernel that is too long or too deep, before anything recursive sees it.
pub(crate) fn check_size(tokens: TokenStream) -> syn::Result<()> {
    let (mut open, mut count) = (vec![(tokens.into_iter(), 0)], 0);
    while let Some((siblings, operators)) = open.last_mut() {
        let Some(token) = siblings.next() else {
            open.pop();
            continue;
        };
        count += 1;
        match &token {
            TokenTree::Punct(mark) if matches!(mark.as_char(), ';' | ',' | '#') => *operators = 0,
            TokenTree::Punct(_) => *operators += 1,
            TokenTree::Group(group) => open.push((group.stream().into_iter(), 0)),
            _ => {}
        }
        let refusal = if count > MAX_TOKENS {
            format!("this kernel is longer than the limit of {MAX_TOKENS} tokens; split it into several functions")
        } else if open.len() > MAX_NESTING {
            format!("brackets nest deeper than the limit of {MAX_NESTING} here; name the inner parts with `let`")
        } else if open.iter().map(|(_, operators)| operators).sum::<usize>() > MAX_OPERATORS {
            format!("this expression passes the limit of {MAX_OPERATORS} operators; name its parts with `let`")
        } else {
            continue;
        };
        return Err(syn::Error::new(token.span(), refusal));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(text: &str) -> TokenStream {
        text.parse().unwrap()
    }

    #[test]
    fn layout_does_not_change_the_spelling() {
        assert_eq!(
            spelling(tokens("random :: <f32> (\r\n 1 << 4 as usize, /* why */\n)")),
            "random::<f32>(1<<4 as usize)"
        );
        assert_eq!(spelling(tokens("{ /// Why.\n x = ((a + b)) * c;; return x; }")), "{x=(a+b)*c;return x}");
    }

    #[test]
    fn each_limit_is_named() {
        let refusal = |text: String| check_size(tokens(&text)).unwrap_err().to_string();
        assert!(refusal("a;".repeat(MAX_TOKENS)).contains("8192 tokens"));
        assert!(refusal("(".repeat(60) + &")".repeat(60)).contains("nest deeper"));
        assert!(refusal("a+".repeat(600)).contains("512 operators"));
        assert!(check_size(tokens(&"a + b * (c - d);".repeat(500))).is_ok());
    }
}
