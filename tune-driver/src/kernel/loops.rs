//! A loop kernel, and what its lifted body says of configurations.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use tune_core::{Config, Record};
use tune_knobs::{KnobKernel, is_copy};
use tune_loops::{AS_WRITTEN, Instances, Isa, LoopKernel, Machine};
use tune_syntax::loops::check_cases;
use tune_syntax::{Case, Kernel};

use super::analysis::Analysis;
use super::lifted::Lifted;

/// A loop kernel. Its body is known only after [`Tuner::lift`](crate::Tuner::lift), which a build with all its
/// records never calls.
pub struct Loops {
    syntax: Kernel,
    pub(super) lifted: OnceCell<Lifted<Instances>>,
    /// What is measured if no case has a schedule.
    pub(crate) copies: Option<KnobKernel>,
}

impl Loops {
    pub fn new(syntax: Kernel) -> syn::Result<Self> {
        check_cases(&syntax)?;
        Ok(Self { copies: KnobKernel::copies(&syntax), syntax, lifted: OnceCell::new() })
    }

    pub fn instances(&self) -> Option<&Instances> {
        self.lifted.get().map(|lifted| &lifted.body)
    }

    pub(crate) fn all(&self) -> &[LoopKernel] {
        self.instances().map_or(&[], |instances| &instances.all)
    }

    fn layouts(&self) -> impl Iterator<Item = &LoopKernel> {
        self.all().iter().flat_map(LoopKernel::layouts)
    }

    pub(crate) fn of_case(&self, number: usize) -> Option<&LoopKernel> {
        self.instances()?.of_case(number)
    }

    /// The kernel that `config` belongs to, if that is a copy of the body.
    pub(crate) fn copies_for(&self, config: &Config) -> Option<&KnobKernel> {
        self.copies.as_ref().filter(|_| is_copy(config))
    }

    /// An instance for which `config` is legal.
    fn taking(&self, config: &Config) -> Option<&LoopKernel> {
        self.layouts()
            .find(|kernel| [Isa::Avx512, Isa::Neon, Isa::Simd128].iter().any(|&isa| kernel.check(config, isa).is_ok()))
    }
}

/// A configuration in words, where its kernel is not known.
pub(super) fn name_values(config: &Config) -> String {
    Vec::from_iter(config.iter().map(|(name, value)| format!("{name} = {value}"))).join(", ")
}

impl Analysis for Loops {
    fn syntax(&self) -> &Kernel {
        &self.syntax
    }

    fn is_tunable(&self, case: usize) -> bool {
        self.needs_record(case) || (self.copies.is_some() && self.all().is_empty())
    }

    fn needs_record(&self, case: usize) -> bool {
        self.instances().is_none_or(|instances| instances.of_case(case).is_some())
    }

    fn check(&self, config: &Config, isa: Isa) -> Result<(), String> {
        if let Some(copies) = self.copies_for(config) {
            return copies.check(config, isa);
        }
        self.layouts().map(|kernel| kernel.check(config, isa)).reduce(Result::or).unwrap_or(Ok(()))
    }

    fn nearest(&self, number: usize, record: &Record, isa: Isa) -> Config {
        let nearest = |kernel: &LoopKernel| kernel.nearest(&record.config, &kernel.sizes_by_name(&record.sizes), isa);
        self.of_case(number).map(|kernel| nearest(kernel.for_layout(&record.sizes))).unwrap_or_default()
    }

    fn describe(&self, config: &Config) -> String {
        if let Some(copies) = self.copies_for(config) {
            return copies.describe(config);
        }
        match self.taking(config) {
            Some(kernel) => match kernel.region().filter(|_| !config.is_empty()) {
                Some(region) => format!("the loops at line {}: {}", region.position.line, kernel.describe(config)),
                None => kernel.describe(config),
            },
            None if config.is_empty() => AS_WRITTEN.to_owned(),
            None => name_values(config),
        }
    }

    fn listing(&self, config: &Config) -> String {
        self.taking(config).map(|kernel| kernel.loops(config)).unwrap_or_default()
    }

    fn space_size(&self, case: &Case, sizes: Option<&BTreeMap<String, i64>>, isa: Isa) -> f64 {
        let number = self.syntax.attribute.cases.iter().position(|known| known.key() == case.key()).unwrap_or_default();
        let size = |kernel: &LoopKernel| {
            let kernel = sizes.map_or(kernel, |sizes| kernel.for_layout(sizes));
            let sizes = sizes.map_or_else(|| kernel.guessed_sizes(Some(number)), |sizes| kernel.sizes_by_name(sizes));
            kernel.space(&sizes, Machine::typical(isa)).size()
        };
        self.of_case(number).map_or(1.0, size).max(1.0)
    }

    fn operations(&self, sizes: &BTreeMap<String, i64>) -> f64 {
        let mut sized = self.layouts().map(|kernel| (kernel, kernel.sizes_by_name(sizes)));
        sized.find(|(kernel, sizes)| kernel.accepts(sizes)).map_or(0.0, |(kernel, sizes)| kernel.operations(&sizes))
    }
}
