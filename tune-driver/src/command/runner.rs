//! Runs the user's command once for each sample, and reads the cost from what it prints.
//!
//! A failure on the body as written is an error. At the time limit, all that the command started is ended.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::{Duration, Instant};

use tune_core::{Config, Error, Failure, FailureClass, Measurement, Outcome, Purpose, Record, Result, Runner, Timing};
use tune_runner::{Artifact, Finished, WorkDir};

use super::Pin;
use super::cost::Cost;
use crate::{Event, Job, Tuner};

/// Added to `build-timeout` where `run-timeout` is not set.
const RUN_TIMEOUT: Duration = Duration::from_secs(60);
/// Each is a build, so the final has few.
const MAX_ROUNDS: usize = 3;
/// How many of a failed command's last lines are kept.
const LAST_LINES: usize = 12;

pub(super) struct CommandRunner<'a> {
    pub tuner: &'a Tuner<'a>,
    pub job: Job<'a>,
    pub line: &'a str,
    pub sizes: BTreeMap<String, i64>,
    /// A search times its leaders again and again, which here would each be a build.
    pub known: BTreeMap<Config, Outcome>,
    /// How long the first run took, which may have built all dependencies and has no limit.
    pub first_run: Option<Duration>,
}

/// A candidate needs no building beforehand, so its artifact only holds it.
pub(super) fn artifact(config: &Config) -> Artifact {
    Artifact::Variant { library: Default::default(), symbol: serde_json::json!(config).to_string() }
}

fn config_in(artifact: &Artifact) -> Config {
    let Artifact::Variant { symbol, .. } = artifact else { return Config::new() };
    serde_json::from_str(symbol).unwrap_or_default()
}

fn last_lines(output: &str) -> String {
    let lines: Vec<_> = output.trim_end().lines().map(|line| String::from_iter(line.chars().take(200))).collect();
    lines[lines.len().saturating_sub(LAST_LINES)..].join("\n")
}

fn cost_of(finished: Finished) -> Result<Cost, Failure> {
    match finished {
        Finished::TimedOut(limit) => {
            let message = format!("the command ran for more than {limit:.1?}; raise `run-timeout` to wait longer");
            Err(Failure::new(FailureClass::RunTimeout, message))
        }
        Finished::Exited(status, output) if status.success() => Cost::read(&output).ok_or_else(|| {
            let message = format!("the command printed no line with a positive number alone:\n{}", last_lines(&output));
            Failure::new(FailureClass::WrongAnswer, message)
        }),
        Finished::Exited(status, output) => {
            let is_unbuilt = output.contains("error: could not compile");
            let class = if is_unbuilt { FailureClass::BuildError } else { FailureClass::Crash };
            Err(Failure::new(class, format!("the command ended with {status}:\n{}", last_lines(&output))))
        }
    }
}

#[cfg(unix)]
fn in_shell(line: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", line]);
    command
}

/// `cmd` knows no escapes for quotes. With `/S` it takes off the outer two, and leaves the rest as it is.
#[cfg(windows)]
fn in_shell(line: &str) -> Command {
    let mut command = Command::new("cmd");
    std::os::windows::process::CommandExt::raw_arg(command.args(["/S", "/C"]), format!("\"{line}\""));
    command
}

impl CommandRunner<'_> {
    fn command(&self, pin: &Pin) -> Result<Command> {
        let mut command = in_shell(self.line);
        for (name, value) in &self.tuner.plan.command_variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.env(Pin::VARIABLE, serde_json::to_string(pin).map_err(Error::new)?);
        Ok(command)
    }

    fn sample(&mut self, config: &Config) -> Result<Result<f64, Failure>> {
        let (tuner, settings, start) = (self.tuner, &self.job.kernel.settings, Instant::now());
        tuner.work_dir.open()?;
        // With a process group of its own, all that the command started ends with it.
        let work_dir = WorkDir::new(tuner.work_dir.path(&format!("command-{}", self.known.len())));
        let (key, sizes) = (self.job.key(&tuner.plan.target), self.sizes.clone());
        let record = Record { key, sizes, config: config.clone(), seconds: 1.0, ..Record::default() };
        let pin = Pin { kernel: self.job.kernel.name.clone(), record, receipt: work_dir.path("receipt") };
        let limit =
            self.first_run.map(|first| first + settings.build_timeout + settings.run_timeout.unwrap_or(RUN_TIMEOUT));
        let cost = cost_of(work_dir.run(self.command(&pin)?, limit)?).map(|Cost { value, unit }| {
            self.job.kernel.command_unit.get_or_init(|| unit);
            value
        });
        if self.first_run.is_none() {
            self.first_run = Some(start.elapsed());
            self.vet_first(&cost, &pin)?;
        }
        Ok(cost)
    }

    /// The first run is of the body as written, so a failure is the command's own.
    fn vet_first(&self, cost: &Result<f64, Failure>, pin: &Pin) -> Result<()> {
        if let Err(failure) = cost {
            return Err(Error::new(format!(
                "`measure-command` fails on the body as written; mend it: {}",
                failure.message
            )));
        }
        if !pin.receipt.exists() {
            let (job, target) = (self.job.mention(), &pin.record.key.target);
            (self.tuner.report)(Event::Warning(format!(
                "{job}: `measure-command` was not seen to build the candidate, so its costs may mean nothing; \
                 it should make an optimised build for `{target}` with `{}` left set",
                Pin::VARIABLE
            )));
        }
        Ok(())
    }
}

impl Runner<Artifact> for CommandRunner<'_> {
    fn run(&mut self, batch: &[Artifact], purpose: Purpose, timing: &Timing) -> Result<Vec<Outcome>> {
        let configs: Vec<_> = batch.iter().map(config_in).collect();
        let mut samples: Vec<Vec<f64>> = vec![Vec::new(); configs.len()];
        let rounds = if purpose == Purpose::Final { MAX_ROUNDS.min(timing.repeat) } else { 1 };
        for _ in 0..rounds {
            for (config, taken) in configs.iter().zip(&mut samples) {
                let is_settled = match self.known.get(config) {
                    None => false,
                    // A simulator gives the same cost each time.
                    Some(Outcome::Measured(it)) => purpose == Purpose::Trial || (it.samples > 1 && it.spread == 0.0),
                    Some(Outcome::Failed(_)) => true,
                };
                if is_settled {
                    continue;
                }
                std::thread::sleep(timing.cooldown);
                let earlier = self.known.get(config).and_then(Outcome::seconds);
                let outcome = self.sample(config)?.map_or_else(Outcome::Failed, |cost| {
                    taken.extend([cost].repeat(if earlier == Some(cost) { 2 } else { 1 }));
                    Outcome::Measured(Measurement::of(taken))
                });
                self.known.insert(config.clone(), outcome);
            }
        }
        Ok(configs.iter().map(|config| self.known[config].clone()).collect())
    }
}
