//! Asks the engine, which is started for the first kernel of a crate and ends with rustc.

use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{env, fs};

use tune_base::replay::Rustc;
use tune_base::wire::Wire;
use tune_base::{Arguments, ENGINE_FILE, own_words, subcommand};
use tune_build::__private::Engine;
use tune_syntax::SHIPPING;
use tune_syntax::loops::{Reply, Request};

use crate::{baked, dependency};

type Pipes = (ChildStdin, BufReader<ChildStdout>);

/// The command that has loaded this macro. `None` where no code is made, as in an editor, in clippy, in rustdoc and in
/// `cargo check`.
pub fn rustc() -> Option<&'static Rustc> {
    static CURRENT: LazyLock<Option<Rustc>> = LazyLock::new(read_command);
    CURRENT.as_ref()
}

fn read_command() -> Option<Rustc> {
    let program = env::current_exe().ok().filter(|program| program.file_stem().is_some_and(|name| name == "rustc"))?;
    let (program, arguments) = (program.to_string_lossy().into_owned(), Arguments::new(own_words().ok()?));
    let needs_code = arguments.makes_code() || env::var_os(SHIPPING).is_some();
    needs_code.then(|| Rustc { program, arguments, dependency: dependency::name() })
}

pub fn ask(rustc: &Rustc, request: &Request) -> Result<Reply, String> {
    static PIPES: Mutex<Option<Result<Pipes, String>>> = Mutex::new(None);
    let mut pipes = PIPES.lock().unwrap_or_else(PoisonError::into_inner);
    let (input, output) = pipes.get_or_insert_with(|| start(rustc)).as_mut().map_err(|reason| reason.clone())?;
    let reply = request.send(input).ok().and_then(|()| Reply::receive(output));
    reply.ok_or_else(|| {
        // The next kernel gets a new one.
        *pipes = None;
        "autotune's engine ended without an answer; please report this bug".to_owned()
    })
}

/// That of the build script, if there is one.
fn find(rustc: &Rustc) -> Result<Engine, String> {
    let named = baked::script_folder().and_then(|folder| fs::read_to_string(folder.join(ENGINE_FILE)).ok());
    if let Some(path) = named.map(PathBuf::from).filter(|path| path.exists()) {
        return Ok(Engine { path, sources: Vec::new() });
    }
    let value = |name| rustc.arguments.values(name).last().unwrap_or_default();
    let out = std::path::absolute(Path::new(".").join(value("--out-dir"))).unwrap_or_default();
    Engine::find(&out, value("--target"))
}

fn start(rustc: &Rustc) -> Result<Pipes, String> {
    let engine = find(rustc)?;
    let started = Command::new(&engine.path).arg(subcommand::LIFT).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = started.map_err(|cause| engine.cannot_start(cause))?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    rustc.send(&mut input).map_err(|cause| engine.cannot_start(cause))?;
    Ok((input, BufReader::new(output)))
}
