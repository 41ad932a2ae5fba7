//! Cases that a command of the user's measures: see the setting `measure-command`.

mod cost;
mod pin;
mod runner;

use std::collections::BTreeMap;
use std::time::Duration;

use tune_core::{Builder, Config, Error, Failure, Purpose, Result};

pub use self::pin::Pin;
use self::runner::CommandRunner;
use crate::backend::{Backend, CaseSpace, PreparedCase, SearchSetup};
use crate::{Artifact, Fault, Job, PlannedKernel, Tuner};

struct CommandCase<'a> {
    tuner: &'a Tuner<'a>,
    job: Job<'a>,
    line: &'a str,
    case_space: Box<dyn CaseSpace + 'a>,
}

pub(crate) fn prepare<'a>(
    line: &'a str,
    backend: &'a dyn Backend,
    kernel: &'a PlannedKernel,
    cases: &[usize],
    tuner: &'a Tuner<'a>,
) -> Result<Vec<Box<dyn PreparedCase + 'a>>, Fault> {
    let spaces = kernel.jobs().map(|job| backend.case_space(job, tuner)).collect::<Result<Vec<_>, _>>()?;
    let sizes: Vec<_> = spaces.iter().map(|case_space| case_space.sizes()).collect();
    if let Some((job, _)) = kernel.jobs().zip(&sizes).find(|(_, own)| own.is_empty() && sizes.len() > 1) {
        let reason = "under `measure-command` its sizes must be known without running it; write them as plain numbers";
        return Err(Fault::Case(Error::new(reason).at(job.mention())));
    }
    let wanted = kernel.jobs().zip(spaces).filter(|(job, _)| cases.contains(&job.number));
    Ok(wanted.map(|(job, case_space)| Box::new(CommandCase { tuner, job, line, case_space }) as _).collect())
}

impl PreparedCase for CommandCase<'_> {
    fn sizes(&self) -> BTreeMap<String, i64> {
        self.case_space.sizes()
    }

    fn search_setup(&self, _: Duration) -> Result<SearchSetup<'_>, Fault> {
        let Self { tuner, job, line, .. } = *self;
        let runner = CommandRunner { tuner, job, line, sizes: self.sizes(), known: BTreeMap::new(), first_run: None };
        let space = self.case_space.space();
        Ok(SearchSetup { space, builder: Box::new(Pinner), runner: Box::new(runner), batch: 1, has_variants: true })
    }
}

struct Pinner;

impl Builder for Pinner {
    type Artifact = Artifact;

    fn build(&mut self, configs: &[Config], _: Purpose) -> Result<Vec<Result<Artifact, Failure>>> {
        Ok(configs.iter().map(|config| Ok(runner::artifact(config))).collect())
    }
}
