//! The name under which the package depends on `autotune`.
//!
//! A TOML parser would add a fifth to what every build compiles, so this reads only the keys of a manifest, which Cargo
//! has already found valid.

use std::path::PathBuf;

use tune_syntax::RUNTIME;

const PACKAGE: &str = "autotune";

/// As Rust spells it.
pub fn name() -> String {
    let folder = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    // A rename that is inherited stands in the workspace's manifest.
    let mut manifests = folder.ancestors().filter_map(|folder| std::fs::read_to_string(folder.join("Cargo.toml")).ok());
    manifests.find_map(|text| name_in(&text).map(|name| name.replace('-', "_"))).unwrap_or_else(|| PACKAGE.to_owned())
}

pub fn runtime() -> syn::Path {
    syn::parse_str(&RUNTIME.replacen(PACKAGE, &name(), 1)).expect("a dependency's name is an identifier")
}

fn name_in(manifest: &str) -> Option<&str> {
    let mut entries = entries(manifest).into_iter();
    entries.find_map(|(key, value)| {
        let mut key = &key[..];
        if let ["target", _, rest @ ..] | ["workspace", rest @ ..] = key {
            key = rest;
        }
        match *key {
            ["dependencies" | "dev-dependencies", name, "package"] if value == PACKAGE => Some(name),
            ["dependencies" | "dev-dependencies", PACKAGE, ..] => Some(PACKAGE),
            _ => None,
        }
    })
}

/// Each value outside arrays, with its whole key.
fn entries(manifest: &str) -> Vec<(Vec<&str>, &str)> {
    // The key so far, and how much of it names the table and each inline table that is open.
    let (mut key, mut tables, mut all) = (Vec::new(), vec![0], Vec::new());
    let mut tokens = tokens(manifest).into_iter();
    while let Some(token) = tokens.next() {
        match token {
            Token::Word(word) => key.push(word),
            Token::Sign('[') => {
                key = Vec::from_iter(
                    tokens.by_ref().take_while(|token| *token != Token::Sign(']')).flat_map(Token::word),
                );
                tables = vec![key.len()];
            }
            Token::Sign('=') => {
                match tokens.next() {
                    Some(Token::Word(value)) => all.push((key.clone(), value)),
                    Some(Token::Sign('{')) => tables.push(key.len()),
                    _ => skip_array(&mut tokens),
                }
                key.truncate(tables[tables.len() - 1]);
            }
            Token::Sign(sign @ ('}' | '\n' | ',')) => {
                tables.truncate((tables.len() - usize::from(sign == '}')).max(1));
                key.truncate(tables[tables.len() - 1]);
            }
            Token::Sign(_) => {}
        }
    }
    all
}

/// Its first bracket has been read.
fn skip_array<'a>(tokens: &mut impl Iterator<Item = Token<'a>>) {
    let mut depth = 1;
    while depth > 0 {
        match tokens.next() {
            Some(Token::Sign('[')) => depth += 1,
            Some(Token::Sign(']')) | None => depth -= 1,
            _ => {}
        }
    }
}

#[derive(PartialEq)]
enum Token<'a> {
    /// A bare word, or a string without its quotes.
    Word(&'a str),
    Sign(char),
}

impl<'a> Token<'a> {
    fn word(self) -> Option<&'a str> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }
}

fn tokens(mut text: &str) -> Vec<Token<'_>> {
    let (mut all, is_bare) = (Vec::new(), |letter: char| letter.is_alphanumeric() || "-_".contains(letter));
    while let Some(first) = text.chars().next() {
        let mut length = first.len_utf8();
        if let Some(quote) = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| text.starts_with(quote)) {
            let end = string_end(text, quote);
            all.push(Token::Word(&text[quote.len()..end]));
            // A long string may end with quotes of its own.
            length = text.len() - text[end..].trim_start_matches(first).len();
        } else if first == '#' {
            length = text.find('\n').unwrap_or(text.len());
        } else if is_bare(first) {
            length = text.len() - text.trim_start_matches(is_bare).len();
            all.push(Token::Word(&text[..length]));
        } else if "[]{}=,\n".contains(first) {
            all.push(Token::Sign(first));
        }
        text = &text[length..];
    }
    all
}

/// Where the string closes that `text` starts with.
fn string_end(text: &str, quote: &str) -> usize {
    let mut letters = text.char_indices().skip(quote.len());
    while let Some((at, letter)) = letters.next() {
        if text[at..].starts_with(quote) {
            return at;
        } else if letter == '\\' && quote.starts_with('"') {
            letters.next();
        }
    }
    text.len()
}

#[test]
fn a_rename_is_found_in_each_spelling() {
    let noise = "\u{feff}[package]\r\ndescription = \"\"\"a \\\"\n[dependencies]\nx.package = 'autotune'\"\"\"\"\n\
                 keywords = [\n[\"]\"], # [\n]\nn = 1.5\n[[bin]]\nname = ''\n[build-dependencies]\nb.package = 'autotune'\n";
    let spellings = [
        "[dependencies]\n# old = { package = \"autotune\" }\nfast-er = { features = [\"a\"], package = \"autotune\" }",
        "[dependencies.\"fast-er\"]\r\nversion = \"1\" # it's\r\npackage='autotune'\r\n",
        "[dev-dependencies]\nother = { version = \"1\" }\nfast-er.package = \"autotune\"",
        "[target.'cfg(unix)'.dependencies]\nfast-er = {\n  path = 'a\\',\n  package = \"autotune\",\n}",
        "[workspace]\ndependencies = { other = {}, fast-er = { package = \"autotune\" } }",
    ];
    assert_eq!(spellings.map(|text| name_in(&format!("{noise}{text}")) == Some("fast-er")), [true; 5]);
    assert_eq!([noise, "[dependencies]\nautotune = '1'"].map(name_in), [None, Some("autotune")]);
}
