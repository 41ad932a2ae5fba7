//! Loop kernels. Their variants are built apart from the user's crate, and so is their harness where it can be.

mod brief;
mod case;
mod harness;
mod lifting;
mod problem;

use std::cell::OnceCell;
use std::collections::BTreeMap;

use tune_core::{Config, Error, Record};
use tune_knobs::{KnobKernel, is_copy};
use tune_loops::ir::Obstacle;
use tune_loops::{AS_WRITTEN, Brief, Instances, Isa, LoopKernel, Machine, Sizes};
use tune_syntax::loops::{Briefs, check_cases};
use tune_syntax::{Case, Kernel, Part};

pub(crate) use self::case::LoopCase;
use self::case::given;
pub use self::lifting::Liftable;
pub(crate) use self::lifting::Source;
pub use self::problem::Problem;
use crate::backend::{Backend, CaseSpace, PreparedCase};
use crate::{Fault, Job, PlannedKernel, Records, Tuner, machine};

/// A loop kernel. Its body is known only after [`Tuner::lift`], which a build with all its records never calls.
pub struct Loops {
    syntax: Kernel,
    lifted: OnceCell<Lifted>,
    /// What is measured if no case has a schedule.
    copies: Option<KnobKernel>,
}

struct Lifted {
    instances: Instances,
    /// Whether it was compiled apart from its crate.
    is_apart: bool,
}

impl Loops {
    pub fn new(syntax: Kernel) -> syn::Result<Self> {
        check_cases(&syntax)?;
        Ok(Self { copies: KnobKernel::copies(&syntax), syntax, lifted: OnceCell::new() })
    }

    pub fn instances(&self) -> Option<&Instances> {
        self.lifted.get().map(|lifted| &lifted.instances)
    }

    fn all(&self) -> &[LoopKernel] {
        self.instances().map_or(&[], |instances| &instances.all)
    }

    fn layouts(&self) -> impl Iterator<Item = &LoopKernel> {
        self.all().iter().flat_map(LoopKernel::layouts)
    }

    fn of_case(&self, number: usize) -> Option<&LoopKernel> {
        self.instances()?.of_case(number)
    }

    /// What measures case `number`. The first case of its instance decides how arrays are taken to lie.
    fn of_job(&self, number: usize, planned: &PlannedKernel, tuner: &Tuner<'_>) -> Result<&LoopKernel, Fault> {
        let kernel = self.of_case(number).expect("a case is measured only once it is lifted");
        if kernel.layouts().count() == 1 {
            return Ok(kernel);
        }
        let sizes = kernel.sizes(&given(kernel, planned, kernel.cases()[0], tuner)?);
        Ok(kernel.for_layout(&kernel.named_sizes(&sizes)))
    }

    /// The kernel that `config` belongs to, if that is a copy of the body.
    fn copies_for(&self, config: &Config) -> Option<&KnobKernel> {
        self.copies.as_ref().filter(|_| is_copy(config))
    }

    /// Whether no part of it has a schedule for any case, so that no code will be generated.
    fn lacks_schedules(&self, planned: &PlannedKernel, tuner: &Tuner<'_>) -> Result<bool, Fault> {
        let lacks = |kernel: &LoopKernel, sizes: &Sizes| kernel.lack_of_schedules(sizes, planned.machine.isa).is_some();
        let mut all_lack =
            self.all().iter().all(|kernel| lacks(kernel, &kernel.guessed_sizes(kernel.cases().first().copied())));
        for case in (0..planned.cases().len()).filter(|&case| self.needs_record(case)) {
            all_lack = all_lack && {
                let kernel = self.of_job(case, planned, tuner)?;
                lacks(kernel, &kernel.sizes(&given(kernel, planned, case, tuner)?))
            };
        }
        Ok(all_lack)
    }

    /// An instance for which `config` is legal.
    fn taking(&self, config: &Config) -> Option<&LoopKernel> {
        self.layouts().find(|kernel| [Isa::Avx512, Isa::Neon].iter().any(|&isa| kernel.check(config, isa).is_ok()))
    }
}

/// A configuration in words, where its kernel is not known.
pub(crate) fn name_values(config: &Config) -> String {
    Vec::from_iter(config.iter().map(|(name, value)| format!("{name} = {value}"))).join(", ")
}

impl Liftable for Loops {
    fn is_apart(&self) -> Option<bool> {
        self.lifted.get().map(|lifted| lifted.is_apart)
    }

    fn lift(&self, source: Result<Source<'_>, Obstacle>, _: bool) -> Option<Instances> {
        let lift = |source: Source<'_>| source.lifter.lift(source.probes, source.origin);
        Some(source.map_or_else(|obstacle| Instances::none(&self.syntax, obstacle), lift))
    }
}

impl Backend for Loops {
    fn syntax(&self) -> &Kernel {
        &self.syntax
    }

    fn loops(&self) -> Option<&Loops> {
        Some(self)
    }

    fn liftable(&self) -> Option<&dyn Liftable> {
        Some(self)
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

    fn spliced(&self, baked: &str, _: &Tuner<'_>) -> String {
        let text = Briefs::parse(baked).map(|briefs| briefs.targets.concat()).unwrap_or_default();
        let Ok(brief) = serde_json::from_str::<Brief>(&text) else { return String::new() };
        self.all().iter().filter_map(|kernel| kernel.bake(&brief).ok()?.modules.into_iter().next()).collect()
    }

    fn prepare<'a>(
        &'a self,
        planned: &'a PlannedKernel,
        cases: &[usize],
        tuner: &'a Tuner<'a>,
    ) -> Result<Vec<Box<dyn PreparedCase + 'a>>, Fault> {
        // Copies need results that can be compared, which no loop kernel has to have. So it is no fault if they fail.
        if let Some(copies) = &self.copies
            && self.lacks_schedules(planned, tuner)?
            && let Ok(prepared) = copies.prepare(planned, cases, tuner)
        {
            return Ok(prepared);
        }
        let prepare = |&case: &usize| {
            Ok(Box::new(LoopCase::new(self.of_job(case, planned, tuner)?, planned, tuner, case, f64::MAX)?)
                as Box<dyn PreparedCase>)
        };
        cases.iter().filter(|&&case| self.needs_record(case)).map(prepare).collect()
    }

    fn case_space<'a>(&'a self, job: Job<'a>, tuner: &'a Tuner<'a>) -> Result<Box<dyn CaseSpace + 'a>, Fault> {
        let (kernel, planned) = (self.of_job(job.number, job.kernel, tuner)?, job.kernel);
        let sizes = kernel.sizes(&given(kernel, planned, job.number, tuner)?);
        let machine = match tuner.plan.target.is_cross() {
            true => Machine::typical(planned.machine.isa),
            false => machine::modelled(tuner.executor.host(), planned.machine.isa, planned.settings.threads),
        };
        let bare = tuner.plan.target.triple.contains("-none").then(|| kernel.without_std());
        Ok(Box::new(LoopCaseSpace { kernel, bare, sizes, machine }))
    }

    fn bake(
        &self,
        planned: &PlannedKernel,
        records: Option<&Records>,
        tuner: &Tuner<'_>,
    ) -> Result<Vec<(Part, String)>, Error> {
        let Some(records) = records else { return Ok(vec![(Part::Code, String::new())]) };
        let mut current = planned.cases().iter().flat_map(|case| records.current(planned, case));
        let copies = current.find_map(|(_, record)| self.copies_for(&record.config));
        let copies = copies.map(|copies| copies.bake(planned, Some(records), tuner)).transpose()?.unwrap_or_default();
        let brief =
            brief::brief(planned, records, &tuner.plan.target, copies.into_iter().map(|(_, text)| text).collect());
        let brief = serde_json::to_string(&brief).map_err(Error::new)?;
        Ok(vec![(Part::Code, Briefs::text(&planned.home.header().unwrap_or_default().to_string(), &brief))])
    }
}

struct LoopCaseSpace<'a> {
    kernel: &'a LoopKernel,
    /// For a target that has no `std`.
    bare: Option<LoopKernel>,
    sizes: Sizes,
    machine: Machine,
}

impl CaseSpace for LoopCaseSpace<'_> {
    fn sizes(&self) -> BTreeMap<String, i64> {
        self.kernel.named_sizes(&self.sizes)
    }

    fn space(&self) -> Box<dyn tune_core::Space + '_> {
        Box::new(self.bare.as_ref().unwrap_or(self.kernel).space(&self.sizes, self.machine))
    }
}
