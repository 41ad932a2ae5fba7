//! A temporary folder and a family of child processes, both of which end with this process, however it ends.
//!
//! A janitor process holds the other end of a pipe. When the pipe closes, even through `kill -9`, it stops the other
//! children, which are in its process group, and removes the folder. On Windows, a job object stops them.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind, PipeReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use tune_core::{Error, Result};

#[cfg(windows)]
use crate::job_object::JobObject;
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
    janitor: OnceLock<Result<Janitor>>,
    /// Whether a child was killed, which leaves its own children running.
    has_strays: AtomicBool,
}

struct Janitor {
    process: Child,
    #[cfg(windows)]
    job: JobObject,
}

/// Puts the child into the process group that `leader` leads, or for 0 into a new one. Ctrl-C then passes it by.
fn set_group(command: &mut Command, _leader: u32) {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, _leader as i32);
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(
        command,
        windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP,
    );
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
        Self { folder, launcher, janitor: OnceLock::new(), has_strays: AtomicBool::new(false) }
    }

    /// The command that starts this executable in `role`.
    pub(crate) fn command_for(&self, role: &str, argument: impl AsRef<OsStr>) -> Result<Command> {
        let mut words = self.launcher.iter().map(PathBuf::from).chain([roles::executable()?]);
        let mut command = Command::new(words.next().expect("the executable is among them"));
        command.args(words).env(role, argument);
        Ok(command)
    }

    /// Makes the folder, without anything that a power cut left in it.
    pub fn open(&self) -> Result<()> {
        self.janitor().map(drop)
    }

    fn janitor(&self) -> Result<&Janitor> {
        let start = || {
            let _ = fs::remove_dir_all(&self.folder);
            fs::create_dir_all(&self.folder).map_err(Error::io("create", &self.folder))?;
            let mut command = self.command_for(roles::JANITOR, &self.folder)?;
            set_group(&mut command, 0);
            let started = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
            Ok(Janitor {
                process: started.map_err(Error::io("run", command.get_program().as_ref()))?,
                #[cfg(windows)]
                job: JobObject::new().map_err(|cause| Error::new(format!("cannot make a job object: {cause}")))?,
            })
        };
        self.janitor.get_or_init(start).as_ref().map_err(Error::clone)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Starts a child whose standard output and error both go to the returned pipe.
    pub fn spawn(&self, mut command: Command) -> Result<(Child, PipeReader)> {
        let janitor = self.janitor()?;
        set_group(&mut command, janitor.process.id());
        for name in SECRETS {
            command.env_remove(name);
        }
        let started = io::pipe().and_then(|(output, writer)| {
            Ok((command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer).spawn()?, output))
        });
        // That fails for a child that has ended already.
        #[cfg(windows)]
        let started = started.inspect(|(child, _)| drop(janitor.job.add(child)));
        started.map_err(Error::io("run", command.get_program().as_ref()))
    }

    /// Ends `child` now, and what it has started when this is dropped.
    pub(crate) fn kill(&self, child: &mut Child) {
        self.has_strays.store(true, Relaxed);
        let _ = child.kill();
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
        let output = printed.recv_timeout(limit).inspect_err(|_| self.kill(&mut child));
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
        let Some(Ok(mut janitor)) = self.janitor.take() else { return };
        #[cfg(windows)]
        {
            if !*self.has_strays.get_mut() {
                janitor.job.release();
            }
            drop(janitor.job);
        }
        // Waiting closes the pipe first.
        let _ = janitor.process.wait();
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

/// Ends this process when its parent ends. A Cargo that is killed on its own leaves its build scripts running, except
/// on Windows, where it has them in a job object.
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

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);
    const ROLE: &str = "WORK_DIR_TEST";

    fn work_dir(name: &str) -> WorkDir {
        WorkDir::new(std::env::temp_dir().join(format!("autotune-{name}-{}", std::process::id())))
    }

    /// This executable, which runs only [`a_helper`].
    fn helper(role: &str) -> Command {
        let mut command = Command::new(roles::executable().unwrap());
        command.args(["--exact", "work_dir::tests::a_helper", "--ignored", "--nocapture"]).env(ROLE, role);
        command
    }

    #[test]
    #[ignore = "the other tests run it"]
    fn a_helper() {
        match std::env::var(ROLE).unwrap_or_default().as_str() {
            "reader" => assert_eq!(io::copy(&mut io::stdin(), &mut io::sink()).unwrap(), 0),
            "parent" => drop(helper("sleeper").status()),
            "sleeper" => {
                println!("@");
                thread::sleep(2 * PATIENCE);
            }
            "owner" => {
                let work_dir = work_dir("owned");
                let (_child, mut output) = work_dir.spawn(helper("parent")).unwrap();
                await_sleeper(&mut output);
                println!("\n@{}", work_dir.folder.display());
                std::process::exit(0)
            }
            _ => {}
        }
    }

    fn await_sleeper(output: &mut PipeReader) {
        let mut byte = [0];
        while byte != *b"@" {
            output.read_exact(&mut byte).unwrap();
        }
    }

    #[test]
    fn a_child_that_reads_its_input_finds_the_end() {
        let finished = work_dir("reader").run(helper("reader"), Some(PATIENCE)).unwrap();
        assert!(matches!(finished, Finished::Exited(status, _) if status.success()));
    }

    #[test]
    fn the_children_of_a_killed_child_end_too() {
        let work_dir = work_dir("parent");
        let (mut child, mut output) = work_dir.spawn(helper("parent")).unwrap();
        await_sleeper(&mut output);
        work_dir.kill(&mut child);
        let start = Instant::now();
        drop(work_dir);
        // The pipe stays open while the sleeper lives.
        io::copy(&mut output, &mut io::sink()).unwrap();
        assert!(start.elapsed() < PATIENCE);
    }

    #[test]
    fn the_folder_goes_when_its_owner_ends_without_dropping_it() {
        let printed = String::from_utf8(helper("owner").output().unwrap().stdout).unwrap();
        let (folder, start) =
            (Path::new(printed.lines().find_map(|line| line.strip_prefix('@')).unwrap()), Instant::now());
        while folder.exists() {
            assert!(start.elapsed() < PATIENCE);
            thread::sleep(Duration::from_millis(10));
        }
    }
}
