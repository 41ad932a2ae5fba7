//! The program in the bundle that `benches/gpu/bundle` makes.

mod check;
mod kernels;
mod tuning;

use std::path::Path;
use std::process::ExitCode;

const USAGE: &str = "usage: bench-gpu prepare FOLDER | check | tune FOLDER [SETTING=VALUE…]";

fn main() -> ExitCode {
    if let Some(exit) = tune_driver::run_subcommand() {
        return exit;
    }
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let result = match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["prepare", folder] => tuning::prepare(Path::new(folder)),
        ["check"] => check::all(),
        ["tune", folder, settings @ ..] => tuning::tune(Path::new(folder), settings),
        _ => Err(tune_core::Error::new(USAGE)),
    };
    result.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
