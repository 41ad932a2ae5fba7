//! `cargo tune prune`: the only command that removes a record.

use std::collections::{BTreeMap, BTreeSet};

use clap::Args;
use serde_json::json;
use tune_core::{Database, RecordedCase, Result, Stored};
use tune_driver::PlannedKernel;

use crate::exit::Exit;
use crate::features;
use crate::project::Project;
use crate::shell::{Shell, shown};
use crate::units::counted;
use crate::workspace::{Member, Workspace};

#[derive(Args)]
pub struct Arguments {
    /// Say what would be dropped, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
}

/// The kernels that any common build for one target has.
struct LiveKernels {
    kernels: Vec<PlannedKernel>,
    /// The positions of the kernels with each fingerprint and case.
    cases: BTreeMap<(String, String), BTreeSet<usize>>,
}

impl LiveKernels {
    /// Reads the package with the features of the command line, the default ones, all and none.
    fn on(workspace: &Workspace, member: &Member, triple: &str) -> Result<Self> {
        let (mut kernels, common) = (Vec::new(), features::common_sets(&member.folder)?);
        for features in common.into_iter().chain([member.features.clone()]).collect::<BTreeSet<_>>() {
            kernels.extend(Project::read(workspace, Member { features, ..member.clone() }, triple)?.plan.kernels);
        }
        let mut cases = BTreeMap::<_, BTreeSet<_>>::new();
        for (position, kernel) in kernels.iter().enumerate() {
            for job in kernel.jobs() {
                cases.entry(job.identity()).or_default().insert(position);
            }
        }
        Ok(Self { kernels, cases })
    }

    /// The name under which `stored` stays, if it does. A kernel that is always off here cannot be judged.
    fn surviving_name(&self, stored: &Stored, all_names: &[String]) -> Option<String> {
        let (key, name) = (&stored.record.key, &stored.kernel);
        let alike = self.cases.get(&(key.fingerprint.clone(), key.case.clone())).into_iter().flatten();
        let owners = alike.map(|&position| &self.kernels[position]).filter(|kernel| kernel.owns_results_of(name));
        let is_always_off = || all_names.contains(name) && self.kernels.iter().all(|kernel| kernel.name != *name);
        let owner = owners.map(|kernel| &kernel.name).min_by_key(|owner| (*owner != name, *owner));
        owner.or_else(|| is_always_off().then_some(name)).cloned()
    }
}

pub fn run(workspace: &Workspace, shell: &Shell, arguments: &Arguments) -> Result<Exit> {
    for member in workspace.members()? {
        let project = Project::read(workspace, member, workspace.target())?;
        let (path, mut database) = (project.database_path(), project.known()?.database);
        let mut live = BTreeMap::new();
        for triple in database.records.iter().map(|stored| stored.record.key.target.clone()).collect::<BTreeSet<_>>() {
            match LiveKernels::on(workspace, &project.member, &triple) {
                Ok(found) => {
                    live.insert(triple, found);
                }
                Err(error) => shell.warning(format!("{error}; the records for `{triple}` are kept")),
            }
        }
        let (mut dropped, mut forgotten) = (Vec::new(), BTreeSet::new());
        let mut change = |database: &mut Database| {
            (dropped, forgotten) = (prune(database, &live, &project.names), prune_recordings(database, &project));
            Ok(())
        };
        if arguments.dry_run || !path.exists() {
            change(&mut database)?;
        } else {
            Database::update(&path, change)?;
        }
        let verb = if arguments.dry_run { "Would drop" } else { "Dropped" };
        forgotten.iter().for_each(|kernel| shell.status(verb, format!("the recorded cases of {kernel}")));
        for Stored { kernel, record, .. } in &dropped {
            shell.status(verb, format!("{kernel} ({}) on {}", record.key.case, record.key.machine));
            shell.event("dropped", [json!({ "package": project.member.name, "kernel": kernel }), json!(record)]);
        }
        shell.status(
            "Finished",
            format!("{}: {} {}", shown(&path), verb.to_lowercase(), counted(dropped.len(), "record")),
        );
    }
    Ok(Exit::Success)
}

/// Drops the recorded cases of kernels that have gone, and those that no longer fit. Returns the names of their kernels.
fn prune_recordings(database: &mut Database, project: &Project) -> BTreeSet<String> {
    let mut dropped = BTreeSet::new();
    database.recordings.retain(|_, recording| {
        recording.kernels.retain(|name, kernel| {
            let is_misfit =
                |case: &RecordedCase| project.outdated.get(name).is_some_and(|it| it.cases.contains(&case.key()));
            let is_dead = !project.names.contains(name) || kernel.cases.iter().any(is_misfit);
            dropped.extend(is_dead.then(|| name.clone()));
            !is_dead
        });
        !recording.kernels.is_empty()
    });
    dropped
}

/// Returns what it drops: stale records, and repeats of a key. Those of a renamed kernel move to its new name.
fn prune(database: &mut Database, live: &BTreeMap<String, LiveKernels>, names: &[String]) -> Vec<Stored> {
    let (mut seen, mut dropped) = (BTreeSet::new(), Vec::new());
    for stored in std::mem::take(&mut database.records) {
        let surviving_name = live
            .get(&stored.record.key.target)
            .map_or(Some(stored.kernel.clone()), |it| it.surviving_name(&stored, names));
        match surviving_name {
            Some(kernel) if seen.insert(stored.record.key.clone()) => {
                database.records.push(Stored { kernel, ..stored })
            }
            _ => dropped.push(stored),
        }
    }
    database.entries.retain(|name| names.contains(name));
    dropped
}
