//! Where a workspace's `Cargo.lock` is. From Cargo 1.97 on, `resolver.lockfile-path` can move it.

use std::path::{Path, PathBuf};
use std::{env, fs};

pub const PATH_VARIABLE: &str = "CARGO_RESOLVER_LOCKFILE_PATH";

pub struct LockFilePlace {
    pub workspace: PathBuf,
    pub path: PathBuf,
}

impl LockFilePlace {
    /// The nearest one in `start` or above it, whatever the configuration says.
    pub fn usual(start: &Path) -> Option<Self> {
        let workspace = start.ancestors().find(|folder| folder.join("Cargo.lock").is_file())?;
        Some(Self { workspace: workspace.to_owned(), path: workspace.join("Cargo.lock") })
    }

    /// That which a Cargo uses that was started in `start`. An older Cargo ignores the setting, and makes no file there.
    pub fn of_cargo_in(start: &Path) -> Option<Self> {
        let Some(path) = configured(start).filter(|path| path.is_file()) else { return Self::usual(start) };
        let manifest = |folder: &Path| fs::read_to_string(folder.join("Cargo.toml")).ok();
        let root = start.ancestors().find(|folder| manifest(folder).is_some_and(|text| text.contains("[workspace")));
        let workspace = root.or_else(|| start.ancestors().find(|folder| manifest(folder).is_some()))?;
        Some(Self { workspace: workspace.to_owned(), path })
    }
}

fn configured(start: &Path) -> Option<PathBuf> {
    if let Some(path) = env::var_os(PATH_VARIABLE) {
        return Some(start.join(path));
    }
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    start.ancestors().map(|folder| folder.join(".cargo")).chain(home).find_map(|folder| {
        let text = fs::read_to_string(folder.join("config.toml")).ok()?;
        Some(folder.parent()?.join(text.lines().find_map(path_in)?))
    })
}

/// Every build compiles this crate, so it does without a parser of TOML.
fn path_in(line: &str) -> Option<String> {
    let (before, rest) = line.split_once("lockfile-path")?;
    let value = rest.trim_start_matches(['"', ' ', '\t']).strip_prefix('=')?.trim_start();
    let quote = value.chars().next().filter(|quote| "'\"".contains(*quote) && !before.contains('#'))?;
    let path = value[1..].split(quote).next()?;
    Some(if quote == '"' { path.replace(r"\\", r"\") } else { path.to_owned() })
}

#[test]
fn a_moved_lock_file_is_found_from_a_member() {
    let root = env::temp_dir().join(format!("autotune-lock-file-{}", std::process::id()));
    let write = |name: &str, text: &str| {
        fs::create_dir_all(root.join(name).parent().unwrap()).and_then(|()| fs::write(root.join(name), text)).unwrap()
    };
    let found = || LockFilePlace::of_cargo_in(&root.join("member")).map(|place| [place.workspace, place.path]);
    write("Cargo.toml", "[workspace]");
    write("member/Cargo.toml", "[package]");
    write("Cargo.lock", "");
    write(
        ".cargo/config.toml",
        "[resolver]\r\n# lockfile-path = 'old'\r\nlockfile-path = \"far off/Cargo.lock\" # Why.",
    );
    assert_eq!(found(), Some([root.clone(), root.join("Cargo.lock")]));
    write("far off/Cargo.lock", "");
    assert_eq!(found(), Some([root.clone(), root.join("far off/Cargo.lock")]));
    fs::remove_dir_all(root).unwrap();
}
