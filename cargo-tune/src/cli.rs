//! The command line.

use std::path::PathBuf;

use clap::builder::styling::{AnsiColor, Styles};
use clap::{Args, ColorChoice, CommandFactory, Parser, Subcommand};
use tune_core::Error;

use crate::selection::Selection;
use crate::settings::SettingFlags;
use crate::{commands, tuning};

/// Cargo's own.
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

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// Print one JSON object per line on standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// Do not print progress or warnings
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// When to use colours
    #[arg(long, global = true, value_name = "WHEN")]
    pub color: Option<ColorChoice>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Cargo")]
pub struct CargoFlags {
    /// Package to work on
    #[arg(short, long, global = true, value_name = "SPEC")]
    pub package: Vec<String>,
    /// Work on all packages in the workspace
    #[arg(long, global = true)]
    pub workspace: bool,
    /// Leave a package of the workspace out
    #[arg(long, global = true, value_name = "SPEC", requires = "workspace")]
    pub exclude: Vec<String>,
    /// Path to Cargo.toml
    #[arg(long, global = true, value_name = "PATH")]
    pub manifest_path: Option<PathBuf>,
    /// Target whose records count; another than the host's needs workers or a command
    #[arg(long, global = true, value_name = "TRIPLE")]
    pub target: Option<String>,
    /// Folder for all generated artifacts
    #[arg(long, global = true, value_name = "FOLDER")]
    pub target_dir: Option<PathBuf>,
    /// Space or comma separated list of features to activate
    #[arg(short = 'F', long, global = true)]
    pub features: Vec<String>,
    /// Activate all available features
    #[arg(long, global = true)]
    pub all_features: bool,
    /// Do not activate the `default` feature
    #[arg(long, global = true)]
    pub no_default_features: bool,
    /// Run without accessing the network
    #[arg(long, global = true)]
    pub offline: bool,
    /// Assert that Cargo.lock will remain unchanged
    #[arg(long, global = true)]
    pub locked: bool,
    /// The same as --locked and --offline
    #[arg(long, global = true)]
    pub frozen: bool,
    /// Without effect, since what is measured is always optimised
    #[arg(short, long, global = true, hide = true)]
    pub release: bool,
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
