//! Runs the rustc command that has loaded the macro once more, with probes in the kernels, for their LLVM IR.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use crate::rustc::Arguments;
use crate::wire_structs;

/// The variable that is set while a crate is compiled with probes. It names a file with the round of that compilation.
/// If it is empty, only the kernels that are being measured get any code.
pub const PROBE_ROUND: &str = "__AUTOTUNE_PROBE_ROUND";
/// The extension of a file beside that one, to which each kernel adds what it is going to ask the engine.
pub const REQUESTS: &str = "requests";
/// The options that make integers wrap, whatever the profile.
pub const UNCHECKED: [&str; 2] = ["-Coverflow-checks=off", "-Cdebug-assertions=off"];
/// Each of these simplifies instructions and branches, and none restructures a loop, as `-O3` would.
const CLEANING: &str = "sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg";

wire_structs! {
    /// The command that has loaded the macro.
    pub struct Rustc {
        pub program: String,
        pub arguments: Arguments,
        /// The crate's name for `autotune`.
        pub dependency: String,
    }
}

pub struct Replayed {
    /// The LLVM IR, or else what rustc printed.
    pub text: Result<String, String>,
    /// What the kernels left in the file of [`REQUESTS`].
    pub requests: String,
}

impl Rustc {
    /// A folder of this crate's own, beside its output.
    pub fn folder(&self) -> PathBuf {
        let value = |name| self.arguments.values(name).last();
        let beside =
            value("--out-dir").map(PathBuf::from).or_else(|| Some(PathBuf::from(value("-o")?).parent()?.to_owned()));
        beside.unwrap_or_default().join(format!("autotune{}", value("-Cextra-filename").unwrap_or_default()))
    }

    /// The same rustc, without arguments.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        // The first rustc waits meanwhile, so the other one needs no slot of its own.
        command.env_remove("CARGO_MAKEFLAGS").env_remove("MAKEFLAGS").stdin(Stdio::null());
        command
    }

    /// Compiles the crate with further `options`, and tells the macro `round`.
    pub fn replay(&self, round: &str, options: &[String]) -> io::Result<Replayed> {
        if self.arguments.0.is_empty() {
            return Err(io::Error::other("this rustc does not show its command line to macros; use one from rustup"));
        }
        if self.arguments.0.iter().any(|word| word.contains("randomize-layout")) {
            return Err(io::Error::other(
                "`-Zrandomize-layout` gives each compilation other layouts; build without it",
            ));
        }
        let folder = self.folder().join(std::process::id().to_string());
        let replayed = self.replay_in(&folder, round, options);
        let _ = fs::remove_dir_all(&folder);
        replayed.map_err(|cause| io::Error::other(format!("cannot compile its crate in {}: {cause}", folder.display())))
    }

    fn replay_in(&self, folder: &Path, round: &str, options: &[String]) -> io::Result<Replayed> {
        let (output, round_file) = (folder.join("probes.ll"), folder.join("round"));
        fs::create_dir_all(folder)?;
        fs::write(&round_file, round)?;
        let mut command = self.command();
        command.args(lifting_arguments(self.arguments.clone(), &output)).args(options).env(PROBE_ROUND, &round_file);
        let finished = command.output()?;
        let text = match finished.status.success() {
            true => Ok(fs::read_to_string(&output)?),
            false => Err(String::from_utf8_lossy(&finished.stderr).into_owned()),
        };
        Ok(Replayed { text, requests: fs::read_to_string(round_file.with_extension(REQUESTS)).unwrap_or_default() })
    }
}

/// The arguments that write the crate's LLVM IR to `file`. All that can change what the source means is kept.
pub fn lifting_arguments(arguments: Arguments, file: &Path) -> Vec<String> {
    let assertions = if arguments.has_debug_assertions() { "yes" } else { "no" };
    // A library has code only for what it exports, and needs neither a linker nor a panic handler.
    let crate_type = arguments.values("--crate-type").find(|&kind| kind == "proc-macro").unwrap_or("rlib").to_owned();
    let mut words = arguments.without_outputs().without_optimisation().0;
    let inlining =
        format!("cgscc(devirt<4>(inline,function({CLEANING},jump-threading,correlated-propagation,{CLEANING})))");
    words.extend([
        format!("--crate-type={crate_type}"),
        format!("--emit=llvm-ir={}", file.display()),
        format!("--out-dir={}", file.parent().unwrap_or(file).display()),
        format!("-Cdebug-assertions={assertions}"),
        format!("-Cpasses=forceattrs,function(lower-expect),{inlining},globaldce,function(adce,lcssa)"),
        "-Cllvm-args=-inline-threshold=20000 -force-remove-attribute=noinline".into(),
    ]);
    words.extend(
        [
            "-Copt-level=3",
            "-Cdebuginfo=2",
            "-Ccodegen-units=1",
            "-Cno-prepopulate-passes",
            "--cap-lints=allow",
            "--error-format=short",
        ]
        .map(String::from),
    );
    words
}
