//! The flags that every command shares with Cargo.

use std::path::PathBuf;

use clap::{Args, ColorChoice};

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
