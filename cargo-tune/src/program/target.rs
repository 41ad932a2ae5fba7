//! The program that the command line names.

use cargo_metadata::{Package, TargetKind};
use clap::Args;
use tune_core::{Error, Result, digest};
use tune_syntax::suggestion;

use crate::workspace::Workspace;

#[derive(Args)]
#[group(id = "program_arguments")]
#[command(next_help_heading = "Program")]
pub struct Arguments {
    /// The binary to run [default: the one that `cargo run` would]
    #[arg(long, value_name = "NAME", group = "program")]
    bin: Option<String>,
    /// The example to run
    #[arg(long, value_name = "NAME", group = "program")]
    example: Option<String>,
    /// The integration test to run
    #[arg(long, value_name = "NAME", group = "program")]
    test: Option<String>,
    /// The benchmark to run
    #[arg(long, value_name = "NAME", group = "program")]
    bench: Option<String>,
    /// Arguments for the program
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<std::ffi::OsString>,
}

pub struct Target<'a> {
    pub package: String,
    /// Cargo's flag for it, without the dashes.
    pub kind: &'static str,
    pub name: String,
    pub arguments: &'a [std::ffi::OsString],
}

impl Arguments {
    pub fn resolve(&self, workspace: &Workspace) -> Result<Target<'_>> {
        let named = [("example", &self.example), ("test", &self.test), ("bench", &self.bench)];
        let (kind, name) = named.into_iter().find(|(_, name)| name.is_some()).unwrap_or(("bin", &self.bin));
        let packages = selected_packages(workspace);
        let name = name.as_ref().or_else(|| packages.iter().find_map(|package| package.default_run.as_ref()));
        let all = packages.iter().flat_map(|package| package.targets.iter().map(move |target| (package, target)));
        let all = Vec::from_iter(all.filter(|(_, target)| target.is_kind(TargetKind::from(kind))));
        let names = Vec::from_iter(all.iter().map(|(_, target)| target.name.as_str()));
        let fitting = Vec::from_iter(all.iter().filter(|(_, target)| name.is_none_or(|name| target.name == *name)));
        Err(Error::new(match (&fitting[..], name) {
            ([(package, target)], _) => {
                let (package, name) = (package.name.to_string(), target.name.clone());
                return Ok(Target { package, kind, name, arguments: &self.arguments });
            }
            _ if all.is_empty() => format!(
                "the selected packages have no {kind} target; choose another with `-p`, or a program with `--bin`, \
                 `--example`, `--test` or `--bench`"
            ),
            ([], Some(name)) => format!("there is no {kind} target `{name}`; {}", suggestion(name, &names)),
            (_, Some(name)) => format!("several packages have a {kind} target `{name}`; choose one with `-p`"),
            (_, None) => format!("there are several binaries; choose one of `{}` with `--bin`", names.join("`, `")),
        }))
    }
}

fn selected_packages(Workspace { flags, metadata, .. }: &Workspace) -> Vec<&Package> {
    let is_among =
        |specs: &[String], package: &Package| specs.iter().any(|it| it.split('@').next() == Some(&package.name));
    let is_selected = |package: &&Package| match (flags.workspace, &flags.package[..]) {
        (true, _) => !is_among(&flags.exclude, package),
        (_, []) => metadata.workspace_default_members.contains(&package.id),
        (_, specs) => is_among(specs, package),
    };
    metadata.packages.iter().filter(is_selected).collect()
}

impl Target<'_> {
    /// The Cargo command that runs it.
    pub fn subcommand(&self) -> &'static str {
        if matches!(self.kind, "test" | "bench") { self.kind } else { "run" }
    }

    /// What `autotune.json` calls its recording. The arguments may be the program's data, so that has only their digest.
    pub fn command(&self) -> String {
        let words = Vec::from_iter(self.arguments.iter().map(|word| word.to_string_lossy()));
        let arguments =
            if words.is_empty() { String::new() } else { format!(" -- #{}", &digest(&words.join("\0"))[..8]) };
        format!("-p {} --{} {}{arguments}", self.package, self.kind, self.name)
    }
}
