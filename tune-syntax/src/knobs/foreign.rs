//! How a kernel in C is called.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use tune_base::digest;

use super::constraint::Point;
use super::function::KnobFunction;
use super::signature::{Passing, Shape};
use crate::Part;

/// The instruction set for which the defaults are compiled.
pub(super) const DEFAULT_LEVEL: &str = "portable";

impl KnobFunction {
    /// The name of one build of the function, which is also that of its static library.
    pub fn c_symbol(&self, level: &str, point: &Point) -> String {
        let (file, words) = (self.syntax.baked_file(Part::Code), self.words(level, point));
        let identity = digest(&format!("{}\n{file}\n{words}", self.package));
        format!("autotune_{}_{}", self.syntax.function.sig.ident.unraw(), &identity[..16])
    }

    /// The statements that call the C function of `point` at the instruction set `level`, and give its result.
    pub fn c_call(&self, level: &str, point: &Point) -> TokenStream {
        let (library, sig) = (self.c_symbol(level, point), &self.syntax.function.sig);
        let (symbol, lifetimes, output) = (format_ident!("{library}"), &sig.generics, &sig.output);
        let passed = self.signature.parameters.iter().map(|parameter| {
            let (name, declared) = (&parameter.name, &parameter.declared);
            match (parameter.shape, parameter.passing) {
                (Shape::Slice, Passing::Mutable) => {
                    (quote!(*mut ::core::ffi::c_void), quote!(#name.as_mut_ptr().cast()))
                }
                (Shape::Slice, _) => (quote!(*const ::core::ffi::c_void), quote!(#name.as_ptr().cast())),
                _ => (quote!(#declared), quote!(#name)),
            }
        });
        let (types, arguments): (Vec<_>, Vec<_>) = passed.unzip();
        quote! {
            #[link(name = #library, kind = "static")]
            unsafe extern "C" {
                fn #symbol #lifetimes(#(_: #types),*) #output;
            }
            unsafe { #symbol(#(#arguments),*) }
        }
    }
}
