//! `cargo tune merge`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use tune_core::{Database, Error, Result};

use crate::database_file;
use crate::exit::Exit;
use crate::project::Project;
use crate::shell::{Shell, shown};
use crate::tuning::is_clearly_better;
use crate::units::counted;
use crate::workspace::Workspace;

#[derive(Args)]
pub struct Arguments {
    /// Databases to add. Of two records with one key, the later wins only if it is clearly faster
    #[arg(value_name = "FILE", required_unless_present = "resolve")]
    files: Vec<PathBuf>,
    /// Add them to this file, and not to the package's autotune.json
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace the conflict markers that git left with the records of both sides
    #[arg(long, conflicts_with = "files")]
    resolve: bool,
}

#[derive(Default)]
struct Changes {
    added: usize,
    replaced: usize,
}

/// The workspace is opened only if no `--output` is given.
pub fn run(open: impl FnOnce() -> Result<Workspace>, shell: &Shell, arguments: &Arguments) -> Result<Exit> {
    if arguments.resolve {
        // Sources may be in conflict too, so they are not read.
        let of_members =
            || Ok::<_, Error>(open()?.members()?.iter().map(|it| it.folder.join("autotune.json")).collect());
        let paths = arguments.output.clone().map_or_else(of_members, |path| Ok(vec![path]))?;
        paths.iter().try_for_each(|path| resolve(path, shell))?;
        return Ok(Exit::Success);
    }
    let others = arguments.files.iter().map(|path| existing(path)).collect::<Result<Vec<_>>>()?;
    let (path, project) = match &arguments.output {
        Some(path) => (path.clone(), None),
        None => only_project(&open()?).map(|project| (project.database_path(), Some(project)))?,
    };
    let mut changes = Changes::default();
    database_file::update(&path, |database| {
        if let Some(project) = &project {
            [&*database].into_iter().chain(&others).try_for_each(|it| project.records(it, Vec::new()).map(drop))?;
        }
        others.iter().for_each(|other| add(database, other, &mut changes));
        Ok(())
    })?;
    report(shell, &path, &changes);
    Ok(Exit::Success)
}

/// A database that the user names, which must be there.
pub fn existing(path: &Path) -> Result<Database> {
    path.metadata().map_err(Error::io("read", path)).and_then(|_| Database::open(path))
}

fn only_project(workspace: &Workspace) -> Result<Project> {
    match <[_; 1]>::try_from(workspace.members()?) {
        Ok([member]) => Project::read(workspace, member, workspace.target()),
        Err(_) => Err(Error::new("each package has a database of its own; choose one with `-p`")),
    }
}

fn add(database: &mut Database, other: &Database, changes: &mut Changes) {
    for stored in &other.records {
        let old = database.get(&stored.record.key).map(|old| old.record.clone());
        if old.as_ref().is_none_or(|old| is_clearly_better(&stored.record, old)) {
            if old.is_some() {
                changes.replaced += 1;
            } else {
                changes.added += 1;
            }
            database.adopt(stored, other);
        }
        // Whichever is faster, a wrong answer that either saw is not forgotten.
        let verdict = old.and_then(|old| old.wrong_answer).or(stored.record.wrong_answer.clone());
        database.set_wrong_answer(&stored.record.key, verdict);
    }
    for (command, recording) in &other.recordings {
        database.recordings.entry(command.clone()).or_insert_with(|| recording.clone());
    }
    database.entries.extend(other.entries.iter().cloned());
}

fn resolve(path: &Path, shell: &Shell) -> Result<()> {
    let mut changes = Changes::default();
    let was_in_conflict = Database::rewrite(path, |text| {
        let Some(text) = text else { return Ok(None) };
        let (file, [ours, theirs]) = (path.display().to_string(), sides(text));
        if ours == theirs {
            return Database::parse(text, &file).map(|_| None);
        }
        let (mut database, other) = (Database::parse(&ours, &file)?, Database::parse(&theirs, &file)?);
        add(&mut database, &other, &mut changes);
        Ok(Some(database))
    })?;
    if was_in_conflict {
        report(shell, path, &changes);
    } else {
        shell.status("Unchanged", format!("{} has no conflict", shown(path)));
    }
    Ok(())
}

/// Our text and theirs. What is not a side's own becomes a blank line, so that errors name the right one.
fn sides(text: &str) -> [String; 2] {
    let (mut sides, mut owners) = ([String::new(), String::new()], [true, true]);
    for line in text.lines() {
        let after_marker = match line.get(..7) {
            Some("<<<<<<<") => Some([true, false]),
            Some("|||||||") => Some([false, false]),
            Some("=======") => Some([false, true]),
            Some(">>>>>>>") => Some([true, true]),
            _ => None,
        };
        owners = after_marker.unwrap_or(owners);
        for (side, is_own) in sides.iter_mut().zip(owners) {
            side.extend([if is_own && after_marker.is_none() { line } else { "" }, "\n"]);
        }
    }
    sides
}

fn report(shell: &Shell, path: &Path, Changes { added, replaced }: &Changes) {
    shell.status("Merged", format!("into {}: {} added, {replaced} replaced", shown(path), counted(*added, "record")));
    shell.event("merged", [json!({ "file": path.to_string_lossy(), "added": added, "replaced": replaced })]);
}
