//! Adds the two dependencies to a manifest, keeping its comments and layout.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use toml_edit::{DocumentMut, InlineTable, Item, Value};
use tune_core::{Error, Result};

use super::origin::Origin;
use crate::cargo_toml::{dependencies, members};

const WANTED: [(&str, &str); 2] = [("dependencies", "autotune"), ("build-dependencies", "tune-build")];
/// The keys of an entry that say where its package comes from, other than `path`.
const SOURCE_KEYS: [&str; 6] = ["version", "registry", "git", "branch", "tag", "rev"];

/// The package's build script, which need not exist yet.
pub fn script(manifest: &DocumentMut, folder: &Path) -> Result<PathBuf> {
    match manifest.get("package").and_then(|package| package.get("build")) {
        Some(off) if off.as_bool() == Some(false) => {
            let message = "`build = false` turns build scripts off; remove that line";
            Err(Error::new(message).at(folder.join("Cargo.toml").display()))
        }
        named => Ok(folder.join(named.and_then(Item::as_str).unwrap_or("build.rs"))),
    }
}

fn named<'a>(mut entries: impl Iterator<Item = (&'a str, &'a Item)>, package: &str) -> Option<(&'a str, &'a Item)> {
    entries.find(|(key, entry)| entry.get("package").and_then(Item::as_str).unwrap_or(key) == package)
}

/// The manifest's new text, or `None` if it has both dependencies. `root` is the workspace's manifest.
pub fn with_dependencies(text: &str, root: &DocumentMut, origin: &Origin) -> Result<Option<String>> {
    let old: DocumentMut = text.parse().map_err(Error::new)?;
    let mut new = old.clone();
    let shared = |package| named(members(root.get("workspace").and_then(|it| it.get("dependencies"))), package);
    let own = |kind, package| {
        let inherited = || dependencies(&old, kind).find(|(key, _)| shared(package).is_some_and(|it| it.0 == *key));
        named(dependencies(&old, kind), package).or_else(inherited)
    };
    let missing: Vec<_> = WANTED.into_iter().filter(|&(kind, package)| own(kind, package).is_none()).collect();
    // The two must come from one release, so one that is there says where the other is.
    let present = WANTED.into_iter().find_map(|(kind, package)| own(kind, package)).map(|(_, entry)| entry);
    for &(kind, package) in &missing {
        let (key, entry) = match (shared(package), present.filter(|it| it.get("workspace").is_none())) {
            (Some((key, _)), _) => (key, InlineTable::from_iter([("workspace", true)]).into()),
            (None, Some(present)) => (package, beside(present, package)),
            (None, None) => (package, origin.entry(package)),
        };
        let table = new.entry(kind).or_insert_with(toml_edit::table).as_table_like_mut();
        let table = table.ok_or_else(|| Error::new(format!("`{kind}` is no table")))?;
        let was_sorted = table.iter().map(|(key, _)| key).is_sorted();
        table.insert(key, Item::Value(entry));
        if was_sorted {
            table.sort_values();
        }
    }
    Ok((!missing.is_empty()).then(|| new.to_string()))
}

/// The entry of `package` from the same source as `present`.
fn beside(present: &Item, package: &str) -> Value {
    if let Some(version) = present.as_str() {
        return version.into();
    }
    let text = |key| Some((key, present.get(key)?.as_str()?.to_owned()));
    // Windows would join the name with a backslash, which Cargo reads only there.
    let beside = |path: &str| Path::new(path).with_file_name(package).to_string_lossy().replace(MAIN_SEPARATOR, "/");
    let path = text("path").map(|(key, path)| (key, beside(&path)));
    SOURCE_KEYS.into_iter().filter_map(text).chain(path).collect::<InlineTable>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn added(text: &str, root: &str) -> Option<String> {
        with_dependencies(text, &root.parse().unwrap(), &Origin::Registry).unwrap()
    }

    #[test]
    fn comments_order_and_spacing_stay() {
        let old = "[package]\nname='a'   # Odd.\n\n[dependencies]\n# Why.\nzed   = \"1\"\nanyhow = \"1\"\n\n[profile.release]\nlto = true\n";
        let new = added(old, "").unwrap();
        let expected = old.replace("\n\n[profile", "\nautotune = \"0.1.0\"\n\n[profile");
        assert_eq!(new, expected + "\n[build-dependencies]\ntune-build = \"0.1.0\"\n");
        assert_eq!(added(&new, ""), None);
    }

    #[test]
    fn the_missing_one_comes_from_where_the_other_does() {
        let renamed = added(
            "[dependencies]\nfast = { package = 'autotune', path = '../x/autotune', features = ['rayon'] }\n",
            "",
        );
        assert!(
            renamed
                .unwrap()
                .ends_with("'rayon'] }\n\n[build-dependencies]\ntune-build = { path = \"../x/tune-build\" }\n")
        );
        let inherited = added(
            "[dependencies]\nfast.workspace = true\n",
            "[workspace.dependencies]\nfast = { package = 'autotune' }\ntune-build = '1'",
        );
        assert_eq!(
            inherited.unwrap(),
            "[dependencies]\nfast.workspace = true\n\n[build-dependencies]\ntune-build = { workspace = true }\n"
        );
    }
}
