//! Loop kernels, from their tokens to the code that an unmeasured build would bake.

use autotune_tests::analysis::corpus;
use quote::ToTokens;
use tune_loops::{Branch, Instances, Isa, LoopKernel, Machine, Sizes};
use tune_syntax::{Kernel, Part};

use crate::tokens::{mutated, parts};
use crate::{Announce, fuzz};

/// Generated code must at least be Rust.
pub fn bake(kernel: &LoopKernel, sizes: Sizes, config: tune_core::Config) {
    let branch = Branch {
        isa: Isa::Avx2,
        model: None,
        cases: vec![(sizes, config)],
        may_extrapolate: true,
        has_case_copies: true,
    };
    syn::parse_str::<syn::Block>(&kernel.baked_source(&[branch], Part::Code).unwrap()).unwrap();
}

#[test]
fn a_damaged_loop_kernel_is_scheduled_or_refused() {
    fuzz(0..400, || {
        let kernels: Vec<_> = corpus().collect();
        let donors = parts(kernels.iter().map(|(_, kernel, _)| kernel.function.to_token_stream()).collect());
        move |rng: &mut fastrand::Rng, announce: Announce<'_>| {
            let (_, Kernel { attribute, function }, surroundings) = rng.choice(&kernels).unwrap();
            let parsed = std::iter::repeat_with(|| {
                syn::parse2::<syn::ItemFn>(mutated(function.to_token_stream(), &donors, rng))
            });
            let function = parsed.flatten().next().unwrap();
            announce(function.to_token_stream().to_string());
            let Ok(instances) = Instances::new(Kernel { attribute: attribute.clone(), function }, surroundings) else {
                return false;
            };
            let (kernel, sizes) = (&instances.all[0], instances.all[0].sizes_by_name(&Default::default()));
            // Ranking a space takes far longer than the rest.
            if rng.u8(..8) == 0 && kernel.accepts(&sizes) {
                let choice = kernel.space(&sizes, Machine::typical(Isa::Avx2)).best_guess();
                bake(kernel, sizes, choice);
            }
            true
        }
    });
}
