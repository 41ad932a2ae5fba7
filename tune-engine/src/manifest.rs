//! What the manifests say: where the package's targets start, and its settings.

use std::fs;
use std::path::{Path, PathBuf};

use toml::{Table, Value};
use tune_core::{Error, Result, is_slip, read_text};
use tune_driver::Settings;
use tune_syntax::suggestion;

use crate::cargo::Cargo;

/// The kinds of target that Cargo discovers, with their folders.
const TARGETS: [(&str, &str); 4] =
    [("bin", "src/bin"), ("example", "examples"), ("test", "tests"), ("bench", "benches")];

pub struct Manifest {
    /// The first file of each target.
    pub roots: Vec<PathBuf>,
    /// Where a new target would appear.
    pub target_folders: Vec<PathBuf>,
    /// The root of its workspace, or its own folder.
    pub workspace: PathBuf,
    package: Table,
    /// Each `metadata.autotune` table with its place, the workspace's first.
    tables: Vec<(String, Table)>,
    /// The settings in the environment and then on the command line, each with its variable or flag.
    overrides: Vec<(String, &'static str, String)>,
}

pub fn read(folder: &Path) -> Result<Table> {
    let path = folder.join("Cargo.toml");
    read_text(&path)?.parse().map_err(|cause| Error::new(cause).at(path.display()))
}

impl Manifest {
    pub fn read(cargo: &Cargo) -> Result<Self> {
        let package = read(&cargo.package)?;
        let named =
            package.get("package").and_then(|it| it.get("workspace")?.as_str()).map(|path| cargo.package.join(path));
        let around =
            cargo.package.ancestors().take(if cargo.is_fetched() { 1 } else { usize::MAX }).map(Path::to_owned);
        let mut candidates = named.into_iter().chain(around).filter_map(|folder| Some((read(&folder).ok()?, folder)));
        let workspace = candidates.find(|(manifest, _)| manifest.contains_key("workspace"));

        let mut tables = Vec::new();
        let sections = workspace.iter().map(|(manifest, folder)| ("workspace", manifest, folder));
        for (section, manifest, folder) in sections.chain([("package", &package, &cargo.package)]) {
            let file = folder.join("Cargo.toml");
            cargo.watch(&file);
            let place = format!("{}, [{section}.metadata.autotune]", file.display());
            if let Some(found) = manifest.get(section).and_then(|it| it.get("metadata")?.get("autotune")) {
                let mut table = as_table(found, &place)?.clone();
                if let Some(Value::String(cache)) = table.get_mut("cache") {
                    *cache = folder.join(&*cache).to_string_lossy().into_owned();
                }
                tables.push((place, table));
            }
        }
        let mut target_folders = TARGETS.map(|(_, folder)| cargo.package.join(folder)).to_vec();
        let roots = roots(&package, &cargo.package, &target_folders);
        target_folders.extend(["src/lib.rs", "src/main.rs"].map(|file| cargo.package.join(file)));
        let workspace = workspace.map_or_else(|| cargo.package.clone(), |(_, folder)| folder);
        Ok(Self { roots, target_folders, workspace, package, tables, overrides: overrides(cargo)? })
    }

    /// Cargo's flag for the target whose first file is `root`.
    pub fn selection(&self, cargo: &Cargo, root: &Path) -> String {
        let is_here = |target: &&Value| {
            target.get("path").and_then(Value::as_str).is_some_and(|it| cargo.package.join(it) == root)
        };
        let listed = TARGETS.iter().find_map(|(kind, _)| {
            Some((*kind, self.package.get(*kind)?.as_array()?.iter().find(is_here)?.get("name")?.as_str()?))
        });
        let discovered = TARGETS.iter().find_map(|(kind, folder)| {
            let first = root.strip_prefix(cargo.package.join(folder)).ok()?.iter().next()?;
            Some((*kind, first.to_str()?.trim_end_matches(".rs")))
        });
        let main = (root == cargo.package.join("src/main.rs")).then_some(("bin", &*cargo.name));
        listed.or(discovered).or(main).map_or("--lib".into(), |(kind, name)| format!("--{kind}={name}"))
    }

    /// The defaults, overridden in turn by the workspace, the package, the kernel's tables, the environment and flags.
    pub fn settings(&self, kernel: Option<&str>) -> Result<Settings> {
        let mut settings = Settings::default();
        for (place, table) in &self.tables {
            for (key, value) in table.iter().filter(|(key, _)| *key != "kernels") {
                settings.set(key, &setting(key, value)).map_err(|error| error.at(place))?;
            }
        }
        for (place, name, table) in self.kernel_tables()? {
            // The tables of other kernels are read as well, to report their faults.
            let mut own = settings.clone();
            for (key, value) in table {
                if Settings::PACKAGE_KEYS.contains(&key.as_str()) {
                    return Err(
                        Error::new(format!("`{key}` holds for the whole package; move it out of this table")).at(place)
                    );
                }
                own.set(key, &setting(key, value)).map_err(|error| error.at(&place))?;
            }
            if kernel.is_some_and(|kernel| is_called(kernel, name)) {
                settings = own;
            }
        }
        for (place, key, value) in &self.overrides {
            settings.set(key, value).map_err(|error| error.at(place))?;
        }
        Ok(settings)
    }

    fn kernel_tables(&self) -> Result<Vec<(String, &str, &Table)>> {
        let mut found = Vec::new();
        for (place, table) in &self.tables {
            let Some(kernels) = table.get("kernels") else { continue };
            for (name, table) in as_table(kernels, place)? {
                let place = format!("{}.kernels.{name}]", place.trim_end_matches(']'));
                let table = as_table(table, &place)?;
                found.push((place, name.as_str(), table));
            }
        }
        Ok(found)
    }

    /// Refuses a table of the package's that names none of its `kernels`. The workspace's may be for another package.
    pub fn check_kernel_names(&self, kernels: &[String]) -> Result<()> {
        for (place, name, _) in self.kernel_tables()? {
            if place.contains("[package.")
                && !kernels.is_empty()
                && !kernels.iter().any(|kernel| is_called(kernel, name))
            {
                let known: Vec<_> = kernels.iter().filter_map(|kernel| kernel.rsplit("::").next()).collect();
                return Err(Error::new(format!("there is no kernel `{name}`; {}", suggestion(name, &known))).at(place));
            }
        }
        Ok(())
    }
}

/// A kernel answers to its name with any number of its modules.
pub fn is_called(kernel: &str, name: &str) -> bool {
    kernel.strip_suffix(name).is_some_and(|modules| modules.is_empty() || modules.ends_with("::"))
}

fn as_table<'a>(value: &'a Value, place: &str) -> Result<&'a Table> {
    value.as_table().ok_or_else(|| Error::new("expected a table of settings, such as `budget = \"20s\"`").at(place))
}

fn setting(key: &str, value: &Value) -> String {
    match value {
        Value::Array(items) if Settings::TEXT_LISTS.contains(&key) => {
            items.iter().map(|item| format!("{}{}", text(item), Settings::END)).collect()
        }
        _ => text(value),
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Integer(number) => number.to_string(),
        Value::Boolean(flag) => flag.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(","),
        other => format!("a {}", other.type_str()),
    }
}

fn overrides(cargo: &Cargo) -> Result<Vec<(String, &'static str, String)>> {
    let variable = |key: &str| format!("AUTOTUNE_{}", key.to_uppercase().replace('-', "_"));
    // The environment is shared with other tools, so only a near miss is an error.
    for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        let Some(typed) = name.strip_prefix("AUTOTUNE_").map(|typed| typed.to_lowercase().replace('_', "-")) else {
            continue;
        };
        if !Settings::KEYS.contains(&typed.as_str())
            && let Some(key) = Settings::KEYS.iter().find(|key| is_slip(&typed, key))
        {
            return Err(Error::new(format!("unknown setting `{name}`; did you mean `{}`?", variable(key))));
        }
    }
    let variables =
        Settings::KEYS.into_iter().filter_map(|key| Some((variable(key), key, cargo.variable(&variable(key))?)));
    let flags = cargo.command_line.iter().flat_map(|it| &it.settings);
    Ok(variables.chain(flags.map(|(key, value)| (format!("--{key}"), *key, value.clone()))).collect())
}

fn roots(manifest: &Table, package: &Path, folders: &[PathBuf]) -> Vec<PathBuf> {
    let listed = manifest
        .get("lib")
        .into_iter()
        .chain(TARGETS.iter().filter_map(|(kind, _)| manifest.get(*kind)?.as_array()).flatten());
    let paths = listed.filter_map(|target| target.get("path")?.as_str()).chain(["src/lib.rs", "src/main.rs"]);
    let mut roots: Vec<_> = paths.map(|path| package.join(path)).collect();
    let entries =
        folders.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten().map(|entry| entry.path());
    let mut discovered: Vec<_> = entries.map(|path| if path.is_dir() { path.join("main.rs") } else { path }).collect();
    discovered.retain(|path| path.extension().is_some_and(|extension| extension == "rs"));
    discovered.sort();
    roots.extend(discovered);
    roots
}
