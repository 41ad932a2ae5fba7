//! The body of a function that launches CUDA: it picks a variant by GPU and nearest case, and falls back on a default.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use tune_space::Config;
use tune_syntax::{Part, substitute};

use super::CudaKernel;
use crate::emit::Winner;
use tune_syntax::knobs::signature::Passing;
use tune_syntax::knobs::tokens::{runtime, text, unlinted};

/// Stands for the launch's shape, so that the user's expressions keep their places in the source.
const SHAPE: &str = "__AUTOTUNE_SHAPE";
/// Stands for `false` in the function that `original` names, and otherwise for `true`.
const IS_TUNED: &str = "__AUTOTUNE_IS_TUNED";

/// What one group of GPUs runs: one model, or all from some compute capability on.
#[derive(Clone, Debug, PartialEq)]
pub struct GpuBranch {
    pub model: Option<&'static str>,
    pub capability: u32,
    /// Of cases with the same sizes, the first counts. The empty configuration leaves it to the defaults.
    pub cases: Vec<Winner>,
}

impl CudaKernel {
    /// The defaults, then the others that `branches` run.
    pub fn baked_configs(&self, branches: &[GpuBranch]) -> Vec<Config> {
        let mut configs = self.defaults();
        for Winner { config, .. } in branches.iter().flat_map(|branch| &branch.cases) {
            if !config.is_empty() && !configs.contains(config) {
                configs.push(config.clone());
            }
        }
        configs
    }

    /// The code to bake, in which the first branch that fits the GPU runs.
    ///
    /// `variants` has Rust for each of [`Self::baked_configs`]: a `Variant` of the runtime, or a string for its words.
    pub fn baked_source(&self, branches: &[GpuBranch], variants: &[String], part: Part) -> String {
        let (runtime, configs, (name, stream)) = (runtime(), self.baked_configs(branches), (self.name(), &self.stream));
        let number = |config: &Config| configs.iter().position(|known| known == config && !config.is_empty());
        let choices = branches.iter().map(|GpuBranch { model, capability, cases }| {
            let nearest = self.host.choice(cases, &|config| number(config).unwrap_or(configs.len()));
            match model {
                Some(model) => quote!(if __autotune_call.model() == #model { #nearest } else),
                None => quote!(if __autotune_call.capability() >= #capability { #nearest } else),
            }
        });
        let choice = quote!(let __autotune_choice: usize = #(#choices)* { usize::MAX };);
        let suits = |config: &Config| self.host.guard(&self.point(config), &runtime).unwrap_or(quote!(true));
        let is_winner = |config: &Config| branches.iter().flat_map(|it| &it.cases).any(|case| case.config == *config);
        let winners = configs.iter().enumerate().filter(|(_, config)| !config.is_empty() && is_winner(config));
        let defaults = configs.iter().enumerate().take(self.host.defaults.len());
        let (call, item) = (quote!(#runtime::cuda::Call::new(#name, #stream)), |it| format_ident!("__AUTOTUNE_{it}"));

        let (item_type, statements) = if part == Part::Words {
            let arm = |(number, config): (usize, &Config)| {
                let (suits, words) = (suits(config), item(number));
                quote!(#number if #suits => return #words,)
            };
            let arms = winners.map(arm);
            let tuned = quote!(#choice match __autotune_choice { #(#arms)* _ => {} });
            (quote!(&str), quote!(if let ::core::result::Result::Ok(__autotune_call) = #call { #tuned }))
        } else {
            let arms = winners.map(|(number, config)| {
                let (suits, launch) = (suits(config), self.launch(config, &item(number)));
                // Another model of GPU may lack what the winner needs.
                quote!(#number if #suits => match #launch {
                    ::core::result::Result::Err(error) if error.is_refusal() => {}
                    result => return ::core::result::Result::Ok(result?),
                },)
            });
            let defaults = defaults.map(|(number, config)| {
                let (suits, launch) = (suits(config), self.launch(config, &item(number)));
                quote!(if #suits { return ::core::result::Result::Ok(#launch?); })
            });
            let (is_tuned, constraints) = (format_ident!("{IS_TUNED}"), self.host.constraints.of_calls());
            let statements = quote! {
                let __autotune_call = #call?;
                if #is_tuned { #choice match __autotune_choice { #(#arms)* _ => {} } }
                #(#defaults)*
                ::core::result::Result::Err(__autotune_call.refuse(#constraints).into())
            };
            (quote!(#runtime::cuda::Variant), statements)
        };
        let define = |(number, value)| format!("static {}: {} = {value};\n", item(number), text(item_type.clone()));
        let items = String::from_iter(variants.iter().enumerate().map(define));
        format!("{} {{\n{items}{}\n}}\n", unlinted(), text(statements))
    }

    /// An expression that launches the variant in the static `item`.
    fn launch(&self, config: &Config, item: &syn::Ident) -> TokenStream {
        let (runtime, point) = (runtime(), self.point(config));
        let declarations: Vec<_> = self.host.declarations(&point).collect();
        let (knobs, shape) = (self.launch_knobs().map(|(number, _)| &declarations[number]), format_ident!("{SHAPE}"));
        let shape = if self.is_twin() {
            quote!(::core::option::Option::None)
        } else {
            quote!(::core::option::Option::Some({ #(#knobs)* #shape }))
        };
        let arguments = self.host.signature.parameters.iter().map(|parameter| {
            let (name, words) = (&parameter.name, parameter.name.unraw().to_string());
            match parameter.passing {
                Passing::Value if self.is_twin() => quote!(#runtime::cuda::Argument::number(#name)),
                Passing::Value => quote!(#runtime::cuda::Argument::plain(&#name)),
                Passing::Shared => quote!(__autotune_call.reads(#words, #name)?),
                Passing::Mutable => quote!(__autotune_call.writes(#words, &mut *#name)?),
            }
        });
        quote!(({ let __autotune_shape = #shape; unsafe { __autotune_call.launch(&#item, __autotune_shape, [#(#arguments),*]) } }))
    }

    /// Fills the placeholders in what the build script wrote.
    pub fn fill(&self, baked: TokenStream, runtime: &syn::Path, is_tuned: bool) -> TokenStream {
        substitute(baked, &|word, _| match word.to_string().as_str() {
            SHAPE => Some(self.shape(&quote!(#runtime::cuda::Shape))),
            IS_TUNED => Some(quote!(#is_tuned)),
            _ => None,
        })
    }
}
