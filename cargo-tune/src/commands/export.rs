//! `cargo tune export`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use tune_core::{Log, LogLine, LoggedTrial, Result};

use crate::exit::Exit;
use crate::project::Project;
use crate::projects;
use crate::selection::Selection;
use crate::shell::{Shell, shown};
use crate::trial_file::{self, Format};
use crate::units::counted;
use crate::workspace::Workspace;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// [default: by the output's extension, or else csv]
    #[arg(long)]
    format: Option<Format>,
    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also the trials from before a kernel was edited
    #[arg(long, conflicts_with = "cases")]
    stale: bool,
}

pub fn run(workspace: &Workspace, shell: &Shell, arguments: &Arguments) -> Result<Exit> {
    let (projects, output) = (projects::selected(workspace, &arguments.selection)?, arguments.output.as_deref());
    // Packages share a log, and kernels with the same tokens a file of it.
    let files: BTreeMap<_, _> = projects.iter().flat_map(|project| files(project, arguments)).collect();
    let trials = || {
        files.iter().flat_map(|(file, cases)| {
            let is_chosen =
                |line: &LogLine<LoggedTrial>| cases.as_ref().is_none_or(|it| it.contains(&line.entry.key.case));
            Log::trials_in(file).filter_map(|(_, line)| line.ok()).filter(is_chosen)
        })
    };
    let default = if shell.is_json { Format::Jsonl } else { Format::Csv };
    let format = arguments.format.or(output.and_then(Format::of_file)).unwrap_or(default);
    match trial_file::write(output, format, trials)? {
        0 => shell.warning("the trial log has no trial of these kernels as they are now; run `cargo tune`"),
        count => shell.status(
            "Exported",
            counted(count, "trial") + &output.map(|it| format!(" to {}", shown(it))).unwrap_or_default(),
        ),
    }
    Ok(Exit::Success)
}

/// Files of the log, each with the cases that are chosen, unless all are.
fn files(project: &Project, Arguments { selection, stale, .. }: &Arguments) -> Vec<(PathBuf, Option<Vec<String>>)> {
    let (log, kernels) = (&project.log, project.kernels(selection));
    let current = kernels.iter().map(|kernel| {
        let cases = selection.jobs_of(kernel).into_iter().map(|job| job.identity().1).collect();
        (log.trials_file(&kernel.fingerprint), (!selection.cases.is_empty()).then_some(cases))
    });
    let is_named =
        |it: &String| log.trials_of(it).next().is_some_and(|line| kernels.iter().any(|it| it.name == line.kernel));
    let older = if *stale { log.fingerprints() } else { Vec::new() }.into_iter().filter(is_named);
    current.chain(older.map(|fingerprint| (log.trials_file(&fingerprint), None))).collect()
}
