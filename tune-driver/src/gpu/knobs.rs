//! CUDA kernels with knobs. Their harness is built within the user's crate, once, with the defaults in it.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use tune_core::{Config, Error, Record};
use tune_knobs::CudaKernel;
use tune_loops::Isa;
use tune_syntax::Part;

use super::bake::{self, Baker, CaseWinners, Embedding};
use super::nvrtc::{Nvrtc, Unit};
use super::program::Program;
use super::{GpuBuilder, GpuSetup};
use crate::backend::{Backend, PreparedCase, SearchSetup, code_part};
use crate::knobs::ProbedHarness;
use crate::{Analysis, Fault, PlannedKernel, Records, Target, Tuner};

struct CudaCase<'a> {
    kernel: &'a CudaKernel,
    setup: GpuSetup<'a>,
    probed: Rc<ProbedHarness<'a>>,
    case: usize,
}

fn program(kernel: &CudaKernel, planned: &PlannedKernel, config: &Config) -> Program {
    let (sources, exact) = (&planned.reach.sources, kernel.syntax.attribute.exact.then(|| "--fmad=false".into()));
    let main = (format!("{}'s signature", kernel.name()), kernel.source(config, &sources[0].0));
    let files = [main].into_iter().chain(sources.iter().cloned()).collect();
    let options = exact.into_iter().chain(planned.settings.cuda_flags.iter().cloned()).collect();
    Program { unit: Unit { files, options, function: kernel.name() }, plan: String::new() }
}

/// `unsuited` gives the cases on which a configuration breaks a constraint, and so is not checked.
fn builder<'a>(
    kernel: &'a CudaKernel,
    setup: &'a GpuSetup<'_>,
    unsuited: impl Fn(&Config) -> String + 'a,
) -> GpuBuilder<'a> {
    let (planned, words) = (setup.planned, move |it: &Config| format!("{}/{}", kernel.positions(it), unsuited(it)));
    let builder = setup.builder(Box::new(move |config| Ok(program(kernel, planned, config))), Box::new(words));
    GpuBuilder { leaves_baseline: true, ..builder }
}

/// Older records are not used: a knob's value was checked only against the code as it was.
fn parts(
    kernel: &CudaKernel,
    planned: &PlannedKernel,
    records: Option<&Records>,
    embedding: Embedding<'_>,
) -> Result<Vec<(Part, String)>, Error> {
    let programs = &|config: &Config| Ok(program(kernel, planned, config));
    let known = |number: usize| {
        let current = records?.current(planned, &planned.cases()[number]);
        let sizes = &current.first()?.1.sizes;
        let winner = |record: &Record| kernel.host.winner(sizes.clone(), &record.config, &record.checked_sizes);
        Some(CaseWinners::Records(current.iter().map(|(machine, record)| (*machine, winner(record))).collect()))
    };
    let cases = Vec::from_iter(bake::by_weight(planned.cases()).into_iter().filter_map(known));
    let describe = &|config: &Config| Analysis::describe(kernel, config);
    Baker { kernel, name: &planned.name, place: &planned.place, embedding, programs, describe }.bake(&cases)
}

impl Backend for CudaKernel {
    fn code(&self, planned: &PlannedKernel, records: &Records, _: &Target) -> Result<String, Error> {
        Ok(bake::spliced(self, code_part(parts(self, planned, Some(records), Embedding::Source)?)))
    }

    fn compiled_code(&self, planned: &PlannedKernel, records: &Records, tuner: &Tuner<'_>) -> Result<String, Error> {
        let embedding = Embedding::ElidedImages(Nvrtc::for_baking(planned, tuner));
        Ok(bake::spliced(self, code_part(parts(self, planned, Some(records), embedding)?)))
    }

    fn prepare<'a>(
        &'a self,
        planned: &'a PlannedKernel,
        cases: &[usize],
        tuner: &'a Tuner<'a>,
    ) -> Result<Vec<Box<dyn PreparedCase + 'a>>, Fault> {
        let (setup, configs, mut defaults) = (GpuSetup::find(planned, tuner)?, self.defaults(), Vec::new());
        for (config, file) in configs.iter().zip(builder(self, &setup, |_| String::new()).files(&configs)?) {
            let message =
                |output| format!("`{}` does not compile ({}):\n{output}", planned.name, self.describe(config));
            let file = file.map_err(|failure| Fault::Case(Error::new(message(failure.message)).at(&planned.place)))?;
            defaults.push(file.to_string_lossy().into_owned());
        }
        let compiler = tuner.within_crate(planned)?;
        let library = compiler.harness(&self.trial_source(&planned.home, &defaults))?;
        let probed =
            Rc::new(ProbedHarness::new(&self.host, planned, tuner, setup.harness(planned.settings.harness(library)))?);
        let case = |&case| Box::new(CudaCase { kernel: self, setup: setup.clone(), probed: probed.clone(), case }) as _;
        Ok(cases.iter().map(case).collect())
    }

    fn bake(
        &self,
        planned: &PlannedKernel,
        records: Option<&Records>,
        tuner: &Tuner<'_>,
    ) -> Result<Vec<(Part, String)>, Error> {
        parts(self, planned, records, Embedding::Images(Nvrtc::for_baking(planned, tuner)))
    }
}

impl PreparedCase for CudaCase<'_> {
    fn sizes(&self) -> BTreeMap<String, i64> {
        self.kernel.host.named_sizes(&self.probed.measures(self.case))
    }

    fn checked_sizes(&self, config: &Config) -> BTreeMap<String, i64> {
        self.probed.checked_sizes(self.case, config)
    }

    fn search_setup(&self, _: Duration) -> Result<SearchSetup<'_>, Fault> {
        let Self { kernel, setup, probed, case } = self;
        let measures: Vec<_> = (0..setup.planned.cases().len()).map(|case| probed.measures(case)).collect();
        let space = kernel.host.space(&measures[*case], Isa::Portable, setup.planned.settings.seed);
        let unsuited = move |config: &Config| {
            let cases = measures.iter().enumerate().filter(|(_, measures)| !kernel.suits(config, measures));
            cases.map(|(case, _)| format!(" {case}")).collect()
        };
        let (has_variants, builder) = (!tune_core::Space::knobs(&space).is_empty(), builder(kernel, setup, unsuited));
        let (batch, runner) = (builder.batch(), probed.runner(*case)?);
        Ok(SearchSetup { space: Box::new(space), builder: Box::new(builder), runner, batch, has_variants })
    }
}
