//! Asks Cargo and rustc what a release build would tell each package's build script, without building anything.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::rc::Rc;

use cargo_config2::{Config, PathAndArgs};
use cargo_metadata::{Message, Metadata};
use tune_core::{Error, Result};
use tune_engine::{Cargo, CommandLine, Package};

use crate::features::Features;
use crate::flags::CargoFlags;
use crate::parallel;
use crate::settings::SettingFlags;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A package that the command line selects.
#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub version: String,
    pub folder: PathBuf,
    pub features: Features,
}

pub struct Workspace {
    pub flags: CargoFlags,
    pub settings: SettingFlags,
    /// The names of this program's commands, of which an unknown kernel's name may be a misspelling.
    pub command_names: Vec<String>,
    pub metadata: Metadata,
    pub host: String,
    /// The target that the command line or Cargo's configuration names.
    named_target: Option<String>,
    config: Config,
    /// Where the command started.
    start: PathBuf,
    /// The environment variables that Cargo gives a build script, by target.
    target_variables: RefCell<BTreeMap<String, Rc<BTreeMap<String, String>>>>,
}

/// Reads Cargo's configuration, and sets the variables that it gives to build scripts.
pub fn configuration() -> Result<Config> {
    let config = Config::load().map_err(with_causes)?;
    for (name, entry) in config.env.iter().filter(|(name, it)| it.force || std::env::var_os(name).is_none()) {
        // SAFETY: the only other thread is waiting for this one to end.
        unsafe { std::env::set_var(name, &entry.value) };
    }
    Ok(config)
}

fn with_causes(error: cargo_config2::Error) -> Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Error::new(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
}

/// The standard output of `command`, which shows its own errors.
fn output_of(command: &mut Command, purpose: &str) -> Result<String> {
    let program = PathBuf::from(command.get_program());
    let output = command.stderr(Stdio::inherit()).output().map_err(Error::io("run", &program))?;
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() { Ok(text) } else { Err(Error::new(format!("cannot {purpose}"))) }
}

fn cargo(flags: &CargoFlags, start: &Path, subcommand: &str) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(start).args([subcommand, "--quiet", "--color=never"]);
    command.args(flags.manifest_path.iter().flat_map(|path| ["--manifest-path".as_ref(), path.as_os_str()]));
    command.envs(flags.target_dir.iter().map(|folder| ("CARGO_TARGET_DIR", folder)));
    let switches = [("--offline", flags.offline), ("--locked", flags.locked), ("--frozen", flags.frozen)];
    command.args(switches.into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)));
    command
}

/// The packages that `command`, a `cargo tree`, lists, each with its depth. One from a registry has no folder.
fn tree(command: &mut Command) -> Result<Vec<(usize, Member)>> {
    let text =
        output_of(command.args(["--prefix=depth", "--format=|{f}|{p}"]), "resolve the packages and their features")?;
    let package = |line: &str| {
        let [depth, features, package] = line.trim_end_matches(" (*)").splitn(3, '|').collect::<Vec<_>>()[..] else {
            return None;
        };
        let mut words = package.splitn(3, ' ');
        let [name, version, source] = [(); 3].map(|()| words.next().unwrap_or_default());
        let source = source.trim_start_matches("(proc-macro) ");
        let folder = PathBuf::from(source.strip_prefix('(').and_then(|it| it.strip_suffix(')')).unwrap_or(""));
        let (name, version) = (name.to_owned(), version.trim_start_matches('v').to_owned());
        let features = features.split_terminator(',').map(str::to_owned).collect();
        Some((depth.parse().ok()?, Member { name, version, folder, features }))
    };
    Ok(text.lines().filter_map(package).collect())
}

fn demand_own_release(user: &str, Member { version, .. }: &Member) -> Result<()> {
    if version == VERSION {
        return Ok(());
    }
    Err(Error::new(format!(
        "`{user}` uses autotune {version} and this is cargo-tune {VERSION}, which may generate other code; \
         install cargo-tune {version}"
    )))
}

impl Workspace {
    pub fn open(flags: CargoFlags, settings: SettingFlags, command_names: Vec<String>, config: Config) -> Result<Self> {
        let start = config.current_dir().to_owned();
        let mut command = cargo(&flags, &start, "metadata");
        let text = output_of(command.args(["--no-deps", "--format-version=1"]), "read the workspace")?;
        let metadata = serde_json::from_str(&text).map_err(|cause| Error::new(cause).at("cargo metadata"))?;
        let host = config.host_triple().map_err(with_causes)?.to_owned();
        let targets = config.build_target_for_cli(&flags.target).map_err(with_causes)?;
        let is_host = |triple: &String| *triple == host || triple == "host-tuple";
        let named_target = if targets.iter().any(is_host) { Some(host.clone()) } else { targets.into_iter().next() };
        Ok(Self {
            flags,
            settings,
            command_names,
            metadata,
            host,
            named_target,
            config,
            start,
            target_variables: RefCell::default(),
        })
    }

    pub fn target(&self) -> &str {
        self.named_target.as_ref().unwrap_or(&self.host)
    }

    /// The command with which `cargo run` would run a program of `triple`.
    pub fn runner(&self, triple: &str) -> Result<Option<Vec<String>>> {
        let words = |runner: PathAndArgs| {
            let words = [runner.path.into_os_string()].into_iter().chain(runner.args);
            words.map(|word| word.to_string_lossy().into_owned()).collect()
        };
        Ok(self.config.runner(triple).map_err(with_causes)?.map(words))
    }

    /// A Cargo command with the flags that choose packages, features and the target.
    fn cargo_with_selection(&self, subcommand: &str) -> Command {
        let mut command = self.cargo_for(subcommand, &self.flags.package);
        command.args(self.flags.exclude.iter().map(|name| format!("--exclude={name}")));
        command.args(self.flags.workspace.then_some("--workspace"));
        command
    }

    /// The same for these `packages`, whichever the command line chooses.
    pub fn cargo_for(&self, subcommand: &str, packages: &[String]) -> Command {
        let (flags, mut command) = (&self.flags, cargo(&self.flags, &self.start, subcommand));
        let lists = [("package", packages), ("features", &flags.features)];
        command.args(lists.iter().flat_map(|(flag, values)| values.iter().map(move |it| format!("--{flag}={it}"))));
        command.args(flags.all_features.then_some("--all-features"));
        command.args(flags.no_default_features.then_some("--no-default-features"));
        command.args(self.named_target.iter().map(|triple| format!("--target={triple}")));
        command
    }

    /// The selected packages that use autotune. Only `cargo tree` tells their features as a build resolves them.
    pub fn members(&self) -> Result<Vec<Member>> {
        let mut command = self.cargo_with_selection("tree");
        let mut members = Vec::<(Member, bool)>::new();
        for (depth, package) in tree(command.args(["--depth=1", "--edges=normal,build", "--no-dedupe"]))? {
            if depth == 0 {
                let manifest = std::fs::read_to_string(package.folder.join("Cargo.toml")).unwrap_or_default();
                let is_user = package.folder.is_absolute() && manifest.contains("autotune");
                members.push((package, is_user));
            } else if let Some((member, is_user)) = members.last_mut().filter(|_| package.name == "autotune") {
                *is_user = member.folder.is_absolute();
                demand_own_release(&member.name, &package)?;
            }
        }
        let mut users: Vec<_> = members.into_iter().filter(|(_, is_user)| *is_user).map(|(member, _)| member).collect();
        users.dedup_by(|a, b| a.folder == b.folder);
        if users.is_empty() {
            let remedy = "run `cargo tune init`, or choose other packages with `-p` or `--workspace`";
            return Err(Error::new(format!("no selected package depends on `autotune`; {remedy}")));
        }
        Ok(users)
    }

    /// The packages of the workspace that use autotune and are part of `package`, with its tests if it `is_for_development`.
    pub fn members_used_by(&self, package: &str, is_for_development: bool) -> Result<Vec<Member>> {
        let edges =
            if is_for_development { "--edges=normal,dev,no-proc-macro" } else { "--edges=normal,no-proc-macro" };
        let all = tree(self.cargo_for("tree", &[package.to_owned()]).arg(edges))?.into_iter().map(|(_, member)| member);
        let mut members = Vec::from_iter(
            BTreeMap::from_iter(all.map(|it| ((it.name.clone(), it.version.clone()), it))).into_values(),
        );
        members
            .iter()
            .filter(|it| it.name == "autotune")
            .try_for_each(|autotune| demand_own_release(package, autotune))?;
        members.retain(|member| {
            let listed =
                self.metadata.packages.iter().find(|listed| listed.name == member.name && member.folder.is_absolute());
            listed.is_some_and(|listed| listed.dependencies.iter().any(|dependency| dependency.name == "autotune"))
        });
        Ok(members)
    }

    /// What rustc calls the crate whose first file is `root`.
    pub fn crate_name(&self, root: &Path) -> String {
        let mut targets = self.metadata.packages.iter().flat_map(|package| &package.targets);
        targets.find(|target| target.src_path == root).map(|target| target.name.replace('-', "_")).unwrap_or_default()
    }

    /// `member` as a release build for `triple` sees it.
    pub fn package(&self, member: &Member, triple: &str) -> Result<Package> {
        let mut variables = (*self.variables_for(triple)?).clone();
        let folder = self.metadata.build_directory.as_ref().unwrap_or(&self.metadata.target_directory);
        let is_named = triple != self.host || self.named_target.as_deref() == Some(triple);
        let out = folder.join(if is_named { triple } else { "" }).join("release/build/cargo-tune/out");
        let own = [
            ("CARGO_MANIFEST_DIR", member.folder.to_string_lossy().into_owned()),
            ("CARGO_PKG_NAME", member.name.clone()),
            ("CARGO_PKG_VERSION", member.version.clone()),
            ("CARGO_CFG_FEATURE", Vec::from_iter(member.features.iter().cloned()).join(",")),
            ("OUT_DIR", out.into_string()),
        ];
        variables.extend(own.map(|(name, value)| (name.to_owned(), value)));
        let command_line = CommandLine {
            workspace: self.metadata.workspace_root.clone().into(),
            settings: self.settings.0.clone(),
            is_offline: self.flags.offline || self.flags.frozen,
            run_script: self.script_runner(member),
        };
        Package::read(Cargo::new(variables, Some(command_line))?)
    }

    fn variables_for(&self, triple: &str) -> Result<Rc<BTreeMap<String, String>>> {
        if let Some(known) = self.target_variables.borrow().get(triple) {
            return Ok(known.clone());
        }
        let flags = self.config.rustflags(triple).map_err(with_causes)?.unwrap_or_default();
        let rustc = self.config.build.rustc.clone().unwrap_or("rustc".into());
        let mut command = Command::new(&rustc);
        command.current_dir(&self.start).args(["--print=cfg", &format!("--target={triple}")]).args(&flags.flags);
        let mut variables = BTreeMap::<_, String>::new();
        for line in output_of(&mut command, &format!("ask rustc about the target `{triple}`"))?.lines() {
            let (name, value) = line.split_once('=').unwrap_or((line, ""));
            let values = variables.entry(format!("CARGO_CFG_{}", name.to_uppercase())).or_default();
            values.extend([if values.is_empty() { "" } else { "," }, value.trim_matches('"')]);
        }

        let cores = parallel::cores() as i32;
        let jobs = self.config.build.jobs.map_or(cores, |jobs| if jobs < 0 { cores + jobs } else { jobs });
        let linker = self.config.linker(triple).map_err(with_causes)?;
        let others = [
            ("TARGET", triple.to_owned()),
            ("HOST", self.host.clone()),
            ("OPT_LEVEL", "3".to_owned()),
            ("NUM_JOBS", jobs.max(1).to_string()),
            ("RUSTC", rustc.to_string_lossy().into_owned()),
            ("CARGO_ENCODED_RUSTFLAGS", flags.encode().map_err(with_causes)?),
        ];
        let linker = linker.map(|path| ("RUSTC_LINKER", path.to_string_lossy().into_owned()));
        variables.extend(others.into_iter().chain(linker).map(|(name, value)| (name.to_owned(), value)));
        Ok(self.target_variables.borrow_mut().entry(triple.to_owned()).or_insert(Rc::new(variables)).clone())
    }

    /// Only a kernel that includes a file from `OUT_DIR` needs a build for its key. That build measures nothing.
    fn script_runner(&self, member: &Member) -> Box<dyn Fn() -> Result<PathBuf>> {
        let mut command = self.cargo_with_selection("check");
        command.args(["--release", "--message-format=json-render-diagnostics"]).env("AUTOTUNE", "off");
        command.envs(tune_driver::executable().map(|engine| (tune_base::ENGINE, engine)));
        let listed = self.metadata.packages.iter().find(|listed| listed.name == member.name);
        let (id, purpose) = (listed.map(|it| it.id.clone()), format!("run the build script of `{}`", member.name));
        let (command, folder) = (RefCell::new(command), OnceCell::new());
        let run = move || {
            let text = output_of(&mut command.borrow_mut(), &purpose)?;
            let out_dir = |message| match message {
                Message::BuildScriptExecuted(script) if Some(&script.package_id) == id.as_ref() => {
                    Some(script.out_dir.into())
                }
                _ => None,
            };
            let folder = Message::parse_stream(text.as_bytes()).flatten().filter_map(out_dir).last();
            folder.ok_or_else(|| Error::new(format!("cannot {purpose}; run `cargo tune` in that package's workspace")))
        };
        Box::new(move || folder.get_or_init(&run).clone())
    }
}
