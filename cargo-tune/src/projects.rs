//! The projects that a command works on.

use tune_core::{Error, Result};

use crate::project::Project;
use crate::selection::Selection;
use crate::shell::Shell;
use crate::workspace::Workspace;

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

/// The projects, for a command that says whether the selected kernels' records are this machine's.
pub fn to_show(workspace: &Workspace, selection: &Selection, shell: &Shell) -> Result<Vec<Project>> {
    let mut projects = all(workspace)?;
    selection.verify(&projects)?;
    for project in &mut projects {
        project.find_gpus(selection)?;
        project.lift(&|kernel| selection.has_kernel(kernel), true, shell)?;
        selection.failures(project).into_iter().for_each(|failure| shell.warning(failure));
    }
    Ok(projects)
}

/// Each project once for every kind of machine that measures some of its selected kernels, with only those.
pub fn to_measure(workspace: &Workspace, selection: &Selection, shell: &Shell) -> Result<Vec<Project>> {
    let (projects, mut posted) = (all(workspace)?, Vec::new());
    selection.verify(&projects)?;
    for project in projects {
        let (member, worker_groups) =
            (project.member.clone(), project.worker_groups(selection, &|it| shell.warning(it))?);
        let (mut unused, count) = (Some(project), posted.len());
        for worker_group in worker_groups {
            let triple = worker_group.target.clone().unwrap_or_else(|| workspace.target().to_owned());
            if workspace.flags.target.is_none() || triple == workspace.target() {
                let read = || Project::read(workspace, member.clone(), &triple);
                let project = unused.take_if(|_| triple == workspace.target()).map_or_else(read, Ok)?;
                let mut project = project.at(worker_group, selection)?;
                project.lift(&|kernel| selection.has_kernel(kernel), true, shell)?;
                posted.push(project);
            }
        }
        if posted.len() == count && unused.is_some_and(|it| !selection.kernels(&it).is_empty()) {
            let target = workspace.target();
            return Err(Error::new(format!("no worker that `on` names runs `{target}`; leave `--target` out")));
        }
    }
    Ok(posted)
}
