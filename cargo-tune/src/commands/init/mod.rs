//! `cargo tune init`: adds what is missing, and changes nothing else.

mod manifest;
mod origin;
mod script;

use std::path::{Path, PathBuf};

use cargo_metadata::Package;
use clap::Args;
use serde_json::json;
use tune_core::{Database, Error, Result, write_atomically};

use self::origin::Origin;
use crate::cargo_toml;
use crate::exit::Exit;
use crate::shell::{Shell, shown};
use crate::workspace::{Member, Workspace};

#[derive(Args)]
pub struct Arguments {
    /// Depend on this checkout of autotune [default: wherever this command was installed from]
    #[arg(long, value_name = "FOLDER")]
    path: Option<PathBuf>,
}

pub fn run(workspace: &Workspace, shell: &Shell, arguments: &Arguments) -> Result<Exit> {
    let origin = arguments.path.as_deref().map_or_else(|| Ok(Origin::of_this_command()), Origin::checkout)?;
    let root = cargo_toml::read(workspace.metadata.workspace_root.as_std_path())?;
    for listed in selected(workspace)? {
        let manifest_path = listed.manifest_path.as_std_path();
        let folder = manifest_path.parent().unwrap_or(manifest_path);
        let script = manifest::script(&cargo_toml::read(folder)?, folder)?;
        // Both are worked out before either is written, so that a refusal leaves the package as it was.
        let edits = [
            (manifest_path, edited(manifest_path, |text| manifest::with_dependencies(text, &root, &origin))?),
            (script.as_path(), edited(&script, |text| script::with_call(text, shell))?),
        ];
        let mut written = Vec::new();
        for (path, text) in edits.into_iter().filter_map(|(path, text)| Some((path, text?))) {
            shell.status(if path.exists() { "Updating" } else { "Creating" }, shown(path));
            write_atomically(path, &text)?;
            written.push(path.to_string_lossy());
        }
        let has_kernels = start_database(workspace, shell, listed, folder)?;
        shell.event("initialised", [json!({ "package": listed.name, "written": written })]);
        let next = if has_kernels { "run" } else { "put `#[autotune(case(…))]` on a function and run" };
        shell.status("Ready", format!("`{}`; {next} `cargo tune`", listed.name));
    }
    Ok(Exit::Success)
}

/// Dependencies may not resolve yet, so Cargo is not asked to choose.
fn selected(workspace: &Workspace) -> Result<Vec<&Package>> {
    let (flags, metadata) = (&workspace.flags, &workspace.metadata);
    let matches = |spec: &String, listed: &Package| {
        glob::Pattern::new(spec.split('@').next().unwrap_or_default()).is_ok_and(|it| it.matches(&listed.name))
    };
    if let Some(spec) = flags.package.iter().find(|spec| !metadata.packages.iter().any(|it| matches(spec, it))) {
        let names: Vec<_> = metadata.packages.iter().map(|listed| listed.name.as_str()).collect();
        return Err(Error::new(format!(
            "the workspace has no package `{spec}`; {}",
            tune_syntax::suggestion(spec, &names)
        )));
    }
    let is_chosen = |listed: &&Package| match &flags.package[..] {
        _ if flags.workspace => !flags.exclude.iter().any(|spec| matches(spec, listed)),
        [] => metadata.workspace_default_members.contains(&listed.id),
        specs => specs.iter().any(|spec| matches(spec, listed)),
    };
    let chosen: Vec<_> = metadata.packages.iter().filter(is_chosen).collect();
    if chosen.len() == 1 || flags.workspace || !flags.package.is_empty() {
        return Ok(chosen);
    }
    Err(Error::new("this is a workspace; choose packages with `-p`, or all with `--workspace`"))
}

/// The file's new text, with the byte-order mark and the line endings that it had, or `None` if `edit` changes nothing.
fn edited(path: &Path, edit: impl FnOnce(&str) -> Result<Option<String>>) -> Result<Option<String>> {
    let old =
        if path.exists() { std::fs::read_to_string(path).map_err(Error::io("read", path))? } else { String::new() };
    let text = old.trim_start_matches('\u{feff}');
    let (mark, ending) = (&old[..old.len() - text.len()], if text.contains("\r\n") { "\r\n" } else { "\n" });
    let new = edit(&text.replace("\r\n", "\n")).map_err(|error| error.at(path.display()))?;
    Ok(new.map(|new| format!("{mark}{}", new.replace('\n', ending))))
}

/// Two branches that each create the file would conflict, so it starts with an empty entry for each kernel.
fn start_database(workspace: &Workspace, shell: &Shell, listed: &Package, folder: &Path) -> Result<bool> {
    let (name, version) = (listed.name.to_string(), listed.version.to_string());
    let member = Member { name, version, folder: folder.to_owned(), features: Default::default() };
    let package = workspace.package(&member, workspace.target())?;
    let (names, path) = (package.survey(false)?.names, package.database());
    let has_kernels = !names.is_empty();
    if has_kernels && !path.exists() {
        shell.status("Creating", shown(&path));
        Database::update(&path, |database| {
            database.entries.extend(names);
            Ok(())
        })?;
    }
    Ok(has_kernels)
}
