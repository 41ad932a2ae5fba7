//! Guesses whether a package has a C or GPU kernel. This parses nothing, so dev builds can afford it.

use std::fs::{self, DirEntry};
use std::path::Path;

/// Such a kernel has no body to run as written, so even a build that tunes nothing must find and compile it.
pub fn may_have_kernel(package: &Path) -> bool {
    let sources = package.join("src");
    if !sources.is_dir() {
        return true;
    }
    println!("cargo:rerun-if-changed={}", sources.display());
    ["src", "examples", "tests", "benches"].iter().any(|folder| may_be_under(&package.join(folder)))
}

fn may_be_under(path: &Path) -> bool {
    if let Ok(entries) = fs::read_dir(path) {
        let is_link = |entry: &DirEntry| entry.file_type().is_ok_and(|it| it.is_symlink()) && entry.path().is_dir();
        return entries.flatten().any(|entry| !is_link(&entry) && may_be_under(&entry.path()));
    }
    let is_rust = path.extension().is_some_and(|extension| extension == "rs");
    is_rust && fs::read_to_string(path).is_ok_and(|text| has_option(&text))
}

/// Whether `text` has `c = "…"`, `cuda = "…"` or `gpu = …`, other than for a variable or a field.
fn has_option(text: &str) -> bool {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    text.match_indices('=').any(|(at, _)| {
        let is_quoted = text[at + 1..].trim_start().trim_start_matches(['r', '#']).starts_with('"');
        let left = text[..at].trim_end();
        let (before, name) = left.split_at(left.trim_end_matches(is_word).len());
        let is_option = match name {
            "c" | "cuda" => is_quoted,
            _ => name == "gpu" && !text[at + 1..].starts_with(['=', '>']),
        };
        is_option && !["let ", "mut ", "."].iter().any(|start| before.ends_with(start))
    })
}

#[test]
fn options_are_told_from_variables() {
    let options = ["#[autotune(c = \"a.c\")]", "(case(n = 1), // Why.\n    gpu=on_gpu)", "(cuda = r#\"a.cu\"#)"];
    assert_eq!(options.map(has_option), [true; 3]);
    let others = ["let c = \"text\";", "let mut gpu = 1;", "self.gpu = 2;", "if gpu == 3", "case(c = 4)", "abc = \"\""];
    assert_eq!(others.map(has_option), [false; 6]);
}
