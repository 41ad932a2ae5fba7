//! A C kernel's file and the package's headers that it includes, without comments or layout.

use std::collections::BTreeSet;
use std::path::Path;

use tune_core::{Error, Result};
use tune_driver::Settings;

use crate::cargo::Cargo;

/// Every `#include` counts, whatever `#if` it stands in. Headers that only the compiler can find do not.
pub(super) fn texts(cargo: &Cargo, file: &str, settings: &Settings) -> Result<Vec<String>> {
    let package = &cargo.package;
    let flagged = settings.c_flags.iter().filter_map(|flag| flag.strip_prefix("-I")).map(Path::new);
    let folders: Vec<_> = settings.c_include.iter().map(|it| &**it).chain(flagged).map(|it| package.join(it)).collect();
    let (mut open, mut seen, mut texts) = (vec![package.join(file)], BTreeSet::new(), Vec::new());
    while let Some(path) = open.pop() {
        let unreadable = |cause| {
            Error::new(format!("cannot read `{}`: {cause}; the path starts at Cargo.toml's folder", path.display()))
        };
        if !seen.insert(path.canonicalize().map_err(unreadable)?) {
            continue;
        }
        cargo.watch(&path);
        let text = essence(&String::from_utf8_lossy(&std::fs::read(&path).map_err(unreadable)?));
        for name in text.lines().filter_map(|line| line.strip_prefix("#include")?.split(['"', '<', '>']).nth(1)) {
            let mut places =
                path.parent().into_iter().chain(folders.iter().map(|it| &**it)).map(|folder| folder.join(name));
            open.extend(places.find(|place| place.is_file()));
        }
        texts.push(text);
    }
    Ok(texts)
}

/// The text with a line for each directive, and spaces only where they may matter.
fn essence(source: &str) -> String {
    let source = source.replace('\r', "").replace("\\\n", "");
    let (mut rest, mut text, mut in_directive, mut has_gap) = (&*source, String::new(), false, false);
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '/' if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            '/' if rest.starts_with("/*") => rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
            '"' | '\'' => quoted_length(rest),
            _ => first.len_utf8(),
        };
        let piece = rest.split_at(length).0;
        rest = &rest[length..];
        if (first == '\n' && in_directive) || (first == '#' && !in_directive) {
            text.push('\n');
            in_directive = !in_directive;
        }
        let is_gap = first.is_whitespace() || (first == '/' && length > 1);
        if !is_gap {
            // `#define F (x)` is not `#define F(x)`, nor `- -` `--`.
            let would_join = (text.ends_with(is_word) && (is_word(first) || (in_directive && first == '(')))
                || (text.ends_with(first) && "+-&".contains(first));
            text.extend((has_gap && would_join).then_some(' '));
            text.push_str(piece);
        }
        has_gap = is_gap;
    }
    text
}

/// Up to the closing quote, or the end of the line.
fn quoted_length(text: &str) -> usize {
    let mut is_escaped = false;
    for (at, letter) in text.char_indices().skip(1) {
        if letter == '\n' || (!is_escaped && text.starts_with(letter)) {
            return at + usize::from(letter != '\n');
        }
        is_escaped = !is_escaped && letter == '\\';
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::essence;

    #[test]
    fn comments_and_layout_do_not_count() {
        let plain = "#include \"a.h\"\nint f(int x){return x+'/'*\"// \\\" s\"[0];}";
        let dressed =
            "/* Why. */\n#  include  \"a.h\" // Too.\r\n\nint f( int x )\n{\n  return x + '/' * \"// \\\" s\"[0];\n}\n";
        assert_eq!(essence(plain), essence(dressed));
        assert_ne!(essence("#define F(x) 1"), essence("#define F (x) 1"));
        assert_ne!(essence("\"a b\""), essence("\"a  b\""));
    }
}
