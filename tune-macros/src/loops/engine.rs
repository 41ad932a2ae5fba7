//! Asks the engine, which is started for the first kernel of a crate and ends with rustc.

use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{env, fs};

use tune_base::wire::Wire;
use tune_base::{Arguments, ENGINE_FILE, subcommand};
use tune_build::__private::Engine;
use tune_syntax::loops::{Reply, Request};

use crate::baked;

/// The command that has loaded this macro.
pub struct Rustc {
    pub program: PathBuf,
    pub arguments: Arguments,
    pipes: Mutex<Option<Result<Pipes, String>>>,
}

type Pipes = (ChildStdin, BufReader<ChildStdout>);

impl Rustc {
    /// `None` where no code is made, as in an editor, in clippy, in rustdoc and in `cargo check`.
    pub fn current() -> Option<&'static Self> {
        static CURRENT: LazyLock<Option<Rustc>> = LazyLock::new(Rustc::read);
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
        arguments.makes_code().then(|| Self { program, arguments, pipes: Mutex::default() })
    }

    pub fn ask(&self, request: &Request) -> Result<Reply, String> {
        let mut pipes = self.pipes.lock().unwrap_or_else(PoisonError::into_inner);
        let (input, output) = pipes.get_or_insert_with(|| self.start()).as_mut().map_err(|reason| reason.clone())?;
        let reply = request.send(input).ok().and_then(|()| Reply::receive(output));
        reply.ok_or_else(|| {
            // The next kernel gets a new one.
            *pipes = None;
            "autotune's engine ended without an answer; please report this bug".to_owned()
        })
    }

    /// That of the build script, if there is one.
    fn engine(&self) -> Result<Engine, String> {
        let named = baked::script_folder().and_then(|folder| fs::read_to_string(folder.join(ENGINE_FILE)).ok());
        if let Some(path) = named.map(PathBuf::from).filter(|path| path.exists()) {
            return Ok(Engine { path, sources: Vec::new() });
        }
        let value = |name| self.arguments.values(name).last().unwrap_or_default();
        let out = std::path::absolute(Path::new(".").join(value("--out-dir"))).unwrap_or_default();
        Engine::find(&out, value("--target"))
    }

    fn start(&self) -> Result<Pipes, String> {
        let engine = self.engine()?;
        let started =
            Command::new(&engine.path).arg(subcommand::LIFT).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = started.map_err(|cause| engine.cannot_start(cause))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        Ok((input, BufReader::new(output)))
    }
}
