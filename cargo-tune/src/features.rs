//! The sets of features under which a package is commonly built, whatever the command line says.

use std::collections::BTreeSet;
use std::path::Path;

use tune_core::Result;

use crate::cargo_toml::{self, dependencies, members};

pub type Features = BTreeSet<String>;

/// The default features, all of them, and none, without repeats.
pub fn common_sets(folder: &Path) -> Result<Vec<Features>> {
    let manifest = cargo_toml::read(folder)?;
    let optional = dependencies(&manifest, "dependencies").filter(|(_, entry)| entry.get("optional").is_some());
    let all: Features = members(manifest.get("features")).chain(optional).map(|(name, _)| name.to_owned()).collect();

    let (mut default, mut open) = (Features::new(), vec!["default"]);
    while let Some(name) = open.pop() {
        if all.contains(name) && default.insert(name.to_owned()) {
            let enabled = manifest.get("features").and_then(|it| it.get(name)?.as_array()).into_iter().flatten();
            open.extend(enabled.filter_map(|entry| entry.as_str()?.split('/').next()));
        }
    }
    let mut sets = vec![default, all, Features::new()];
    sets.dedup();
    Ok(sets)
}
