//! The functions that launch CUDA: a kernel with `cuda = "file"`, and the twin that `gpu = name` asks for.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ItemFn;
use tune_knobs::CudaKernel;
use tune_syntax::knobs::hide_arguments;
use tune_syntax::{Kernel, Part};

use crate::baked::{self, watched_variables};
use crate::dependency;
use crate::functions::{self, with_body};

pub fn expand(syntax: Kernel) -> syn::Result<TokenStream> {
    let (kernel, runtime) = (CudaKernel::new(syntax)?, dependency::runtime());
    let (syntax, function) = (&kernel.syntax, &kernel.syntax.function);
    let [harness, code] = baked::harness_and_code(syntax, &runtime)?;
    let (watched, checks, harness) =
        (watched_variables(), kernel.host.type_checks(&runtime), hide_arguments(harness, &function.sig));
    let body = |is_tuned| kernel.fill(code.clone(), &runtime, is_tuned);
    let tuned = body(true);
    let tuned = with_body(function, quote!(#watched #checks #harness #tuned));
    let original =
        syntax.attribute.original.clone().map(|name| functions::original(&with_body(function, body(false)), name));
    let schedule = match syntax.attribute.schedule.clone() {
        Some(name) => {
            let (words, default) = (baked::code(syntax, Part::Words, &runtime)?, kernel.host.default_words(&runtime));
            Some(functions::schedule(function, name, quote!(#words #default)))
        }
        None => None,
    };
    Ok(quote!(#tuned #original #schedule))
}

/// Without `code`, as where rustc makes none, the body only has the right type.
pub fn twin(kernel: &CudaKernel, code: Option<TokenStream>) -> ItemFn {
    let (runtime, watched) = (dependency::runtime(), watched_variables());
    let Some(code) = code else { return hollow(kernel, watched) };
    let body = kernel.fill(code, &runtime, true);
    with_body(&twin_function(kernel, &runtime), quote!(#watched #body))
}

fn hollow(kernel: &CudaKernel, opening: TokenStream) -> ItemFn {
    let mut function = twin_function(kernel, &dependency::runtime());
    function.attrs.push(syn::parse_quote!(#[allow(unused_variables, unused_mut, clippy::panic)]));
    with_body(&function, quote!(#opening ::core::panic!("autotune makes code for a GPU only where Cargo runs rustc")))
}

/// What stands beside an error, so that the calls of the twin add no others.
pub fn hollow_twin(syntax: Kernel) -> Option<ItemFn> {
    Some(hollow(&CudaKernel::unchecked_twin(syntax).ok()?, TokenStream::new()))
}

fn twin_function(kernel: &CudaKernel, runtime: &syn::Path) -> ItemFn {
    let (function, sig) = (&kernel.syntax.function, kernel.device_signature(runtime));
    let summary = format!("Launches `{}` on `stream`, and does not wait for it.", function.sig.ident);
    let mut twin = functions::renamed(function, sig.ident.clone(), &summary);
    twin.attrs.push(syn::parse_quote!(#[allow(clippy::too_many_arguments)]));
    ItemFn { sig, ..twin }
}
