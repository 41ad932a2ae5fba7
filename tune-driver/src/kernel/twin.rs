//! The kernel that `gpu = name` generates from loops, and what its lifted body says of configurations.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use tune_core::{Config, Record, Space};
use tune_knobs::CudaKernel;
use tune_loops::cuda::{Gpu, GpuKernel};
use tune_loops::ir::Obstacle;
use tune_loops::{Isa, Sizes, StandaloneCopy};
use tune_syntax::{Case, Home, Kernel, Surroundings};

use super::analysis::Analysis;
use super::lifted::Lifted;
use super::loops::name_values;

/// Its body is known only after [`Tuner::lift`](crate::Tuner::lift).
pub struct Twin {
    pub(crate) function: CudaKernel,
    pub(crate) lifted: OnceCell<Lifted<Result<GpuKernel, Obstacle>>>,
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
        Ok((Self { function, lifted: OnceCell::from(Lifted { body: Ok(generator), is_apart: true }) }, harness))
    }

    pub(crate) fn generator(&self) -> Option<&GpuKernel> {
        self.lifted.get()?.body.as_ref().ok()
    }
}

/// The sizes of a case, as far as its literals or a record's `named` sizes tell them.
pub fn sizes(gpu: &GpuKernel, case: Option<usize>, named: &BTreeMap<String, i64>) -> Sizes {
    let literal = case.and_then(|case| gpu.kernel.literal_sizes(case)).map(|given| gpu.kernel.sizes(&given));
    literal.unwrap_or_else(|| gpu.kernel.sizes_by_name(named))
}

/// The legal configuration nearest to `config`.
pub fn nearest(gpu: &GpuKernel, config: &Config, sizes: &Sizes) -> Config {
    let space = gpu.space(sizes, Gpu::TYPICAL);
    space.canonical(config).unwrap_or_else(|| space.best_guess())
}

impl Analysis for Twin {
    fn syntax(&self) -> &Kernel {
        &self.function.syntax
    }

    fn check(&self, config: &Config, _: Isa) -> Result<(), String> {
        self.generator().map_or(Ok(()), |generator| generator.check(config))
    }

    fn nearest(&self, number: usize, record: &Record, _: Isa) -> Config {
        let nearest = |gpu| self::nearest(gpu, &record.config, &self::sizes(gpu, Some(number), &record.sizes));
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
        let sizes = |gpu| self::sizes(gpu, number, sizes.unwrap_or(&BTreeMap::new()));
        self.generator().map_or(1.0, |gpu| gpu.space(&sizes(gpu), Gpu::TYPICAL).size().max(1.0))
    }

    fn operations(&self, sizes: &BTreeMap<String, i64>) -> f64 {
        self.generator().map_or(0.0, |gpu| gpu.kernel.operations(&gpu.kernel.sizes_by_name(sizes)))
    }
}
