//! `cargo tune explain`: what would be done with each loop, or what stands in the way.

use std::collections::BTreeSet;
use std::fs;

use console::style;
use serde_json::json;
use tune_core::{Result, printable};
use tune_driver::PlannedKernel;
use tune_loops::{Instances, Note};

use crate::exit::Exit;
use crate::project::{KnownRecords, Project};
use crate::projects;
use crate::selection::Selection;
use crate::shell::Shell;
use crate::workspace::Workspace;

pub fn run(workspace: &Workspace, shell: &Shell, selection: &Selection) -> Result<Exit> {
    let (projects, mut sections) = (projects::to_show(workspace, selection, shell)?, Vec::new());
    for project in &projects {
        let known = project.known()?;
        for kernel in project.kernels(selection) {
            let Some(instances) = kernel.kernel.loops().and_then(|loops| loops.instances()) else { continue };
            let (is_scheduled, notes) = notes(project, &known, kernel, instances, selection);
            if shell.is_json {
                let list = |is_obstacle: bool| {
                    Vec::from_iter(
                        notes.iter().filter(|note| note.is_obstacle == is_obstacle).map(|note| line(kernel, note)),
                    )
                };
                let (package, name) = (&project.member.name, &kernel.name);
                shell.print(json!({ "package": package, "kernel": name, "scheduled": is_scheduled, "reasons": list(true), "loops": list(false) }));
            } else {
                let verdict = if is_scheduled { "gets a schedule" } else { "runs as written" };
                let title = style(printable(&format!("{} at {} {verdict}", kernel.name, kernel.place))).bold();
                sections.push(format!(
                    "{title}{}",
                    String::from_iter(notes.iter().map(|note| paragraph(workspace, project, kernel, note)))
                ));
            }
        }
    }
    if sections.is_empty() && !shell.is_json {
        shell.note("none of these kernels is a loop kernel; `cargo tune show` describes those with knobs");
    } else if !shell.is_json {
        shell.print(sections.join("\n\n"));
    }
    let has_failed = projects.iter().any(|project| !project.failures_in(selection).is_empty());
    Ok(if has_failed { Exit::Broken } else { Exit::Success })
}

/// Whether any case has a schedule, and the notes of all of them in the order of the source.
fn notes(
    project: &Project,
    known: &KnownRecords,
    kernel: &PlannedKernel,
    instances: &Instances,
    selection: &Selection,
) -> (bool, BTreeSet<Note>) {
    let (mut is_scheduled, mut notes) =
        (false, BTreeSet::from_iter(instances.obstacles.iter().chain(&instances.remarks).map(Note::from)));
    let (jobs, isa) = (selection.jobs_of(kernel), project.machine().isa);
    for instance in &instances.all {
        let own = jobs.iter().filter(|job| instance.cases().contains(&job.number));
        let sizes = own.map(|&job| match known.all.current(kernel, job.case()).first() {
            Some((_, record)) => instance.sizes_by_name(&record.sizes),
            None => instance.guessed_sizes(Some(job.number)),
        });
        for sizes in sizes.chain(kernel.cases().is_empty().then(|| instance.guessed_sizes(None))) {
            let (lack, own) = (instance.lack_of_schedules(&sizes, isa), instance.explain(&sizes, isa));
            is_scheduled |= lack.is_none();
            notes.extend(lack.filter(|_| own.is_empty()).map(|text| Note { position: None, text, is_obstacle: true }));
            notes.extend(own);
        }
    }
    (is_scheduled, notes)
}

fn line(kernel: &PlannedKernel, note: &Note) -> String {
    format!("{}: {}", note.position.as_ref().map_or(kernel.place.clone(), ToString::to_string), note.text)
}

/// The note, and below it the line of the source.
fn paragraph(workspace: &Workspace, project: &Project, kernel: &PlannedKernel, note: &Note) -> String {
    let source = note.position.as_ref().and_then(|position| {
        let text = [&project.member.folder, workspace.metadata.workspace_root.as_std_path()]
            .into_iter()
            .find_map(|folder| fs::read_to_string(folder.join(&position.file)).ok())?;
        Some(format!("\n      {}", style(printable(text.lines().nth(position.line as usize - 1)?.trim())).dim()))
    });
    format!("\n  {}{}", printable(&line(kernel, note)), source.unwrap_or_default())
}
