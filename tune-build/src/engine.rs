//! Finds the engine in an installed `cargo tune`, or builds it once for a target folder.
//!
//! Cargo has fetched its sources, as a dependency without a library. A second Cargo builds them offline, in a
//! workspace of their own that has a copy of the first one's lock file.

use std::env;
use std::fmt::Display;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tune_base::folders::{cargo_folder, target_folder};
use tune_base::lock_file::{self, LockFilePlace};
use tune_base::{ENGINE, digest, sources, subcommand};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const PACKAGE: &str = "tune-engine";
pub const FEATURES: [(&str, bool); 2] = [("cuda", cfg!(feature = "cuda")), ("fleet", cfg!(feature = "fleet"))];
/// How many lines of a failed build are shown.
const MAX_LINES: usize = 12;

/// The first resolver shares `syn` between the engine and its macros. Optimising all of it would take minutes, but
/// `tune-base` is small, and digests the crate's LLVM IR in every build.
const WORKSPACE: &str = r#"
[workspace]
resolver = "1"

[profile.autotune-engine]
inherits = "release"
opt-level = 0
debug = false
lto = false
panic = "unwind"
codegen-units = 16

[profile.autotune-engine.package.tune-base]
opt-level = 1
"#;

pub struct Engine {
    pub path: PathBuf,
    /// The files that it was built from and that may be edited.
    pub sources: Vec<PathBuf>,
}

impl Engine {
    /// `out` is the output folder of a script or of rustc, in a build for `triple`.
    pub fn find(out: &Path, triple: &str) -> Result<Self, String> {
        if let Some(path) = env::var_os(ENGINE).filter(|path| !path.is_empty()) {
            let engine = Self { path: path.into(), sources: Vec::new() };
            // A build may have packages that use other releases.
            if answer(&engine.path, subcommand::VERSION).map_err(|cause| engine.cannot_start(cause))? == VERSION {
                return Ok(engine);
            }
        }
        if let Some(installed) = Self::installed() {
            return Ok(installed);
        }
        let target = target_folder(out, triple);
        Self::build(target, !triple.is_empty() && out.starts_with(target.join(triple))).map_err(|cause| {
            let remedy =
                format!("or install cargo-tune {VERSION} from the same source, which then serves as the engine");
            format!("cannot build autotune's engine: {cause}\nMend that, {remedy}")
        })
    }

    /// A `cargo-tune` in the path that was built from these very sources.
    fn installed() -> Option<Self> {
        let search_path = env::var_os("PATH")?;
        let folders = env::split_paths(&search_path).filter(|folder| folder.is_absolute());
        let programs = folders.map(|folder| folder.join("cargo-tune").with_extension(env::consts::EXE_EXTENSION));
        let path = programs.into_iter().find(|program| program.is_file())?;
        if answer(&path, subcommand::SOURCES).ok()? != sources::digest()? {
            return None;
        }
        Some(Self { sources: sources::folders().into_iter().chain([path.clone()]).collect(), path })
    }

    pub fn cannot_start(&self, cause: impl Display) -> String {
        let is_named = env::var_os(ENGINE).is_some_and(|path| path == self.path);
        let remedy = if is_named { format!("unset `{ENGINE}`") } else { "run `cargo clean`".to_owned() };
        format!("cannot start autotune's engine, {}: {cause}; {remedy}", self.path.display())
    }

    /// `has_target` says whether the first Cargo was given a target, which its configuration may give the second too.
    fn build(target: &Path, has_target: bool) -> Result<Self, String> {
        let (caller, lock) = workspace(target).unwrap_or_default();
        let features = Vec::from_iter(FEATURES.iter().filter(|feature| feature.1).map(|feature| feature.0));
        let dependency = format!("{PACKAGE} = {{ {}, features = {features:?} }}", source(&lock));
        // One engine may be running while another is built.
        let name = format!("engine-{}", &digest(&dependency)[..8]);
        let (folder, package) = (target.join("autotune-engine"), target.join("autotune-engine").join(&name));
        let manifest = package.join("Cargo.toml");
        let unwritable = |cause: std::io::Error| format!("cannot write to {}: {cause}", package.display());

        fs::create_dir_all(package.join("src")).map_err(unwritable)?;
        let turn = File::create(package.join("turn")).map_err(unwritable)?;
        // Without locks, Cargo's own still keeps two builds apart.
        let _ = turn.lock();
        let head = format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n");
        let main = "fn main() -> std::process::ExitCode { tune_engine::main() }\n";
        write(&manifest, &format!("{head}\n[dependencies]\n{dependency}\n{WORKSPACE}")).map_err(unwritable)?;
        write(&package.join("src/main.rs"), main).map_err(unwritable)?;
        if !lock.is_empty() {
            write(&package.join("Cargo.lock"), &lock).map_err(unwritable)?;
        }

        let (mut command, host) = (cargo(), has_target.then(host).transpose()?);
        // The configuration there may replace a registry, as `cargo vendor` has it do.
        command.current_dir(if lock.is_empty() { cargo_folder().unwrap_or(package.clone()) } else { caller });
        command.args([
            "build",
            "--offline",
            "--quiet",
            "--color=never",
            "--profile=autotune-engine",
            "--manifest-path",
        ]);
        command.arg(&manifest).env("CARGO_TARGET_DIR", &folder).env("CARGO_BUILD_BUILD_DIR", &folder);
        // A configuration that moves the lock file would have this Cargo overwrite the user's.
        command.env(lock_file::PATH_VARIABLE, package.join("Cargo.lock"));
        command.args(env::var("NUM_JOBS").map(|jobs| format!("--jobs={jobs}")));
        if let Some(host) = &host {
            // As for a build script, the flags of a named target do not apply.
            command.arg(format!("--target={host}")).env("CARGO_ENCODED_RUSTFLAGS", "");
        }
        let output = command.output().map_err(|cause| format!("cannot run Cargo: {cause}"))?;
        if !output.status.success() {
            let printed = String::from_utf8_lossy(&output.stderr);
            let errors = printed.lines().skip_while(|line| !line.starts_with("error")).take(MAX_LINES);
            let fetch = format!("If a package is missing, run `cargo fetch --manifest-path {}`.", manifest.display());
            return Err(Vec::from_iter(errors.chain([&*fetch])).join("\n"));
        }
        let built = folder.join(host.unwrap_or_default()).join("autotune-engine").join(name);
        let sources = listed(&fs::read_to_string(built.with_extension("d")).unwrap_or_default());
        Ok(Self { path: built.with_extension(env::consts::EXE_EXTENSION), sources })
    }
}

fn answer(program: &Path, question: &str) -> std::io::Result<String> {
    let output = Command::new(program).arg(question).stdin(Stdio::null()).output()?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Cargo would take a file that is written again for a change.
fn write(path: &Path, text: &str) -> std::io::Result<()> {
    if fs::read(path).is_ok_and(|old| old == text.as_bytes()) { Ok(()) } else { fs::write(path, text) }
}

/// Without what the first Cargo tells only its own children.
fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    let own = ["CARGO_CFG_", "CARGO_FEATURE_", "CARGO_MAKEFLAGS", "MAKEFLAGS", "CLIPPY_", "RUSTC_WORKSPACE_WRAPPER"];
    for (name, _) in env::vars_os() {
        if own.iter().any(|start| name.to_string_lossy().starts_with(start)) {
            command.env_remove(name);
        }
    }
    command.stdin(Stdio::null());
    command
}

fn host() -> Result<String, String> {
    let output = cargo().arg("-vV").output().map_err(|cause| format!("cannot run Cargo: {cause}"))?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let host = printed.lines().find_map(|line| line.strip_prefix("host: "));
    host.map(str::to_owned).ok_or_else(|| "`cargo -vV` names no host".to_owned())
}

/// The lines of the engine's entry in a lock file.
fn entry(lock: &str) -> Option<&str> {
    let start = format!("name = \"{PACKAGE}\"\nversion = \"{VERSION}\"\n");
    lock.split("[[package]]\n").find(|entry| entry.starts_with(&start))
}

/// A folder in the workspace that is being built, and the text of its lock file.
fn workspace(target: &Path) -> Option<(PathBuf, String)> {
    let starts = [cargo_folder(), Some(target.to_owned()), env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from)];
    starts.into_iter().flatten().find_map(|start| {
        let lock = fs::read_to_string(LockFilePlace::of_cargo_in(&start)?.path).ok()?.replace('\r', "");
        entry(&lock).is_some().then_some((start, lock))
    })
}

/// The keys by which a manifest names the engine's source: that of the lock file, or else the folder beside this crate.
fn source(lock: &str) -> String {
    let source = entry(lock).and_then(|entry| entry.lines().find_map(|line| line.strip_prefix("source = ")));
    let version = format!("version = \"={VERSION}\"");
    match source.map(|source| source.trim_matches('"')).map(|source| (source, source.split_once('+'))) {
        Some((_, Some(("git", address)))) => {
            let address = address.split('#').next().unwrap_or(address);
            match address.split_once('?').and_then(|(url, query)| Some((url, query.split_once('=')?))) {
                Some((url, (key, name))) => format!("git = {url:?}, {key} = {:?}", name.replace("%2F", "/")),
                None => format!("git = {address:?}"),
            }
        }
        Some((_, Some((_, "https://github.com/rust-lang/crates.io-index")))) => version,
        Some((_, Some(("registry", index))) | (index, _)) => format!("{version}, registry-index = {index:?}"),
        None => {
            let path = sources::folder_of(PACKAGE).to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
            format!("path = \"{path}\"")
        }
    }
}

/// The files that one of Cargo's `.d` files lists, but for those that are written here.
fn listed(rule: &str) -> Vec<PathBuf> {
    let list = rule.split_once(": ").unwrap_or_default().1.trim_end().replace("\\ ", "\0");
    let paths = list.split(' ').map(|path| PathBuf::from(path.replace('\0', " ")));
    paths.filter(|path| path.is_absolute() && !path.iter().any(|part| part == "autotune-engine")).collect()
}

#[test]
fn the_engine_comes_from_the_source_that_the_lock_file_names() {
    let of = |line: &str| source(&format!("[[package]]\nname = \"{PACKAGE}\"\nversion = \"{VERSION}\"\n{line}\n"));
    let version = format!("version = \"={VERSION}\"");
    assert_eq!(of(r#"source = "registry+https://github.com/rust-lang/crates.io-index""#), version);
    assert_eq!(of(r#"source = "sparse+https://a.test/""#), version + r#", registry-index = "sparse+https://a.test/""#);
    assert_eq!(of(r#"source = "git+https://a.test/b?branch=c%2Fd#1f""#), r#"git = "https://a.test/b", branch = "c/d""#);
    assert_eq!(of(r#"source = "git+https://a.test/b#1f""#), r#"git = "https://a.test/b""#);
    assert!(of("dependencies = []").ends_with("tune-engine\""));
}
