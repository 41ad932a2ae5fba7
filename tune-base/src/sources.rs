//! The engine's source files. A version does not tell them apart, since commits reach users through git.

use std::fs;
use std::path::{Path, PathBuf};

use crate::text;

#[rustfmt::skip]
const CRATES: [&str; 11] = [
    "tune-base", "tune-core", "tune-driver", "tune-engine", "tune-knobs", "tune-lift", "tune-loops", "tune-runner",
    "tune-runtime", "tune-space", "tune-syntax",
];

/// The folder of one of autotune's crates. Checkouts, registries and `cargo vendor` all put it beside this one.
pub fn folder_of(name: &str) -> PathBuf {
    let own = Path::new(env!("CARGO_MANIFEST_DIR"));
    own.with_file_name(own.file_name().unwrap_or_default().to_string_lossy().replace(env!("CARGO_PKG_NAME"), name))
}

pub fn folders() -> [PathBuf; CRATES.len()] {
    CRATES.map(|name| folder_of(name).join("src"))
}

/// `None` if any cannot be read.
pub fn digest() -> Option<String> {
    let mut digests = String::new();
    for folder in folders() {
        digests += &digest_of(&folder)?;
    }
    Some(text::digest(&digests))
}

fn digest_of(path: &Path) -> Option<String> {
    if !path.is_dir() {
        // git may have changed the line ends.
        return Some(text::digest(&fs::read_to_string(path).ok()?.replace('\r', "")));
    }
    let mut names = Vec::new();
    for entry in fs::read_dir(path).ok()? {
        names.push(entry.ok()?.file_name().into_string().ok()?);
    }
    // Editors and file managers leave files that no package has.
    names.retain(|name| !name.starts_with('.') && !name.ends_with('~'));
    names.sort();
    let mut digests = String::new();
    for name in names {
        digests.extend([digest_of(&path.join(&name))?, name]);
    }
    Some(text::digest(&digests))
}
