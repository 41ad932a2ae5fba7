//! A C or CUDA kernel's file, and the package's headers that it includes.

use std::path::{Path, PathBuf};

use tune_core::{Error, Result};

use crate::cargo::Cargo;

pub(super) struct CSource {
    /// The canonical path.
    path: PathBuf,
    text: String,
    /// The text without comments or layout.
    pub stripped: String,
    /// Each header as it is named, and where it is.
    headers: Vec<(String, PathBuf)>,
}

/// The header that a line names, if it is an `#include`.
fn included(line: &str) -> Option<&str> {
    line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?.split(['"', '<', '>']).nth(1)
}

/// The file comes first. Every `#include` counts, whatever `#if` it stands in, unless only the compiler can find it.
pub(super) fn read(cargo: &Cargo, file: &str, folders: &[PathBuf], flags: &[String]) -> Result<Vec<CSource>> {
    let package = &cargo.package;
    let flagged = flags.iter().filter_map(|flag| flag.strip_prefix("-I")).map(Path::new);
    let folders: Vec<_> = folders.iter().map(|it| &**it).chain(flagged).map(|it| package.join(it)).collect();
    let (mut open, mut sources) = (vec![package.join(file)], Vec::<CSource>::new());
    while let Some(named) = open.pop() {
        let unreadable = |cause| {
            Error::new(format!("cannot read `{}`: {cause}; the path starts at Cargo.toml's folder", named.display()))
        };
        let path = named.canonicalize().map_err(unreadable)?;
        if sources.iter().any(|source| source.path == path) {
            continue;
        }
        cargo.watch(&named);
        let text = String::from_utf8_lossy(&std::fs::read(&path).map_err(unreadable)?).into_owned();
        let (stripped, mut headers) = (stripped(&text), Vec::new());
        for name in stripped.lines().filter_map(included) {
            let mut places =
                named.parent().into_iter().chain(folders.iter().map(|it| &**it)).map(|folder| folder.join(name));
            let found = places.find(|place| place.is_file());
            headers.extend(found.as_ref().and_then(|place| Some((name.to_owned(), place.canonicalize().ok()?))));
            open.extend(found);
        }
        sources.push(CSource { path, text, stripped, headers });
    }
    Ok(sources)
}

/// Each source's name and text. NVRTC finds a header in memory by its name alone, so each gets one that all use.
pub(super) fn for_nvrtc<'a>(cargo: &Cargo, sources: &'a [CSource]) -> impl Iterator<Item = (String, String)> + use<'a> {
    let package = cargo.package.canonicalize().unwrap_or_default();
    let name = move |path: &Path| {
        // Where a toolkit is installed must not show in the program.
        let number = sources.iter().position(|source| source.path == path).unwrap_or_default();
        let outside = Path::new(&format!("outside{number}")).join(path.file_name().unwrap_or_default());
        path.strip_prefix(&package).unwrap_or(&outside).to_string_lossy().replace('\\', "/")
    };
    sources.iter().map(move |source| {
        let renamed = |line: &str| match source.headers.iter().find(|(header, _)| included(line) == Some(header)) {
            Some((header, path)) => {
                let own = format!("\"{}\"", name(path));
                line.replacen(&format!("\"{header}\""), &own, 1).replacen(&format!("<{header}>"), &own, 1) + "\n"
            }
            None => format!("{line}\n"),
        };
        (name(&source.path), source.text.trim_start_matches('\u{feff}').lines().map(renamed).collect())
    })
}

/// The text with a line for each directive, and spaces only where they may matter.
fn stripped(source: &str) -> String {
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
            if has_gap && would_join {
                text.push(' ');
            }
            text.push_str(piece);
        }
        has_gap = is_gap;
    }
    text
}

/// The length of a literal, up to its closing quote or the end of the line.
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
    use super::stripped;

    #[test]
    fn comments_and_layout_do_not_count() {
        let plain = "#include \"a.h\"\nint f(int x){return x+'/'*\"// \\\" s\"[0];}";
        let dressed =
            "/* Why. */\n#  include  \"a.h\" // Too.\r\n\nint f( int x )\n{\n  return x + '/' * \"// \\\" s\"[0];\n}\n";
        assert_eq!(stripped(plain), stripped(dressed));
        assert_ne!(stripped("#define F(x) 1"), stripped("#define F (x) 1"));
        assert_ne!(stripped("\"a b\""), stripped("\"a  b\""));
    }
}
