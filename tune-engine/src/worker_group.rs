//! Where each kernel is measured: here, or on the workers that its setting `on` names.

use std::collections::BTreeSet;

use tune_core::Result;
use tune_driver::{Executor, PlannedKernel};

use crate::package::Package;

/// One kind of machine, and the key of the kernels that it measures.
#[derive(Default)]
pub struct WorkerGroup {
    key: Option<String>,
    /// Both are `None` for this machine.
    pub target: Option<String>,
    pub executor: Option<Box<dyn Executor>>,
}

/// The key of the workers that measure `kernel`. One with a `measure-command` has none, since that picks its own.
pub fn key_of(kernel: &PlannedKernel) -> Option<&str> {
    kernel.settings.on.as_deref().filter(|_| kernel.settings.measure_command.is_none())
}

impl WorkerGroup {
    pub fn serves(&self, kernel: &PlannedKernel) -> bool {
        key_of(kernel) == self.key.as_deref()
    }
}

impl Package {
    /// The groups that measure `kernels`, this machine first. A key has one for each kind of machine among its workers.
    pub fn worker_groups<'a>(
        &self,
        kernels: impl IntoIterator<Item = &'a PlannedKernel>,
        warn: &dyn Fn(String),
    ) -> Vec<Result<WorkerGroup>> {
        let keys: BTreeSet<_> = kernels.into_iter().map(key_of).collect();
        let mut worker_groups = Vec::from_iter(keys.contains(&None).then(|| Ok(WorkerGroup::default())));
        let named = Vec::from_iter(keys.into_iter().flatten());
        if !named.is_empty() {
            worker_groups.extend(self.workers(&named, warn).unwrap_or_else(|error| vec![Err(error)]));
        }
        worker_groups
    }

    /// The outer error is the server's, and an inner one that of one key or one kind of machine.
    #[cfg(feature = "fleet")]
    fn workers(&self, keys: &[&str], warn: &dyn Fn(String)) -> Result<Vec<Result<WorkerGroup>>> {
        use tune_fleet::{AlikeWorkers, ClientOptions, DEFAULT_SERVER, Fleet, Remote};

        if !self.cargo.has_feature("fleet") {
            return Err(lacking_fleet(keys[0]));
        }
        let (settings, folder) = (&self.settings, self.log().folder().join("fleet").join(&self.cargo.name));
        let options = ClientOptions {
            priority: settings.priority,
            folder: &folder,
            package: &self.cargo.package,
            inputs: &settings.inputs,
        };
        let worker_group = |group: &AlikeWorkers| {
            let executor = Box::new(Remote::open(group, &options)?);
            Ok(WorkerGroup {
                key: Some(group.key.clone()),
                target: Some(group.hardware.target.clone()),
                executor: Some(executor),
            })
        };
        let fleet = Fleet::connect(settings.server.as_deref().unwrap_or(DEFAULT_SERVER))?;
        let of_key = |key: &&str| match fleet.groups(key, warn) {
            Ok(groups) => groups.iter().map(worker_group).collect(),
            Err(error) => vec![Err(error)],
        };
        Ok(keys.iter().flat_map(of_key).collect())
    }

    #[cfg(not(feature = "fleet"))]
    fn workers(&self, keys: &[&str], _: &dyn Fn(String)) -> Result<Vec<Result<WorkerGroup>>> {
        Err(lacking_fleet(keys[0]))
    }
}

fn lacking_fleet(key: &str) -> tune_core::Error {
    tune_core::Error::new(format!(
        "`on` names the workers {key:?}, which a build reaches only with the `fleet` feature of `tune-build`; \
         turn that on, or run `cargo tune`"
    ))
}
