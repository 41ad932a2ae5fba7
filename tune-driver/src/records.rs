//! The winners that are known, and which of them apply to a kernel.

use std::collections::BTreeMap;

use tune_core::{Error, Record, Result, Stored};
use tune_syntax::Case;

use crate::{Job, MachineName, PlannedKernel, Target};

/// Records of one target by fingerprint. Where several have one key, the first counts.
#[derive(Default)]
pub struct Records {
    by_fingerprint: BTreeMap<String, Vec<(MachineName, Stored)>>,
}

impl Records {
    /// Committed records come first, and must be legal for their kernels. Logged ones, the newest first, need not be.
    pub fn new(
        committed: Vec<Stored>,
        logged: Vec<Stored>,
        kernels: &[PlannedKernel],
        target: &Target,
    ) -> Result<Self> {
        let kernels: BTreeMap<_, _> = kernels.iter().map(|kernel| (&kernel.fingerprint, kernel)).collect();
        let mut records = Self::default();
        let all = committed
            .into_iter()
            .map(|stored| (true, stored))
            .chain(logged.into_iter().rev().map(|stored| (false, stored)));
        for (is_committed, stored) in all.filter(|(_, stored)| stored.record.key.target == target.triple) {
            // A later release may know more kinds of machine.
            let Some(machine) = MachineName::parse(&stored.record.key.machine) else { continue };
            let fault = kernels
                .get(&stored.record.key.fingerprint)
                .and_then(|kernel| fault(&stored.record, kernel, machine, target));
            match fault {
                None => records
                    .by_fingerprint
                    .entry(stored.record.key.fingerprint.clone())
                    .or_default()
                    .push((machine, stored)),
                Some(reason) if is_committed => {
                    let name = &stored.kernel;
                    let message =
                        format!("this record of `{name}` is illegal: {reason}; delete it and run `cargo tune {name}`");
                    return Err(Error::new(message).at(&stored.place));
                }
                Some(_) => {}
            }
        }
        Ok(records)
    }

    /// Adds a winner that was just measured.
    pub fn add(&mut self, kernel: &PlannedKernel, machine: MachineName, record: Record) {
        let stored = Stored { kernel: kernel.name.clone(), record, place: String::new() };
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

    /// The machines that `machines` names and that have no record of `job`. Without that setting, the target if none has.
    pub fn lacking(&self, job: Job<'_>, target: &Target) -> Vec<String> {
        let is_of_its_kind = |machine: &&MachineName| machine.gpu.is_some() == job.kernel.is_for_gpu();
        let wanted: Vec<_> = job.kernel.settings.machines.iter().filter(is_of_its_kind).copied().collect();
        let current = self.current(job.kernel, job.case());
        if wanted.is_empty() && current.is_empty() {
            return vec![if job.kernel.is_for_gpu() { MachineName::NO_GPU.to_string() } else { target.triple.clone() }];
        }
        let lacking = wanted.iter().filter(|wanted| current.iter().all(|(machine, _)| machine != *wanted));
        lacking.map(ToString::to_string).collect()
    }

    /// The records of this case from before the kernel was edited, whose schedules are still legal.
    pub fn older(&self, kernel: &PlannedKernel, case: &Case) -> Vec<(MachineName, &Record)> {
        let others = self.by_fingerprint.iter().filter(|(fingerprint, _)| **fingerprint != kernel.fingerprint);
        let (named, case) =
            (others.flat_map(|(_, all)| all).filter(|(_, stored)| stored.kernel == kernel.name), kernel.case_key(case));
        let records = named.map(|(machine, stored)| (*machine, &stored.record));
        records.filter(|(machine, it)| it.key.case == case && fault_on(it, kernel, *machine).is_none()).collect()
    }
}

fn fault(record: &Record, kernel: &PlannedKernel, machine: MachineName, target: &Target) -> Option<String> {
    if !target.levels.iter().any(|level| level.includes(machine.isa)) {
        return Some(format!("`{machine}` is no machine of `{}`", target.triple));
    }
    fault_on(record, kernel, machine)
}

fn fault_on(record: &Record, kernel: &PlannedKernel, machine: MachineName) -> Option<String> {
    if machine.gpu.is_some() != kernel.is_for_gpu() {
        return Some(format!("`{machine}` is no {}", if kernel.is_for_gpu() { "GPU" } else { "CPU" }));
    }
    let negative =
        record.sizes.iter().find(|(_, size)| **size < 0).map(|(name, _)| format!("the size `{name}` is negative"));
    negative.or_else(|| kernel.kernel.check(&record.config, machine.isa).err())
}
