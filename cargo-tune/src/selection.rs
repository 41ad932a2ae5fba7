//! The kernels and cases that the command line chooses.

use clap::Args;
use tune_core::{Error, Result};
use tune_driver::{Job, PlannedKernel};
use tune_engine::is_called;
use tune_syntax::suggestion;

use crate::project::Project;

/// The most names that an error lists.
const MAX_NAMED: usize = 12;

#[derive(Args, Clone, Default)]
pub struct Selection {
    /// Kernels, by name with any of their modules, or by a pattern such as 'filters::*' [default: all]
    #[arg(value_name = "KERNEL")]
    pub kernels: Vec<String>,
    /// Only this case: its name, its number from 1, or some of its arguments, such as m=64,n=64
    #[arg(long = "case", value_name = "CASE")]
    pub cases: Vec<String>,
}

fn names_kernel(typed: &str, name: &str) -> bool {
    let mut tails = [name].into_iter().chain(name.match_indices("::").map(|(at, _)| &name[at + 2..]));
    is_called(name, typed) || glob::Pattern::new(typed).is_ok_and(|pattern| tails.any(|tail| pattern.matches(tail)))
}

fn names_case(typed: &str, job: Job<'_>) -> bool {
    let (key, bare) = (job.case().key(), typed.replace(' ', ""));
    let has_argument = |argument: &str| format!(",{},", key.replace(' ', "")).contains(&format!(",{argument},"));
    job.case().label() == typed || typed.parse() == Ok(job.number + 1) || bare.split(',').all(has_argument)
}

fn hint(typed: &str, known: &[&str]) -> String {
    match tune_core::nearest(typed, known.iter().copied()) {
        None if known.is_empty() || known.len() > MAX_NAMED => "`cargo tune list` shows those there are".into(),
        _ => suggestion(typed, known),
    }
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.kernels.is_empty() && self.cases.is_empty()
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.kernels.is_empty() || self.kernels.iter().any(|typed| names_kernel(typed, name))
    }

    /// With `--case`, it must have such a case.
    pub fn has_kernel(&self, kernel: &PlannedKernel) -> bool {
        self.has_name(&kernel.name) && (self.cases.is_empty() || !self.cases_of(kernel).is_empty())
    }

    pub fn kernels<'a>(&self, project: &'a Project) -> Vec<&'a PlannedKernel> {
        project.plan.kernels.iter().filter(|kernel| self.has_kernel(kernel)).collect()
    }

    /// Why the tuner could not plan some of the chosen kernels.
    pub fn failures<'a>(&self, project: &'a Project) -> Vec<&'a Error> {
        project.failures.iter().filter(|(name, _)| self.has_name(name)).map(|(_, failure)| failure).collect()
    }

    /// Those that can be tuned.
    pub fn jobs_of<'a>(&self, kernel: &'a PlannedKernel) -> Vec<Job<'a>> {
        self.cases_of(kernel).into_iter().filter(|job| kernel.is_tunable(job.number)).collect()
    }

    pub fn cases_of<'a>(&self, kernel: &'a PlannedKernel) -> Vec<Job<'a>> {
        let is_chosen = |&job: &Job<'_>| self.cases.is_empty() || self.cases.iter().any(|typed| names_case(typed, job));
        (0..kernel.cases().len()).map(|number| Job { kernel, number }).filter(is_chosen).collect()
    }

    pub fn jobs<'a>(&self, project: &'a Project) -> Vec<Job<'a>> {
        self.kernels(project).into_iter().flat_map(|kernel| self.jobs_of(kernel)).collect()
    }

    /// Refuses a word that chooses nothing, which is surely a slip.
    pub fn verify(&self, projects: &[Project]) -> Result<()> {
        let kernels: Vec<_> = projects.iter().flat_map(|project| &project.plan.kernels).collect();
        if let Some(typed) = self.kernels.iter().find(|it| !kernels.iter().any(|k| names_kernel(it, &k.name))) {
            let mut failures = projects.iter().flat_map(|project| &project.failures);
            if let Some((_, failure)) = failures.find(|(name, _)| names_kernel(typed, name)) {
                return Err(failure.clone());
            }
            if projects.iter().flat_map(|project| &project.names).any(|name| names_kernel(typed, name)) {
                return Err(Error::new(format!(
                    "a `cfg` turns `{typed}` off; choose other `--features` or `--target`"
                )));
            }
            let names: Vec<_> = kernels.iter().filter_map(|kernel| kernel.name.rsplit("::").next()).collect();
            let command = crate::cli::command_names().into_iter().find(|name| tune_core::is_slip(typed, name));
            let hint = command.map_or_else(|| hint(typed, &names), |name| format!("did you mean `cargo tune {name}`?"));
            return Err(Error::new(format!("there is no kernel `{typed}`; {hint}")));
        }
        let jobs: Vec<_> = kernels.iter().filter(|it| self.has_name(&it.name)).flat_map(|it| it.jobs()).collect();
        let Some(typed) = self.cases.iter().find(|typed| !jobs.iter().any(|&job| names_case(typed, job))) else {
            return Ok(());
        };
        let labels: Vec<_> = jobs.iter().map(|job| job.case().label()).collect();
        let labels: Vec<_> = labels.iter().map(String::as_str).collect();
        Err(Error::new(format!("there is no case `{typed}`; {}", hint(typed, &labels))))
    }
}
