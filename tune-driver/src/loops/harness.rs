//! Builds the library with a loop kernel's cases and its body as written.

use tune_core::digest;
use tune_loops::LoopKernel;

use crate::within_crate::CrateCompiler;
use crate::{Fault, Harness, PlannedKernel, Tuner};

/// Apart from the crate where that compiles, which is far quicker than within it.
pub(super) fn build(kernel: &LoopKernel, planned: &PlannedKernel, tuner: &Tuner<'_>) -> Result<Harness, Fault> {
    let source = kernel.harness_source();
    // The same words may mean other items in another module.
    let needs_crate = !planned.reach.of_cases.is_empty() || planned.reach.surroundings.scopes.len() > 1;
    let identity = digest(&format!("{source}{}", if needs_crate { &planned.place } else { "" }));
    if let Some(path) = tuner.harnesses.borrow().get(&identity) {
        return Ok(planned.settings.harness(path.clone()));
    }
    let apart = if needs_crate { None } else { tuner.compiler()?.library(&source, None)?.ok() };
    let path = match apart {
        Some(path) => path,
        None => {
            // Made-up integers overflow, and variants are checked against a body that wraps.
            let compiler = CrateCompiler { checks_overflow: false, ..tuner.within_crate(planned)? };
            // The macro has had rustc check the cases' types, so what is left is most likely the tuner's own mistake.
            let as_internal = |fault| if let Fault::Case(error) = fault { Fault::Internal(error) } else { fault };
            compiler.harness(&format!("{{ {} }} {{}}", kernel.harness_item())).map_err(as_internal)?
        }
    };
    tuner.harnesses.borrow_mut().insert(identity, path.clone());
    Ok(planned.settings.harness(path))
}
