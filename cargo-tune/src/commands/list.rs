//! `cargo tune list`.

use serde_json::{Value, json};
use tune_core::{Key, Log, Result};

use crate::exit::Exit;
use crate::project::Project;
use crate::selection::Selection;
use crate::shell::{Shell, object};
use crate::status::{self, CaseStatus, RecordState, as_shown, figures, speed_up};
use crate::table::Table;
use crate::units::{self, UNKNOWN, or_unknown};
use crate::workspace::Workspace;
use crate::{parallel, projects};

const HEADINGS: [&str; 8] = ["kernel", "case", ">space", ">trials", ">best", ">speed-up", ">noise", "state"];

pub fn run(workspace: &Workspace, shell: &Shell, selection: &Selection) -> Result<Exit> {
    let projects = projects::to_show(workspace, selection, shell)?;
    let mut table = Table::new(&HEADINGS);
    for project in &projects {
        for (mut cells, facts) in rows(project, selection)? {
            if projects.len() > 1 {
                cells[0] = format!("{}: {}", project.member.name, cells[0]);
            }
            table.add(cells);
            if shell.is_json {
                shell.print(facts);
            }
        }
    }
    if !shell.is_json {
        shell.print(table);
    }
    Ok(Exit::Success)
}

fn rows(project: &Project, selection: &Selection) -> Result<Vec<([String; 8], Value)>> {
    let known = project.known()?;
    let statuses: Vec<_> =
        project.jobs(selection).into_iter().map(|job| CaseStatus::of(job, project, &known)).collect();
    // A record knows its own count, so trials are read only for a search that was cut off.
    let unrecorded = statuses.iter().filter(|status| status.record().is_none());
    let mut logged =
        counts(&project.log, &unrecorded.map(|it| it.job.trial_key(&project.plan.target)).collect::<Vec<_>>());

    let mut rows = Vec::new();
    for status in &statuses {
        let (job, record, space) = (status.job, status.record(), status.space_size(project));
        // A search that gained nothing leaves the committed record as it was, and its count in the log.
        let searches = known.all.current(job.kernel, job.case()).into_iter().map(|(_, it)| it);
        let recorded = searches.filter(|it| Some(&it.key) == record.map(|it| &it.key)).map(|it| it.trials).max();
        let trials = recorded.or_else(|| logged.next()).unwrap_or(0);
        let cells = [
            job.kernel.name.clone(),
            job.short_label(),
            units::count(space),
            trials.to_string(),
            or_unknown(record, |record| status::cost(&as_shown(record))),
            or_unknown(record.and_then(speed_up), units::speed_up),
            or_unknown(record.and_then(|record| record.noise), units::percent),
            status.words(),
        ];
        let key = job.kernel.key(job.case(), &project.plan.target, project.machine_of(job.kernel));
        let facts = json!({ "trials": trials, "space": space, "weight": job.case().weight, "key": key });
        let figures = record.map(|record| figures(job, record)).unwrap_or_default();
        rows.push((cells, object([project.case_json(job), status.json(), figures, facts])));
    }
    for kernel in project.kernels(selection).into_iter().filter(|kernel| kernel.cases().is_empty()) {
        let cells = [&kernel.name, UNKNOWN, UNKNOWN, "0", UNKNOWN, UNKNOWN, UNKNOWN, "has no case, so needs no record"];
        let (package, state) = (&project.member.name, RecordState::Current);
        let facts = json!({ "package": package, "kernel": kernel.name, "case": null, "state": state, "trials": 0 });
        rows.push((cells.map(str::to_owned), facts));
    }
    let cases = project.kernels(selection).into_iter().flat_map(|kernel| selection.cases_of(kernel));
    for job in cases.filter(|job| !job.kernel.is_tunable(job.number)) {
        let cells = [
            &job.kernel.name,
            &job.short_label(),
            UNKNOWN,
            "0",
            UNKNOWN,
            UNKNOWN,
            UNKNOWN,
            "runs as written, so needs no record",
        ];
        rows.push((
            cells.map(str::to_owned),
            object([project.case_json(job), json!({ "state": RecordState::Current, "trials": 0 })]),
        ));
    }
    Ok(rows)
}

/// The trials of each key, read on all cores, since a log may have millions.
fn counts(log: &Log, keys: &[Key]) -> impl Iterator<Item = usize> + use<> {
    let count =
        |keys: &[Key]| keys.chunk_by(|a, b| a.fingerprint == b.fingerprint).flat_map(|keys| log.counts(keys)).collect();
    parallel::in_shares(keys, parallel::cores(), count).into_iter()
}
