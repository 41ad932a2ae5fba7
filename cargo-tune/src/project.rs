//! One package with its kernels, its records and the means to measure them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tune_core::{Database, Error, Log, Recordings, Result, Stored};
use tune_driver::{
    Event, Executor, Job, LocalExecutor, MachineName, Plan, PlannedKernel, Rebuild, Records, TargetRunner, Tuner,
    WorkDir,
};
use tune_engine::{Outdated, Package, Survey, Unplanned, WorkerGroup};
use tune_loops::Isa;

use crate::selection::Selection;
use crate::shell::Shell;
use crate::workspace::{Member, Workspace};

pub struct Project {
    pub member: Member,
    pub plan: Plan,
    /// The names of all kernels, even those that a `cfg` turns off.
    pub names: Vec<String>,
    /// `file:line` of each macro that seems to make a kernel.
    pub in_macros: Vec<String>,
    /// The name and the error of each kernel on which the tuner itself failed, and which `plan` leaves out.
    pub failures: Vec<(String, Error)>,
    /// By the name of the kernel.
    pub outdated: BTreeMap<String, Outdated>,
    pub log: Log,
    pub package: Package,
    worker_group: WorkerGroup,
    /// What measures here for another target.
    target_runner: Option<TargetRunner>,
}

/// A project's records at one moment.
pub struct KnownRecords {
    pub database: Database,
    pub logged: Vec<Stored>,
    /// The records that a `frozen` build sees.
    pub committed: Records,
    /// The records that other builds see, which include the log's winners.
    pub all: Records,
}

/// What a [`Tuner`] borrows.
pub struct TunerParts<'a> {
    project: &'a Project,
    work_dir: &'a WorkDir,
    executor: &'a dyn Executor,
    rebuild: Box<Rebuild<'a>>,
}

impl Project {
    pub fn read(workspace: &Workspace, member: Member, triple: &str) -> Result<Self> {
        Self::of(workspace.package(&member, triple)?, member)
    }

    /// The same package, as if `autotune.json` had these `recordings`.
    pub fn with_recordings(&self, workspace: &Workspace, recordings: Recordings) -> Result<Self> {
        let mut package = workspace.package(&self.member, &self.plan.target.triple)?;
        package.recordings = Some(recordings);
        Self::of(package, self.member.clone())
    }

    /// Those that its kernels have their cases from.
    pub fn recordings(&self) -> Result<Recordings> {
        self.package.recordings.clone().map_or_else(|| Ok(Database::open(&self.database_path())?.recordings), Ok)
    }

    fn of(package: Package, member: Member) -> Result<Self> {
        let Survey { kernels, names, mut faults, in_macros, outdated } = package.survey(true)?;
        let ((mut plan, unplanned), mut failures) = (package.plan(kernels)?, Vec::new());
        for reason in unplanned {
            match reason {
                Unplanned::Refused(errors) => faults.extend(errors),
                Unplanned::Failed { name, failure } => failures.push((name, failure)),
            }
        }
        if !faults.is_empty() {
            let lines: String = faults.iter().map(|fault| format!("\n  {fault}")).collect();
            return Err(Error::new(format!("`{}` has errors that would stop its build too:{lines}", member.name)));
        }
        plan.c_folder = own_folder(&plan).join("c");
        locate_here(&mut plan, |kernel| !kernel.is_for_gpu())?;
        Ok(Self {
            member,
            plan,
            names,
            in_macros,
            failures,
            outdated,
            log: package.log(),
            package,
            worker_group: WorkerGroup::default(),
            target_runner: None,
        })
    }

    pub fn kernels(&self, selection: &Selection) -> Vec<&PlannedKernel> {
        self.plan.kernels.iter().filter(|kernel| selection.has_kernel(kernel)).collect()
    }

    pub fn jobs(&self, selection: &Selection) -> Vec<Job<'_>> {
        self.kernels(selection).into_iter().flat_map(|kernel| selection.jobs_of(kernel)).collect()
    }

    /// Why the tuner could not plan some of the selected kernels.
    pub fn failures_in(&self, selection: &Selection) -> Vec<&Error> {
        self.failures.iter().filter(|(name, _)| selection.has_name(name)).map(|(_, failure)| failure).collect()
    }

    /// What to say of the selected kernels whose recorded cases no longer fit.
    pub fn outdated_in(&self, selection: &Selection) -> impl Iterator<Item = &Error> {
        self.outdated.iter().filter(|(name, _)| selection.has_name(name)).map(|(_, outdated)| &outdated.error)
    }

    /// Gives the selected GPU kernels their machine. If there are any, this starts the CUDA driver, which takes a second.
    pub fn find_gpus(&mut self, selection: &Selection) -> Result<()> {
        locate_here(&mut self.plan, |kernel| kernel.is_for_gpu() && selection.has_kernel(kernel))
    }

    /// Lifts the selected loop kernels. Without `may_rebuild`, those that need their crate are passed over.
    pub fn lift(&mut self, is_chosen: &dyn Fn(&PlannedKernel) -> bool, may_rebuild: bool, shell: &Shell) -> Result<()> {
        let report = |event: Event<'_>| {
            if let Event::Waiting(what) = event {
                shell.status("Waiting", what);
            }
        };
        let failures = self.with_tools(|tools| {
            let tuner = if may_rebuild { tools.tuner(&report) } else { tools.baker() };
            let failures = tuner.lift(self.plan.kernels.iter().filter(|kernel| is_chosen(kernel)))?;
            Ok(Vec::from_iter(failures.into_iter().map(|(kernel, fault)| (kernel.name.clone(), Error::from(fault)))))
        })?;
        self.plan.kernels.retain(|kernel| kernel.is_for_gpu() || failures.iter().all(|(name, _)| *name != kernel.name));
        self.failures.extend(failures);
        Ok(())
    }

    /// Lifts the selected kernels that take little time, and those of which only lifting tells whether they need a record.
    pub fn lift_for_checking(&mut self, selection: &Selection, shell: &Shell) -> Result<()> {
        self.lift(&|kernel| selection.has_kernel(kernel), false, shell)?;
        let records = self.known()?.committed;
        let lacking =
            self.jobs(selection).into_iter().filter(|&job| !records.lacking(job, &self.plan.target).is_empty());
        let names: Vec<_> = lacking.map(|job| job.kernel.name.clone()).collect();
        self.lift(&|kernel| names.contains(&kernel.name), true, shell)
    }

    pub fn database_path(&self) -> PathBuf {
        self.package.database()
    }

    /// A damaged database or record is an error.
    pub fn known(&self) -> Result<KnownRecords> {
        let (database, logged) = (Database::open(&self.database_path())?, self.log.winners());
        let (committed, all) = (self.records(&database, Vec::new())?, self.records(&database, logged.clone())?);
        Ok(KnownRecords { database, logged, committed, all })
    }

    pub fn records(&self, database: &Database, logged: Vec<Stored>) -> Result<Records> {
        Records::new(database.records.clone(), logged, &self.plan.kernels, &self.plan.target)
    }

    /// This machine, or for another target its most common kind.
    pub fn machine(&self) -> MachineName {
        if self.plan.target.is_cross() { self.plan.target.common_machine() } else { MachineName::of_host() }
    }

    /// The machine whose records `kernel` would use here.
    pub fn machine_of(&self, kernel: &PlannedKernel) -> MachineName {
        if kernel.is_for_gpu() { kernel.machine } else { self.machine() }
    }

    pub fn worker_groups(&self, selection: &Selection, warn: &dyn Fn(String)) -> Result<Vec<WorkerGroup>> {
        self.package.worker_groups(self.kernels(selection), warn).into_iter().collect()
    }

    /// This project with only the kernels that `worker_group` measures.
    pub fn measured_by(
        mut self,
        worker_group: WorkerGroup,
        workspace: &Workspace,
        selection: &Selection,
        shell: &Shell,
    ) -> Result<Self> {
        self.plan.kernels.retain(|kernel| worker_group.serves(kernel));
        match &worker_group.executor {
            Some(executor) => self.plan.locate(&**executor, |_| true)?,
            None if self.plan.target.is_cross()
                && self.plan.kernels.iter().any(|it| it.settings.measure_command.is_none()) =>
            {
                self.find_runner(workspace, shell)?
            }
            None => self.find_gpus(selection)?,
        }
        Ok(Self { worker_group, ..self })
    }

    /// The machine and the target of its workers, if it has any.
    pub fn workers(&self) -> Option<String> {
        self.worker_group
            .executor
            .as_ref()
            .map(|executor| format!("{} ({})", executor.host().machine, self.plan.target.triple))
    }

    fn find_runner(&mut self, workspace: &Workspace, shell: &Shell) -> Result<()> {
        let target = &self.plan.target;
        // The runner of a target without a system flashes a board, and has no `std` to run a trial with.
        let configured = workspace.runner(&target.triple)?.filter(|_| !target.triple.contains("-none"));
        if configured.is_none() && !target.is_wasm() {
            return Err(Error::new(format!(
                "`{}` cannot be measured on this machine, which is `{}`; run `cargo tune` on one of that target and \
                 commit autotune.json, name workers with `--on`, give the target a `runner`, set `measure-command`, \
                 or pass `--target {1}`",
                target.triple, target.host
            )));
        }
        if target.has_turned_off(Isa::Simd128) {
            shell.warning(format!(
                "`{0}` is built without vectors; add `-Ctarget-feature=+simd128` to `target.{0}.rustflags` in \
                 .cargo/config.toml",
                target.triple
            ));
        }
        shell.activity("trying what runs the target's programs");
        let warn = |warning| shell.warning(warning);
        let runner =
            self.with_tools(|tools| tune_driver::find_runner(&self.plan, configured, tools.work_dir, &warn))?;
        self.plan.locate(&LocalExecutor::through(&runner, &WorkDir::new(own_folder(&self.plan))), |_| true)?;
        self.target_runner = Some(runner);
        Ok(())
    }

    /// The members by which JSON output names a case.
    pub fn case_json(&self, job: Job<'_>) -> Value {
        json!({ "package": self.member.name, "kernel": job.kernel.name, "case": job.case().label() })
    }

    /// Runs `work` in the package's folder, as a build script would, where cases and C kernels look for their files.
    pub fn with_tools<T>(&self, work: impl FnOnce(&TunerParts<'_>) -> Result<T>) -> Result<T> {
        let enter = |folder: &Path| std::env::set_current_dir(folder).map_err(Error::io("enter", folder));
        let start = std::env::current_dir().map_err(Error::new)?;
        enter(&self.member.folder)?;
        let is_elsewhere = self.worker_group.executor.is_some() || self.target_runner.is_some();
        let rebuild = Box::new(move |root: &Path| self.package.rebuild(root, is_elsewhere));
        let work_dir = WorkDir::new(own_folder(&self.plan));
        let local = match &self.target_runner {
            Some(runner) => LocalExecutor::through(runner, &work_dir),
            None => LocalExecutor::new(&work_dir),
        };
        let executor = self.worker_group.executor.as_deref().unwrap_or(&local);
        let result = work(&TunerParts { project: self, work_dir: &work_dir, executor, rebuild });
        enter(&start).and(result)
    }
}

fn locate_here(plan: &mut Plan, chosen: impl Fn(&PlannedKernel) -> bool) -> Result<()> {
    plan.locate(&LocalExecutor::new(&WorkDir::new(own_folder(plan))), chosen)
}

/// This process's work folder, since several runs may share a target folder.
fn own_folder(plan: &Plan) -> PathBuf {
    plan.work_folder.join(format!("trials-{}", std::process::id()))
}

impl TunerParts<'_> {
    pub fn tuner<'a>(&'a self, report: &'a dyn Fn(Event<'_>)) -> Tuner<'a> {
        Tuner::new(&self.project.plan, self.work_dir, self.executor, &self.project.log, report, Some(&*self.rebuild))
    }

    /// A tuner that only bakes, as a build that measures nothing does.
    pub fn baker(&self) -> Tuner<'_> {
        Tuner::new(&self.project.plan, self.work_dir, self.executor, &self.project.log, &|_| (), None)
    }
}
