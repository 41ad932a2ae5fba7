//! Builds libraries for measuring from the user's whole crate, so that a kernel may use all that it can see.
//!
//! The crate is built once more, with this executable as a wrapper that records rustc's command for it. Each library
//! replays that command, while the macro splices trial code into the one kernel.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tune_base::Arguments;
use tune_core::{Error, Failure, Result};
use tune_runner::{Finished, WorkDir, roles};
use tune_syntax::{BAKED_FOLDER, PROBE_ROUND, SHIPPING, TRIAL_FOLDER};

use crate::trial_program::HarnessCrate;
use crate::{Compile, Compiler, DYNAMIC_C_RUNTIME, Fault, host_imports};

/// The argument that marks the rustc command to record.
pub const RECORDED: &str = "--cfg=autotune_trial";
/// The variable that holds the wrapper's request.
const WRAPPER: &str = "__AUTOTUNE_WRAPPER";
/// How many of a failed build's last lines are shown.
const LAST_LINES: usize = 12;

/// How rustc was called for a crate.
#[derive(Serialize, Deserialize)]
pub struct Invocation {
    program: String,
    arguments: Vec<String>,
    variables: Vec<(String, String)>,
    folder: PathBuf,
    /// What its libraries for Apple's targets have been found to import from a host.
    #[serde(skip)]
    host_imports: Mutex<BTreeSet<String>>,
}

/// What the wrapper is told.
#[derive(Serialize, Deserialize)]
struct WrapperRequest {
    /// Build scripts inherit the request too, and must not follow it.
    wrapper: PathBuf,
    users_wrapper: Option<String>,
    file: PathBuf,
}

/// The wrapper's life, if this process is the wrapper. It records the marked command in place of running it.
///
/// Cargo gives a wrapper no subcommand, so the engine calls this once it has found none of its own.
pub fn wrap_rustc() -> Option<ExitCode> {
    let request = std::env::var(WRAPPER).ok()?;
    let WrapperRequest { wrapper, users_wrapper, file } = serde_json::from_str(&request).ok()?;
    if std::env::current_exe().ok() != Some(wrapper) {
        return None;
    }
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    let mut words = tune_base::own_words().ok().filter(|words| !words.is_empty())?;
    if words.iter().any(|word| word == RECORDED) {
        let variables = std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect();
        let folder = std::env::current_dir().unwrap_or_default();
        let (program, host_imports) = (words.remove(0), Mutex::default());
        let invocation = Invocation { program, arguments: words, variables, folder, host_imports };
        let _ = serde_json::to_vec(&invocation).map(|json| fs::write(file, json));
        return Some(ExitCode::FAILURE);
    }
    let mut words = users_wrapper.map(Into::into).into_iter().chain(std::env::args_os().skip(1));
    let mut command = Command::new(words.next().unwrap_or_default());
    let code = command.args(words).status().ok().and_then(|status| u8::try_from(status.code()?).ok());
    Some(code.map_or(ExitCode::FAILURE, ExitCode::from))
}

impl Invocation {
    /// Runs `build`, which must pass [`RECORDED`] to rustc for the crate, and honour `RUSTC_WRAPPER`.
    pub fn record(mut build: Command, work_dir: &WorkDir) -> Result<Self> {
        let (wrapper, file) = (roles::executable()?, work_dir.path("invocation.json"));
        let users_wrapper = std::env::var("RUSTC_WRAPPER").ok().filter(|name| !name.is_empty());
        let request =
            serde_json::to_string(&WrapperRequest { wrapper: wrapper.clone(), users_wrapper, file: file.clone() });
        build.env("RUSTC_WRAPPER", wrapper).env(WRAPPER, request.map_err(Error::new)?);
        let _ = fs::remove_file(&file);
        match (work_dir.run(build, None)?, fs::read(&file)) {
            (_, Ok(json)) => serde_json::from_slice(&json).map_err(Error::new),
            (Finished::Exited(_, output), _) => {
                let lines: Vec<_> =
                    output.lines().skip_while(|line| !line.starts_with("error")).take(LAST_LINES).collect();
                Err(Error::new(format!("its crate cannot be built for measuring: {}", lines.join("\n"))))
            }
            (Finished::TimedOut(_), _) => unreachable!("it has no limit"),
        }
    }

    /// Compiles the crate as if it had no build script, while the macro writes down the code of each baked brief.
    pub(crate) fn ship_code(&self, work_dir: &WorkDir) -> Result<()> {
        let outputs = ["--emit", "--out-dir", "--error-format", "--json", "--cap-lints", "-Cincremental"];
        let mut command = self.command(|arguments| arguments.without(&outputs).0);
        command
            .args(["--emit=metadata", "--cap-lints=allow", "--error-format=short", "--out-dir"])
            .arg(work_dir.path(""));
        command.env(SHIPPING, "1").env_remove("AUTOTUNE").env_remove(BAKED_FOLDER).env_remove("CARGO_MAKEFLAGS");
        match work_dir.run(command, None)? {
            Finished::Exited(status, output) if !status.success() => {
                Err(Error::new(format!("its crate does not compile: {}", output.lines().next().unwrap_or_default())))
            }
            _ => Ok(()),
        }
    }

    /// Whether another program loads the crate or links it, and so may supply what it imports.
    pub(crate) fn is_plug_in(&self) -> bool {
        let arguments = Arguments::new(self.arguments.clone());
        arguments.values("--crate-type").any(|kind| ["cdylib", "staticlib"].contains(&kind))
    }

    /// The same call, with the arguments that `change` makes of its own.
    pub(crate) fn command(&self, change: impl FnOnce(Arguments) -> Vec<String>) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(&self.folder).env_clear().envs(self.variables.iter().cloned()).env_remove(WRAPPER);
        command.args(change(Arguments::new(self.arguments.clone())));
        command
    }
}

/// The arguments for a library that is loaded, less those that say what to write.
fn for_loading(arguments: Arguments) -> Vec<String> {
    // A library is compiled against its dependencies' metadata alone, and this one is linked.
    let linked = |word: String| word.strip_suffix(".rmeta").map_or(word.clone(), |library| format!("{library}.rlib"));
    let mut words: Vec<_> =
        arguments.without_outputs().without(&["-Cpanic", "-Zembed-metadata"]).0.into_iter().map(linked).collect();
    // It cannot have a static C runtime.
    words.extend(words.iter().any(|word| word.contains("+crt-static")).then(|| DYNAMIC_C_RUNTIME.into()));
    words
}

/// Builds one kernel's trial code within its crate.
pub struct CrateCompiler<'a> {
    pub compiler: &'a Compiler<'a>,
    pub invocation: std::sync::Arc<Invocation>,
    /// The file in which the macro looks for this kernel's trial code.
    pub file: String,
    /// How messages begin.
    pub mention: String,
    /// Then all loop kernels stay as written, and the profile's checks are off, since made-up integers overflow.
    pub is_for_loops: bool,
}

impl CrateCompiler<'_> {
    /// Where the static libraries of C variants go.
    pub fn native_folder(&self) -> PathBuf {
        self.compiler.work_dir.path("native")
    }

    fn command(&self, crate_type: &str, output: &Path) -> Command {
        let mut command = self.invocation.command(for_loading);
        command.args([crate_type, "-Ccodegen-units=1", "-Cpanic=abort", "-Cembed-bitcode=no"]);
        command.arg(self.compiler.strip_argument());
        // Apple's linker would refuse the imports that only a plug-in's host has.
        if self.compiler.is_for_apple() && self.invocation.is_plug_in() {
            command.args(["-Clink-arg=-undefined", "-Clink-arg=dynamic_lookup"]);
        }
        if self.is_for_loops {
            command.args(tune_lift::UNCHECKED).env(PROBE_ROUND, "");
        }
        command.arg("--cap-lints=allow").arg(self.compiler.runtime_argument()).arg("-L").arg(self.native_folder());
        command.arg("-o").arg(output);
        command
    }

    /// Like [`Compile::library`], for code that must compile.
    pub fn harness(&self, source: &str) -> Result<PathBuf, Fault> {
        let failure = match self.library(source, None)? {
            Ok(path) => return Ok(path),
            Err(failure) => failure,
        };
        let mut plain = self.command("--crate-type=cdylib", &self.compiler.work_dir.path("plain.rmeta"));
        plain.arg("--emit=metadata");
        Err(match self.compiler.finish(plain, None)? {
            // The build itself is about to show these errors, and better.
            Err(_) => Fault::Unbuilt(Error::new("its crate does not compile").at(&self.mention)),
            Ok(()) => {
                let message = format!("its cases or its `check` do not fit its signature:\n{}", failure.message);
                Fault::Case(Error::new(message).at(&self.mention))
            }
        })
    }
}

impl Compile for CrateCompiler<'_> {
    fn library(&self, source: &str, timeout: Option<Duration>) -> Result<Result<PathBuf, Failure>> {
        let folder = self.compiler.work_dir.path(&self.compiler.new_name());
        let (input, (crate_type, library)) = (folder.join(&self.file), self.compiler.output(&folder, "trial"));
        fs::create_dir_all(&folder).and_then(|()| fs::write(&input, source)).map_err(Error::io("write", &input))?;
        let host_imports = || self.invocation.host_imports.lock().expect("linking does not panic");
        let compile = || {
            let (mut command, names) = (self.command(crate_type, &library), host_imports().clone());
            if !names.is_empty() {
                let stand_ins = self.compiler.object(&host_imports::stand_ins(&names))?;
                command.arg(format!("-Clink-arg={}", stand_ins.display()));
            }
            command.env(TRIAL_FOLDER, &folder);
            self.compiler.finish(command, timeout)
        };
        match compile()? {
            Ok(()) if self.compiler.makes_programs => {
                let mut search = Arguments::new(self.invocation.arguments.clone()).0;
                search.retain(|word| word.starts_with("-L"));
                self.compiler.link(HarnessCrate { library, has_variants: !self.is_for_loops, search }, None, timeout)
            }
            Ok(()) if self.invocation.is_plug_in() => {
                let unresolved = host_imports::unresolved(&library)?;
                if unresolved.is_empty() {
                    return host_imports::weaken(&library).map(|()| Ok(library));
                }
                host_imports().extend(unresolved);
                Ok(compile()?.map(|()| library))
            }
            result => Ok(result.map(|()| library)),
        }
    }
}
