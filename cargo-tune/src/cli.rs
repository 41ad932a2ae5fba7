//! The command line.

use clap::builder::styling::{AnsiColor, Styles};
use clap::{CommandFactory, Parser, Subcommand};
use tune_core::Error;

use crate::flags::{CargoFlags, OutputFlags};
use crate::selection::Selection;
use crate::settings::SettingFlags;
use crate::{commands, tuning};

/// The colours of Cargo's own help.
const STYLES: Styles = Styles::styled()
    .header(AnsiColor::Green.on_default().bold())
    .usage(AnsiColor::Green.on_default().bold())
    .literal(AnsiColor::Cyan.on_default().bold())
    .placeholder(AnsiColor::Cyan.on_default());

/// Tune a package's kernels and write the winners to autotune.json
#[derive(Parser)]
#[command(name = "cargo-tune", bin_name = "cargo tune", version, styles = STYLES)]
#[command(after_help = "Exit codes: 0 success, 1 stale records, 2 a broken set-up, 130 interrupted")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub tuning: tuning::Arguments,
    #[command(flatten)]
    pub output: OutputFlags,
    #[command(flatten)]
    pub cargo: CargoFlags,
    #[command(flatten)]
    pub settings: SettingFlags,
}

#[derive(Subcommand)]
pub enum Command {
    /// Add the dependencies and build.rs to a package
    ///
    /// It keeps comments, order and line endings. An existing build script gets the call at the end of `main`, or at
    /// the start if `main` may return early. A package that has kernels also gets an empty autotune.json.
    Init(commands::init::Arguments),
    /// Run the program, and add the calls that mattered to autotune.json as cases
    ///
    /// It is built as `cargo run --release` would build it, with the kernels of all packages of the workspace that it
    /// uses running as written. Recording again replaces what the same program and arguments recorded before.
    Record(commands::record::Arguments),
    /// Race each case's finalists and its body inside the program, and keep the fastest
    ///
    /// The program is built up to four times and run many times, without standard input. It has to succeed each time.
    Confirm(commands::confirm::Arguments),
    /// List kernels and cases, the size of each space and the state of each record
    ///
    /// A record is borrowed if it is another machine's. The size of a knob kernel's space is exact, or estimated from
    /// 200,000 samples where counting would take over three million steps.
    List(Selection),
    /// Describe a kernel's winners, or print its generated code
    Show(commands::show::Arguments),
    /// Say what would be done with each loop, or what stands in the way; measures nothing
    ///
    /// A kernel that runs as written does not change the exit code; test `scheduled` in the JSON.
    Explain(Selection),
    /// Exit with 1 unless autotune.json and any baked code are current; measures nothing
    ///
    /// The trial log does not count. Unused records are only a warning, and so is a macro that seems to make a kernel.
    /// A kernel without cases needs no record, nor does one whose loops cannot be read.
    Check(Selection),
    /// Descend from the recorded winners one knob at a time, and record any clear gain
    Refine(Selection),
    /// Score a strategy on a recorded landscape
    ///
    /// The score is a mean over the seeds, and 0 for a run in which everything failed. An exported file holds only what
    /// was tried; `--strategy grid` records a small space whole. An empty cell leaves its knob out, and titles may
    /// stand above the header.
    Replay(commands::replay::Arguments),
    /// Build and time recorded configurations again
    ///
    /// A record is `stale` if its kernel has changed, and `illegal` if this CPU cannot run it. With --on it uses one
    /// worker at a time, under the worker's instruction set where the recorded one does not run.
    Remeasure(commands::remeasure::Arguments),
    /// Add the records of other databases, or resolve a merge conflict
    Merge(commands::merge::Arguments),
    /// Drop the records of kernels and cases that have changed or gone
    Prune(commands::prune::Arguments),
    /// Write the trial log as CSV or JSON Lines
    Export(commands::export::Arguments),
    /// Write the generated code into the package, so that it needs no build.rs
    Bake,
    /// Write one self-contained HTML page about the kernels and their searches
    ///
    /// A knob's importance is the share of the variance of log time that it explains alone. A search picks its trials,
    /// so read it as a hint.
    Report(crate::report::Arguments),
    /// Measure variants for the clients of a fleet
    Worker(commands::worker::Arguments),
    /// List a fleet's workers and queues, or start one on this machine
    Fleet(commands::fleet::Arguments),
    /// Print a script that completes this command in a shell
    #[command(after_help = "bash: add `source <(cargo tune completions bash)` to ~/.bashrc\n\
        zsh:  cargo tune completions zsh > ~/.zfunc/_cargo-tune, or another folder in $fpath\n\
        fish: cargo tune completions fish > ~/.config/fish/conf.d/cargo-tune.fish")]
    Completions { shell: clap_complete::Shell },
}

pub fn misplaced_tuning_arguments() -> Error {
    Error::new("kernels, `--case` and `--fresh` cannot stand before a command; write the command first")
}

pub fn command_names() -> Vec<String> {
    Cli::command().get_subcommands().map(|command| command.get_name().to_owned()).collect()
}

#[test]
fn the_definition_is_consistent() {
    Cli::command().debug_assert();
}
