//! `cargo tune`: tunes a package's kernels, and keeps the winners in `autotune.json`.

mod cargo_toml;
mod cli;
mod commands;
mod committed;
mod database_file;
mod exit;
mod features;
mod flags;
mod interrupt;
mod parallel;
mod program;
mod project;
mod projects;
mod reasons;
mod report;
mod selection;
mod settings;
mod shell;
mod shipped;
mod source;
mod status;
mod table;
mod trial_file;
mod tuning;
mod units;
mod workspace;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tune_core::Result;

use crate::cli::{Cli, Command};
use crate::exit::Exit;
use crate::shell::Shell;
use crate::workspace::Workspace;

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|word| word == tune_base::subcommand::SOURCES) {
        print!("{}", env!("ENGINE_SOURCES"));
        return ExitCode::SUCCESS;
    }
    if std::env::args_os().nth(1).is_some_and(|word| word == program::launch::RUNNER) {
        return program::launch::print();
    }
    if let Some(exit) = tune_engine::run_subcommand() {
        return exit;
    }
    tune_core::on_large_stack(start).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(Exit::Broken as u8)
    })
}

fn start() -> ExitCode {
    // Cargo passes the subcommand's own name first.
    let arguments = std::env::args_os().enumerate().filter(|(position, word)| *position != 1 || word != "tune");
    let cli = Cli::parse_from(arguments.map(|(_, word)| word));
    let config = workspace::configuration();
    let shell = Shell::new(&cli.output, config.as_ref().ok().map(|config| &config.term));
    let exit = config.and_then(|config| run(cli, config, &shell)).unwrap_or_else(|error| {
        shell.error(error);
        Exit::Broken
    });
    ExitCode::from(exit as u8)
}

fn run(cli: Cli, config: cargo_config2::Config, shell: &Shell) -> Result<Exit> {
    let settings = cli.settings.clone();
    let open = || Workspace::open(cli.cargo, cli.settings, cli::command_names(), config);
    match cli.command {
        None => tuning::run(&open()?, shell, &cli.tuning),
        Some(_) if cli.tuning.is_given() => Err(cli::misplaced_tuning_arguments()),
        Some(Command::Init(arguments)) => commands::init::run(&open()?, shell, &arguments),
        Some(Command::Record(arguments)) => commands::record::run(&open()?, shell, &arguments),
        Some(Command::Confirm(arguments)) => commands::confirm::run(&open()?, shell, &arguments),
        Some(Command::List(selection)) => commands::list::run(&open()?, shell, &selection),
        Some(Command::Show(arguments)) => commands::show::run(&open()?, shell, &arguments),
        Some(Command::Explain(selection)) => commands::explain::run(&open()?, shell, &selection),
        Some(Command::Check(selection)) => commands::check::run(&open()?, shell, &selection),
        Some(Command::Refine(selection)) => commands::refine::run(&open()?, shell, &selection),
        Some(Command::Replay(arguments)) => commands::replay::run(shell, &settings, &arguments),
        Some(Command::Remeasure(arguments)) => commands::remeasure::run(&open()?, shell, &arguments),
        Some(Command::Merge(arguments)) => commands::merge::run(open, shell, &arguments),
        Some(Command::Prune(arguments)) => commands::prune::run(&open()?, shell, &arguments),
        Some(Command::Export(arguments)) => commands::export::run(&open()?, shell, &arguments),
        Some(Command::Bake) => commands::bake::run(&open()?, shell),
        Some(Command::Report(arguments)) => report::run(&open()?, shell, &arguments),
        Some(Command::Worker(arguments)) => commands::worker::run(shell, settings.without_package()?, arguments),
        Some(Command::Fleet(arguments)) => {
            let settings = commands::fleet::of_package(open).map_or_else(|| settings.without_package(), Ok)?;
            commands::fleet::run(shell, settings, arguments)
        }
        Some(Command::Completions { shell: dialect }) => Ok(commands::completions::run(Cli::command(), dialect, shell)),
    }
}
