//! The table with which recording ends.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use tune_core::RecordedCase;
use tune_syntax::Seen;

use super::cases::Choice;
use crate::program::{KernelId, Run, hook};
use crate::project::Project;
use crate::shell::Shell;
use crate::table::Table;
use crate::units::{self, UNKNOWN};

const HEADINGS: [&str; 5] = ["kernel", ">share", ">calls", ">weight", "case"];

fn label(case: &RecordedCase) -> String {
    let seen = Seen { from_memory: case.from_memory.clone(), varies: case.varies, ..Seen::default() };
    let key = Some(case.key()).filter(|key| !key.is_empty()).unwrap_or_else(|| "any call".into());
    format!("{key}{}{}", seen.suffix(), if case.written.is_some() { " (in the attribute)" } else { "" })
}

pub fn print(shell: &Shell, projects: &[Project], run: &Run, choices: &BTreeMap<KernelId, Choice<'_>>) {
    let title = |(project, name): &KernelId| match projects.len() {
        1 => name.clone(),
        _ => format!("{}: {name}", projects[*project].member.name),
    };
    let mut called = Vec::from_iter(choices);
    called.sort_by(|a, b| run.share(b.0).total_cmp(&run.share(a.0)));
    let mut table = Table::new(&HEADINGS);
    for &(id, Choice { recorded, obstacles, .. }) in &called {
        let calls = run.calls[id].count();
        let mut start = [title(id), units::percent(run.share(id)), calls.to_string()];
        let cases = recorded.cases.iter().map(|case| [case.calls.to_string(), label(case)]);
        for case in cases.chain(recorded.cases.is_empty().then(|| [UNKNOWN.into(), "none".into()])) {
            table.add(std::mem::take(&mut start).into_iter().chain(case));
        }
        let facts = json!({ "share": run.share(id), "calls": calls, "cases": recorded.cases, "reasons": obstacles });
        shell.event("kernel", [json!({ "package": projects[id.0].member.name, "kernel": id.1 }), facts]);
    }
    let mut uncalled = BTreeSet::new();
    for (id, kernel) in projects
        .iter()
        .enumerate()
        .flat_map(|(at, it)| it.plan.kernels.iter().map(move |it| ((at, it.name.clone()), it)))
    {
        let obstacles = choices.get(&id).into_iter().flat_map(|choice| &choice.obstacles).map(String::as_str);
        for obstacle in obstacles.chain(hook::obstacle(kernel)) {
            let has_own = kernel.cases().iter().any(|case| case.recorded.is_none());
            let remedy = match (has_own, choices.contains_key(&id)) {
                (true, true) => "the cases in its attribute get its calls as weights",
                (true, false) => "it keeps the cases in its attribute",
                (false, _) => "give it a `case(…)`",
            };
            shell.warning(format!("{}: its arguments cannot be recorded: {obstacle}; {remedy}", kernel.heading()));
        }
        if hook::obstacle(kernel).is_none() && !choices.contains_key(&id) && uncalled.insert(title(&id)) {
            shell.event("uncalled", [json!({ "package": projects[id.0].member.name, "kernel": id.1 })]);
        }
    }
    let share: f64 = called.iter().map(|(id, _)| run.share(id)).fold(0.0, |all, share| all + share);
    shell.event("summary", [json!({ "seconds": run.seconds, "share": share })]);
    if shell.is_json || shell.is_quiet {
        return;
    }
    if !called.is_empty() {
        shell.print(format!("\n{table}"));
    }
    shell.print(format!(
        "\nkernels took {} of the run's {}, as written",
        units::percent(share),
        units::time(run.seconds)
    ));
    if !uncalled.is_empty() {
        shell.print(tune_core::printable(&format!("never called: {}", Vec::from_iter(uncalled).join(", "))));
    }
}
