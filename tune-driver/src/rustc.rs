//! Calls rustc to make libraries for measuring. For Cargo's `runner`, it links each into a program.
//!
//! The engine is unoptimised, so trials link their own optimised copy of `tune-runtime`, which all packages share in
//! `target/autotune-runtime`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tune_core::{Error, Failure, Result, digest};
use tune_runner::{Finished, WorkDir};

use crate::builder::{Compile, compiled};
use crate::trial_program::{HarnessCrate, main_source};

/// How much of a compiler's output is kept.
const MAX_OUTPUT: usize = 2000;
pub const DYNAMIC_C_RUNTIME: &str = "-Ctarget-feature=-crt-static";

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

    fn program_extension(&self) -> &'static str {
        match self.foreign_target().unwrap_or_default() {
            triple if triple.starts_with("wasm") => "wasm",
            triple if triple.contains("windows") => "exe",
            _ => "",
        }
    }

    fn is_for_apple(&self) -> bool {
        self.foreign_target().map_or(cfg!(target_vendor = "apple"), |triple| triple.contains("-apple-"))
    }

    /// Stripping misaligns a library's string pool for Apple's targets, and macOS 27 refuses to load that.
    fn strip_argument(&self) -> &'static str {
        if self.is_for_apple() { "-Cstrip=none" } else { "-Cstrip=symbols" }
    }
}

/// A toolchain with the runtime built.
pub struct Compiler<'a> {
    toolchain: &'a Toolchain,
    pub work_dir: &'a WorkDir,
    runtime: PathBuf,
    /// Whether each library is linked into a program, for Cargo's `runner`.
    pub(crate) makes_programs: bool,
    /// That of each program.
    pub(crate) harnesses: Mutex<BTreeMap<PathBuf, HarnessCrate>>,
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

    pub(crate) fn for_programs(toolchain: &'a Toolchain, work_dir: &'a WorkDir, folder: &Path) -> Result<Self> {
        Ok(Self { makes_programs: true, ..Self::new(toolchain, work_dir, folder)? })
    }

    fn with_runtime(toolchain: &'a Toolchain, work_dir: &'a WorkDir, folder: &Path, has_gpu: bool) -> Result<Self> {
        work_dir.open()?;
        let version = Command::new(&toolchain.rustc).arg("-vV").output().map_err(Error::io("run", &toolchain.rustc))?;
        let sources: String = runtime_files(has_gpu).map(|(_, text)| *text).collect();
        let identity = digest(&format!("{:?}{:?}{sources}", version.stdout, toolchain.flags));
        let runtime = folder.join(format!("libtune_runtime-{identity}.rlib"));
        let compiler = Self { toolchain, work_dir, runtime, makes_programs: false, harnesses: Mutex::default() };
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
                " for `{target}`; run `rustup target add {target}`, and name a linker for it in \
                 `.cargo/config.toml` under `[target.{target}]`"
            )
        };
        let remedy = self.toolchain.foreign_target().map(remedy).unwrap_or_default();
        Error::new(format!("cannot {action}{remedy}: {}", failure.message))
    }

    /// Builds `source` into a library that can be loaded, or into a program if it exports a harness.
    pub fn library(&self, source: &str, timeout: Option<Duration>) -> Result<Result<PathBuf, Failure>> {
        match self.compile(source, timeout)? {
            Ok(library) if self.makes_programs => {
                self.link(HarnessCrate { library, has_variants: false, search: Vec::new() }, None, timeout)
            }
            library => Ok(library),
        }
    }

    /// One whose harness answers `ok` to everything.
    pub(crate) fn least_library(&self) -> Result<PathBuf> {
        let source = r#"#[unsafe(no_mangle)]
            extern "C" fn serve(_: *const u8, length: &mut usize, _: usize) -> *const u8 {
                *length = 3;
                b"ok ".as_ptr()
            }"#;
        self.library(source, None)?.map_err(|failure| self.unfit("link a trial", &failure))
    }

    pub(crate) fn compile(&self, source: &str, timeout: Option<Duration>) -> Result<Result<PathBuf, Failure>> {
        let name = self.new_name();
        let input = self.work_dir.path(&format!("{name}.rs"));
        let (crate_type, output) = self.output(&self.work_dir.path(""), &name);
        fs::write(&input, source).map_err(Error::io("write", &input))?;
        let mut command = self.command(&input, &output);
        command.args([crate_type, "--edition=2021", "-Ccodegen-units=1", self.strip_argument()]);
        command.arg(self.runtime_argument());
        Ok(self.finish(command, timeout)?.map(|()| output))
    }

    /// Builds `source`, which must compile, into an object file.
    pub(crate) fn object(&self, source: &str) -> Result<PathBuf> {
        let input = self.work_dir.path(&format!("{}.rs", self.new_name()));
        let output = input.with_extension("o");
        fs::write(&input, source).map_err(Error::io("write", &input))?;
        let mut command = self.command(&input, &output);
        command.args(["--crate-type=rlib", "--emit=obj", "--edition=2021", "-Ccodegen-units=1"]);
        self.finish(command, None)?.map_err(|failure| self.unfit("build an object", &failure))?;
        Ok(output)
    }

    /// The argument that chooses a library's type, and its file.
    pub(crate) fn output(&self, folder: &Path, name: &str) -> (&'static str, PathBuf) {
        match self.makes_programs {
            true => ("--crate-type=rlib", folder.join(format!("lib{name}.rlib"))),
            false => ("--crate-type=cdylib", folder.join(name).with_extension(std::env::consts::DLL_EXTENSION)),
        }
    }

    /// The program with `harness`, and with any `variants` of its loop kernel.
    pub(crate) fn link(
        &self,
        harness: HarnessCrate,
        variants: Option<&Path>,
        timeout: Option<Duration>,
    ) -> Result<Result<PathBuf, Failure>> {
        let input = self.work_dir.path(&format!("{}.rs", self.new_name()));
        let output = input.with_extension(self.toolchain.program_extension());
        fs::write(&input, main_source(&harness, variants.is_some())).map_err(Error::io("write", &input))?;
        let mut command = self.command(&input, &output);
        command.args(["--edition=2021", self.strip_argument()]).arg(self.runtime_argument()).args(&harness.search);
        command.arg(format!("--extern=harness={}", harness.library.display()));
        command.args(variants.map(|library| format!("--extern=variants={}", library.display())));
        let linked = self.finish(command, timeout)?;
        self.harnesses.lock().expect("linking does not panic").insert(output.clone(), harness);
        Ok(linked.map(|()| output))
    }

    pub(crate) fn new_name(&self) -> String {
        // Several compilers may use one work folder in turn.
        static MADE: AtomicUsize = AtomicUsize::new(0);
        format!("trial{}", MADE.fetch_add(1, Relaxed))
    }

    pub(crate) fn is_for_apple(&self) -> bool {
        self.toolchain.is_for_apple()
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
        // A program keeps the static C runtime that its target may have, and that a library cannot.
        let flags = self.toolchain.flags.iter().filter(|flag| !self.makes_programs || *flag != DYNAMIC_C_RUNTIME);
        command.arg(input).arg("-o").arg(output).args(flags);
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

/// Builds the variants of the loop kernel that has this `harness`, which a program must have in it too.
#[derive(Clone, Copy)]
pub(crate) struct VariantCompiler<'a> {
    pub compiler: &'a Compiler<'a>,
    pub harness: &'a Path,
}

impl Compile for VariantCompiler<'_> {
    fn library(&self, source: &str, timeout: Option<Duration>) -> Result<Result<PathBuf, Failure>> {
        let harness = self.compiler.harnesses.lock().expect("linking does not panic").get(self.harness).cloned();
        match (self.compiler.compile(source, timeout)?, harness) {
            (Ok(variants), Some(harness)) => self.compiler.link(harness, Some(&variants), timeout),
            (library, _) => Ok(library),
        }
    }
}

#[test]
fn libraries_for_apple_targets_are_not_stripped() {
    let strip =
        |triple| Toolchain { rustc: "rustc".into(), flags: vec![format!("--target={triple}")] }.strip_argument();
    assert_eq!(["aarch64-apple-darwin", "aarch64-unknown-linux-gnu"].map(strip), ["-Cstrip=none", "-Cstrip=symbols"]);
}
