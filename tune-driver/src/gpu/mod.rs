//! Kernels for NVIDIA GPUs. NVRTC alone builds their variants, which the harness loads as files.

mod bake;
mod builder;
mod knobs;
mod nvrtc;
mod program;
mod twin;
mod twin_code;

use tune_core::{Config, Error};
use tune_runner::{Gpu, Harness};
use tune_runtime::cuda::nvrtc::{Output, output_for};

use self::builder::GpuBuilder;
use self::nvrtc::Nvrtc;
pub use self::nvrtc::run_nvrtc;
use self::program::Programs;
pub use self::twin_code::TwinBrief;
use crate::{Fault, PlannedKernel, Tuner};

/// The GPU on which a kernel is measured, and what NVRTC makes for it.
#[derive(Clone)]
struct GpuSetup<'a> {
    planned: &'a PlannedKernel,
    tuner: &'a Tuner<'a>,
    gpu: Gpu,
    output: Output,
}

impl<'a> GpuSetup<'a> {
    fn find(planned: &'a PlannedKernel, tuner: &'a Tuner<'a>) -> Result<Self, Fault> {
        let absent = |reasons: &[String]| Fault::Absent(Error::new(reasons.join(". Also, ")));
        let compiler = tune_runtime::cuda::nvrtc::capabilities().err().map(|error| error.to_string());
        let gpu = match tuner.executor.gpu(planned.settings.device)? {
            Ok(gpu) => gpu,
            Err(reason) => return Err(absent(&Vec::from_iter([reason].into_iter().chain(compiler)))),
        };
        let output = output_for(gpu.capability).map_err(|error| absent(&[error.to_string()]))?;
        Ok(Self { planned, tuner, gpu, output })
    }

    fn harness(&self, harness: Harness) -> Harness {
        Harness { device: Some(self.planned.settings.device), ..harness }
    }

    /// `words` gives those of each variant's `TrialFile`.
    fn builder<'b>(
        &'b self,
        programs: Box<Programs<'b>>,
        words: Box<dyn Fn(&Config) -> String + 'b>,
    ) -> GpuBuilder<'b> {
        let work_dir = self.tuner.work_dir;
        let nvrtc = Nvrtc::new(work_dir, work_dir.path("cuda"), &self.planned.settings);
        GpuBuilder { nvrtc, output: self.output, programs, words, leaves_baseline: false }
    }
}
