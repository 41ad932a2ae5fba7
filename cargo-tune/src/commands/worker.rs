//! `cargo tune worker`: serves measurements to a fleet.

use clap::Args;
use tune_core::Result;
use tune_driver::Settings;
use tune_fleet::{DEFAULT_SERVER, WorkerOptions};

use crate::exit::Exit;
use crate::shell::Shell;

#[derive(Args)]
pub struct Arguments {
    /// The name under which clients find this machine
    #[arg(long)]
    pub key: String,
    /// The cores to measure on, such as 2,4-7
    #[arg(long, value_name = "LIST")]
    pub cores: Option<String>,
    /// The emulator that runs this program, with its arguments
    #[arg(long, value_name = "COMMAND")]
    pub launcher: Option<String>,
}

pub fn run(shell: &Shell, settings: Settings, arguments: Arguments) -> Result<Exit> {
    serve(shell, settings, arguments, false)
}

/// With `shares_machine`, the worker takes turns with this machine's builds.
pub fn serve(shell: &Shell, settings: Settings, arguments: Arguments, shares_machine: bool) -> Result<Exit> {
    let Arguments { key, cores, launcher } = arguments;
    let server = settings.server.unwrap_or(DEFAULT_SERVER.into());
    // The setting's default is 0, which must not make a GPU necessary.
    let device = Some(settings.device).filter(|&index| index > 0);
    let options = WorkerOptions { server, key, device, cores, launcher, shares_machine };
    let Err(error) = tune_fleet::work(&options, &|line| shell.status("Worker", line), &|line| shell.warning(line));
    Err(error)
}
