//! Runs the rustc command that has loaded the macro once more, with probes in the kernels, for their LLVM IR.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tune_base::wire::Wire;
use tune_base::{Arguments, Isa};
use tune_core::{Error, Result, digest};
use tune_lift::{Compiled, UNCHECKED, compile_in_rounds, lifting_arguments};
use tune_syntax::PROBE_ERRORS;
use tune_syntax::loops::Round;

/// The compilation of the crate.
pub struct Compilation {
    program: PathBuf,
    pub arguments: Arguments,
    /// For each [`Replay`], in their order.
    compiled: [OnceCell<Result<Compiled>>; 8],
    levels: OnceCell<Vec<Isa>>,
}

/// One of the further compilations.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Replay {
    /// Whether kernels offer their regions.
    pub has_regions: bool,
    /// Whether it only confirms that the crate compiles to the same again.
    pub is_repeat: bool,
    /// Whether it drops the profile's checks, for code whose integers always wrap.
    pub is_unchecked: bool,
}

impl Compilation {
    pub fn new(program: &str, arguments: &[String]) -> Self {
        let (compiled, levels) = Default::default();
        Self { program: program.into(), arguments: Arguments(arguments.to_vec()), compiled, levels }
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

    /// It changes whenever a dependency is compiled again.
    pub fn dependencies(&self) -> String {
        let files = self.arguments.values("--extern").filter_map(|entry| Some(entry.split_once('=')?.1));
        digest(&format!(
            "{:?}",
            Vec::from_iter(files.map(|file| fs::metadata(file).and_then(|file| file.modified()).ok()))
        ))
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        // The first rustc waits meanwhile, so the other one needs no slot of its own.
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

    /// Whether it may call procedural macros other than autotune's. Those need not expand alike each time.
    pub fn has_other_crates(&self) -> bool {
        let files =
            self.arguments.values("--extern").filter_map(|entry| Path::new(entry.split_once('=')?.1).file_name());
        files.map(|name| name.to_string_lossy()).any(|name| !name.starts_with("libautotune-"))
    }

    pub fn compiled(&self, replay: Replay) -> Result<&Compiled> {
        let flags = [replay.has_regions, replay.is_repeat, replay.is_unchecked];
        let kept = &self.compiled[flags.into_iter().fold(0, |number, flag| 2 * number + usize::from(flag))];
        kept.get_or_init(|| self.compile(replay)).as_ref().map_err(Error::clone)
    }

    fn compile(&self, Replay { has_regions, is_unchecked, .. }: Replay) -> Result<Compiled> {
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
            fs::write(&list, Round { has_regions, errors: errors.to_vec() }.encode())
                .map_err(Error::io("write", &list))?;
            let finished = self
                .command()
                .args(lifting_arguments(self.arguments.clone(), &output))
                .args(options)
                .args(if is_unchecked { &UNCHECKED[..] } else { &[] })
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
