//! `cargo tune` itself: searches, and writes each winner to `autotune.json` as soon as it is known.

mod commit;
mod display;
mod filter;
mod summary;

use std::cell::{Cell, RefCell};

use clap::Args;
use tune_core::{Error, Result};
use tune_driver::{Conditions, Event, Job, Start};

use self::commit::commit;
pub use self::commit::is_clearly_better;
use self::display::ProgressDisplay;
use self::filter::SearchFilter;
use self::summary::Summary;
use crate::exit::Exit;
use crate::interrupt::Interrupt;
use crate::project::{KnownRecords, Project};
use crate::selection::Selection;
use crate::shell::{Shell, shown};
use crate::workspace::Workspace;
use crate::{projects, reasons};

#[derive(Args)]
#[group(id = "tuning")]
pub struct Arguments {
    #[command(flatten)]
    pub selection: Selection,
    /// Search from the start, whatever the trial log holds
    #[arg(long)]
    pub fresh: bool,
}

impl Arguments {
    pub fn is_given(&self) -> bool {
        self.fresh || !self.selection.is_everything()
    }
}

pub fn run(workspace: &Workspace, shell: &Shell, arguments: &Arguments) -> Result<Exit> {
    search(workspace, shell, &arguments.selection, if arguments.fresh { Start::Nothing } else { Start::Known })
}

pub fn search(workspace: &Workspace, shell: &Shell, selection: &Selection, start: Start) -> Result<Exit> {
    let projects = projects::to_measure(workspace, selection, shell)?;
    let known = projects.iter().map(Project::known).collect::<Result<Vec<_>>>()?;
    let mut run = TuningRun {
        shell,
        interrupt: Interrupt::catch(shell, "after checking the best so far")?,
        summary: Summary::default(),
        failures: 0,
        lacks_gpu: false,
    };
    for (project, known) in projects.iter().zip(&known) {
        if run.interrupt.is_raised() {
            break;
        }
        for kernel in project.kernels(selection).into_iter().filter(|kernel| kernel.cases().is_empty()) {
            shell.warning(format!(
                "{}: `{}` has nothing to be measured on; add a `case(…)`, or run `cargo tune record`",
                kernel.place, kernel.name
            ));
        }
        project.outdated_in(selection).for_each(|error| shell.warning(error));
        for kernel in project.kernels(selection) {
            if let Some(reason) = reasons::of_kernel(kernel) {
                shell.warning(format!("{}: {reason}", kernel.place));
            }
        }
        let (jobs, filter) = (project.jobs(selection), SearchFilter::new(workspace, project, known));
        let is_searched = |&job: &Job<'_>| match start {
            Start::Known => filter.needs_search(job),
            Start::Nothing => true,
            Start::Winner => known.all.own(job).is_some(),
        };
        let (searched, others): (Vec<_>, Vec<_>) = jobs.iter().copied().partition(is_searched);
        if start == Start::Winner {
            for job in others {
                shell.warning(format!(
                    "{} has no winner on this machine to refine; run `cargo tune` first",
                    job.mention()
                ));
            }
        }
        for failure in project.failures_in(selection) {
            shell.error(failure);
            run.failures += 1;
        }
        if let Some(workers) = project.workers() {
            shell.status("Workers", workers);
        }
        run.tune(project, known, &jobs, &searched, start)?;
    }
    run.finish(start)
}

/// One run of the command, over all its packages.
struct TuningRun<'a> {
    shell: &'a Shell,
    interrupt: Interrupt,
    summary: Summary,
    /// Kernels whose crate could not be built, or on which the tuner itself failed.
    failures: usize,
    lacks_gpu: bool,
}

impl TuningRun<'_> {
    /// Searches `searched`, and leaves all `jobs` that have a winner in the database and in the summary.
    fn tune(
        &mut self,
        project: &Project,
        known: &KnownRecords,
        jobs: &[Job<'_>],
        searched: &[Job<'_>],
        start: Start,
    ) -> Result<()> {
        let keys: Vec<_> = searched.iter().map(|job| job.key(&project.plan.target)).collect();
        let settled =
            jobs.iter().filter_map(|&job| Some((job, known.all.own(job)?))).filter(|it| !keys.contains(&it.1.key));
        let has_written = Cell::new(commit(project, known, &settled.collect::<Vec<_>>())?);

        let (display, errors) = (ProgressDisplay::new(self.shell, project, searched), RefCell::new(Vec::new()));
        let (interrupt, unbuilt, lacks_gpu) = (&self.interrupt, Cell::new(0), Cell::new(false));
        let report = |event: Event<'_>| {
            match &event {
                Event::Started { .. } => interrupt.defer(true),
                Event::Unbuilt(_) | Event::Failed { .. } => unbuilt.set(unbuilt.get() + 1),
                Event::Absent(_) => lacks_gpu.set(true),
                Event::Finished { job, tuned } => match commit(project, known, &[(*job, &tuned.record)]) {
                    Ok(has_changed) => has_written.set(has_written.get() || has_changed),
                    Err(error) => {
                        errors.borrow_mut().push(error);
                        interrupt.raise();
                    }
                },
                _ => {}
            }
            display.show(event);
        };
        let mut records = project.records(&known.database, known.logged.clone())?;
        let conditions = Conditions { start, interrupt: Some(interrupt.flag()), ..Conditions::default() };
        let result = project.with_tools(|tools| Ok(tools.tuner(&report).tune(searched, &mut records, &conditions)?));
        interrupt.defer(false);
        let searches = display.finish();
        errors.into_inner().into_iter().next().map_or(result, Err)?;

        let kernels = jobs.chunk_by(|a, b| std::ptr::eq(a.kernel, b.kernel)).map(|jobs| jobs[0].kernel);
        kernels.flat_map(|kernel| records.warnings(kernel)).for_each(|warning| self.shell.warning(warning));
        self.failures += unbuilt.get();
        self.lacks_gpu |= lacks_gpu.get();
        self.summary.add(project, known, jobs, &searches);
        if has_written.get() {
            self.shell.status("Updated", shown(&project.database_path()));
        } else if !jobs.is_empty() {
            self.shell.status("Unchanged", shown(&project.database_path()));
        }
        Ok(())
    }

    fn finish(self, start: Start) -> Result<Exit> {
        self.summary.print(self.shell);
        if self.interrupt.is_raised() {
            let command = if start == Start::Winner { "cargo tune refine" } else { "cargo tune" };
            self.shell.note(format!("interrupted; the best so far is kept, and `{command}` resumes from here"));
            return Ok(Exit::Interrupted);
        }
        if self.failures > 0 {
            let kernels = crate::units::counted(self.failures, "kernel");
            return Err(Error::new(format!(
                "{kernels} could not be measured; see whether `cargo build --release` works"
            )));
        }
        if self.lacks_gpu {
            return Err(Error::new(
                "the GPU kernels were not tuned; tune them where there is one, or name only the others",
            ));
        }
        if self.summary.searched_nothing() && start != Start::Winner {
            self.shell.note("nothing was left to search; raise `--budget` or `--trials`, or start over with `--fresh`");
        }
        Ok(Exit::Success)
    }
}
