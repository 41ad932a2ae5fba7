//! `cargo tune worker`: serves measurements to a fleet.

use clap::Args;
use tune_core::Result;
use tune_driver::Settings;
use tune_fleet::{DEFAULT_SERVER, WorkerOptions};

use crate::Exit;
use crate::shell::Shell;

#[derive(Args)]
pub struct Arguments {
    /// The name under which clients find this machine
    #[arg(long)]
    key: String,
    /// The cores to measure on, such as 2,4-7
    #[arg(long, value_name = "LIST")]
    cores: Option<String>,
    /// The emulator that runs this program, with its arguments
    #[arg(long, value_name = "COMMAND")]
    launcher: Option<String>,
}

pub fn run(shell: &Shell, settings: Settings, Arguments { key, cores, launcher }: Arguments) -> Result<Exit> {
    let (server, device) =
        (settings.server.unwrap_or(DEFAULT_SERVER.into()), Some(settings.device).filter(|&it| it > 0));
    serve(shell, &WorkerOptions { server, key, device, cores, launcher, shares_machine: false })
}

pub fn serve(shell: &Shell, options: &WorkerOptions) -> Result<Exit> {
    let say = |line: &str| {
        line.strip_prefix("warning: ").map_or_else(|| shell.status("Worker", line), |it| shell.warning(it))
    };
    tune_fleet::work(options, &say).map(|never| match never {})
}
