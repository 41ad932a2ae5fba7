//! The code of a twin. The build script writes down its records, and the macro has it generated from the lifted loops.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tune_core::{Config, Error, Record, Result};
use tune_knobs::{CudaKernel, Winner};
use tune_loops::cuda::{Gpu, GpuKernel};
use tune_runner::WorkDir;
use tune_syntax::RUNTIME;

use super::bake::{self, Baker, CaseWinners, Embedding};
use super::nvrtc::{Nvrtc, Unit};
use super::program::Program;
use crate::kernel::twin::{nearest, sizes};
use crate::{MachineName, PlannedKernel, Records, Settings};

/// What the build script says of one twin.
#[derive(Debug, Serialize, Deserialize)]
pub struct TwinBrief {
    /// With its modules.
    pub name: String,
    place: String,
    build_timeout: Duration,
    /// So that a compiler cache sees NVRTC come, go or change.
    nvrtc_version: Option<[i32; 2]>,
    /// Whether code that was not measured may run, beside the baseline.
    may_guess: bool,
    cases: Vec<CaseRecords>,
}

#[derive(Debug, Serialize, Deserialize)]
struct CaseRecords {
    sizes: BTreeMap<String, i64>,
    /// By the names of their machines.
    winners: Vec<(String, Config)>,
    /// Whether they are from before an edit.
    are_older: bool,
}

pub(super) fn program(gpu: &GpuKernel, function: &CudaKernel, config: &Config) -> Result<Program, String> {
    let generated = gpu.program(config)?;
    let files = vec![(format!("{}.cu", function.name()), generated.source)];
    Ok(Program { unit: Unit { files, options: Vec::new(), function: String::new() }, plan: generated.plan })
}

impl TwinBrief {
    /// Without `records`, only the baseline is to run.
    pub(super) fn new(planned: &PlannedKernel, records: Option<&Records>) -> Self {
        let may_guess = records.is_some_and(|records| records.wrong_answer(planned).is_none());
        let of_case = |case| {
            let current = records.map(|records| records.current(planned, case)).unwrap_or_default();
            let older = records.filter(|_| may_guess && current.is_empty()).map(|records| records.older(planned, case));
            let (are_older, all) = (older.is_some(), older.unwrap_or(current));
            let winner = |(machine, record): &(MachineName, &Record)| (machine.to_string(), record.config.clone());
            let sizes = all.first().map(|(_, record)| record.sizes.clone()).unwrap_or_default();
            CaseRecords { sizes, winners: all.iter().map(winner).collect(), are_older }
        };
        let (name, place, build_timeout) =
            (planned.name.clone(), planned.place.clone(), planned.settings.build_timeout);
        let cases = planned.cases().iter().map(of_case).collect();
        Self { name, place, build_timeout, nvrtc_version: tune_runtime::cuda::nvrtc::version().ok(), may_guess, cases }
    }

    /// The model's choice for a typical GPU.
    fn guess(&self, gpu: &GpuKernel, case: Option<usize>) -> Option<CaseWinners> {
        let sizes = sizes(gpu, case, &BTreeMap::new());
        let guess = || Winner::new(gpu.kernel.named_sizes(&sizes), gpu.space(&sizes, Gpu::TYPICAL).best_guess());
        self.may_guess.then(guess).map(CaseWinners::Guess)
    }

    /// Adds to `outgrown` why any record does not fit.
    fn known(&self, gpu: &GpuKernel, number: usize, outgrown: &mut Vec<String>) -> Option<CaseWinners> {
        let (case, mut winners) = (self.cases.get(number)?, Vec::new());
        for (machine, config) in &case.winners {
            let config = match gpu.check(config) {
                Ok(()) => config.clone(),
                Err(_) if case.are_older => continue,
                Err(reason) => {
                    outgrown.push(reason);
                    nearest(gpu, config, &sizes(gpu, Some(number), &case.sizes))
                }
            };
            winners.push((MachineName::parse(machine)?, Winner::new(case.sizes.clone(), config)));
        }
        if winners.is_empty() { self.guess(gpu, Some(number)) } else { Some(CaseWinners::Records(winners)) }
    }

    /// The statements of the twin, and why any records do not fit. What NVRTC makes is kept in `folder`.
    pub fn code(&self, gpu: &GpuKernel, work_dir: &WorkDir, folder: PathBuf) -> Result<(String, Vec<String>)> {
        let settings = Settings { build_timeout: self.build_timeout, ..Settings::default() };
        self.code_with(gpu, Embedding::Images(Nvrtc::new(work_dir, folder, &settings)))
    }

    pub(super) fn code_with(&self, gpu: &GpuKernel, embedding: Embedding<'_>) -> Result<(String, Vec<String>)> {
        let (function, mut outgrown) = (CudaKernel::twin(gpu.kernel.syntax.clone()).map_err(Error::new)?, Vec::new());
        let numbers = bake::by_weight(&function.syntax.attribute.cases);
        let mut cases = Vec::from_iter(numbers.into_iter().filter_map(|number| self.known(gpu, number, &mut outgrown)));
        if cases.is_empty() {
            cases.extend(self.guess(gpu, None));
        }
        let baker = Baker {
            kernel: &function,
            name: &self.name,
            place: &self.place,
            embedding,
            programs: &|config| program(gpu, &function, config),
            describe: &|config| gpu.describe(config),
        };
        let name = function.name();
        let guard = |test| {
            format!("if !({test}) {{ return ::core::result::Result::Err({RUNTIME}::cuda::unmet({name:?})); }}\n")
        };
        let guards = String::from_iter(gpu.assumptions().iter().map(guard));
        Ok((guards + &baker.bake(&cases)?.remove(0).1, outgrown))
    }
}
