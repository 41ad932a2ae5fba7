//! Reads a package's manifest.

use std::path::Path;

use toml_edit::{DocumentMut, Item};
use tune_core::{Error, Result, read_text};

pub fn read(folder: &Path) -> Result<DocumentMut> {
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
