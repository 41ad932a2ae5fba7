//! Runs the rustc command that has loaded this macro once more, with probes in the kernels, for their LLVM IR.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, OnceLock};
use std::{env, fs};

use tune_core::{Error, Result, digest};
use tune_lift::{Arguments, CompileError, Compiled, compile_in_rounds};
use tune_loops::Isa;
use tune_syntax::PROBE_ERRORS;

/// The compilation of the crate.
pub struct Compilation {
    program: PathBuf,
    pub arguments: Arguments,
    /// For each [`Replay`], in their order.
    compiled: [OnceLock<Result<Compiled>>; 4],
    levels: OnceLock<Vec<Isa>>,
}

/// One of the further compilations.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Replay {
    /// Whether kernels offer their regions.
    pub has_regions: bool,
    /// Whether it only confirms that the crate compiles to the same again.
    pub is_repeat: bool,
}

/// In a further compilation, whether kernels offer their regions, and the errors of its earlier rounds.
pub fn round() -> Option<(bool, Vec<CompileError>)> {
    serde_json::from_str(&fs::read_to_string(env::var_os(PROBE_ERRORS)?).ok()?).ok()
}

/// Whether the tuner compiles the crate for a few loop kernels, and all others are to stay as written.
pub fn is_for_tuner() -> bool {
    env::var_os(PROBE_ERRORS).is_some_and(|file| file.is_empty())
}

impl Compilation {
    /// `None` where no code is made, as in an editor, in clippy, in rustdoc and in `cargo check`.
    pub fn current() -> Option<&'static Self> {
        static CURRENT: LazyLock<Option<Compilation>> = LazyLock::new(Compilation::read);
        CURRENT.as_ref()
    }

    fn read() -> Option<Self> {
        let program =
            env::current_exe().ok().filter(|program| program.file_stem().is_some_and(|name| name == "rustc"))?;
        let mut words = Vec::new();
        for word in env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()) {
            match word.strip_prefix('@') {
                Some(file) => words.extend(fs::read_to_string(file).ok()?.lines().map(str::to_owned)),
                None => words.push(word),
            }
        }
        let arguments = Arguments::new(words);
        arguments.makes_code().then(|| Self {
            program,
            arguments,
            compiled: Default::default(),
            levels: OnceLock::new(),
        })
    }

    /// Cargo silences the warnings of a package that it fetched.
    pub fn is_quiet(&self) -> bool {
        self.arguments.values("--cap-lints").any(|level| level == "allow")
    }

    /// A folder of this crate's own, beside its output.
    pub fn folder(&self) -> PathBuf {
        let value = |name| self.arguments.values(name).last();
        let beside =
            value("--out-dir").map(PathBuf::from).or_else(|| Some(PathBuf::from(value("-o")?).parent()?.to_owned()));
        beside.unwrap_or_default().join(format!("autotune{}", value("-Cextra-filename").unwrap_or_default()))
    }

    /// It changes whenever a dependency is compiled again, as `autotune` is after this macro.
    pub fn dependencies(&self) -> String {
        let files = self.arguments.values("--extern").filter_map(|entry| Some(entry.split_once('=')?.1));
        digest(&format!(
            "{:?}",
            Vec::from_iter(files.map(|file| fs::metadata(file).and_then(|file| file.modified()).ok()))
        ))
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        // This process waits meanwhile, so the other one needs no slot of its own.
        command.env_remove("CARGO_MAKEFLAGS").env_remove("MAKEFLAGS").stdin(Stdio::null());
        command
    }

    /// Those that the target's CPUs may have.
    pub fn levels(&self) -> &[Isa] {
        self.levels.get_or_init(|| {
            let options = ["--target", "-Ctarget-cpu", "-Ctarget-feature"];
            let words = options
                .into_iter()
                .flat_map(|name| self.arguments.values(name).map(move |value| format!("{name}={value}")));
            let printed = self.command().arg("--print=cfg").args(words).output().map(|output| output.stdout);
            let printed = String::from_utf8_lossy(&printed.unwrap_or_default()).replace('"', "");
            let values = |name: &'static str| printed.lines().filter_map(move |line| line.strip_prefix(name));
            Isa::levels(values("target_arch=").next().unwrap_or_default(), &Vec::from_iter(values("target_feature=")))
        })
    }

    /// Whether it may call procedural macros other than this one. Those need not expand alike each time.
    pub fn has_other_crates(&self) -> bool {
        let files =
            self.arguments.values("--extern").filter_map(|entry| Path::new(entry.split_once('=')?.1).file_name());
        files.map(|name| name.to_string_lossy()).any(|name| !name.starts_with("libautotune-"))
    }

    pub fn compiled(&self, Replay { has_regions, is_repeat }: Replay) -> Result<&Compiled> {
        let kept = &self.compiled[usize::from(has_regions) + 2 * usize::from(is_repeat)];
        kept.get_or_init(|| self.compile(has_regions)).as_ref().map_err(Error::clone)
    }

    fn compile(&self, has_regions: bool) -> Result<Compiled> {
        if self.arguments.0.is_empty() {
            return Err(Error::new(
                "this rustc does not show its command line to macros; use one that is linked with glibc",
            ));
        }
        if self.arguments.0.iter().any(|word| word.contains("randomize-layout")) {
            return Err(Error::new("`-Zrandomize-layout` gives each compilation other layouts; build without it"));
        }
        let folder = self.folder().join(std::process::id().to_string());
        fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
        let (output, list) = (folder.join("probes.ll"), folder.join("errors.json"));
        let compiled = compile_in_rounds(|errors, options| {
            fs::write(&list, serde_json::to_string(&(has_regions, errors)).map_err(Error::new)?)
                .map_err(Error::io("write", &list))?;
            let finished = self
                .command()
                .args(self.arguments.clone().for_lifting(&output))
                .args(options)
                .env(PROBE_ERRORS, &list)
                .output();
            match finished.map_err(Error::io("run", &self.program))? {
                finished if finished.status.success() => {
                    fs::read_to_string(&output).map(Ok).map_err(Error::io("read", &output))
                }
                finished => Ok(Err(String::from_utf8_lossy(&finished.stderr).into_owned())),
            }
        });
        let _ = fs::remove_dir_all(&folder);
        compiled
    }
}
