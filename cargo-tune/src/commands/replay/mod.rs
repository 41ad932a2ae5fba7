//! `cargo tune replay`: scores a strategy on recorded landscapes. Nothing is built or timed.

mod csv_file;
mod json_file;
mod kernel_tuner;
mod landscape;
mod read;
mod recording;
mod results_file;
mod score;

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tune_core::{Error, Result};
use tune_driver::Settings;

use self::landscape::Landscape;
use self::score::{Replay, Score};
use crate::exit::Exit;
use crate::parallel;
use crate::settings::SettingFlags;
use crate::shell::Shell;
use crate::table::Table;
use crate::units::counted;

const DEFAULT_TRIALS: usize = 100;
const SETTINGS: [&str; 4] = ["trials", "strategy", "seed", "jobs"];

#[derive(Args)]
#[command(after_help = "Of the settings, --trials [default: 100], --strategy, --seed (the first) and --jobs apply.")]
pub struct Arguments {
    /// CSV with a column for each knob and `time_ms`, what `export` writes, or the results of Kernel Tuner, KTT or T4
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Searches of each landscape, each with another seed
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..=100_000))]
    seeds: u64,
    /// Configurations that are chosen before any of their times is known
    ///
    /// Real searches use 6 to 32.
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    batch: u16,
    /// Add this much to each time on average, at random
    ///
    /// The noise is exponentially distributed, and no final race corrects it.
    #[arg(long, value_name = "PERCENT", default_value = "0", value_parser = percentage)]
    noise: f64,
    /// Start from an earlier search of this related landscape, of 100 trials; give the most alike first
    #[arg(long, value_name = "FILE")]
    from: Vec<PathBuf>,
    /// Of the searches in an exported file, only those whose kernel, case or machine holds this text
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
}

fn percentage(text: &str) -> std::result::Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').trim().parse::<f64>().ok().filter(|it| (0.0..=100.0).contains(it));
    percent.map(|percent| percent / 100.0).ok_or("write a number from 0 to 100")
}

fn settings(flags: &SettingFlags) -> Result<Settings> {
    let mut settings = Settings::default();
    for (key, text) in &flags.0 {
        if !SETTINGS.contains(key) {
            return Err(Error::new(format!("`--{key}` has no effect on a replay, which `--trials` limits; drop it")));
        }
        settings.set(key, text)?;
    }
    Ok(settings)
}

fn landscapes(files: &[PathBuf], shell: &Shell) -> Result<Vec<Landscape>> {
    Ok(files
        .iter()
        .map(|file| read::landscapes(file, shell))
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect())
}

pub fn run(shell: &Shell, flags: &SettingFlags, arguments: &Arguments) -> Result<Exit> {
    let settings = settings(flags)?;
    let trials = settings.trials.unwrap_or(DEFAULT_TRIALS);
    if trials == 0 {
        return Err(Error::new("a replay without trials has no score; give `--trials` 1 or more"));
    }
    let (mut chosen, related) = (landscapes(&arguments.files, shell)?, landscapes(&arguments.from, shell)?);
    let first = chosen[0].name.clone();
    chosen.retain(|landscape| arguments.only.iter().all(|text| landscape.name.contains(text)));
    if chosen.is_empty() {
        return Err(Error::new(format!("`--only` matches no search; they have names such as `{first}`")));
    }
    let replay = Replay {
        strategy: settings.strategy,
        trials,
        batch: arguments.batch.into(),
        noise: arguments.noise,
        related: &related,
        seeds: (0..arguments.seeds).map(|number| settings.seed.wrapping_add(number)).collect(),
        threads: settings.jobs.unwrap_or_else(parallel::cores),
    };
    let strategy = settings.effort(tune_core::Ending::Trials).strategy;
    let facts = json!({ "strategy": strategy, "trials": trials, "seeds": arguments.seeds, "batch": arguments.batch });

    let (mut table, mut scores) =
        (Table::new(&["Landscape", ">Configurations", ">Trials", ">Of the optimum", ">Standard error"]), Vec::new());
    for landscape in &chosen {
        shell.status("Replaying", format!("{}: {}", landscape.name, landscape.summary()));
        let score = replay.score(landscape);
        let own = json!({ "landscape": landscape.name, "configurations": landscape.len() });
        shell.event("landscape", [own, facts.clone(), score.figures()]);
        table.add([landscape.name.clone(), landscape.len().to_string()].into_iter().chain(score.cells()));
        scores.push(score);
    }
    let mean = Score::mean(&scores);
    if scores.len() > 1 {
        table.add(["Mean".to_owned(), String::new()].into_iter().chain(mean.cells()));
    }
    shell.event("replayed", [json!({ "landscapes": scores.len() }), facts, mean.figures()]);
    if !shell.is_json {
        shell.print(table);
        let seeds = counted(replay.seeds.len(), "seed");
        shell.print(format!(
            "\n`{strategy}` reaches {:.3} of the optimum in {}, over {seeds}",
            mean.last(),
            counted(trials, "trial")
        ));
    }
    Ok(Exit::Success)
}
