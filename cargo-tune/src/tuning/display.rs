//! Shows tuning as it happens: redrawn lines on a terminal, plain lines elsewhere, and JSON events.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use serde_json::json;
use tune_core::{FailureClass, Key, Outcome, Trial, printable};
use tune_driver::{Event, Job, Tuned};

use crate::project::Project;
use crate::shell::Shell;
use crate::status::{figures, figures_in_words};
use crate::units::{self, counted};

const TICK: Duration = Duration::from_millis(250);
/// Without a terminal, a line this often shows that the search is alive.
const PLAIN_PERIOD: Duration = Duration::from_secs(5);
const BAR_WIDTH: usize = 16;

/// What has been seen of one case's search.
#[derive(Default)]
pub struct SearchProgress {
    /// Whether each configuration was tried in this run, and not in an earlier one.
    tried: BTreeMap<tune_core::Config, bool>,
    pub failures: BTreeMap<FailureClass, usize>,
    pub tuned: Option<Tuned>,
    operations: f64,
    /// What the costs count, if not seconds.
    unit: Option<String>,
    best: Option<f64>,
    baseline: Option<f64>,
}

impl SearchProgress {
    pub fn new_trials(&self) -> usize {
        self.tried.values().filter(|&&is_new| is_new).count()
    }

    fn learn(&mut self, Trial { config, outcome }: &Trial, is_new: bool) {
        if config.is_empty() {
            self.baseline = outcome.seconds();
        } else if self.tried.contains_key(config) && !is_new {
            return;
        } else {
            self.tried.entry(config.clone()).or_insert(is_new);
        }
        match outcome {
            Outcome::Measured(it) => self.best = Some(self.best.map_or(it.seconds, |best| best.min(it.seconds))),
            Outcome::Failed(failure) if is_new || !config.is_empty() => {
                *self.failures.entry(failure.class).or_default() += 1
            }
            Outcome::Failed(_) => {}
        }
    }

    fn words(&self) -> String {
        let Some(best) = self.best else { return "running the body as written".into() };
        let mut facts =
            vec![counted(self.tried.len(), "trial"), format!("{} failed", self.failures.values().sum::<usize>())];
        facts.push(format!("best {}", units::cost(best, self.unit.as_deref())));
        facts.extend(self.baseline.map(|plain| units::speed_up(plain / best)));
        if self.unit.is_none() {
            facts.push(units::rate(self.operations, best));
        }
        facts.join(", ")
    }
}

/// The budget of the turn that is running.
struct Countdown {
    start: Instant,
    budget: Duration,
}

impl Countdown {
    fn left(&self) -> String {
        match self.budget.saturating_sub(self.start.elapsed()).as_secs() {
            0 => "finishing".into(),
            seconds @ ..120 => format!("{seconds} s left"),
            seconds => format!("{} min left", seconds / 60),
        }
    }

    fn bar(&self) -> String {
        let done = (self.start.elapsed().div_duration_f64(self.budget).min(1.0) * (BAR_WIDTH - 1) as f64) as usize;
        format!("[{:BAR_WIDTH$}] {}", "=".repeat(done) + ">", self.left())
    }
}

pub struct ProgressDisplay<'a> {
    shell: &'a Shell,
    project: &'a Project,
    cases: usize,
    searches: RefCell<BTreeMap<Key, SearchProgress>>,
    /// The line that names what is running, and the one with its figures.
    lines: [ProgressBar; 2],
    clock: Arc<Mutex<Option<Countdown>>>,
    last_plain_line: RefCell<Instant>,
}

impl<'a> ProgressDisplay<'a> {
    pub fn new(shell: &'a Shell, project: &'a Project, jobs: &[Job<'_>]) -> Self {
        let clock = Arc::new(Mutex::new(None::<Countdown>));
        let read = clock.clone();
        let bar = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
            let _ = read.lock().map(|clock| out.write_str(&clock.as_ref().map(Countdown::bar).unwrap_or_default()));
        };
        let lines = ["{prefix:>12.cyan.bold} {clock}: {wide_msg}", "{prefix:12} {wide_msg}"].map(|template| {
            let style = ProgressStyle::with_template(template).expect("a valid template");
            shell.bars.add(ProgressBar::no_length().with_style(style.with_key("clock", bar.clone())))
        });
        let cases = jobs.iter().map(|job| job.key(&project.plan.target)).collect::<BTreeSet<_>>().len();
        Self {
            shell,
            project,
            cases,
            searches: RefCell::default(),
            lines,
            clock,
            last_plain_line: Instant::now().into(),
        }
    }

    pub fn show(&self, event: Event<'_>) {
        match event {
            Event::Waiting(reason) => self.shell.activity(reason),
            Event::Warning(message) => self.shell.warning(message),
            Event::Unbuilt(error) | Event::Failed { error, .. } | Event::Absent(error) => self.shell.error(error),
            Event::Started { job, operations, budget, earlier } => self.started(job, operations, budget, earlier),
            Event::Trial { job, trial } => self.trial(job, trial),
            Event::Finished { job, tuned } => self.finished(job, tuned),
        }
    }

    /// Clears the terminal's lines, and gives all that was seen.
    pub fn finish(self) -> BTreeMap<Key, SearchProgress> {
        self.lines.iter().for_each(ProgressBar::finish_and_clear);
        self.searches.into_inner()
    }

    fn update<T>(&self, job: Job<'_>, change: impl FnOnce(&mut SearchProgress) -> T) -> T {
        change(self.searches.borrow_mut().entry(job.key(&self.project.plan.target)).or_default())
    }

    fn started(&self, job: Job<'_>, operations: f64, budget: Duration, earlier: &[Trial]) {
        let (resumed, words) = self.update(job, |search| {
            search.operations = operations;
            earlier.iter().for_each(|trial| search.learn(trial, false));
            (search.tried.len(), search.words())
        });
        let done = self.searches.borrow().values().filter(|search| search.tuned.is_some()).count();
        let title = format!("{}, case {} of {}", job.title(), done + 1, self.cases);
        if self.shell.bars.is_hidden() {
            let after =
                if resumed > 0 { format!(", resuming after {}", counted(resumed, "trial")) } else { String::new() };
            self.shell.status("Tuning", format!("{title}{after}"));
        }
        *self.clock.lock().expect("drawing does not panic") = Some(Countdown { start: Instant::now(), budget });
        self.lines[0].set_prefix("Tuning");
        self.lines[0].set_message(printable(&title));
        self.lines[0].enable_steady_tick(TICK);
        self.lines[1].set_message(words);
        self.last_plain_line.replace(Instant::now());
        let facts = json!({ "budget_seconds": budget.as_secs_f64(), "trials": resumed });
        self.shell.event("started", [self.project.case_json(job), facts]);
    }

    fn trial(&self, job: Job<'_>, trial: &Trial) {
        let (words, facts) = self.update(job, |search| {
            search.learn(trial, true);
            search.unit = job.kernel.cost_unit().map(str::to_owned);
            let gflops = trial
                .outcome
                .seconds()
                .filter(|_| search.unit.is_none())
                .and_then(|seconds| units::gflops(search.operations, seconds));
            (search.words(), json!({ "trials": search.tried.len(), "best_seconds": search.best, "gflops": gflops }))
        });
        self.shell.event("trial", [self.project.case_json(job), json!(trial), facts]);
        if self.shell.bars.is_hidden() && self.last_plain_line.borrow().elapsed() >= PLAIN_PERIOD {
            let left = self.clock.lock().expect("drawing does not panic").as_ref().map(Countdown::left);
            self.shell.status("", format!("{words}, {}", left.unwrap_or_default()));
            self.last_plain_line.replace(Instant::now());
        }
        self.lines[1].set_message(words);
    }

    fn finished(&self, job: Job<'_>, tuned: &Tuned) {
        self.update(job, |search| search.tuned = Some(tuned.clone()));
        let verb = if tuned.kept_incumbent { "Kept" } else { "Tuned" };
        self.shell.status(verb, format!("{}: {}", job.title(), figures_in_words(job, &tuned.record)));
        self.shell.status("", job.kernel.kernel.describe(&tuned.record.config));
        if tuned.noisy {
            self.shell.warning(format!(
                "the machine was busy while `{}` was timed; the next `cargo tune` measures it again",
                job.kernel.name
            ));
        }
        let facts = json!({ "ending": tuned.ending, "kept": tuned.kept_incumbent, "noisy": tuned.noisy });
        self.shell.event("finished", [self.project.case_json(job), figures(job, &tuned.record), facts]);
    }
}
