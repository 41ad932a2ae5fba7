//! `cargo tune fleet`: shows the workers and the queues, or starts a fleet of one on this machine.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;

use clap::{Args, Subcommand};
use serde_json::json;
use tune_core::{Error, Result, printable};
use tune_driver::{Settings, Workshop};
use tune_fleet::{Announcement, DEFAULT_SERVER, Fleet, WorkerOptions};

use crate::Exit;
use crate::shell::Shell;
use crate::table::Table;
use crate::workspace::Workspace;

/// Where Debian puts it is not in every user's path.
const SERVERS: [&str; 2] = ["nats-server", "/usr/sbin/nats-server"];
const LISTENING: &str = "Listening for client connections on ";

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
        #[arg(long, value_name = "LIST")]
        cores: Option<String>,
    },
}

/// The settings of the package in this folder, which may name the server.
pub fn of_package(open: impl FnOnce() -> Result<Workspace>) -> Option<Settings> {
    // Elsewhere Cargo would print an error.
    let workspace = Path::new("Cargo.toml").exists().then(open)?.ok()?;
    Some(workspace.package(workspace.members().ok()?.first()?, workspace.target()).ok()?.settings)
}

pub fn run(shell: &Shell, settings: Settings, arguments: Arguments) -> Result<Exit> {
    let Some(Action::Up { key, port, cores }) = arguments.action else {
        return show(shell, settings.server.as_deref().unwrap_or(DEFAULT_SERVER));
    };
    let workshop = Workshop::new(std::env::temp_dir().join(format!("autotune-fleet-{:016x}", fastrand::u64(..))));
    let server = start_server(&workshop, port)?;
    shell.status("Server", format!("{server}; tune with `cargo tune --server {server} --on {key}`"));
    shell.event("server", [json!({ "server": server, "key": key })]);
    let (device, shares_machine) = (Some(settings.device).filter(|&it| it > 0), cores.is_none());
    super::worker::serve(shell, &WorkerOptions { server, key, device, cores, launcher: None, shares_machine })
}

/// Returns its address once it is ready. It ends with the workshop.
fn start_server(workshop: &Workshop, port: u16) -> Result<String> {
    workshop.open()?;
    let start = |program: &str| {
        let (mut command, port) = (Command::new(program), if port == 0 { -1 } else { i32::from(port) });
        command
            .args(["--jetstream", "--addr=127.0.0.1", &format!("--port={port}"), "--store_dir"])
            .arg(workshop.path("store"));
        workshop.spawn(command).ok()
    };
    let search = std::env::var_os("NATS_SERVER");
    let started =
        search.as_ref().map_or_else(|| SERVERS.into_iter().find_map(start), |it| start(Path::new(it).to_str()?));
    let (_, output) = started.ok_or_else(|| {
        Error::new(
            "cannot find `nats-server`; install it with `apt install nats-server` or `brew install nats-server`, \
             or from https://nats.io/download, or name it in `NATS_SERVER`",
        )
    })?;
    let (mut lines, mut last) = (BufReader::new(output).lines().map_while(std::io::Result::ok), String::new());
    let address = lines
        .by_ref()
        .inspect(|line| last.clone_from(line))
        .find_map(|it| Some(it.split_once(LISTENING)?.1.to_owned()));
    // It would block on a full pipe.
    std::thread::spawn(move || lines.for_each(drop));
    let failed =
        || Error::new(format!("`nats-server` did not start: {last}; if the port is in use, choose another `--port`"));
    address.map(|address| format!("nats://{address}")).ok_or_else(failed)
}

fn show(shell: &Shell, server: &str) -> Result<Exit> {
    let fleet = Fleet::connect(server)?;
    let (workers, backlogs) = (fleet.workers(), fleet.backlogs()?);
    let mut table = Table::new(&["key", "worker", "machine", "target", "C library", ">cores", ">jobs", "state"]);
    for Announcement { greeting, hardware, is_busy, jobs_done } in &workers {
        let (hardware, host) = (hardware.as_ref(), hardware.as_ref().map(|it| &it.host));
        let state = if hardware.is_none() {
            "outdated"
        } else if *is_busy {
            "busy"
        } else {
            "idle"
        };
        let row = json!({
            "key": greeting.key, "worker": greeting.name, "version": greeting.version, "state": state, "jobs": jobs_done,
            "machine": host.map(|it| &it.machine), "cores": host.map(|it| it.cores),
            "gpu": hardware.and_then(|it| Some(&it.gpu.as_ref().ok()?.model)),
            "target": hardware.map(|it| &it.target), "c_library": hardware.map(|it| &it.c_library),
        });
        let cell = |name: &str| {
            printable(&row[name].as_str().map_or_else(|| row[name].to_string().replace("null", ""), str::to_owned))
        };
        let machine = format!("{} {}", cell("machine"), cell("gpu")).trim().to_owned();
        let state = if hardware.is_none() { format!("of release {}", cell("version")) } else { cell("state") };
        table.add([
            cell("key"),
            cell("worker"),
            machine,
            cell("target"),
            cell("c_library"),
            cell("cores"),
            cell("jobs"),
            state,
        ]);
        shell.event("worker", [row]);
    }
    let mut queues = Table::new(&["key", "machine", ">workers", ">running", ">waiting"]);
    let names = workers.iter().filter_map(Announcement::queue);
    let waiting = backlogs.iter().filter(|it| it.waiting > 0 || it.running > 0).map(|it| it.queue.clone());
    for queue in names.chain(waiting).collect::<std::collections::BTreeSet<_>>() {
        let serving: Vec<_> = workers.iter().filter(|it| it.queue().as_ref() == Some(&queue)).collect();
        let machine = serving.first().and_then(|it| Some(it.hardware.as_ref()?.host.machine.as_str()));
        let (running, waiting) =
            backlogs.iter().find(|it| it.queue == queue).map_or((0, 0), |it| (it.running, it.waiting));
        let (key, count) = (queue.rsplit_once('-').map_or(&*queue, |it| it.0), serving.len());
        queues.add([
            printable(key),
            printable(machine.unwrap_or("")),
            count.to_string(),
            running.to_string(),
            waiting.to_string(),
        ]);
        shell.event(
            "queue",
            [json!({ "key": key, "machine": machine, "workers": count, "running": running, "waiting": waiting })],
        );
    }
    if workers.is_empty() {
        shell.note(format!("no worker is at {server}; start one with `cargo tune worker --server {server} --key KEY`"));
    }
    if !shell.is_json {
        shell.print(format!("{table}\n{queues}"));
    }
    Ok(Exit::Success)
}
