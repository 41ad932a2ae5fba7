//! Loop kernels. Their variants are built apart from the user's crate, and so is their harness where it can be.

mod bake;
mod harness;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use tune_core::{Builder, Config, Error, Failure, FailureClass, Purpose};
use tune_loops::{Isa, LoopKernel, LoopSpace, Machine, Sizes};
use tune_syntax::{Case, Kernel, Part};

use crate::kind::{Kind, Rig, Workload};
use crate::{Artifact, BatchBuilder, Event, Fault, LocalRunner, PlannedKernel, Problem, Records, Tuner, machine};

/// Measuring keeps this many copies of a case's slices at most.
const COPIES: f64 = 5.0;
const AWKWARD_SIZES: usize = 12;
/// The body as written may run this long, or for the budget, before a plain vector schedule stands in for it.
const LEAST_PATIENCE_WITH_ORIGINAL: Duration = Duration::from_secs(15);
/// Variants to a rustc call. More would share its start-up better, but teach the search later.
const VARIANTS_PER_JOB: usize = 6;

struct LoopCase<'a> {
    kernel: &'a LoopKernel,
    planned: &'a PlannedKernel,
    tuner: &'a Tuner<'a>,
    case: usize,
    sizes: Sizes,
    harness: PathBuf,
}

impl Kind for LoopKernel {
    fn syntax(&self) -> &Kernel {
        &self.syntax
    }

    fn check(&self, config: &Config, isa: Isa) -> Result<(), String> {
        self.check(config, isa)
    }

    fn describe(&self, config: &Config) -> String {
        self.describe(config)
    }

    fn listing(&self, config: &Config) -> String {
        if config.is_empty() { String::new() } else { self.loops(config) }
    }

    fn space_size(&self, case: &Case, sizes: Option<&BTreeMap<String, i64>>, isa: Isa) -> f64 {
        let literal = self.literal_sizes(case).map(|given| self.sizes(&given));
        let sizes = literal.unwrap_or_else(|| self.sizes_by_name(sizes.unwrap_or(&BTreeMap::new())));
        if self.accepts(&sizes) { self.space_size(&sizes, Machine::typical(isa)).max(1.0) } else { 1.0 }
    }

    fn operations(&self, sizes: &BTreeMap<String, i64>) -> f64 {
        self.operations(&self.sizes_by_name(sizes))
    }

    fn prepare<'a>(
        &'a self,
        planned: &'a PlannedKernel,
        cases: &[usize],
        tuner: &'a Tuner<'a>,
    ) -> Result<Vec<Box<dyn Workload + 'a>>, Fault> {
        let prepare = |&case: &usize| {
            let (sizes, room) = (sizes(self, planned, case, tuner)?, machine::memory() / COPIES);
            let bytes = self.bytes(&sizes);
            if bytes > room {
                let message = too_large(&format!("its slices take {:.1} GB", bytes / 1e9), room);
                return Err(Fault::Case(Error::new(message).at(planned.mention(&planned.cases()[case]))));
            }
            let harness = harness::build(self, planned, tuner)?;
            Ok(Box::new(LoopCase { kernel: self, planned, tuner, case, sizes, harness }) as Box<dyn Workload>)
        };
        cases.iter().map(prepare).collect()
    }

    fn bake(
        &self,
        planned: &PlannedKernel,
        records: Option<&Records>,
        tuner: &Tuner<'_>,
    ) -> Result<Vec<(Part, String)>, Error> {
        let Some(records) = records else { return Ok(self.syntax.parts().map(|part| (part, String::new())).collect()) };
        let unrecorded = |(number, case)| {
            records.current(planned, case).is_empty().then(|| sizes(self, planned, number, tuner).ok()).flatten()
        };
        let sizes: Vec<_> = planned.cases().iter().enumerate().map(unrecorded).collect();
        bake::bake(self, planned, &sizes, records, &tuner.plan.target)
    }
}

/// The sizes of a case. Its expressions are compiled and run, unless they are plain numbers.
fn sizes(kernel: &LoopKernel, planned: &PlannedKernel, case: usize, tuner: &Tuner<'_>) -> Result<Sizes, Fault> {
    if let Some(given) = kernel.literal_sizes(&planned.cases()[case]) {
        return Ok(kernel.sizes(&given));
    }
    let (harness, room) = (harness::build(kernel, planned, tuner)?, machine::memory() / COPIES);
    let given = LocalRunner::probe(tuner.workshop, &harness, case, room)?.map_err(|failure| {
        let is_too_large = ["memory allocation", "capacity overflow"].iter().any(|sign| failure.message.contains(sign));
        let message = if is_too_large {
            too_large("its inputs need more", room)
        } else {
            format!("its expressions failed: {}", failure.message)
        };
        Fault::Case(Error::new(message).at(planned.mention(&planned.cases()[case])))
    })?;
    Ok(kernel.sizes(&given))
}

impl Workload for LoopCase<'_> {
    fn sizes(&self) -> BTreeMap<String, i64> {
        self.kernel.named_sizes(&self.sizes)
    }

    fn rig(&self, budget: Duration) -> Result<Rig<'_>, Fault> {
        let Self { kernel, planned, tuner, sizes, .. } = self;
        let (case, settings, is_tunable) = (&planned.cases()[self.case], &planned.settings, kernel.accepts(sizes));
        let awkward = if is_tunable { kernel.awkward_sizes(sizes, AWKWARD_SIZES, settings.seed) } else { Vec::new() };
        let problem = Problem { kernel, case: self.case, sizes: sizes.clone(), awkward, seed: settings.seed };

        let space = kernel.space(sizes, machine::host(settings.threads));
        let jobs = settings.jobs.unwrap_or_else(machine::cores);
        let mut builder =
            VariantBuilder { kernel, sizes, compiler: tuner.compiler()?, jobs, timeout: settings.build_timeout };
        let mut runner = LocalRunner::new(tuner.workshop, &self.harness, settings, &problem);
        let has_schedules = is_tunable && !space.best_guess().is_empty();
        let patience = if has_schedules { budget.max(LEAST_PATIENCE_WITH_ORIGINAL) } else { Duration::MAX };
        match runner.open(Artifact::Original, patience)? {
            Ok(_) => {}
            Err(failure) if failure.class == FailureClass::RunTimeout => stand_in(&space, &mut builder, &mut runner)?,
            Err(failure) => {
                let message = format!("the body as written fails on it: {}; correct the case's sizes", failure.message);
                return Err(Fault::Case(Error::new(message).at(planned.mention(case))));
            }
        }
        if !is_tunable {
            let reason = "a loop is empty, writes overlap or an early exit is taken, so it runs as written; choose typical sizes";
            (tuner.report)(Event::Warning(format!("{}: {reason}", planned.mention(case))));
        }
        let (space, builder, runner) = (Box::new(space), Box::new(builder), Box::new(runner));
        Ok(Rig { space, builder, runner, batch: VARIANTS_PER_JOB * jobs, has_variants: has_schedules })
    }
}

#[derive(Clone, Copy)]
struct VariantBuilder<'a> {
    kernel: &'a LoopKernel,
    sizes: &'a Sizes,
    compiler: &'a dyn crate::Compile,
    jobs: usize,
    timeout: Duration,
}

impl Builder for VariantBuilder<'_> {
    type Artifact = Artifact;

    fn build(&mut self, configs: &[Config], purpose: Purpose) -> Result<Vec<Result<Artifact, Failure>>, Error> {
        let Self { kernel, sizes, compiler, jobs, timeout } = *self;
        let source = |configs: &[Config], purpose| kernel.variants_source(configs, sizes, purpose);
        BatchBuilder { compiler, source: &source, jobs, timeout }.build(configs, purpose)
    }
}

fn too_large(what: &str, room: f64) -> String {
    format!(
        "it is too large: {what}, and this machine has memory to measure {:.1} GB; use smaller sizes of the same shape",
        room / 1e9
    )
}

/// Makes a plain vector schedule the reference for the case, once it agrees with the body on the other sizes.
fn stand_in(
    space: &LoopSpace<'_>,
    builder: &mut VariantBuilder<'_>,
    runner: &mut LocalRunner<'_>,
) -> Result<(), Error> {
    let failed = |failure: Failure| {
        Error::new(format!(
            "the body as written is too slow to check against, and its stand-in failed: {}",
            failure.message
        ))
    };
    let plain = builder.build(&[space.plainest()], Purpose::Final)?.remove(0).map_err(failed)?;
    runner.open(plain.clone(), Duration::MAX)?.map_err(failed)?;
    runner.check(&plain, Purpose::Final)?.map(drop).map_err(failed)
}
