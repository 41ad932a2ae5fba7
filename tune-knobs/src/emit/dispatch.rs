//! The statement that picks a variant and returns its result: by instance, then CPU, then the nearest case.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::FnArg;
use tune_space::Config;
use tune_syntax::{Case, Home, Part, mentions, spelling};

use super::features;
use super::winner::{Branch, Sizes, Winner};
use crate::kernel::{KnobKernel, Variant};
use tune_syntax::knobs::generics::{generic_names, outer_names};
use tune_syntax::knobs::tokens::{BODY, EXAMPLE, RECEIVER, RENAMED_BODY, runtime, text, unlinted};

fn word(name: &str) -> Ident {
    Ident::new(name, Span::call_site())
}

impl KnobKernel {
    /// The winner in a record with this `config` and these `checked_sizes`, for a case with these `sizes`.
    pub fn winner(&self, sizes: Sizes, config: &Config, checked_sizes: &Sizes) -> Winner {
        let checked_sizes = if self.may_limit_sizes(config) { checked_sizes.clone() } else { Sizes::new() };
        Winner { sizes, config: config.clone(), checked_sizes }
    }

    /// The code to bake. Each instance of the function comes with the number of a case of it, if it has any.
    pub fn baked_source(
        &self,
        home: &Home,
        instances: &[(Option<usize>, Vec<Branch>)],
        part: Part,
    ) -> Result<String, String> {
        let (runtime, mut configs) = (runtime(), Vec::<&Config>::new());
        for Winner { config, .. } in
            instances.iter().flat_map(|(_, branches)| branches).flat_map(|branch| &branch.cases)
        {
            if !config.is_empty() && !configs.contains(&config) {
                configs.push(config);
            }
        }
        if configs.is_empty() {
            return Ok(String::new());
        }
        let number = |config: &Config| configs.iter().position(|known| *known == config).unwrap_or(configs.len());
        let mut choices = TokenStream::new();
        for (case, branches) in instances {
            let is_instance = self.instance_tests(home, *case);
            for Branch { isa, model, cases } in branches {
                let level = format_ident!("{}", format!("{isa:?}"));
                let level = quote!(#runtime::cpu::Level::#level);
                let is_cpu = match model {
                    Some([vendor, family, model]) => {
                        quote!(.is(#runtime::cpu::Cpu::new(#level, #vendor, #family, #model)))
                    }
                    None => quote!(.has(#level)),
                };
                let nearest = self.choice(cases, &number);
                choices.extend(quote!(if #(#is_instance &&)* __autotune_cpu #is_cpu { #nearest } else));
            }
        }
        let choice = quote!({ let __autotune_cpu = #runtime::knobs::cpu(); #choices { usize::MAX } });
        self.dispatch(home, choice, &configs, part, false).map(text)
    }

    /// The code for a library in which the harness chooses among `configs`.
    pub(super) fn trial_dispatch(&self, home: &Home, configs: &[Config]) -> Result<String, String> {
        let choice = quote!(::tune_runtime::knob_trial::selected());
        self.dispatch(home, choice, &configs.iter().collect::<Vec<_>>(), Part::Code, true).map(text)
    }

    fn dispatch(
        &self,
        home: &Home,
        choice: TokenStream,
        configs: &[&Config],
        part: Part,
        is_trial: bool,
    ) -> Result<TokenStream, String> {
        // Inlined variants would share one stack frame, and the blame for its size.
        let inlining = if is_trial { quote!(#[inline(never)]) } else { quote!() };
        let mut arms = TokenStream::new();
        for (number, config) in configs.iter().enumerate() {
            let variant = self.variant(config)?;
            let suits = self.guard(&variant.point, &runtime()).map(|guard| quote!(if #guard));
            let result = match part {
                Part::Words => self.describe(config).into_token_stream(),
                Part::Code if self.syntax.attribute.c.is_some() => self.c_call(variant.isa.name(), &variant.point),
                Part::Code => self.rust_call(home, &variant, &inlining),
            };
            let notes = if is_trial { self.narrowing_notes(&variant.point) } else { quote!() };
            arms.extend(quote!(#number #suits => return { #notes #result },));
        }
        let unlinted = unlinted();
        Ok(quote!(#unlinted { let __autotune_choice: usize = #choice; match __autotune_choice { #arms _ => {} } }))
    }

    /// Conditions that hold in the instance that this case names alone.
    fn instance_tests(&self, home: &Home, case: Option<usize>) -> Vec<TokenStream> {
        let Some(number) = case else { return Vec::new() };
        let (case, runtime): (&Case, _) = (&self.syntax.attribute.cases[number], runtime());
        let generics = || outer_names(home).chain(generic_names(&self.syntax.function.sig.generics));
        let given = self.generic_arguments(case).map(|argument| {
            let (name, value) = (&argument.name, &argument.value);
            if generics().any(|(known, is_constant)| known == name && is_constant) {
                quote!(#name == (#value))
            } else {
                quote!(#runtime::types::same_type::<#name, #value>())
            }
        });
        let inferred = self.infers_owner(case, home).then(|| {
            let example = format_ident!("{EXAMPLE}{number}");
            quote!(({
                fn __autotune_example() -> impl ::core::marker::Sized { #example }
                #runtime::knobs::makes::<Self, _>(__autotune_example)
            }))
        });
        given.chain(inferred).collect()
    }

    /// An expression for the `number` of the configuration that a call runs, or for one that no configuration has.
    ///
    /// A call that is too large for the nearest case's narrower type goes on to the larger cases.
    pub(crate) fn choice(&self, cases: &[Winner], number: &dyn Fn(&Config) -> usize) -> TokenStream {
        let mut largest_first = Vec::from_iter(cases);
        largest_first.sort_by(|a, b| a.volume().total_cmp(&b.volume()));
        largest_first.reverse();
        let choose = |otherwise: TokenStream, winner: &Winner| match (self.size_limit(winner), number(&winner.config)) {
            (Some(serves), number) => quote!(if #serves { #number } else { #otherwise }),
            (None, number) => quote!(#number),
        };
        let near = |own: &Winner| {
            let larger = largest_first.iter().copied().filter(|other| other.volume() > own.volume());
            larger.chain([own]).fold(quote!(usize::MAX), choose)
        };
        let choices: Vec<_> = cases.iter().map(near).collect();
        self.nearest(&cases.iter().map(|winner| &winner.sizes).zip(&choices).collect::<Vec<_>>())
    }

    /// Splits the cases where two sizes are furthest apart in ratio, halfway between them, until one choice is left.
    fn nearest(&self, cases: &[(&Sizes, &TokenStream)]) -> TokenStream {
        let size = |sizes: &Sizes, name: &String| i128::from(sizes.get(name).copied().unwrap_or(0));
        let named = self.signature.measures.iter().filter_map(|measure| Some((measure, measure.size_name.as_ref()?)));
        let gaps = named.flat_map(|(measure, name)| {
            let mut values: Vec<_> = cases.iter().map(|(sizes, _)| size(sizes, name)).collect();
            values.sort_unstable();
            values.dedup();
            (1..values.len()).map(move |at| {
                ((values[at] as f64 + 0.5) / (values[at - 1] as f64 + 0.5), measure, name, values[at] * values[at - 1])
            })
        });
        let differ = cases.iter().any(|case| case.1.to_string() != cases[0].1.to_string());
        let Some((_, measure, name, product)) = gaps.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|_| differ) else {
            return cases.first().map_or(quote!(usize::MAX), |(_, choice)| quote!(#choice));
        };
        let (middle, value) = (product.isqrt(), measure.value(&measure.root, &runtime()));
        let (small, large): (Vec<_>, Vec<_>) = cases.iter().partition(|(sizes, _)| size(sizes, name) <= middle);
        let (small, large) = (self.nearest(&small), self.nearest(&large));
        quote!(if #value <= #middle { #small } else { #large })
    }

    /// Statements that run a copy of the body in a function with the variant's instruction set.
    fn rust_call(&self, home: &Home, variant: &Variant, inlining: &TokenStream) -> TokenStream {
        let enabled = features(variant.isa).join(",");
        let featured = (!enabled.is_empty()).then(|| quote!(#[target_feature(enable = #enabled)]));
        let (sig, items) = (&self.syntax.function.sig, self.items(&variant.point));
        let (output, mut body) = (&sig.output, word(BODY));
        let mut names: Vec<_> = self.signature.parameters.iter().map(|parameter| &parameter.name).collect();
        if matches!(home, Home::Module) {
            let (generics, clause, inputs, safety) =
                (&sig.generics, &sig.generics.where_clause, &sig.inputs, &sig.safety);
            let arguments = generic_names(generics).map(|(name, _)| name);
            return quote! {
                #featured #inlining #safety fn __autotune_variant #generics(#inputs) #output #clause { #items #body }
                unsafe { __autotune_variant::<#(#arguments),*>(#(#names),*) }
            };
        }

        // An inner function cannot see `Self`, so the body is a closure that is inlined into one. Its arguments are
        // passed and not captured, which tells the optimiser that they do not overlap.
        let (receiver, mut patterns) = (word(RECEIVER), names.clone());
        if matches!(sig.inputs.first(), Some(FnArg::Receiver(_))) {
            let block = &self.syntax.function.block;
            let has_other_self = mentions(block, &|word| ["impl", "trait", "use", "macro_rules"].contains(&word));
            if has_other_self || spelling(block).contains("{self:") || spelling(block).contains("{self}\"") {
                (_, _) = (names.remove(0), patterns.remove(0));
            } else {
                (patterns[0], body) = (&receiver, word(RENAMED_BODY));
            }
        }
        let types: Vec<_> = (0..names.len()).map(|number| format_ident!("A{number}")).collect();
        let values: Vec<_> = (0..names.len()).map(|number| format_ident!("__autotune_{number}")).collect();
        let output = if self.signature.returns { quote!(#output) } else { quote!(-> ()) };
        quote! {
            #featured #inlining fn __autotune_variant<#(#types,)* R>(
                #(#values: #types,)* __autotune_body: impl ::core::ops::FnOnce(#(#types),*) -> R
            ) -> R {
                __autotune_body(#(#values),*)
            }
            unsafe { __autotune_variant(#(#names,)* #[inline(always)] |#(mut #patterns),*| #output { #items #body }) }
        }
    }
}
