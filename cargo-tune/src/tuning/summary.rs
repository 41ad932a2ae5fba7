//! The table with which tuning ends.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tune_core::{Ending, Key};
use tune_driver::Job;

use super::display::SearchProgress;
use crate::project::{KnownRecords, Project};
use crate::shell::{Shell, object};
use crate::status::{self, as_shown, figures, speed_up};
use crate::table::Table;
use crate::units::{self, UNKNOWN, class_name, or_unknown};

const HEADINGS: [&str; 10] =
    ["case", ">space", ">trials", ">best", ">speed-up", ">rate", ">took", ">per trial", "stopped early", "failures"];

/// Seconds of one call, times the case's weight.
#[derive(Default)]
struct Totals {
    /// Where the body as written was cut short, the winner's time stands in, so this is a lower bound.
    plain: f64,
    is_plain_cut_short: bool,
    /// With the records that there were, and the body as written elsewhere.
    before: f64,
    after: f64,
}

#[derive(Default)]
pub struct Summary {
    rows: Vec<([String; 10], Value)>,
    totals: Totals,
    /// Those of the rows. Costs in several have no total.
    units: BTreeSet<Option<String>>,
    searches: usize,
}

/// Why a search ended before its budget or its trials were spent.
fn early_reason(ending: Ending) -> Option<&'static str> {
    match ending {
        Ending::Budget | Ending::Trials => None,
        Ending::Patience => Some("no more gain"),
        Ending::Exhausted => Some("tried all"),
        Ending::Interrupted => Some("interrupted"),
    }
}

impl Summary {
    /// Adds a row for each job that has a winner.
    pub fn add(
        &mut self,
        project: &Project,
        known: &KnownRecords,
        jobs: &[Job<'_>],
        searches: &BTreeMap<Key, SearchProgress>,
    ) {
        self.searches += searches.len();
        for &job in jobs {
            let (search, before) = (searches.get(&job.key(&project.plan.target)), known.all.own(job));
            let tuned = search.and_then(|search| search.tuned.as_ref());
            let Some(record) = tuned.map(|tuned| &tuned.record).or(before) else { continue };
            let (record, before) = (&as_shown(record), before.map(as_shown));

            let (weight, plain) = (job.case().weight, record.baseline_seconds.unwrap_or(record.seconds));
            let earlier = before.map(|it| if it.config == record.config { record.seconds } else { it.seconds });
            self.units.insert(record.unit.clone());
            self.totals.plain += weight * plain;
            self.totals.is_plain_cut_short |= record.baseline_seconds.is_none();
            self.totals.before += weight * earlier.unwrap_or(plain);
            self.totals.after += weight * record.seconds;

            let kind = &job.kernel.kernel;
            let space = kind.space_size(job.case(), Some(&record.sizes), job.kernel.machine.isa);
            let (took, new_trials) =
                (tuned.map(|it| it.elapsed.as_secs_f64()), search.map_or(0, SearchProgress::new_trials));
            let per_trial = took.filter(|_| new_trials > 0).map(|took| took / new_trials as f64);
            let failures = search.map(|search| search.failures.clone()).unwrap_or_default();
            let failed: Vec<_> =
                failures.iter().map(|(&class, count)| format!("{count} {}", class_name(class))).collect();
            let early = tuned.map(|tuned| early_reason(tuned.ending));
            let cells = [
                job.title(),
                units::count(space),
                record.trials.to_string(),
                status::cost(record),
                or_unknown(speed_up(record), units::speed_up),
                or_unknown(status::rate(job.kernel, record), |rate| rate),
                or_unknown(took, units::time),
                or_unknown(per_trial, units::time),
                early.map_or("not searched", |reason| reason.unwrap_or("no")).to_owned(),
                if failed.is_empty() { tuned.map_or(UNKNOWN, |_| "none").to_owned() } else { failed.join(", ") },
            ];
            let facts = json!({
                "space": space,
                "weight": weight,
                "new_trials": new_trials,
                "failures": failures,
                "tuning_seconds": took,
                "ending": tuned.map(|tuned| tuned.ending),
                "stopped_early": early.flatten().is_some(),
            });
            self.rows.push((cells, object([project.case_json(job), figures(job, record), facts])));
        }
    }

    pub fn searched_nothing(&self) -> bool {
        self.searches == 0 && !self.rows.is_empty()
    }

    pub fn print(&self, shell: &Shell) {
        let Totals { plain, is_plain_cut_short, before, after } = self.totals;
        let cases: Vec<_> = self.rows.iter().map(|(_, facts)| facts).collect();
        let totals =
            json!({ "cases": cases, "plain_seconds": plain, "before_seconds": before, "after_seconds": after });
        shell.event("summary", [totals]);
        if shell.is_json || shell.is_quiet || self.rows.is_empty() {
            return;
        }
        let mut table = Table::new(&HEADINGS);
        self.rows.iter().for_each(|(cells, _)| table.add(cells.clone()));
        let [unit] = Vec::from_iter(&self.units)[..] else { return shell.print(format!("\n{table}")) };
        let (cost, noun) = (|value| units::cost(value, unit.as_deref()), if unit.is_some() { "cost" } else { "time" });
        let over = if is_plain_cut_short { "over " } else { "" };
        let as_written = format!("{over}{} as written", cost(plain));
        let start = if before == plain {
            format!("{over}{} before", cost(before))
        } else {
            format!("{as_written}, {} before", cost(before))
        };
        let gain = units::speed_up(plain / after);
        shell.print(format!(
            "\n{table}\n\nweighted total {noun}: {start}, {} after ({over}{gain} the plain bodies)",
            cost(after)
        ));
    }
}
