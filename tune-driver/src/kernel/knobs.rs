//! What a kernel's knobs say of its configurations.

use std::collections::BTreeMap;

use tune_core::Config;
use tune_knobs::KnobKernel;
use tune_loops::Isa;
use tune_syntax::{Case, Kernel};

use super::analysis::Analysis;

impl Analysis for KnobKernel {
    fn syntax(&self) -> &Kernel {
        &self.syntax
    }

    fn check(&self, config: &Config, isa: Isa) -> Result<(), String> {
        self.check(config, isa)
    }

    fn describe(&self, config: &Config) -> String {
        self.describe(config)
    }

    fn listing(&self, config: &Config) -> String {
        self.listing(config)
    }

    fn space_size(&self, _: &Case, sizes: Option<&BTreeMap<String, i64>>, isa: Isa) -> f64 {
        self.space_size_of_case(sizes.unwrap_or(&BTreeMap::new()), isa).count
    }
}

#[cfg(feature = "cuda")]
impl Analysis for tune_knobs::CudaKernel {
    fn syntax(&self) -> &Kernel {
        &self.syntax
    }

    fn check(&self, config: &Config, _: Isa) -> Result<(), String> {
        self.host.check(config, Isa::Portable)
    }

    fn describe(&self, config: &Config) -> String {
        self.host.describe(config)
    }

    fn listing(&self, config: &Config) -> String {
        self.inclusion(config, &self.syntax.attribute.cuda.as_ref().map(|file| file.value()).unwrap_or_default())
    }

    fn space_size(&self, case: &Case, sizes: Option<&BTreeMap<String, i64>>, _: Isa) -> f64 {
        Analysis::space_size(&self.host, case, sizes, Isa::Portable)
    }
}
