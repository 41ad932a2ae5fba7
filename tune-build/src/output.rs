//! Hands generated code to the macro.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use tune_core::{Error, Result, digest};
use tune_syntax::{BAKED_DIGEST, BAKED_FOLDER, BAKED_FROZEN, Kernel, located_file};

use crate::cargo::{Cargo, set_variable};
use crate::store::Store;

/// One part of a kernel's code, which is in the store.
pub struct Baked {
    /// The file in which the macro looks for it.
    name: String,
    location: (PathBuf, usize),
    digest: String,
}

impl Baked {
    pub fn parts(kernel: &Kernel, location: &(PathBuf, usize), digests: &[String]) -> Vec<Self> {
        let part = |(part, digest): (_, &String)| Self {
            name: kernel.baked_file(part),
            location: location.clone(),
            digest: digest.clone(),
        };
        kernel.parts().zip(digests).map(part).collect()
    }
}

/// Digests by file name. Kernels with the same tokens may reach different helpers, and then get a file each.
fn named<'a>(all: &'a [Baked], nothing: &'a str) -> BTreeMap<String, &'a str> {
    let mut twins = BTreeMap::<_, Vec<_>>::new();
    all.iter().for_each(|it| twins.entry(&it.name).or_default().push(it));
    let mut files = BTreeMap::new();
    for (name, twins) in twins {
        let are_alike = twins.iter().all(|twin| twin.digest == twins[0].digest);
        files.insert(name.clone(), if are_alike { &twins[0].digest } else { nothing });
        let own = twins.into_iter().filter(|_| !are_alike);
        files.extend(own.map(|it| (located_file(&it.location.0, it.location.1, name), &*it.digest)));
    }
    files
}

/// Leaves exactly `files` in the folder that the macro reads.
pub fn publish(cargo: &Cargo, store: &mut Store, files: &[Baked], is_frozen: bool) -> Result<()> {
    let folder = cargo.out.join("autotune-baked");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
    let nothing = store.add("")?;
    let files = named(files, &nothing);
    for (name, digest) in &files {
        let (stored, path) = (store.path(digest), folder.join(name));
        fs::hard_link(&stored, &path)
            .or_else(|_| fs::copy(&stored, &path).map(drop))
            .map_err(Error::io("write", &path))?;
    }
    let everything: String = files.iter().flat_map(|(name, digest)| [name.as_str(), digest]).collect();
    set_variable(BAKED_FOLDER, folder.display());
    set_variable(BAKED_DIGEST, format!("{} {}", cargo.name, digest(&everything)));
    if is_frozen {
        set_variable(BAKED_FROZEN, 1);
    }
    Ok(())
}
