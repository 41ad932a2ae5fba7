//! `cargo tune confirm`: races each case's finalists and its body inside the program, and keeps what is fastest there.

mod entrants;
mod race;

use clap::Args;
use serde_json::json;
use tune_core::{Confirmed, Database, Error, Record, RecordedKernel, Result, rounded};

use self::entrants::{Entrant, best_mean};
use self::race::{Race, Series};
use crate::exit::Exit;
use crate::interrupt::Interrupt;
use crate::program::{self, Program};
use crate::project::Project;
use crate::shell::{Shell, shown};
use crate::table::Table;
use crate::units;
use crate::workspace::Workspace;

const HEADINGS: [&str; 7] = ["case", ">calls", ">as written", ">tuned", ">speed-up", ">in trials", "runs"];
/// Earlier times stay in the file while the new speed-up is within this ratio of theirs.
const STEADY: f64 = 1.1;
/// A kernel without a record is pointed out if it takes this much longer than its body.
const CLEAR_LOSS: f64 = 1.05;

#[derive(Args)]
pub struct Arguments {
    /// How often each way of running the program is timed
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    #[command(flatten)]
    program: program::Arguments,
}

/// What has come of one case that the program calls.
struct Verdict<'a> {
    entrant: &'a Entrant<'a>,
    calls: u64,
    times: Confirmed,
}

pub fn run(workspace: &Workspace, shell: &Shell, arguments: &Arguments) -> Result<Exit> {
    let target = arguments.program.resolve(workspace)?;
    let (projects, command) = (program::projects(workspace, &target, shell)?, target.command());
    let known = projects.iter().map(Project::known).collect::<Result<Vec<_>>>()?;
    let mut entrants = entrants::all(&projects, &known);
    if entrants.is_empty() {
        return Err(Error::new("no case has a record on this machine; run `cargo tune` first"));
    }
    let interrupt = Interrupt::catch(shell, "the program, and changing nothing")?;
    let program = Program::open(workspace, target, &projects, shell)?;
    let rounds = arguments.rounds.into();
    let race = Race { program: &program, projects: &projects, known: &known, rounds, interrupt: &interrupt, shell };
    let [plain, tuned] = match race.run(&mut entrants) {
        Err(_) if interrupt.is_raised() => return Ok(Exit::Interrupted),
        series => series?,
    };

    let verdicts = Vec::from_iter(entrants.iter().enumerate().filter_map(|(at, entrant)| {
        let (body, own) = (best_mean(&plain.times, at)?, best_mean(&tuned.times, at)?);
        let times = Confirmed::new(if entrant.winner.is_some() { own } else { body }, body);
        Some(Verdict { entrant, calls: tuned.times[0][at].calls, times })
    }));
    let whole = Confirmed::new(tuned.fastest().seconds, plain.fastest().seconds);
    for at in (0..projects.len()).filter(|&at| verdicts.iter().any(|verdict| verdict.entrant.kernel.0 == at)) {
        let path = projects[at].database_path();
        let has_changed = Database::update(&path, |database| {
            verdicts
                .iter()
                .filter(|verdict| verdict.entrant.kernel.0 == at)
                .for_each(|verdict| verdict.store(database));
            store_whole(database, &command, whole, &plain, at);
            database.add_entries(projects[at].names.iter().map(String::as_str));
            Ok(())
        })?;
        shell.status(if has_changed { "Updated" } else { "Unchanged" }, shown(&path));
    }
    warn_of_unraced(shell, &projects, &entrants, [&plain, &tuned]);
    print(shell, &projects, &verdicts, whole);
    Ok(Exit::Success)
}

/// `earlier`, if only noise tells it from `new`.
fn steadied(earlier: Option<Confirmed>, new: Confirmed) -> Confirmed {
    earlier.filter(|earlier| (earlier.speed_up() / new.speed_up()).ln().abs() <= STEADY.ln()).unwrap_or(new)
}

impl Verdict<'_> {
    fn store(&self, database: &mut Database) {
        let new = self.entrant.record(self.entrant.winner);
        match database.get(&new.key).map(|stored| &stored.record).filter(|old| old.config == new.config) {
            Some(old) => database.set_confirmed(&new.key, steadied(old.confirmed, self.times)),
            None => database.put(&self.entrant.kernel.1, Record { confirmed: Some(self.times), ..new }),
        }
    }

    fn words(&self) -> &'static str {
        match self.entrant.winner {
            None => "the body as written",
            Some(at) if self.entrant.finalists[at].config == self.entrant.recorded.config => "its recorded winner",
            Some(_) => "another finalist",
        }
    }
}

/// Stores the times of the whole run, and the shares of the kernels of project `at` unless a recording has them.
fn store_whole(database: &mut Database, command: &str, whole: Confirmed, plain: &Series, at: usize) {
    let (recording, run) = (database.recordings.entry(command.to_owned()).or_default(), plain.fastest());
    recording.confirmed = Some(steadied(recording.confirmed, whole));
    for (id, calls) in run.calls.iter().filter(|(id, calls)| id.0 == at && calls.count() > 0) {
        let seen = RecordedKernel { calls: calls.count(), share: rounded(run.share(id)), ..RecordedKernel::default() };
        recording.kernels.entry(id.1.clone()).or_insert(seen);
    }
}

/// A kernel without a record runs the machine model's schedule, and only a record can make that the body as written.
fn warn_of_unraced(shell: &Shell, projects: &[Project], entrants: &[Entrant<'_>], [plain, tuned]: [&Series; 2]) {
    for (id, kernel) in
        program::kernels(projects).filter(|(id, _)| entrants.iter().all(|entrant| entrant.kernel != *id))
    {
        if let Some(loss) =
            tuned.mean(&id).zip(plain.mean(&id)).map(|(own, body)| own / body).filter(|&it| it > CLEAR_LOSS)
        {
            shell.warning(format!(
                "{} has no record on this machine, and takes {} as long as its body; run `cargo tune record` and `cargo tune`",
                kernel.heading(),
                units::speed_up(loss)
            ));
        }
    }
}

fn print(shell: &Shell, projects: &[Project], verdicts: &[Verdict<'_>], whole: Confirmed) {
    let mut table = Table::new(&HEADINGS);
    for verdict @ Verdict { entrant, calls, times } in verdicts {
        let record = entrant.record(entrant.winner);
        let in_trials = record.baseline_seconds.map(|body| body / record.seconds);
        table.add([
            entrant.job.title(),
            calls.to_string(),
            units::time(times.baseline_seconds),
            units::time(times.seconds),
            units::speed_up(times.speed_up()),
            units::or_unknown(in_trials, units::speed_up),
            verdict.words().to_owned(),
        ]);
        let kept = record.config == entrant.recorded.config;
        let facts = json!({ "calls": calls, "config": record.config, "kept": kept, "speed_up": times.speed_up() });
        shell.event("confirmed", [projects[entrant.kernel.0].case_json(entrant.job), json!(times), facts]);
    }
    shell.event("summary", [json!(whole), json!({ "speed_up": whole.speed_up() })]);
    if !shell.is_json && !shell.is_quiet {
        let [before, after] = [whole.baseline_seconds, whole.seconds].map(units::time);
        shell.print(format!(
            "\n{table}\n\nthe whole run: {before} untuned, {after} tuned ({})",
            units::speed_up(whole.speed_up())
        ));
    }
}
