//! Builds batches of a knob kernel's variants into copies of its crate.

use std::collections::BTreeMap;

use tune_core::{Builder, Config, Purpose, Result};
use tune_knobs::KnobKernel;

use super::c::CCompiler;
use crate::builder::Built;
use crate::within_crate::CrateCompiler;
use crate::{Artifact, BatchBuilder, PlannedKernel, Target};

pub(super) struct KnobBuilder<'a> {
    pub kernel: &'a KnobKernel,
    pub planned: &'a PlannedKernel,
    pub target: &'a Target,
    pub compiler: &'a CrateCompiler<'a>,
    /// A trial is built whole, so it serves in the final race too.
    pub built: BTreeMap<Config, Built>,
}

impl Builder for KnobBuilder<'_> {
    type Artifact = Artifact;

    fn build(&mut self, configs: &[Config], purpose: Purpose) -> Result<Vec<Built>> {
        let (kernel, planned, settings) = (self.kernel, self.planned, &self.planned.settings);
        let mut new: Vec<_> =
            configs.iter().filter(|it| !it.is_empty() && !self.built.contains_key(it)).cloned().collect();
        if let Some(file) = &kernel.syntax.attribute.c {
            let (work_dir, folder) = (self.compiler.compiler.work_dir, self.compiler.native_folder());
            let units: Vec<_> = new.iter().flat_map(|config| kernel.c_units(config)).collect();
            let compiler = CCompiler::new(file.value(), settings, self.target, work_dir, folder).optimising();
            let results = compiler.libraries(&units)?;
            self.built
                .extend(new.iter().zip(results).filter_map(|(config, it)| Some((config.clone(), Err(it.err()?)))));
            new.retain(|config| !self.built.contains_key(config));
        }
        let source = |configs: &[Config], _| kernel.trial_source(&planned.home, configs);
        let mut batches = BatchBuilder {
            compiler: self.compiler,
            source: &source,
            jobs: settings.jobs(),
            timeout: settings.build_timeout,
        };
        let results = batches.build(&new, purpose)?;
        self.built.extend(new.into_iter().zip(results));
        Ok(configs.iter().map(|config| self.built.get(config).cloned().unwrap_or(Ok(Artifact::Original))).collect())
    }
}
