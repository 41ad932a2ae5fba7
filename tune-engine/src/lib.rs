//! The compiler as a program. The build script and the macro run its subcommands, and `cargo tune` links it.
//!
//! Internal to `autotune`: any release may change it.

mod cargo;
mod cfg;
mod code_cache;
mod lift;
mod lock;
mod manifest;
mod measuring;
mod mode;
mod nested;
mod output;
mod package;
mod progress;
mod reach;
mod recorded;
mod reuse;
mod scan;
mod script;
mod worker_group;

use std::process::ExitCode;

use tune_base::subcommand;
use tune_core::on_large_stack;

pub use crate::cargo::{Cargo, CommandLine};
pub use crate::manifest::is_called;
pub use crate::package::{Package, Survey, Unplanned};
pub use crate::recorded::{KeptInputs, Outdated};
pub use crate::worker_group::WorkerGroup;

/// Runs the subcommand that this process was started with, or wraps rustc for Cargo. `None` if it is to do neither.
pub fn run_subcommand() -> Option<ExitCode> {
    let result = match std::env::args_os().nth(1)?.to_str()? {
        subcommand::SCRIPT => on_large_stack(script::run).flatten(),
        subcommand::LIFT => on_large_stack(lift::serve).flatten(),
        subcommand::VERSION => return Some(print_version()),
        _ => return tune_driver::run_subcommand(),
    };
    let Err(error) = result else { return Some(ExitCode::SUCCESS) };
    eprintln!("{error}");
    Some(ExitCode::FAILURE)
}

fn print_version() -> ExitCode {
    print!("{}", env!("CARGO_PKG_VERSION"));
    ExitCode::SUCCESS
}

/// All of a program that is only the engine.
pub fn main() -> ExitCode {
    run_subcommand().unwrap_or_else(|| {
        eprintln!("error: this program serves the builds of autotune; name it in `{}`", tune_base::ENGINE);
        ExitCode::from(2)
    })
}
