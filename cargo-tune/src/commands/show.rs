//! `cargo tune show`.

use clap::Args;
use console::style;
use serde_json::json;
use tune_core::Result;
use tune_driver::PlannedKernel;

use crate::exit::Exit;
use crate::project::{KnownRecords, Project};
use crate::selection::Selection;
use crate::shell::{Shell, lines, object};
use crate::status::{CaseStatus, figures, figures_in_words};
use crate::units::counted;
use crate::workspace::Workspace;
use crate::{projects, reasons, source};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Print the generated code, with the description as comments
    #[arg(long)]
    code: bool,
}

pub fn run(workspace: &Workspace, shell: &Shell, Arguments { selection, code }: &Arguments) -> Result<Exit> {
    let projects = projects::to_show(workspace, selection, shell)?;
    let mut sections = Vec::new();
    for project in &projects {
        let known = project.known()?;
        for kernel in project.kernels(selection) {
            let code = if *code {
                let code = project.with_tools(|tools| kernel.compiled_code(&known.all, &tools.baker()))?;
                Some(source::generated(kernel, code))
            } else {
                None
            };
            if shell.is_json {
                print_json(shell, project, &known, kernel, selection, code);
                continue;
            }
            let text = lines(words(project, &known, kernel, selection));
            let (title, rest) = text.split_once('\n').unwrap_or((&text, ""));
            sections.push(match code {
                Some(code) => format!("{}\n{}", indented(&text, "// "), lines(code)),
                None => format!("{}\n{rest}", style(title).bold()),
            });
        }
    }
    if !shell.is_json {
        shell.print(sections.join("\n\n"));
    }
    Ok(Exit::Success)
}

fn indented(text: &str, start: &str) -> String {
    text.lines().map(|line| format!("{start}{line}").trim_end().to_owned() + "\n").collect()
}

fn words(project: &Project, known: &KnownRecords, kernel: &PlannedKernel, selection: &Selection) -> String {
    let mut text = format!("{} at {}\n", kernel.name, kernel.place);
    if kernel.cases().is_empty() {
        text += "\n  It has no case, so it is never measured.\n";
    }
    text.extend(reasons::of_kernel(kernel).map(|reason| format!("\n  {reason}\n")));
    for job in selection.jobs_of(kernel) {
        let (status, isa) = (CaseStatus::of(job, project, known), project.machine().isa);
        let instance = reasons::instance(job);
        text += &format!("\n  case {}: {}\n", job.case().label(), status.words());
        if status.records.is_empty() {
            text += &format!("    Run `cargo tune {}` to measure it.\n", kernel.name);
            if let Some(config) = instance.map(|instance| instance.unmeasured_config(job.number, isa)) {
                text += "    Until then it gets:\n";
                text += &indented(&reasons::describe(job, &config, None, isa), "      ");
            }
        }
        for (number, (machine, record)) in status.records.iter().enumerate() {
            let (figures, trials) = (figures_in_words(job, record), counted(record.trials, "trial"));
            text += &format!("    on {machine}: {figures}, after {trials}\n");
            text += &indented(&reasons::describe(job, &record.config, Some(record), isa), "      ");
            let listing = if number == 0 { source::listing(kernel, &record.config) } else { String::new() };
            if !listing.is_empty() {
                text += &format!("\n{}\n", indented(&listing, "        "));
            }
        }
    }
    text.trim_end().to_owned()
}

fn print_json(
    shell: &Shell,
    project: &Project,
    known: &KnownRecords,
    kernel: &PlannedKernel,
    selection: &Selection,
    code: Option<String>,
) {
    for job in selection.jobs_of(kernel) {
        let status = CaseStatus::of(job, project, known);
        let winner = status.record().map(|record| {
            let (words, listing) = (kernel.kernel.describe(&record.config), source::listing(kernel, &record.config));
            object([figures(job, record), json!({ "schedule": words, "listing": listing })])
        });
        shell.print(object([project.case_json(job), status.json(), winner.unwrap_or_default()]));
    }
    if let Some(code) = code {
        shell.print(json!({ "package": project.member.name, "kernel": kernel.name, "code": code }));
    }
}
