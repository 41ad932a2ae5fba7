//! `cargo tune worker` as a program of its own.

use std::process::ExitCode;

use clap::{Command, arg, value_parser};
use tune_fleet::{DEFAULT_SERVER, WorkerOptions};

fn main() -> ExitCode {
    let mut given = Command::new("tune-worker")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Measure variants for the clients of a fleet")
        .args([
            arg!(--server <URL> "The NATS server").default_value(DEFAULT_SERVER),
            arg!(--key <KEY> "The name under which clients find this machine").required(true),
            arg!(--device <N> "The index of the GPU to measure on").value_parser(value_parser!(usize)),
            arg!(--cores <LIST> "The cores to measure on, such as 2,4-7"),
            arg!(--launcher <COMMAND> "The emulator that runs this program, with its arguments"),
        ])
        .get_matches();
    let options = WorkerOptions {
        server: given.remove_one("server").unwrap_or_default(),
        key: given.remove_one("key").unwrap_or_default(),
        device: given.remove_one("device"),
        cores: given.remove_one("cores"),
        launcher: given.remove_one("launcher"),
        shares_machine: false,
    };
    let Err(error) = tune_fleet::work(&options, &|line| eprintln!("{line}"), &|line| eprintln!("warning: {line}"));
    eprintln!("error: {error}");
    ExitCode::from(2)
}
