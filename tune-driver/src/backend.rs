//! What differs between kinds of kernel. Search, records, the log and the modes are the same for all.

use std::collections::BTreeMap;
use std::time::Duration;

use tune_core::{Builder, Config, Error, Record, Result, Runner, Space};
use tune_loops::Isa;
use tune_syntax::{Case, Kernel, Part};

use crate::loops::Liftable;
use crate::{Artifact, Fault, Job, Loops, PlannedKernel, Records, Tuner};

pub trait Backend {
    fn syntax(&self) -> &Kernel;

    fn loops(&self) -> Option<&Loops> {
        None
    }

    /// `None` if its body is never analysed.
    fn liftable(&self) -> Option<&dyn Liftable> {
        None
    }

    /// False if the case is known to have nothing to measure.
    fn is_tunable(&self, case: usize) -> bool {
        self.needs_record(case)
    }

    /// False if the case is known to run as written, whatever is recorded.
    fn needs_record(&self, _case: usize) -> bool {
        true
    }

    /// Says why `config` is illegal on a CPU of level `isa`, if it is.
    fn check(&self, config: &Config, isa: Isa) -> Result<(), String>;

    /// The legal configuration nearest to that of `record`, which is for case `number` and fails [`Self::check`].
    fn nearest(&self, _number: usize, _record: &Record, _isa: Isa) -> Config {
        Config::new()
    }

    /// A legal configuration in words.
    fn describe(&self, config: &Config) -> String;

    /// A legal configuration as loops or as source, for people to read.
    fn listing(&self, config: &Config) -> String;

    /// About how many configurations `case` has on a CPU of level `isa`. `sizes` are a record's, if it has one.
    fn space_size(&self, case: &Case, sizes: Option<&BTreeMap<String, i64>>, isa: Isa) -> f64;

    /// The float operations of one call with a record's `sizes`, or zero if they are not known.
    fn operations(&self, _sizes: &BTreeMap<String, i64>) -> f64 {
        0.0
    }

    /// Text from [`Self::bake`] as the compiler will see it.
    fn spliced(&self, baked: &str, _: &Tuner<'_>) -> String {
        baked.to_owned()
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

    /// The text of each part for the macro. Without `records`, the body is to run as written.
    fn bake(
        &self,
        planned: &PlannedKernel,
        records: Option<&Records>,
        tuner: &Tuner<'_>,
    ) -> Result<Vec<(Part, String)>>;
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
