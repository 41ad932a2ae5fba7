//! Shows tuning as it happens.
//!
//! Cargo hides a script's output until it ends, so the terminal is opened directly. Standard error gets plain lines,
//! which `cargo build -vv` shows.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use tune_core::{Error, Trial, printable};
use tune_driver::{Event, Tuned};

use crate::cargo;

/// Fits a standard terminal, since a line that wraps cannot be redrawn.
const WIDTH: usize = 78;
const CLEAR_LINE: &str = "\r\x1b[2K";

pub struct Progress {
    terminal: Option<File>,
    /// By the job's identity, since cases may take turns.
    cases: RefCell<BTreeMap<(String, String), CaseProgress>>,
}

struct CaseProgress {
    title: String,
    operations: f64,
    budget: Duration,
    /// Set by the first trial, which is the body as written.
    start: Option<Instant>,
    trials: usize,
    failures: usize,
    best: f64,
    unit: Option<String>,
}

/// A `measure-command` may give another unit than seconds, or a time that no duration holds.
fn cost(value: f64, unit: Option<&str>) -> String {
    match (unit, Duration::try_from_secs_f64(value)) {
        (None, Ok(time)) => format!("{time:.1?}"),
        (None, Err(_)) => format!("{value:.1e}s"),
        (Some(unit), _) => format!("{value} {unit}").trim_end().to_owned(),
    }
}

/// `error` names a kernel on which the tuner itself failed.
pub fn warn_of_failure(error: &Error) {
    cargo::warning(format!("{error}; the kernel runs as written"));
}

impl CaseProgress {
    fn note(&mut self, trial: &Trial) {
        self.start.get_or_insert_with(Instant::now);
        self.trials += usize::from(!trial.config.is_empty());
        self.failures += usize::from(trial.outcome.seconds().is_none());
        self.best = self.best.min(trial.outcome.seconds().unwrap_or(f64::INFINITY));
    }

    fn status(&self) -> String {
        let left = self.budget.saturating_sub(self.start.map_or(Duration::ZERO, |start| start.elapsed())).as_secs();
        let best = if self.best.is_finite() {
            format!(", best {}", cost(self.best, self.unit.as_deref()))
        } else {
            String::new()
        };
        let title: String = self.title.chars().take(WIDTH / 2 - 8).collect();
        format!("{title}: {} trials{best}, {left}s left", self.trials)
    }

    fn summary(&self, Tuned { record, elapsed, noisy, .. }: &Tuned) -> String {
        let facts = [
            Some(cost(record.seconds, record.unit.as_deref())),
            (self.operations > 0.0 && record.unit.is_none())
                .then(|| format!("{:.1} GFLOP/s", self.operations / record.seconds / 1e9)),
            record.baseline_seconds.map(|plain| format!("{:.1}× the plain body", plain / record.seconds)),
            Some(format!("{} trials in {:.1}s", record.trials, elapsed.as_secs_f64())),
            (self.failures > 0).then(|| format!("{} failed", self.failures)),
            noisy.then(|| "on a busy machine".to_owned()),
        ];
        format!("{}: {}", self.title, Vec::from_iter(facts.into_iter().flatten()).join(", "))
    }
}

impl Progress {
    pub fn new() -> Self {
        let is_quiet = std::env::var("CARGO_TERM_QUIET").is_ok_and(|quiet| quiet == "true")
            || std::env::var("TERM").is_ok_and(|it| it == "dumb");
        let terminal = File::options().write(true).open(if cfg!(windows) { "CONOUT$" } else { "/dev/tty" });
        Self { terminal: terminal.ok().filter(|_| !is_quiet), cases: RefCell::default() }
    }

    pub fn show(&self, event: Event<'_>) {
        let mut cases = self.cases.borrow_mut();
        let identity = match &event {
            Event::Started { job, .. } | Event::Trial { job, .. } | Event::Finished { job, .. } => Some(job.identity()),
            _ => None,
        };
        match (event, identity.and_then(|identity| cases.get_mut(&identity))) {
            (Event::Warning(message), _) => cargo::warning(message),
            (Event::Unbuilt(error), _) => cargo::warning(format!("{error}; it is not measured")),
            (Event::Failed { error, .. }, _) => warn_of_failure(&error),
            (Event::Absent(error), _) => cargo::warning(error.to_string()),
            (Event::Waiting(reason), _) => self.status(reason),
            (Event::Started { budget, .. }, Some(case)) => (case.budget, case.start) = (budget, None),
            (Event::Started { job, operations, budget, .. }, None) => {
                let title = job.title();
                self.status(&format!("{title}: running the body as written"));
                cases.insert(
                    job.identity(),
                    CaseProgress {
                        title,
                        operations,
                        budget,
                        start: None,
                        trials: 0,
                        failures: 0,
                        best: f64::INFINITY,
                        unit: None,
                    },
                );
            }
            (Event::Trial { job, trial }, Some(case)) => {
                case.unit = job.kernel.cost_unit().map(str::to_owned);
                case.note(trial);
                self.status(&case.status());
            }
            (Event::Finished { job, tuned }, Some(case)) => {
                self.line("Tuned", &case.summary(tuned));
                self.line("", &job.kernel.kernel.describe(&tuned.record.config));
            }
            (Event::Trial { .. } | Event::Finished { .. }, None) => {}
        }
    }

    fn status(&self, text: &str) {
        self.write(
            &printable(&format!("{:>12} {text}", "Tuning")).chars().take(WIDTH).chain(['\r']).collect::<String>(),
        );
    }

    fn line(&self, verb: &str, text: &str) {
        let line = printable(&format!("{verb:>12} {text}")) + "\n";
        eprint!("{line}");
        self.write(&line);
    }

    fn write(&self, text: &str) {
        if let Some(mut terminal) = self.terminal.as_ref() {
            let _ = terminal.write_all(format!("{CLEAR_LINE}{text}").as_bytes());
        }
    }
}

#[test]
fn any_cost_can_be_shown() {
    assert_eq!([0.0025, 3e20].map(|seconds| cost(seconds, None)), ["2.5ms", "3.0e20s"]);
    assert_eq!(cost(12.5, Some("mJ")), "12.5 mJ");
}
