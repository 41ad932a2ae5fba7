//! Hands generated code to the macro.

use std::collections::BTreeMap;
use std::fs;

use tune_core::{Error, Result, digest};
use tune_syntax::{BAKED_DIGEST, BAKED_FOLDER, BAKED_FROZEN};

use crate::cargo::{Cargo, set_variable};

/// Leaves exactly `files`, each a name with its code, in the folder that the macro reads.
pub fn publish(cargo: &Cargo, files: &[(String, String)], is_frozen: bool) -> Result<()> {
    let folder = cargo.out.join("autotune-baked");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
    let files: BTreeMap<_, _> = files.iter().map(|(name, code)| (name.as_str(), code.as_str())).collect();
    for (name, code) in &files {
        let path = folder.join(name);
        fs::write(&path, code).map_err(Error::io("write", &path))?;
    }
    let everything: String = files.into_iter().flat_map(<[_; 2]>::from).collect();
    set_variable(BAKED_FOLDER, folder.display());
    set_variable(BAKED_DIGEST, format!("{} {}", cargo.name, digest(&everything)));
    if is_frozen {
        set_variable(BAKED_FROZEN, 1);
    }
    Ok(())
}
