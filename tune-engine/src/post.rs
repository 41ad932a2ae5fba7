//! Where each kernel is measured: here, or on the workers that its setting `on` names.

use std::collections::BTreeSet;

use tune_core::Result;
use tune_driver::{PlannedKernel, Site};

use crate::package::Package;

/// One kind of machine, and the key of the kernels that it measures.
#[derive(Default)]
pub struct Post {
    key: Option<String>,
    /// Both are `None` for this machine.
    pub target: Option<String>,
    pub site: Option<Box<dyn Site>>,
}

/// A command of the user's measures wherever it likes.
pub fn key_of(kernel: &PlannedKernel) -> Option<&str> {
    kernel.settings.on.as_deref().filter(|_| kernel.settings.measure_command.is_none())
}

impl Post {
    pub fn serves(&self, kernel: &PlannedKernel) -> bool {
        key_of(kernel) == self.key.as_deref()
    }
}

impl Package {
    /// The posts of `kernels`, this machine first. A key has one for each kind of machine among its workers.
    pub fn posts<'a>(
        &self,
        kernels: impl IntoIterator<Item = &'a PlannedKernel>,
        warn: &dyn Fn(String),
    ) -> Vec<Result<Post>> {
        let keys: BTreeSet<_> = kernels.into_iter().map(key_of).collect();
        let mut posts = Vec::from_iter(keys.contains(&None).then(|| Ok(Post::default())));
        let named = Vec::from_iter(keys.into_iter().flatten());
        if !named.is_empty() {
            posts.extend(self.workers(&named, warn).unwrap_or_else(|error| vec![Err(error)]));
        }
        posts
    }

    /// The outer error is the server's, and an inner one that of one key or one kind of machine.
    #[cfg(feature = "fleet")]
    fn workers(&self, keys: &[&str], warn: &dyn Fn(String)) -> Result<Vec<Result<Post>>> {
        use tune_fleet::{DEFAULT_SERVER, Fleet, Group, Remote, Terms};

        let (settings, folder) = (&self.settings, self.log().folder().join("fleet").join(&self.cargo.name));
        let terms = Terms {
            priority: settings.priority,
            folder: &folder,
            package: &self.cargo.package,
            inputs: &settings.inputs,
        };
        let post = |group: &Group| {
            let site = Box::new(Remote::open(group, &terms)?);
            Ok(Post { key: Some(group.key.clone()), target: Some(group.hardware.target.clone()), site: Some(site) })
        };
        let fleet = Fleet::connect(settings.server.as_deref().unwrap_or(DEFAULT_SERVER))?;
        let of_key = |key: &&str| match fleet.groups(key, warn) {
            Ok(groups) => groups.iter().map(post).collect(),
            Err(error) => vec![Err(error)],
        };
        Ok(keys.iter().flat_map(of_key).collect())
    }

    #[cfg(not(feature = "fleet"))]
    fn workers(&self, keys: &[&str], _: &dyn Fn(String)) -> Result<Vec<Result<Post>>> {
        let key = keys[0];
        Err(tune_core::Error::new(format!(
            "`on` names the workers {key:?}, which a build reaches only with the `fleet` feature of `tune-build`; \
             turn that on, or run `cargo tune`"
        )))
    }
}
