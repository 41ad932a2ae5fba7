//! Finds the code that the build script generated for a kernel, or else that `cargo tune bake` did.

use std::env;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use tune_syntax::{
    BAKED_DIGEST, BAKED_FOLDER, BAKED_FROZEN, Kernel, Part, RUNTIME, SHIPPED_FOLDER, TRIAL_FOLDER, broken_reliance,
    located_file,
};

/// The file for this very kernel, where another has the same tokens. Editors may not know a span's file.
fn own_file(kernel: &Kernel, part: Part) -> Option<String> {
    let name = kernel.function.sig.ident.span().unwrap();
    Some(located_file(&name.local_file()?, name.line(), &kernel.baked_file(part)))
}

fn parse(text: &str, runtime: &syn::Path) -> syn::Result<TokenStream> {
    // Parsed text has the macro's spans, so the user's lints, `forbid(unsafe_code)` among them, pass over it.
    Ok(text.replace(RUNTIME, &runtime.to_token_stream().to_string()).parse()?)
}

/// Reading a variable in the expansion is what makes Cargo and compiler caches watch it.
pub fn watched_variables() -> TokenStream {
    quote! {
        const _: [::core::option::Option<&str>; 2] = [::core::option_env!("AUTOTUNE"), ::core::option_env!(#BAKED_DIGEST)];
    }
}

/// The harness, which is empty unless the crate is being built to measure this kernel, and the code that runs it.
pub fn harness_and_code(kernel: &Kernel, runtime: &syn::Path) -> syn::Result<[TokenStream; 2]> {
    match trial(kernel, runtime)? {
        Some(trial) => Ok(trial),
        None => Ok([TokenStream::new(), code(kernel, Part::Code, runtime)?.unwrap_or_default()]),
    }
}

/// The harness and the dispatch, if the crate is being built to measure this kernel.
pub fn trial(kernel: &Kernel, runtime: &syn::Path) -> syn::Result<Option<[TokenStream; 2]>> {
    let path =
        env::var_os(TRIAL_FOLDER).and_then(|folder| Some(Path::new(&folder).join(own_file(kernel, Part::Code)?)));
    let Some(text) = path.and_then(|path| std::fs::read_to_string(path).ok()) else { return Ok(None) };
    let inside = |block| if let TokenTree::Group(block) = block { Some(block.stream()) } else { None };
    Ok(parse(&text, runtime)?.into_iter().filter_map(inside).collect::<Vec<_>>().try_into().ok())
}

/// Statements with the generated code. `None` if the body is to run as written.
pub fn code(kernel: &Kernel, part: Part, runtime: &syn::Path) -> syn::Result<Option<TokenStream>> {
    // A Cargo that a test starts inherits the variables of the test's package.
    let package = env::var("CARGO_PKG_NAME").unwrap_or_default();
    let is_ours = env::var(BAKED_DIGEST).is_ok_and(|digest| digest.split(' ').next() == Some(&package));
    let folder = env::var_os(BAKED_FOLDER).filter(|_| is_ours);
    let read = |file: String| std::fs::read_to_string(Path::new(folder.as_ref()?).join(file)).ok();

    let name = &kernel.function.sig.ident;
    let Some(text) = own_file(kernel, part).and_then(read).or_else(|| read(kernel.baked_file(part))) else {
        let twin = kernel.attribute.gpu.as_ref().filter(|_| kernel.attribute.is_twin).map(|it| (it.span(), "function"));
        if let Some((span, what)) = kernel.attribute.foreign_file().map(|file| (file.span(), "file")).or(twin) {
            let message = format!(
                "nothing compiled this {what}; call `tune_build::tune()` in build.rs, and declare `{name}` in a module, \
                 outside any macro"
            );
            return Err(syn::Error::new(span, message));
        }
        if folder.is_none() {
            return shipped(kernel, part, runtime);
        }
        let message = format!(
            "autotune's build script did not find `{name}`, so it is not tuned; \
             the script cannot see into macros, so write the function out in a module"
        );
        return untuned(kernel, message, env::var_os(BAKED_FROZEN).is_some());
    };
    let code = parse(&text, runtime)?;
    Ok((!code.is_empty()).then_some(code))
}

fn untuned(kernel: &Kernel, message: String, is_frozen: bool) -> syn::Result<Option<TokenStream>> {
    if is_frozen {
        return Err(syn::Error::new(kernel.function.sig.ident.span(), message));
    }
    // Stable Rust gives macros no warnings of their own, and a borrowed lint would break `deny(warnings)`.
    eprintln!("warning: {message}");
    Ok(None)
}

pub fn is_mode(mode: &str) -> bool {
    env::var("AUTOTUNE").is_ok_and(|typed| typed.trim().eq_ignore_ascii_case(mode))
}

/// A macro knows neither the target nor the profile, so each block of the file has a `cfg`.
fn shipped(kernel: &Kernel, part: Part, runtime: &syn::Path) -> syn::Result<Option<TokenStream>> {
    let package = std::path::PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let folder = package.join(SHIPPED_FOLDER);
    if is_mode("off") || !folder.is_dir() {
        return Ok(None);
    }
    let path = folder.join(kernel.shipped_file(part));
    let text = std::fs::read_to_string(&path).map(|text| text.trim_start_matches('\u{feff}').to_owned());
    let fault = text.as_ref().map_or(Some("it was baked from other source".into()), |it| broken_reliance(&package, it));
    if let Some(fault) = fault {
        let name = &kernel.function.sig.ident;
        let message = format!("`{name}` cannot use the code in {SHIPPED_FOLDER}, since {fault}; run `cargo tune bake`");
        return if part == Part::Code { untuned(kernel, message, is_mode("frozen")) } else { Ok(None) };
    }
    let completed = |token| match token {
        TokenTree::Group(block) if block.delimiter() == proc_macro2::Delimiter::Brace => quote!(#block;),
        other => other.into_token_stream(),
    };
    let (blocks, path) =
        (parse(&text.unwrap_or_default(), runtime)?.into_iter().map(completed), path.to_string_lossy());
    // Including the file is what makes Cargo watch it.
    Ok(Some(quote!(const _: &[u8] = ::core::include_bytes!(#path); #(#blocks)*)))
}
