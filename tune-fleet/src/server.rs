//! Starts a `nats-server` on loopback, for a fleet on one machine.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::process::Command;

use tune_core::{Error, Result};
use tune_runner::WorkDir;

/// Where Debian puts the server is not in every user's path.
const SERVERS: [&str; 2] = ["nats-server", "/usr/sbin/nats-server"];
const LISTENING: &str = "Listening for client connections on ";

/// Returns the server's address once it is ready. It ends with the work folder. Port 0 is any free one.
pub fn start_server(work_dir: &WorkDir, port: u16) -> Result<String> {
    work_dir.open()?;
    let port = format!("--port={}", if port == 0 { -1 } else { i32::from(port) });
    let start = |program: OsString| {
        let mut command = Command::new(program);
        command.args(["--jetstream", "--addr=127.0.0.1", &port, "--store_dir"]).arg(work_dir.path("store"));
        work_dir.spawn(command).ok()
    };
    let programs = std::env::var_os("NATS_SERVER").map_or_else(|| SERVERS.map(OsString::from).into(), |it| vec![it]);
    let (_, output) = programs.into_iter().find_map(start).ok_or_else(|| {
        Error::new(
            "cannot find `nats-server`; install it with `apt install nats-server` or `brew install nats-server`, \
             or from https://nats.io/download, or name it in `NATS_SERVER`",
        )
    })?;
    let (mut lines, mut last) = (BufReader::new(output).lines().map_while(std::io::Result::ok), String::new());
    while let Some(line) = lines.next() {
        if let Some((_, address)) = line.split_once(LISTENING) {
            // It would block on a full pipe.
            std::thread::spawn(move || lines.for_each(drop));
            return Ok(format!("nats://{address}"));
        }
        last = line;
    }
    Err(Error::new(format!("`nats-server` did not start: {last}; if the port is in use, choose another `--port`")))
}
