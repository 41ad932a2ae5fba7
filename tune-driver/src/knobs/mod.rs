//! Knob kernels, in Rust and in C. Their variants and their harness are built within the user's crate.

mod bake;
mod builder;
mod c;
mod probed;
mod symbols;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use tune_core::{Config, Error};
use tune_knobs::KnobKernel;
use tune_syntax::Part;

pub(crate) use self::bake::parts;
use self::builder::KnobBuilder;
pub(crate) use self::probed::ProbedHarness;
use crate::backend::{Backend, CaseSpace, PreparedCase, SearchSetup, code_part};
use crate::within_crate::CrateCompiler;
use crate::{Fault, Job, PlannedKernel, Records, Target, Tuner};

/// Variants to a rustc call, each of which checks the whole crate again.
const VARIANTS_PER_JOB: usize = 16;

/// What the cases of one kernel share.
struct PreparedKernel<'a> {
    kernel: &'a KnobKernel,
    planned: &'a PlannedKernel,
    tuner: &'a Tuner<'a>,
    compiler: CrateCompiler<'a>,
    probed: ProbedHarness<'a>,
}

struct KnobCase<'a> {
    shared: Rc<PreparedKernel<'a>>,
    case: usize,
}

impl Backend for KnobKernel {
    fn code(&self, planned: &PlannedKernel, records: &Records, target: &Target) -> Result<String, Error> {
        let code = code_part(parts(self, planned, records, target)?);
        Ok(code.parse().map_or(code, |tokens| self.fill(tokens).to_string()))
    }

    fn prepare<'a>(
        &'a self,
        planned: &'a PlannedKernel,
        cases: &[usize],
        tuner: &'a Tuner<'a>,
    ) -> Result<Vec<Box<dyn PreparedCase + 'a>>, Fault> {
        // A C compiler's error is shown once, and as it gave it.
        self.bake(planned, None, tuner).map_err(Fault::Case)?;
        let compiler = tuner.within_crate(planned)?;
        let library = compiler.harness(&self.trial_source(&planned.home, &[]).map_err(Error::new)?)?;
        let probed = ProbedHarness::new(self, planned, tuner, planned.settings.harness(library))?;
        let shared = Rc::new(PreparedKernel { kernel: self, planned, tuner, compiler, probed });
        Ok(cases
            .iter()
            .map(|&case| Box::new(KnobCase { shared: shared.clone(), case }) as Box<dyn PreparedCase>)
            .collect())
    }

    fn case_space<'a>(&'a self, job: Job<'a>, _: &'a Tuner<'a>) -> Result<Box<dyn CaseSpace + 'a>, Fault> {
        Ok(Box::new(KnobCaseSpace { kernel: self, job }))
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

struct KnobCaseSpace<'a> {
    kernel: &'a KnobKernel,
    job: Job<'a>,
}

impl CaseSpace for KnobCaseSpace<'_> {
    fn sizes(&self) -> BTreeMap<String, i64> {
        self.kernel.written_sizes(self.job.case())
    }

    fn space(&self) -> Box<dyn tune_core::Space + '_> {
        let planned = self.job.kernel;
        Box::new(self.kernel.space_of_case(&self.sizes(), planned.machine.isa, planned.settings.seed))
    }
}

impl PreparedCase for KnobCase<'_> {
    fn sizes(&self) -> BTreeMap<String, i64> {
        self.shared.kernel.named_sizes(&self.shared.probed.measures(self.case))
    }

    fn checked_sizes(&self, config: &Config) -> BTreeMap<String, i64> {
        self.shared.probed.checked_sizes(self.case, config)
    }

    fn search_setup(&self, _: Duration) -> Result<SearchSetup<'_>, Fault> {
        let PreparedKernel { kernel, planned, tuner, compiler, probed } = &*self.shared;
        let settings = &planned.settings;
        let space = kernel.space(&probed.measures(self.case), planned.machine.isa, settings.seed);
        let builder = KnobBuilder { kernel, planned, target: &tuner.plan.target, compiler, built: BTreeMap::new() };
        let (builder, runner) = (Box::new(builder), probed.runner(self.case)?);
        Ok(SearchSetup {
            space: Box::new(space),
            builder,
            runner,
            batch: VARIANTS_PER_JOB * settings.jobs(),
            has_variants: true,
        })
    }
}
