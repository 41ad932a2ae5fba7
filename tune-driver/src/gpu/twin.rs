//! The kernel that `gpu = name` generates from loops. It is checked by their harness, against their body.

use std::collections::BTreeMap;
use std::time::Duration;

use tune_core::{Builder, Config, Error, Purpose, Record, Space};
use tune_knobs::CudaKernel;
use tune_loops::cuda::{Gpu, GpuKernel};
use tune_loops::{Apart, Isa, LoopKernel, Sizes};
use tune_syntax::{Case, Home, Kernel, Part, RUNTIME, Surroundings};

use super::bake::{self, Baker, Known};
use super::{Bench, Program, Unit};
use crate::kind::{Kind, Rig, Workload};
use crate::loops::LoopCase;
use crate::{Fault, PlannedKernel, Records, Tuner};

/// Measuring keeps this many copies of a case's slices on the GPU at most.
const COPIES: f64 = 4.5;

pub struct Twin {
    function: CudaKernel,
    generator: GpuKernel,
}

struct TwinCase<'a> {
    twin: &'a Twin,
    bench: Bench<'a>,
    case: LoopCase<'a>,
}

impl Twin {
    /// `syntax` is a [`Kernel::gpu_twin`].
    pub fn new(syntax: Kernel, home: &Home, surroundings: &Surroundings) -> syn::Result<Self> {
        if !matches!(home, Home::Module) {
            return Err(syn::Error::new(syntax.function.sig.ident.span(), "`gpu` needs a free function; move it out"));
        }
        tune_syntax::loops::check_cases(&syntax)?;
        Ok(Self { generator: GpuKernel::new(&syntax, surroundings)?, function: CudaKernel::twin(syntax)? })
    }

    /// That of a kernel which uses no other items.
    pub fn harness_source(&self) -> String {
        Apart::new(self.syntax(), "", &Home::Module, &Surroundings::default(), Default::default())
            .with_harness(&self.kernel().harness())
    }

    /// It is not generic, so there is one instance.
    fn kernel(&self) -> &LoopKernel {
        &self.generator.kernel
    }

    fn program(&self, config: &Config) -> Result<Program, String> {
        let generated = self.generator.program(config)?;
        let files = vec![(format!("{}.cu", self.function.name()), generated.source)];
        Ok(Program { unit: Unit { files, options: Vec::new(), function: String::new() }, plan: generated.plan })
    }

    /// The case's sizes as far as its literals or a record's `sizes` tell them.
    fn sizes(&self, case: Option<usize>, sizes: Option<&BTreeMap<String, i64>>) -> Sizes {
        let literal = case.and_then(|case| self.kernel().literal_sizes(case)).map(|given| self.kernel().sizes(&given));
        literal.unwrap_or_else(|| self.kernel().sizes_by_name(sizes.unwrap_or(&BTreeMap::new())))
    }

    /// The model's choice for a typical GPU.
    fn guess(&self, case: Option<usize>) -> Known<'static> {
        let sizes = self.sizes(case, None);
        Known::Guess(self.kernel().named_sizes(&sizes), self.generator.space(&sizes, Gpu::TYPICAL).best_guess())
    }
}

impl Kind for Twin {
    fn syntax(&self) -> &Kernel {
        &self.function.syntax
    }

    fn check(&self, config: &Config, _: Isa) -> Result<(), String> {
        self.generator.check(config)
    }

    fn nearest(&self, number: usize, record: &Record, _: Isa) -> Config {
        let space = self.generator.space(&self.sizes(Some(number), Some(&record.sizes)), Gpu::TYPICAL);
        space.canonical(&record.config).unwrap_or_else(|| space.best_guess())
    }

    fn describe(&self, config: &Config) -> String {
        self.generator.describe(config)
    }

    fn listing(&self, config: &Config) -> String {
        let Ok(generated) = self.generator.program(config) else { return String::new() };
        let plan: String = generated.plan.lines().map(|line| format!("// {line}\n")).collect();
        format!("{}\n// The host's part:\n{plan}", generated.source)
    }

    fn space_size(&self, case: &Case, sizes: Option<&BTreeMap<String, i64>>, _: Isa) -> f64 {
        let number = self.syntax().attribute.cases.iter().position(|known| known.key() == case.key());
        self.generator.space(&self.sizes(number, sizes), Gpu::TYPICAL).size().max(1.0)
    }

    fn operations(&self, sizes: &BTreeMap<String, i64>) -> f64 {
        self.kernel().operations(&self.kernel().sizes_by_name(sizes))
    }

    fn spliced(&self, baked: &str) -> String {
        bake::spliced(&self.function, baked)
    }

    fn prepare<'a>(
        &'a self,
        planned: &'a PlannedKernel,
        cases: &[usize],
        tuner: &'a Tuner<'a>,
    ) -> Result<Vec<Box<dyn Workload + 'a>>, Fault> {
        let bench = Bench::find(planned, tuner)?;
        let prepare = |&number: &usize| {
            let mut case = LoopCase::new(self.kernel(), planned, tuner, number, bench.gpu.memory as f64 / COPIES)?;
            if !case.is_accepted {
                let reason = "a loop is empty or writes overlap, so it cannot be timed on a GPU; choose typical sizes";
                return Err(Fault::Unbuilt(Error::new(reason).at(planned.mention(&planned.cases()[number]))));
            }
            case.harness = bench.harness(case.harness);
            Ok(Box::new(TwinCase { twin: self, bench: bench.clone(), case }) as Box<dyn Workload>)
        };
        cases.iter().map(prepare).collect()
    }

    fn bake(
        &self,
        planned: &PlannedKernel,
        records: Option<&Records>,
        tuner: &Tuner<'_>,
    ) -> Result<Vec<(Part, String)>, Error> {
        let trusted = records.filter(|records| records.wrong_answer(planned).is_none());
        let unrecorded = |case: usize| {
            let older = trusted?.older(planned, &planned.cases()[case]);
            Some(if older.is_empty() { self.guess(Some(case)) } else { Known::Records(older) })
        };
        let mut cases = bake::known(planned, records, &unrecorded);
        cases.extend((cases.is_empty() && trusted.is_some()).then(|| self.guess(None)));
        let programs = &|config: &Config| self.program(config);
        let mut parts = Baker { kernel: &self.function, planned, tuner, programs }.bake(&cases)?;
        let (name, tests) = (self.function.name(), self.generator.assumptions());
        let guard = |test| {
            format!("if !({test}) {{ return ::core::result::Result::Err({RUNTIME}::cuda::unmet({name:?})); }}\n")
        };
        parts[0].1.insert_str(0, &(self.generator.witness.clone() + &String::from_iter(tests.iter().map(guard))));
        Ok(parts)
    }
}

impl Workload for TwinCase<'_> {
    fn sizes(&self) -> BTreeMap<String, i64> {
        self.case.sizes()
    }

    fn rig(&self, _: Duration) -> Result<Rig<'_>, Fault> {
        let (Self { twin, bench, case }, found) = (self, &self.bench.gpu);
        let gpu = Gpu {
            capability: found.capability,
            multiprocessors: found.multiprocessors,
            shared_per_block: found.shared_per_block,
            shared_per_multiprocessor: found.shared_per_multiprocessor,
            l2_bytes: found.l2,
        };
        let types = twin.generator.argument_types().join(" ");
        let mut builder = bench.builder(Box::new(|config| twin.program(config)), Box::new(move |_| types.clone()));
        let space = twin.generator.space(&case.sizes, gpu);
        let runner =
            case.runner(Some(Duration::ZERO), &mut || Ok(builder.build(&[Config::new()], Purpose::Final)?.remove(0)))?;
        let (batch, has_variants) = (builder.batch(), !space.best_guess().is_empty());
        Ok(Rig { space: Box::new(space), builder: Box::new(builder), runner, batch, has_variants })
    }
}
