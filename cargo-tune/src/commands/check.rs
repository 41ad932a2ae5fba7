//! `cargo tune check`: demands what a `frozen` build does.

use std::collections::BTreeSet;

use serde_json::json;
use tune_core::Result;

use crate::project::{Known, Project};
use crate::selection::Selection;
use crate::shell::{Shell, object, shown};
use crate::status::{CaseStatus, State};
use crate::units::counted;
use crate::workspace::Workspace;
use crate::{Exit, projects};

pub fn run(workspace: &Workspace, shell: &Shell, selection: &Selection) -> Result<Exit> {
    let (mut projects, mut exit) = (projects::all(workspace)?, Exit::Success);
    selection.verify(&projects)?;
    for project in &mut projects {
        // Any GPU's record will do, and only JSON says whose it is.
        if shell.is_json {
            project.find_gpus(selection)?;
        }
        project.lift_for_checking(selection, shell)?;
        let known = project.known()?;
        if are_current(shell, project, &known, selection) {
            let cases = counted(selection.jobs(project).len(), "case");
            shell.status("Current", format!("{}, for {cases}", shown(&project.database_path())));
        } else {
            exit = Exit::Stale;
        }
        if !super::bake::is_current(workspace, shell, project, selection)? {
            exit = Exit::Stale;
        }
        warn_of_unused(shell, project, &known);
        for place in &project.in_macros {
            let remedy = "write the function out in a module";
            shell.warning(format!(
                "{place}: a kernel that this macro makes is not measured, and fails a `frozen` build; {remedy}"
            ));
        }
    }
    Ok(exit)
}

/// Says which of the cases lack a committed record, and what to run.
pub fn are_current(shell: &Shell, project: &Project, known: &Known, selection: &Selection) -> bool {
    let failures = selection.failures(project);
    let mut are_current = failures.is_empty();
    failures.into_iter().for_each(|failure| shell.error(failure));
    let warnings = selection.kernels(project).into_iter().flat_map(|kernel| known.committed.warnings(kernel));
    warnings.for_each(|warning| shell.warning(warning));
    for job in selection.jobs(project) {
        let status = CaseStatus::committed(job, project, known);
        if shell.is_json {
            let trials = json!({ "trials": status.record().map_or(0, |record| record.trials) });
            shell.print(object([project.naming(job), status.json(), trials]));
        }
        let lacking = status.lacking.join(", ");
        let fault = match status.state {
            State::Current => continue,
            State::Stale => {
                format!("its record for {lacking} is stale, since it or something that it uses has changed")
            }
            State::Missing => format!("its record for {lacking} is missing from autotune.json"),
        };
        let is_here = !project.plan.target.is_cross() && job.kernel.settings.machines.is_empty();
        let (package, name, there) = (&project.member.name, &job.kernel.name, if is_here { "" } else { " there" });
        shell.error(format!(
            "{}: {fault}; run `cargo tune {name} -p {package}`{there} and commit the file",
            job.mention()
        ));
        are_current = false;
    }
    are_current
}

fn warn_of_unused(shell: &Shell, project: &Project, known: &Known) {
    let (kernels, triple) = (&project.plan.kernels, &project.plan.target.triple);
    let used: BTreeSet<_> = kernels.iter().flat_map(|it| it.jobs()).map(|job| job.identity()).collect();
    let is_off = |name: &String| project.names.contains(name) && kernels.iter().all(|kernel| kernel.name != *name);
    let unused = known.database.records.iter().filter(|stored| {
        let key = &stored.record.key;
        key.target == *triple && !used.contains(&(key.fingerprint.clone(), key.case.clone())) && !is_off(&stored.kernel)
    });
    match unused.count() {
        0 => {}
        count => shell.warning(format!(
            "{} has {} that this build does not use; `cargo tune prune` drops those that none does",
            shown(&project.database_path()),
            counted(count, "record")
        )),
    }
}
