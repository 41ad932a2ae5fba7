//! The second Cargo, which compiles a crate's dependencies so that trials can be built within the crate.
//!
//! It needs a target folder of its own, since the first Cargo holds the lock of the usual one.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::{env, io};

use tune_core::{Error, Result};
use tune_driver::RECORDED;

use crate::cargo::{Cargo, NESTED, TRIALS_FOLDER};
use crate::lock::Lock;
use crate::manifest::Manifest;

/// What Cargo told this script, and must not seem to have told others.
#[rustfmt::skip]
const OWN_VARIABLES: [&str; 11] = [
    "CARGO_CFG_", "CARGO_FEATURE_", "CARGO_MANIFEST_", "CARGO_PKG_", "DEP_", "OUT_DIR",
    "CARGO_MAKEFLAGS", "MAKEFLAGS", "MFLAGS", "CLIPPY_", "RUSTC_WORKSPACE_WRAPPER",
];

fn own_variables() -> impl Iterator<Item = OsString> {
    let is_own = |name: &OsString| OWN_VARIABLES.iter().any(|own| name.to_string_lossy().starts_with(own));
    env::vars_os().map(|(name, _)| name).filter(is_own)
}

/// What to set and unset for a `measure-command`. Under a build script, its Cargo is a second one too.
pub fn command_variables(cargo: &Cargo) -> Vec<(OsString, Option<OsString>)> {
    if cargo.command_line.is_some() {
        return Vec::new();
    }
    let folder = cargo.target_folder().join("autotune-command");
    let folders = ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].map(|name| (name.into(), Some(folder.clone().into())));
    own_variables().chain(["CARGO_ENCODED_RUSTFLAGS".into()]).map(|name| (name, None)).chain(folders).collect()
}

/// The command that builds the crate whose first file is `root`, with this build's features and profile.
pub fn command(cargo: &Cargo, manifest: &Manifest, root: &Path, for_workers: bool) -> Result<Command> {
    let remedy = "run Cargo from the folder of the workspace that uses this package";
    let lock = Lock::find(cargo).ok_or_else(|| Error::new(format!("cannot find this build's Cargo.lock; {remedy}")))?;
    let (outer, folder) = (cargo.target_folder(), cargo.target_folder().join("autotune-build"));
    let built = cargo.out.ancestors().nth(3).unwrap_or(&cargo.out);
    let profile_folder = built.file_name().filter(|_| cargo.is_optimised).unwrap_or("release".as_ref());
    let triple = (built.parent() != Some(outer)).then_some(&cargo.target.triple);
    // Several runs of `cargo tune` may be here at once.
    let turn = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join(".reuse-lock")));
    let _turn = turn.inspect(|file| drop(file.lock()));
    for relative in triple.map(Path::new).into_iter().chain([Path::new("")]).map(|it| it.join(profile_folder)) {
        // What cannot be reused is compiled.
        let _ = reuse(&outer.join(&relative), &folder.join(&relative));
    }

    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    for name in own_variables() {
        command.env_remove(name);
    }
    if for_workers {
        command.env("CARGO_ENCODED_RUSTFLAGS", cargo.rustflags(true).join("\x1f"));
    }
    command
        .current_dir(&lock.folder)
        .env(NESTED, outer)
        .env("CARGO_TARGET_DIR", &folder)
        .env("CARGO_BUILD_BUILD_DIR", &folder);
    let profile = if profile_folder == "debug" { "dev".into() } else { profile_folder.to_string_lossy() };
    // With link-time optimisation, dependencies would hold no machine code for a trial to link.
    command.env(format!("CARGO_PROFILE_{}_LTO", profile.to_uppercase().replace('-', "_")), "false");
    command.args(["rustc", "--locked", "--keep-going", "--color=never", &format!("--profile={profile}")]);
    // Before a build script runs, Cargo has fetched all that it needs.
    command.args(cargo.command_line.as_ref().is_none_or(|it| it.is_offline).then_some("--offline"));
    command.arg(format!("--jobs={}", cargo.jobs)).args(triple.map(|triple| format!("--target={triple}")));
    command.arg(format!("--package={}@{}", cargo.name, cargo.version)).arg(manifest.selection(cargo, root));
    // Cargo takes features only for a member. For another package it works out the same ones again.
    if lock.folder == manifest.workspace {
        command
            .arg("--no-default-features")
            .arg(format!("--features={}", cargo.given("CARGO_CFG_FEATURE").unwrap_or_default()));
    }
    command.args(["--", RECORDED]);
    Ok(command)
}

/// Gives the second Cargo the units that the first has built, which it then checks for freshness as usual.
fn reuse(from: &Path, to: &Path) -> io::Result<()> {
    let mut new = Vec::new();
    // Fingerprints go first, so that a unit which is being rebuilt meanwhile looks stale.
    for unit in fs::read_dir(from.join(".fingerprint"))?.flatten().map(|entry| entry.file_name()) {
        let [source, copy] = [from, to].map(|folder| folder.join(".fingerprint").join(&unit));
        let is_built =
            fs::read_dir(&source)?.flatten().any(|file| file.path().extension().is_some_and(|it| it == "json"));
        if is_built && !copy.exists() {
            copy_tree(&source, &copy)?;
            new.push(unit.to_string_lossy().into_owned());
        }
    }
    for unit in new.iter().filter(|unit| from.join("build").join(unit).exists()) {
        copy_tree(&from.join("build").join(unit), &to.join("build").join(unit))?;
    }
    let hashes: std::collections::BTreeSet<_> = new.iter().filter_map(|unit| unit.rsplit('-').next()).collect();
    fs::create_dir_all(to.join("deps"))?;
    for file in fs::read_dir(from.join("deps"))?.flatten().map(|entry| entry.path()) {
        let hash = file.file_stem().and_then(|stem| stem.to_str()?.rsplit('-').next()).unwrap_or_default();
        // rustc replaces these and never writes into them, so a link is as good as a copy.
        if hashes.contains(hash) && file.extension().is_some_and(|it| it != "d") {
            let _ = fs::hard_link(&file, to.join("deps").join(file.file_name().unwrap_or_default()));
        }
    }
    Ok(())
}

/// Keeps times, by which Cargo judges freshness.
fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)?.flatten().filter(|entry| entry.file_name() != TRIALS_FOLDER) {
        let (source, copy, metadata) = (entry.path(), to.join(entry.file_name()), entry.metadata()?);
        let name = entry.file_name().to_string_lossy().replace('_', "-");
        let is_script = name.starts_with("build-script-") && !name.ends_with(".d");
        if metadata.is_dir() {
            copy_tree(&source, &copy)?;
        } else if source.is_file() && !(is_script && fs::hard_link(&source, &copy).is_ok()) {
            fs::copy(&source, &copy)?;
            let _ = File::options().write(true).open(&copy).and_then(|file| file.set_modified(metadata.modified()?));
        }
    }
    Ok(())
}
