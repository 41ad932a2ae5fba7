//! The handle through which the tuner talks to a measuring process.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use tune_core::{Error, Failure, FailureClass, Result};
use tune_runtime::protocol::{KEPT, REPLY};

use crate::{Artifact, Harness, Seconds, WorkDir, roles};

/// How much of what a variant prints is kept.
const MAX_OUTPUT: usize = 2000;
/// A longer line is taken in pieces, lest it fill the memory.
const MAX_LINE_BYTES: u64 = 1 << 20;
/// Enough for a race in which each entrant has a program of its own.
const MAX_PROCESSES: usize = 14;

pub(crate) struct Measurer<'a> {
    watch: &'a Watch<'a>,
    process: Child,
    lines: Receiver<String>,
    /// Whether the last request did.
    pub has_printed: bool,
    /// The fraction by which other programs made the last request longer.
    pub delay: f64,
    /// Makes printing a failure.
    pub must_be_silent: bool,
    /// A GPU's driver maps far more memory than it uses, and so does an emulator.
    is_unlimited: bool,
    /// Only a program has one. It ends all that the program's runner has started.
    own_group: Option<WorkDir>,
    /// The lines that give another program the expected results which this one has printed.
    pub kept: String,
}

impl<'a> Measurer<'a> {
    /// One that runs the harness alone.
    pub fn start(context: ChildContext<'a>, harness: &Harness) -> Result<Self> {
        Self::start_for(context, harness, &Artifact::Original)
    }

    pub fn start_for(context: ChildContext<'a>, harness: &Harness, artifact: &Artifact) -> Result<Self> {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let ChildContext { work_dir, watch, target_runner } = context;
        let (mut command, own_group) = match target_runner.and_then(<[_]>::split_first) {
            Some((runner, arguments)) => {
                let mut command = Command::new(runner);
                command.args(arguments).arg(context.process_for(harness, artifact));
                (command, Some(WorkDir::new(work_dir.path(&format!("runner{}", STARTED.fetch_add(1, Relaxed))))))
            }
            None => (work_dir.command_for(roles::MEASURER, &harness.library)?, None),
        };
        command.env("RUST_BACKTRACE", "0").envs(harness.threads.map(|count| ("RAYON_NUM_THREADS", count.to_string())));
        command.envs(harness.device.map(|index| (tune_runtime::DEVICE_VARIABLE, index.to_string())));
        if let Some(folder) = &harness.folder {
            command.current_dir(folder);
        }
        let ((process, output), (sender, lines)) =
            (own_group.as_ref().unwrap_or(work_dir).spawn(command)?, mpsc::sync_channel(64));
        thread::spawn(move || {
            let (mut output, mut line) = (BufReader::new(output), Vec::new());
            while output.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|count| count > 0)
                && sender.send(String::from_utf8_lossy(line.trim_ascii_end()).into_owned()).is_ok()
            {
                line.clear();
            }
        });
        Ok(Self {
            watch,
            process,
            lines,
            has_printed: false,
            delay: 0.0,
            must_be_silent: false,
            is_unlimited: harness.device.is_some() || own_group.is_some(),
            own_group,
            kept: String::new(),
        })
    }

    /// The most bytes that it has had in memory, or zero where the system does not say.
    pub fn peak_memory(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap_or_default();
        let kibibytes = |field: &str| status.split_once(field)?.1.split_whitespace().next()?.parse::<u64>().ok();
        kibibytes("VmHWM:").max(kibibytes("VmData:")).unwrap_or(0) << 10
    }

    /// Makes allocation beyond `_bytes` fail. Only Linux has such a limit.
    pub fn limit_memory(&self, _bytes: u64) {
        if !self.is_unlimited {
            #[cfg(target_os = "linux")]
            // SAFETY: the limit is read during the call only, and the process is this one's child.
            unsafe {
                let limit = libc::rlimit { rlim_cur: _bytes as _, rlim_max: _bytes as _ };
                libc::prlimit(self.process.id() as _, libc::RLIMIT_DATA, &limit, std::ptr::null_mut());
            }
        }
    }

    /// The text after `ok`. After a crash or a timeout this process is of no further use.
    pub fn ask(&mut self, request: &str, artifact: &Artifact, limit: Duration) -> Result<Result<String, Failure>> {
        (self.watch)(artifact);
        let line = match self.own_group {
            Some(_) => format!("ask {} {}", artifact.number().unwrap_or("-"), request.replace('\n', "\t")),
            None => serde_json::to_string(&(request, artifact)).map_err(Error::new)?,
        };
        self.exchange(&line, limit)
    }

    pub fn send(&mut self, lines: &str) {
        // If it has died, its output says why.
        let _ = self.process.stdin.as_mut().map(|input| input.write_all(lines.as_bytes()));
    }

    /// Sends `line`, and waits for the reply.
    pub fn exchange(&mut self, line: &str, limit: Duration) -> Result<Result<String, Failure>> {
        self.send(&format!("{line}\n"));
        let (start, mut printed) = (Instant::now(), String::new());
        loop {
            let line = match self.lines.recv_timeout(limit.saturating_sub(start.elapsed())) {
                Ok(line) if start.elapsed() <= limit => line,
                Ok(_) | Err(RecvTimeoutError::Timeout) => {
                    let message = format!("it ran for more than {limit:.3?}; raise `run-timeout` to wait longer");
                    return Ok(Err(Failure::new(FailureClass::RunTimeout, message)));
                }
                Err(RecvTimeoutError::Disconnected) => {
                    let status = self.process.wait().map_err(Error::new)?;
                    return Ok(Err(Failure::new(FailureClass::Crash, format!("{printed}({status})"))));
                }
            };
            if let Some(reply) = line.strip_prefix(REPLY) {
                self.has_printed = !printed.is_empty();
                return self.read_reply(reply, &printed);
            }
            if let Some(digits) = line.strip_prefix(KEPT) {
                self.kept.extend(["kept ", digits, "\n"]);
            } else if !line.is_empty() && !line.starts_with("note:") && printed.len() < MAX_OUTPUT {
                printed.extend(line.chars().take(MAX_OUTPUT).chain([' ']));
            }
        }
    }

    /// `printed` is what came before the reply.
    fn read_reply(&mut self, json: &str, printed: &str) -> Result<Result<String, Failure>> {
        let reply: Result<String, String>;
        (reply, self.delay) = serde_json::from_str(json).map_err(Error::new)?;
        let reply = reply.map_err(|cause| Error::new(format!("cannot load a library for measuring: {cause}")))?;
        Ok(match reply.split_once(' ') {
            Some(("ok", _)) if self.must_be_silent && !printed.is_empty() => {
                let message = format!("it printed what the default does not: {}", printed.trim_end());
                Err(Failure::new(FailureClass::WrongAnswer, message))
            }
            Some(("ok", numbers)) => Ok(numbers.to_owned()),
            Some(("unfit", reason)) => Err(Failure::new(FailureClass::BuildError, reason)),
            Some(("unable", reason)) => {
                let remedy = "no variant is blamed, so free the GPU or mend its set-up, and tune again";
                return Err(Error::new(format!("the GPU cannot measure now: {reason}; {remedy}")));
            }
            Some(("crashed", reason)) => Err(Failure::new(FailureClass::Crash, reason)),
            _ => Err(Failure::new(FailureClass::WrongAnswer, reply.trim_start_matches("wrong "))),
        })
    }
}

/// The time that `reply` holds.
pub(crate) fn seconds(reply: Result<String, Failure>) -> Result<Seconds> {
    match reply {
        Ok(text) => text.parse().map(Ok).map_err(|_| Error::new(format!("the harness answered `{text}`"))),
        Err(failure) => Ok(Err(failure)),
    }
}

/// Whether the process that gave `reply` can be trusted with another variant.
///
/// Even a wrong answer may have come with stray writes, or have spoilt a static. A variant that a GPU refused never ran.
pub(crate) fn is_unspoilt(reply: &Result<String, Failure>) -> bool {
    reply.as_ref().err().is_none_or(|failure| failure.class == FailureClass::BuildError)
}

impl Drop for Measurer<'_> {
    fn drop(&mut self) {
        match &self.own_group {
            Some(group) => group.kill(&mut self.process),
            None => drop(self.process.kill()),
        }
        let _ = self.process.wait();
    }
}

/// Is told of each artifact just before it runs.
pub type Watch<'a> = dyn Fn(&Artifact) + 'a;

/// What measuring processes are started with.
#[derive(Clone, Copy)]
pub(crate) struct ChildContext<'a> {
    pub work_dir: &'a WorkDir,
    pub watch: &'a Watch<'a>,
    /// Cargo's `runner` with its arguments. With one, each library is a program that has the harness in it.
    pub target_runner: Option<&'a [String]>,
}

impl ChildContext<'_> {
    /// The result of `attempt`. Under a runner a crash counts only if it recurs, since a lost connection looks the same.
    pub fn confirmed(self, mut attempt: impl FnMut() -> Result<Seconds>) -> Result<Seconds> {
        match attempt()? {
            Err(Failure { class: FailureClass::Crash, .. }) if self.target_runner.is_some() => attempt(),
            result => Ok(result),
        }
    }

    /// The file that names the process in which `artifact` runs.
    pub fn process_for<'a>(&self, harness: &'a Harness, artifact: &'a Artifact) -> &'a Path {
        match artifact {
            Artifact::Variant { library, .. } if self.target_runner.is_some() => library,
            _ => &harness.library,
        }
    }
}

/// The processes of one case that are fit for more requests, the latest last. Without a `runner`, there is one at most.
pub(crate) struct Idle<T>(Vec<(PathBuf, T)>);

impl<T> Idle<T> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn take(&mut self, process: &Path) -> Option<T> {
        self.0.extract_if(.., |known| known.0 == process).next().map(|known| known.1)
    }

    pub fn put(&mut self, process: &Path, measurer: T) {
        self.0.push((process.to_owned(), measurer));
        self.0.drain(..self.0.len().saturating_sub(MAX_PROCESSES));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
