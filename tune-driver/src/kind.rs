//! What differs between kinds of kernel. Search, records, the log and the modes are the same for all.

use std::collections::BTreeMap;

use tune_core::{Config, Result, Verdict};
use tune_loops::Isa;
use tune_syntax::{Kernel, Part};

use crate::tuner::CaseSearch;
use crate::{Fault, PlannedKernel, Records, Tuner};

pub trait Kind {
    fn syntax(&self) -> &Kernel;

    /// Says why `config` is illegal on a CPU of level `isa`, if it is.
    fn check(&self, config: &Config, isa: Isa) -> std::result::Result<(), String>;

    /// A legal configuration in words.
    fn describe(&self, config: &Config) -> String;

    /// Makes these cases ready to search, or finds what is wrong with them.
    fn prepare<'a>(
        &'a self,
        planned: &'a PlannedKernel,
        cases: &[usize],
        tuner: &'a Tuner<'a>,
    ) -> std::result::Result<Vec<Box<dyn Workload + 'a>>, Fault>;

    /// The text of each part for the macro to splice in. Without `records`, the body is to run as written.
    fn bake(
        &self,
        planned: &PlannedKernel,
        records: Option<&Records>,
        tuner: &Tuner<'_>,
    ) -> Result<Vec<(Part, String)>>;
}

/// One case that is ready to search.
pub trait Workload {
    /// As its record stores them.
    fn sizes(&self) -> BTreeMap<String, i64>;

    /// The float operations of one call, or zero if they are not known.
    fn operations(&self) -> f64 {
        0.0
    }

    /// Runs `search` with this case's space, builder and runner.
    fn search(&self, search: &mut CaseSearch<'_>) -> std::result::Result<Verdict, Fault>;
}
