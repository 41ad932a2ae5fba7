//! Settings, and how their values are read from text, wherever it was typed.

use std::path::PathBuf;
use std::time::Duration;

use tune_core::{Effort, Ending, Error, Result, StrategyKind, Timing};
use tune_runner::stays_inside;
use tune_syntax::suggestion;

use crate::{Harness, MachineName};

/// Longer waits than this are surely slips, and would overflow the clock.
const MAX_DURATION: Duration = Duration::from_secs(30 * 24 * 3600);

/// `None` adapts to the kernel or the machine.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub budget: Duration,
    pub total_budget: Option<Duration>,
    pub trials: Option<usize>,
    pub total_trials: Option<usize>,
    pub patience: Option<usize>,
    pub strategy: StrategyKind,
    pub seed: u64,
    pub repeat: usize,
    pub min_time: Duration,
    pub cooldown: Duration,
    /// A record with more noise, as a fraction, is measured again.
    pub max_noise: f64,
    pub build_timeout: Duration,
    pub run_timeout: Option<Duration>,
    pub jobs: Option<usize>,
    pub threads: Option<usize>,
    pub cache: Option<PathBuf>,
    pub machines: Vec<MachineName>,
    /// Relative to the package.
    pub c_include: Vec<PathBuf>,
    pub c_flags: Vec<String>,
    pub cuda_flags: Vec<String>,
    /// The index of the GPU that measures.
    pub device: usize,
    pub server: Option<String>,
    pub on: Option<String>,
    pub priority: i64,
    /// The files that cases read, relative to the package.
    pub inputs: Vec<PathBuf>,
    /// Whether workers get the inputs that `cargo tune record` has kept.
    pub send_recorded_inputs: bool,
    pub measure_command: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            budget: Duration::from_secs(20),
            total_budget: None,
            trials: None,
            total_trials: None,
            patience: None,
            strategy: StrategyKind::Auto,
            seed: 0,
            repeat: 6,
            min_time: Duration::from_millis(2),
            cooldown: Duration::ZERO,
            max_noise: 0.15,
            build_timeout: Duration::from_secs(60),
            run_timeout: None,
            jobs: None,
            threads: None,
            cache: None,
            machines: Vec::new(),
            c_include: Vec::new(),
            c_flags: Vec::new(),
            cuda_flags: Vec::new(),
            device: 0,
            server: None,
            on: None,
            priority: 0,
            inputs: Vec::new(),
            send_recorded_inputs: false,
            measure_command: None,
        }
    }
}

impl Settings {
    #[rustfmt::skip]
    pub const KEYS: [&str; 27] = [
        "budget", "total-budget", "trials", "total-trials", "patience", "strategy", "seed",
        "repeat", "min-time", "cooldown", "max-noise", "build-timeout", "run-timeout", "jobs", "threads",
        "cache", "machines", "c-include", "c-flags", "cuda-flags", "device",
        "server", "on", "priority", "inputs", "send-recorded-inputs", "measure-command",
    ];
    /// The keys that make no sense for one kernel.
    pub const PACKAGE_KEYS: [&str; 7] =
        ["total-budget", "total-trials", "cache", "jobs", "server", "priority", "inputs"];

    /// The keys whose items may hold commas, and so are each ended by [`Self::END`].
    pub const TEXT_LISTS: [&str; 4] = ["c-include", "c-flags", "cuda-flags", "inputs"];
    pub const END: char = '\0';

    /// Other lists are given with commas.
    pub fn set(&mut self, key: &str, text: &str) -> Result<()> {
        let text = text.trim();
        let invalid = |expected: &str| Error::new(format!("`{key}` cannot be `{text}`; write {expected}"));
        let time =
            || duration(text).ok_or_else(|| invalid("a duration of at most 30 days, such as `20s`, `1.5m` or `500ms`"));
        let count = |least: usize| {
            let number = text.replace('_', "").parse().ok().filter(|&number| number >= least);
            number.ok_or_else(|| invalid(&format!("a whole number, {least} or more")))
        };
        let unless_empty = || (!text.is_empty()).then(|| text.to_owned());
        match key {
            "budget" => self.budget = time()?,
            "total-budget" => self.total_budget = Some(time()?),
            "trials" => self.trials = Some(count(0)?),
            "total-trials" => self.total_trials = Some(count(0)?),
            "patience" => self.patience = Some(count(1)?),
            "seed" => self.seed = count(0)? as u64,
            "repeat" => self.repeat = count(1)?,
            "min-time" => self.min_time = time()?,
            "cooldown" => self.cooldown = time()?,
            "max-noise" => {
                let percent = text.strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
                self.max_noise =
                    percent.filter(|&it| it >= 0.0).ok_or_else(|| invalid("a percentage, such as `15%`"))? / 100.0
            }
            "send-recorded-inputs" => {
                self.send_recorded_inputs = text.parse().map_err(|_| invalid("`true` or `false`"))?
            }
            "build-timeout" => self.build_timeout = time()?,
            "run-timeout" => self.run_timeout = Some(time()?),
            "jobs" => self.jobs = Some(count(1)?),
            "threads" => self.threads = Some(count(1)?),
            "cache" if text.is_empty() => return Err(invalid("the path of a folder")),
            "cache" => self.cache = Some(text.into()),
            "c-include" => self.c_include = paths(text),
            "c-flags" => self.c_flags = flags(text),
            "cuda-flags" => self.cuda_flags = flags(text),
            "device" => self.device = count(0)?,
            "strategy" => {
                let named = StrategyKind::NAMED.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
                let names = StrategyKind::NAMED.map(|(name, _)| name).join("`, `");
                self.strategy = named.ok_or_else(|| invalid(&format!("one of `{names}`")))?.1;
            }
            "machines" => {
                let names = text.split(',').map(str::trim).filter(|name| !name.is_empty());
                let expected =
                    || invalid(&format!("names as in records, such as `{}` for this machine", MachineName::of_host()));
                self.machines = names.map(MachineName::parse).collect::<Option<_>>().ok_or_else(expected)?;
            }
            "server" => self.server = unless_empty(),
            "on" => self.on = unless_empty(),
            "priority" => {
                self.priority = text.parse().map_err(|_| invalid("a whole number, higher for more urgent"))?
            }
            "inputs" => {
                self.inputs = paths(text);
                if let Some(outside) = self.inputs.iter().find(|path| !stays_inside(path)) {
                    let shown = outside.display();
                    return Err(Error::new(format!(
                        "`inputs` cannot hold {shown}; name files within the package, relative to it"
                    )));
                }
            }
            "measure-command" => self.measure_command = unless_empty(),
            _ => return Err(Error::new(format!("unknown setting `{key}`; {}", suggestion(key, &Self::KEYS)))),
        }
        Ok(())
    }

    /// How many compilers run at once.
    pub(crate) fn jobs(&self) -> usize {
        self.jobs.unwrap_or_else(tune_runner::cores)
    }

    /// How the process of this harness is run.
    pub fn harness(&self, library: PathBuf) -> Harness {
        Harness { library, run_timeout: self.run_timeout, threads: self.threads, folder: None, device: None }
    }

    /// For the trials of a search that has `budget`.
    pub fn timing(&self, budget: Duration) -> Timing {
        Timing { repeat: self.repeat, min_time: self.min_time, cooldown: self.cooldown, allowance: budget / 16 }
    }

    /// What the log notes of a search with these settings.
    pub fn effort(&self, ending: Ending) -> Effort {
        let strategy = StrategyKind::NAMED.iter().find(|(_, kind)| *kind == self.strategy).map_or("", |it| it.0);
        Effort {
            budget_seconds: self.budget.as_secs_f64(),
            total_budget_seconds: self.total_budget.map(|total| total.as_secs_f64()),
            trials: self.trials,
            total_trials: self.total_trials,
            patience: self.patience,
            strategy: strategy.to_owned(),
            seed: self.seed,
            ending: ending.to_string(),
        }
    }
}

fn paths(text: &str) -> Vec<PathBuf> {
    if text.contains(Settings::END) {
        text.split_terminator(Settings::END).map(Into::into).collect()
    } else {
        std::env::split_paths(text).filter(|path| !path.as_os_str().is_empty()).collect()
    }
}

fn flags(text: &str) -> Vec<String> {
    if text.contains(Settings::END) {
        text.split_terminator(Settings::END).map(Into::into).collect()
    } else {
        text.split_whitespace().map(Into::into).collect()
    }
}

/// A bare number counts seconds.
fn duration(text: &str) -> Option<Duration> {
    let parsed = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(&text.to_lowercase()).ok(),
    };
    parsed.filter(|&duration| duration <= MAX_DURATION)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_type_them() {
        for text in ["90", "90.0", "90s", "90 s", "1.5m", "1.5 min", "1m30s", "1m 30s", "90000ms", "90 Seconds", "1.5M"]
        {
            assert_eq!(duration(text), Some(Duration::from_secs(90)), "{text}");
        }
        assert_eq!(["", "-1", "nan", "1,5m", "soon", "1e30"].map(duration), [None; 6]);
    }

    #[test]
    fn a_bad_key_or_value_gets_a_remedy() {
        let error = |key, text| Settings::default().set(key, text).unwrap_err().to_string();
        assert_eq!(error("bugdet", "1s"), "unknown setting `bugdet`; did you mean `budget`?");
        assert_eq!(error("total_budget", "1s"), "unknown setting `total_budget`; did you mean `total-budget`?");
        assert_eq!(error("jobs", "0"), "`jobs` cannot be `0`; write a whole number, 1 or more");
        assert!(error("strategy", "best").contains("`auto`, `grid`, `random`"));
    }
}
