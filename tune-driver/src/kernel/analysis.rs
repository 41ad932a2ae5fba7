//! What can be said of any kind of kernel without building it.

use std::collections::BTreeMap;

use tune_core::{Config, Record};
use tune_loops::Isa;
use tune_syntax::{Case, Kernel};

pub trait Analysis {
    fn syntax(&self) -> &Kernel;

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
}
