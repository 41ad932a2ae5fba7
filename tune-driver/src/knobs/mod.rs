//! Knob kernels, in Rust and in C. Their variants and their harness are built within the user's crate.

mod bake;
mod builder;
mod c;
mod symbols;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use tune_core::{Config, Error};
use tune_knobs::{KnobKernel, Number};
use tune_loops::Isa;
use tune_runner::{Harness, Reference, Setup, Task};
use tune_syntax::{Case, Kernel, Part};

use self::builder::KnobBuilder;
use crate::kind::{Kind, Outline, Rig, Workload};
use crate::within_crate::CrateCompiler;
use crate::{Fault, Job, PlannedKernel, Records, Tuner};

/// Variants to a rustc call, each of which checks the whole crate again.
const VARIANTS_PER_JOB: usize = 16;

/// What the cases of one kernel share.
struct Shared<'a> {
    kernel: &'a KnobKernel,
    planned: &'a PlannedKernel,
    tuner: &'a Tuner<'a>,
    compiler: CrateCompiler<'a>,
    harness: Harness,
    /// The default's run on every case, whole and perhaps cut.
    references: Vec<Reference>,
}

struct KnobCase<'a> {
    shared: Rc<Shared<'a>>,
    case: usize,
}

impl Kind for KnobKernel {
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
        self.listing(config)
    }

    fn space_size(&self, _: &Case, sizes: Option<&BTreeMap<String, i64>>, isa: Isa) -> f64 {
        self.space_size_of_case(sizes.unwrap_or(&BTreeMap::new()), isa).count
    }

    fn spliced(&self, baked: &str) -> String {
        baked.parse().map_or_else(|_| baked.to_owned(), |tokens| self.fill(tokens).to_string())
    }

    fn prepare<'a>(
        &'a self,
        planned: &'a PlannedKernel,
        cases: &[usize],
        tuner: &'a Tuner<'a>,
    ) -> Result<Vec<Box<dyn Workload + 'a>>, Fault> {
        // A C compiler's error is shown once, and as it gave it.
        self.bake(planned, None, tuner).map_err(Fault::Case)?;
        let compiler = tuner.within_crate(planned)?;
        let library = compiler.harness(&self.trial_source(&planned.home, &[]).map_err(Error::new)?)?;
        let harness = planned.settings.harness(library);
        let mut references = Vec::new();
        for (number, case) in planned.cases().iter().enumerate() {
            let probe = |cut| tuner.site.probe(&harness, Task { case: number, cut });
            let unloadable = |error: Error| {
                let fault = if tuner.site.is_remote() { Fault::Setup } else { Fault::Unbuilt };
                fault(error.at(&compiler.mention))
            };
            let whole = probe(0).map_err(unloadable)?;
            references.push(whole.map_err(|reason| Fault::Case(Error::new(reason).at(planned.mention(case))))?);
            // Cases tend to have round sizes, which hide a forgotten remainder. The default may refuse others.
            if self.may_cut_slices() {
                references.extend(probe(1)?.ok());
            }
        }
        let shared = Rc::new(Shared { kernel: self, planned, tuner, compiler, harness, references });
        Ok(cases.iter().map(|&case| Box::new(KnobCase { shared: shared.clone(), case }) as Box<dyn Workload>).collect())
    }

    fn outline<'a>(&'a self, job: Job<'a>, _: &'a Tuner<'a>) -> Result<Box<dyn Outline + 'a>, Fault> {
        Ok(Box::new(KnobOutline { kernel: self, job }))
    }

    fn bake(
        &self,
        planned: &PlannedKernel,
        records: Option<&Records>,
        tuner: &Tuner<'_>,
    ) -> Result<Vec<(Part, String)>, Error> {
        bake::bake(self, planned, records, tuner)
    }
}

struct KnobOutline<'a> {
    kernel: &'a KnobKernel,
    job: Job<'a>,
}

impl Outline for KnobOutline<'_> {
    fn sizes(&self) -> BTreeMap<String, i64> {
        self.kernel.written_sizes(self.job.case())
    }

    fn space(&self) -> Box<dyn tune_core::Space + '_> {
        let planned = self.job.kernel;
        Box::new(self.kernel.space_of_case(&self.sizes(), planned.machine.isa, planned.settings.seed))
    }
}

impl KnobCase<'_> {
    fn reference(&self) -> &Reference {
        let whole = Task { case: self.case, cut: 0 };
        self.shared.references.iter().find(|reference| reference.task == whole).expect("every case was probed")
    }

    fn measures(&self) -> Vec<Number> {
        self.reference().measures.iter().filter_map(|word| word.parse().ok()).collect()
    }
}

impl Workload for KnobCase<'_> {
    fn sizes(&self) -> BTreeMap<String, i64> {
        self.shared.kernel.named_sizes(&self.measures())
    }

    fn rig(&self, _: Duration) -> Result<Rig<'_>, Fault> {
        let Shared { kernel, planned, tuner, compiler, harness, references } = &*self.shared;
        let (settings, timed) = (&planned.settings, self.reference());
        let space = kernel.space(&self.measures(), planned.machine.isa, settings.seed);
        let jobs = settings.jobs.unwrap_or_else(tune_runner::cores);
        let builder =
            KnobBuilder { kernel, planned, target: &tuner.plan.target, compiler, jobs, built: BTreeMap::new() };
        // The winner will serve calls between the cases too, so it must be right on all of its instance.
        let instance = |case: usize| kernel.instance(&planned.cases()[case]);
        let others =
            references.iter().filter(|it| it.task != timed.task && instance(it.task.case) == instance(self.case));
        let runner = tuner
            .site
            .runner(harness.clone(), Setup::Knobs { timed: timed.clone(), others: others.cloned().collect() });
        let builder = Box::new(builder);
        Ok(Rig { space: Box::new(space), builder, runner, batch: VARIANTS_PER_JOB * jobs, has_variants: true })
    }
}
