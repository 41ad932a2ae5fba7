//! Hands generated code to the macro.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use tune_core::{Error, Result, digest};
use tune_syntax::{BAKED_DIGEST, BAKED_FOLDER, BAKED_FROZEN, Kernel, LIBRARY_FOLDER, located_file};

use crate::cargo::{Cargo, link_from, set_variable};
use crate::code_cache::{CacheInputs, CacheKey, CodeCache};
use crate::lift::remove_unused;
use crate::package::KeyedKernel;

/// One part of a kernel's code, which is in the store.
struct Baked {
    /// The file in which the macro looks for it.
    name: String,
    /// The one for this kernel alone, and whether the macro may know it by no other.
    located: (String, bool),
    digest: String,
}

/// The code of this run's kernels.
pub struct Output {
    pub store: CodeCache,
    parts: Vec<Baked>,
}

impl Output {
    pub fn open(cargo: &Cargo) -> Result<Self> {
        Ok(Self { store: CodeCache::open(cargo)?, parts: Vec::new() })
    }

    /// Adds the code that the last run baked from the same inputs, and says whether there is any.
    pub fn recall(&mut self, cache_inputs: &CacheInputs, kernel: &KeyedKernel) -> bool {
        let digests = self.store.recall(cache_inputs, &CacheKey::of(kernel));
        digests.map(|digests| self.list(&kernel.found.kernel, &kernel.found.location, &digests)).is_some()
    }

    /// Adds the text of each part, and returns their digests.
    pub fn add<'a>(
        &mut self,
        kernel: &Kernel,
        location: &(PathBuf, usize),
        texts: impl IntoIterator<Item = &'a str>,
    ) -> Result<Vec<String>> {
        let digests = texts.into_iter().map(|text| self.store.add(text)).collect::<Result<Vec<_>>>()?;
        self.list(kernel, location, &digests);
        Ok(digests)
    }

    fn list(&mut self, kernel: &Kernel, location: &(PathBuf, usize), digests: &[String]) {
        for (part, digest) in kernel.parts().zip(digests) {
            self.parts.push(Baked {
                name: kernel.baked_file(part),
                located: (located_file(&location.0, location.1, &kernel.located_name(part)), kernel.may_be_rewritten()),
                digest: digest.clone(),
            });
        }
    }

    /// Leaves exactly this code in the folder that the macro reads.
    pub fn publish(self, cargo: &Cargo, is_frozen: bool) -> Result<()> {
        let folder = cargo.out.join("autotune-baked");
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
        let nothing = self.store.add("")?;
        let files = named(&self.parts, &nothing);
        for (name, digest) in &files {
            let (stored, path) = (self.store.path(digest), folder.join(name));
            fs::hard_link(&stored, &path)
                .or_else(|_| fs::copy(&stored, &path).map(drop))
                .map_err(Error::io("write", &path))?;
        }
        let (engine, path) = (tune_driver::executable()?, folder.join(tune_base::ENGINE_FILE));
        fs::write(&path, engine.as_os_str().as_encoded_bytes()).map_err(Error::io("write", &path))?;
        let libraries = folder.with_file_name(LIBRARY_FOLDER);
        fs::create_dir_all(&libraries).map_err(Error::io("create", &libraries))?;
        remove_unused(&libraries);
        link_from(&libraries);
        let everything: String = files.iter().flat_map(|(name, digest)| [name.as_str(), digest]).collect();
        set_variable(BAKED_FOLDER, folder.display());
        set_variable(BAKED_DIGEST, format!("{} {}", cargo.name, digest(&everything)));
        if is_frozen {
            set_variable(BAKED_FROZEN, 1);
        }
        self.store.close()
    }
}

/// Digests by file name. Kernels with the same tokens may reach different helpers, and then get a file each.
fn named<'a>(all: &'a [Baked], nothing: &'a str) -> BTreeMap<String, &'a str> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    all.iter().for_each(|it| by_name.entry(&it.name).or_default().push(it));
    let mut files = BTreeMap::new();
    for (name, namesakes) in by_name {
        let are_alike = namesakes.iter().all(|it| it.digest == namesakes[0].digest);
        files.insert(name.clone(), if are_alike { &namesakes[0].digest } else { nothing });
        let own = namesakes.into_iter().filter(|it| !are_alike || it.located.1);
        files.extend(own.map(|it| (it.located.0.clone(), &*it.digest)));
    }
    files
}
