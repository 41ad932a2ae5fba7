//! `cargo tune fleet`: shows the workers and the queues, or starts a fleet of one on this machine.

use std::collections::BTreeSet;
use std::path::Path;

use clap::{Args, Subcommand};
use serde_json::{Value, json};
use tune_core::Result;
use tune_driver::{Settings, WorkDir};
use tune_fleet::{Announcement, Backlog, DEFAULT_SERVER, Fleet, start_server};

use super::worker;
use crate::exit::Exit;
use crate::shell::Shell;
use crate::table::Table;
use crate::workspace::Workspace;

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Start a server and a worker on loopback, until Ctrl-C
    Up {
        /// The worker's key
        #[arg(long, default_value = "local")]
        key: String,
        /// The server's port, or 0 for any free one
        #[arg(long, default_value_t = 4222)]
        port: u16,
        /// The cores to measure on, such as 2,4-7
        ///
        /// Without it, the worker takes turns with local builds.
        #[arg(long, value_name = "LIST")]
        cores: Option<String>,
    },
}

/// The settings of the package in this folder, which may name the server.
pub fn of_package(open: impl FnOnce() -> Result<Workspace>) -> Option<Settings> {
    // Elsewhere Cargo would print an error.
    if !Path::new("Cargo.toml").exists() {
        return None;
    }
    let workspace = open().ok()?;
    Some(workspace.package(workspace.members().ok()?.first()?, workspace.target()).ok()?.settings)
}

pub fn run(shell: &Shell, settings: Settings, arguments: Arguments) -> Result<Exit> {
    let Some(Action::Up { key, port, cores }) = arguments.action else {
        return show(shell, settings.server.as_deref().unwrap_or(DEFAULT_SERVER));
    };
    let work_dir = WorkDir::new(std::env::temp_dir().join(format!("autotune-fleet-{:016x}", fastrand::u64(..))));
    let server = start_server(&work_dir, port)?;
    shell.status("Server", format!("{server}; tune with `cargo tune --server {server} --on {key}`"));
    shell.event("server", [json!({ "server": server, "key": key })]);
    let (settings, shares_machine) = (Settings { server: Some(server), ..settings }, cores.is_none());
    worker::serve(shell, settings, worker::Arguments { key, cores, launcher: None }, shares_machine)
}

fn show(shell: &Shell, server: &str) -> Result<Exit> {
    let fleet = Fleet::connect(server)?;
    let (workers, backlogs) = (fleet.workers(), fleet.backlogs()?);
    let mut table = Table::new(&["key", "worker", "machine", "target", "C library", ">cores", ">jobs", "state"]);
    for (cells, facts) in workers.iter().map(worker_row) {
        table.add(cells);
        shell.event("worker", [facts]);
    }
    let mut queues = Table::new(&["key", "machine", ">workers", ">running", ">waiting"]);
    let in_use = backlogs.iter().filter(|it| it.waiting > 0 || it.running > 0).map(|it| it.queue.clone());
    for queue in workers.iter().filter_map(Announcement::queue).chain(in_use).collect::<BTreeSet<_>>() {
        let (cells, facts) = queue_row(&queue, &workers, &backlogs);
        queues.add(cells);
        shell.event("queue", [facts]);
    }
    if workers.is_empty() {
        shell.note(format!("no worker is at {server}; start one with `cargo tune worker --server {server} --key KEY`"));
    }
    if !shell.is_json {
        shell.print(format!("{table}\n{queues}"));
    }
    Ok(Exit::Success)
}

fn worker_row(Announcement { greeting, hardware, is_busy, jobs_done }: &Announcement) -> ([String; 8], Value) {
    let (hardware, host) = (hardware.as_ref(), hardware.as_ref().map(|it| &it.host));
    let (state, state_in_words) = match (hardware, is_busy) {
        (None, _) => ("outdated", format!("of release {}", greeting.version)),
        (_, true) => ("busy", "busy".into()),
        (_, false) => ("idle", "idle".into()),
    };
    let (machine, cores) = (host.map(|it| it.machine.as_str()), host.map(|it| it.cores));
    let gpu = hardware.and_then(|it| Some(it.gpu.as_ref().ok()?.model.as_str()));
    let (target, c_library) = (hardware.map(|it| it.target.clone()), hardware.map(|it| it.c_library.clone()));
    let facts = json!({
        "key": greeting.key, "worker": greeting.name, "version": greeting.version, "state": state, "jobs": jobs_done,
        "machine": machine, "cores": cores, "gpu": gpu, "target": target, "c_library": c_library,
    });
    let cells = [
        greeting.key.clone(),
        greeting.name.clone(),
        Vec::from_iter(machine.into_iter().chain(gpu)).join(" "),
        target.unwrap_or_default(),
        c_library.unwrap_or_default(),
        cores.map(|count| count.to_string()).unwrap_or_default(),
        jobs_done.to_string(),
        state_in_words,
    ];
    (cells, facts)
}

fn queue_row(queue: &str, workers: &[Announcement], backlogs: &[Backlog]) -> ([String; 5], Value) {
    let serving: Vec<_> = workers.iter().filter(|it| it.queue().as_deref() == Some(queue)).collect();
    let machine = serving.first().and_then(|it| Some(it.hardware.as_ref()?.host.machine.as_str()));
    let (running, waiting) = backlogs.iter().find(|it| it.queue == queue).map_or((0, 0), |it| (it.running, it.waiting));
    let (key, count) = (queue.rsplit_once('-').map_or(queue, |it| it.0), serving.len());
    let cells = [key.into(), machine.unwrap_or("").into(), count.to_string(), running.to_string(), waiting.to_string()];
    (cells, json!({ "key": key, "machine": machine, "workers": count, "running": running, "waiting": waiting }))
}
