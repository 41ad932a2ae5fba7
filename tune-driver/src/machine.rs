//! How records name a machine, and how the model sees one.

use std::fmt::{self, Display};

use tune_loops::{Isa, Machine};
use tune_runner::Host;
use tune_runtime::cpu::VENDORS;

/// A level with a vendor, family and model, such as `avx2-amd-25-1`. Virtual machines hide a CPU's brand name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MachineName {
    pub isa: Isa,
    /// Known only on x86-64.
    pub model: Option<[u8; 3]>,
}

impl MachineName {
    pub fn of_host() -> Self {
        Self::parse(&tune_runner::machine_name()).expect("both know the same levels")
    }

    pub fn parse(name: &str) -> Option<Self> {
        let (isa, model) = match name.split('-').collect::<Vec<_>>()[..] {
            [isa] => (isa, None),
            [isa, vendor, family, model] => {
                let vendor = VENDORS.iter().position(|known| *known == vendor)? as u8;
                (isa, Some([vendor, family.parse().ok()?, model.parse().ok()?]))
            }
            _ => return None,
        };
        Some(Self { isa: Isa::named(isa)?, model })
    }
}

impl Display for MachineName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.isa.name())?;
        self.model.map_or(Ok(()), |[vendor, family, model]| {
            write!(formatter, "-{}-{family}-{model}", VENDORS[vendor as usize])
        })
    }
}

/// `host`, for the model. Where its system does not say, its caches are typical ones.
pub fn modelled(host: &Host, isa: Isa, threads: Option<usize>) -> Machine {
    let typical = Machine::typical(isa);
    let caches = std::array::from_fn(|level| host.caches[level].unwrap_or(typical.caches[level]));
    Machine { threads: threads.unwrap_or(host.cores), caches, ..typical }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_back() {
        for name in ["avx512-intel-6-143", "avx2-amd-25-1", "neon", &MachineName::of_host().to_string()] {
            assert_eq!(MachineName::parse(name).unwrap().to_string(), name);
        }
        assert_eq!(["sve", "avx2-amd", "avx2-amd-1-999"].map(MachineName::parse), [None; 3]);
    }
}
