//! Which model an Arm CPU is. A program may not ask the processor, so it asks the system.

/// The vendor, and the two bytes of the part number in a core's main identification register.
#[cfg(any(target_os = "linux", target_os = "android"))]
pub fn model() -> (&'static str, [u8; 2]) {
    let Some(register) = listed_register().or_else(own_register) else { return ("other", [0; 2]) };
    let implementer = match register >> 24 & 0xff {
        0x41 => "arm",
        0x46 => "fujitsu",
        0x48 => "hisilicon",
        0x4e => "nvidia",
        0x51 => "qualcomm",
        0x61 => "apple",
        0x6d => "microsoft",
        0xc0 => "ampere",
        _ => "other",
    };
    (implementer, [(register >> 12 & 0xf) as u8, (register >> 4) as u8])
}

/// That of the last core on which this thread may run. Cores of one chip may differ, and the big ones come last.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn listed_register() -> Option<u64> {
    extern crate std;
    unsafe extern "C" {
        fn sched_getaffinity(thread: i32, bytes: usize, cores: *mut u64) -> i32;
    }
    let mut cores = [0; 64];
    // SAFETY: it writes at most that many bytes.
    unsafe { sched_getaffinity(0, size_of_val(&cores), cores.as_mut_ptr()) };
    let word = cores.iter().rposition(|&bits| bits != 0)?;
    let core = 64 * word + cores[word].ilog2() as usize;
    let text = std::fs::read_to_string(std::format!("/sys/devices/system/cpu/cpu{core}/regs/identification/midr_el1"));
    u64::from_str_radix(text.ok()?.trim().strip_prefix("0x")?, 16).ok()
}

/// That of the current core, for a sandbox or an emulator that lists none.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn own_register() -> Option<u64> {
    unsafe extern "C" {
        safe fn getauxval(entry: u64) -> u64;
    }
    const AT_HWCAP: u64 = 16;
    const HWCAP_CPUID: u64 = 1 << 11;
    if getauxval(AT_HWCAP) & HWCAP_CPUID == 0 {
        return None;
    }
    let register;
    // SAFETY: with that capability, the kernel emulates the instruction.
    unsafe { core::arch::asm!("mrs {}, midr_el1", out(reg) register, options(nomem, nostack, preserves_flags)) };
    Some(register)
}

/// The vendor, and the first two bytes of the number that Apple gives to each generation of its chips.
#[cfg(target_vendor = "apple")]
pub fn model() -> (&'static str, [u8; 2]) {
    use core::ffi::{c_char, c_void};
    unsafe extern "C" {
        fn sysctlbyname(name: *const c_char, old: *mut c_void, bytes: &mut usize, new: *mut c_void, _: usize) -> i32;
    }
    let mut family = 0u32;
    // SAFETY: it writes at most four bytes.
    unsafe { sysctlbyname(c"hw.cpufamily".as_ptr(), (&raw mut family).cast(), &mut 4, core::ptr::null_mut(), 0) };
    let [first, second, ..] = family.to_be_bytes();
    ("apple", [first, second])
}

#[cfg(not(any(target_os = "linux", target_os = "android", target_vendor = "apple")))]
pub fn model() -> (&'static str, [u8; 2]) {
    ("other", [0; 2])
}
