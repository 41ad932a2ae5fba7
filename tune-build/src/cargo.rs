//! What Cargo tells a build script, and what the script tells Cargo.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{env, fs};

use tune_core::{Error, Result};
use tune_driver::{Target, Toolchain};

use crate::cfg::Predicate;

/// Set for the build that a script starts to measure within its crate. It holds the first build's target folder.
pub const NESTED: &str = "__AUTOTUNE_NESTED";
/// The folder in `OUT_DIR` that lasts only while the script runs.
pub const TRIALS_FOLDER: &str = "autotune-trials";

pub struct Cargo {
    pub package: PathBuf,
    pub name: String,
    pub version: String,
    pub out: PathBuf,
    pub target: Target,
    pub is_cross: bool,
    pub is_optimised: bool,
    pub jobs: usize,
    jobserver: Option<jobserver::Client>,
}

/// A variable of Cargo's own. Cargo reruns the script by itself when one changes.
fn given(name: &str) -> Result<String> {
    env::var(name).map_err(|_| Error::new(format!("`{name}` is not set; call `tune_build::tune()` from build.rs")))
}

/// A variable of the user's, unless it is empty. The script is rerun when it changes.
pub fn variable(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name).map(|value| value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

pub fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

pub fn set_variable(name: &str, value: impl Display) {
    println!("cargo::rustc-env={name}={value}");
}

pub fn link_from(folder: &Path) {
    println!("cargo::rustc-link-search=native={}", folder.display());
}

// Each line gets its own prefix, so that no text in a message can pass for a directive.
pub fn warning(message: impl Display) {
    message.to_string().lines().for_each(|line| println!("cargo::warning={line}"));
}

pub fn error(message: impl Display) {
    message.to_string().lines().for_each(|line| println!("cargo::error={line}"));
}

impl Cargo {
    pub fn from_environment() -> Result<Self> {
        // SAFETY: Cargo opened the descriptors that it names, and nothing here has closed or reused them.
        let jobserver = unsafe { jobserver::Client::from_env() };
        let (triple, features) = (given("TARGET")?, given("CARGO_CFG_TARGET_FEATURE").unwrap_or_default());
        Ok(Self {
            package: given("CARGO_MANIFEST_DIR")?.into(),
            name: given("CARGO_PKG_NAME")?,
            version: given("CARGO_PKG_VERSION")?,
            out: given("OUT_DIR")?.into(),
            target: Target::new(&triple, &given("CARGO_CFG_TARGET_ARCH")?, &features.split(',').collect::<Vec<_>>()),
            is_cross: triple != given("HOST")?,
            is_optimised: given("OPT_LEVEL")? != "0",
            jobs: given("NUM_JOBS")?.parse().unwrap_or(1),
            jobserver,
        })
    }

    pub fn jobserver(&self) -> Option<jobserver::Client> {
        self.jobserver.clone()
    }

    /// `OUT_DIR` is `target/[triple/]profile/build/package/out`.
    pub fn target_folder(&self) -> &Path {
        let folder = self.out.ancestors().nth(4).unwrap_or(&self.out);
        folder.parent().filter(|_| folder.ends_with(&self.target.triple)).unwrap_or(folder)
    }

    /// Reruns the script when the `cc` crate would choose another compiler or other flags.
    pub fn watch_c_compiler(&self) {
        let triple = &self.target.triple;
        for name in ["CC", "CFLAGS", "AR", "ARFLAGS"] {
            let underscored = format!("{name}_{}", triple.replace(['-', '.'], "_"));
            for name in
                [name, &format!("{name}_{triple}"), &underscored, &format!("HOST_{name}"), &format!("TARGET_{name}")]
            {
                variable(name);
            }
        }
    }

    /// Whether Cargo unpacked the package from a registry or git, or `cargo vendor` copied it from one.
    pub fn is_fetched(&self) -> bool {
        self.package.join(".cargo-checksum.json").exists()
            || self.package.ancestors().any(|folder| folder.join(".cargo-ok").exists())
    }

    /// Libraries for measuring run here, so a cross build's flags are not for them.
    pub fn toolchain(&self) -> Toolchain {
        let encoded = given("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
        let options =
            encoded.split('\x1f').map(|flag| flag.trim_start_matches("--codegen=").trim_start_matches("-C").trim());
        // A library that is loaded cannot have a static C runtime.
        let for_speed =
            options.filter(|option| option.starts_with("target-cpu=") || option.starts_with("target-feature="));
        let options = for_speed.map(|option| option.replace("+crt-static", "-crt-static"));
        let linker = given("RUSTC_LINKER").ok().map(|linker| format!("linker={linker}"));
        let flags = options.chain(linker).filter(|_| !self.is_cross).map(|option| format!("-C{option}")).collect();
        Toolchain { rustc: given("RUSTC").unwrap_or_else(|_| "rustc".into()).into(), flags }
    }

    /// `None` if it differs between the package's targets, as `test` does, or is not told to scripts.
    pub fn cfg(&self, Predicate { name, value }: &Predicate) -> Option<bool> {
        let is_told = name.starts_with("target_") || ["feature", "unix", "windows"].contains(&name.as_str());
        let set = given(&format!("CARGO_CFG_{}", name.to_uppercase())).ok();
        is_told
            .then(|| set.is_some_and(|set| value.as_ref().is_none_or(|value| set.split(',').any(|each| each == value))))
    }

    /// Watches paths that may not exist yet, which would make Cargo rerun the script for ever.
    ///
    /// Cargo looks into a folder through links, and passes over dangling ones. The folder and its links are backdated,
    /// lest their own making count as a change.
    pub fn watch_though_missing(&self, paths: &[PathBuf]) -> Result<()> {
        let folder = self.out.join("autotune-watch");
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
        for (number, path) in paths.iter().enumerate() {
            if path.exists() {
                watch(path);
            } else {
                link(path, &folder.join(number.to_string()));
            }
        }
        let long_ago = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_000_000_000);
        if fs::File::open(&folder).and_then(|opened| opened.set_modified(long_ago)).is_ok() {
            watch(&folder);
        }
        Ok(())
    }
}

/// Where links cannot be made, a new file is seen with the next other change.
fn link(_target: &Path, _link: &Path) {
    #[cfg(unix)]
    let _ = std::os::unix::fs::symlink(_target, _link);
}
