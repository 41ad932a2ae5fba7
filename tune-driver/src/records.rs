//! The winners that are known, and which of them apply to a kernel.

use std::collections::{BTreeMap, BTreeSet};

use tune_core::{Config, Error, Key, Record, Result, Stored, WrongAnswer, catch_panic, printable};
use tune_loops::is_renaming;
use tune_syntax::Case;

use crate::{Job, MachineName, PlannedKernel, Target};

/// Records of one target by fingerprint. Where several have one key, the first counts.
#[derive(Default)]
pub struct Records {
    by_fingerprint: BTreeMap<String, Vec<(MachineName, Stored)>>,
    /// The committed records whose schedules were replaced by the nearest legal ones, each with what to tell of it.
    outgrown: BTreeMap<Key, String>,
    /// Those of any target that tell of a wrong answer.
    verdicts: Vec<Stored>,
}

impl Records {
    /// Committed records come first, then logged ones, the newest first.
    ///
    /// A committed record that is damaged is an error, and one that is only illegal gets the nearest legal schedule.
    /// A logged one that is either is passed over.
    pub fn new(
        committed: Vec<Stored>,
        logged: Vec<Stored>,
        kernels: &[PlannedKernel],
        target: &Target,
    ) -> Result<Self> {
        let kernels: BTreeMap<_, _> = kernels.iter().map(|kernel| (&kernel.fingerprint, kernel)).collect();
        let (mut records, mut seen) = (Self::default(), BTreeSet::new());
        let all = committed
            .into_iter()
            .map(|stored| (true, stored))
            .chain(logged.into_iter().rev().map(|stored| (false, stored)));
        for (is_committed, mut stored) in all {
            let key = stored.record.key.clone();
            if seen.insert((is_committed, key.clone())) && stored.record.wrong_answer.is_some() {
                records.verdicts.push(stored.clone());
            }
            // A later release may know more kinds of machine.
            let is_of_target =
                |machine: &MachineName| key.target == target.triple && !target.has_turned_off(machine.isa);
            let Some(machine) = MachineName::parse(&key.machine).filter(is_of_target) else {
                continue;
            };
            if let Some(kernel) = kernels.get(&key.fingerprint) {
                let name = &kernel.name;
                match (damage(&stored.record, kernel, machine, target), is_committed) {
                    (Some(reason), true) => {
                        let remedy = format!("delete it and run `cargo tune {name}`");
                        let message = format!("this record of `{name}` is illegal: {reason}; {remedy}");
                        return Err(Error::new(message).at(&stored.place));
                    }
                    (Some(_), false) => continue,
                    (None, _) => {}
                }
                // A panic recurs when the kernel is baked, and is reported there.
                match catch_panic(|| adapted(&stored.record, kernel, machine)).ok().flatten() {
                    Some((config, _)) if is_renaming(&stored.record.config, &config) => stored.record.config = config,
                    Some(_) if !is_committed => continue,
                    Some((config, reason)) => {
                        let warning = format!(
                            "{}: this record of `{name}` does not fit this release of autotune: {reason}; the nearest \
                             legal schedule is used until you run `cargo tune {name}`",
                            stored.place
                        );
                        records.outgrown.insert(key.clone(), warning);
                        stored.record.config = config;
                    }
                    None => {}
                }
            }
            records.by_fingerprint.entry(key.fingerprint).or_default().push((machine, stored));
        }
        Ok(records)
    }

    pub fn is_outgrown(&self, key: &Key) -> bool {
        self.outgrown.contains_key(key)
    }

    /// A wrong answer that generated code gave for `kernel`. One from before an edit counts until it is tuned again.
    pub fn wrong_answer(&self, kernel: &PlannedKernel) -> Option<&WrongAnswer> {
        let is_retuned = self.by_fingerprint.contains_key(&kernel.fingerprint);
        let is_own = |stored: &&Stored| {
            stored.record.key.fingerprint == kernel.fingerprint || (stored.kernel == kernel.name && !is_retuned)
        };
        self.verdicts.iter().find(is_own)?.record.wrong_answer.as_ref()
    }

    /// What the user should know about the records of `kernel`.
    pub fn warnings(&self, kernel: &PlannedKernel) -> Vec<String> {
        let wrong = self.wrong_answer(kernel).map(|WrongAnswer { message, .. }| {
            let cause = match kernel.kernel.syntax().attribute.tolerance {
                Some(_) => "unless its `tolerance` is too tight, that is a bug in autotune",
                None => "that is a bug in autotune",
            };
            format!(
                "{}: a generated variant gave a wrong answer ({}); {cause}, so please report it; only code that was \
                 measured and found right is used for this kernel",
                kernel.heading(),
                printable(message)
            )
        });
        let outgrown = self.outgrown.iter().filter(|(key, _)| key.fingerprint == kernel.fingerprint);
        wrong.into_iter().chain(outgrown.map(|(_, warning)| warning.clone())).collect()
    }

    /// Adds a winner that was just measured.
    pub fn add(&mut self, kernel: &PlannedKernel, machine: MachineName, record: Record) {
        let stored = Stored { kernel: kernel.name.clone(), record, place: String::new() };
        self.outgrown.remove(&stored.record.key);
        self.verdicts.retain(|known| known.record.key != stored.record.key);
        if stored.record.wrong_answer.is_some() {
            self.verdicts.push(stored.clone());
        }
        self.by_fingerprint.entry(kernel.fingerprint.clone()).or_default().insert(0, (machine, stored));
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Stored> {
        self.by_fingerprint.values().flatten().map(|(_, stored)| stored)
    }

    /// The records of this very kernel and case.
    pub fn current(&self, kernel: &PlannedKernel, case: &Case) -> Vec<(MachineName, &Record)> {
        let (all, case) = (self.by_fingerprint.get(&kernel.fingerprint).into_iter().flatten(), kernel.case_key(case));
        all.filter(|(_, stored)| stored.record.key.case == case && kernel.owns_results_of(&stored.kernel))
            .map(|(machine, stored)| (*machine, &stored.record))
            .collect()
    }

    /// The current record of `job` on the machine that measures it.
    pub fn own(&self, job: Job<'_>) -> Option<&Record> {
        let mut current = self.current(job.kernel, job.case()).into_iter();
        current.find(|(machine, _)| *machine == job.kernel.machine).map(|(_, record)| record)
    }

    /// Whether a build on the machine that measures `job` has nothing to measure.
    pub fn has_own(&self, job: Job<'_>) -> bool {
        self.current(job.kernel, job.case()).iter().any(|(machine, _)| machine.stands_for(job.kernel.machine))
    }

    /// The machines that `machines` names and that have no record of `job`. Without that setting, the target if none has.
    pub fn lacking(&self, job: Job<'_>, target: &Target) -> Vec<String> {
        if !job.kernel.kernel.needs_record(job.number) {
            return Vec::new();
        }
        let is_of_its_kind = |machine: &&MachineName| machine.gpu.is_some() == job.kernel.is_for_gpu();
        let wanted: Vec<_> = job.kernel.settings.machines.iter().filter(is_of_its_kind).copied().collect();
        let current = self.current(job.kernel, job.case());
        if wanted.is_empty() && current.is_empty() {
            return vec![if job.kernel.is_for_gpu() { MachineName::NO_GPU.to_string() } else { target.triple.clone() }];
        }
        let lacking = wanted.iter().filter(|wanted| !current.iter().any(|(machine, _)| machine.stands_for(**wanted)));
        lacking.map(ToString::to_string).collect()
    }

    /// The records of this case from before the kernel was edited, whose schedules are still legal.
    pub fn older(&self, kernel: &PlannedKernel, case: &Case) -> Vec<(MachineName, &Record)> {
        let others = self.by_fingerprint.iter().filter(|(fingerprint, _)| **fingerprint != kernel.fingerprint);
        let (named, case) =
            (others.flat_map(|(_, all)| all).filter(|(_, stored)| stored.kernel == kernel.name), kernel.case_key(case));
        let records = named.map(|(machine, stored)| (*machine, &stored.record));
        let is_legal = |machine: MachineName, record: &Record| {
            damage_on(record, kernel, machine).is_none() && kernel.kernel.check(&record.config, machine.isa).is_ok()
        };
        records.filter(|(machine, record)| record.key.case == case && is_legal(*machine, record)).collect()
    }
}

/// Why no release can have written `record`, if so.
fn damage(record: &Record, kernel: &PlannedKernel, machine: MachineName, target: &Target) -> Option<String> {
    if !target.levels.iter().any(|level| level.includes(machine.isa)) {
        return Some(format!("`{machine}` is no machine of `{}`", target.triple));
    }
    damage_on(record, kernel, machine)
}

fn damage_on(record: &Record, kernel: &PlannedKernel, machine: MachineName) -> Option<String> {
    if machine.gpu.is_some() != kernel.is_for_gpu() {
        return Some(format!("`{machine}` is no {}", if kernel.is_for_gpu() { "GPU" } else { "CPU" }));
    }
    record.sizes.iter().find(|(_, size)| **size < 0).map(|(name, _)| format!("the size `{name}` is negative"))
}

/// If the schedule of `record` is illegal and its case is still there, the nearest legal one and the reason.
fn adapted(record: &Record, kernel: &PlannedKernel, machine: MachineName) -> Option<(Config, String)> {
    let case = kernel.cases().iter().position(|case| kernel.case_key(case) == record.key.case)?;
    let reason = kernel.kernel.check(&record.config, machine.isa).err()?;
    Some((kernel.kernel.nearest(case, record, machine.isa), reason))
}
