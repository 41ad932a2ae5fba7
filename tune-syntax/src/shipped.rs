//! The files that `cargo tune bake` writes into a package, and the macro reads where no build script ran.
//!
//! Each holds comment lines that say what its code relies on, then a `#[cfg(…)] { … }` for each kind of target.

use std::path::Path;

use syn::ext::IdentExt;
use tune_core::digest;

use crate::{Kernel, Part};

/// Beside `Cargo.toml`.
pub const SHIPPED_FOLDER: &str = "autotune-baked";
/// Commits that share a version reach users through git. Raise the generator's number with each that mends a wrong
/// result, or changes what generated code calls in the runtime.
const RELEASE: &str = concat!("// for autotune ", env!("CARGO_PKG_VERSION"), ", generator 3");
const NEEDS: &str = "// needs ";

impl Kernel {
    pub fn shipped_file(&self, part: Part) -> String {
        format!("{}-{}", self.function.sig.ident.unraw(), self.baked_file(part))
    }
}

fn source_digest(package: &Path, file: &str) -> String {
    // Git may check text out with either line ending.
    digest(&tune_core::read_text(&package.join(file)).unwrap_or_default().replace('\r', ""))
}

/// The lines for code that has copies of what stands in `files`, which are relative to `package`.
pub fn reliances(package: &Path, files: &[String]) -> String {
    let needs = files.iter().map(|file| format!("{NEEDS}{} {file}\n", source_digest(package, file)));
    format!("{RELEASE}\n{}", String::from_iter(needs))
}

/// Why the code in `text` must not be used, if so.
pub fn broken_reliance(package: &Path, text: &str) -> Option<String> {
    let header = || text.lines().take_while(|line| line.starts_with("//"));
    if !header().any(|line| line == RELEASE) {
        return Some("it is for another release of autotune".into());
    }
    let mut needed = header().filter_map(|line| line.strip_prefix(NEEDS)?.split_once(' '));
    needed.find(|(then, file)| *then != source_digest(package, file)).map(|(_, file)| format!("{file} has changed"))
}

#[test]
fn code_is_refused_once_a_file_that_it_copied_from_differs() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let text = reliances(package, &["lib.rs".into(), "src/lib.rs".into()]).replace('\n', "\r\n") + "\r\n{}";
    assert_eq!(broken_reliance(package, &text), None);
    assert_eq!(broken_reliance(&package.join("src"), &text).unwrap(), "lib.rs has changed");
}

#[test]
fn code_from_another_generator_of_the_same_version_is_refused() {
    let text = concat!("// for autotune ", env!("CARGO_PKG_VERSION"), "\n{}");
    assert_eq!(broken_reliance(Path::new("."), text).unwrap(), "it is for another release of autotune");
}
