//! The attribute's arguments, as far as the macro reads them.

use proc_macro2::TokenStream;
use quote::quote;
use syn::visit::Visit;
use tune_knobs::KnobKernel;
use tune_syntax::loops::Probes;
use tune_syntax::{Home, Kernel, Part};

use crate::tokens::{mutated, parts};
use crate::{Announce, fuzz};

const FILES: [&str; 6] = [
    include_str!("../../programs/knobs/shapes.rs"),
    include_str!("../../programs/strict_kernels.rs"),
    include_str!("../../programs/two_kernels.rs"),
    include_str!("../../../examples/knobs/src/sort.rs"),
    include_str!("../../ui/knobs.rs"),
    include_str!("../../ui/options.rs"),
];

/// The arguments and the function of each kernel.
#[derive(Default)]
struct Kernels(Vec<(TokenStream, TokenStream)>);

impl Visit<'_> for Kernels {
    fn visit_item_fn(&mut self, syn::ItemFn { attrs, sig, block, .. }: &syn::ItemFn) {
        let lists =
            attrs.iter().filter(|it| it.path().is_ident("autotune")).filter_map(|it| it.meta.require_list().ok());
        self.0.extend(lists.map(|list| (list.tokens.clone(), quote!(#sig #block))));
    }
}

fn read(arguments: TokenStream, function: TokenStream) -> syn::Result<()> {
    let kernel = Kernel::parse(arguments, function)?;
    assert!(kernel.baked_file(Part::Code).ends_with(".rs"));
    if kernel.attribute.knobs.is_none() {
        tune_syntax::loops::check_cases(&kernel)?;
        Probes::new(&kernel, &Home::Module, "0").iter().for_each(|probes| drop(probes.statements()));
        return Ok(());
    }
    KnobKernel::new(kernel, String::new())?.body(quote!(), &syn::parse_quote!(runtime));
    Ok(())
}

#[test]
fn a_damaged_attribute_is_read_or_refused() {
    fuzz(0..3000, || {
        let mut kernels = Kernels::default();
        FILES.iter().for_each(|file| kernels.visit_file(&syn::parse_file(file).unwrap()));
        let donors = parts(kernels.0.iter().map(|(arguments, _)| arguments.clone()).collect());
        move |rng: &mut fastrand::Rng, announce: Announce<'_>| {
            let (arguments, function) = rng.choice(&kernels.0).unwrap().clone();
            let arguments = mutated(arguments, &donors, rng);
            announce(format!("#[autotune({arguments})] {function}"));
            read(arguments, function).is_ok()
        }
    });
}
