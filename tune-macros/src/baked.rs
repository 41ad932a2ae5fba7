//! Finds what the build script has left for a kernel, or else what `cargo tune bake` has.

use std::env;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use tune_syntax::{
    BAKED_DIGEST, BAKED_FOLDER, BAKED_FROZEN, HOOK_FOLDER, Kernel, Part, RUNTIME, SHIPPED_FOLDER, TRIAL_FOLDER,
    is_mode, is_of_this_release, located_file,
};

/// The file for this very kernel, where another has the same tokens. Editors may not know a span's file.
fn own_file(kernel: &Kernel, part: Part) -> Option<String> {
    let name = kernel.function.sig.ident.span().unwrap();
    Some(located_file(&name.local_file()?, name.line(), &kernel.located_name(part)))
}

/// Where `cargo tune record` or `confirm` may have left a part of the kernel's code, if one of them is building it.
pub fn from_command(kernel: &Kernel, part: Part) -> Option<PathBuf> {
    Some(Path::new(&env::var_os(HOOK_FOLDER)?).join(own_file(kernel, part)?))
}

/// What is inside each block of `tokens`.
pub fn blocks(tokens: TokenStream) -> impl Iterator<Item = TokenStream> {
    tokens.into_iter().filter_map(|block| if let TokenTree::Group(block) = block { Some(block.stream()) } else { None })
}

pub fn parse(text: &str, runtime: &syn::Path) -> syn::Result<TokenStream> {
    // Parsed text has the macro's spans, so the user's lints, `forbid(unsafe_code)` among them, pass over it.
    Ok(text.replace(RUNTIME, &runtime.to_token_stream().to_string()).parse()?)
}

/// Reading a variable in the expansion is what makes Cargo and compiler caches watch it.
pub fn watched_variables() -> TokenStream {
    quote! {
        const _: [::core::option::Option<&str>; 3] =
            [::core::option_env!("AUTOTUNE"), ::core::option_env!(#BAKED_DIGEST), ::core::option_env!(#HOOK_FOLDER)];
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
    Ok(blocks(parse(&text, runtime)?).collect::<Vec<_>>().try_into().ok())
}

/// What the build script or `cargo tune bake` has left for one part of a kernel.
pub enum Handed {
    Nothing,
    Built(String),
    /// The text has no header.
    Shipped {
        file: PathBuf,
        watched: TokenStream,
        text: String,
    },
    /// The build script ran, and did not find the kernel.
    Unseen,
}

impl Handed {
    pub fn shipped_file(&self) -> Option<&Path> {
        if let Self::Shipped { file, .. } = self { Some(file) } else { None }
    }
}

/// Statements with the generated code. `None` if the body is to run as written.
pub fn code(kernel: &Kernel, part: Part, runtime: &syn::Path) -> syn::Result<Option<TokenStream>> {
    let completed = |token| match token {
        TokenTree::Group(block) if block.delimiter() == proc_macro2::Delimiter::Brace => quote!(#block;),
        other => other.into_token_stream(),
    };
    Ok(match handed(kernel, part)? {
        Handed::Nothing | Handed::Unseen => None,
        Handed::Built(text) => Some(parse(&text, runtime)?).filter(|code| !code.is_empty()),
        Handed::Shipped { watched, text, .. } => {
            let blocks = parse(&text, runtime)?.into_iter().map(completed);
            Some(quote!(#watched #(#blocks)*))
        }
    })
}

/// Where the package's build script has left its files.
pub fn script_folder() -> Option<PathBuf> {
    // A Cargo that a test starts inherits the variables of the test's package.
    let package = env::var("CARGO_PKG_NAME").unwrap_or_default();
    let is_ours = env::var(BAKED_DIGEST).is_ok_and(|digest| digest.split(' ').next() == Some(&package));
    env::var_os(BAKED_FOLDER).filter(|_| is_ours).map(PathBuf::from)
}

pub fn handed(kernel: &Kernel, part: Part) -> syn::Result<Handed> {
    if let Some(text) = from_command(kernel, part).and_then(|file| std::fs::read_to_string(file).ok()) {
        return Ok(Handed::Built(text));
    }
    let folder = script_folder();
    let read = |file: String| std::fs::read_to_string(folder.as_ref()?.join(file)).ok();
    if let Some(text) = own_file(kernel, part).and_then(read).or_else(|| read(kernel.baked_file(part))) {
        return Ok(Handed::Built(text));
    }

    let name = &kernel.function.sig.ident;
    let twin = kernel.attribute.gpu.as_ref().filter(|_| kernel.attribute.is_twin).map(|it| (it.span(), "function"));
    if let Some((span, what)) = kernel.attribute.foreign_file().map(|file| (file.span(), "file")).or(twin) {
        let message = format!(
            "nothing compiled this {what}; call `tune_build::tune()` in build.rs, and declare `{name}` in a module, \
             outside any macro"
        );
        return Err(syn::Error::new(span, message));
    }
    if folder.is_none() {
        return shipped(kernel, part);
    }
    let message = format!(
        "autotune's build script did not find `{name}`, so it is not measured; \
         the script cannot see into macros, so write the function out in a module"
    );
    untuned(kernel, message, env::var_os(BAKED_FROZEN).is_some()).map(|()| Handed::Unseen)
}

pub fn untuned(kernel: &Kernel, message: String, is_frozen: bool) -> syn::Result<()> {
    if is_frozen {
        return Err(syn::Error::new(kernel.function.sig.ident.span(), message));
    }
    warn(message);
    Ok(())
}

/// Stable Rust gives macros no warnings of their own, and a borrowed lint would break `deny(warnings)`.
pub fn warn(message: String) {
    eprintln!("warning: {message}");
}

fn shipped(kernel: &Kernel, part: Part) -> syn::Result<Handed> {
    let folder = Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join(SHIPPED_FOLDER);
    if is_mode("off") || !folder.is_dir() {
        return Ok(Handed::Nothing);
    }
    let files =
        [kernel.shipped_file(part)].into_iter().chain(kernel.has_brief().then(|| kernel.shipped_file_for_any_body()));
    let path = files.map(|file| folder.join(file)).find(|path| path.exists()).unwrap_or_default();
    let fault = match std::fs::read_to_string(&path).map(|text| text.trim_start_matches('\u{feff}').to_owned()) {
        Ok(text) if is_of_this_release(&text) => {
            let (lines, name) = (text.lines().skip_while(|line| line.starts_with("//")), path.to_string_lossy());
            // Including the file is what makes Cargo watch it.
            let watched = quote!(
                const _: &[u8] = ::core::include_bytes!(#name);
            );
            return Ok(Handed::Shipped { file: path, watched, text: Vec::from_iter(lines).join("\n") });
        }
        Ok(_) => "it is for another release of autotune",
        Err(_) => "it was baked from other source, or by another release of autotune",
    };
    let message = format!(
        "`{}` cannot use the code in {SHIPPED_FOLDER}, since {fault}; run `cargo tune bake`",
        kernel.function.sig.ident
    );
    if part == Part::Code { untuned(kernel, message, is_mode("frozen")) } else { Ok(()) }.map(|()| Handed::Nothing)
}
