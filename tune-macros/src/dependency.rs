//! The name under which the package depends on `autotune`.

use std::path::PathBuf;

use toml::de::DeTable;
use tune_syntax::RUNTIME;

const PACKAGE: &str = "autotune";

pub fn runtime() -> syn::Path {
    let folder = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    // A rename that is inherited stands in the workspace's manifest.
    let mut manifests = folder.ancestors().filter_map(|folder| std::fs::read_to_string(folder.join("Cargo.toml")).ok());
    let name =
        manifests.find_map(|text| name_in(DeTable::parse(&text).ok()?.get_ref())).unwrap_or_else(|| PACKAGE.to_owned());
    syn::parse_str(&RUNTIME.replacen(PACKAGE, &name.replace('-', "_"), 1))
        .expect("a dependency's name is an identifier")
}

fn table<'a>(outer: &'a DeTable<'a>, key: &str) -> Option<&'a DeTable<'a>> {
    outer.get(key)?.get_ref().as_table()
}

fn name_in(manifest: &DeTable<'_>) -> Option<String> {
    for (name, entry) in ["dependencies", "dev-dependencies"].iter().filter_map(|kind| table(manifest, kind)).flatten()
    {
        let package = entry.get_ref().get("package").and_then(|package| package.get_ref().as_str());
        if package.unwrap_or(name.get_ref()) == PACKAGE {
            return Some(name.get_ref().to_string());
        }
    }
    let targets = table(manifest, "target").into_iter().flatten().filter_map(|(_, target)| target.get_ref().as_table());
    targets.chain(table(manifest, "workspace")).find_map(name_in)
}
