//! Compiles variants into the files that a harness loads.

use std::path::PathBuf;

use tune_core::{Builder, Config, Error, Failure, FailureClass, Purpose, Result, digest};
use tune_runner::Artifact;
use tune_runtime::cuda::nvrtc::Output;
use tune_runtime::gpu::TrialFile;

use super::nvrtc::Nvrtc;
use super::program::{Program, Programs};

pub(super) struct GpuBuilder<'a> {
    pub nvrtc: Nvrtc<'a>,
    pub output: Output,
    pub programs: Box<Programs<'a>>,
    pub words: Box<dyn Fn(&Config) -> String + 'a>,
    /// Whether the empty configuration is part of the harness.
    pub leaves_baseline: bool,
}

impl GpuBuilder<'_> {
    pub fn batch(&self) -> usize {
        VARIANTS_PER_JOB * self.nvrtc.jobs
    }

    pub fn files(&self, configs: &[Config]) -> Result<Vec<std::result::Result<PathBuf, Failure>>> {
        let programs: Vec<_> = configs.iter().map(|config| (self.programs)(config)).collect();
        let orders: Vec<_> = programs.iter().flatten().map(|program| (&program.unit, self.output)).collect();
        let mut outcomes = self.nvrtc.compile(&orders)?.into_iter();
        let file = |(config, program): (&Config, &std::result::Result<Program, String>)| {
            let (plan, compiled) = match program.as_ref().map(|it| (&it.plan, outcomes.next().expect("one for each"))) {
                Ok((plan, Ok(compiled))) => (plan, compiled),
                Ok((_, Err(failure))) => return Ok(Err(failure)),
                Err(reason) => return Ok(Err(Failure::new(FailureClass::BuildError, reason))),
            };
            let (words, entry) = ((self.words)(config), if plan.is_empty() { &compiled.symbol } else { plan });
            let bytes = TrialFile { words: &words, entry, cubin: &compiled.image }.bytes();
            let name = digest(&bytes.escape_ascii().to_string());
            let path = self.nvrtc.folder.join(name).with_extension(Artifact::GPU_EXTENSION);
            std::fs::write(&path, bytes).map_err(Error::io("write", &path)).map(|()| Ok(path))
        };
        configs.iter().zip(&programs).map(file).collect()
    }
}

impl Builder for GpuBuilder<'_> {
    type Artifact = Artifact;

    fn build(&mut self, configs: &[Config], _: Purpose) -> Result<Vec<std::result::Result<Artifact, Failure>>> {
        let is_built = |config: &&Config| !(self.leaves_baseline && config.is_empty());
        let mut files = self.files(&Vec::from_iter(configs.iter().filter(is_built).cloned()))?.into_iter();
        let artifact = |config| match is_built(&config).then(|| files.next()).flatten() {
            Some(file) => file.map(|library| Artifact::Variant { library, symbol: String::new() }),
            None => Ok(Artifact::Original),
        };
        Ok(configs.iter().map(artifact).collect())
    }
}

/// Variants to each job between two looks at the results.
const VARIANTS_PER_JOB: usize = 4;
