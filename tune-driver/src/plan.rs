//! What is to be tuned, and for what.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use proc_macro2::TokenStream;
use tune_core::{Error, FailureClass, Key, Outcome, Result, Trial, WrongAnswer, digest};
use tune_loops::StandaloneCopy;
use tune_syntax::loops::Briefs;
use tune_syntax::{Case, Home, Part, located_file};

use crate::{AnyKernel, Executor, MachineName, Settings, Target, Toolchain};

const MAX_LABEL_CHARS: usize = 36;

pub struct Plan {
    pub kernels: Vec<PlannedKernel>,
    pub target: Target,
    pub toolchain: Toolchain,
    /// For libraries that workers or a target's runner run.
    pub worker_toolchain: Toolchain,
    /// What a `measure-command` gets set, or unset.
    pub command_variables: Vec<(OsString, Option<OsString>)>,
    /// Those of the whole package.
    pub settings: Settings,
    /// A folder of the tuner's own, for what it builds.
    pub work_folder: PathBuf,
    /// Keeps the runtime for trials, which other packages may share.
    pub runtime_folder: PathBuf,
    /// Where the compiled code of baked C and CUDA variants goes.
    pub c_folder: PathBuf,
}

impl Plan {
    /// Makes the records of the `chosen` kernels those of the CPU or the GPU at `executor`.
    pub fn locate(&mut self, executor: &dyn Executor, chosen: impl Fn(&PlannedKernel) -> bool) -> Result<()> {
        let name = &executor.host().machine;
        let machine = MachineName::parse(name).ok_or_else(|| Error::new(format!("{name:?} is no machine's name")))?;
        for kernel in self.kernels.iter_mut().filter(|kernel| chosen(kernel)) {
            kernel.machine = match (&kernel.settings.measure_command, &kernel.settings.machines[..]) {
                _ if kernel.is_for_gpu() => {
                    let found = executor.gpu(kernel.settings.device)?.ok();
                    found.and_then(|gpu| MachineName::parse(&gpu.model)).unwrap_or(MachineName::NO_GPU)
                }
                // Only the user knows where the command measures.
                (Some(_), &[named]) => named,
                (Some(_), _) if self.target.is_cross() => self.target.common_machine(),
                _ => machine,
            };
        }
        Ok(())
    }
}

pub struct PlannedKernel {
    /// With its modules, as in `filters::blur`.
    pub name: String,
    /// `file:line`.
    pub place: String,
    /// The file and the line of its name, as the macro sees them.
    pub location: (PathBuf, usize),
    /// The first file of its crate.
    pub root: PathBuf,
    pub home: Home,
    pub kernel: AnyKernel,
    /// A digest of its tokens and of what its body reaches.
    pub fingerprint: String,
    pub reach: Reach,
    pub settings: Settings,
    /// The one on which it is measured.
    pub machine: MachineName,
    /// Set by the first cost from its `measure-command`. See [`Self::cost_unit`].
    pub command_unit: OnceLock<Option<String>>,
}

/// Digests of the items, files and dependencies that a kernel uses.
#[derive(Default)]
pub struct Reach {
    pub of_body: Option<String>,
    /// By the key of each case that uses any.
    pub of_cases: BTreeMap<String, String>,
    /// What a copy of a loop kernel needs beyond its tokens. `of_body` covers it.
    pub surroundings: tune_syntax::Surroundings,
    /// The name and the text of a CUDA kernel's file, then of each header, which is included by that name.
    pub sources: Vec<(String, String)>,
}

impl Reach {
    pub fn fingerprint(&self, kernel: &tune_syntax::Kernel) -> String {
        let own = kernel.fingerprint();
        self.of_body.as_ref().map_or(own.clone(), |reached| digest(&(own + reached)))
    }
}

impl PlannedKernel {
    pub fn is_for_gpu(&self) -> bool {
        self.kernel.syntax().attribute.is_for_gpu()
    }

    /// The verdict, if `trial` shows that code which autotune generated is wrong. A knob's values are the user's own.
    pub fn wrong_answer(&self, trial: &Trial) -> Option<WrongAnswer> {
        let Outcome::Failed(failure) = &trial.outcome else { return None };
        let is_generated = self.kernel.syntax().attribute.knobs.is_none()
            && !trial.config.is_empty()
            && !tune_knobs::is_copy(&trial.config);
        let is_wrong = failure.class == FailureClass::WrongAnswer || failure.is_stray_access();
        // The message quotes results, which may tell of the program's data.
        let message = if self.has_recorded_cases() { "the trial log has the details" } else { &failure.message };
        (is_generated && is_wrong).then(|| WrongAnswer { config: trial.config.clone(), message: message.to_owned() })
    }

    /// What this run's measurements count, if not seconds.
    pub fn cost_unit(&self) -> Option<&str> {
        self.command_unit.get()?.as_deref()
    }

    pub fn has_recorded_cases(&self) -> bool {
        self.cases().iter().any(|case| case.recorded.is_some())
    }

    pub fn cases(&self) -> &[Case] {
        &self.kernel.syntax().attribute.cases
    }

    /// A command measures only schedules.
    pub fn is_tunable(&self, case: usize) -> bool {
        if self.settings.measure_command.is_some() {
            self.kernel.needs_record(case)
        } else {
            self.kernel.is_tunable(case)
        }
    }

    pub fn jobs(&self) -> impl Iterator<Item = Job<'_>> {
        (0..self.cases().len()).filter(|&number| self.is_tunable(number)).map(|number| Job { kernel: self, number })
    }

    /// Whether results with its fingerprint are its own, given the name that they were stored under.
    ///
    /// They outlive a change of name, except in C, where the name picks the function from the file.
    pub fn owns_results_of(&self, name: &str) -> bool {
        self.kernel.syntax().attribute.c.is_none() || self.name.rsplit("::").next() == name.rsplit("::").next()
    }

    /// What records call this case.
    pub fn case_key(&self, case: &Case) -> String {
        let key = case.key();
        let reached = self.reach.of_cases.get(&key).map(|reached| format!(" #{}", &reached[..16]));
        key + &case.seen.suffix() + &reached.unwrap_or_default()
    }

    pub fn key(&self, case: &Case, target: &Target, machine: impl ToString) -> Key {
        let (fingerprint, target) = (self.fingerprint.clone(), target.triple.clone());
        Key { fingerprint, case: self.case_key(case), target, machine: machine.to_string() }
    }

    /// The file of generated code for this kernel alone, and for no other with the same tokens.
    pub fn located_file(&self, part: Part) -> String {
        located_file(&self.location.0, self.location.1, &self.kernel.syntax().located_name(part))
    }

    /// What the macro reads for a loop kernel that has this `brief`.
    pub fn briefs_text(&self, brief: &str) -> String {
        let home = self.home.header().unwrap_or_default().to_string();
        Briefs::text(&home, &self.kernel.syntax().recorded_outlines(), brief)
    }

    /// A loop kernel's copy, with `opening` at the start of its body.
    pub(crate) fn apart(&self, opening: TokenStream) -> StandaloneCopy {
        let file = self.place.rsplit_once(':').map_or(&*self.place, |(file, _)| file);
        StandaloneCopy::new(self.kernel.syntax(), file, &self.home, &self.reach.surroundings, opening)
    }

    /// How messages about it begin.
    pub fn heading(&self) -> String {
        format!("{}: `{}`", self.place, self.name)
    }

    /// How messages about one of its cases begin.
    pub fn mention(&self, case: &Case) -> String {
        format!("{}, case `{}`", self.heading(), case.label())
    }
}

/// One case of one kernel.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub kernel: &'a PlannedKernel,
    /// Its position in the attribute.
    pub number: usize,
}

impl<'a> Job<'a> {
    pub fn case(&self) -> &'a Case {
        &self.kernel.cases()[self.number]
    }

    /// That of its record on the machine that measures it.
    pub fn key(&self, target: &Target) -> Key {
        self.kernel.key(self.case(), target, self.kernel.machine)
    }

    /// That of its trials. A command's costs have their own unit, so they are kept apart from times.
    pub fn trial_key(&self, target: &Target) -> Key {
        let mut key = self.key(target);
        key.case.extend(self.kernel.settings.measure_command.iter().map(|line| format!(" by #{}", &digest(line)[..8])));
        key
    }

    /// The fingerprint and the case of its records on all targets and machines.
    pub fn identity(&self) -> (String, String) {
        (self.kernel.fingerprint.clone(), self.kernel.case_key(self.case()))
    }

    pub fn mention(&self) -> String {
        self.kernel.mention(self.case())
    }

    /// For progress and tables.
    pub fn title(&self) -> String {
        format!("{} ({})", self.kernel.name, self.short_label())
    }

    /// A case may spell out long expressions, and then its number tells it apart.
    pub fn short_label(&self) -> String {
        let label = self.case().label();
        match label.char_indices().nth(MAX_LABEL_CHARS) {
            Some(_) => format!("{}: {}…", self.number + 1, String::from_iter(label.chars().take(MAX_LABEL_CHARS - 8))),
            None => label,
        }
    }
}
