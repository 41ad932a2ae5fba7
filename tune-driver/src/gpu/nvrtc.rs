//! Calls NVRTC in child processes, which run side by side and can be stopped.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tune_base::subcommand;
use tune_core::{Error, Failure, Result, digest};
use tune_runner::{WorkDir, roles};
use tune_runtime::cuda::nvrtc::{self, Compiled, Output};

use crate::builder::compiled;
use crate::{PlannedKernel, Settings, Tuner};

/// How much of the compiler's output is kept.
const MAX_OUTPUT: usize = 16_000;

/// All that one compilation reads. See [`nvrtc::Unit`].
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Unit {
    pub files: Vec<(String, String)>,
    pub options: Vec<String>,
    pub function: String,
}

#[derive(Serialize, Deserialize)]
struct CompileRequest {
    unit: Unit,
    is_cubin: bool,
    capability: u32,
}

/// The compiler's life. Its subcommand is followed by the path of its request.
pub fn run_nvrtc() -> ExitCode {
    let path = std::env::args_os().nth(2).unwrap_or_default();
    let Err(error) = obey(path.as_ref()) else { return ExitCode::SUCCESS };
    eprintln!("{error}");
    ExitCode::FAILURE
}

/// Replaces the request in the file by the symbol, a zero and the image.
fn obey(path: &Path) -> std::result::Result<(), Box<dyn std::error::Error>> {
    let CompileRequest { unit, is_cubin, capability } = serde_json::from_slice(&fs::read(path)?)?;
    let files: Vec<_> = unit.files.iter().map(|(name, text)| (&**name, &**text)).collect();
    let options: Vec<_> = unit.options.iter().map(String::as_str).collect();
    let output = if is_cubin { Output::Cubin(capability) } else { Output::Ptx(capability) };
    let compiled = nvrtc::compile(&nvrtc::Unit { files: &files, options: &options, function: &unit.function }, output)?;
    Ok(fs::write(path, [compiled.symbol.as_bytes(), &compiled.image].join(&0))?)
}

pub(super) type Outcome = std::result::Result<Compiled, Failure>;

pub(super) struct Nvrtc<'a> {
    work_dir: &'a WorkDir,
    /// Keeps what was compiled, under a digest of its request and NVRTC's version.
    pub folder: PathBuf,
    timeout: Duration,
    pub jobs: usize,
}

impl<'a> Nvrtc<'a> {
    pub fn new(work_dir: &'a WorkDir, folder: PathBuf, settings: &Settings) -> Self {
        let jobs = settings.jobs.unwrap_or_else(tune_runner::cores);
        Self { work_dir, folder, timeout: settings.build_timeout, jobs }
    }

    /// One that keeps what it compiles for later builds.
    pub fn for_baking(planned: &PlannedKernel, tuner: &Tuner<'a>) -> Self {
        Self::new(tuner.work_dir, tuner.plan.c_folder.join("cuda"), &planned.settings)
    }

    pub fn compile(&self, requests: &[(&Unit, Output)]) -> Result<Vec<Outcome>> {
        self.work_dir.open()?;
        fs::create_dir_all(&self.folder).map_err(Error::io("create", &self.folder))?;
        let open = Mutex::new(requests.iter().enumerate());
        let next = || open.lock().expect("taking one does not panic").next();
        let work =
            || Vec::from_iter(std::iter::from_fn(next).map(|(at, request)| (at, self.compile_one(at, *request))));
        let mut results: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..self.jobs.min(requests.len())).map(|_| scope.spawn(work)).collect();
            threads.into_iter().flat_map(|thread| thread.join().expect("compiling does not panic")).collect()
        });
        results.sort_by_key(|(at, _)| *at);
        results.into_iter().map(|(_, result)| result).collect()
    }

    fn compile_one(&self, number: usize, (unit, output): (&Unit, Output)) -> Result<Outcome> {
        let (Output::Cubin(capability) | Output::Ptx(capability)) = output;
        let request = CompileRequest { unit: unit.clone(), is_cubin: output == Output::Cubin(capability), capability };
        let request = serde_json::to_string(&request).map_err(Error::new)?;
        let key = digest(&format!("{:?} {request}", nvrtc::version().ok()));
        let (draft, kept) = (self.folder.join(format!("draft{number}")), self.folder.join(key));
        if !kept.exists() {
            fs::write(&draft, request).map_err(Error::io("write", &draft))?;
            if let Some(failure) = self.run(&draft)? {
                return Ok(Err(failure));
            }
            fs::rename(&draft, &kept).map_err(Error::io("write", &kept))?;
        }
        let bytes = fs::read(&kept).map_err(Error::io("read", &kept))?;
        let mut parts = bytes.splitn(2, |&byte| byte == 0);
        let symbol = String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned();
        Ok(Ok(Compiled { symbol, image: parts.next().unwrap_or_default().to_vec() }))
    }

    fn run(&self, request: &Path) -> Result<Option<Failure>> {
        let mut command = Command::new(roles::executable()?);
        command.arg(subcommand::NVRTC).arg(request);
        Ok(compiled("NVRTC", self.work_dir.run(command, Some(self.timeout))?, MAX_OUTPUT).err())
    }
}
