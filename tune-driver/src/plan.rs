//! What is to be tuned, and for what.

use std::path::PathBuf;

use tune_core::Key;
use tune_loops::{Isa, LoopKernel};
use tune_syntax::Case;

use crate::{Settings, Toolchain};

pub struct Plan {
    pub kernels: Vec<PlannedKernel>,
    pub target: Target,
    pub toolchain: Toolchain,
    /// Those of the whole package.
    pub settings: Settings,
    /// A folder of the tuner's own, for what it builds.
    pub work_folder: PathBuf,
}

pub struct PlannedKernel {
    /// With its modules, as in `filters::blur`.
    pub name: String,
    /// `file:line`.
    pub place: String,
    pub kernel: LoopKernel,
    pub fingerprint: String,
    pub settings: Settings,
}

impl PlannedKernel {
    pub fn new(name: String, place: String, kernel: LoopKernel, settings: Settings) -> Self {
        Self { name, place, fingerprint: kernel.syntax.fingerprint(), kernel, settings }
    }

    pub fn cases(&self) -> &[Case] {
        &self.kernel.syntax.attribute.cases
    }

    pub fn key(&self, case: &Case, target: &Target, machine: impl ToString) -> Key {
        let (fingerprint, target) = (self.fingerprint.clone(), target.triple.clone());
        Key { fingerprint, case: case.key(), target, machine: machine.to_string() }
    }

    /// How messages begin.
    pub fn mention(&self, case: &Case) -> String {
        format!("{}: `{}`, case `{}`", self.place, self.name, case.label())
    }
}

#[derive(Clone, Debug)]
pub struct Target {
    pub triple: String,
    /// The instruction-set levels that its CPUs may have, the highest first.
    pub levels: Vec<Isa>,
}

impl Target {
    /// `arch` and `features` are the values of `target_arch` and `target_feature`.
    pub fn new(triple: &str, arch: &str, features: &[&str]) -> Self {
        let levels = match arch {
            "x86_64" if features.contains(&"sse2") => vec![Isa::Avx512, Isa::Avx2, Isa::Portable],
            "aarch64" if features.contains(&"neon") => vec![Isa::Neon],
            _ => vec![Isa::Portable],
        };
        Self { triple: triple.to_owned(), levels }
    }
}
