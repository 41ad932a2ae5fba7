//! Gives a second Cargo the units that the first has built, which it then checks for freshness as usual.
//!
//! A unit's fingerprint goes first, so that one which is being rebuilt meanwhile looks stale.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::cargo::TRIALS_FOLDER;

/// Both folders are those of one profile.
pub fn units(from: &Path, to: &Path) -> io::Result<()> {
    // Both layouts may be there, after an upgrade.
    units_in_own_folders(&from.join("build"), &to.join("build")).and(units_in_shared_folders(from, to))
}

fn entries(folder: &Path) -> io::Result<impl Iterator<Item = PathBuf> + use<>> {
    Ok(fs::read_dir(folder)?.flatten().map(|entry| entry.path()))
}

fn is_built(fingerprint: &Path) -> bool {
    entries(fingerprint).is_ok_and(|mut files| files.any(|file| file.extension().is_some_and(|it| it == "json")))
}

/// From Cargo 1.100 on, all of a unit lies in `build/PACKAGE/HASH`.
fn units_in_own_folders(from: &Path, to: &Path) -> io::Result<()> {
    for unit in entries(from)?.filter_map(|package| entries(&package).ok()).flatten() {
        let copy = to.join(unit.strip_prefix(from).map_err(io::Error::other)?);
        if is_built(&unit.join("fingerprint")) && !copy.exists() {
            for part in ["fingerprint", "run", "out"].into_iter().filter(|part| unit.join(part).exists()) {
                copy_tree(&unit.join(part), &copy.join(part))?;
            }
        }
    }
    Ok(())
}

/// Before Cargo 1.100, a unit is spread over `.fingerprint`, `build` and `deps`.
fn units_in_shared_folders(from: &Path, to: &Path) -> io::Result<()> {
    let mut new = Vec::new();
    for unit in fs::read_dir(from.join(".fingerprint"))?.flatten().map(|entry| entry.file_name()) {
        let [source, copy] = [from, to].map(|folder| folder.join(".fingerprint").join(&unit));
        if is_built(&source) && !copy.exists() {
            copy_tree(&source, &copy)?;
            new.push(unit.to_string_lossy().into_owned());
        }
    }
    for unit in new.iter().filter(|unit| from.join("build").join(unit).exists()) {
        copy_tree(&from.join("build").join(unit), &to.join("build").join(unit))?;
    }
    let hashes: BTreeSet<_> = new.iter().filter_map(|unit| unit.rsplit('-').next()).collect();
    fs::create_dir_all(to.join("deps"))?;
    for file in entries(&from.join("deps"))? {
        let hash = file.file_stem().and_then(|stem| stem.to_str()?.rsplit('-').next()).unwrap_or_default();
        if hashes.contains(hash) && file.extension().is_some_and(|it| it != "d") {
            let _ = fs::hard_link(&file, to.join("deps").join(file.file_name().unwrap_or_default()));
        }
    }
    Ok(())
}

/// rustc replaces its outputs and never writes into them, so a link to one is as good as a copy.
fn is_from_rustc(name: &str) -> bool {
    let is_script = name.replace('_', "-").starts_with("build-script-") && !name.ends_with(".d");
    is_script || name.ends_with(".rlib") || name.ends_with(".rmeta")
}

/// Keeps times, by which Cargo judges freshness.
fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)?.flatten().filter(|entry| entry.file_name() != TRIALS_FOLDER) {
        let (source, copy, metadata) = (entry.path(), to.join(entry.file_name()), entry.metadata()?);
        let is_linked = || is_from_rustc(&entry.file_name().to_string_lossy()) && fs::hard_link(&source, &copy).is_ok();
        if metadata.is_dir() {
            copy_tree(&source, &copy)?;
        } else if source.is_file() && !is_linked() {
            fs::copy(&source, &copy)?;
            let _ = File::options().write(true).open(&copy).and_then(|file| file.set_modified(metadata.modified()?));
        }
    }
    Ok(())
}
