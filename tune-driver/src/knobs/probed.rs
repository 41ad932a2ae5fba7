//! A knob kernel's harness, with how the default behaves on each case.

use std::cell::RefCell;
use std::collections::BTreeMap;

use tune_core::{Config, Error, Runner};
use tune_knobs::{KnobKernel, Number};
use tune_runner::{Artifact, Harness, Input, Reference, Setup, Stress, StressPlan, Task};

use crate::{Fault, PlannedKernel, Tuner};

pub(crate) struct ProbedHarness<'a> {
    kernel: &'a KnobKernel,
    planned: &'a PlannedKernel,
    tuner: &'a Tuner<'a>,
    harness: Harness,
    /// The default's run on every case, whole and perhaps cut.
    references: Vec<Reference>,
    /// For each case that has had a runner, the measures of the longer inputs that it checks in full.
    covered: RefCell<BTreeMap<usize, Vec<Vec<Number>>>>,
}

fn numbers(words: &[String]) -> Vec<Number> {
    words.iter().filter_map(|word| word.parse().ok()).collect()
}

impl<'a> ProbedHarness<'a> {
    pub fn new(
        kernel: &'a KnobKernel,
        planned: &'a PlannedKernel,
        tuner: &'a Tuner<'a>,
        harness: Harness,
    ) -> Result<Self, Fault> {
        let mut references = Vec::new();
        for (number, case) in planned.cases().iter().enumerate() {
            let probe = |input| tuner.executor.probe(&harness, Task { case: number, input });
            let unloadable = |error: Error| {
                let fault = if tuner.executor.is_remote() { Fault::Setup } else { Fault::Unbuilt };
                fault(error.at(planned.heading()))
            };
            let whole = probe(Input::Whole).map_err(unloadable)?;
            references.push(whole.map_err(|reason| Fault::Case(Error::new(reason).at(planned.mention(case))))?);
            // Cases tend to have round sizes, which hide a forgotten remainder. The default may refuse others.
            if kernel.may_cut_slices() {
                references.extend(probe(Input::Shorter)?.ok());
            }
        }
        Ok(Self { kernel, planned, tuner, harness, references, covered: RefCell::default() })
    }

    fn reference(&self, case: usize) -> &Reference {
        let whole = Task { case, input: Input::Whole };
        self.references.iter().find(|reference| reference.task == whole).expect("every case was probed")
    }

    pub fn measures(&self, case: usize) -> Vec<Number> {
        numbers(&self.reference(case).measures)
    }

    pub fn checked_sizes(&self, case: usize, config: &Config) -> BTreeMap<String, i64> {
        let covered = self.covered.borrow();
        self.kernel.checked_sizes(config, &self.measures(case), covered.get(&case).map_or(&[], Vec::as_slice))
    }

    fn stress(&self, case: usize) -> Result<Stress, Error> {
        let kernel = self.kernel;
        if !kernel.needs_stress() {
            return Ok(Stress::default());
        }
        let plan =
            StressPlan { names: kernel.argument_names(), literals: kernel.literals(), is_unsafe: kernel.is_unsafe() };
        self.tuner.executor.stress(&self.harness, self.reference(case).clone(), plan)
    }

    /// Stress inputs are found here and not with the cases, since their sizes follow a clock and now the machine is quiet.
    pub fn runner(&self, case: usize) -> Result<Box<dyn Runner<Artifact> + 'a>, Error> {
        let stress = self.stress(case)?;
        self.covered.borrow_mut().insert(case, stress.covered.iter().map(|measures| numbers(measures)).collect());
        // The winner will serve calls between the cases too, so it must be right on all of its instance.
        let (timed, instance) = (self.reference(case), |case: usize| self.kernel.instance(&self.planned.cases()[case]));
        let others =
            self.references.iter().filter(|it| it.task != timed.task && instance(it.task.case) == instance(case));
        let setup = Setup::Knobs { timed: timed.clone(), others: others.cloned().collect(), stress: stress.checks };
        Ok(self.tuner.executor.runner(self.harness.clone(), setup))
    }
}
