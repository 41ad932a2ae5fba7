//! How records name a machine, and what this one is like.

use std::fmt::{self, Display};
use std::fs::read_to_string;

use tune_loops::{Isa, Machine};
use tune_runtime::cpu::{Cpu, Level, VENDORS};

/// A level with a vendor, family and model, such as `avx2-amd-25-1`. Virtual machines hide a CPU's brand name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MachineName {
    pub isa: Isa,
    /// Known only on x86-64.
    pub model: Option<[u8; 3]>,
}

impl MachineName {
    pub fn of_host() -> Self {
        let cpu = Cpu::detect();
        let isa = match () {
            () if cpu.has(Level::Avx512) => Isa::Avx512,
            () if cpu.has(Level::Avx2) => Isa::Avx2,
            () if cpu.has(Level::Neon) => Isa::Neon,
            () => Isa::Portable,
        };
        Self { isa, model: cfg!(target_arch = "x86_64").then(|| cpu.model()) }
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

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// This machine, for the model. Where the system does not say, its caches are typical ones.
pub fn host(threads: Option<usize>) -> Machine {
    let mut machine =
        Machine { threads: threads.unwrap_or_else(cores), ..Machine::typical(MachineName::of_host().isa) };
    for index in 0..4 {
        let read = |file: &str| {
            read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{file}")).unwrap_or_default()
        };
        if let (Ok(level @ 1..=3), Ok(kibibytes @ 1..)) =
            (read("level").trim().parse::<usize>(), read("size").trim().trim_end_matches('K').parse::<i64>())
            && read("type").trim() != "Instruction"
        {
            machine.caches[level - 1] = kibibytes << 10;
        }
    }
    machine
}

/// The bytes of memory that this process could use.
pub fn memory() -> f64 {
    let number = |text: &str| text.split_whitespace().next()?.parse::<f64>().ok();
    let available = read_to_string("/proc/meminfo").ok().and_then(|text| number(text.split_once("MemAvailable:")?.1));
    let container = read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| number(&text));
    available.map_or_else(installed_memory, |kibibytes| kibibytes * 1024.0).min(container.unwrap_or(f64::MAX))
}

#[cfg(unix)]
fn installed_memory() -> f64 {
    // SAFETY: `sysconf` only reads.
    unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as f64 * libc::sysconf(libc::_SC_PAGESIZE) as f64 }
}

/// What a machine that compiles Rust can be trusted to have.
#[cfg(not(unix))]
fn installed_memory() -> f64 {
    8e9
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
