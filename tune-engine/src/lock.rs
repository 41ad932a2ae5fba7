//! The lock file of the build, which Cargo does not name to a script.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toml::{Table, Value};
use tune_base::folders::CARGO_FOLDER;
use tune_base::lock_file::LockFilePlace;

use crate::cargo::Cargo;

pub struct LockFile {
    pub place: LockFilePlace,
    packages: Vec<Value>,
}

fn field<'a>(package: &'a Value, name: &str) -> &'a str {
    package.get(name).and_then(Value::as_str).unwrap_or_default()
}

/// Each dependency is a name, and a version too where the name is not enough.
fn dependencies(package: &Value) -> impl Iterator<Item = &str> {
    package.get("dependencies").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

impl LockFile {
    /// The lock file of a workspace that depends on the package, else the package's own.
    ///
    /// A fetched package keeps its own, so that the records which it ships stay current.
    pub fn find(cargo: &Cargo) -> Option<Self> {
        if let Some(command_line) = &cargo.command_line {
            return Self::read(LockFilePlace::of_cargo_in(&command_line.workspace)?);
        }
        let nearest = |start: &Path| Self::read(LockFilePlace::of_cargo_in(start)?);
        let callers = [std::env::var_os(CARGO_FOLDER).map(PathBuf::from), Some(cargo.target_folder().to_owned())]
            .into_iter()
            .flatten();
        let mut outer = callers.filter(|_| !cargo.is_fetched()).filter_map(|folder| nearest(&folder));
        let is_ours = |entry: &str| entry.split(' ').next() == Some(&cargo.name);
        let find_own = if cargo.is_fetched() { LockFilePlace::usual } else { LockFilePlace::of_cargo_in };
        let own = || Self::read(find_own(&cargo.package)?).filter(|lock| lock.named(&cargo.name).next().is_some());
        outer.find(|lock| lock.packages.iter().flat_map(dependencies).any(is_ours)).or_else(own)
    }

    fn read(place: LockFilePlace) -> Option<Self> {
        let mut table: Table = std::fs::read_to_string(&place.path).ok()?.parse().ok()?;
        let Value::Array(packages) = table.remove("package")? else { return None };
        Some(Self { place, packages })
    }

    fn named<'a>(&'a self, entry: &'a str) -> impl Iterator<Item = &'a Value> {
        let mut words = entry.split(' ');
        let (name, version) = (words.next().unwrap_or_default(), words.next());
        self.packages
            .iter()
            .filter(move |it| field(it, "name") == name && version.is_none_or(|v| field(it, "version") == v))
    }

    /// The exact release of `user`'s dependency `name`, and of all that it depends on.
    pub fn releases(&self, user: &str, name: &str) -> BTreeSet<String> {
        let mut open: Vec<_> =
            self.named(user).flat_map(dependencies).filter(|it| it.split(' ').next() == Some(name)).collect();
        let mut found = BTreeSet::new();
        while let Some(entry) = open.pop() {
            for package in self.named(entry) {
                let commit = field(package, "source").split_once('#').unwrap_or_default().1;
                let name = field(package, "name");
                if name != "autotune"
                    && name != "tune-build"
                    && found.insert(format!("{name} {} {commit}", field(package, "version")))
                {
                    open.extend(dependencies(package));
                }
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dependency_has_its_own_version_and_those_below_it_and_no_other() {
        let text = r#"package = [
            { name = "app", version = "0.1.0", dependencies = ["hash 2.0.0", "log"] },
            { name = "hash", version = "1.0.0" },
            { name = "hash", version = "2.0.0", dependencies = ["bits"] },
            { name = "bits", version = "0.3.0", source = "git+https://example.com/bits#abc" },
            { name = "log", version = "0.4.0", dependencies = ["hash 1.0.0"] },
        ]"#;
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("Cargo.lock"), text).unwrap();
        let releases = LockFile::read(LockFilePlace::usual(folder.path()).unwrap()).unwrap().releases("app", "hash");
        assert_eq!(Vec::from_iter(releases), ["bits 0.3.0 abc", "hash 2.0.0 "]);
    }
}
