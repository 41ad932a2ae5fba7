//! What the machine that measures is like.

use std::fs::read_to_string;

use serde::{Deserialize, Serialize};
use tune_runtime::cpu::{Cpu, Extension, Level, VENDORS};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Host {
    /// As records name it.
    pub machine: String,
    /// The level that adds this CPU's dot products of bytes to that of `machine`, as a schedule names it.
    pub extension: Option<String>,
    /// The bytes of data cache at each level, where the system says.
    pub caches: [Option<i64>; 3],
    pub cores: usize,
    /// The bytes that a process could use.
    pub memory: f64,
}

impl Host {
    pub fn detect() -> Self {
        Self { machine: machine_name(), extension: extension(), caches: caches(), cores: cores(), memory: memory() }
    }
}

/// This CPU's level, and on x86-64 its vendor, family and model, such as `avx2-amd-25-1`.
pub fn machine_name() -> String {
    let cpu = Cpu::detect();
    let levels = [(Level::Avx512, "avx512"), (Level::Avx2, "avx2"), (Level::Neon, "neon")];
    let level = levels.into_iter().find(|(level, _)| cpu.has(*level)).map_or("portable", |(_, name)| name);
    let [vendor, family, model] = cpu.model();
    if cfg!(target_arch = "x86_64") {
        format!("{level}-{}-{family}-{model}", VENDORS[vendor as usize])
    } else {
        level.into()
    }
}

fn extension() -> Option<String> {
    let all = [
        (Extension::Avx512Vnni, "avx512vnni"),
        (Extension::Avx2Vnni, "avxvnni"),
        (Extension::NeonI8mm, "i8mm"),
        (Extension::NeonDotprod, "dotprod"),
    ];
    all.into_iter().find(|(extension, _)| extension.is_present()).map(|(_, name)| name.to_owned())
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn caches() -> [Option<i64>; 3] {
    let mut caches = [None; 3];
    for index in 0..4 {
        let read = |file: &str| {
            read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{file}")).unwrap_or_default()
        };
        if let (Ok(level @ 1..=3), Ok(kibibytes @ 1..)) =
            (read("level").trim().parse::<usize>(), read("size").trim().trim_end_matches('K').parse::<i64>())
            && read("type").trim() != "Instruction"
        {
            caches[level - 1] = Some(kibibytes << 10);
        }
    }
    caches
}

/// The bytes of memory that this process could use.
pub(crate) fn memory() -> f64 {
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
