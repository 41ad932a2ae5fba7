//! Builds many variants to a rustc call, and finds the culprit when a call fails.

use std::path::PathBuf;
use std::time::Duration;

use tune_core::{Builder, Config, Failure, FailureClass, Purpose, Result};
use tune_runner::{Artifact, Finished};

/// Makes libraries that can be loaded.
pub trait Compile: Sync {
    fn library(&self, source: &str, timeout: Option<Duration>) -> Result<Result<PathBuf, Failure>>;
}

/// What became of a call of `compiler`. Its output is cut to `most_output` characters.
pub(crate) fn compiled(compiler: &str, finished: Finished, most_output: usize) -> Result<(), Failure> {
    match finished {
        Finished::Exited(status, _) if status.success() => Ok(()),
        Finished::Exited(status, output) => {
            let start: String = output.trim().chars().take(most_output).collect();
            let message = if start.is_empty() { format!("{compiler} ended with {status}") } else { start };
            Err(Failure::new(FailureClass::BuildError, message))
        }
        Finished::TimedOut(limit) => {
            let message = format!("{compiler} took more than {limit:?}; raise `build-timeout` to wait longer");
            Err(Failure::new(FailureClass::BuildTimeout, message))
        }
    }
}

pub(crate) type Built = Result<Artifact, Failure>;
/// Gives the source of a library that exports `variant0`, `variant1` and so on, or says why it cannot.
type Source<'a> = dyn Fn(&[Config], Purpose) -> Result<String, String> + 'a;

pub struct BatchBuilder<'a> {
    pub compiler: &'a dyn Compile,
    pub source: &'a Source<'a>,
    pub jobs: usize,
    pub timeout: Duration,
}

impl Builder for BatchBuilder<'_> {
    type Artifact = Artifact;

    fn build(&mut self, configs: &[Config], purpose: Purpose) -> Result<Vec<Built>> {
        let mut results: Vec<Built> = vec![Ok(Artifact::Original); configs.len()];
        let variants: Vec<_> = (0..configs.len()).filter(|&position| !configs[position].is_empty()).collect();
        // Dealt back and forth, because neighbours tend to be alike in size.
        let deal = |job: usize| {
            let is_own = |turn: &usize| [job, 2 * self.jobs - 1 - job].contains(&(turn % (2 * self.jobs)));
            (0..variants.len()).filter(is_own).map(|turn| variants[turn]).collect::<Vec<_>>()
        };
        let mut groups: Vec<_> = (0..self.jobs.min(variants.len())).map(deal).collect();

        while !groups.is_empty() {
            let round: Vec<_> = groups.drain(..groups.len().min(self.jobs)).collect();
            let source = |group: &Vec<usize>| {
                (self.source)(&group.iter().map(|&at| configs[at].clone()).collect::<Vec<_>>(), purpose)
            };
            for (group, library) in round.iter().zip(self.compile(round.iter().map(source))?) {
                match (library, &group[..]) {
                    (Ok(library), _) => {
                        for (number, &position) in group.iter().enumerate() {
                            results[position] =
                                Ok(Artifact::Variant { library: library.clone(), symbol: format!("variant{number}") });
                        }
                    }
                    (Err(failure), &[culprit]) => results[culprit] = Err(failure),
                    (Err(_), _) => groups.extend(group.chunks(group.len().div_ceil(2)).map(<[_]>::to_vec)),
                }
            }
        }
        Ok(results)
    }
}

impl BatchBuilder<'_> {
    /// Each compilation starts as soon as its source has been generated.
    fn compile(&self, sources: impl Iterator<Item = Result<String, String>>) -> Result<Vec<Result<PathBuf, Failure>>> {
        let (compiler, timeout) = (self.compiler, self.timeout);
        let compile = move |source: Result<String, String>| match source {
            Ok(source) => compiler.library(&source, Some(timeout)),
            Err(reason) => Ok(Err(Failure::new(FailureClass::BuildError, reason))),
        };
        std::thread::scope(|scope| {
            let jobs: Vec<_> = sources.map(|source| scope.spawn(move || compile(source))).collect();
            jobs.into_iter().map(|job| job.join().expect("compiling does not panic")).collect()
        })
    }
}
