//! The kernel that `gpu = name` generates from loops. It is checked by their harness, against their body.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::Duration;

use tune_core::{Builder, Config, Error, Purpose, Record};
use tune_knobs::CudaKernel;
use tune_loops::cuda::{Gpu, GpuKernel};
use tune_loops::ir::Obstacle;
use tune_loops::{Isa, StandaloneCopy};
use tune_syntax::loops::Briefs;
use tune_syntax::{Case, Home, Kernel, Part, Surroundings};

use super::twin_code::{self, TwinBrief};
use super::{Bench, bake};
use crate::backend::{Backend, PreparedCase, SearchSetup};
use crate::loops::{Liftable, LoopCase, Source, name_values};
use crate::{Fault, PlannedKernel, Records, Tuner};

/// Measuring keeps this many copies of a case's slices on the GPU at most.
const COPIES: f64 = 4.5;

/// Its body is known only after [`Tuner::lift`].
pub struct Twin {
    function: CudaKernel,
    /// With whether it was compiled apart from its crate.
    lifted: OnceCell<(Result<GpuKernel, Obstacle>, bool)>,
}

struct TwinCase<'a> {
    function: &'a CudaKernel,
    generator: &'a GpuKernel,
    bench: Bench<'a>,
    case: LoopCase<'a>,
}

impl Twin {
    /// `syntax` is a [`Kernel::gpu_twin`].
    pub fn new(syntax: Kernel, home: &Home) -> syn::Result<Self> {
        if !matches!(home, Home::Module) {
            return Err(syn::Error::new(syntax.function.sig.ident.span(), "`gpu` needs a free function; move it out"));
        }
        tune_syntax::loops::check_cases(&syntax)?;
        Ok(Self { function: CudaKernel::twin(syntax)?, lifted: OnceCell::new() })
    }

    /// One that uses no other items, with the source of its harness.
    pub fn lifted_apart(generator: GpuKernel) -> syn::Result<(Self, String)> {
        let (kernel, surroundings) = (&generator.kernel, Surroundings::default());
        let copy = StandaloneCopy::new(&kernel.syntax, "", &Home::Module, &surroundings, Default::default());
        let (function, harness) = (CudaKernel::twin(kernel.syntax.clone())?, copy.with_harness(&kernel.harness()));
        Ok((Self { function, lifted: OnceCell::from((Ok(generator), true)) }, harness))
    }

    fn generator(&self) -> Option<&GpuKernel> {
        self.lifted.get()?.0.as_ref().ok()
    }
}

impl Liftable for Twin {
    fn is_apart(&self) -> Option<bool> {
        self.lifted.get().map(|lifted| lifted.1)
    }

    fn lift(&self, source: Result<Source<'_>, Obstacle>, is_apart: bool) -> Option<tune_loops::Instances> {
        let _ = self
            .lifted
            .set((source.and_then(|source| source.lifter.lift_twin(source.probes, source.origin)), is_apart));
        None
    }
}

impl Backend for Twin {
    fn syntax(&self) -> &Kernel {
        &self.function.syntax
    }

    fn liftable(&self) -> Option<&dyn Liftable> {
        Some(self)
    }

    fn check(&self, config: &Config, _: Isa) -> Result<(), String> {
        self.generator().map_or(Ok(()), |generator| generator.check(config))
    }

    fn nearest(&self, number: usize, record: &Record, _: Isa) -> Config {
        let nearest =
            |gpu| twin_code::nearest(gpu, &record.config, &twin_code::sizes(gpu, Some(number), &record.sizes));
        self.generator().map(nearest).unwrap_or_default()
    }

    fn describe(&self, config: &Config) -> String {
        self.generator().map_or_else(|| name_values(config), |generator| generator.describe(config))
    }

    fn listing(&self, config: &Config) -> String {
        let Some(Ok(generated)) = self.generator().map(|generator| generator.program(config)) else {
            return String::new();
        };
        let plan: String = generated.plan.lines().map(|line| format!("// {line}\n")).collect();
        format!("{}\n// The host's part:\n{plan}", generated.source)
    }

    fn space_size(&self, case: &Case, sizes: Option<&BTreeMap<String, i64>>, _: Isa) -> f64 {
        let number = self.syntax().attribute.cases.iter().position(|known| known.key() == case.key());
        let sizes = |gpu| twin_code::sizes(gpu, number, sizes.unwrap_or(&BTreeMap::new()));
        self.generator().map_or(1.0, |gpu| gpu.space(&sizes(gpu), Gpu::TYPICAL).size().max(1.0))
    }

    fn operations(&self, sizes: &BTreeMap<String, i64>) -> f64 {
        self.generator().map_or(0.0, |gpu| gpu.kernel.operations(&gpu.kernel.sizes_by_name(sizes)))
    }

    fn spliced(&self, baked: &str, tuner: &Tuner<'_>) -> String {
        let code = || {
            let brief = serde_json::from_str::<TwinBrief>(&Briefs::parse(baked)?.targets.concat()).ok()?;
            brief.code(self.generator()?, tuner.work_dir, tuner.plan.c_folder.join("cuda")).ok()
        };
        code().map(|(code, _)| bake::spliced(&self.function, &code)).unwrap_or_default()
    }

    fn prepare<'a>(
        &'a self,
        planned: &'a PlannedKernel,
        cases: &[usize],
        tuner: &'a Tuner<'a>,
    ) -> Result<Vec<Box<dyn PreparedCase + 'a>>, Fault> {
        let unbuilt = |reason: String| Fault::Unbuilt(Error::new(reason).at(planned.heading()));
        let (lifted, _) = self.lifted.get().ok_or_else(|| unbuilt("it needs its crate".into()))?;
        let generator = lifted.as_ref().map_err(|obstacle| unbuilt(format!("`gpu` cannot take it: {obstacle}")))?;
        let bench = Bench::find(planned, tuner)?;
        let prepare = |&number: &usize| {
            let mut case = LoopCase::new(&generator.kernel, planned, tuner, number, bench.gpu.memory as f64 / COPIES)?;
            if !case.is_accepted {
                let reason = "a loop is empty or writes overlap, so it cannot be timed on a GPU; choose typical sizes";
                return Err(Fault::Unbuilt(Error::new(reason).at(planned.mention(&planned.cases()[number]))));
            }
            case.harness = bench.harness(case.harness);
            let (function, bench) = (&self.function, bench.clone());
            Ok(Box::new(TwinCase { function, generator, bench, case }) as Box<dyn PreparedCase>)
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
        Ok(vec![(Part::Code, Briefs::text("", &brief))])
    }
}

impl PreparedCase for TwinCase<'_> {
    fn sizes(&self) -> BTreeMap<String, i64> {
        self.case.sizes()
    }

    fn search_setup(&self, _: Duration) -> Result<SearchSetup<'_>, Fault> {
        let (Self { function, generator, bench, case }, found) = (self, &self.bench.gpu);
        let gpu = Gpu {
            capability: found.capability,
            multiprocessors: found.multiprocessors,
            shared_per_block: found.shared_per_block,
            shared_per_multiprocessor: found.shared_per_multiprocessor,
            l2_bytes: found.l2,
        };
        let types = generator.argument_types().join(" ");
        let mut builder = bench.builder(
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
