//! Whether `autotune.json` has every record that a `frozen` build demands.

use serde_json::json;

use crate::project::{KnownRecords, Project};
use crate::selection::Selection;
use crate::shell::{Shell, object};
use crate::status::{CaseStatus, RecordState};

/// Says which of the cases lack a committed record, and what to run.
pub fn are_current(shell: &Shell, project: &Project, known: &KnownRecords, selection: &Selection) -> bool {
    let failures = Vec::from_iter(project.failures_in(selection).into_iter().chain(project.outdated_in(selection)));
    let mut are_current = failures.is_empty();
    failures.into_iter().for_each(|failure| shell.error(failure));
    let warnings = project.kernels(selection).into_iter().flat_map(|kernel| known.committed.warnings(kernel));
    warnings.for_each(|warning| shell.warning(warning));
    for job in project.jobs(selection) {
        let status = CaseStatus::committed(job, project, known);
        if shell.is_json {
            let trials = json!({ "trials": status.record().map_or(0, |record| record.trials) });
            shell.print(object([project.case_json(job), status.json(), trials]));
        }
        let lacking = status.lacking.join(", ");
        let fault = match status.state {
            RecordState::Current => continue,
            RecordState::Stale => {
                format!("its record for {lacking} is stale, since it or something that it uses has changed")
            }
            RecordState::Missing => format!("its record for {lacking} is missing from autotune.json"),
        };
        let is_here = !project.plan.target.is_cross() && job.kernel.settings.machines.is_empty();
        let (package, name, there) = (&project.member.name, &job.kernel.name, if is_here { "" } else { " there" });
        shell.error(format!(
            "{}: {fault}; run `cargo tune {name} -p {package}`{there} and commit the file",
            job.mention()
        ));
        are_current = false;
    }
    are_current
}
