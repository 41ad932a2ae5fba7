//! What became of each record, and the new result that they make.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;
use tune_core::{Database, Error, LogLine, LoggedTrial, Outcome, Record, Result, Trial, write_atomically};
use tune_driver::{Job, Remeasured, Spent};

use super::source::RecordedConfig;
use crate::exit::Exit;
use crate::project::Project;
use crate::shell::{Shell, shown};
use crate::table::Table;
use crate::trial_file::{self, Format};
use crate::units::{self, UNKNOWN, class_name, counted, or_unknown};

const HEADINGS: [&str; 6] = ["case", "record", ">then", ">now", ">change", "configuration"];
/// The class of a record that was not run, because its kernel or its case has changed.
pub const STALE: &str = "stale";
/// The class of a record that was not run, because this CPU or this kernel cannot have its configuration.
pub const ILLEGAL: &str = "illegal";

/// The new time, or a class and a message.
type NewTime = std::result::Result<f64, (String, String)>;

pub struct Results<'a> {
    shell: &'a Shell,
    table: Table,
    measured: usize,
    failures: BTreeMap<String, usize>,
    /// Whether a record that once ran has failed.
    has_regressed: bool,
    winners: Database,
    trials: Vec<LogLine<LoggedTrial>>,
    pub spent: Spent,
}

impl<'a> Results<'a> {
    pub fn new(shell: &'a Shell) -> Self {
        let (failures, winners, trials, spent) = Default::default();
        Self {
            shell,
            table: Table::new(&HEADINGS),
            measured: 0,
            failures,
            has_regressed: false,
            winners,
            trials,
            spent,
        }
    }

    pub fn skip(&mut self, entry: &RecordedConfig, class: &str, reason: String) {
        self.row(entry, None, Err((class.to_owned(), reason)));
    }

    /// `entries` are those that asked for this case.
    pub fn add(&mut self, project: &Project, remeasured: Remeasured<'_>, entries: &[&RecordedConfig]) {
        let Remeasured { job, sizes, checked_sizes, trials } = remeasured;
        let outcomes: BTreeMap<_, _> = trials.iter().map(|trial| (&trial.config, &trial.outcome)).collect();
        for entry in entries {
            let now = match outcomes[&entry.config] {
                Outcome::Measured(measurement) => Ok(measurement.seconds),
                Outcome::Failed(failure) => Err((class_name(failure.class), failure.message.clone())),
            };
            self.has_regressed |= now.is_err() && entry.seconds.is_some();
            self.row(entry, Some(job), now);
        }
        let key = job.key(&project.plan.target);
        let timed = trials.iter().filter_map(|trial| Some((trial.config.clone(), trial.outcome.seconds()?)));
        if let Some((config, seconds)) = timed.min_by(|a, b| a.1.total_cmp(&b.1)) {
            let wrong_answer = trials.iter().find_map(|trial| job.kernel.wrong_answer(trial));
            let spread = |trial: &Trial| if let Outcome::Measured(it) = trial.outcome { Some(it.spread) } else { None };
            let compared = trials.iter().filter(|trial| trial.config.is_empty() || trial.config == config);
            let noise = compared.filter_map(spread).reduce(f64::max);
            let (baseline_seconds, trials) = (trials[0].outcome.seconds(), trials.len() - 1);
            let checked_sizes = checked_sizes[&config].clone();
            let record = Record {
                key,
                sizes,
                checked_sizes,
                config,
                seconds,
                baseline_seconds,
                unit: job.kernel.cost_unit().map(str::to_owned),
                trials,
                noise,
                confirmed: None,
                wrong_answer,
            };
            self.winners.put(&job.kernel.name, record.rounded());
        }
        let line = |trial: Trial| {
            LogLine::new(
                &job.kernel.name,
                LoggedTrial { key: job.trial_key(&project.plan.target), trial, tuning_seconds: None },
            )
        };
        self.trials.extend(trials.into_iter().map(line));
    }

    fn row(&mut self, entry: &RecordedConfig, job: Option<Job<'_>>, now: NewTime) {
        let case = job.map_or_else(|| entry.key.case.clone(), |job| job.case().label());
        let facts = match &now {
            Ok(seconds) => {
                self.measured += 1;
                json!({ "seconds": seconds })
            }
            Err((class, message)) => {
                *self.failures.entry(class.clone()).or_default() += 1;
                self.shell.warning(format!("{}: `{}`, case `{case}`: {class}: {message}", entry.place, entry.kernel));
                json!({ "failure": class, "message": message })
            }
        };
        let RecordedConfig { kernel, config, place, seconds: then, key } = entry;
        let record = json!({ "place": place, "machine": key.machine, "seconds": then });
        self.shell
            .event("record", [json!({ "kernel": kernel, "case": case, "config": config, "recorded": record }), facts]);

        let change = then.zip(now.as_ref().ok()).map(|(then, now)| format!("{:+.1}%", 100.0 * (now / then - 1.0)));
        let cost = |value| units::cost(value, job.and_then(|job| job.kernel.cost_unit()));
        self.table.add([
            format!("{kernel} ({case})"),
            format!("{}, line {}", key.machine, place.rsplit(':').next().unwrap_or_default()),
            or_unknown(*then, cost),
            now.map_or_else(|(class, _)| class, cost),
            or_unknown(change, |text| text),
            job.map_or(UNKNOWN.to_owned(), |job| job.kernel.kernel.describe(config)),
        ]);
    }

    /// Writes `output`: the winners as a database, or all trials if its extension is that of a format for them.
    pub fn finish(self, output: &Path) -> Result<Exit> {
        let folder = output.parent().unwrap_or(output);
        std::fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
        match Format::of_file(output) {
            Some(format) => {
                trial_file::write(Some(output), format, || self.trials.iter().cloned())?;
            }
            None => write_atomically(output, &self.winners.text())?,
        }
        let [building, running] = [self.spent.building, self.spent.running].map(|time| time.as_secs_f64());
        let times = json!({ "building_seconds": building, "running_seconds": running });
        let counts = json!({ "measured": self.measured, "failures": self.failures, "file": output.to_string_lossy() });
        self.shell.event("summary", [counts, times]);
        if !self.shell.is_json && !self.shell.is_quiet {
            let failures: String = self.failures.iter().map(|(class, count)| format!(", {count} {class}")).collect();
            let (measured, building, running) =
                (counted(self.measured, "record"), units::time(building), units::time(running));
            self.shell.print(format!(
                "{}\n\n{measured} measured{failures}; {building} building, {running} running",
                self.table
            ));
        }
        self.shell.status("Wrote", shown(output));
        Ok(if self.has_regressed || self.measured == 0 { Exit::Stale } else { Exit::Success })
    }
}
