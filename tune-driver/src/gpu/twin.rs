//! Measures and bakes the twin of a loop kernel. It is checked by their harness, against their body.

use std::collections::BTreeMap;
use std::time::Duration;

use tune_core::{Builder, Config, Error, Purpose};
use tune_knobs::CudaKernel;
use tune_loops::cuda::{Gpu, GpuKernel};
use tune_syntax::Part;
use tune_syntax::loops::Briefs;

use super::GpuSetup;
use super::bake::{self, Embedding};
use super::nvrtc::Nvrtc;
use super::twin_code::{self, TwinBrief};
use crate::backend::{Backend, PreparedCase, SearchSetup};
use crate::loops::{GivenCase, LoopCase};
use crate::{Fault, PlannedKernel, Records, Target, Tuner, Twin};

/// Measuring keeps this many copies of a case's slices on the GPU at most.
const COPIES: f64 = 4.5;

struct TwinCase<'a> {
    function: &'a CudaKernel,
    generator: &'a GpuKernel,
    setup: GpuSetup<'a>,
    case: LoopCase<'a>,
}

impl Twin {
    /// Empty if no code can be generated.
    fn spliced(&self, planned: &PlannedKernel, records: &Records, embedding: Embedding<'_>) -> String {
        let brief = TwinBrief::new(planned, Some(records));
        let code = self.generator().and_then(|generator| brief.code_with(generator, embedding).ok());
        code.map(|(code, _)| bake::spliced(&self.function, code)).unwrap_or_default()
    }
}

impl Backend for Twin {
    fn code(&self, planned: &PlannedKernel, records: &Records, _: &Target) -> Result<String, Error> {
        Ok(self.spliced(planned, records, Embedding::Source))
    }

    fn compiled_code(&self, planned: &PlannedKernel, records: &Records, tuner: &Tuner<'_>) -> Result<String, Error> {
        Ok(self.spliced(planned, records, Embedding::ElidedImages(Nvrtc::for_baking(planned, tuner))))
    }

    fn prepare<'a>(
        &'a self,
        planned: &'a PlannedKernel,
        cases: &[usize],
        tuner: &'a Tuner<'a>,
    ) -> Result<Vec<Box<dyn PreparedCase + 'a>>, Fault> {
        let unbuilt = |reason: String| Fault::Unbuilt(Error::new(reason).at(planned.heading()));
        let lifted = self.lifted.get().ok_or_else(|| unbuilt("it needs its crate".into()))?;
        let generator =
            lifted.body.as_ref().map_err(|obstacle| unbuilt(format!("`gpu` cannot take it: {obstacle}")))?;
        let setup = GpuSetup::find(planned, tuner)?;
        let prepare = |&number: &usize| {
            let given = GivenCase::new(&generator.kernel, planned, number, tuner)?;
            let mut case = LoopCase::new(given, planned, tuner, setup.gpu.memory as f64 / COPIES)?;
            if !case.is_accepted {
                let reason = "a loop is empty or writes overlap, so it cannot be timed on a GPU; choose typical sizes";
                return Err(Fault::Unbuilt(Error::new(reason).at(planned.mention(&planned.cases()[number]))));
            }
            case.harness = setup.harness(case.harness);
            let (function, setup) = (&self.function, setup.clone());
            Ok(Box::new(TwinCase { function, generator, setup, case }) as Box<dyn PreparedCase>)
        };
        cases.iter().map(prepare).collect()
    }

    fn bake(
        &self,
        planned: &PlannedKernel,
        records: Option<&Records>,
        _: &Tuner<'_>,
    ) -> Result<Vec<(Part, String)>, Error> {
        let brief = serde_json::to_string(&TwinBrief::new(planned, records)).map_err(Error::new)?;
        Ok(vec![(Part::Code, Briefs::text("", "", &brief))])
    }
}

impl PreparedCase for TwinCase<'_> {
    fn sizes(&self) -> BTreeMap<String, i64> {
        self.case.sizes()
    }

    fn search_setup(&self, _: Duration) -> Result<SearchSetup<'_>, Fault> {
        let (Self { function, generator, setup, case }, found) = (self, &self.setup.gpu);
        let gpu = Gpu {
            capability: found.capability,
            multiprocessors: found.multiprocessors,
            shared_per_block: found.shared_per_block,
            shared_per_multiprocessor: found.shared_per_multiprocessor,
            l2_bytes: found.l2,
        };
        let types = generator.argument_types().join(" ");
        let mut builder = setup.builder(
            Box::new(|config| twin_code::program(generator, function, config)),
            Box::new(move |_| types.clone()),
        );
        let space = generator.space(&case.sizes, gpu);
        let runner =
            case.runner(Some(Duration::ZERO), &mut || Ok(builder.build(&[Config::new()], Purpose::Final)?.remove(0)))?;
        let (batch, has_variants) = (builder.batch(), !space.best_guess().is_empty());
        Ok(SearchSetup { space: Box::new(space), builder: Box::new(builder), runner, batch, has_variants })
    }
}
