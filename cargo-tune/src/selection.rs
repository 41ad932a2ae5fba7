//! The kernels and cases that the command line chooses.

use clap::Args;
use tune_driver::{Job, PlannedKernel};
use tune_engine::is_called;

#[derive(Args, Clone, Default)]
pub struct Selection {
    /// Kernels, by name with any of their modules, or by a pattern such as 'filters::*' [default: all]
    ///
    /// A kernel that is named like a command goes after `--`.
    #[arg(value_name = "KERNEL")]
    pub kernels: Vec<String>,
    /// Only this case: its name, its number from 1, or some of its arguments, such as m=64,n=64
    #[arg(long = "case", value_name = "CASE")]
    pub cases: Vec<String>,
}

pub fn names_kernel(typed: &str, name: &str) -> bool {
    let mut tails = [name].into_iter().chain(name.match_indices("::").map(|(at, _)| &name[at + 2..]));
    is_called(name, typed) || glob::Pattern::new(typed).is_ok_and(|pattern| tails.any(|tail| pattern.matches(tail)))
}

pub fn names_case(typed: &str, job: Job<'_>) -> bool {
    let (key, bare) = (job.case().key(), typed.replace(' ', ""));
    let has_argument = |argument: &str| format!(",{},", key.replace(' ', "")).contains(&format!(",{argument},"));
    job.case().label() == typed || typed.parse() == Ok(job.number + 1) || bare.split(',').all(has_argument)
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.kernels.is_empty() && self.cases.is_empty()
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.kernels.is_empty() || self.kernels.iter().any(|typed| names_kernel(typed, name))
    }

    /// Under `--case`, only a kernel with such a case is chosen.
    pub fn has_kernel(&self, kernel: &PlannedKernel) -> bool {
        self.has_name(&kernel.name) && (self.cases.is_empty() || !self.cases_of(kernel).is_empty())
    }

    /// The chosen cases that can be tuned.
    pub fn jobs_of<'a>(&self, kernel: &'a PlannedKernel) -> Vec<Job<'a>> {
        self.cases_of(kernel).into_iter().filter(|job| kernel.is_tunable(job.number)).collect()
    }

    pub fn cases_of<'a>(&self, kernel: &'a PlannedKernel) -> Vec<Job<'a>> {
        let is_chosen = |&job: &Job<'_>| self.cases.is_empty() || self.cases.iter().any(|typed| names_case(typed, job));
        (0..kernel.cases().len()).map(|number| Job { kernel, number }).filter(is_chosen).collect()
    }
}
