//! What is asked of rustc about a kernel, and how the program then calls the code that comes of it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::instance::{Instance, Probe};
use super::{call, regions};
use crate::arguments::argument_ident;
use crate::{Home, Kernel, Part};

/// A probe for each instance of one kernel.
pub struct Probes {
    pub syntax: Kernel,
    pub all: Vec<(Instance, Probe)>,
}

impl Probes {
    /// `identity` is a word that tells the kernel from all others of its crate.
    pub fn new(syntax: &Kernel, home: &Home, identity: &str) -> Result<Self, String> {
        let all = Instance::all(syntax, home)?.into_iter().map(|instance| (instance.probe(syntax, identity), instance));
        Ok(Self { syntax: syntax.clone(), all: all.map(|(probe, instance)| (instance, probe)).collect() })
    }

    /// Statements for the start of the kernel's body, while it is compiled for the lifter.
    pub fn statements(&self) -> TokenStream {
        let marker = format_ident!("{}", self.all[0].1.marker);
        let items = self.all.iter().map(|(instance, probe)| instance.probe_item(&self.syntax, probe));
        quote! {
            unsafe extern "C" { fn #marker(); }
            unsafe { #marker() };
            #(#items)*
        }
    }

    /// The function that the kernel calls first while it is compiled for the lifter.
    pub fn marker(&self) -> &str {
        &self.all[0].1.marker
    }

    /// A statement for the start of the function, which returns if the code of instance `number` could run.
    ///
    /// `hide` keeps the names in tokens from meaning the function's arguments.
    pub fn entry(
        &self,
        number: usize,
        part: Part,
        runtime: &TokenStream,
        hide: &dyn Fn(TokenStream) -> TokenStream,
    ) -> TokenStream {
        call::site(&self.syntax, &self.all[number].0, part, runtime, hide)
    }

    /// A statement that has the observer of instance `number` call `see`, if that is the one that is running.
    pub fn observation(
        &self,
        number: usize,
        see: TokenStream,
        runtime: &TokenStream,
        hide: &dyn Fn(TokenStream) -> TokenStream,
    ) -> TokenStream {
        let module = format_ident!("{}", Instance::observer(number));
        let is_running = call::is_running(&self.syntax, &self.all[number].0, runtime, hide);
        let arguments = self.syntax.function.sig.inputs.iter().filter_map(argument_ident);
        quote!(if #is_running { unsafe { #module::observe(#((&raw const #arguments).cast_mut().cast(),)* #see) } })
    }

    /// Statements for the type of `prepare(…)`. The first return the panels of the slice at `__position`, and the second
    /// are an [entry](Self::entry) for slices that lie in those.
    pub fn prepared_entries(
        &self,
        number: usize,
        runtime: &TokenStream,
        hide: &dyn Fn(TokenStream) -> TokenStream,
    ) -> [TokenStream; 2] {
        call::prepared_sites(&self.syntax, &self.all[number].0, runtime, hide)
    }

    /// An entry for regions, which the body then offers to their code. Each of `served` is an instance and a region.
    pub fn region_entry(
        &self,
        served: &[(usize, usize)],
        part: Part,
        runtime: &TokenStream,
        hide: &dyn Fn(TokenStream) -> TokenStream,
    ) -> TokenStream {
        let module = |number, region| format_ident!("{}", Instance::module(number, Some(region)));
        let served = Vec::from_iter(served.iter().map(|&(number, region)| (number, region, module(number, region))));
        let test = |number: usize| call::is_running(&self.syntax, &self.all[number].0, runtime, hide);
        let tests = served.chunk_by(|a, b| a.0 == b.0).map(|own| (own[0].0, test(own[0].0)));
        let (numbers, tests): (Vec<_>, Vec<_>) = tests.unzip();
        let instance = quote!(#(if #tests { #numbers } else)* { usize::MAX });
        if part == Part::Code {
            return regions::program_items(instance, &served);
        }
        let words = served.iter().map(|(number, _, module)| {
            quote! {
                if let (#number, ::core::option::Option::Some(__words)) = (__instance, #module::words()) { return __words; }
            }
        });
        quote!(let __instance: usize = #instance; #(#words)*)
    }
}

/// Has a kernel with these attributes inlined into its probes, since only there is it known which instance it is.
pub fn inline_always(attributes: &mut Vec<syn::Attribute>) {
    attributes.retain(|attribute| !attribute.path().is_ident("inline") && !attribute.path().is_ident("cold"));
    if !attributes.iter().any(|attribute| attribute.path().is_ident("target_feature")) {
        attributes.push(syn::parse_quote!(#[inline(always)]));
    }
}
