//! What the machine that measures is like.

use std::fs::read_to_string;

use serde::{Deserialize, Serialize};
use tune_runtime::cpu::{Cpu, Extension};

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
        let extension = Extension::best().map(str::to_owned);
        Self { machine: machine_name(), extension, caches: caches(), cores: cores(), memory: memory() }
    }

    /// From what a program of another target says. It is taken to run on this machine's memory.
    pub(crate) fn of_program(reply: &str) -> Option<Self> {
        let [machine, extension, cores, bits] = reply.split(' ').collect::<Vec<_>>()[..] else { return None };
        Some(Self {
            machine: machine.to_owned(),
            extension: Some(extension.to_owned()),
            caches: [None; 3],
            cores: cores.parse().ok()?,
            memory: memory().min(2f64.powi(bits.parse::<i32>().ok()? - 1)),
        })
    }
}

/// This CPU's level, vendor, family and model, such as `avx2-amd-25-1`.
pub fn machine_name() -> String {
    Cpu::detect().to_string()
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

#[cfg(windows)]
fn installed_memory() -> f64 {
    use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
    let mut status = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the struct states its length.
    unsafe { GlobalMemoryStatusEx(&mut status) };
    status.ullTotalPhys as f64
}

#[test]
fn the_machine_has_memory() {
    assert!((1e8..1e15).contains(&installed_memory()));
}
