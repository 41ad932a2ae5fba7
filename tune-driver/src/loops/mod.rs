//! Loop kernels. Their variants are built apart from the user's crate, and so is their harness where it can be.

mod bake;
mod case;
mod harness;
mod problem;

use std::collections::BTreeMap;

use tune_core::{Config, Error, Record};
use tune_loops::{Instances, Isa, LoopKernel, Machine, Sizes};
use tune_syntax::{Case, Kernel, Part};

pub(crate) use self::case::LoopCase;
use self::case::given;
pub use self::problem::Problem;
use crate::kind::{Kind, Outline, Workload};
use crate::{Fault, Job, PlannedKernel, Records, Tuner, machine};

impl Kind for Instances {
    fn syntax(&self) -> &Kernel {
        &self.syntax
    }

    fn check(&self, config: &Config, isa: Isa) -> Result<(), String> {
        self.all.iter().map(|kernel| kernel.check(config, isa)).reduce(Result::or).unwrap_or(Ok(()))
    }

    fn nearest(&self, number: usize, record: &Record, isa: Isa) -> Config {
        let kernel = self.of_case(number);
        kernel.nearest(&record.config, &kernel.sizes_by_name(&record.sizes), isa)
    }

    fn describe(&self, config: &Config) -> String {
        taking(self, config).describe(config)
    }

    fn listing(&self, config: &Config) -> String {
        taking(self, config).loops(config)
    }

    fn space_size(&self, case: &Case, sizes: Option<&BTreeMap<String, i64>>, isa: Isa) -> f64 {
        let number = self.syntax.attribute.cases.iter().position(|known| known.key() == case.key()).unwrap_or_default();
        let kernel = self.of_case(number);
        let literal = kernel.literal_sizes(number).map(|given| kernel.sizes(&given));
        let sizes = literal.unwrap_or_else(|| kernel.sizes_by_name(sizes.unwrap_or(&BTreeMap::new())));
        kernel.space(&sizes, Machine::typical(isa)).size().max(1.0)
    }

    fn operations(&self, sizes: &BTreeMap<String, i64>) -> f64 {
        let mut sized = self.all.iter().map(|kernel| (kernel, kernel.sizes_by_name(sizes)));
        sized.find(|(kernel, sizes)| kernel.accepts(sizes)).map_or(0.0, |(kernel, sizes)| kernel.operations(&sizes))
    }

    fn prepare<'a>(
        &'a self,
        planned: &'a PlannedKernel,
        cases: &[usize],
        tuner: &'a Tuner<'a>,
    ) -> Result<Vec<Box<dyn Workload + 'a>>, Fault> {
        let prepare = |&case: &usize| {
            Ok(Box::new(LoopCase::new(self.of_case(case), planned, tuner, case, f64::MAX)?) as Box<dyn Workload>)
        };
        cases.iter().map(prepare).collect()
    }

    fn outline<'a>(&'a self, job: Job<'a>, tuner: &'a Tuner<'a>) -> Result<Box<dyn Outline + 'a>, Fault> {
        let (kernel, planned) = (self.of_case(job.number), job.kernel);
        let sizes = kernel.sizes(&given(kernel, planned, job.number, tuner)?);
        let machine = match tuner.plan.target.is_cross() {
            true => Machine::typical(planned.machine.isa),
            false => machine::modelled(tuner.site.host(), planned.machine.isa, planned.settings.threads),
        };
        let bare = tuner.plan.target.triple.contains("-none").then(|| kernel.without_std());
        Ok(Box::new(LoopOutline { kernel, bare, sizes, machine }))
    }

    fn bake(
        &self,
        planned: &PlannedKernel,
        records: Option<&Records>,
        tuner: &Tuner<'_>,
    ) -> Result<Vec<(Part, String)>, Error> {
        let mut parts: Vec<_> = self.syntax.parts().map(|part| (part, String::new())).collect();
        let Some(records) = records else { return Ok(parts) };
        for kernel in &self.all {
            let unrecorded = |&number: &usize| {
                let is_unrecorded = records.current(planned, &planned.cases()[number]).is_empty();
                is_unrecorded.then(|| Some(kernel.sizes(&given(kernel, planned, number, tuner).ok()?))).flatten()
            };
            let sizes: Vec<_> = kernel.cases.iter().map(unrecorded).collect();
            let texts = bake::bake(kernel, planned, &sizes, records, &tuner.plan.target)?;
            parts.iter_mut().zip(texts).for_each(|((_, all), text)| *all += &text);
        }
        Ok(parts)
    }
}

struct LoopOutline<'a> {
    kernel: &'a LoopKernel,
    /// For a target that has no `std`.
    bare: Option<LoopKernel>,
    sizes: Sizes,
    machine: Machine,
}

impl Outline for LoopOutline<'_> {
    fn sizes(&self) -> BTreeMap<String, i64> {
        self.kernel.named_sizes(&self.sizes)
    }

    fn space(&self) -> Box<dyn tune_core::Space + '_> {
        Box::new(self.bare.as_ref().unwrap_or(self.kernel).space(&self.sizes, self.machine))
    }
}

/// An instance for which `config` is legal.
fn taking<'a>(instances: &'a Instances, config: &Config) -> &'a LoopKernel {
    let is_legal = |kernel: &&LoopKernel| [Isa::Avx512, Isa::Neon].iter().any(|&isa| kernel.check(config, isa).is_ok());
    instances.all.iter().find(is_legal).unwrap_or(&instances.all[0])
}
