//! Why loops run as written, in words.

use tune_core::{Config, Record};
use tune_driver::{Job, PlannedKernel};
use tune_loops::{Isa, LoopKernel};

/// The instance of a loop kernel that `job` names.
pub fn instance(job: Job<'_>) -> Option<&LoopKernel> {
    job.kernel.kernel.loops()?.instances()?.of_case(job.number)
}

/// Why the kernel or one of its instances has nothing to schedule, as a sentence.
pub fn of_kernel(kernel: &PlannedKernel) -> Option<String> {
    let instances = kernel.kernel.loops()?.instances().filter(|instances| !instances.obstacles.is_empty())?;
    let reasons: Vec<_> = instances.obstacles.iter().map(ToString::to_string).collect();
    let subject = if instances.all.is_empty() { "" } else { "an instance of " };
    Some(format!("{subject}`{}` runs as written: {}", kernel.name, reasons.join("; ")))
}

/// `config` in words, with a reason if it leaves a loop kernel as written.
pub fn describe(job: Job<'_>, config: &Config, record: Option<&Record>, isa: Isa) -> String {
    let words = job.kernel.kernel.describe(config);
    let Some(instance) = instance(job).filter(|_| config.is_empty()) else { return words };
    let sizes =
        record.map_or_else(|| instance.guessed_sizes(Some(job.number)), |record| instance.sizes_by_name(&record.sizes));
    let otherwise =
        if record.is_some() { "no schedule that was tried is faster" } else { "no schedule is sure to be faster" };
    format!("{words}: {}", instance.lack_of_schedules(&sizes, isa).unwrap_or(otherwise.into()))
}
