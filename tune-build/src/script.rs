//! Runs the engine for a build script, unless the build has no use for it.

use std::env;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tune_base::folders::{CARGO_FOLDER, cargo_folder};
use tune_base::{FEATURES_OFF, mode_under_checkers, subcommand};

use crate::engine::{Engine, FEATURES};
use crate::foreign;

fn given(name: &str) -> Result<String, String> {
    env::var(name).map_err(|_| format!("`{name}` is not set; call `tune_build::tune()` from build.rs"))
}

pub fn run() -> Result<(), String> {
    let (package, out) = (PathBuf::from(given("CARGO_MANIFEST_DIR")?), PathBuf::from(given("OUT_DIR")?));
    println!("cargo:rerun-if-env-changed=AUTOTUNE\ncargo:rerun-if-env-changed=CARGO_LLVM_COV");
    let mode = env::var_os("AUTOTUNE").unwrap_or_default().to_string_lossy().trim().to_lowercase();
    let mode = mode_under_checkers(&mode);
    let is_optimised = given("OPT_LEVEL")? != "0";
    let is_idle = mode == "off" || (!is_optimised && ["", "auto", "cached"].contains(&mode));
    if is_idle && !foreign::may_have_kernel(&package) {
        return Ok(());
    }
    end_with_cargo();
    let engine = Engine::find(&out, &given("TARGET")?)?;
    engine.sources.iter().for_each(|file| println!("cargo:rerun-if-changed={}", file.display()));

    let mut command = Command::new(&engine.path);
    command.arg(subcommand::SCRIPT).envs(cargo_folder().map(|folder| (CARGO_FOLDER, folder))).stderr(Stdio::piped());
    command.env(FEATURES_OFF, Vec::from_iter(FEATURES.iter().filter(|feature| !feature.1).map(|it| it.0)).join(","));
    let mut child = command.spawn().map_err(|cause| engine.cannot_start(cause))?;
    let lines = child.stderr.take().into_iter().flat_map(|pipe| BufReader::new(pipe).lines().map_while(Result::ok));
    let printed = Vec::from_iter(lines.inspect(|line| eprintln!("{line}")));
    match child.wait().map_err(|cause| engine.cannot_start(cause))? {
        status if status.success() => Ok(()),
        status if status.code() == Some(1) => Err(printed.join("\n")),
        status => Err(format!("autotune's engine ended with {status}; please report this bug\n{}", printed.join("\n"))),
    }
}

/// A Cargo that is killed on its own leaves its build scripts running. The engine in turn ends with this process.
fn end_with_cargo() {
    #[cfg(unix)]
    {
        use std::os::unix::process::parent_id;
        let parent = parent_id();
        std::thread::spawn(move || {
            while parent_id() == parent {
                std::thread::sleep(std::time::Duration::from_millis(200));
            }
            std::process::exit(1)
        });
    }
}

/// The directive has only the form with two colons, which Cargo refuses from a package with an old `rust-version`.
pub fn fail(message: &str) {
    let minor =
        env::var("CARGO_PKG_RUST_VERSION").ok().and_then(|version| version.split('.').nth(1)?.parse::<u32>().ok());
    if minor.is_some_and(|minor| minor < 84) {
        eprintln!("error: {message}");
        std::process::exit(1);
    }
    message.lines().for_each(|line| println!("cargo::error={line}"));
}
