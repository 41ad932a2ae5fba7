//! The projects that a command works on.

use tune_core::{Error, Result};
use tune_syntax::suggestion;

use crate::project::Project;
use crate::selection::{Selection, names_case, names_kernel};
use crate::shell::Shell;
use crate::workspace::Workspace;

/// The most names that an error lists.
const MAX_NAMED: usize = 12;

/// The selected packages that have kernels. It is an error if none has.
pub fn all(workspace: &Workspace) -> Result<Vec<Project>> {
    let projects = workspace.members()?.into_iter().map(|member| Project::read(workspace, member, workspace.target()));
    let mut projects = projects.collect::<Result<Vec<_>>>()?;
    let are_off = projects.iter().any(|project| !project.names.is_empty());
    projects.retain(|project| !project.plan.kernels.is_empty() || !project.failures.is_empty());
    match (projects.is_empty(), are_off) {
        (false, _) => Ok(projects),
        (true, true) => Err(Error::new("a `cfg` turns every kernel off; choose other `--features` or `--target`")),
        (true, false) => Err(Error::new(
            "found no kernel; put `#[autotune]` on a function outside any macro, or choose other packages \
             with `-p` or `--workspace`",
        )),
    }
}

/// [`all`] the projects, if each kernel and case that `selection` names is in one of them.
pub fn selected(workspace: &Workspace, selection: &Selection) -> Result<Vec<Project>> {
    let projects = all(workspace)?;
    verify(selection, &workspace.command_names, &projects)?;
    Ok(projects)
}

/// The projects, for a command that says whether the selected kernels' records are this machine's.
pub fn to_show(workspace: &Workspace, selection: &Selection, shell: &Shell) -> Result<Vec<Project>> {
    let mut projects = selected(workspace, selection)?;
    for project in &mut projects {
        project.find_gpus(selection)?;
        project.lift(&|kernel| selection.has_kernel(kernel), true, shell)?;
        project
            .failures_in(selection)
            .into_iter()
            .chain(project.outdated_in(selection))
            .for_each(|failure| shell.warning(failure));
    }
    Ok(projects)
}

/// Each project once for every kind of machine that measures some of its selected kernels, with only those.
pub fn to_measure(workspace: &Workspace, selection: &Selection, shell: &Shell) -> Result<Vec<Project>> {
    let (projects, mut assigned) = (selected(workspace, selection)?, Vec::new());
    for project in projects {
        let (member, worker_groups) =
            (project.member.clone(), project.worker_groups(selection, &|it| shell.warning(it))?);
        let (mut unused, count) = (Some(project), assigned.len());
        for worker_group in worker_groups {
            let triple = worker_group.target.clone().unwrap_or_else(|| workspace.target().to_owned());
            if workspace.flags.target.is_none() || triple == workspace.target() {
                let read = || Project::read(workspace, member.clone(), &triple);
                let project = unused.take_if(|_| triple == workspace.target()).map_or_else(read, Ok)?;
                let mut project = project.measured_by(worker_group, workspace, selection, shell)?;
                project.lift(&|kernel| selection.has_kernel(kernel), true, shell)?;
                assigned.push(project);
            }
        }
        if assigned.len() == count && unused.is_some_and(|it| !it.kernels(selection).is_empty()) {
            let target = workspace.target();
            return Err(Error::new(format!("no worker that `on` names runs `{target}`; leave `--target` out")));
        }
    }
    Ok(assigned)
}

/// Refuses a kernel or a case on the command line that matches nothing.
fn verify(selection: &Selection, command_names: &[String], projects: &[Project]) -> Result<()> {
    let kernels: Vec<_> = projects.iter().flat_map(|project| &project.plan.kernels).collect();
    if let Some(typed) = selection.kernels.iter().find(|it| !kernels.iter().any(|k| names_kernel(it, &k.name))) {
        let mut failures = projects.iter().flat_map(|project| &project.failures);
        if let Some((_, failure)) = failures.find(|(name, _)| names_kernel(typed, name)) {
            return Err(failure.clone());
        }
        if projects.iter().flat_map(|project| &project.names).any(|name| names_kernel(typed, name)) {
            return Err(Error::new(format!("a `cfg` turns `{typed}` off; choose other `--features` or `--target`")));
        }
        let names: Vec<_> = kernels.iter().filter_map(|kernel| kernel.name.rsplit("::").next()).collect();
        let command = command_names.iter().find(|name| tune_core::is_slip(typed, name));
        let hint = command.map_or_else(|| hint(typed, &names), |name| format!("did you mean `cargo tune {name}`?"));
        return Err(Error::new(format!("there is no kernel `{typed}`; {hint}")));
    }
    let jobs: Vec<_> = kernels.iter().filter(|it| selection.has_name(&it.name)).flat_map(|it| it.jobs()).collect();
    let Some(typed) = selection.cases.iter().find(|typed| !jobs.iter().any(|&job| names_case(typed, job))) else {
        return Ok(());
    };
    let labels: Vec<_> = jobs.iter().map(|job| job.case().label()).collect();
    let labels: Vec<_> = labels.iter().map(String::as_str).collect();
    Err(Error::new(format!("there is no case `{typed}`; {}", hint(typed, &labels))))
}

fn hint(typed: &str, known: &[&str]) -> String {
    match tune_core::nearest(typed, known.iter().copied()) {
        None if known.is_empty() || known.len() > MAX_NAMED => "`cargo tune list` shows those there are".into(),
        _ => suggestion(typed, known),
    }
}
