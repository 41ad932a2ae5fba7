//! Finds the code that the build script generated for a kernel.

use std::env;
use std::path::Path;

use proc_macro2::TokenStream;
use quote::ToTokens;
use tune_syntax::{BAKED_DIGEST, BAKED_FOLDER, BAKED_FROZEN, Kernel, Part, RUNTIME};

/// `None` if the body is to run as written.
pub fn code(kernel: &Kernel, part: Part, runtime: &syn::Path) -> syn::Result<Option<TokenStream>> {
    // A Cargo that a test starts inherits the variables of the test's package.
    let package = env::var("CARGO_PKG_NAME").unwrap_or_default();
    let is_ours = env::var(BAKED_DIGEST).is_ok_and(|digest| digest.split(' ').next() == Some(&package));
    let Some(folder) = env::var_os(BAKED_FOLDER).filter(|_| is_ours) else { return Ok(None) };

    let name = &kernel.function.sig.ident;
    let Ok(text) = std::fs::read_to_string(Path::new(&folder).join(kernel.baked_file(part))) else {
        let message = format!(
            "autotune's build script did not find `{name}`, so it is not tuned; \
             the script cannot see into macros, so write the function out in a module"
        );
        if env::var_os(BAKED_FROZEN).is_some() {
            return Err(syn::Error::new(name.span(), message));
        }
        // Stable Rust gives macros no warnings of their own, and a borrowed lint would break `deny(warnings)`.
        eprintln!("warning: {message}");
        return Ok(None);
    };
    // Parsed text has the macro's spans, so the user's lints, `forbid(unsafe_code)` among them, pass over it.
    let code: TokenStream = text.replace(RUNTIME, &runtime.to_token_stream().to_string()).parse()?;
    Ok((!code.is_empty()).then_some(code))
}
