//! Runs builds of the program in turns: first to find each case's fastest finalist, then to see that the whole gains.

use std::collections::BTreeSet;

use tune_core::{Error, Result};
use tune_driver::{Activity, MeasuringLock};

use super::entrants::{self, Entrant, Time, best_mean};
use crate::interrupt::Interrupt;
use crate::program::launch::Output;
use crate::program::{Build, KernelId, Program, Run};
use crate::project::{KnownRecords, Project};
use crate::shell::Shell;
use crate::units::counted;

/// A kernel that gains less than this may cost the code after it more, as by leaving its results in no cache.
const SURE_SPEED_UP: f64 = 3.0;
/// The whole run cannot show what becomes of a kernel that takes less of it than this.
const MIN_SHARE: f64 = 0.005;
/// The whole run has to be this much shorter with a kernel as written.
const CLEAR_GAIN: f64 = 0.98;
/// How many of a failed run's last lines are shown.
const LAST_LINES: usize = 12;

pub struct Race<'a> {
    pub program: &'a Program<'a>,
    pub projects: &'a [Project],
    pub known: &'a [KnownRecords],
    pub rounds: usize,
    pub interrupt: &'a Interrupt,
    pub shell: &'a Shell,
}

/// The runs of one build with the same kernels as written.
#[derive(Default)]
pub struct Series {
    pub runs: Vec<Run>,
    /// For each run, by entrant.
    pub times: Vec<Vec<Time>>,
}

/// Which kernels of a build run as written.
enum Plain {
    All,
    Only(BTreeSet<KernelId>),
}

const NONE: Plain = Plain::Only(BTreeSet::new());

impl Series {
    pub fn fastest(&self) -> &Run {
        self.runs.iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)).expect("there is a round")
    }

    fn median_seconds(&self) -> f64 {
        let mut all = Vec::from_iter(self.runs.iter().map(|run| run.seconds));
        all.sort_by(f64::total_cmp);
        all[all.len() / 2]
    }

    /// The least mean time of a call of `kernel`.
    pub fn mean(&self, kernel: &KernelId) -> Option<f64> {
        let called = self.runs.iter().map(|run| &run.calls[kernel]).filter(|calls| calls.count() > 0);
        called.map(|calls| calls.seconds() / calls.count() as f64).reduce(f64::min)
    }
}

impl Race<'_> {
    /// Leaves the winner in each entrant, and gives the runs as written and those with the winners.
    pub fn run(&self, entrants: &mut [Entrant<'_>]) -> Result<[Series; 2]> {
        let build = self.pick_finalists(entrants)?;
        self.shell.status("Racing", "the winners against the bodies as written");
        let [plain, tuned] = self.pair(&build, NONE, entrants)?;
        let losers = self.losers(&build, &plain, &tuned, entrants)?;
        if losers.is_empty() {
            return Ok([plain, tuned]);
        }
        for (at, entrant) in entrants.iter_mut().enumerate() {
            if losers.contains(&entrant.kernel) && best_mean(&plain.times, at).is_some() {
                entrant.winner = None;
            }
        }
        self.pair(&build, Plain::Only(losers), entrants)
    }

    fn build(
        &self,
        name: &str,
        entrants: &[Entrant<'_>],
        pick: impl Fn(&Entrant<'_>) -> Option<usize>,
    ) -> Result<Build> {
        self.program.build(name, self.projects, Some(&entrants::records(self.projects, self.known, entrants, pick)?))
    }

    /// Decides each case by the time of its own calls, and gives a build with the winners.
    fn pick_finalists(&self, entrants: &mut [Entrant<'_>]) -> Result<Build> {
        let (mut builds, mut count) =
            (Vec::new(), entrants.iter().map(|it| it.finalists.len()).max().unwrap_or(0).max(1));
        let mut plain = Series::default();
        while builds.len() < count {
            let number = builds.len();
            self.shell.status(
                "Building",
                format!("`{}` with finalist {} of each case", self.program.target.name, number + 1),
            );
            builds.push(self.build(&format!("finalist{number}"), entrants, |entrant| entrant.in_build(number))?);
            // The first run warms up the files that it reads, and shows which cases are worth further builds.
            if number == 0 {
                self.once(&builds[0], &Plain::All, entrants, &mut plain)?;
                let called = entrants.iter().zip(&plain.times[0]).filter(|(_, time)| time.calls > 0);
                count = called.map(|(entrant, _)| entrant.finalists.len()).max().ok_or_else(|| {
                    Error::new("the program called no kernel that has a record on this machine; run `cargo tune record` and `cargo tune`")
                })?;
            }
        }
        self.shell.status(
            "Racing",
            format!("{} and the bodies, in {}", counted(count, "build"), counted(self.rounds, "round")),
        );
        let mut series = Vec::from_iter(builds.iter().map(|_| Series::default()));
        for _ in 0..self.rounds {
            builds.iter().zip(&mut series).try_for_each(|(build, own)| self.once(build, &NONE, entrants, own))?;
            // A program may take far longer as written, and then one such run tells enough.
            let is_open = |at| {
                best_mean(&plain.times, at)
                    .zip(best_mean(&series[0].times, at))
                    .is_some_and(|(body, own)| body < SURE_SPEED_UP * own)
            };
            if (0..entrants.len()).any(is_open) {
                self.once(&builds[0], &Plain::All, entrants, &mut plain)?;
            }
        }
        // A test or a benchmark may start the package's binaries, which are those of the last build.
        let mut is_first_right = count <= 1 || self.program.target.subcommand() == "run";
        for (at, entrant) in entrants.iter_mut().enumerate() {
            let Some(body) = best_mean(&plain.times, at) else { continue };
            // Only its own build counts for a finalist, lest the first get more tries than the others.
            let times =
                Vec::from_iter(series.iter().take(entrant.finalists.len()).map(|own| best_mean(&own.times, at)));
            if let Some(times) = times.into_iter().collect::<Option<Vec<_>>>() {
                entrant.decide(&times, body);
            }
            is_first_right &= entrant.winner == entrant.in_build(0);
        }
        if is_first_right {
            return Ok(builds.swap_remove(0));
        }
        self.shell.status("Building", format!("`{}` with the winners", self.program.target.name));
        self.build("winners", entrants, |entrant| entrant.winner)
    }

    /// The kernels that are slower than their bodies, or that make the whole run longer.
    fn losers(
        &self,
        build: &Build,
        plain: &Series,
        tuned: &Series,
        entrants: &[Entrant<'_>],
    ) -> Result<BTreeSet<KernelId>> {
        let mut losers = BTreeSet::new();
        for kernel in BTreeSet::from_iter(entrants.iter().filter(|it| it.winner.is_some()).map(|it| &it.kernel)) {
            let Some(speed_up) = plain.mean(kernel).zip(tuned.mean(kernel)).map(|(body, own)| body / own) else {
                continue;
            };
            let is_doubtful = speed_up < SURE_SPEED_UP && tuned.fastest().share(kernel) >= MIN_SHARE;
            if speed_up < 1.0 || (is_doubtful && self.hurts_the_whole(build, kernel, entrants)?) {
                losers.insert(kernel.clone());
            }
        }
        Ok(losers)
    }

    fn hurts_the_whole(&self, build: &Build, kernel: &KernelId, entrants: &[Entrant<'_>]) -> Result<bool> {
        self.shell.status("Racing", format!("the whole program with `{}` tuned and as written", kernel.1));
        let [without, with] = self.in_turns(build, [Plain::Only([kernel.clone()].into()), NONE], entrants)?;
        Ok(without.median_seconds() < CLEAR_GAIN * with.fastest().seconds)
    }

    fn pair(&self, build: &Build, tuned: Plain, entrants: &[Entrant<'_>]) -> Result<[Series; 2]> {
        self.in_turns(build, [Plain::All, tuned], entrants)
    }

    fn in_turns(&self, build: &Build, ways: [Plain; 2], entrants: &[Entrant<'_>]) -> Result<[Series; 2]> {
        let mut series = [Series::default(), Series::default()];
        for _ in 0..self.rounds {
            ways.iter().zip(&mut series).try_for_each(|(plain, own)| self.once(build, plain, entrants, own))?;
        }
        Ok(series)
    }

    /// Adds one run to `series`.
    fn once(&self, build: &Build, plain: &Plain, entrants: &[Entrant<'_>], series: &mut Series) -> Result<()> {
        let (name, errors) = (&self.program.target.name, self.program.errors_file());
        let waiting = |holder: &str| self.shell.status("Waiting", format!("for {holder}"));
        let _lock = MeasuringLock::take(Activity::Timing, &format!("the program `{name}`"), waiting);
        let is_plain = |kernel: &KernelId| if let Plain::Only(some) = plain { some.contains(kernel) } else { true };
        self.interrupt.defer(true);
        let run = build.run(&is_plain, &|_| false, Output::Hidden(&errors), self.interrupt)?;
        self.interrupt.defer(false);
        if !run.status.success() || self.interrupt.is_raised() {
            let printed = String::from_utf8_lossy(&std::fs::read(errors).unwrap_or_default()).into_owned();
            let lines = Vec::from_iter(printed.lines());
            let form = if matches!(plain, Plain::All) { "as written" } else { "tuned" };
            return Err(Error::new(format!(
                "`{name}` ended with {} while its kernels ran {form}, so nothing is changed; it has to succeed each time, \
                 without standard input\n{}",
                run.status,
                lines[lines.len().saturating_sub(LAST_LINES)..].join("\n")
            )));
        }
        series.times.push(entrants::times(entrants, &run));
        series.runs.push(run);
        Ok(())
    }
}
