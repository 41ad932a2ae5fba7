//! `cargo tune bake`: writes what the macro needs of the records into the package, so that it needs no build script.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::json;
use tune_core::{Error, Result, write_atomically};
use tune_syntax::{SHIPPED_CODE, SHIPPED_FOLDER};

use crate::committed::are_current;
use crate::exit::Exit;
use crate::project::Project;
use crate::selection::Selection;
use crate::shell::{Shell, shown};
use crate::shipped::{self, Views};
use crate::units::counted;
use crate::workspace::{VERSION, Workspace};
use crate::{cargo_toml, projects};

pub fn run(workspace: &Workspace, shell: &Shell) -> Result<Exit> {
    let (everything, mut exit) = (Selection::default(), Exit::Success);
    for project in &mut projects::all(workspace)? {
        // Only JSON says whether a record is this GPU's.
        if shell.is_json {
            project.find_gpus(&everything)?;
        }
        project.lift_for_checking(&everything, shell)?;
        let views = Views::of(workspace, project)?;
        let files = views.files()?;
        if are_current(shell, project, &project.known()?, &everything) {
            write(shell, project, &files)?;
        } else {
            exit = Exit::Stale;
        }
    }
    Ok(exit)
}

fn write(shell: &Shell, project: &Project, files: &BTreeMap<String, shipped::File<'_>>) -> Result<()> {
    let folder = project.member.folder.join(SHIPPED_FOLDER);
    let is_new = !folder.exists();
    // All is generated before any is written, so that an error leaves the folder as it was.
    let outdated = files.iter().filter(|(name, file)| !file.is_current_at(&folder.join(name)));
    let texts = outdated.map(|(name, file)| Ok((name, file, file.text()?))).collect::<Result<Vec<_>>>()?;
    fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
    for (name, file, text) in &texts {
        write_atomically(&folder.join(name), text)?;
        // Cargo does not know that the crate was compiled without this file.
        let _ = File::options().append(true).open(file.source()).and_then(|it| it.set_modified(SystemTime::now()));
    }
    let unused = unused(&folder, files);
    unused.iter().try_for_each(|path| fs::remove_file(path).map_err(Error::io("remove", path)))?;

    if let Err(error) = write_code(project, &folder) {
        shell.warning(format!("the package's users will have to compile the engine, since {error}"));
    }

    let (written, removed) = (texts.len(), unused.len());
    shell.status("Baked", format!("{}: {} written, {removed} removed", shown(&folder), counted(written, "file")));
    shell.event("baked", [json!({ "package": project.member.name, "written": written, "removed": removed })]);
    let manifest = cargo_toml::read(&project.member.folder)?;
    let included = manifest.get("package").and_then(|package| package.get("include")?.as_array());
    if included.is_some_and(|list| !list.to_string().contains(SHIPPED_FOLDER)) {
        shell.warning(format!("`package.include` may leave the baked code out; add \"/{SHIPPED_FOLDER}\" to it"));
    }
    if is_new {
        shell.note(format!(
            "commit the folder, and depend on `autotune = \"={VERSION}\"`, since no other release uses this code; \
             build.rs and `tune-build` can go"
        ));
    }
    Ok(())
}

/// Has the macro write the code that this rustc gets from each brief.
fn write_code(project: &Project, folder: &Path) -> Result<()> {
    for path in generated(folder).filter(|path| is_code(path)) {
        fs::remove_file(&path).map_err(Error::io("remove", &path))?;
    }
    let loop_kernels = project.plan.kernels.iter().filter(|planned| planned.kernel.syntax().has_brief());
    let roots = BTreeSet::from_iter(loop_kernels.map(|planned| &planned.root));
    project.with_tools(|tools| roots.into_iter().try_for_each(|root| tools.tuner(&|_| ()).ship_code(root)))
}

fn generated(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| shipped::is_generated(path))
}

/// Such a file is never stale, since a build checks that it has the code which the engine would give.
fn is_code(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == SHIPPED_CODE)
}

/// Files that an earlier bake wrote and this one would not.
fn unused(folder: &Path, files: &BTreeMap<String, shipped::File<'_>>) -> Vec<PathBuf> {
    let is_wanted = |path: &Path| path.file_name().is_some_and(|name| files.contains_key(&*name.to_string_lossy()));
    generated(folder).filter(|path| !is_code(path) && !is_wanted(path)).collect()
}

/// Says which baked files are not what `bake` would write. A package that has none passes.
pub fn is_current(workspace: &Workspace, shell: &Shell, project: &Project, selection: &Selection) -> Result<bool> {
    let folder = project.member.folder.join(SHIPPED_FOLDER);
    if !folder.is_dir() {
        return Ok(true);
    }
    let views = Views::of(workspace, project)?;
    let files = views.files()?;
    let chosen = files.iter().filter(|(_, file)| selection.has_name(file.kernel()));
    let outdated = chosen.filter(|(name, file)| !file.is_current_at(&folder.join(name)));
    let mut faults: Vec<_> = outdated
        .map(|(name, file)| (folder.join(name), format!("the baked code of `{}` is stale", file.kernel())))
        .collect();
    let left = if selection.is_everything() { unused(&folder, &files) } else { Vec::new() };
    faults.extend(left.into_iter().map(|path| (path, "this baked code is stale, and no kernel's".to_owned())));
    for (path, fault) in &faults {
        shell.error(format!("{}: {fault}; run `cargo tune bake -p {}`", shown(path), project.member.name));
        shell.event("stale-bake", [json!({ "package": project.member.name, "file": path.to_string_lossy() })]);
    }
    Ok(faults.is_empty())
}
