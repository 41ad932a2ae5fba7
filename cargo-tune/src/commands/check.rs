//! `cargo tune check`: demands what a `frozen` build does.

use std::collections::BTreeSet;

use tune_core::Result;

use crate::committed::are_current;
use crate::exit::Exit;
use crate::project::{KnownRecords, Project};
use crate::projects;
use crate::selection::Selection;
use crate::shell::{Shell, shown};
use crate::units::counted;
use crate::workspace::Workspace;

pub fn run(workspace: &Workspace, shell: &Shell, selection: &Selection) -> Result<Exit> {
    let (mut projects, mut exit) = (projects::selected(workspace, selection)?, Exit::Success);
    for project in &mut projects {
        // Any GPU's record will do, and only JSON says whose it is.
        if shell.is_json {
            project.find_gpus(selection)?;
        }
        project.lift_for_checking(selection, shell)?;
        let known = project.known()?;
        if are_current(shell, project, &known, selection) {
            let cases = counted(project.jobs(selection).len(), "case");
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

fn warn_of_unused(shell: &Shell, project: &Project, known: &KnownRecords) {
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
