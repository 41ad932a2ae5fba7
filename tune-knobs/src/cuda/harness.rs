//! The function on the host's slices that a knob kernel's harness calls. See `tune_runtime::gpu_trial`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use tune_syntax::{Home, Values};

use super::CudaKernel;
use tune_syntax::knobs::signature::Passing;
use tune_syntax::knobs::tokens::{HOST_FUNCTION, text};

impl CudaKernel {
    /// As `KnobKernel::trial_source`. `defaults` holds the path of the compiled file of each of [`Self::defaults`].
    pub fn trial_source(&self, home: &Home, defaults: &[String]) -> String {
        let (host, trial) = (&self.host, quote!(::tune_runtime::gpu_trial));
        let mut sig = host.syntax.function.sig.clone();
        sig.ident = format_ident!("{HOST_FUNCTION}");
        let choices = host.defaults.iter().zip(defaults).map(|(point, path)| {
            let suits = host.guard(point, &quote!(::tune_runtime)).unwrap_or(quote!(true));
            quote!(if #suits { __Option::Some(&::core::include_bytes!(#path)[..]) } else)
        });
        let arguments = host.signature.parameters.iter().map(|parameter| {
            let (name, words) = (&parameter.name, format!("`{}`", parameter.name.unraw()));
            match parameter.passing {
                Passing::Value => quote!(#trial::Argument::plain(&#name)),
                Passing::Shared => quote!(#trial::Argument::reads(#words, #name)),
                Passing::Mutable => quote!(#trial::Argument::writes(#words, #name)),
            }
        });
        let (shape, cold) = (self.shape_of_any_point(&quote!(#trial::Shape)), host.syntax.attribute.cold);
        let notes = self.notes_of_any_point();
        let function = quote! {
            #sig {
                let __default = #(#choices)* { __Option::None };
                let __arguments = [#(#arguments),*];
                unsafe { #trial::run_launch(__default, &|__point| { #notes #shape }, &__arguments, #cold) }
            }
        };
        format!("{{ {} }}\n{{ ::core::unreachable!() }}\n", text(host.trial_items(home, 0, function)))
    }

    /// `KnobKernel::narrowing_notes` for the variant that `__point` decides.
    fn notes_of_any_point(&self) -> TokenStream {
        let (knobs, mut statements) = (self.host.knobs(), TokenStream::new());
        for (number, knob) in knobs.iter().enumerate().filter(|(_, knob)| knob.constant.is_none()) {
            for position in 1..knob.values.count() {
                let mut point = vec![0; knobs.len()];
                point[number] = position;
                let notes = self.host.narrowing_notes(&point);
                statements.extend(quote!(if __point[#number] == #position { #notes }));
            }
        }
        statements
    }

    /// One harness serves all variants, so here the knobs are variables that `__point` decides.
    fn shape_of_any_point(&self, path: &TokenStream) -> TokenStream {
        let knobs: Vec<_> = self.launch_knobs().collect();
        let variables = knobs.iter().filter_map(|&(number, knob)| {
            let (name, declared) = (&knob.name, knob.constant.as_ref()?);
            let value = match &knob.values {
                Values::Stepped { first, step, .. } => quote!((#first + #step * __point[#number] as i64) as #declared),
                Values::Listed(values) => {
                    let (positions, values) = (0..values.len(), values.iter().map(|(_, written)| written));
                    quote!(match __point[#number] { #(#positions => #values,)* _ => ::core::unreachable!() })
                }
            };
            // A constant beside the function may have the knob's name, and would make this a pattern.
            Some(quote!(fn #name() {} let #name: #declared = #value;))
        });
        let shape = self.shape(path);
        let types = knobs.iter().filter(|(_, knob)| knob.constant.is_none());
        types.fold(quote!(#(#variables)* #shape), |inner, &(number, knob)| {
            let (name, positions) = (&knob.name, 0..knob.values.count());
            let values = positions.clone().map(|position| knob.values.tokens(position));
            quote!(match __point[#number] { #(#positions => { type #name = #values; #inner })* _ => ::core::unreachable!() })
        })
    }
}
