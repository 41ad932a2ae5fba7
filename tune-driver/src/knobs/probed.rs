//! A knob kernel's harness, with how the default behaves on each case.

use tune_core::{Error, Runner};
use tune_knobs::{KnobKernel, Number};
use tune_runner::{Artifact, Harness, Reference, Setup, Task};

use crate::{Fault, PlannedKernel, Tuner};

pub(crate) struct Probed<'a> {
    kernel: &'a KnobKernel,
    planned: &'a PlannedKernel,
    tuner: &'a Tuner<'a>,
    harness: Harness,
    /// The default's run on every case, whole and perhaps cut.
    references: Vec<Reference>,
}

impl<'a> Probed<'a> {
    pub fn new(
        kernel: &'a KnobKernel,
        planned: &'a PlannedKernel,
        tuner: &'a Tuner<'a>,
        harness: Harness,
    ) -> Result<Self, Fault> {
        let mut references = Vec::new();
        for (number, case) in planned.cases().iter().enumerate() {
            let probe = |cut| tuner.site.probe(&harness, Task { case: number, cut });
            let unloadable = |error: Error| {
                let fault = if tuner.site.is_remote() { Fault::Setup } else { Fault::Unbuilt };
                fault(error.at(planned.heading()))
            };
            let whole = probe(0).map_err(unloadable)?;
            references.push(whole.map_err(|reason| Fault::Case(Error::new(reason).at(planned.mention(case))))?);
            // Cases tend to have round sizes, which hide a forgotten remainder. The default may refuse others.
            if kernel.may_cut_slices() {
                references.extend(probe(1)?.ok());
            }
        }
        Ok(Self { kernel, planned, tuner, harness, references })
    }

    fn reference(&self, case: usize) -> &Reference {
        let whole = Task { case, cut: 0 };
        self.references.iter().find(|reference| reference.task == whole).expect("every case was probed")
    }

    pub fn measures(&self, case: usize) -> Vec<Number> {
        self.reference(case).measures.iter().filter_map(|word| word.parse().ok()).collect()
    }

    pub fn runner(&self, case: usize) -> Box<dyn Runner<Artifact> + 'a> {
        // The winner will serve calls between the cases too, so it must be right on all of its instance.
        let (timed, instance) = (self.reference(case), |case: usize| self.kernel.instance(&self.planned.cases()[case]));
        let others =
            self.references.iter().filter(|it| it.task != timed.task && instance(it.task.case) == instance(case));
        let setup = Setup::Knobs { timed: timed.clone(), others: others.cloned().collect() };
        self.tuner.site.runner(self.harness.clone(), setup)
    }
}
