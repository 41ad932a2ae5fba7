//! Cuts one line of LLVM IR into tokens.

/// The deepest nesting of brackets in a line. The parsers recurse once for each level.
const MAX_NESTING: usize = 32;

/// A cursor over words, names, strings and single marks. Names and strings keep their sigils and quotes.
#[derive(Clone)]
pub struct Tokens<'a> {
    tokens: Vec<&'a str>,
    next: usize,
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"%@!#_.$+-".contains(&byte)
}

impl<'a> Tokens<'a> {
    /// A line that nests too deeply has no tokens.
    pub fn new(line: &'a str) -> Self {
        let (bytes, mut tokens, mut at, mut depth) = (line.as_bytes(), Vec::new(), 0, 0usize);
        while at < bytes.len() && bytes[at] != b';' {
            let start = at;
            while at < bytes.len() && is_word(bytes[at]) {
                at += 1;
            }
            if bytes.get(at) == Some(&b'"') {
                at = line[at + 1..].find('"').map_or(bytes.len(), |length| at + length + 2);
            } else if at == start {
                at += 1;
                match bytes[start] {
                    b'(' | b'[' | b'{' | b'<' if depth == MAX_NESTING => return Self { tokens: Vec::new(), next: 0 },
                    b'(' | b'[' | b'{' | b'<' => depth += 1,
                    b')' | b']' | b'}' | b'>' => depth = depth.saturating_sub(1),
                    space if space.is_ascii_whitespace() => continue,
                    _ => {}
                }
            }
            tokens.push(&line[start..at]);
        }
        Self { tokens, next: 0 }
    }

    /// Empty at the end of the line.
    pub fn peek(&self) -> &'a str {
        self.ahead(0)
    }

    pub fn ahead(&self, distance: usize) -> &'a str {
        self.tokens.get(self.next + distance).copied().unwrap_or("")
    }

    pub fn take(&mut self) -> Option<&'a str> {
        self.next += 1;
        self.tokens.get(self.next - 1).copied()
    }

    /// Takes the next token if it is `token`.
    pub fn eat(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        self.next += usize::from(is_next);
        is_next
    }

    pub fn expect(&mut self, token: &str) -> Option<()> {
        self.eat(token).then_some(())
    }

    /// Takes one token, or a bracket with all that it holds.
    pub fn skip(&mut self) -> Option<()> {
        let mut depth = 0;
        loop {
            match self.take()? {
                "(" | "[" | "{" | "<" => depth += 1,
                ")" | "]" | "}" | ">" => depth -= 1,
                _ => {}
            }
            if depth <= 0 {
                return Some(());
            }
        }
    }

    /// Items with commas between them, up to and including `close`.
    pub fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            self.eat(",");
        }
        Some(items)
    }

    /// The token after the first `token` of the line.
    pub fn after(&self, token: &str) -> Option<&'a str> {
        self.tokens.iter().skip_while(|known| **known != token).nth(1).copied()
    }
}

/// The bytes between the quotes of a string, or those of a name without its sigil.
pub fn unescape(token: &str) -> Option<Vec<u8>> {
    let Some((_, quoted)) = token.split_once('"') else { return Some(token.get(1..)?.into()) };
    let (mut rest, mut bytes) = (quoted.strip_suffix('"')?.as_bytes(), Vec::new());
    loop {
        rest = match rest {
            [] => return Some(bytes),
            [b'\\', b'\\', rest @ ..] => {
                bytes.push(b'\\');
                rest
            }
            [b'\\', high, low, rest @ ..] => {
                bytes.push((char::from(*high).to_digit(16)? * 16 + char::from(*low).to_digit(16)?) as u8);
                rest
            }
            [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
        };
    }
}

pub fn text(token: &str) -> String {
    String::from_utf8_lossy(&unescape(token).unwrap_or_default()).into_owned()
}
