//! The sets of features under which a package is commonly built, whatever the command line says.

use std::collections::BTreeSet;
use std::path::Path;

use toml_edit::{DocumentMut, Item};
use tune_core::{Error, Result, read_text};

pub type Features = BTreeSet<String>;

pub fn manifest(folder: &Path) -> Result<DocumentMut> {
    let path = folder.join("Cargo.toml");
    read_text(&path)?.parse().map_err(|cause| Error::new(cause).at(path.display()))
}

/// The members of a table, if `item` is one.
pub fn members(item: Option<&Item>) -> impl Iterator<Item = (&str, &Item)> {
    item.and_then(Item::as_table_like).into_iter().flat_map(|table| table.iter())
}

/// The entries of all tables called `kind`, such as `dependencies`, those of single targets too.
pub fn dependencies<'a>(manifest: &'a DocumentMut, kind: &'a str) -> impl Iterator<Item = (&'a str, &'a Item)> {
    let sections = [manifest.as_item()].into_iter().chain(members(manifest.get("target")).map(|(_, section)| section));
    sections.flat_map(move |section| members(section.get(kind)))
}

/// The default features, all of them, and none, without repeats.
pub fn common_sets(folder: &Path) -> Result<Vec<Features>> {
    let manifest = manifest(folder)?;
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
