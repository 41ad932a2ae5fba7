//! Builds the library with a loop kernel's cases and its body as written.

use std::path::PathBuf;

use quote::quote;
use syn::Item;
use tune_core::{Error, digest};
use tune_loops::LoopKernel;

use crate::{Fault, PlannedKernel, Tuner};

/// Apart from the crate where that compiles, which is far quicker than within it.
pub(super) fn build(kernel: &LoopKernel, planned: &PlannedKernel, tuner: &Tuner<'_>) -> Result<PathBuf, Fault> {
    let source = kernel.harness_source();
    // The same words may mean other items in another module.
    let needs_crate = !planned.reach.of_cases.is_empty();
    let identity = digest(&format!("{source}{}", if needs_crate { &planned.place } else { "" }));
    if let Some(path) = tuner.harnesses.borrow().get(&identity) {
        return Ok(path.clone());
    }
    let apart = if needs_crate { None } else { tuner.compiler()?.library(&source, None)?.ok() };
    let path = match apart {
        Some(path) => path,
        None => tuner.within_crate(planned)?.harness(&for_crate(&source).map_err(Error::new)?)?,
    };
    tuner.harnesses.borrow_mut().insert(identity, path.clone());
    Ok(path)
}

/// Puts the function with the cases' expressions outside the rest, whose names would hide the user's.
fn for_crate(source: &str) -> syn::Result<String> {
    let mut items = syn::parse_file(source)?.items;
    // The crate may have an allocator of its own.
    items.retain(
        |item| !matches!(item, Item::Static(it) if it.attrs.iter().any(|it| it.path().is_ident("global_allocator"))),
    );
    let is_outer = |item: &Item| match item {
        Item::Fn(function) => function.sig.ident == "given",
        Item::Mod(module) => module.ident == "autotune",
        _ => false,
    };
    let (outer, inner): (Vec<_>, Vec<_>) = items.into_iter().partition(is_outer);
    let harness = quote! {
        const _: () = {
            extern crate std;
            use ::tune_runtime::trial::Given;
            use std::{vec, vec::Vec};
            #(#outer)*
            const _: () = { #(#inner)* };
        };
    };
    Ok(format!("{{ {harness} }} {{}}"))
}
