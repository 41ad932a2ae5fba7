//! `cargo tune record`: runs the program, and writes the calls that mattered into `autotune.json` as cases.

mod cases;
mod clusters;
mod describe;
mod inputs;
mod instances;
mod summary;

use std::cell::RefCell;
use std::collections::BTreeMap;

use clap::Args;
use tune_core::{Database, Error, RecordedCase, Recording, Recordings, Result, rounded};
use tune_driver::{Event, PlannedKernel};

use self::cases::Choice;
use self::instances::Spellings;
use crate::database_file;
use crate::exit::Exit;
use crate::interrupt::Interrupt;
use crate::program::launch::Output;
use crate::program::{self, KernelId, Program, Run, hook};
use crate::project::Project;
use crate::shell::{Shell, shown};
use crate::workspace::Workspace;

#[derive(Args)]
pub struct Arguments {
    /// Run nothing, and remove what the same command has recorded
    #[arg(long)]
    forget: bool,
    #[command(flatten)]
    program: program::Arguments,
}

/// For each project, by the names of its kernels.
type AllSpellings = Vec<BTreeMap<String, Spellings>>;

pub fn run(workspace: &Workspace, shell: &Shell, arguments: &Arguments) -> Result<Exit> {
    let target = arguments.program.resolve(workspace)?;
    let (mut projects, command) = (program::projects(workspace, &target, shell)?, target.command());
    if arguments.forget {
        return projects.iter().try_for_each(|project| write(project, &command, None, shell)).map(|()| Exit::Success);
    }
    let interrupt = Interrupt::catch(shell, "the program, and keeping its calls so far")?;
    let program = Program::open(workspace, target, &projects, shell)?;
    let (mut run, mut spellings, is_incomplete) = observe(workspace, &program, &mut projects, &interrupt, shell)?;
    if is_incomplete && !interrupt.is_raised() {
        shell.note("a generic kernel takes a struct, which can be read only now that its types are known");
        (run, spellings, _) = observe(workspace, &program, &mut projects, &interrupt, shell)?;
    }

    let (is_whole, mut choices) = (run.status.success() && !interrupt.is_raised(), BTreeMap::new());
    for (at, project) in projects.iter().enumerate() {
        let recorder = ProjectRecorder { workspace, project, at, command: &command, run: &run, shell };
        let (recording, own) = recorder.record(&spellings[at], is_whole)?;
        write(project, &command, Some(recording).filter(|recording| !recording.kernels.is_empty()), shell)?;
        choices.extend(own.into_iter().map(|(name, choice)| ((at, name), choice)));
    }
    summary::print(shell, &projects, &run, &choices);
    if interrupt.is_raised() {
        return Ok(Exit::Interrupted);
    }
    if !run.status.success() {
        return Err(Error::new(format!("the program ended with {}; the calls until then are recorded", run.status)));
    }
    if !choices.is_empty() {
        shell.note("`cargo tune` tunes these cases, and `cargo tune confirm` then tries the winners in the program");
    }
    Ok(Exit::Success)
}

/// Builds the program and runs it as written. The flag says that it has to run again, for the sake of new instances.
fn observe(
    workspace: &Workspace,
    program: &Program<'_>,
    projects: &mut [Project],
    interrupt: &Interrupt,
    shell: &Shell,
) -> Result<(Run, AllSpellings, bool)> {
    shell.status("Building", format!("`{}` with its kernels counting their calls", program.target.name));
    let build = program.build("recording", projects, None)?;
    let needs_inputs = |kernel: &PlannedKernel| cases::needs_inputs(hook::only_body(kernel));
    let keeping =
        Vec::from_iter(program::kernels(projects).filter(|(_, kernel)| needs_inputs(kernel)).map(|(id, _)| id));
    shell.status("Running", format!("`{}`", program.target.name));
    interrupt.defer(true);
    let output = if shell.is_json { Output::ShownAsErrors } else { Output::Shown };
    let run = build.run(&|_| true, &|id| keeping.contains(id), output, interrupt)?;

    let (mut all, mut is_incomplete) = (Vec::new(), false);
    for (at, project) in projects.iter_mut().enumerate() {
        let calls = run.calls.iter().filter(|(id, _)| id.0 == at).map(|(id, calls)| (id.1.as_str(), calls)).collect();
        let (spellings, was_hidden) = instances::spell(workspace, project, &calls, shell)?;
        all.push(spellings);
        is_incomplete |= was_hidden;
    }
    Ok((run, all, is_incomplete))
}

/// Makes the recording of one project.
struct ProjectRecorder<'a, 'b> {
    workspace: &'b Workspace,
    project: &'b Project,
    /// Its position among the program's.
    at: usize,
    command: &'b str,
    run: &'a Run,
    shell: &'b Shell,
}

impl<'a> ProjectRecorder<'a, '_> {
    fn id(&self, name: &str) -> KernelId {
        (self.at, name.to_owned())
    }

    /// Unless the run `is_whole`, a kernel that it did not get to keeps what an earlier one recorded.
    fn record(
        &self,
        spellings: &BTreeMap<String, Spellings>,
        is_whole: bool,
    ) -> Result<(Recording, BTreeMap<String, Choice<'a>>)> {
        let mut recordings = Database::open(&self.project.database_path())?.recordings;
        let (earlier, mut choices) = (recordings.remove(self.command).unwrap_or_default(), BTreeMap::new());
        for kernel in &self.project.plan.kernels {
            let id = self.id(&kernel.name);
            let Some(calls) = self.run.calls.get(&id).filter(|calls| calls.count() > 0) else { continue };
            let mut choice = cases::choose(kernel, calls, &spellings[&kernel.name], self.run.kernel_seconds());
            choice.recorded.share = rounded(self.run.share(&id));
            let misfits = self.project.outdated.get(&kernel.name).map(|outdated| &outdated.cases);
            let fits = |case: &RecordedCase| misfits.is_none_or(|misfits| !misfits.contains(&case.key()));
            if let Some(earlier) = earlier.kernels.get(&kernel.name).filter(|earlier| earlier.cases.iter().all(fits)) {
                choice.keep_if_steady(earlier);
            }
            // Targets may have kernels of one name, of which the program has only one.
            if choices.get(&kernel.name).is_none_or(|other: &Choice<'_>| !other.obstacles.is_empty()) {
                choices.insert(kernel.name.clone(), choice);
            }
        }
        for (name, Choice { recorded, sources, .. }) in &choices {
            for (case, source) in recorded.cases.iter().zip(sources).filter(|(case, _)| case.written.is_none()) {
                source.map_or(Ok(()), |source| inputs::keep(self.project, name, case, source))?;
            }
        }
        self.drop_unmeasurable(&mut choices, &earlier, recordings)?;

        // A kernel that these features turn off was no part of the run.
        let is_off = |name: &String| self.project.names.contains(name) && !self.run.calls.contains_key(&self.id(name));
        let mut kernels = earlier.kernels.clone();
        kernels.retain(|name, _| !is_whole || is_off(name));
        kernels.extend(choices.iter().map(|(name, choice)| (name.clone(), choice.recorded.clone())));
        let confirmed = earlier.confirmed.filter(|_| kernels == earlier.kernels);
        Ok((Recording { kernels, confirmed, ..earlier }, choices))
    }

    /// Tries the new cases whose arguments the harness might fail to make, since they would trouble every later build.
    fn drop_unmeasurable(
        &self,
        choices: &mut BTreeMap<String, Choice<'a>>,
        earlier: &Recording,
        mut others: Recordings,
    ) -> Result<()> {
        let is_doubtful = |kernel: &&PlannedKernel| {
            let is_new = |choice: &Choice<'_>| {
                earlier.kernels.get(&kernel.name) != Some(&choice.recorded)
                    && choice.recorded.cases.iter().any(|it| it.written.is_none())
            };
            let bodies = hook::lifted(kernel);
            let is_plain = bodies.iter().all(|body| body.can_be_forged() && body.observer().is_none());
            choices.get(&kernel.name).is_some_and(is_new) && (kernel.kernel.loops().is_none() || !is_plain)
        };
        let doubtful =
            Vec::from_iter(self.project.plan.kernels.iter().filter(is_doubtful).map(|kernel| kernel.name.clone()));
        if doubtful.is_empty() {
            return Ok(());
        }
        self.shell.status("Trying", format!("the cases of `{}`", doubtful.join("`, `")));
        let kernels = choices.iter().map(|(name, choice)| (name.clone(), choice.recorded.clone())).collect();
        others.insert(self.command.to_owned(), Recording { kernels, ..Recording::default() });
        let mut project = self.project.with_recordings(self.workspace, others)?;
        project.lift(&|kernel| doubtful.contains(&kernel.name), true, self.shell)?;
        project.with_tools(|tools| {
            let failure = RefCell::new(None);
            let report = |event: Event<'_>| {
                if let Event::Unbuilt(error) | Event::Failed { error, .. } = event {
                    failure.replace(Some(error));
                }
            };
            let tuner = tools.tuner(&report);
            for kernel in project.plan.kernels.iter().filter(|kernel| doubtful.contains(&kernel.name)) {
                let jobs = Vec::from_iter(kernel.jobs().filter(|job| job.case().recorded.is_some()));
                let Some(error) = tuner.try_cases(&jobs).err().map(Error::from).or(failure.take()) else { continue };
                let choice = choices.get_mut(&kernel.name).expect("it was called");
                let cause = error
                    .to_string()
                    .trim_start_matches(&kernel.heading())
                    .trim_start_matches([',', ':', ' '])
                    .to_owned();
                choice
                    .obstacles
                    .insert(format!("a trial with them fails ({})", cause.lines().next().unwrap_or_default()));
                (choice.recorded.cases, choice.sources) = Default::default();
                choice.weigh_written(kernel, &Vec::from_iter(&self.run.calls[&self.id(&kernel.name)].shapes));
            }
            Ok(())
        })
    }
}

/// Replaces what `command` has recorded in the project's database.
fn write(project: &Project, command: &str, recording: Option<Recording>, shell: &Shell) -> Result<()> {
    let path = project.database_path();
    if recording.is_none() && !path.exists() {
        return Ok(());
    }
    let has_changed = database_file::update(&path, |database| {
        database.recordings.remove(command);
        database.recordings.extend(recording.map(|recording| (command.to_owned(), recording)));
        inputs::remove_unused(project, &database.recordings);
        Ok(())
    })?;
    shell.status(if has_changed { "Updated" } else { "Unchanged" }, shown(&path));
    Ok(())
}
