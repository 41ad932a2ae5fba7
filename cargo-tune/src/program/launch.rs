//! Runs the user's program just as Cargo would, but without Cargo, whose own time must not count.
//!
//! Cargo is given this executable for a runner, which only prints what it was to run.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, thread};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tune_core::{Error, Result};

use crate::interrupt::Interrupt;

/// The subcommand with which this executable is Cargo's runner.
pub const RUNNER: &str = "print-launch";
const POLL: Duration = Duration::from_millis(100);
/// Ctrl-C reaches the program by itself. It gets this long to end before it is told to.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub struct Launch {
    /// The program, and then its arguments.
    words: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    folder: PathBuf,
    /// A copy of the program, which runs in its place.
    copy: Option<PathBuf>,
}

/// Where what a program prints goes.
pub enum Output<'a> {
    /// It reads standard input too.
    Shown,
    /// The same, but standard output is kept for JSON.
    ShownAsErrors,
    /// Its errors go to this file, and it gets no input.
    Hidden(&'a Path),
}

/// The runner's life.
pub fn print() -> ExitCode {
    let (words, folder) = (env::args_os().skip(2).collect(), env::current_dir().unwrap_or_default());
    println!("{}", json!(Launch { words, variables: env::vars_os().collect(), folder, copy: None }));
    ExitCode::SUCCESS
}

impl Launch {
    /// Runs `cargo`, which builds a program for `triple` and would run it with `arguments`.
    pub fn from_cargo(mut cargo: Command, triple: &str, arguments: &[OsString]) -> Result<Self> {
        let runner = json!([tune_driver::executable()?, RUNNER]);
        cargo.arg(format!("--config=target.{}.runner={runner}", json!(triple))).arg("--").args(arguments);
        let output = cargo.stderr(Stdio::inherit()).output().map_err(Error::io("run", cargo.get_program().as_ref()))?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let launch = printed.lines().find_map(|line| serde_json::from_str::<Self>(line).ok());
        let mut launch =
            launch.ok_or_else(|| Error::new("cannot build the program; see whether `cargo build --release` works"))?;
        // What was set for this one build must not reach a Cargo that the program starts.
        for (name, _) in cargo.get_envs() {
            launch.variables.retain(|(own, _)| own != name);
            launch.variables.extend(env::var_os(name).map(|value| (name.to_owned(), value)));
        }
        Ok(launch)
    }

    /// Saves the program from the next build. It stays in its folder, where it may look for files.
    pub fn keep_as(&mut self, name: &str) -> Result<()> {
        let program = self.folder.join(&self.words[0]);
        let copy = program.with_file_name(format!("{name}{}", env::consts::EXE_SUFFIX));
        let _ = std::fs::remove_file(&copy);
        std::fs::copy(&program, &copy).map_err(Error::io("write", &copy))?;
        self.copy = Some(copy);
        Ok(())
    }

    /// Gives how it ended, and its seconds.
    pub fn run(&self, output: Output<'_>, interrupt: &Interrupt) -> Result<(ExitStatus, f64)> {
        let program = self.copy.clone().unwrap_or_else(|| self.folder.join(&self.words[0]));
        let mut command = Command::new(&program);
        command.args(&self.words[1..]).env_clear().envs(self.variables.clone()).current_dir(&self.folder);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::arg0(&mut command, &self.words[0]);
        match output {
            Output::Shown => &mut command,
            Output::ShownAsErrors => command.stdout(std::io::stderr()),
            Output::Hidden(file) => {
                let errors = File::create(file).map_err(Error::io("write", file))?;
                command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors)
            }
        };
        let (start, (sender, ended)) = (Instant::now(), mpsc::channel());
        let mut child = command.spawn().map_err(Error::io("run", &program))?;
        let process = child.id();
        thread::spawn(move || sender.send(child.wait().map(|status| (status, start.elapsed().as_secs_f64()))));
        let mut grace = Some(GRACE);
        loop {
            if let Ok(result) = ended.recv_timeout(POLL) {
                return result.map_err(Error::io("wait for", &program));
            }
            if let Some(left) = grace.filter(|_| interrupt.is_raised()) {
                grace = left.checked_sub(POLL);
                grace.is_none().then(|| terminate(process));
            }
        }
    }
}

/// Only on Unix can a signal have reached this process and not its child.
fn terminate(_process: u32) {
    #[cfg(unix)]
    // SAFETY: the process is this one's child, and had not ended a moment ago.
    unsafe {
        libc::kill(_process as _, libc::SIGTERM);
    }
}
