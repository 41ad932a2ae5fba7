//! Calls NVRTC in child processes, which run side by side and can be stopped.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tune_core::{Error, Failure, Result, digest};
use tune_runner::{WorkDir, roles};
use tune_runtime::cuda::nvrtc::{self, Compiled, Output};

use crate::Settings;
use crate::builder::compiled;

/// The variable that holds the path of the compiler's order.
const COMPILER: &str = "__AUTOTUNE_NVRTC";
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
struct Order {
    unit: Unit,
    is_cubin: bool,
    capability: u32,
}

tune_runner::before_main!(COMPILE = compile_if_ordered);

/// The compiler's life, if this process is one.
extern "C" fn compile_if_ordered() {
    let Some(path) = std::env::var_os(COMPILER) else { return };
    let result = obey(path.as_ref()).inspect_err(|error| eprintln!("{error}"));
    std::process::exit(result.is_err().into())
}

/// Replaces the order in the file by the symbol, a zero and the image.
fn obey(path: &Path) -> std::result::Result<(), Box<dyn std::error::Error>> {
    let Order { unit, is_cubin, capability } = serde_json::from_slice(&fs::read(path)?)?;
    let files: Vec<_> = unit.files.iter().map(|(name, text)| (&**name, &**text)).collect();
    let options: Vec<_> = unit.options.iter().map(String::as_str).collect();
    let output = if is_cubin { Output::Cubin(capability) } else { Output::Ptx(capability) };
    let compiled = nvrtc::compile(&nvrtc::Unit { files: &files, options: &options, function: &unit.function }, output)?;
    Ok(fs::write(path, [compiled.symbol.as_bytes(), &compiled.image].join(&0))?)
}

pub(super) type Outcome = std::result::Result<Compiled, Failure>;

pub(super) struct Nvrtc<'a> {
    work_dir: &'a WorkDir,
    /// Keeps what was compiled, under a digest of its order.
    pub folder: PathBuf,
    timeout: Duration,
    pub jobs: usize,
}

impl<'a> Nvrtc<'a> {
    pub fn new(work_dir: &'a WorkDir, folder: PathBuf, settings: &Settings) -> Self {
        let jobs = settings.jobs.unwrap_or_else(tune_runner::cores);
        Self { work_dir, folder, timeout: settings.build_timeout, jobs }
    }

    pub fn compile(&self, orders: &[(&Unit, Output)]) -> Result<Vec<Outcome>> {
        self.work_dir.open()?;
        fs::create_dir_all(&self.folder).map_err(Error::io("create", &self.folder))?;
        let open = Mutex::new(orders.iter().enumerate());
        let next = || open.lock().expect("taking one does not panic").next();
        let work = || Vec::from_iter(std::iter::from_fn(next).map(|(at, order)| (at, self.compile_one(at, *order))));
        let mut results: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..self.jobs.min(orders.len())).map(|_| scope.spawn(work)).collect();
            threads.into_iter().flat_map(|thread| thread.join().expect("compiling does not panic")).collect()
        });
        results.sort_by_key(|(at, _)| *at);
        results.into_iter().map(|(_, result)| result).collect()
    }

    fn compile_one(&self, number: usize, (unit, output): (&Unit, Output)) -> Result<Outcome> {
        let (Output::Cubin(capability) | Output::Ptx(capability)) = output;
        let order = Order { unit: unit.clone(), is_cubin: output == Output::Cubin(capability), capability };
        let order = serde_json::to_string(&order).map_err(Error::new)?;
        let (draft, kept) = (self.folder.join(format!("draft{number}")), self.folder.join(digest(&order)));
        if !kept.exists() {
            fs::write(&draft, order).map_err(Error::io("write", &draft))?;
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

    fn run(&self, order: &Path) -> Result<Option<Failure>> {
        std::hint::black_box(&COMPILE);
        let mut command = Command::new(roles::executable()?);
        command.env(COMPILER, order);
        Ok(compiled("NVRTC", self.work_dir.run(command, Some(self.timeout))?, MAX_OUTPUT).err())
    }
}
