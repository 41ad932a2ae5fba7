//! Hands generated code to the macro.

use std::collections::BTreeMap;
use std::fs;

use tune_core::{Error, Result, digest};
use tune_driver::PlannedKernel;
use tune_syntax::{BAKED_DIGEST, BAKED_FOLDER, BAKED_FROZEN, Part};

use crate::cargo::{Cargo, set_variable};

pub struct Baked<'a> {
    pub planned: &'a PlannedKernel,
    pub part: Part,
    pub code: String,
}

/// Code by file name. Kernels with the same tokens may reach different helpers, and then get a file each.
fn named<'a>(all: &'a [Baked<'_>]) -> BTreeMap<String, &'a str> {
    let mut twins = BTreeMap::<_, Vec<_>>::new();
    all.iter().for_each(|it| twins.entry(it.planned.kernel.syntax().baked_file(it.part)).or_default().push(it));
    let mut files = BTreeMap::new();
    for (name, twins) in twins {
        let are_alike = twins.iter().all(|twin| twin.code == twins[0].code);
        files.insert(name, if are_alike { &*twins[0].code } else { "" });
        files.extend(twins.into_iter().filter(|_| !are_alike).map(|it| (it.planned.located_file(it.part), &*it.code)));
    }
    files
}

/// Leaves exactly `files` in the folder that the macro reads.
pub fn publish(cargo: &Cargo, files: &[Baked<'_>], is_frozen: bool) -> Result<()> {
    let folder = cargo.out.join("autotune-baked");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
    let files = named(files);
    for (name, code) in &files {
        let path = folder.join(name);
        fs::write(&path, code).map_err(Error::io("write", &path))?;
    }
    let everything: String = files.iter().flat_map(|(name, code)| [name.as_str(), code]).collect();
    set_variable(BAKED_FOLDER, folder.display());
    set_variable(BAKED_DIGEST, format!("{} {}", cargo.name, digest(&everything)));
    if is_frozen {
        set_variable(BAKED_FROZEN, 1);
    }
    Ok(())
}
