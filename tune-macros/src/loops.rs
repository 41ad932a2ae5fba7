//! The expansion of a loop kernel.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use tune_knobs::hide_arguments;
use tune_syntax::{Kernel, Part};

use crate::baked::{self, watched_variables};
use crate::functions::{self, verbatim};
use crate::{dependency, neighbours, profile};

pub fn expand(syntax: Kernel) -> syn::Result<TokenStream> {
    let (mut function, attribute) = (syntax.function.clone(), syntax.attribute.clone());
    let original = attribute.original.map(|name| functions::original(&function, name));
    let mut opening = watched_variables();
    let mut words = TokenStream::new();
    let is_off = baked::is_mode("off");
    let runtime = dependency::runtime();
    match neighbours::vet(&syntax, tune_loops::vet) {
        Err(_) if is_off => {}
        Err(error) => return Err(error),
        Ok(()) => {
            opening.extend(compile_time_checks(&syntax, &runtime));
            for measured in [&syntax].into_iter().chain(&syntax.gpu_twin()) {
                if let Some([harness, _]) = baked::trial(measured, &runtime)? {
                    opening.extend(hide_arguments(harness, &function.sig));
                }
            }
            if let Some(code) = baked::code(&syntax, Part::Code, &runtime)?.filter(|_| !is_off) {
                let profile = profile::overflow_checks();
                opening.extend([profile.clone(), code]);
                if attribute.schedule.is_some() {
                    words.extend(profile);
                    words.extend(baked::code(&syntax, Part::Words, &runtime)?);
                }
            }
        }
    }
    let schedule = attribute.schedule.map(|name| functions::schedule(&function, name, words));
    function.block.stmts.insert(0, verbatim(opening));
    Ok(quote!(#function #original #schedule))
}

/// Items that make no code, but have rustc check the cases' types and the features that the kernel needs.
fn compile_time_checks(kernel: &Kernel, runtime: &syn::Path) -> TokenStream {
    let cases = hide_arguments(tune_loops::type_checks(kernel, &quote!(#runtime::inputs::Vec)), &kernel.function.sig);
    let rayon = kernel.attribute.parallel.as_ref().map(|word| {
        let message = "`parallel` needs the `rayon` feature; add `features = [\"rayon\"]` to the `autotune` dependency";
        let error = quote_spanned!(word.span()=> ::core::compile_error!(#message););
        quote!(#runtime::if_rayon! { {} else { #error } })
    });
    quote! {
        #runtime::if_std! { { const _: fn() = || { #cases }; } else {} }
        #rayon
    }
}
