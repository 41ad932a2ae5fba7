//! The part of a build script that measures what has no record.

use std::path::Path;

use tune_core::{Error, Result};
use tune_driver::{
    Conditions, Event, Fault, Job, LocalExecutor, MachineName, Plan, PlannedKernel, Records, Tuner, WorkDir,
};

use crate::cargo;
use crate::mode::{BuildPolicy, Mode};
use crate::package::Package;
use crate::worker_group::{WorkerGroup, key_of};

pub struct BuildMeasurer<'a> {
    pub package: &'a Package,
    pub policy: &'a BuildPolicy,
    pub work_dir: &'a WorkDir,
    pub report: &'a dyn Fn(Event<'_>),
    pub conditions: Conditions<'a>,
}

impl BuildMeasurer<'_> {
    /// Whether this build would measure `kernel`, had it no record.
    pub fn covers(&self, kernel: &PlannedKernel) -> bool {
        self.policy.measures
            && match kernel.settings.measure_command {
                // The command must know that it gets a target folder of its own.
                Some(_) => self.policy.mode == Mode::Tune,
                None => key_of(kernel).is_some() || !self.package.cargo.target.is_cross(),
            }
    }

    /// Says whether there was anything to measure.
    pub fn run(&self, plan: &mut Plan, records: &mut Records) -> Result<bool> {
        // Asking for a GPU takes a second, so that waits until one is needed.
        plan.locate(&LocalExecutor::new(self.work_dir), |kernel| !kernel.is_for_gpu())?;
        self.warn_of_commands(plan, records);
        let kernels = plan.kernels.iter().filter(|kernel| self.covers(kernel) && !kernel.cases().is_empty());
        let mut has_measured = false;
        for worker_group in self.of_target(self.package.worker_groups(kernels, &cargo::warning)) {
            match worker_group
                .map_err(Fault::Setup)
                .and_then(|worker_group| self.measure(&worker_group, plan, records, &mut has_measured))
            {
                Err(Fault::Setup(error)) if self.policy.mode == Mode::Auto => {
                    cargo::warning(format!("{error}; going on without measuring"))
                }
                result => result?,
            }
        }
        Ok(has_measured)
    }

    /// Points out the kernels that lack a record only because this build does not run their `measure-command`.
    fn warn_of_commands(&self, plan: &Plan, records: &Records) {
        for kernel in plan.kernels.iter().filter(|it| self.policy.measures && it.settings.measure_command.is_some()) {
            if !self.covers(kernel) && kernel.jobs().any(|job| !records.has_own(job)) {
                let (heading, name) = (kernel.heading(), &kernel.name);
                cargo::warning(format!("{heading} has no record from its `measure-command`; run `cargo tune {name}`"));
            }
        }
    }

    /// Workers of other targets are of no use to this build, which is an error if there are no others.
    fn of_target(&self, mut worker_groups: Vec<Result<WorkerGroup>>) -> Vec<Result<WorkerGroup>> {
        let triple = &self.package.cargo.target.triple;
        let target = |worker_group: &Result<WorkerGroup>| worker_group.as_ref().ok()?.target.clone();
        let others: Vec<_> =
            worker_groups.extract_if(.., |worker_group| target(worker_group).is_some_and(|it| it != *triple)).collect();
        if let Some(other) = others.first().and_then(target)
            && worker_groups.iter().all(|it| target(it).is_none())
        {
            worker_groups.push(Err(Error::new(format!(
                "the workers that `on` names run `{other}`, and this build is for `{triple}`; pass `--target {other}`"
            ))));
        }
        worker_groups
    }

    fn measure(
        &self,
        worker_group: &WorkerGroup,
        plan: &mut Plan,
        records: &mut Records,
        has_measured: &mut bool,
    ) -> Result<(), Fault> {
        let local = LocalExecutor::new(self.work_dir);
        let executor = worker_group.executor.as_deref().unwrap_or(&local);
        plan.locate(executor, |kernel| worker_group.serves(kernel))?;
        let kernels = plan.kernels.iter().filter(|kernel| worker_group.serves(kernel) && self.covers(kernel));
        // Without a GPU, another's records are all that there can be, and need no warning.
        let is_missing = |&job: &Job<'_>| match job.kernel.machine {
            MachineName::NO_GPU => records.current(job.kernel, job.case()).is_empty(),
            _ => !records.has_own(job),
        };
        let missing: Vec<_> = kernels.flat_map(PlannedKernel::jobs).filter(is_missing).collect();
        if missing.is_empty() {
            return Ok(());
        }
        if !std::mem::replace(has_measured, true) {
            tune_driver::exit_with_parent();
        }
        let (log, rebuild) = (self.package.log(), |root: &Path| self.package.rebuild(root, executor.is_remote()));
        Tuner::new(plan, self.work_dir, executor, &log, self.report, Some(&rebuild)).tune(
            &missing,
            records,
            &self.conditions,
        )
    }
}
