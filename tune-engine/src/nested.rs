//! The second Cargo, which compiles a crate's dependencies so that trials can be built within the crate.
//!
//! It needs a target folder of its own, since the first Cargo holds the lock of the usual one.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use tune_base::ENGINE;
use tune_core::{Error, Result};
use tune_driver::{RECORDED, executable};

use crate::cargo::{Cargo, NESTED};
use crate::lock::LockFile;
use crate::manifest::Manifest;
use crate::reuse;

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
    let engine = (ENGINE.into(), executable().ok().map(OsString::from));
    if cargo.command_line.is_some() {
        return vec![engine];
    }
    let folder = cargo.target_folder().join("autotune-command");
    let folders = ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].map(|name| (name.into(), Some(folder.clone().into())));
    own_variables()
        .chain(["CARGO_ENCODED_RUSTFLAGS".into()])
        .map(|name| (name, None))
        .chain(folders)
        .chain([engine])
        .collect()
}

/// The name of the profile's folder, and the target if the build names one.
fn profile_and_triple(cargo: &Cargo) -> (&OsStr, Option<&String>) {
    let built = cargo.profile_folder().unwrap_or(&cargo.out);
    let profile = built.file_name().filter(|_| cargo.is_optimised).unwrap_or("release".as_ref());
    (profile, (built.parent() != Some(cargo.target_folder())).then_some(&cargo.target.triple))
}

/// Gives `command`, which is a second Cargo, the target folder `name` with what the first has built. Returns that folder.
pub fn aside(cargo: &Cargo, command: &mut Command, name: &str) -> Result<PathBuf> {
    let (outer, folder) = (cargo.target_folder(), cargo.target_folder().join(name));
    let (profile_folder, triple) = profile_and_triple(cargo);
    // Several runs of `cargo tune` may be here at once.
    let turn = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join(".reuse-lock")));
    if let Ok(file) = &turn {
        let _ = file.lock();
    }
    for relative in triple.map(Path::new).into_iter().chain([Path::new("")]).map(|it| it.join(profile_folder)) {
        // What cannot be reused is compiled.
        let _ = reuse::units(&outer.join(&relative), &folder.join(&relative));
    }
    command.env(NESTED, outer).env(ENGINE, executable()?);
    command.env("CARGO_TARGET_DIR", &folder).env("CARGO_BUILD_BUILD_DIR", &folder);
    Ok(folder)
}

/// The command that builds the crate whose first file is `root`, with this build's features and profile.
pub fn command(cargo: &Cargo, manifest: &Manifest, root: &Path, for_workers: bool) -> Result<Command> {
    let remedy = "run Cargo from the folder of the workspace that uses this package";
    let lock =
        LockFile::find(cargo).ok_or_else(|| Error::new(format!("cannot find this build's Cargo.lock; {remedy}")))?;
    let (profile_folder, triple) = profile_and_triple(cargo);
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    for name in own_variables() {
        command.env_remove(name);
    }
    if for_workers {
        command.env("CARGO_ENCODED_RUSTFLAGS", cargo.rustflags(true).join("\x1f"));
    }
    aside(cargo, command.current_dir(&lock.place.workspace), "autotune-build")?;
    let profile = if profile_folder == "debug" { "dev".into() } else { profile_folder.to_string_lossy() };
    // With link-time optimisation, dependencies would hold no machine code for a trial to link.
    command.env(format!("CARGO_PROFILE_{}_LTO", profile.to_uppercase().replace('-', "_")), "false");
    command.args(["rustc", "--locked", "--keep-going", "--color=never", &format!("--profile={profile}")]);
    // Before a build script runs, Cargo has fetched all that it needs.
    command.args(cargo.command_line.as_ref().is_none_or(|it| it.is_offline).then_some("--offline"));
    command.arg(format!("--jobs={}", cargo.jobs)).args(triple.map(|triple| format!("--target={triple}")));
    command.arg(format!("--package={}@{}", cargo.name, cargo.version)).arg(manifest.selection(cargo, root));
    // Cargo takes features only for a member. For another package it works out the same ones again.
    if lock.place.workspace == manifest.workspace {
        command
            .arg("--no-default-features")
            .arg(format!("--features={}", cargo.given("CARGO_CFG_FEATURE").unwrap_or_default()));
    }
    command.args(["--", RECORDED]);
    Ok(command)
}
