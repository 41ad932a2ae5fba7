//! Builds the library with a loop kernel's cases and its body as written.

use tune_core::digest;
use tune_loops::LoopKernel;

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
        None => tuner.within_crate(planned)?.harness(&format!("{{ {} }} {{}}", kernel.harness_item()))?,
    };
    tuner.harnesses.borrow_mut().insert(identity, path.clone());
    Ok(planned.settings.harness(path))
}
