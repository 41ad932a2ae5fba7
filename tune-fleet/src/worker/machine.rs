//! What a worker says of its machine, and which cores it takes.

use tune_core::{Error, Result};
use tune_runner::{FoundGpu, Host};

use crate::messages::Hardware;

/// As many cores as Linux's default mask holds.
const MAX_CORES: usize = 1024;

impl Hardware {
    pub fn detect(gpu: FoundGpu) -> Self {
        Self { target: env!("TARGET").into(), host: Host::detect(), cpu: cpu(), gpu, c_library: c_library() }
    }
}

/// The designer and part of the core that this runs on, where the machine's name lacks them.
fn cpu() -> String {
    let core = current_core();
    let register = std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu{core}/regs/identification/midr_el1"));
    let number = register.ok().and_then(|text| u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok());
    number.map_or_else(String::new, |midr| format!("{:#04x}/{:#05x}", midr >> 24 & 0xff, midr >> 4 & 0xfff))
}

/// The last core that this process may use, since it moves among them.
fn current_core() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
    allowed.and_then(|list| cores_in(list)?.pop()).unwrap_or(0)
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn c_library() -> String {
    // SAFETY: it returns a constant string.
    format!("glibc {}", unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy())
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn c_library() -> String {
    if cfg!(target_env = "musl") { "musl".into() } else { format!("that of {}", std::env::consts::OS) }
}

/// Reads a list such as `2,4-7`.
fn cores_in(list: &str) -> Option<Vec<usize>> {
    let number = |text: &str| text.trim().parse().ok().filter(|&core: &usize| core < MAX_CORES);
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(number(first)?..=number(last)?).filter(|range| !range.is_empty())
    };
    Some(list.split(',').map(range).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Keeps this thread, and all that it starts, on the cores of `list`.
pub fn pin(list: &str) -> Result<()> {
    let invalid = |cause: &str| Error::new(format!("`--cores` cannot be {list:?}; {cause}"));
    let cores = cores_in(list).ok_or_else(|| invalid("write numbers and ranges, such as `2,4-7`"))?;
    set_affinity(&cores).map_err(invalid)
}

#[cfg(target_os = "linux")]
fn set_affinity(cores: &[usize]) -> std::result::Result<(), &'static str> {
    // SAFETY: the set is plain bits, holds `MAX_CORES` of them, and is used during the calls only.
    let has_all = unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        cores.iter().for_each(|&core| libc::CPU_SET(core, &mut set));
        libc::sched_setaffinity(0, size_of_val(&set), &set) == 0
            && libc::sched_getaffinity(0, size_of_val(&set), &mut set) == 0
            && cores.iter().all(|&core| libc::CPU_ISSET(core, &set))
    };
    if has_all { Ok(()) } else { Err("name only cores that this process may use, as `taskset -cp $$` lists them") }
}

#[cfg(not(target_os = "linux"))]
fn set_affinity(_: &[usize]) -> std::result::Result<(), &'static str> {
    Err("it works only on Linux, so leave it out")
}

#[test]
fn lists_of_cores_are_read_as_taskset_reads_them() {
    assert_eq!(cores_in("2, 4-6"), Some(vec![2, 4, 5, 6]));
    assert_eq!(["", "a", "3-1", "-1", "1,", "0-99999999999"].map(cores_in), [const { None }; 6]);
}
