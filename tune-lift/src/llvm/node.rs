//! One node of debug information.

use super::tokens::{Tokens, text};

/// A node such as `!DIBasicType(name: "u8", size: 8)`. Of each field it keeps the last token.
pub struct Node<'a> {
    pub kind: &'a str,
    fields: Vec<(&'a str, &'a str)>,
}

pub(super) fn reference(token: &str) -> Option<u32> {
    token.strip_prefix('!')?.parse().ok()
}

impl<'a> Node<'a> {
    pub(super) fn parse(source: &'a str) -> Option<Self> {
        let mut tokens = Tokens::new(source);
        tokens.eat("distinct");
        let kind = tokens.take()?.strip_prefix('!')?;
        tokens.expect("(")?;
        let field = |tokens: &mut Tokens<'a>| {
            let (name, mut value) = (tokens.take()?, "");
            while ![",", ")"].contains(&tokens.peek()) {
                value = tokens.peek();
                tokens.skip()?;
            }
            Some((name, value))
        };
        Some(Self { kind, fields: tokens.list(")", field)? })
    }

    /// The token of a field, which is empty if there is no such field.
    pub fn word(&self, field: &str) -> &'a str {
        self.fields.iter().find(|(name, _)| *name == field).map_or("", |(_, value)| value)
    }

    pub fn text(&self, field: &str) -> String {
        text(self.word(field))
    }

    pub fn number(&self, field: &str) -> Option<i128> {
        self.word(field).parse().ok()
    }

    pub fn reference(&self, field: &str) -> Option<u32> {
        reference(self.word(field))
    }
}
