//! The user's program with a hook in each kernel, which `cargo tune record` and `confirm` build and run.
//!
//! It is built in a target folder of its own. The macro finds each kernel's hook, and the code to run, in a folder that
//! is named after its contents, so that Cargo sees every change.

mod calls;
pub mod hook;
pub mod launch;
pub mod matching;
// Most of it runs only in the user's program.
#[allow(dead_code, unused_imports)]
pub mod recorder;
mod target;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use tune_core::{Error, Result, digest, open_lock_file};
use tune_driver::{PlannedKernel, Records};
use tune_syntax::loops::Briefs;
use tune_syntax::{HOOK_EXTENSION, HOOK_FOLDER, Part};

pub use self::calls::{Argument, Calls, Shape};
use self::launch::{Launch, Output};
pub use self::target::{Arguments, Target};
use crate::interrupt::Interrupt;
use crate::project::Project;
use crate::shell::Shell;
use crate::workspace::Workspace;

/// The position of a kernel's project, and the kernel's name.
pub type KernelId = (usize, String);

pub struct Program<'a> {
    workspace: &'a Workspace,
    pub target: Target<'a>,
    /// Holds the hooks, and the files of calls and inputs.
    scratch: PathBuf,
    /// Keeps a second command out of that.
    _lock: File,
}

/// One build of it.
pub struct Build {
    launch: Launch,
    /// Where each kernel's calls are counted.
    files: BTreeMap<KernelId, PathBuf>,
}

pub struct Run {
    pub status: ExitStatus,
    pub seconds: f64,
    pub calls: BTreeMap<KernelId, Calls>,
}

impl Run {
    pub fn kernel_seconds(&self) -> f64 {
        self.calls.values().map(Calls::seconds).sum()
    }

    /// The part of the run that a kernel took. Threads may spend more time in kernels than the run takes.
    pub fn share(&self, kernel: &KernelId) -> f64 {
        let whole = self.seconds.max(self.kernel_seconds());
        self.calls.get(kernel).map_or(0.0, |calls| calls.seconds() / whole)
    }
}

/// The packages of the workspace that have kernels and that `target` uses, with those kernels lifted.
pub fn projects(workspace: &Workspace, target: &Target<'_>, shell: &Shell) -> Result<Vec<Project>> {
    if workspace.target() != workspace.host {
        let (triple, host) = (workspace.target(), &workspace.host);
        return Err(Error::new(format!("a program for `{triple}` cannot run on this machine; pass `--target {host}`")));
    }
    let members = workspace.members_used_by(&target.package, target.kind != "bin")?.into_iter();
    let mut projects =
        members.map(|it| Project::read(workspace, it, workspace.target())).collect::<Result<Vec<_>>>()?;
    projects.retain(|project| !project.plan.kernels.is_empty());
    if projects.is_empty() {
        let package = &target.package;
        return Err(Error::new(format!(
            "found no kernel in `{package}` or the packages of the workspace that it uses; put `#[autotune]` on a function"
        )));
    }
    for project in &mut projects {
        project.known()?;
        project.lift(&|kernel| !kernel.is_for_gpu(), true, shell)?;
        project.failures.iter().for_each(|(_, failure)| shell.warning(failure));
    }
    Ok(projects)
}

/// The kernels that get a hook.
pub fn kernels(projects: &[Project]) -> impl Iterator<Item = (KernelId, &PlannedKernel)> {
    let all = projects.iter().enumerate().flat_map(|(at, project)| project.plan.kernels.iter().map(move |it| (at, it)));
    all.filter(|(_, kernel)| hook::obstacle(kernel).is_none()).map(|(at, kernel)| ((at, kernel.name.clone()), kernel))
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| fs::write(path, text))
        .map_err(Error::io("write", path))
}

impl<'a> Program<'a> {
    pub fn open(workspace: &'a Workspace, target: Target<'a>, projects: &[Project], shell: &Shell) -> Result<Self> {
        let folder = Self::cargo(workspace, &target, projects)?.1;
        let path = folder.join("program.lock");
        let lock = open_lock_file(&path).map_err(Error::io("create", &path))?;
        if lock.try_lock().is_err() {
            shell.status("Waiting", "for another `cargo tune record` or `confirm` in this target folder");
            lock.lock().map_err(Error::io("lock", &path))?;
        }
        let scratch = folder.join("scratch");
        let _ = fs::remove_dir_all(&scratch);
        Ok(Self { workspace, target, scratch, _lock: lock })
    }

    /// The command that builds and runs `target`, and its target folder.
    fn cargo(workspace: &Workspace, target: &Target<'_>, projects: &[Project]) -> Result<(Command, PathBuf)> {
        let mut cargo = workspace.cargo_for(target.subcommand(), std::slice::from_ref(&target.package));
        cargo.args((target.kind != "bench").then_some("--release")).arg(format!("--{}={}", target.kind, target.name));
        let folder = projects[0].package.build_aside(cargo.env("AUTOTUNE", "cached"), "autotune-program")?;
        Ok((cargo, folder))
    }

    /// Builds it with the winners in `records`, which has those of each project, or else with no generated code.
    ///
    /// `name` tells the build from the others that are in use.
    pub fn build(&self, name: &str, projects: &[Project], records: Option<&[Records]>) -> Result<Build> {
        let (mut texts, mut files) = (BTreeMap::new(), BTreeMap::new());
        for (id, kernel) in kernels(projects) {
            let file = self.scratch.join(name).join(digest(&format!("{id:?}")));
            let path = file
                .to_str()
                .ok_or_else(|| Error::new("the path is not UTF-8; pass `--target-dir`").at(file.display()))?;
            let own = PathBuf::from(kernel.located_file(Part::Code));
            texts.insert(own.with_extension(HOOK_EXTENSION), hook::text(kernel, path));
            for (part, text) in code(&projects[id.0], kernel, records.map(|records| &records[id.0]))? {
                texts.insert(kernel.located_file(part).into(), text);
            }
            files.insert(id, file);
        }
        let hooks = self.scratch.join(digest(&format!("{texts:?}")));
        texts.iter().try_for_each(|(file, text)| write(&hooks.join(file), text))?;
        let _ = fs::remove_dir_all(self.scratch.join(name));
        fs::create_dir_all(self.scratch.join(name)).map_err(Error::io("create", &self.scratch))?;

        let mut cargo = Self::cargo(self.workspace, &self.target, projects)?.0;
        cargo.env(HOOK_FOLDER, hooks);
        let mut launch = Launch::from_cargo(cargo, self.workspace.target(), self.target.arguments)?;
        if records.is_some() {
            launch.keep_as(&format!("autotune-{name}"))?;
        }
        Ok(Build { launch, files })
    }

    /// A file for what a run prints as errors.
    pub fn errors_file(&self) -> PathBuf {
        self.scratch.join("errors")
    }
}

/// The inputs that were written are the program's data, and what is still needed of them has been moved.
impl Drop for Program<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.scratch);
    }
}

/// What the macro gets in place of the build script's code. Only the script can link C, so that keeps its own.
fn code(project: &Project, kernel: &PlannedKernel, records: Option<&Records>) -> Result<Vec<(Part, String)>> {
    if kernel.kernel.syntax().attribute.c.is_some() {
        return Ok(Vec::new());
    }
    let mut parts = project.with_tools(|tools| kernel.bake(records, &tools.baker()))?;
    if hook::lifted(kernel).iter().any(|body| body.observer().is_some()) {
        let briefs = if records.is_some() { parts.remove(0).1 } else { kernel.briefs_text("") };
        parts = vec![(Part::Code, briefs + Briefs::OBSERVED)];
    }
    Ok(parts)
}

impl Build {
    /// Runs it once. `is_plain` says which kernels run as written, and `keeps_inputs` whose inputs are written to files.
    pub fn run(
        &self,
        is_plain: &dyn Fn(&KernelId) -> bool,
        keeps_inputs: &dyn Fn(&KernelId) -> bool,
        output: Output<'_>,
        interrupt: &Interrupt,
    ) -> Result<Run> {
        self.files.iter().try_for_each(|(id, file)| calls::prepare(file, is_plain(id), keeps_inputs(id)))?;
        let (status, seconds) = self.launch.run(output, interrupt)?;
        let calls = self.files.iter().map(|(id, file)| Ok((id.clone(), Calls::read(file)?)));
        let calls = calls.collect::<Result<BTreeMap<_, _>>>()?;
        let keeping: f64 = calls.values().map(|calls| calls.keeping_seconds).sum();
        Ok(Run { status, seconds: (seconds - keeping).max(0.0), calls })
    }
}
