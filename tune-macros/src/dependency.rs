//! The name under which the package depends on `autotune`.

use std::path::PathBuf;

use toml::Table;
use tune_syntax::RUNTIME;

const PACKAGE: &str = "autotune";

pub fn runtime() -> syn::Path {
    let folder = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    // A rename that is inherited stands in the workspace's manifest.
    let mut manifests = folder.ancestors().filter_map(|folder| std::fs::read_to_string(folder.join("Cargo.toml")).ok());
    let name = manifests.find_map(|text| name_in(&text.parse().ok()?)).unwrap_or_else(|| PACKAGE.to_owned());
    syn::parse_str(&RUNTIME.replacen(PACKAGE, &name.replace('-', "_"), 1))
        .expect("a dependency's name is an identifier")
}

fn name_in(table: &Table) -> Option<String> {
    let is_ours = |(name, entry): &(&String, &toml::Value)| {
        entry.get("package").and_then(|it| it.as_str()).unwrap_or(name) == PACKAGE
    };
    let mut dependencies =
        ["dependencies", "dev-dependencies"].into_iter().filter_map(|kind| table.get(kind)?.as_table()).flatten();
    let targets = table.get("target").and_then(|it| it.as_table()).into_iter().flat_map(Table::values);
    let mut nested = targets.chain(table.get("workspace")).filter_map(|it| it.as_table());
    dependencies.find(is_ours).map(|(name, _)| name.clone()).or_else(|| nested.find_map(name_in))
}
