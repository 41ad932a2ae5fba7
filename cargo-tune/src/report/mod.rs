//! `cargo tune report`: one HTML file that needs nothing else.
//!
//! All text reaches the page through the templates, which escape it.

mod chart;
mod history;
mod importance;
mod programs;
mod view;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};

use clap::Args;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::json;
use tune_core::{Error, Result, write_atomically};

use self::programs::ProgramView;
use self::view::{KernelView, Totals};
use crate::exit::Exit;
use crate::project::Project;
use crate::projects;
use crate::selection::Selection;
use crate::shell::{Shell, shown};
use crate::workspace::{VERSION, Workspace};

const TEMPLATES: [(&str, &str); 4] = [
    ("page.html", include_str!("page.html")),
    ("case.html", include_str!("case.html")),
    ("chart.html", include_str!("chart.html")),
    ("style.css", include_str!("style.css")),
];
/// More often would take time from the measurements that are being watched.
const WATCH_PERIOD: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// [default: report.html in the trial log's folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Keep the file current, and have the page reload itself, until Ctrl-C
    #[arg(long)]
    watch: bool,
}

/// Changes whenever the file does.
type FileStamp = Option<(u64, SystemTime)>;

fn stamp(path: &Path) -> FileStamp {
    path.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok()
}

struct PageWriter<'a> {
    selection: &'a Selection,
    output: PathBuf,
    /// Each kernel as it was last read, by all that it shows. Watching then reads only what is being tuned.
    views: BTreeMap<String, KernelView>,
}

pub fn run(workspace: &Workspace, shell: &Shell, arguments: &Arguments) -> Result<Exit> {
    let projects = projects::to_show(workspace, &arguments.selection, shell)?;
    let output = arguments.output.clone().unwrap_or_else(|| projects[0].log.folder().join("report.html"));
    let mut writer = PageWriter { selection: &arguments.selection, output, views: BTreeMap::new() };
    let (stop, stopped) = mpsc::channel();
    if arguments.watch {
        ctrlc::set_handler(move || stop.send(()).unwrap_or(())).map_err(Error::new)?;
    }
    let mut seen = stamps(&projects);
    writer.write(&projects, arguments.watch)?;
    shell.status(if arguments.watch { "Watching" } else { "Wrote" }, shown(&writer.output));
    shell.event("report", [json!({ "file": writer.output.to_string_lossy() })]);

    let (mut projects, mut is_live) = (projects, arguments.watch);
    while is_live {
        is_live = stopped.recv_timeout(WATCH_PERIOD) == Err(RecvTimeoutError::Timeout);
        let now = stamps(&projects);
        if now == seen && is_live {
            continue;
        }
        // A file that is being edited may be wrong for a while.
        if now.sources != seen.sources {
            match projects::to_show(workspace, &arguments.selection, shell) {
                Ok(read) => projects = read,
                Err(error) => shell.warning(error),
            }
        }
        writer.write(&projects, is_live).unwrap_or_else(|error| shell.warning(error));
        seen = now;
    }
    Ok(Exit::Success)
}

/// What is compared to notice a change.
#[derive(PartialEq)]
struct Stamps {
    /// With the kernels that the log knows, since a new one may come from an edit to any file.
    sources: (Vec<FileStamp>, Vec<String>),
    results: Vec<FileStamp>,
}

fn stamps(projects: &[Project]) -> Stamps {
    let kernels = || projects.iter().flat_map(|project| project.plan.kernels.iter().map(move |it| (project, it)));
    let sources = kernels().map(|(_, kernel)| stamp(&kernel.location.0)).collect();
    let trials = kernels().map(|(project, kernel)| project.log.trials_file(&kernel.fingerprint));
    let records = projects.iter().flat_map(|project| [project.database_path(), project.log.winners_file()]);
    Stamps {
        sources: (sources, projects.iter().flat_map(|project| project.log.fingerprints()).collect()),
        results: trials.chain(records).map(|path| stamp(&path)).collect(),
    }
}

impl PageWriter<'_> {
    fn write(&mut self, projects: &[Project], is_live: bool) -> Result<()> {
        let (mut earlier, mut order) = (std::mem::take(&mut self.views), Vec::new());
        let mut programs = Vec::new();
        for project in projects {
            let known = project.known()?;
            programs.extend(programs::of(&project.member.name, &known.database.recordings));
            for kernel in project.kernels(self.selection) {
                let (jobs, records) = (self.selection.jobs_of(kernel), view::records(kernel, &known));
                let cases: Vec<_> = jobs.iter().map(|job| (job.identity(), job.title(), job.case().weight)).collect();
                let trials = stamp(&project.log.trials_file(&kernel.fingerprint));
                let id = tune_core::digest(&format!("{:?}", (&kernel.location, &kernel.name, cases, &records, trials)));
                let view = earlier.remove(&id).unwrap_or_else(|| KernelView::of(project, &known, kernel, &jobs));
                self.views.insert(id.clone(), view);
                order.push(id);
            }
        }
        let kernels: Vec<_> = order.iter().map(|id| &self.views[id]).collect();
        let page = Page {
            title: projects.iter().map(|project| project.member.name.as_str()).collect::<Vec<_>>().join(", "),
            machine: projects[0].machine().to_string(),
            target: &projects[0].plan.target.triple,
            version: VERSION,
            has_packages: projects.len() > 1,
            totals: Totals::of(&kernels),
            programs,
            kernels,
            is_live,
        };
        let folder = self.output.parent().unwrap_or(&self.output);
        std::fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
        write_atomically(&self.output, &render(&page).map_err(Error::new)?)
    }
}

#[derive(serde::Serialize)]
struct Page<'a> {
    title: String,
    machine: String,
    target: &'a str,
    version: &'a str,
    has_packages: bool,
    totals: Totals,
    programs: Vec<ProgramView>,
    kernels: Vec<&'a KernelView>,
    is_live: bool,
}

fn render(page: &Page<'_>) -> std::result::Result<String, minijinja::Error> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    TEMPLATES.into_iter().try_for_each(|(name, source)| templates.add_template(name, source))?;
    templates.get_template("page.html")?.render(Serde(page))
}
