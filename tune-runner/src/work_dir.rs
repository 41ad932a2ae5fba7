//! A temporary folder and a family of child processes, both of which end with this process, however it ends.
//!
//! A janitor process holds the other end of a pipe. When the pipe closes, even through `kill -9`, it stops the other
//! children, which are in its process group, and removes the folder.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind, PipeReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use tune_core::{Error, Result};

use crate::roles;

const REMOVAL_ATTEMPTS: usize = 50;
/// Variables that no child inherits, since what children print is logged.
pub const SECRETS: [&str; 2] = ["NATS_TOKEN", "NATS_PASSWORD"];
/// With less room than this, a failed build is the disk's fault.
const MIN_FREE_BYTES: usize = 8 << 20;

pub struct WorkDir {
    folder: PathBuf,
    /// What runs this executable where the system cannot, such as an emulator with its arguments.
    launcher: Vec<String>,
    janitor: OnceLock<Result<Child>>,
}

pub enum Finished {
    /// With all that it printed.
    Exited(ExitStatus, String),
    TimedOut(Duration),
}

impl WorkDir {
    /// Nothing is made or started until it is needed.
    pub fn new(folder: PathBuf) -> Self {
        Self::with_launcher(folder, Vec::new())
    }

    pub fn with_launcher(folder: PathBuf, launcher: Vec<String>) -> Self {
        Self { folder, launcher, janitor: OnceLock::new() }
    }

    /// The command that starts this executable in `role`.
    pub(crate) fn command_for(&self, role: &str, argument: impl AsRef<OsStr>) -> Result<Command> {
        let mut words = self.launcher.iter().map(PathBuf::from).chain([roles::executable()?]);
        let mut command = Command::new(words.next().expect("the executable is among them"));
        command.args(words).env(role, argument);
        Ok(command)
    }

    /// Makes the folder, without anything that a power cut left in it, and returns the janitor's id.
    pub fn open(&self) -> Result<u32> {
        let start = || {
            let _ = fs::remove_dir_all(&self.folder);
            fs::create_dir_all(&self.folder).map_err(Error::io("create", &self.folder))?;
            let mut command = self.command_for(roles::JANITOR, &self.folder)?;
            // Its own group keeps it clear of the terminal's Ctrl-C.
            #[cfg(unix)]
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
            let started = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
            started.map_err(Error::io("run", command.get_program().as_ref()))
        };
        self.janitor.get_or_init(start).as_ref().map(Child::id).map_err(Error::clone)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Starts a child whose standard output and error both go to the returned pipe.
    pub fn spawn(&self, mut command: Command) -> Result<(Child, PipeReader)> {
        let _janitor = self.open()?;
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, _janitor as i32);
        for name in SECRETS {
            command.env_remove(name);
        }
        let started = io::pipe().and_then(|(output, writer)| {
            Ok((command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer).spawn()?, output))
        });
        started.map_err(Error::io("run", command.get_program().as_ref()))
    }

    /// Runs a child that has no input.
    pub fn run(&self, command: Command, timeout: Option<Duration>) -> Result<Finished> {
        let program = PathBuf::from(command.get_program());
        let ((mut child, mut pipe), (sender, printed)) = (self.spawn(command)?, mpsc::channel());
        // Otherwise one that reads would wait for ever.
        drop(child.stdin.take());
        thread::spawn(move || {
            let mut output = Vec::new();
            let _ = pipe.read_to_end(&mut output);
            sender.send(String::from_utf8_lossy(&output).into_owned())
        });
        let limit = timeout.unwrap_or(Duration::MAX);
        let output = printed.recv_timeout(limit).inspect_err(|_| drop(child.kill()));
        let status = child.wait().map_err(Error::io("wait for", &program))?;
        match output {
            // That would fail every variant, and is not their fault.
            Ok(output) if !status.success() && self.is_disk_full(&output, child.id()) => {
                Err(Error::new("the disk is full; free some space and build again").at(self.folder.display()))
            }
            Ok(output) => Ok(Finished::Exited(status, output)),
            Err(_) => Ok(Finished::TimedOut(limit)),
        }
    }

    /// A linker's reasons are not always passed on, and by now its half-written library is gone.
    fn is_disk_full(&self, output: &str, child: u32) -> bool {
        let path = self.path(&format!("room{child}"));
        let written = fs::write(&path, vec![1; MIN_FREE_BYTES]);
        let _ = fs::remove_file(path);
        output.contains("No space left on device")
            || written.is_err_and(|cause| matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
    }
}

impl Drop for WorkDir {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        if let Some(Ok(janitor)) = self.janitor.get_mut() {
            let _ = janitor.wait();
        }
    }
}

/// The janitor's life.
pub(crate) fn clean_up_after_parent(folder: &Path) -> ! {
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    #[cfg(unix)]
    // SAFETY: neither call touches memory. The group is the one that this process leads.
    unsafe {
        libc::signal(libc::SIGTERM, libc::SIG_IGN);
        libc::killpg(libc::getpid(), libc::SIGTERM);
    }
    // A compiler that is still dying may add a file.
    for _ in 0..REMOVAL_ATTEMPTS {
        if fs::remove_dir_all(folder).is_ok() || !folder.exists() {
            break;
        }
        thread::sleep(Duration::from_millis(20));
    }
    std::process::exit(0)
}

/// Ends this process when its parent ends. A Cargo that is killed on its own leaves its build scripts running.
pub fn exit_with_parent() {
    #[cfg(unix)]
    {
        use std::os::unix::process::parent_id;
        let parent = parent_id();
        thread::spawn(move || {
            while parent_id() == parent {
                thread::sleep(Duration::from_millis(200));
            }
            std::process::exit(1)
        });
    }
}

#[test]
#[cfg(unix)]
fn a_child_that_reads_its_input_finds_the_end() {
    let work_dir = WorkDir::new(std::env::temp_dir().join(format!("autotune-work-dir-{}", std::process::id())));
    let finished = work_dir.run(Command::new("cat"), Some(Duration::from_secs(60))).unwrap();
    assert!(matches!(finished, Finished::Exited(status, _) if status.success()));
}
