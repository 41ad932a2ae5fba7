//! Every setting as a flag.

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use tune_driver::Settings;

/// The key, the name of its value, and its help. Settings that are not here are accepted but not shown.
#[rustfmt::skip]
const HELP: [(&str, &str, &str); 27] = [
    ("budget", "TIME", "Search time for each case [default: 20s]"),
    ("total-budget", "TIME", "Search time for the whole package"),
    ("trials", "N", "Configurations to try for each case"),
    ("total-trials", "N", "Configurations to try for the whole package"),
    ("patience", "N", "Trials in a row without a gain, after which a search ends"),
    ("strategy", "NAME", "auto, model, genetic, droplet, random or grid [default: auto]"),
    ("seed", "N", "Seed of the strategy and the inputs [default: 0]"),
    ("repeat", "N", "Samples of each promising configuration [default: 6]"),
    ("min-time", "TIME", "Least duration of a sample [default: 2ms]"),
    ("cooldown", "TIME", "Pause before each sample"),
    ("max-noise", "PERCENT", "A record with more noise is measured again [default: 15%]"),
    ("build-timeout", "TIME", "Limit on one call of a compiler [default: 60s]"),
    ("run-timeout", "TIME", "Limit on one run of a variant"),
    ("jobs", "N", "Calls of a compiler at once [default: Cargo's]"),
    ("threads", "N", "Threads with which `parallel` kernels are measured"),
    ("cache", "FOLDER", "The trial log [default: autotune/ in the target folder]"),
    ("machines", "NAMES", "Machines for which `check` demands a record, with commas between"),
    ("c-include", "FOLDERS", "Header folders of C and CUDA kernels"),
    ("c-flags", "FLAGS", "Compiler flags of C kernels"),
    ("cuda-flags", "FLAGS", "NVRTC's options for CUDA kernels"),
    ("device", "N", "Index of the GPU that measures [default: 0]"),
    ("server", "URL", "The fleet's NATS server [default: nats://127.0.0.1:4222]"),
    ("on", "KEY", "Measure on the workers with this key; '' measures here"),
    ("priority", "N", "Clients with a higher one get the workers first [default: 0]"),
    ("inputs", "FILES", "Files of the package that cases read, to send to the workers"),
    ("send-recorded-inputs", "BOOL", "Send workers the program's data that `record` has kept [default: false]"),
    ("measure-command", "COMMAND", "Builds and runs each candidate, and prints its cost"),
];

/// The keys that say how far a search goes.
pub const SEARCH_KEYS: [&str; 7] = ["budget", "total-budget", "trials", "total-trials", "patience", "strategy", "seed"];

/// The values as they were typed, by key. They are read where those of the manifest are.
#[derive(Clone, Default)]
pub struct SettingFlags(pub Vec<(&'static str, String)>);

impl SettingFlags {
    /// For commands that read no manifest: the fleet's settings from the environment, then the flags.
    pub fn without_package(&self) -> tune_core::Result<Settings> {
        let (mut settings, variables) =
            (Settings::default(), [("server", "AUTOTUNE_SERVER"), ("device", "AUTOTUNE_DEVICE")]);
        let set = variables
            .into_iter()
            .filter_map(|(key, name)| Some((key, std::env::var(name).ok().filter(|it| !it.is_empty())?)));
        set.chain(self.0.iter().cloned()).try_for_each(|(key, value)| settings.set(key, &value))?;
        Ok(settings)
    }
}

impl Args for SettingFlags {
    fn augment_args(command: Command) -> Command {
        let flag = |key: &'static str| {
            let flag = Arg::new(key).long(key).global(true).help_heading("Settings").overrides_with(key);
            let flag = flag
                .short((key == "jobs").then_some('j'))
                .allow_hyphen_values(key.ends_with("-flags") || key == "priority");
            match HELP.iter().find(|(known, ..)| *known == key) {
                Some(&(_, value, help)) => flag.value_name(value).help(help),
                None => flag.hide(true),
            }
        };
        command.args(Settings::KEYS.map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SettingFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |key: &'static str| {
            let typed = matches.get_one::<String>(key)?;
            // A path on the command line starts where the command does, not at the manifest.
            let absolute = std::path::absolute(typed).ok().filter(|_| key == "cache");
            Some((key, absolute.map_or_else(|| typed.clone(), |path| path.to_string_lossy().into_owned())))
        };
        Ok(Self(Settings::KEYS.into_iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}
