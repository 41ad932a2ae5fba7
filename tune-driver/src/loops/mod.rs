//! Loop kernels. Their variants are built apart from the user's crate, and so is their harness where it can be.

mod brief;
mod case;
mod harness;
mod problem;

use std::collections::BTreeMap;

use tune_core::Error;
use tune_loops::{Brief, LoopKernel, Machine, Sizes};
use tune_syntax::Part;

pub(crate) use self::case::{GivenCase, LoopCase};
pub use self::problem::Problem;
use crate::backend::{Backend, CaseSpace, PreparedCase};
use crate::{Analysis, Fault, Job, Loops, PlannedKernel, Records, Target, Tuner, knobs, machine};

impl Loops {
    /// What measures case `number`, with the sizes that the case gives. The first case of its instance decides how
    /// arrays are taken to lie.
    fn of_job(&self, number: usize, planned: &PlannedKernel, tuner: &Tuner<'_>) -> Result<GivenCase<'_>, Fault> {
        let kernel = self.of_case(number).expect("a case is measured only once it is lifted");
        if kernel.layouts().count() == 1 {
            return GivenCase::new(kernel, planned, number, tuner);
        }
        let first = GivenCase::new(kernel, planned, kernel.cases()[0], tuner)?;
        let layout = kernel.for_layout(&kernel.named_sizes(&first.sizes()));
        if first.number == number && std::ptr::eq(layout, kernel) {
            return Ok(first);
        }
        GivenCase::new(layout, planned, number, tuner)
    }

    /// Whether no part of it has a schedule for any case, so that no code will be generated.
    fn lacks_schedules(&self, planned: &PlannedKernel, tuner: &Tuner<'_>) -> Result<bool, Fault> {
        let has_any = |kernel: &LoopKernel, sizes| kernel.lack_of_schedules(&sizes, planned.machine.isa).is_none();
        if self.all().iter().any(|kernel| has_any(kernel, kernel.guessed_sizes(kernel.cases().first().copied()))) {
            return Ok(false);
        }
        for number in (0..planned.cases().len()).filter(|&number| self.needs_record(number)) {
            let case = self.of_job(number, planned, tuner)?;
            if has_any(case.kernel, case.sizes()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn brief(&self, planned: &PlannedKernel, records: &Records, target: &Target) -> Result<Brief, Error> {
        let mut current = planned.cases().iter().flat_map(|case| records.current(planned, case));
        let copies = match current.find_map(|(_, record)| self.copies_for(&record.config)) {
            Some(copies) => knobs::parts(copies, planned, records, target)?,
            None => Vec::new(),
        };
        Ok(brief::brief(planned, records, target, copies.into_iter().map(|(_, text)| text).collect()))
    }
}

impl Backend for Loops {
    fn code(&self, planned: &PlannedKernel, records: &Records, target: &Target) -> Result<String, Error> {
        let brief = self.brief(planned, records, target)?;
        Ok(self.all().iter().filter_map(|kernel| kernel.bake(&brief).ok()?.main_module(kernel)).collect())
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
            Ok(Box::new(LoopCase::new(self.of_job(case, planned, tuner)?, planned, tuner, f64::MAX)?)
                as Box<dyn PreparedCase>)
        };
        cases.iter().filter(|&&case| self.needs_record(case)).map(prepare).collect()
    }

    fn case_space<'a>(&'a self, job: Job<'a>, tuner: &'a Tuner<'a>) -> Result<Box<dyn CaseSpace + 'a>, Fault> {
        let (case, planned) = (self.of_job(job.number, job.kernel, tuner)?, job.kernel);
        let (kernel, sizes) = (case.kernel, case.sizes());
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
        let brief = serde_json::to_string(&self.brief(planned, records, &tuner.plan.target)?).map_err(Error::new)?;
        Ok(vec![(Part::Code, planned.briefs_text(&brief))])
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
