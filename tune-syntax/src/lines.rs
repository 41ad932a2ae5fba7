//! Prints tokens on the lines on which they were written, so that rustc's positions lead back to the source.

use proc_macro2::{Delimiter, Spacing, Span, TokenStream, TokenTree};
use quote::ToTokens;

struct Printer {
    text: String,
    line: usize,
}

impl Printer {
    fn word(&mut self, word: &str, span: Span) {
        let line = span.start().line.max(self.line);
        self.text += &"\n".repeat(line - self.line);
        self.text += word;
        self.line = line + word.matches('\n').count();
    }

    fn stream(&mut self, tokens: TokenStream) {
        for token in tokens {
            match &token {
                TokenTree::Group(group) => {
                    let [open, close] = match group.delimiter() {
                        Delimiter::Brace => ["{", "}"],
                        Delimiter::Bracket => ["[", "]"],
                        Delimiter::Parenthesis | Delimiter::None => ["(", ")"],
                    };
                    self.word(open, group.span_open());
                    self.stream(group.stream());
                    self.word(close, group.span_close());
                }
                TokenTree::Punct(mark) if mark.spacing() == Spacing::Joint => self.word(&mark.to_string(), mark.span()),
                _ => self.word(&format!("{token} "), token.span()),
            }
        }
    }
}

/// The text, and the line at which it starts.
pub fn with_lines(tokens: impl ToTokens) -> (String, usize) {
    let tokens = tokens.into_token_stream();
    let line = tokens.clone().into_iter().next().map_or(1, |first| first.span().start().line);
    let mut printer = Printer { text: String::new(), line };
    printer.stream(tokens);
    (printer.text, line)
}

#[test]
fn tokens_keep_their_lines() {
    let tokens: TokenStream = "\n\nfn a<'b>() { // Why.\n  \"x\ny\";\n\n  1..=2 }".parse().unwrap();
    assert_eq!(with_lines(tokens), ("fn a <'b > (){\n\"x\ny\" ; \n\n1 ..= 2 }".to_owned(), 3));
}
