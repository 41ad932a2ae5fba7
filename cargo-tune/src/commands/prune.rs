//! `cargo tune prune`: the only command that removes a record.

use std::collections::{BTreeMap, BTreeSet};

use clap::Args;
use serde_json::json;
use tune_core::{Database, Result, Stored};
use tune_driver::PlannedKernel;

use crate::project::Project;
use crate::shell::{Shell, shown};
use crate::units::counted;
use crate::workspace::{Member, Workspace};
use crate::{Exit, features};

#[derive(Args)]
pub struct Arguments {
    /// Say what would be dropped, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
}

/// What some build for one target has.
struct Living {
    kernels: Vec<PlannedKernel>,
    /// The positions of the kernels with each fingerprint and case.
    cases: BTreeMap<(String, String), BTreeSet<usize>>,
}

impl Living {
    /// With the features of the command line, the default ones, all and none.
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
    fn keeper(&self, stored: &Stored, all_names: &[String]) -> Option<String> {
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
        let mut living = BTreeMap::new();
        for triple in database.records.iter().map(|stored| stored.record.key.target.clone()).collect::<BTreeSet<_>>() {
            match Living::on(workspace, &project.member, &triple) {
                Ok(found) => drop(living.insert(triple, found)),
                Err(error) => shell.warning(format!("{error}; the records for `{triple}` are kept")),
            }
        }
        let mut dropped = Vec::new();
        if arguments.dry_run || !path.exists() {
            dropped = prune(&mut database, &living, &project.names);
        } else {
            Database::update(&path, |database| {
                dropped = prune(database, &living, &project.names);
                Ok(())
            })?;
        }
        let verb = if arguments.dry_run { "Would drop" } else { "Dropped" };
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

/// Returns what it drops: stale records, and repeats of a key. Those of a renamed kernel move to its new name.
fn prune(database: &mut Database, living: &BTreeMap<String, Living>, names: &[String]) -> Vec<Stored> {
    let (mut seen, mut dropped) = (BTreeSet::new(), Vec::new());
    for stored in std::mem::take(&mut database.records) {
        let keeper =
            living.get(&stored.record.key.target).map_or(Some(stored.kernel.clone()), |it| it.keeper(&stored, names));
        match keeper.filter(|_| seen.insert(stored.record.key.clone())) {
            Some(kernel) => database.records.push(Stored { kernel, ..stored }),
            None => dropped.push(stored),
        }
    }
    database.entries.retain(|name| names.contains(name));
    dropped
}
