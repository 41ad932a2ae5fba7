//! The names that tokens mention. Working on tokens and not on syntax sees into macros' arguments too.

use std::collections::BTreeSet;

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};

#[derive(Default)]
pub(super) struct Mentions {
    pub paths: BTreeSet<Vec<String>>,
    /// Words after `.` or `::`.
    pub members: BTreeSet<String>,
    pub features: BTreeSet<String>,
    /// The strings inside each `include!`, `include_str!` and `include_bytes!`.
    pub included: Vec<Vec<String>>,
    /// Words on their own, and the names of variables, which those may be.
    bare: BTreeSet<String>,
    variables: BTreeSet<String>,
}

fn string(token: &TokenTree) -> Option<String> {
    let TokenTree::Literal(literal) = token else { return None };
    if let syn::Lit::Str(text) = syn::Lit::new(literal.clone()) { Some(text.value()) } else { None }
}

fn strings(tokens: TokenStream) -> Vec<String> {
    let within = |token| {
        if let TokenTree::Group(group) = token { strings(group.stream()) } else { Vec::from_iter(string(&token)) }
    };
    tokens.into_iter().flat_map(within).collect()
}

impl Mentions {
    pub fn of(tokens: TokenStream) -> Self {
        let mut all = Self::default();
        all.read(tokens);
        let is_variable = |word: &String| all.variables.contains(word) && !word.starts_with(char::is_uppercase);
        let items: Vec<_> = all.bare.iter().filter(|word| !is_variable(word)).map(|word| vec![word.clone()]).collect();
        all.paths.extend(items);
        all
    }

    fn read(&mut self, tokens: TokenStream) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let mark = |at: usize| if let Some(TokenTree::Punct(mark)) = tokens.get(at) { mark.as_char() } else { ' ' };
        let word = |at: usize| match tokens.get(at) {
            Some(TokenTree::Ident(word)) => Some(word.to_string().trim_start_matches("r#").to_owned()),
            _ => None,
        };
        let is_separator = |at: usize| {
            matches!(tokens.get(at), Some(TokenTree::Punct(it)) if it.as_char() == ':' && it.spacing() == Spacing::Joint)
                && mark(at + 1) == ':'
        };
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let (before, start) = (at.wrapping_sub(1), at);
            at += 1;
            let Some(first) = word(start) else {
                match token {
                    TokenTree::Group(group) if mark(before) == '#' && group.stream().to_string().starts_with("doc") => {
                    }
                    TokenTree::Group(group) => self.read(group.stream()),
                    _ => self.read_format(&string(token).unwrap_or_default()),
                }
                continue;
            };
            let mut path = vec![first.clone()];
            while is_separator(at)
                && let Some(next) = word(at + 2)
            {
                self.members.insert(next.clone());
                path.push(next);
                at += 3;
            }
            let is_called =
                matches!(tokens.get(at), Some(TokenTree::Group(it)) if it.delimiter() == Delimiter::Parenthesis);
            let is_member = mark(before) == '.' && mark(start.wrapping_sub(2)) != '.';
            let previous = word(before).unwrap_or_default();
            match tokens.get(at + 1) {
                Some(TokenTree::Group(group)) if mark(at) == '!' && first.starts_with("include") => {
                    self.included.push(strings(group.stream()))
                }
                Some(value) if mark(at) == '=' && first == "feature" => self.features.extend(string(value)),
                _ => {}
            }
            if is_member || (is_separator(start.wrapping_sub(2)) && mark(start.wrapping_sub(3)) == '>') {
                if !is_member || is_called || is_separator(at) {
                    self.members.insert(first);
                }
            } else if previous == "fn" {
                // A definition's own name is no use of another of that name.
            } else if path.len() > 1 || is_called || is_separator(at) || mark(at) == '!' {
                self.paths.insert(path);
            } else if ["let", "for"].contains(&&*previous)
                || mark(at) == ':'
                || word(start.wrapping_sub(2)).is_some_and(|it| it == "let")
            {
                self.variables.insert(first.clone());
                self.bare.insert(first);
            } else {
                self.bare.insert(first);
            }
        }
    }

    /// `"{LIMIT}"` names a constant, and may call a `fmt`.
    fn read_format(&mut self, text: &str) {
        for rest in text.split('{').skip(1) {
            self.members.insert("fmt".into());
            self.bare.extend(rest.split(['}', ':']).next().filter(|name| !name.is_empty()).map(str::to_owned));
        }
    }
}
