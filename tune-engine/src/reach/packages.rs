//! What a package's manifest says about the crates that its code can name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

#[derive(Clone)]
pub(super) enum Dependency {
    /// Its source can be edited, so its items count one by one.
    Local(PathBuf),
    /// It comes from a registry or from git, and has this package name.
    Released(String),
}

pub(super) struct PackageCrates {
    pub name: String,
    /// The first file of its library.
    pub library: PathBuf,
    /// The dependencies by the name that code uses, its own library among them.
    pub dependencies: BTreeMap<String, Dependency>,
}

fn manifest(folder: &Path) -> Option<Value> {
    crate::manifest::read(folder).ok().map(Value::Table)
}

fn text<'a>(table: &'a Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().try_fold(table, |table, key| table.get(key))?.as_str()
}

impl PackageCrates {
    pub fn read(folder: &Path) -> Option<Self> {
        let own = manifest(folder)?;
        let name = text(&own, &["package", "name"])?.to_owned();
        let workspace = folder.ancestors().find_map(|root| Some((manifest(root)?.get("workspace")?.clone(), root)));
        let sections = own.get("target").and_then(Value::as_table).into_iter().flat_map(Table::values).chain([&own]);
        let tables = sections.flat_map(|it| ["dependencies", "dev-dependencies"].map(|kind| it.get(kind)?.as_table()));

        let own_name = text(&own, &["lib", "name"]).unwrap_or(&name).replace('-', "_");
        let mut dependencies = BTreeMap::from([(own_name, Dependency::Local(folder.to_owned()))]);
        for (key, entry) in tables.flatten().flatten() {
            let inherited = workspace.as_ref().filter(|_| entry.get("workspace").is_some());
            let inherited = inherited.and_then(|(table, root)| Some((table.get("dependencies")?.get(key)?, *root)));
            let (entry, base) = inherited.unwrap_or((entry, folder));
            let package = text(entry, &["package"]).unwrap_or(key);
            let dependency = match text(entry, &["path"]) {
                _ if package == "autotune" => continue,
                Some(path) => Dependency::Local(base.join(path)),
                None => Dependency::Released(package.to_owned()),
            };
            dependencies.insert(key.replace('-', "_"), dependency);
        }
        Some(Self { library: folder.join(text(&own, &["lib", "path"]).unwrap_or("src/lib.rs")), name, dependencies })
    }
}
