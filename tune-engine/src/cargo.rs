//! What Cargo tells a build script, and what the script tells Cargo. `cargo tune` stands in for Cargo.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{env, fs};

use tune_base::folders;
use tune_core::{Error, Result};
use tune_driver::{DYNAMIC_C_RUNTIME, Target, Toolchain};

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
    pub is_optimised: bool,
    pub jobs: usize,
    /// `None` in a build script.
    pub command_line: Option<CommandLine>,
    variables: BTreeMap<String, String>,
}

/// What `cargo tune` knows and a build script does not.
pub struct CommandLine {
    /// The folder of `Cargo.lock`.
    pub workspace: PathBuf,
    /// Settings that were given as flags, by key.
    pub settings: Vec<(&'static str, String)>,
    pub is_offline: bool,
    /// Runs the package's build script, and gives its `OUT_DIR`.
    pub run_script: Box<dyn Fn() -> Result<PathBuf>>,
}

// Cargo refuses the form with two colons from a package whose `rust-version` is below 1.77.
pub fn set_variable(name: &str, value: impl Display) {
    println!("cargo:rustc-env={name}={value}");
}

pub fn link_from(folder: &Path) {
    println!("cargo:rustc-link-search=native={}", folder.display());
}

// Each line gets its own prefix, so that no text in a message can pass for a directive.
pub fn warning(message: impl Display) {
    message.to_string().lines().for_each(|line| println!("cargo:warning={line}"));
}

impl Cargo {
    /// Whether `tune-build` has `feature`. A build must not come to need it unnoticed where `cargo tune` is its engine.
    pub fn has_feature(&self, feature: &str) -> bool {
        !self.variables.get(tune_base::FEATURES_OFF).is_some_and(|off| off.split(',').any(|name| name == feature))
    }

    pub fn from_environment() -> Result<Self> {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        Self::new(env::vars_os().filter_map(text).collect(), None)
    }

    /// `variables` are those that Cargo sets for a build script.
    pub fn new(variables: BTreeMap<String, String>, command_line: Option<CommandLine>) -> Result<Self> {
        let unset = |name| Error::new(format!("`{name}` is not set; call `tune_build::tune()` from build.rs"));
        let needed = |name| variables.get(name).ok_or_else(|| unset(name));
        let features: Vec<_> = variables.get("CARGO_CFG_TARGET_FEATURE").map_or("", |it| it).split(',').collect();
        Ok(Self {
            package: needed("CARGO_MANIFEST_DIR")?.into(),
            name: needed("CARGO_PKG_NAME")?.clone(),
            version: needed("CARGO_PKG_VERSION")?.clone(),
            out: needed("OUT_DIR")?.into(),
            target: Target::new(needed("TARGET")?, needed("HOST")?, needed("CARGO_CFG_TARGET_ARCH")?, &features),
            is_optimised: needed("OPT_LEVEL")? != "0",
            jobs: needed("NUM_JOBS")?.parse().unwrap_or(1),
            command_line,
            variables,
        })
    }

    /// A variable of Cargo's own. Cargo reruns the script by itself when one changes.
    pub fn given(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    /// A variable of the user's, unless it is empty. The script is rerun when it changes.
    pub fn variable(&self, name: &str) -> Option<String> {
        if self.command_line.is_none() {
            println!("cargo:rerun-if-env-changed={name}");
        }
        env::var_os(name).map(|value| value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
    }

    pub fn watch(&self, path: &Path) {
        if self.command_line.is_none() {
            println!("cargo:rerun-if-changed={}", path.display());
        }
    }

    /// Where the package's build script has written its files.
    pub fn script_output(&self) -> Result<PathBuf> {
        self.command_line.as_ref().map_or_else(|| Ok(self.out.clone()), |it| (it.run_script)())
    }

    /// `target/[triple/]profile`, unless Cargo did not choose `OUT_DIR`.
    pub fn profile_folder(&self) -> Option<&Path> {
        folders::profile_folder(&self.out)
    }

    pub fn target_folder(&self) -> &Path {
        folders::target_folder(&self.out, &self.target.triple)
    }

    /// The target folder of the user's own build, also where this one was started to measure within a crate.
    pub fn first_target_folder(&self) -> PathBuf {
        env::var_os(NESTED).map_or_else(|| self.target_folder().to_owned(), PathBuf::from)
    }

    /// The folder of the runtime's optimised copy, which all the user's packages share. A fetched package keeps to
    /// `OUT_DIR`, as does a script that Cargo did not start.
    pub fn runtime_folder(&self) -> PathBuf {
        let is_shared = !self.is_fetched() && self.profile_folder().is_some();
        if is_shared { self.first_target_folder().join("autotune-runtime") } else { self.out.clone() }
    }

    /// Reruns the script when the `cc` crate would choose another compiler or other flags.
    pub fn watch_c_compiler(&self) {
        let triple = &self.target.triple;
        for name in ["CC", "CFLAGS", "AR", "ARFLAGS"] {
            let underscored = format!("{name}_{}", triple.replace(['-', '.'], "_"));
            for name in
                [name, &format!("{name}_{triple}"), &underscored, &format!("HOST_{name}"), &format!("TARGET_{name}")]
            {
                self.variable(name);
            }
        }
    }

    /// Whether Cargo unpacked the package from a registry or git, or `cargo vendor` copied it from one.
    pub fn is_fetched(&self) -> bool {
        self.package.join(".cargo-checksum.json").exists()
            || self.package.ancestors().any(|folder| folder.join(".cargo-ok").exists())
    }

    /// The toolchain for libraries that run here, without a cross build's flags, or else on workers of the target.
    pub fn toolchain(&self, for_workers: bool) -> Toolchain {
        let flags = self.rustflags(for_workers);
        let options = flags.iter().map(|flag| flag.trim_start_matches("--codegen=").trim_start_matches("-C").trim());
        // Another target's linker may need its arguments.
        let kept = ["target-cpu=", "target-feature=", "linker=", "link-arg"];
        let kept = &kept[..if self.target.is_cross() { kept.len() } else { 2 }];
        // A library that is loaded cannot have a static C runtime.
        let options = options.filter(|option| kept.iter().any(|name| option.starts_with(name)));
        let options = options.map(|option| option.replace("+crt-static", "-crt-static"));
        let linker = self.given("RUSTC_LINKER").map(|linker| format!("linker={linker}"));
        let mut flags: Vec<_> = options.chain(linker).map(|option| format!("-C{option}")).collect();
        match (self.target.is_cross(), for_workers) {
            (true, false) => flags.clear(),
            (true, true) => flags.push(format!("--target={}", self.target.triple)),
            (false, _) => {}
        }
        if for_workers && self.target.triple.contains("musl") {
            flags.push(DYNAMIC_C_RUNTIME.into());
        }
        Toolchain { rustc: self.given("RUSTC").unwrap_or("rustc").into(), flags }
    }

    /// The build's own flags. A worker's CPU is not this one, so `native` is dropped for it.
    pub fn rustflags(&self, for_workers: bool) -> Vec<String> {
        let flags = self.given("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default().split_terminator('\x1f');
        let native = if for_workers { "target-feature=" } else { "target-cpu=native" };
        flags.map(|flag| flag.replace("target-cpu=native", native)).collect()
    }

    /// Whether a predicate holds. `None` if that differs between the package's targets, as `test` does, or
    /// is not told to scripts.
    pub fn cfg(&self, Predicate { name, value }: &Predicate) -> Option<bool> {
        let is_told = name.starts_with("target_") || ["feature", "unix", "windows"].contains(&name.as_str());
        let set = self.given(&format!("CARGO_CFG_{}", name.to_uppercase()));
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
                self.watch(path);
            } else {
                link(path, &folder.join(number.to_string()));
            }
        }
        let long_ago = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_000_000_000);
        if fs::File::open(&folder).and_then(|opened| opened.set_modified(long_ago)).is_ok() {
            self.watch(&folder);
        }
        Ok(())
    }
}

/// Where links cannot be made, a new file is seen with the next other change.
fn link(_target: &Path, _link: &Path) {
    #[cfg(unix)]
    let _ = std::os::unix::fs::symlink(_target, _link);
}
