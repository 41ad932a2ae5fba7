//! How records name a machine, and how the model sees one.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::sync::{Mutex, PoisonError};

use tune_loops::{Isa, Machine};
use tune_runner::Host;
use tune_runtime::cpu::VENDORS;

/// A level with a vendor, family and model, such as `avx2-amd-25-1`. Virtual machines hide a CPU's brand name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MachineName {
    pub isa: Isa,
    /// Known on x86-64, and on Arm under Linux and macOS.
    pub model: Option<[u8; 3]>,
    /// The whole name of a GPU, such as `sm90-nvidia-h100-80gb-hbm3`. The other fields then say nothing.
    pub gpu: Option<&'static str>,
}

impl MachineName {
    /// Stands for the machine of a GPU kernel where no GPU is known. No record has it.
    pub const NO_GPU: Self = Self { gpu: Some("a GPU"), ..Self::level(Isa::Portable) };

    /// Any CPU of this level.
    pub const fn level(isa: Isa) -> Self {
        Self { isa, model: None, gpu: None }
    }

    /// Whether a record of one counts as a record of the other. Plain `neon` is any Arm CPU.
    pub fn stands_for(self, other: Self) -> bool {
        self == other || (self.isa == other.isa && [self, other].contains(&Self::level(Isa::Neon)))
    }

    /// A GPU's compute capability: ten times the major version, plus the minor one.
    pub fn capability(self) -> Option<u32> {
        capability(self.gpu?)
    }

    pub fn of_host() -> Self {
        Self::parse(&tune_runner::machine_name()).expect("both know the same levels")
    }

    pub fn parse(name: &str) -> Option<Self> {
        if capability(name).is_some() {
            return Some(Self { gpu: Some(interned(name)), ..Self::NO_GPU });
        }
        let (isa, model) = match name.split('-').collect::<Vec<_>>()[..] {
            [isa] => (isa, None),
            [isa, vendor, family, model] => {
                let vendor = VENDORS.iter().position(|known| *known == vendor)? as u8;
                (isa, Some([vendor, family.parse().ok()?, model.parse().ok()?]))
            }
            _ => return None,
        };
        Some(Self { isa: Isa::named(isa).filter(|isa| isa.base() == *isa)?, model, gpu: None })
    }
}

fn capability(name: &str) -> Option<u32> {
    let (digits, rest) = name.strip_prefix("sm")?.split_once('-')?;
    rest.chars().all(|it| it.is_ascii_alphanumeric() || it == '-').then(|| digits.parse().ok())?
}

/// Keeps names `Copy`.
fn interned(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeMap<String, &str>> = Mutex::new(BTreeMap::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    names.entry(name.to_owned()).or_insert_with(|| name.to_owned().leak())
}

impl Display for MachineName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.gpu.unwrap_or(self.isa.name()))?;
        self.model.map_or(Ok(()), |[vendor, family, model]| {
            write!(formatter, "-{}-{family}-{model}", VENDORS[vendor as usize])
        })
    }
}

/// `host`, for the model. Where its system does not say, its caches are typical ones.
pub fn modelled(host: &Host, isa: Isa, threads: Option<usize>) -> Machine {
    let extension = host.extension.as_deref().and_then(Isa::named).filter(|level| level.base() == isa);
    let typical = Machine::typical(extension.unwrap_or(isa));
    let caches = std::array::from_fn(|level| host.caches[level].unwrap_or(typical.caches[level]));
    Machine { threads: threads.unwrap_or(host.cores), caches, ..typical }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_neon_stands_for_every_arm_cpu() {
        let stands_for = |[a, b]: [&str; 2]| MachineName::parse(a).unwrap().stands_for(MachineName::parse(b).unwrap());
        assert!(
            [["neon", "neon-arm-13-64"], ["neon-apple-27-88", "neon"], ["avx2", "avx2"]].into_iter().all(stands_for)
        );
        assert!(
            ![["neon-apple-27-88", "neon-arm-13-64"], ["avx2", "avx2-amd-25-1"], ["neon", "portable"]]
                .into_iter()
                .any(stands_for)
        );
    }

    #[test]
    fn names_read_back() {
        for name in [
            "avx512-intel-6-143",
            "avx2-amd-25-1",
            "neon",
            "neon-arm-13-64",
            "simd128",
            "sm90-nvidia-h100",
            &MachineName::of_host().to_string(),
        ] {
            assert_eq!(MachineName::parse(name).unwrap().to_string(), name);
        }
        assert_eq!(["sve", "i8mm", "avx2-amd", "avx2-amd-1-999", "sm90", "a GPU"].map(MachineName::parse), [None; 6]);
    }
}
