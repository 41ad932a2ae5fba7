//! `cargo tune remeasure`: builds and times recorded configurations again, and leaves the records as they are.

mod results;
mod source;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::path::{Path, PathBuf};

use clap::Args;
use tune_core::{Config, Error, Result, Value};
use tune_driver::{Event, Job, PlannedKernel};

use self::results::{ILLEGAL, Results, STALE};
use self::source::{RecordedConfig, RecordedConfigs};
use crate::exit::Exit;
use crate::project::Project;
use crate::projects;
use crate::selection::Selection;
use crate::shell::{Shell, shown};
use crate::trial_file::Format;
use crate::units::counted;
use crate::workspace::Workspace;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// A database, a trial log's folder or a .jsonl file of trials [default: autotune.json]
    #[arg(long, value_name = "PATH")]
    from: Option<PathBuf>,
    /// Only the N fastest of each case and machine. Without --from, the package's trial log is read too
    #[arg(long, value_name = "N")]
    top: Option<NonZero<usize>>,
    /// The new winners as a database, or all new trials if it ends in .csv or .jsonl [default: remeasured.json in the trial log]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(workspace: &Workspace, shell: &Shell, arguments: &Arguments) -> Result<Exit> {
    let selection = &arguments.selection;
    let projects = projects::to_measure(workspace, selection, shell)?;
    let output = arguments.output.clone().unwrap_or_else(|| projects[0].log.folder().join("remeasured.json"));
    refuse_to_overwrite(&output, projects.iter().map(Project::database_path).chain(arguments.from.clone()))?;

    let mut entries = read(&projects, shell, arguments)?;
    if entries.is_empty() {
        return Err(Error::new("there is no record to measure again; run `cargo tune`, or name a file with `--from`"));
    }
    let (mut results, mut found) = (Results::new(shell), BTreeSet::new());
    let identity = |entry: &RecordedConfig| (entry.key.fingerprint.clone(), entry.key.case.clone());
    for project in &projects {
        let jobs: BTreeMap<_, _> = project.jobs(selection).into_iter().map(|job| (job.identity(), job)).collect();
        found.extend(jobs.keys().cloned());
        let mut wanted = BTreeMap::<_, Vec<_>>::new();
        let mut own: Vec<_> = entries.iter().filter(|entry| jobs.contains_key(&identity(entry))).cloned().collect();
        if project.workers().is_some() {
            for entry in &mut own {
                port(jobs[&identity(entry)].kernel, entry);
            }
        }
        for entry in &own {
            let planned = jobs[&identity(entry)].kernel;
            match planned.kernel.check(&entry.config, planned.machine.isa) {
                Ok(()) => wanted.entry(identity(entry)).or_default().push(entry),
                Err(reason) => results.skip(entry, ILLEGAL, reason),
            }
        }
        let wanted: Vec<_> = wanted.into_iter().map(|(identity, entries)| (jobs[&identity], entries)).collect();
        measure(project, shell, &wanted, &mut results)?;
    }
    entries.retain(|entry| !found.contains(&identity(entry)));
    for entry in entries.iter().filter(|entry| selection.cases.is_empty() && selection.has_name(&entry.kernel)) {
        results.skip(entry, STALE, "its kernel or its case has changed or gone".into());
    }
    let exit = results.finish(&output)?;
    if projects.iter().any(|project| project.workers().is_some()) && Format::of_file(&output).is_none() {
        shell.note(format!("`cargo tune merge {}` adds the workers' records to autotune.json", shown(&output)));
    }
    Ok(exit)
}

/// Gives a configuration of another instruction set that of the workers, where that makes it legal.
fn port(kernel: &PlannedKernel, entry: &mut RecordedConfig) {
    let (isa, Some(recorded)) = (kernel.machine.isa, entry.config.get("isa").cloned()) else { return };
    let with = |level: Value| entry.config.clone().into_iter().chain([("isa".into(), level)]).collect::<Config>();
    let mut candidates =
        [recorded, Value::Word(isa.name().into()), Value::Word("portable".into())].into_iter().map(with);
    if let Some(config) = candidates.find(|config| kernel.kernel.check(config, isa).is_ok()) {
        entry.config = config;
    }
}

fn refuse_to_overwrite(output: &Path, mut sources: impl Iterator<Item = PathBuf>) -> Result<()> {
    let real = output.canonicalize().ok();
    if real.is_none() || !sources.any(|source| source.canonicalize().ok() == real) {
        return Ok(());
    }
    let remedy = "choose another `--output`, and add it with `cargo tune merge`";
    Err(Error::new(format!("the result would replace {}; {remedy}", shown(output))))
}

fn read(projects: &[Project], shell: &Shell, arguments: &Arguments) -> Result<Vec<RecordedConfig>> {
    let mut entries = RecordedConfigs::new(arguments.top.map(NonZero::get));
    if let Some(path) = &arguments.from {
        entries.add_path(path, shell)?;
        return Ok(entries.finish());
    }
    for project in projects {
        if arguments.top.is_some() {
            for kernel in project.kernels(&arguments.selection) {
                entries.add_trials(&project.log.trials_file(&kernel.fingerprint), shell);
            }
        }
        entries.add_records(project.known()?.database.records);
    }
    Ok(entries.finish())
}

fn measure(
    project: &Project,
    shell: &Shell,
    wanted: &[(Job<'_>, Vec<&RecordedConfig>)],
    results: &mut Results<'_>,
) -> Result<()> {
    let configs = |entries: &[&RecordedConfig]| {
        Vec::from_iter(entries.iter().map(|it| it.config.clone()).collect::<BTreeSet<_>>())
    };
    let requests: Vec<_> = wanted.iter().map(|(job, entries)| (*job, configs(entries))).collect();
    let unbuilt = RefCell::new(None);
    let report = |event: Event<'_>| match event {
        Event::Waiting(reason) => shell.activity(reason),
        Event::Warning(message) => shell.warning(message),
        Event::Unbuilt(error) | Event::Failed { error, .. } | Event::Absent(error) => {
            unbuilt.replace(Some(error));
        }
        _ => {}
    };
    let spent = project.with_tools(|tools| {
        let spent = tools.tuner(&report).remeasure(&requests, &mut |done| {
            let asked = wanted.iter().find(|(job, _)| job.identity() == done.job.identity()).expect("it was asked for");
            shell.status("Remeasured", format!("{}: {}", done.job.title(), counted(asked.1.len(), "record")));
            results.add(project, done, &asked.1);
        });
        Ok(spent?)
    })?;
    results.spent.building += spent.building;
    results.spent.running += spent.running;
    unbuilt.into_inner().map_or(Ok(()), Err)
}
