//! How each kind of kernel is measured and baked. Search, records, the log and the modes are the same for all.

use std::collections::BTreeMap;
use std::time::Duration;

use tune_core::{Builder, Config, Error, Result, Runner, Space};
use tune_syntax::Part;

use crate::{Artifact, Fault, Job, PlannedKernel, Records, Target, Tuner};

pub trait Backend {
    /// See [`PlannedKernel::code`].
    fn code(&self, planned: &PlannedKernel, records: &Records, target: &Target) -> Result<String>;

    /// See [`PlannedKernel::compiled_code`].
    fn compiled_code(&self, planned: &PlannedKernel, records: &Records, tuner: &Tuner<'_>) -> Result<String> {
        self.code(planned, records, &tuner.plan.target)
    }

    /// Makes these cases ready to search, or finds what is wrong with them.
    fn prepare<'a>(
        &'a self,
        planned: &'a PlannedKernel,
        cases: &[usize],
        tuner: &'a Tuner<'a>,
    ) -> Result<Vec<Box<dyn PreparedCase + 'a>>, Fault>;

    /// What a search needs of a case that a command of the user's measures.
    fn case_space<'a>(&'a self, job: Job<'a>, _: &'a Tuner<'a>) -> Result<Box<dyn CaseSpace + 'a>, Fault> {
        let reason = "`measure-command` is for kernels that run on a CPU; set it to \"\" for this one";
        Err(Fault::Case(Error::new(reason).at(job.mention())))
    }

    /// See [`PlannedKernel::bake`].
    fn bake(
        &self,
        planned: &PlannedKernel,
        records: Option<&Records>,
        tuner: &Tuner<'_>,
    ) -> Result<Vec<(Part, String)>>;
}

/// The text of [`Part::Code`] among baked parts.
pub fn code_part(parts: Vec<(Part, String)>) -> String {
    parts.into_iter().find(|(part, _)| *part == Part::Code).map(|(_, code)| code).unwrap_or_default()
}

/// One case that is ready to search.
pub trait PreparedCase {
    /// As its record stores them.
    fn sizes(&self) -> BTreeMap<String, i64>;

    /// The record's field of that name, for a `config` that has passed a final on [`Self::search_setup`].
    fn checked_sizes(&self, _config: &Config) -> BTreeMap<String, i64> {
        BTreeMap::new()
    }

    /// Sets up what measures this case. The body as written may take `budget` at least.
    fn search_setup(&self, budget: Duration) -> Result<SearchSetup<'_>, Fault>;
}

/// One case, as far as it is known without running the kernel.
pub trait CaseSpace {
    fn sizes(&self) -> BTreeMap<String, i64>;

    fn space(&self) -> Box<dyn Space + '_>;
}

/// What measures one case.
pub struct SearchSetup<'a> {
    pub space: Box<dyn Space + 'a>,
    pub builder: Box<dyn Builder<Artifact = Artifact> + 'a>,
    pub runner: Box<dyn Runner<Artifact> + 'a>,
    /// How many variants are best built together.
    pub batch: usize,
    /// False if nothing but the body as written is worth a trial.
    pub has_variants: bool,
}
