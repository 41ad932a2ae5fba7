//! The files that `cargo tune bake` writes into a package, and the macro reads where no build script ran.
//!
//! Each starts with comment lines. A knob kernel's goes on with a `#[cfg(…)] { … }` for each kind of target, and a loop
//! kernel's with a brief for each.

use syn::ext::IdentExt;

use tune_base::digest;

use crate::{Case, Kernel, Part, spelling};

/// Beside `Cargo.toml`.
pub const SHIPPED_FOLDER: &str = "autotune-baked";
/// Commits that share a version reach users through git. Raise the generator's number with each that mends a wrong
/// result, or changes what generated code calls in the runtime.
pub const RELEASE: &str = concat!("// for autotune ", env!("CARGO_PKG_VERSION"), ", generator 4");

impl Kernel {
    pub fn shipped_file(&self, part: Part) -> String {
        if self.may_be_rewritten() {
            return self.shipped_file_for_any_body();
        }
        let name = format!("{}-{}", self.function.sig.ident.unraw(), self.baked_file(part));
        if self.has_brief() { name.replace(".rs", ".brief") } else { name }
    }

    /// That of a loop kernel under another attribute, which may have changed the body before the macro sees it.
    pub fn shipped_file_for_any_body(&self) -> String {
        let (sig, cases) = (&self.function.sig, Vec::from_iter(self.attribute.cases.iter().map(Case::key)));
        format!("{}-{}.brief", sig.ident.unraw(), digest(&format!("{}\n{}", spelling(&sig.inputs), cases.join("\n"))))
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
