//! Calls rustc to make libraries for measuring.
//!
//! The engine is unoptimised, so trials link their own optimised copy of `tune-runtime`, which all packages share in
//! `target/autotune-runtime`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tune_core::{Error, Failure, Result, digest};
use tune_runner::{Finished, WorkDir};

use crate::builder::{Compile, compiled};

/// How much of a compiler's output is kept.
const MAX_OUTPUT: usize = 2000;

#[derive(Clone, Debug)]
pub struct Toolchain {
    pub rustc: PathBuf,
    /// Those of the build's own flags that bear on speed or on linking.
    pub flags: Vec<String>,
}

impl Toolchain {
    fn foreign_target(&self) -> Option<&str> {
        self.flags.iter().find_map(|flag| flag.strip_prefix("--target="))
    }

    /// Stripping misaligns a library's string pool for Apple's targets, and macOS 27 refuses to load that.
    fn strip_argument(&self) -> &'static str {
        let is_apple = self.foreign_target().map_or(cfg!(target_vendor = "apple"), |triple| triple.contains("-apple-"));
        if is_apple { "-Cstrip=none" } else { "-Cstrip=symbols" }
    }
}

/// A toolchain with the runtime built.
pub struct Compiler<'a> {
    toolchain: &'a Toolchain,
    pub work_dir: &'a WorkDir,
    runtime: PathBuf,
}

impl<'a> Compiler<'a> {
    /// The optimised runtime is kept in `folder`, since it takes seconds to build.
    pub fn new(toolchain: &'a Toolchain, work_dir: &'a WorkDir, folder: &Path) -> Result<Self> {
        Self::with_runtime(toolchain, work_dir, folder, false)
    }

    /// One whose harnesses can also measure on a GPU.
    pub fn for_gpu(toolchain: &'a Toolchain, work_dir: &'a WorkDir, folder: &Path) -> Result<Self> {
        Self::with_runtime(toolchain, work_dir, folder, true)
    }

    fn with_runtime(toolchain: &'a Toolchain, work_dir: &'a WorkDir, folder: &Path, has_gpu: bool) -> Result<Self> {
        work_dir.open()?;
        let version = Command::new(&toolchain.rustc).arg("-vV").output().map_err(Error::io("run", &toolchain.rustc))?;
        let sources: String = runtime_files(has_gpu).map(|(_, text)| *text).collect();
        let identity = digest(&format!("{:?}{:?}{sources}", version.stdout, toolchain.flags));
        let runtime = folder.join(format!("libtune_runtime-{identity}.rlib"));
        let compiler = Self { toolchain, work_dir, runtime };
        // Packages that share the folder wait for the first to build it. Where locks fail, each builds its own.
        let lock = folder.join("runtime.lock");
        let turn = fs::create_dir_all(folder).and_then(|()| File::create(&lock)).map_err(Error::io("create", &lock))?;
        let _ = turn.lock();
        if !compiler.runtime.exists() {
            compiler.build_runtime(has_gpu)?;
        }
        Ok(compiler)
    }

    fn build_runtime(&self, has_gpu: bool) -> Result<()> {
        let (sources, built) = (self.work_dir.path("runtime"), self.work_dir.path("libtune_runtime.rlib"));
        for (name, text) in runtime_files(has_gpu) {
            let path = sources.join(name);
            let folder = path.parent().unwrap_or(&sources);
            fs::create_dir_all(folder).and_then(|()| fs::write(&path, text)).map_err(Error::io("write", &path))?;
        }
        let mut command = self.command(&sources.join("lib.rs"), &built);
        command.args(["--crate-name=tune_runtime", "--crate-type=rlib", "--edition=2024", "-Ccodegen-units=4"]);
        command.args(["--cfg", "feature=\"std\"", "--cfg", "feature=\"trial\""]);
        command.args(has_gpu.then_some("--cfg=feature=\"gpu\""));
        self.finish(command, None)?.map_err(|failure| self.unfit("build the runtime", &failure))?;
        // Every variant would fail for want of a linker, and none is to blame.
        if self.toolchain.foreign_target().is_some() {
            let mut command = self.command(&self.work_dir.path("empty.rs"), &self.work_dir.path("empty"));
            fs::write(self.work_dir.path("empty.rs"), "").map_err(Error::io("write", &sources))?;
            command.arg("--crate-type=cdylib");
            self.finish(command, None)?.map_err(|failure| self.unfit("link a library", &failure))?;
        }
        // The work folder may be on another disk, and no package may see half a file.
        let copy = self.runtime.with_extension(std::process::id().to_string());
        let moved = fs::copy(&built, &copy).and_then(|_| fs::rename(&copy, &self.runtime));
        moved.map_err(Error::io("write", &self.runtime))
    }

    fn unfit(&self, action: &str, failure: &Failure) -> Error {
        let remedy = |target: &str| {
            format!(
                " for the workers' target; run `rustup target add {target}`, and name a linker for it in \
                 `.cargo/config.toml` under `[target.{target}]`"
            )
        };
        let remedy = self.toolchain.foreign_target().map(remedy).unwrap_or_default();
        Error::new(format!("cannot {action}{remedy}: {}", failure.message))
    }

    /// Builds `source` into a library that can be loaded.
    pub fn library(&self, source: &str, timeout: Option<Duration>) -> Result<Result<PathBuf, Failure>> {
        let name = self.new_name();
        let input = self.work_dir.path(&format!("{name}.rs"));
        let output = input.with_extension(std::env::consts::DLL_EXTENSION);
        fs::write(&input, source).map_err(Error::io("write", &input))?;
        let mut command = self.command(&input, &output);
        command.args(["--crate-type=cdylib", "--edition=2021", "-Ccodegen-units=1", self.strip_argument()]);
        command.arg(self.runtime_argument());
        Ok(self.finish(command, timeout)?.map(|()| output))
    }

    pub(crate) fn new_name(&self) -> String {
        // Several compilers may use one work folder in turn.
        static MADE: AtomicUsize = AtomicUsize::new(0);
        format!("trial{}", MADE.fetch_add(1, Relaxed))
    }

    pub(crate) fn strip_argument(&self) -> &'static str {
        self.toolchain.strip_argument()
    }

    pub(crate) fn runtime_argument(&self) -> std::ffi::OsString {
        let mut argument = std::ffi::OsString::from("--extern=tune_runtime=");
        argument.push(&self.runtime);
        argument
    }

    fn command(&self, input: &Path, output: &Path) -> Command {
        let mut command = Command::new(&self.toolchain.rustc);
        command.arg(input).arg("-o").arg(output).args(&self.toolchain.flags);
        command.args([
            "-Copt-level=3",
            "-Cpanic=abort",
            "-Cembed-bitcode=no",
            "--cap-lints=allow",
            "--error-format=short",
        ]);
        command
    }

    pub(crate) fn finish(&self, mut command: Command, timeout: Option<Duration>) -> Result<Result<(), Failure>> {
        // The tuner counts its own jobs.
        command.env_remove("CARGO_MAKEFLAGS").env_remove("MAKEFLAGS").env("TMPDIR", self.work_dir.path(""));
        let mut finished = self.work_dir.run(command, timeout)?;
        if let Finished::Exited(_, output) = &mut finished {
            *output = output.replace(&*self.work_dir.path("").to_string_lossy(), "");
        }
        Ok(compiled("rustc", finished, MAX_OUTPUT))
    }
}

fn runtime_files(has_gpu: bool) -> impl Iterator<Item = &'static (&'static str, &'static str)> {
    use tune_runtime::source::{FILES, GPU_FILES};
    FILES.iter().chain(GPU_FILES.iter().filter(move |_| has_gpu))
}

impl Compile for Compiler<'_> {
    fn library(&self, source: &str, timeout: Option<Duration>) -> Result<Result<PathBuf, Failure>> {
        self.library(source, timeout)
    }
}

#[test]
fn libraries_for_apple_targets_are_not_stripped() {
    let strip =
        |triple| Toolchain { rustc: "rustc".into(), flags: vec![format!("--target={triple}")] }.strip_argument();
    assert_eq!(["aarch64-apple-darwin", "aarch64-unknown-linux-gnu"].map(strip), ["-Cstrip=none", "-Cstrip=symbols"]);
}
