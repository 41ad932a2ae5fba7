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
    Init(commands::init::Arguments),
    /// List kernels and cases, the size of each space and the state of each record
    List(Selection),
    /// Describe a kernel's winners, or print its generated code
    Show(commands::show::Arguments),
    /// Say what would be done with each loop, or what stands in the way; measures nothing
    Explain(Selection),
    /// Exit with 1 unless autotune.json and any baked code are current; measures nothing
    Check(Selection),
    /// Descend from the recorded winners one knob at a time, and record any clear gain
    Refine(Selection),
    /// Score a strategy on a recorded landscape
    Replay(commands::replay::Arguments),
    /// Build and time recorded configurations again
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
    Report(crate::report::Arguments),
    /// Measure variants for the clients of a fleet
    Worker(commands::worker::Arguments),
    /// List a fleet's workers and queues, or start one on this machine
    Fleet(commands::fleet::Arguments),
    /// Print a script that completes this command in a shell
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
