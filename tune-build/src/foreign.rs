//! Guesses whether a package has a C or GPU kernel. This parses nothing, so dev builds can afford it.

use std::fs::{self, DirEntry};
use std::path::Path;

use crate::cargo::Cargo;

/// Such a kernel has no body to run as written, so even a build that tunes nothing must find and compile it.
pub fn may_have_kernel(cargo: &Cargo) -> bool {
    let sources = cargo.package.join("src");
    if !sources.is_dir() {
        return true;
    }
    cargo.watch(&sources);
    ["src", "examples", "tests", "benches"].iter().any(|folder| may_be_under(&cargo.package.join(folder)))
}

fn may_be_under(path: &Path) -> bool {
    if let Ok(entries) = fs::read_dir(path) {
        let is_link = |entry: &DirEntry| entry.file_type().is_ok_and(|it| it.is_symlink()) && entry.path().is_dir();
        return entries.flatten().any(|entry| !is_link(&entry) && may_be_under(&entry.path()));
    }
    let is_rust = path.extension().is_some_and(|extension| extension == "rs");
    is_rust && fs::read_to_string(path).is_ok_and(|text| has_option(&text))
}

/// Whether `text` has `c = "…"`, `cuda = "…"` or `gpu = …`.
fn has_option(text: &str) -> bool {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    text.match_indices('=').any(|(at, _)| {
        let is_quoted = text[at + 1..].trim_start().trim_start_matches(['r', '#']).starts_with('"');
        match text[..at].trim_end().rsplit(|letter| !is_word(letter)).next() {
            Some("c" | "cuda") => is_quoted,
            name => name == Some("gpu"),
        }
    })
}
