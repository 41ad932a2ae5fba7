//! Builds the library with a loop kernel's cases and its body as written.

use tune_core::digest;
use tune_loops::LoopKernel;
use tune_syntax::loops::regions::RegionOrder;

use crate::lifting::trial_text;
use crate::within_crate::CrateCompiler;
use crate::{Fault, Harness, PlannedKernel, Tuner};

/// Apart from the crate where that compiles, which is far quicker than within it.
pub(super) fn build(kernel: &LoopKernel, planned: &PlannedKernel, tuner: &Tuner<'_>) -> Result<Harness, Fault> {
    let items = kernel.harness();
    let source = planned.apart(Default::default()).with_harness(&items);
    let needs_crate = !planned.kernel.is_lifted_apart();
    let identity = digest(&format!("{source}{}", if needs_crate { &planned.place } else { "" }));
    if let Some(path) = tuner.harnesses.borrow().get(&identity) {
        return Ok(planned.settings.harness(path.clone()));
    }
    let apart = if needs_crate { None } else { tuner.compiler()?.library(&source, None)?.ok() };
    let path = match apart {
        Some(path) => path,
        None => CrateCompiler { is_for_loops: true, ..tuner.within_crate(planned)? }
            .harness(&trial_text(&items, kernel.region().map(|region| RegionOrder::Measure(region.number))))?,
    };
    tuner.harnesses.borrow_mut().insert(identity, path.clone());
    Ok(planned.settings.harness(path))
}
