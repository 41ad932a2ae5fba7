//! What a package is built for.

use std::collections::BTreeSet;

use tune_loops::Isa;

use crate::MachineName;

#[derive(Clone, Debug)]
pub struct Target {
    pub triple: String,
    /// The triple of the machine that builds.
    pub host: String,
    /// The instruction-set levels that its CPUs may have, the highest first.
    pub levels: Vec<Isa>,
}

impl Target {
    /// `arch` and `features` are the values of `target_arch` and `target_feature`.
    pub fn new(triple: &str, host: &str, arch: &str, features: &[&str]) -> Self {
        Self { triple: triple.to_owned(), host: host.to_owned(), levels: Isa::levels(arch, features) }
    }

    /// The kind of CPU that most of its machines have.
    pub fn common_machine(&self) -> MachineName {
        MachineName::level(self.levels[(self.levels.len() - 1) / 2])
    }

    pub fn is_wasm(&self) -> bool {
        self.triple.starts_with("wasm32")
    }

    pub(crate) fn may_have_32_bits(&self) -> bool {
        !["x86_64", "aarch64"].iter().any(|arch| self.triple.starts_with(arch))
    }

    /// Whether `isa` is a level of its triple that this build's flags leave off.
    pub fn has_turned_off(&self, isa: Isa) -> bool {
        self.is_wasm() && isa == Isa::Simd128 && !self.levels.contains(&isa)
    }

    /// Only workers, a runner or a command can measure for such a target.
    pub fn is_cross(&self) -> bool {
        self.triple != self.host
    }

    /// A `branch` for each of the `measured` models that is not `alike` to that of its level, then one for each level.
    pub(crate) fn branches<Branch>(
        &self,
        measured: BTreeSet<MachineName>,
        branch: impl Fn(MachineName) -> Branch,
        alike: impl Fn(&Branch, &Branch) -> bool,
    ) -> Vec<Branch> {
        let levels: Vec<_> = self.levels.iter().map(|&isa| branch(MachineName::level(isa))).collect();
        let models = measured.into_iter().filter(|machine| machine.model.is_some()).map(&branch);
        let mut all: Vec<_> = models.filter(|model| !levels.iter().any(|level| alike(level, model))).collect();
        all.extend(levels);
        all
    }
}
