//! The files that `cargo tune bake` writes into a package, and the macro reads where no build script ran.
//!
//! Each starts with comment lines. A knob kernel's goes on with a `#[cfg(…)] { … }` for each kind of target, and a loop
//! kernel's with a brief for each.

use syn::ext::IdentExt;

use crate::{Kernel, Part};

/// Beside `Cargo.toml`.
pub const SHIPPED_FOLDER: &str = "autotune-baked";
/// Commits that share a version reach users through git. Raise the generator's number with each that mends a wrong
/// result, or changes what generated code calls in the runtime.
pub const RELEASE: &str = concat!("// for autotune ", env!("CARGO_PKG_VERSION"), ", generator 4");

impl Kernel {
    pub fn shipped_file(&self, part: Part) -> String {
        let name = format!("{}-{}", self.function.sig.ident.unraw(), self.baked_file(part));
        if self.has_brief() { name.replace(".rs", ".brief") } else { name }
    }
}

pub fn is_of_this_release(text: &str) -> bool {
    text.lines().take_while(|line| line.starts_with("//")).any(|line| line == RELEASE)
}

#[test]
fn code_from_another_generator_of_the_same_version_is_refused() {
    assert!(is_of_this_release(&format!("// A title.\r\n{RELEASE}\r\n\r\n{{}}")));
    assert!(!is_of_this_release(concat!("// for autotune ", env!("CARGO_PKG_VERSION"), "\n{}")));
}
