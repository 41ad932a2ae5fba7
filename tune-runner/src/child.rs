//! The measuring process, and the handle through which the tuner talks to it, a line of JSON each way.

use std::collections::HashMap;
use std::ffi::c_void;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use libloading::Library;
use tune_core::{Error, Failure, FailureClass, OWN_HARNESS, Result};

use crate::preemption::delay_of;
use crate::{Artifact, Harness, Seconds, WorkDir, roles};

/// Starts a reply, to tell it from whatever a variant prints.
const MARK: &str = "@autotune ";
/// How much of that printing is kept.
const MAX_OUTPUT: usize = 2000;
/// A longer line is taken in pieces, lest it fill the memory.
const MAX_LINE_BYTES: u64 = 1 << 20;

/// The harness's one export: see `tune_runtime::trial::serve`.
type Serve = unsafe extern "C" fn(*const u8, &mut usize, *const c_void) -> *const u8;

/// The measuring process's life. It ends as soon as its input closes, even while a variant hangs.
pub(crate) fn serve(harness: &Path) -> ! {
    #[cfg(unix)]
    // SAFETY: the limit is read during the call only.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        io::stdin().lines().map_while(io::Result::ok).for_each(|line| drop(sender.send(line)));
        std::process::exit(0)
    });
    // Libraries stay loaded, since they may have threads and thread-local memory.
    let mut libraries = HashMap::new();
    for line in requests {
        let (reply, delay) = delay_of(|| answer(&line, harness, &mut libraries));
        let reply = reply.map_err(|error| {
            // The loader's own words are the source.
            error.source().map_or_else(|| error.to_string(), ToString::to_string)
        });
        println!("\n{MARK}{}", serde_json::json!((reply, delay)));
    }
    std::process::exit(0)
}

fn answer(
    line: &str,
    harness: &Path,
    libraries: &mut HashMap<PathBuf, Library>,
) -> Result<String, Box<dyn std::error::Error>> {
    let (request, artifact): (String, Artifact) = serde_json::from_str(line)?;
    let (request, artifact) = match artifact.gpu_file() {
        Some(file) => (format!("with {}\n{request}", file.display()), Artifact::Original),
        None => (request, artifact),
    };
    let mut find = |path: &Path, symbol: &str| -> Result<*const c_void, libloading::Error> {
        // SAFETY: the tuner built this library. If it misbehaves, only this process is lost.
        unsafe {
            if !libraries.contains_key(path) {
                libraries.insert(path.to_owned(), Library::new(path)?);
            }
            Ok(*libraries[path].get(symbol.as_bytes())?)
        }
    };
    let (entry, library) = match &artifact {
        Artifact::Original => (std::ptr::null(), harness),
        Artifact::Variant { library, symbol } => (find(library, symbol)?, &**library),
    };
    let serve = find(library, OWN_HARNESS).or_else(|_| find(harness, "serve"))?;
    let mut length = request.len();
    // SAFETY: `serve` has this type, and returns `length` bytes that last until the next call.
    let reply = unsafe {
        let serve = std::mem::transmute::<*const c_void, Serve>(serve);
        let start = serve(request.as_ptr(), &mut length, entry);
        std::slice::from_raw_parts(start, length)
    };
    Ok(String::from_utf8_lossy(reply).into_owned())
}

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
    /// A GPU's driver maps far more memory than it uses.
    is_unlimited: bool,
}

impl<'a> Measurer<'a> {
    pub fn start(ChildContext { work_dir, watch }: ChildContext<'a>, harness: &Harness) -> Result<Self> {
        let mut command = work_dir.command_for(roles::MEASURER, &harness.library)?;
        command.env("RUST_BACKTRACE", "0").envs(harness.threads.map(|count| ("RAYON_NUM_THREADS", count.to_string())));
        command.envs(harness.device.map(|index| (tune_runtime::DEVICE_VARIABLE, index.to_string())));
        if let Some(folder) = &harness.folder {
            command.current_dir(folder);
        }
        let ((process, output), (sender, lines)) = (work_dir.spawn(command)?, mpsc::sync_channel(64));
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
            is_unlimited: harness.device.is_some(),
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
        if self.is_unlimited {
            return;
        }
        #[cfg(target_os = "linux")]
        // SAFETY: the limit is read during the call only, and the process is this one's child.
        unsafe {
            let limit = libc::rlimit { rlim_cur: _bytes as _, rlim_max: _bytes as _ };
            libc::prlimit(self.process.id() as _, libc::RLIMIT_DATA, &limit, std::ptr::null_mut());
        }
    }

    /// The text after `ok`. After a crash or a timeout this process is of no further use.
    pub fn ask(&mut self, request: &str, artifact: &Artifact, limit: Duration) -> Result<Result<String, Failure>> {
        let line = serde_json::to_string(&(request, artifact)).map_err(Error::new)? + "\n";
        (self.watch)(artifact);
        // If it has died, its output says why.
        let _ = self.process.stdin.as_mut().map(|input| input.write_all(line.as_bytes()));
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
            if let Some(reply) = line.strip_prefix(MARK) {
                self.has_printed = !printed.is_empty();
                return self.read_reply(reply, &printed);
            }
            if !line.is_empty() && !line.starts_with("note:") && printed.len() < MAX_OUTPUT {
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
        let _ = self.process.kill();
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
}
