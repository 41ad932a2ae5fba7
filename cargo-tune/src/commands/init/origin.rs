//! Where a package is to get autotune from. It must be the release of this command.

use std::path::{Path, PathBuf};

use toml_edit::{DocumentMut, InlineTable, Value};
use tune_core::{Error, Result};

use crate::workspace::VERSION;

pub enum Origin {
    Registry,
    Checkout(PathBuf),
    Git { url: String, commit: String },
}

impl Origin {
    pub fn checkout(folder: &Path) -> Result<Self> {
        if !["autotune", "tune-build"].iter().all(|it| folder.join(it).join("Cargo.toml").is_file()) {
            let message = "this is no checkout of autotune; name the folder that holds `tune-build`";
            return Err(Error::new(message).at(folder.display()));
        }
        // Cargo mishandles the `\\?\` with which the standard library would start it on Windows.
        Ok(Self::Checkout(dunce::canonicalize(folder).map_err(Error::io("read", folder))?))
    }

    /// Git comes first: Cargo builds from a checkout of its own then, which it may remove and no other machine has.
    pub fn of_this_command() -> Self {
        let installed =
            || std::fs::read_to_string(std::env::current_exe().ok()?.ancestors().nth(2)?.join(".crates.toml")).ok();
        let built_from = || Self::checkout(Path::new(env!("CARGO_MANIFEST_DIR")).parent()?).ok();
        installed().and_then(|list| Self::git(&list)).or_else(built_from).unwrap_or(Self::Registry)
    }

    /// `list` is what `cargo install` keeps beside its `bin` folder.
    fn git(list: &str) -> Option<Self> {
        let (list, start) = (list.parse::<DocumentMut>().ok()?, format!("{} {VERSION} (git+", env!("CARGO_PKG_NAME")));
        let source = list.get("v1")?.as_table()?.iter().find_map(|(package, _)| package.strip_prefix(&start))?;
        let (address, commit) = source.strip_suffix(')')?.rsplit_once('#')?;
        Some(Self::Git { url: address.split('?').next()?.to_owned(), commit: commit.to_owned() })
    }

    /// The dependency on `package`, for a manifest.
    pub fn entry(&self, package: &str) -> Value {
        let versioned = |source: &[(&str, &str)]| {
            [("version", VERSION)].iter().chain(source).copied().collect::<InlineTable>().into()
        };
        match self {
            Self::Registry => VERSION.into(),
            Self::Checkout(folder) => versioned(&[("path", &folder.join(package).to_string_lossy())]),
            Self::Git { url, commit } => versioned(&[("git", url), ("rev", commit)]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_from_git_names_its_own_commit() {
        let entry = |source: &str| {
            let list =
                format!("[v1]\n'other 1.0.0 (git+file:///other#1)' = []\n'cargo-tune {VERSION} ({source})' = []");
            Origin::git(&list).map(|origin| origin.entry("autotune").to_string())
        };
        let expected = format!(r#"{{ version = "{VERSION}", git = "file:///a%20b", rev = "c0ffee" }}"#);
        assert_eq!(entry("git+file:///a%20b#c0ffee"), Some(expected.clone()));
        assert_eq!(entry("git+file:///a%20b?branch=main#c0ffee"), Some(expected));
        assert_eq!(entry("path+file:///a"), None);
    }
}
